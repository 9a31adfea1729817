"""The arithmetic of `History` features, on a grid of steps by groups."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from harness.specs import History

CELLS_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class Placed:
    """Rows with their group, their step, and either their values or their origins."""

    groups: np.ndarray
    steps: np.ndarray
    values: np.ndarray

    def in_batches(self, size: int, count: int) -> Iterator[tuple[np.ndarray, "Placed"]]:
        """The positions and the rows of each of `count` batches of `size` groups."""
        batches = (self.groups // size).astype(np.min_scalar_type(count))  # narrow numbers sort quickest
        order = np.argsort(batches, kind="stable")
        ends = np.cumsum(np.bincount(batches, minlength=count))
        for positions in np.split(order, ends[:-1]):
            yield (
                positions,
                Placed(self.groups[positions] % size, self.steps[positions], self.values[positions]),
            )


def anchors(feature: History, steps: Any, origins: Any) -> Any:
    """The latest step of each row's window. With its neighbours, it is never after the row's origin."""
    limit = origins - feature.lag - feature.around
    # Spark's remainder has the sign of the dividend, so it is made positive in a way that suits both engines.
    return limit - ((limit - steps - feature.shift) % feature.season + feature.season) % feature.season


def window_statistics(features: Sequence[History], past: Placed, asking: Placed) -> dict[str, np.ndarray]:
    """Each feature for the `asking` rows, whose values are origins, from the values of the `past` rows."""
    made = {feature.name: np.empty(len(asking.steps), np.float32) for feature in features}
    start = int(past.steps.min(initial=0)) - max(feature.around for feature in features)
    groups = int(max(past.groups.max(initial=0), asking.groups.max(initial=0))) + 1
    size = min(groups, max(1, CELLS_AT_ONCE // (1 - start)))
    count = -(-groups // size)
    ordered = sorted(features, key=_sampling)
    batches = zip(past.in_batches(size, count), asking.in_batches(size, count), strict=True)
    for (_, known), (positions, rows) in batches:
        grid = _means(known, start, size)
        for (around, season), alike in groupby(ordered, _sampling):
            lanes = _Lanes(_smoothed(grid, around), season)
            for feature in alike:
                ends = anchors(feature, rows.steps, rows.values) - start
                made[feature.name][positions] = lanes.statistic(
                    feature, ends, rows.groups, rows.steps - start
                )
    return made


def _sampling(feature: History) -> tuple[int, int]:
    return feature.around, feature.season


def _means(rows: Placed, start: int, groups: int) -> np.ndarray:
    cells = (rows.steps - start) * groups + rows.groups
    size = (1 - start) * groups
    sums = np.bincount(cells, rows.values, size)
    return _ratio(sums, np.bincount(cells, minlength=size)).reshape(-1, groups)


def _ratio(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return np.divide(sums, counts, out=np.full(sums.shape, np.nan), where=counts > 0)


def _smoothed(grid: np.ndarray, around: int) -> np.ndarray:
    """Each step's mean with its neighbours."""
    if not around:
        return grid
    padded = np.pad(grid, ((around + 1, around), (0, 0)), constant_values=np.nan)
    width = 2 * around + 1
    sums = np.nancumsum(padded, axis=0)
    counts = np.cumsum(~np.isnan(padded), axis=0)
    return _ratio(sums[width:] - sums[:-width], counts[width:] - counts[:-width])


class _Lanes:
    """The grid with a column for each group and place in the season, so that a window runs down a column.

    Totals run forward in time, so not even a rounding error comes from the future.
    """

    def __init__(self, grid: np.ndarray, season: int) -> None:
        self.season = season
        self.groups = grid.shape[1]
        # The first line stays blank, for windows that begin before the history does.
        padded = np.pad(grid, ((season, -len(grid) % season), (0, 0)), constant_values=np.nan)
        self.values = padded.reshape(-1, season * self.groups)

    @cached_property
    def counts(self) -> np.ndarray:
        return np.cumsum(~np.isnan(self.values), axis=0, dtype=np.int32)

    @cached_property
    def sums(self) -> np.ndarray:
        return np.nancumsum(self.values, axis=0)

    @cached_property
    def latest(self) -> np.ndarray:
        """The line of the latest value so far."""
        lines = np.arange(len(self.values), dtype=np.int32)[:, None]
        return np.maximum.accumulate(np.where(np.isnan(self.values), 0, lines), axis=0)

    def statistic(
        self, feature: History, ends: np.ndarray, groups: np.ndarray, steps: np.ndarray
    ) -> np.ndarray:
        window = min(feature.window or len(self.values), len(self.values))
        width = self.values.shape[1]
        last = np.maximum((ends + self.season) * self.groups + groups, 0)
        before = np.maximum(last - window * width, 0)

        def total(running: np.ndarray) -> np.ndarray:
            return running.take(last) - running.take(before)

        count = total(self.counts)
        if feature.stat == "count":
            return count
        if feature.stat == "mean":
            return _ratio(total(self.sums), count)
        if feature.stat == "std":
            squares = total(np.nancumsum(self.values**2, axis=0)) - _ratio(total(self.sums) ** 2, count)
            return np.sqrt(_ratio(np.maximum(squares, 0), count - 1))
        if feature.stat == "sum":
            found = total(self.sums)
        elif feature.stat == "last":
            found = self.values[self.latest.take(last), last % width]
        elif feature.stat == "age":
            found = steps - ends + (last // width - self.latest.take(last)) * self.season
        else:
            found = self._rolled(feature.stat, window).take(last)
        return np.where(count > 0, found, np.nan)

    def _rolled(self, stat: str, window: int) -> np.ndarray:
        """The columns go end to end, kept apart by blanks, because pandas is slow on many short ones."""
        spaced = np.pad(self.values, ((window - 1, 0), (0, 0)), constant_values=np.nan)
        rolled = pd.Series(spaced.ravel("F")).rolling(window, min_periods=1).agg(stat).to_numpy()
        return rolled.reshape(spaced.shape, order="F")[window - 1 :]
