"""The command line: a thin layer over the Python API. Commands import their work when they run."""

from harness.base.interrupts import run_interruptibly


def main() -> None:
    """The `harness` program."""
    run_interruptibly(_load_and_run)


def _load_and_run() -> None:
    from harness.cli.program import run_command

    run_command()
