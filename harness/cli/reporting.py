"""The command that writes a run's report."""

from pathlib import Path
from typing import Annotated

import typer

import harness
from harness.base.display import printable
from harness.cli.shared import Name

app = typer.Typer()


@app.command()
def report(
    name: Name,
    run: Annotated[str | None, typer.Argument(metavar="[RUN]", help="By default, the latest run.")] = None,
    out: Annotated[Path | None, typer.Option(help="Write here, not to submissions/NAME/RUN.html.")] = None,
) -> None:
    """Write an HTML page on a run's data, models and errors."""
    result = harness.report(name, run, out=out)
    warnings = [f"Warning: {warning}" for warning in result.verdict.warnings]
    print(printable("\n".join([result.verdict.summary, *warnings, f"Report: {result.path}"])))
