"""Nearest neighbours, whose errors differ from those of trees and networks."""

import numpy as np
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize

from harness_plugins.models.learners import Linear, SmoothModel
from harness_plugins.models.loss_model import Weights

REACHES = (1, 3, 8, 24)  # a neighbour's vote falls by a factor of e every this many places
HEAD_ROWS = 6000
PRIOR_VOTES = 0.1
LIFT = 2.0  # a constant coordinate, so that a row's direction also tells its distance from the centre
CHUNK = 20_000


class Neighbours(SmoothModel):
    """The votes of the rows at the smallest angles, at several reaches, weighed by a linear model."""

    def __init__(self, loss: str = "squared", neighbours: int = 64) -> None:
        self.loss = loss
        self.neighbours = neighbours

    def _fit(self, matrix: np.ndarray, y: np.ndarray, weights: Weights) -> None:
        self.targets_ = np.eye(y.max() + 1, dtype=np.float32)[y] if self.loss == "classes" else y[:, None]
        points = _directions(matrix)
        count = min(self.neighbours + 1, len(y))
        self.index_ = NearestNeighbors(n_neighbors=count, algorithm="brute").fit(points)
        spaced = np.arange(0, len(y), -(-len(y) // HEAD_ROWS))
        rows = np.union1d(spaced, np.unique(y, return_index=True)[1]) if self.loss == "classes" else spaced
        nearest = self.index_.kneighbors(points[rows], return_distance=False)
        # A row must not vote for itself, and among its copies it need not come first.
        itself_last = np.argsort(nearest == rows[:, None], axis=1, kind="stable")
        others = np.take_along_axis(nearest, itself_last, axis=1)[:, :-1]
        self.head_ = Linear("classes" if self.loss == "classes" else "squared")
        self.head_.fit(self._votes(others), y[rows], None if weights is None else weights[rows])

    def _predict(self, matrix: np.ndarray) -> np.ndarray:
        outputs = []
        for start in range(0, len(matrix), CHUNK):
            points = _directions(matrix[start : start + CHUNK])
            votes = self._votes(self.index_.kneighbors(points, return_distance=False)[:, :-1])
            outputs.append(
                self.head_.predict_proba(votes) if self.loss == "classes" else self.head_.predict(votes)
            )
        return np.concatenate(outputs)

    def _votes(self, nearest: np.ndarray) -> np.ndarray:
        shares = np.exp(-np.arange(nearest.shape[1])[:, None] / REACHES).astype(np.float32)
        means = [
            (column[nearest] @ shares + PRIOR_VOTES * column.mean()) / (shares.sum(axis=0) + PRIOR_VOTES)
            for column in self.targets_.T
        ]
        return np.log(np.hstack(means)) if self.loss == "classes" else np.hstack(means)


def _directions(matrix: np.ndarray) -> np.ndarray:
    return normalize(np.pad(matrix.astype(np.float32), [(0, 0), (0, 1)], constant_values=LIFT))
