"""What the built-in estimators share: one class serves every loss."""

from typing import Any, NamedTuple

import numpy as np
from sklearn import metrics
from sklearn.base import BaseEstimator
from sklearn.utils import ClassifierTags, RegressorTags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

Weights = np.ndarray | None


class Rows(NamedTuple):
    """What an estimator is fitted on."""

    matrix: Any
    y: np.ndarray
    weights: Weights


class LossModel(BaseEstimator):
    """`loss` is "classes", "squared" or "absolute". A quantity is learnt in standard units."""

    loss: str
    centre_: float
    scale_: float

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        if self.loss == "classes":
            tags.estimator_type = "classifier"
            tags.classifier_tags = ClassifierTags()
        else:
            tags.estimator_type = "regressor"
            tags.regressor_tags = RegressorTags()
        return tags

    def predict(self, matrix: Any) -> np.ndarray:
        """The likeliest class, or the quantity in its own unit."""
        if self.loss == "classes":
            likeliest = self.predict_proba(matrix).argmax(axis=1)
            return self.classes_[likeliest]
        return self._checked_outputs(matrix) * self.scale_ + self.centre_

    @available_if(lambda self: self.loss == "classes")
    def predict_proba(self, matrix: Any) -> np.ndarray:
        """A column per class."""
        found = self._checked_outputs(matrix)
        return found if found.ndim == 2 else np.column_stack([1 - found, found])

    def score(self, matrix: Any, y: np.ndarray, sample_weight: Weights = None) -> float:
        """Accuracy or R², as scikit-learn's estimators give."""
        metric = metrics.accuracy_score if self.loss == "classes" else metrics.r2_score
        return metric(y, self.predict(matrix), sample_weight=sample_weight)

    def _training_rows(self, matrix: Any, y: Any, weights: Any) -> Rows:
        """The checked rows, with classes as 0, 1, ... Learns the classes, or a quantity's unit."""
        y = validate_data(self, y=y, y_numeric=self.loss != "classes")
        matrix = validate_data(self, matrix, ensure_min_samples=2, **self._matrix_checks(matrix))
        if matrix.shape[0] != len(y):
            raise ValueError(f"There are {matrix.shape[0]} rows and {len(y)} labels.")
        if weights is not None:
            weights = _check_sample_weight(weights, matrix)
        if self.loss != "classes":
            y = y.astype(float, copy=False)
            self.centre_ = np.average(y, weights=weights)
            self.scale_ = np.sqrt(np.average((y - self.centre_) ** 2, weights=weights)) or 1.0
            return Rows(matrix, y, weights)
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        if len(self.classes_) < 2:
            raise ValueError("The target has one class: there is nothing to learn.")
        return Rows(matrix, np.searchsorted(self.classes_, y), weights)

    def _matrix_checks(self, matrix: Any) -> dict[str, Any]:
        """The arguments for scikit-learn's `validate_data`."""
        takes = self.__sklearn_tags__().input_tags
        return {
            "dtype": [np.float64, np.float32],
            "accept_sparse": "csr" if takes.sparse else False,
            "ensure_all_finite": not takes.allow_nan,
        }

    def _checked_outputs(self, matrix: Any) -> np.ndarray:
        check_is_fitted(self)
        matrix = validate_data(self, matrix, reset=False, **self._matrix_checks(matrix))
        return self._predict(matrix).astype(float)

    def _predict(self, matrix: Any) -> np.ndarray:
        """Standardised values, the second class's probability, or a column of probabilities per class."""
        raise NotImplementedError
