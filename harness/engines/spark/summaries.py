"""What a fitted pyspark.ml model says about itself, in plain values that a report reads without Spark."""

import re
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from pyspark.ml.classification import DecisionTreeClassificationModel
from pyspark.ml.regression import DecisionTreeRegressionModel
from pyspark.sql import DataFrame

from harness.engines.spark import stages
from harness.engines.spark.extending import library_of
from harness.engines.spark.frames import FEATURES
from harness.engines.spark.stages import setting
from harness.training.jobs import FoldModel

MAX_ENTRIES = 1000  # of a hashed text's many, the largest


def vector_names(model: Any, result: DataFrame, name: str, width: int) -> list[str]:
    """The names of the elements of the vector `name`, which Spark keeps until a scaler drops them."""
    groups = result.schema[name].metadata.get("ml_attr", {}).get("attrs", {}).values()
    named = {entry["idx"]: entry["name"] for group in groups for entry in group if "name" in entry}
    if not named:
        for stage in stages.sequence(model):
            if setting(stage, "outputCol") == name and type(stage).__name__.endswith("ScalerModel"):
                return vector_names(model, result, stage.getInputCol(), width)
    return [named.get(place, str(place)) for place in range(width)]


def summarise(model: Any, train: DataFrame, view_names: list[str]) -> dict[str, Any]:
    """Any of "importances", "coefficients", "intercept" and "tree", with the columns' own names."""
    last = stages.predictor(model)
    library = library_of(last)
    importances = library.importances(last) if library else None
    if importances is not None:
        width = len(importances)
    elif hasattr(type(last), "numFeatures") and last.hasParam("featuresCol"):
        width = last.numFeatures
    else:
        return {}
    if stages.sequence(model) == [last] and FEATURES in train.columns and len(view_names) == width:
        names = view_names
    elif setting(last, "features_cols"):
        names = setting(last, "features_cols")
    else:
        names = vector_names(model, model.transform(train), last.getFeaturesCol(), width)
        if FEATURES in train.columns and len(view_names) == width and names[:1] == ["0"]:
            names = view_names
    if importances is not None:
        return {"importances": _largest(names, importances)}
    return _linear(last, names) | _trees(last, names)


def _linear(model: Any, names: list[str]) -> dict[str, Any]:
    if hasattr(type(model), "coefficientMatrix"):
        matrix = model.coefficientMatrix.toArray()
        if len(matrix) > 1:
            labels = [f"{position}: {name}" for position in range(len(matrix)) for name in names]
            return {"coefficients": _largest(labels, matrix.ravel())}
        return {"coefficients": _largest(names, matrix[0]), "intercept": float(model.interceptVector[0])}
    if hasattr(type(model), "coefficients") and hasattr(type(model), "intercept"):
        return {"coefficients": _largest(names, model.coefficients.toArray()), "intercept": model.intercept}
    return {}


def _trees(model: Any, names: list[str]) -> dict[str, Any]:
    summary: dict[str, Any] = {}
    if hasattr(type(model), "featureImportances"):
        summary["importances"] = _largest(names, model.featureImportances.toArray())
    if isinstance(model, DecisionTreeClassificationModel | DecisionTreeRegressionModel):
        nodes = model.toDebugString.partition("\n")[2]  # the first line holds the random uid
        summary["tree"] = re.sub(r"feature (\d+)", lambda found: names[int(found[1])], nodes)
    return summary


def _largest(names: list[str], values: np.ndarray) -> dict[str, float]:
    kept = np.sort(np.argsort(-np.abs(values), kind="stable")[:MAX_ENTRIES])
    return {names[place]: float(values[place]) for place in kept}


@dataclass(frozen=True)
class Described(FoldModel):
    summary: dict[str, Any]

    @classmethod
    def of(cls, stored: FoldModel) -> Self:
        """Coefficients by class are numbered by the classes that the fold had; here they get their names."""
        learner = stored.learner
        summary = dict(getattr(learner.estimator, "summary", {}))
        if "coefficients" in summary and "intercept" not in summary:
            classes = [learner.target.classes[position] for position in learner.seen]
            pairs = [(label.split(": ", 1), value) for label, value in summary["coefficients"].items()]
            summary["coefficients"] = {f"{classes[int(k)]}: {name}": value for (k, name), value in pairs}
        return cls(stored.preprocessing_key, learner, summary)
