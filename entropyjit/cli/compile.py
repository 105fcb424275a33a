"""The command that builds every kernel ahead of its first use."""

import time

import click

from entropyjit.cli.terminal import say, working


@click.command("compile")
def compile_kernels() -> None:
    """Build every kernel now, as for a container image, so that no later run has to."""
    started = time.perf_counter()
    with working("Compiling"):
        from entropyjit.estimators.warm_up import warm_up

        folder = warm_up()
    say(f"All kernels are in {folder}, after {time.perf_counter() - started:.1f} s.")
