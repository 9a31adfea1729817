"""Exponential smoothing of what the calendar leaves unexplained."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.signal import lfilter

HALF_LIVES = 5
DISTANCES = 4
TRIED_GROUPS = 500  # enough to choose a half-life


def _smoothed(sums: np.ndarray, weights: np.ndarray, half_life: float) -> np.ndarray:
    keep = 0.5 ** (1 / half_life)
    totals, masses = (lfilter([1], [1, -keep], grid, axis=1) for grid in (sums, weights))
    return totals / (masses + 1e-12)


@dataclass(frozen=True)
class Levels:
    """For each group, the level to expect at each of a few `distances` from the last step."""

    distances: np.ndarray
    expected: np.ndarray

    @classmethod
    def fit(cls, sums: np.ndarray, weights: np.ndarray, reach: int) -> Self:
        """Each distance gets the half-life, and the share of its level, that foretold it best in the past."""
        steps = sums.shape[1]
        distances = np.unique(np.geomspace(1, max(1, min(reach, steps // 3)), DISTANCES).round().astype(int))
        tried = slice(None, None, -(-len(sums) // TRIED_GROUPS))
        expected = np.zeros((len(sums), len(distances)))
        gains = np.zeros(len(distances))
        for half_life in np.geomspace(0.5, max(1, steps / 6), HALF_LIVES):
            levels = _smoothed(sums[tried], weights[tried], half_life)
            decay = 0.5 ** (np.arange(steps)[::-1] / half_life)
            latest = sums @ decay / (weights @ decay + 1e-12)
            for position, distance in enumerate(distances):
                known = levels[:, :-distance]
                agreement = np.sum(sums[tried, distance:] * known)
                size = np.sum(weights[tried, distance:] * known**2)
                share = np.clip(agreement / size, 0, 1) if size else 0
                gain = 2 * share * agreement - share**2 * size
                if gain > gains[position]:
                    gains[position] = gain
                    expected[:, position] = share * latest
        return cls(distances, expected)

    def at(self, distances: np.ndarray) -> np.ndarray:
        """Groups by `distances`."""
        places = np.log(np.maximum(distances, 1))
        shares = [np.interp(places, np.log(self.distances), one) for one in np.eye(len(self.distances))]
        return self.expected @ np.array(shares)
