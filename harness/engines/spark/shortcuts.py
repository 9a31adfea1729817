"""Models whose predictions are quicker to compute where the rows are than to send through the JVM."""

from functools import partial
from typing import Any

import numpy as np
from pyspark.ml.classification import LogisticRegressionModel
from pyspark.ml.regression import LinearRegressionModel
from scipy import special

from harness.engines.spark.extending import Shortcut, library_of


def shortcut(model: Any) -> Shortcut | None:
    """A function from a matrix to the model's values or probabilities (of two classes, the second's)."""
    library = library_of(model)
    if library:
        return library.shortcut(model)
    if type(model) is LinearRegressionModel:
        return partial(_margins, model.coefficients.toArray(), model.intercept)
    if type(model) is LogisticRegressionModel:
        return partial(_logistic, model.coefficientMatrix.toArray().T, model.interceptVector.toArray())
    return None


def _margins(coefficients: np.ndarray, intercept: Any, matrix: np.ndarray) -> np.ndarray:
    return matrix @ coefficients + intercept


def _logistic(coefficients: np.ndarray, intercepts: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    margins = _margins(coefficients, intercepts, matrix)
    return special.expit(margins) if len(intercepts) == 1 else special.softmax(margins, axis=1)
