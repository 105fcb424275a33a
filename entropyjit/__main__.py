from entropyjit.cli.main import main

main()
