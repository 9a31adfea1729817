"""Exponential smoothing of what the calendar leaves unexplained."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import nnls
from scipy.signal import lfilter

HALF_LIVES = 5
DISTANCES = 4
TRIED_CELLS = 400_000  # enough to weigh a few half-lives
BREAK_STEPS = 6  # for which a new level must have held
BREAK_SPANS = 4  # the latest spans of that length, in which it may have begun
BREAK_PRECEDENTS = 8  # earlier spans, with which it is compared
# How many times the largest earlier departure counts as no break, and as a certain one.
BREAK_SIZES = (2.0, 3.0)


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


def _breaks(sums: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each group's latest level, and from 0 to 1 how surely it has left all that went before.

    Half-lives that were weighed on a calm past would pass over such a level as noise.
    """
    spans = sums.shape[1] // BREAK_STEPS
    if spans < BREAK_PRECEDENTS:
        return np.zeros(len(sums)), np.zeros(len(sums))
    totals, masses = (
        grid[:, -spans * BREAK_STEPS :].reshape(len(sums), spans, -1) for grid in (sums, weights)
    )
    means = totals.sum(axis=2) / (masses.sum(axis=2) + 1e-12)
    earlier = means[:, :-BREAK_SPANS]
    seen = masses[:, -1] > 0
    latest = np.ma.median(np.ma.array(totals[:, -1] / (masses[:, -1] + 1e-12), mask=~seen), axis=1).filled(0)
    sizes = np.minimum(np.abs(latest), np.abs(means[:, -1])) / (np.abs(earlier).max(axis=1) + 1e-12)
    is_judged = (np.count_nonzero(earlier, axis=1) >= BREAK_PRECEDENTS) & (2 * seen.sum(axis=1) > BREAK_STEPS)
    return latest, np.interp(sizes, BREAK_SIZES, (0, 1)) * is_judged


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
        broken, sureness = _breaks(sums, weights)
        tried = slice(None, None, -(-sums.size // TRIED_CELLS))
        sums = sums[tried]
        weights = weights[tried]
        levels = np.stack([_smoothed(sums, weights, half_life) for half_life in half_lives], axis=-1)
        mixes = [_mix(levels[:, :-each], sums[:, each:], weights[:, each:]) for each in distances]
        expected = latest @ np.column_stack(mixes)
        return cls(distances, expected + sureness[:, None] * (broken[:, None] - expected))

    def at(self, distances: np.ndarray) -> np.ndarray:
        """Groups by `distances`."""
        places = np.log(np.maximum(distances, 1))
        shares = [np.interp(places, np.log(self.distances), one) for one in np.eye(len(self.distances))]
        return self.expected @ np.array(shares)
