"""Commands that train models and use them."""

import sys
import time
from pathlib import Path
from typing import Annotated

import typer

import harness
from harness.cli.shared import Data, EngineName, Json, Master, Models, Name, Preset, RecipeName, emit

app = typer.Typer()
STARTED = time.monotonic()  # a budget covers the imports too


@app.command()
def run(
    name: Name,
    data: Data = None,
    models: Models = None,
    recipe: RecipeName = None,
    preset: Preset = "default",
    budget: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Keep improving for this long.")
    ] = None,
    seed: Annotated[int | None, typer.Option(help="Seed the folds and the models.")] = None,
    refit: Annotated[bool | None, typer.Option(help="Predict the test rows with a fit on all rows.")] = None,
    engine: EngineName = None,
    master: Master = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Recompute everything.")] = False,
    out: Annotated[Path | None, typer.Option(help="Also write the submission here.")] = None,
    submit: Annotated[bool, typer.Option("--submit", help="Upload the submission to Kaggle.")] = False,
    as_json: Json = False,
) -> None:
    """Cross-validate, ensemble and write the submission."""
    from harness.commands.run import answer
    from harness.experiment.request import Request
    from harness.project.options import Options

    options = Options(
        data=data,
        recipe=recipe,
        models=models,
        preset=preset,
        budget=budget,
        seed=seed,
        refit=refit,
        engine=engine,
        master=master,
        fresh=fresh,
    )
    emit(answer(Request.of(name, options), out, STARTED, submit), as_json)


@app.command()
def predict(
    name: Name,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Rows with the test file's columns.")],
    run: Annotated[str | None, typer.Option(help="Use this run's models, not the latest run's.")] = None,
    out: Annotated[Path | None, typer.Option(help="Write here, not to standard output.")] = None,
    data: Annotated[Path | None, typer.Option(help="For a refit: where the run's data has moved to.")] = None,
) -> None:
    """Score new rows with a run's models."""
    from harness.task.submission import write_csv

    predictions = harness.predict(name, file, run=run, out=out, data=data)
    if out is None:
        write_csv(predictions, sys.stdout)


@app.command()
def plugins(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="By default, every competition.")
    ] = None,
    data: Data = None,
    recipe: RecipeName = None,
    engine: EngineName = None,
    as_json: Json = False,
) -> None:
    """List the features, models and metrics, and where each came from."""
    emit(harness.plugins(name, data=data, recipe=recipe, engine=engine), as_json)
