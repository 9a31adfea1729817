"""Models whose predictions are quicker to compute where the rows are than to send through the JVM."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from pyspark.ml.classification import LogisticRegressionModel
from pyspark.ml.regression import LinearRegressionModel
from scipy import special

from harness.engines.spark.stages import is_xgboost


def shortcut(model: Any) -> Callable[[np.ndarray], np.ndarray] | None:
    """A function from a matrix to the model's values or probabilities (of two classes, the second's)."""
    if is_xgboost(model):
        missing = float(model.getOrDefault("missing"))
        return partial(_boosted, model.get_booster(), missing)
    if type(model) is LinearRegressionModel:
        return partial(_margins, model.coefficients.toArray(), model.intercept)
    if type(model) is LogisticRegressionModel:
        return partial(_logistic, model.coefficientMatrix.toArray().T, model.interceptVector.toArray())
    return None


def _boosted(booster: Any, missing: float, matrix: np.ndarray) -> np.ndarray:
    return booster.inplace_predict(matrix, missing=missing, validate_features=False)


def _margins(coefficients: np.ndarray, intercept: Any, matrix: np.ndarray) -> np.ndarray:
    return matrix @ coefficients + intercept


def _logistic(coefficients: np.ndarray, intercepts: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    margins = _margins(coefficients, intercepts, matrix)
    return special.expit(margins) if len(intercepts) == 1 else special.softmax(margins, axis=1)
