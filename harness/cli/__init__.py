"""The command line: a thin layer over the Python API. Commands import their work when they run."""

import sys

from harness.base.interrupts import run_interruptibly


def main() -> None:
    """The `harness` program."""
    try:
        run_interruptibly(_load_and_run)
    except Exception as error:
        from harness.base.display import say
        from harness.base.errors import HarnessError

        if not isinstance(error, HarnessError | OSError):
            raise
        say(f"Error: {error}")
        sys.exit(getattr(error, "exit_code", 1))


def _load_and_run() -> None:
    from harness.cli.program import run_command

    run_command()
