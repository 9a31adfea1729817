"""Exponential smoothing of what the calendar leaves unexplained."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import nnls
from scipy.signal import lfilter

HALF_LIVES = 5
DISTANCES = 4
TRIED_CELLS = 400_000  # enough to weigh a few half-lives


def _smoothed(sums: np.ndarray, weights: np.ndarray, half_life: float) -> np.ndarray:
    keep = 0.5 ** (1 / half_life)
    totals, masses = (lfilter([1], [1, -keep], grid, axis=1) for grid in (sums, weights))
    return totals / (masses + 1e-12)


def _mix(levels: np.ndarray, sums: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The shares of the `levels`, at most 1 in all, that fit the grid best."""
    seen = weights > 0
    if not seen.any():
        return np.zeros(levels.shape[-1])
    roots = np.sqrt(weights[seen])
    shares = nnls(levels[seen] * roots[:, None], sums[seen] / roots, maxiter=100)[0]
    return shares / max(1, shares.sum())


@dataclass(frozen=True)
class Levels:
    """For each group, the level to expect at each of a few `distances` from the last step."""

    distances: np.ndarray
    expected: np.ndarray

    @classmethod
    def fit(cls, sums: np.ndarray, weights: np.ndarray, reach: int) -> Self:
        """Each distance gets the mix of half-lives that foretold it best in the past."""
        steps = sums.shape[1]
        distances = np.unique(np.geomspace(1, max(1, min(reach, steps // 3)), DISTANCES).round().astype(int))
        half_lives = np.geomspace(0.5, max(1, steps / 6), HALF_LIVES)
        decays = 0.5 ** (np.arange(steps)[::-1, None] / half_lives)
        latest = sums @ decays / (weights @ decays + 1e-12)
        tried = slice(None, None, -(-sums.size // TRIED_CELLS))
        sums = sums[tried]
        weights = weights[tried]
        levels = np.stack([_smoothed(sums, weights, half_life) for half_life in half_lives], axis=-1)
        mixes = [_mix(levels[:, :-each], sums[:, each:], weights[:, each:]) for each in distances]
        return cls(distances, latest @ np.column_stack(mixes))

    def at(self, distances: np.ndarray) -> np.ndarray:
        """Groups by `distances`."""
        places = np.log(np.maximum(distances, 1))
        shares = [np.interp(places, np.log(self.distances), one) for one in np.eye(len(self.distances))]
        return self.expected @ np.array(shares)
