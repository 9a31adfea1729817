"""The best decision for a median error: the centre of the narrowest span that holds half of the outcomes."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.ensemble import ExtraTreesRegressor

GRID = 256  # values that the target's distribution is kept on
RADII = np.geomspace(0.1, 1.5, 25)  # in median errors of the forest's mean
# The errors' quantiles that a radius is chosen by. The median alone would favour the edge of a cliff.
AROUND_MEDIAN = np.linspace(0.48, 0.52, 5)
TUNING_ROWS = 10_000
CHUNK = 20_000


class LikeliestValue(RegressorMixin, BaseEstimator):
    """A forest predicts each row's distribution, and the row gets the centre of its likeliest span.

    The spans' one width is chosen on out-of-bag rows.
    """

    def __init__(self, trees: int = 120, leaf_rows: int = 3, random_state: int | None = None) -> None:
        self.trees = trees
        self.leaf_rows = leaf_rows
        self.random_state = random_state

    def fit(self, matrix: Any, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        weights = np.ones(len(y)) if sample_weight is None else sample_weight
        self.values_ = np.unique(y)
        if len(self.values_) > GRID:
            self.values_ = np.unique(np.quantile(y, (np.arange(GRID) + 0.5) / GRID, method="nearest"))
        cells = np.searchsorted((self.values_[1:] + self.values_[:-1]) / 2, y)
        self.forest_ = ExtraTreesRegressor(
            self.trees,
            min_samples_leaf=self.leaf_rows,
            max_features=0.5,
            bootstrap=True,
            random_state=self.random_state,
        ).fit(matrix, cells, sample_weight)
        in_bag = np.zeros((len(y), self.trees), bool)
        for tree, rows in enumerate(self.forest_.estimators_samples_):
            in_bag[rows, tree] = True
        outcomes = sparse.csr_array((weights, (np.arange(len(y)), cells)), (len(y), len(self.values_)))
        totals = self._leaves(matrix, in_bag).T @ outcomes
        self.shares_ = sparse.csr_array(sparse.diags_array(1 / (totals.sum(axis=1) + 1e-12)) @ totals)
        few = slice(None, None, -(-len(y) // TUNING_ROWS))
        self.radius_ = self._best_radius(self._distributions(matrix[few], ~in_bag[few]), y[few], weights[few])
        return self

    def predict(self, matrix: Any) -> np.ndarray:
        chunks = (matrix[start : start + CHUNK] for start in range(0, len(matrix), CHUNK))
        return np.concatenate([self._centres(self._distributions(each), self.radius_) for each in chunks])

    def _leaves(self, matrix: Any, used: np.ndarray | bool) -> sparse.csr_array:
        """Row x node of any tree: where each row ends, in the trees that are `used` for it."""
        starts = np.cumsum([0, *(tree.tree_.node_count for tree in self.forest_.estimators_)])
        nodes = self.forest_.apply(matrix) + starts[:-1]
        rows, trees = np.nonzero(np.broadcast_to(used, nodes.shape))
        return sparse.csr_array((np.ones(len(rows)), (rows, nodes[rows, trees])), (len(nodes), starts[-1]))

    def _distributions(self, matrix: Any, used: np.ndarray | bool = True) -> np.ndarray:
        return (self._leaves(matrix, used) @ self.shares_).toarray()

    def _centres(self, distributions: np.ndarray, radius: float) -> np.ndarray:
        ends = np.searchsorted(self.values_, self.values_ + 2 * radius, "right")
        below = np.pad(distributions.cumsum(axis=1), [(0, 0), (1, 0)])
        starts = (below[:, ends] - below[:, :-1]).argmax(axis=1)
        return (self.values_[starts] + self.values_[ends[starts] - 1]) / 2

    def _best_radius(self, distributions: np.ndarray, y: np.ndarray, weights: np.ndarray) -> float:
        def loss(radius: float) -> float:
            errors = np.abs(self._centres(distributions, radius) - y)
            return np.quantile(errors, AROUND_MEDIAN, weights=weights + 1e-12, method="inverted_cdf").mean()

        means = distributions @ self.values_ / (distributions.sum(axis=1) + 1e-12)
        return float(min(RADII * np.median(np.abs(means - y)), key=loss))
