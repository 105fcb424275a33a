"""Run the command line, or a script, here or in a process of its own."""

import os
import subprocess
import sys

from click.testing import CliRunner

from entropyjit.cli.main import app


def run(line):
    runner = CliRunner()
    runner.mix_stderr = False  # Before Click 8.2, messages would be mixed into the results.
    return runner.invoke(app, line.split(), catch_exceptions=False).stdout


def python(*arguments, cwd=None, **environment):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(
        command, capture_output=True, text=True, cwd=cwd, env=os.environ | environment, timeout=600
    )


def entropyjit(line, cwd, **environment):
    return python("-m", "entropyjit", *line.split(), cwd=cwd, **environment)
