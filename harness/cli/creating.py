"""Commands that set a competition up."""

from pathlib import Path
from typing import Annotated

import typer

import harness
from harness.cli.shared import Data, EngineName, Json, Master, Name, RecipeName, emit

app = typer.Typer()


# Click has no option that takes several values, so those after the first target arrive as extra arguments.
@app.command(context_settings={"allow_extra_args": True})
def new(
    context: typer.Context,
    name: Name,
    data: Annotated[Path | None, typer.Option(help="A folder, a zip or one labelled file.")] = None,
    kaggle: Annotated[
        str | None, typer.Option(metavar="SLUG", help="Take the data and the metric from Kaggle.")
    ] = None,
    metric: Annotated[str | None, typer.Option(help="Such as accuracy, auc, log_loss or rmse.")] = None,
    target: Annotated[list[str] | None, typer.Option(metavar="COLUMN ...", help="What to predict.")] = None,
    id_columns: Annotated[
        list[str] | None,
        typer.Option("--id", metavar="COLUMN", help="What names a row. Repeat it for several."),
    ] = None,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Any key of competition.toml.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Create a competition's folder from its files."""
    if context.args and not target:
        context.fail(f"Unexpected argument {context.args[0]!r}. Give the files with --data.")

    from harness.commands.new.writing import parse_settings

    created = harness.new(
        name,
        data=data,
        kaggle=kaggle,
        metric=metric,
        target=[*(target or ()), *context.args],
        id=id_columns[0] if id_columns and len(id_columns) == 1 else id_columns,
        settings=parse_settings(settings or ()),
    )
    emit(created, as_json)


@app.command()
def check(
    name: Name,
    file: Annotated[Path | None, typer.Argument(metavar="[FILE]", help="A submission to check.")] = None,
    data: Data = None,
    models: Annotated[str | None, typer.Option(metavar="A,B", help="Check only these models.")] = None,
    recipe: RecipeName = None,
    engine: EngineName = None,
    master: Master = None,
    as_json: Json = False,
) -> None:
    """Check the settings, data and plugins on a sample, or a submission file."""
    options = {"data": data, "models": models, "recipe": recipe, "engine": engine, "master": master}
    emit(harness.check(name, file, **options), as_json)
