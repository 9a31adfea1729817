"""What the built-in estimators share: one class serves every loss."""

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.metaestimators import available_if


class LossModel(BaseEstimator):
    """`loss` is "classes", "squared" or "absolute". A quantity is learnt in standard units."""

    loss: str
    centre_: float
    scale_: float

    def predict(self, matrix: np.ndarray) -> np.ndarray:
        if self.loss == "classes":
            return self.predict_proba(matrix).argmax(axis=1)
        return self._predict(matrix).astype(float) * self.scale_ + self.centre_

    @available_if(lambda self: self.loss == "classes")
    def predict_proba(self, matrix: np.ndarray) -> np.ndarray:
        found = self._predict(matrix).astype(float)
        return found if found.ndim == 2 else np.column_stack([1 - found, found])

    def _predict(self, matrix: np.ndarray) -> np.ndarray:
        """Standardised values, the second class's probability, or a column of probabilities per class."""
        raise NotImplementedError
