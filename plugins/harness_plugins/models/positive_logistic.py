"""The meta-model for two classes."""

from typing import Any, Self

import numpy as np
from scipy import optimize, special
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data


class PositiveLogistic(ClassifierMixin, BaseEstimator):
    """Logistic regression with no negative coefficient, which scikit-learn's cannot be asked for.

    On a small table, a model that is wrong by luck on some folds tends to be wrong on the others too. A
    meta-model that may turn it upside down scores above chance on random labels.
    """

    def __init__(self, C: float = 0.1) -> None:
        self.C = C

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.classifier_tags.poor_score = True  # where a column speaks against the second class
        return tags

    def fit(self, matrix: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        """Minimise the penalised log loss within the bounds."""
        matrix, y = validate_data(self, matrix, y, dtype=np.float64)
        check_classification_targets(y)
        weights = _check_sample_weight(sample_weight, matrix)
        self.classes_, y = np.unique(y, return_inverse=True)
        if len(self.classes_) != 2:
            raise ValueError(f"Only binary classification is supported. Found {len(self.classes_)} classes.")

        def loss_and_slope(point: np.ndarray) -> tuple[float, np.ndarray]:
            coefficients = point[1:]
            odds = matrix @ coefficients + point[0]
            errors = (special.expit(odds) - y) * weights
            loss = (np.logaddexp(0, odds) - y * odds) @ weights + coefficients @ coefficients / (2 * self.C)
            return loss, np.append(errors.sum(), errors @ matrix + coefficients / self.C)

        bounds = [(None, None), *[(0, None)] * matrix.shape[1]]
        found = optimize.minimize(loss_and_slope, np.zeros(len(bounds)), jac=True, bounds=bounds).x
        self.intercept_ = found[:1]
        self.coef_ = found[None, 1:]
        return self

    def predict_proba(self, matrix: np.ndarray) -> np.ndarray:
        """A column per class."""
        check_is_fitted(self)
        odds = validate_data(self, matrix, reset=False) @ self.coef_[0] + self.intercept_
        return special.expit(np.column_stack([-odds, odds]))

    def predict(self, matrix: np.ndarray) -> np.ndarray:
        """The likelier class."""
        likeliest = self.predict_proba(matrix).argmax(axis=1)
        return self.classes_[likeliest]
