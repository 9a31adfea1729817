"""A booster on the log scale, where errors that count relative to the target are of one size."""

from typing import Any

import numpy as np

from harness_plugins.boosters import LightGBM
from harness_plugins.models.loss_model import Rows

LINEAR_BELOW = 0.1  # of the small targets' size, so that zeros and negative values have a place


class LogLightGBM(LightGBM):
    """LightGBM on the target's inverse hyperbolic sine, which is its logarithm away from 0."""

    def predict(self, matrix: Any) -> np.ndarray:
        """In the target's own unit."""
        return np.sinh(super().predict(matrix)) * self.unit_

    def _training_rows(self, matrix: Any, y: Any, weights: Any) -> Rows:
        sizes = np.abs(y)
        self.unit_ = LINEAR_BELOW * np.quantile(sizes[sizes > 0], 0.1) if sizes.any() else 1.0
        logs = super()._training_rows(matrix, np.arcsinh(y / self.unit_), weights)
        return logs._replace(y=y)

    def _standardised(self, rows: Rows) -> Rows:
        return super()._standardised(rows._replace(y=np.arcsinh(rows.y / self.unit_)))
