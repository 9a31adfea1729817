"""Commands that work on stored runs."""

from pathlib import Path
from typing import Annotated

import typer

import harness
from harness.cli.shared import Data, Json, Name, emit

app = typer.Typer()
RunId = Annotated[str | None, typer.Option(help="A run's id, or its start; by default the latest run.")]


def _split(names: str | None) -> list[str]:
    return [name.strip() for name in (names or "").split(",") if name.strip()]


@app.command()
def runs(name: Name, as_json: Json = False) -> None:
    """List the runs, and what changed between them."""
    emit(harness.runs(name), as_json)


@app.command()
def compare(
    name: Name,
    first: Annotated[str, typer.Argument(metavar="A", help="A run's id, or its start.")],
    second: Annotated[str | None, typer.Argument(metavar="[B]", help="By default, the latest run.")] = None,
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Say whether two runs differ by more than noise."""
    emit(harness.compare(name, first, second, data=data), as_json)


@app.command()
def blend(
    name: Name,
    run: RunId = None,
    without: Annotated[str | None, typer.Option(metavar="A,B", help="Leave these models out.")] = None,
    data: Data = None,
    out: Annotated[Path | None, typer.Option(help="Also write the submission here.")] = None,
    as_json: Json = False,
) -> None:
    """Ensemble all stored and imported models that share a run's folds."""
    emit(harness.blend(name, run=run, without=_split(without), out=out, data=data), as_json)


@app.command()
def export(
    name: Name,
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write the three files.")],
    run: RunId = None,
    model: Annotated[str | None, typer.Option(help="One of its models; by default the ensemble.")] = None,
    file_format: Annotated[str, typer.Option("--format", help="csv or parquet.")] = "csv",
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Write a run's folds, and its out-of-fold and test predictions."""
    emit(harness.export(name, directory, run=run, model=model, format=file_format, data=data), as_json)


@app.command("import")
def import_predictions(
    name: Name,
    model: Annotated[str, typer.Argument(metavar="MODEL", help="What to call it.")],
    oof: Annotated[Path, typer.Argument(metavar="OOF", help="Its out-of-fold predictions.")],
    test: Annotated[Path, typer.Argument(metavar="TEST", help="Its predictions for the test file.")],
    run: RunId = None,
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Take in predictions made elsewhere on a run's folds, for blending."""
    emit(harness.import_predictions(name, model, oof, test, run=run, data=data), as_json)


@app.command()
def clean(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="By default, every competition.")
    ] = None,
    runs: Annotated[str | None, typer.Option(metavar="A,B", help="Remove these runs too.")] = None,
    keep: Annotated[int | None, typer.Option(metavar="N", help="Remove all runs but the newest N.")] = None,
    uploaded: Annotated[bool, typer.Option("--uploaded", help="Even runs that were uploaded.")] = False,
    imports: Annotated[str | None, typer.Option(metavar="A,B", help="Remove these imported models.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
    as_json: Json = False,
) -> None:
    """Free disk space. Runs and their predictions stay unless you name them."""
    cleaned = harness.clean(
        name, runs=_split(runs), keep=keep, uploaded=uploaded, imports=_split(imports), dry_run=dry_run
    )
    emit(cleaned, as_json)
