"""Additive terms on a grid of groups by steps, each shrunk by as much as its own evidence calls for.

A grid is two matrices: the weighted sums of the rows' residuals, and the weights.
"""

from dataclasses import dataclass

import numpy as np

MIN_SPARE_CELLS = 0.05  # beyond a term's coefficients; with fewer, its noise cannot be told from its signal
ALMOST = 0.9
LIGHT = 1e-6


@dataclass(frozen=True)
class Noise:
    """What a grid holds before a term is fitted."""

    squares: float
    cells: int

    def penalty(self, explained: float, coefficients: float, weight: float) -> float:
        """The ratio of the noise's variance to the coefficients', by the method of moments."""
        spare = self.cells - coefficients
        if spare <= MIN_SPARE_CELLS * self.cells:
            return np.inf
        variance = max(self.squares - explained, 0) / spare
        signal = explained - coefficients * variance
        return max(variance * weight / signal, LIGHT) if signal > 0 else np.inf


@dataclass(frozen=True)
class Factor:
    """An effect for each code. `codes` has one per step, or a line of them per group; 0 is no effect."""

    codes: np.ndarray
    count: int
    shared: bool = False  # by all groups
    shrunk: bool = True

    def _index(self, groups: int) -> np.ndarray:
        return self.codes + (self.count + 1) * np.arange(groups)[:, None] * (not self.shared)

    def fit(self, sums: np.ndarray, weights: np.ndarray, noise: Noise) -> np.ndarray | None:
        """The coefficients, or None if there is no sign of an effect."""
        index = self._index(len(sums)).ravel()
        size = (self.count + 1) * (1 if self.shared else len(sums))
        totals, masses = (np.bincount(index, grid.ravel(), size) for grid in (sums, weights))
        totals[:: self.count + 1] = masses[:: self.count + 1] = 0
        seen = masses > 0
        explained = np.sum(totals[seen] ** 2 / masses[seen])
        penalty = noise.penalty(explained, seen.sum(), masses.sum()) if self.shrunk else LIGHT
        return totals / (masses + penalty) if np.isfinite(penalty) else None

    def values(self, coefficients: np.ndarray, groups: int) -> np.ndarray:
        return coefficients[self._index(groups)]


@dataclass(frozen=True)
class Curve:
    """For each group, a combination of the columns of `basis`, which has a line per step."""

    basis: np.ndarray

    def fit(self, sums: np.ndarray, weights: np.ndarray, noise: Noise) -> np.ndarray | None:
        """The coefficients with a constant last, or None if there is no sign of an effect."""
        steps, width = self.basis.shape
        masses = weights.sum(axis=1, keepdims=True) + LIGHT
        means = weights @ self.basis / masses
        products = (self.basis[:, :, None] * self.basis[:, None, :]).reshape(steps, -1)
        grams = (weights @ products).reshape(-1, width, width)
        grams -= masses[:, :, None] * means[:, :, None] * means[:, None, :]
        totals = sums @ self.basis - means * sums.sum(axis=1, keepdims=True)

        def solved(penalty: float) -> np.ndarray:
            return np.linalg.solve(grams + penalty * np.eye(width), totals[:, :, None])[:, :, 0]

        coefficients = np.minimum(np.count_nonzero(weights, axis=1), width).sum()
        penalty = noise.penalty(np.sum(solved(1e-3) * totals), coefficients, np.einsum("gii->", grams))
        if not np.isfinite(penalty):
            return None
        found = solved(max(penalty, 1e-3))
        return np.column_stack([found, -np.sum(found * means, axis=1)])

    def values(self, coefficients: np.ndarray, groups: int) -> np.ndarray:
        return coefficients[:, :-1] @ self.basis.T + coefficients[:, -1:]


@dataclass(frozen=True)
class Slope:
    """For each group, a line in `times`, measured between steps a `period` apart, which no season tilts."""

    times: np.ndarray
    period: int

    def fit(self, sums: np.ndarray, weights: np.ndarray, noise: Noise) -> np.ndarray | None:
        """Each group's slope and constant, or None if there is no sign of a slope."""

        def by_phase(grid: np.ndarray) -> np.ndarray:
            padded = np.pad(grid, ((0, 0), (0, -grid.shape[1] % self.period)))
            return padded.reshape(len(grid), -1, self.period).sum(axis=1)

        moments = by_phase(weights * self.times)
        middles = moments.sum(axis=1, keepdims=True) / (weights.sum(axis=1, keepdims=True) + 1e-12)
        centres = moments / (by_phase(weights) + 1e-12)
        is_young = (weights > 0).argmax(axis=1) > len(self.times) - ALMOST * self.period
        centres[is_young] = middles[is_young]  # no two of its steps are a period apart
        totals = sums @ self.times - np.sum(by_phase(sums) * centres, axis=1)
        masses = weights @ self.times**2 - np.sum(moments * centres, axis=1)
        seen = masses > LIGHT
        penalty = noise.penalty(np.sum(totals[seen] ** 2 / masses[seen]), seen.sum(), masses[seen].sum())
        if not np.isfinite(penalty):
            return None
        slopes = np.where(seen, totals, 0) / (masses + penalty)
        return np.column_stack([slopes, -slopes * middles[:, 0]])

    def values(self, coefficients: np.ndarray, groups: int) -> np.ndarray:
        return coefficients[:, :1] * self.times + coefficients[:, 1:]


Term = Factor | Curve | Slope


def backfit(
    terms: dict[str, Term], fitted: dict[str, np.ndarray], sums: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Refit each term once to what the others leave. Updates `fitted` and `sums`, and returns the change."""
    groups = len(sums)
    cells = int(np.count_nonzero(weights))
    inverse = np.divide(1, weights, out=np.zeros(weights.shape), where=weights > 0)
    change = np.zeros(sums.shape)
    for name, term in terms.items():
        if name in fitted:
            old = term.values(fitted.pop(name), groups)
            sums += old * weights
            change -= old
        coefficients = term.fit(sums, weights, Noise(np.einsum("gs,gs,gs->", sums, sums, inverse), cells))
        if coefficients is not None:
            fitted[name] = coefficients
            new = term.values(coefficients, groups)
            sums -= new * weights
            change += new
    return change
