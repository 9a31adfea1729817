"""Arguments and output that several commands share."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

Name = Annotated[str, typer.Argument(metavar="NAME", help="The competition's folder name.")]
Data = Annotated[Path | None, typer.Option(help="Read the data from this folder or file.")]
Models = Annotated[str | None, typer.Option(metavar="A,B", help="Train only these models.")]
Preset = Annotated[str, typer.Option(help="default, or quick for the fastest useful run.")]
RecipeName = Annotated[str | None, typer.Option(help="Apply a recipe from competition.toml.")]
EngineName = Annotated[str | None, typer.Option(help="local or spark.")]
Master = Annotated[str | None, typer.Option(help="The Spark master's URL; by default Spark runs locally.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


def emit(result: Any, as_json: bool = False) -> None:
    """Print a `Displayable`; for JSON it needs `to_dict`."""
    if as_json:
        print(json.dumps(result.to_dict()))
    else:
        result.show()
