"""The commands, put together."""

import atexit
import gc

import typer

from harness.cli import creating, history, improving, kaggle_commands, reporting, running

app = typer.Typer(
    help="Cross-validate, stack and submit tabular competitions.",
    add_completion=False,
    context_settings={"terminal_width": 100},  # wide enough for each command's summary
    no_args_is_help=True,
    pretty_exceptions_enable=False,  # they would print local variables, credentials among them
    rich_markup_mode=None,
)
for group in (creating, running, history, kaggle_commands, reporting, improving):
    app.add_typer(group.app)


def run_command() -> None:
    """Run the command that the arguments name."""
    # The libraries' imports make a million objects that live to the end; looking for garbage among them,
    # as they load and again at exit, is a tenth of a small run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    app(prog_name="harness")
