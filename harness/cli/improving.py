"""Commands that tune a model and measure the harness."""

from typing import Annotated

import typer

import harness
from harness.cli.shared import Data, EngineName, Json, Master, Models, Name, Preset, RecipeName, emit

app = typer.Typer()


@app.command()
def tune(
    name: Name,
    model: Annotated[str, typer.Option(help="A model whose plugin gives it a search space.")],
    trials: Annotated[
        int, typer.Option(min=1, help="Settings to try in all, earlier searches included.")
    ] = 30,
    grid: Annotated[bool, typer.Option("--grid", help="Try every combination instead.")] = False,
    seconds: Annotated[float | None, typer.Option(min=0, help="End the search after this long.")] = None,
    data: Data = None,
    models: Models = None,
    recipe: RecipeName = None,
    preset: Preset = "default",
    engine: EngineName = None,
    master: Master = None,
    as_json: Json = False,
) -> None:
    """Search a model's settings, then run with the tuned model."""
    options = {
        "data": data,
        "models": models,
        "recipe": recipe,
        "preset": preset,
        "engine": engine,
        "master": master,
    }
    emit(harness.tune(name, model, trials=trials, grid=grid, seconds=seconds, **options), as_json)


@app.command()
def bench(
    name: Name,
    data: Data = None,
    models: Models = None,
    recipe: RecipeName = None,
    preset: Preset = "default",
    as_json: Json = False,
) -> None:
    """Compare score, time and memory with a pandas/scikit-learn stack."""
    emit(harness.bench(name, data=data, recipe=recipe, models=models, preset=preset), as_json)
