"""Commands that talk to Kaggle. No other command needs credentials or a network."""

from pathlib import Path
from typing import Annotated

import typer

import harness
from harness.cli.shared import Json, Name, emit

app = typer.Typer()


@app.command()
def download(
    name: Name,
    force: Annotated[bool, typer.Option("--force", help="Fetch again, replacing the files.")] = False,
    as_json: Json = False,
) -> None:
    """Fetch the competition's data from Kaggle."""
    emit(harness.download(name, force=force), as_json)


@app.command()
def submit(
    name: Name,
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="By default, the latest run's.")
    ] = None,
    message: Annotated[str, typer.Option("--message", "-m", help="Add this to the description.")] = "",
    wait: Annotated[bool, typer.Option(help="Wait for the score.")] = True,
    force: Annotated[bool, typer.Option("--force", help="Send a file that was uploaded before.")] = False,
    late: Annotated[bool, typer.Option("--late", help="Send it although the deadline has passed.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Make every check; send nothing.")] = False,
    as_json: Json = False,
) -> None:
    """Check a submission, upload it to Kaggle and show its score."""
    emit(
        harness.submit(name, file, message=message, wait=wait, force=force, late=late, dry_run=dry_run),
        as_json,
    )


@app.command()
def submissions(
    name: Name,
    offline: Annotated[
        bool, typer.Option("--offline", help="Show the ledger without asking Kaggle.")
    ] = False,
    as_json: Json = False,
) -> None:
    """List the uploads, with CV against the leaderboard."""
    emit(harness.submissions(name, offline=offline), as_json)
