"""Announces MLlib's models, when the engine is Spark and not otherwise: they import pyspark."""

from harness import Competition, Model, hookimpl


@hookimpl
def harness_models(competition: Competition) -> list[Model]:
    if competition.engine != "spark":
        return []
    from harness_plugins.models.mllib import models

    return models(competition)
