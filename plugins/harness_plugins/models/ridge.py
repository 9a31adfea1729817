"""Ridge regression for every penalty from one eigendecomposition.

scikit-learn's RidgeCV passes over the rows again for each penalty, which was most of a kernel model's time.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

PENALTIES = np.logspace(-2, 4, 19)
CHUNK = 20_000
CAUTION = 1.4  # plain generalised cross-validation tends to penalise too little (Kim and Gu, 2004)


@dataclass(frozen=True)
class RidgeFit:
    """The fit at one penalty."""

    coef_: np.ndarray  # target x column
    intercept_: np.ndarray
    penalty: float
    noise: float  # the estimated mean squared error on new rows

    def predict(self, matrix: np.ndarray) -> np.ndarray:
        """Row x target."""
        return (matrix @ self.coef_.T.astype(matrix.dtype) + self.intercept_).astype(float)


class _Path:
    def __init__(self, matrix: np.ndarray, targets: np.ndarray, weights: np.ndarray | None) -> None:
        weights = np.ones(len(matrix)) if weights is None else weights + 1e-12
        self.rows = weights.sum()
        width = matrix.shape[1]
        moments = np.zeros((width + targets.shape[1] + 1,) * 2)
        for rows in (slice(start, start + CHUNK) for start in range(0, len(matrix), CHUNK)):
            chunk = np.column_stack([matrix[rows], targets[rows], np.ones(len(matrix[rows]))])
            chunk *= np.sqrt(weights[rows, None])
            moments += chunk.T @ chunk
        means = moments[-1, :-1] / moments[-1, -1]
        centred = moments[:-1, :-1] - np.outer(means, moments[-1, :-1])
        self.column_means = means[:width]
        self.target_means = means[width:]
        values, self.axes = np.linalg.eigh(centred[:width, :width])
        self.values = values.clip(0)
        self.projected = self.axes.T @ centred[:width, width:]
        self.total = np.trace(centred[width:, width:])

    def noise(self, penalty: float) -> float:
        shrunk = self.values + penalty
        explained = np.sum(self.projected**2 * ((2 - self.values / shrunk) / shrunk)[:, None])
        free = 1 - min((CAUTION * np.sum(self.values / shrunk) + 1) / self.rows, 1 - 1e-6)
        return max(self.total - explained, 1e-12) / (self.rows * len(self.target_means)) / free**2

    def at(self, penalty: float) -> RidgeFit:
        coefficients = (self.axes @ (self.projected / (self.values + penalty)[:, None])).T
        return RidgeFit(
            coefficients, self.target_means - coefficients @ self.column_means, penalty, self.noise(penalty)
        )


def ridge(
    matrix: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray | None = None,
    splits: Sequence[tuple[np.ndarray, np.ndarray]] | None = None,
    factor: float = 1.0,
) -> RidgeFit:
    """The fit at `factor` times the best penalty: by `splits`, or else by generalised cross-validation."""
    path = _Path(matrix, targets, weights)
    errors = np.zeros(len(PENALTIES)) if splits else np.array([path.noise(penalty) for penalty in PENALTIES])
    for fit, held in splits or ():
        part = _Path(matrix[fit], targets[fit], None if weights is None else weights[fit])
        rows = matrix[held]
        for position, penalty in enumerate(PENALTIES):
            squares = ((part.at(penalty).predict(rows) - targets[held]) ** 2).sum(axis=1)
            errors[position] += squares.sum() if weights is None else squares @ weights[held]
    return path.at(float(PENALTIES[errors.argmin()]) * factor)
