"""Series whose future the test set asks for, their backtests, and each row's origin.

A row's *origin* is the last step whose targets it may read. Steps count from the last training moment.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import pandas as pd

from harness.base.errors import listing
from harness.task.clock import Clock

ALMOST_A_YEAR = 0.85


@dataclass(frozen=True)
class Backtest:
    """A fold that trains on the steps up to `origin`, and is scored on those from `first` to `last`."""

    origin: int
    first: int
    last: int


@dataclass(frozen=True)
class Panel:
    """What makes a competition a forecast. Hooks read it as `competition.structure.panel`.

    Attributes:
        time: The column of dates or numbered periods.
        keys: The columns that name a series; none if there is one series.
        groupings: Columns that each gather several whole series, such as their store or their kind.
        past_only: Columns of numbers that are known for the training rows and not for the test rows.
        series: How many series the training rows have.
        history: How many steps the training rows span.
        gap: How many steps lie between the training rows and the test rows.
        horizon: How many steps the test rows span.
        backtests: Earliest first.
        period: The column of months or weeks, where `time` holds only the years.
        periods: Where the times are labels, such as "2021Q3" or 202107, the number of each.
    """

    AHEAD: ClassVar[str] = "steps_ahead"  # the column that says how far each row lies from its origin

    time: str
    keys: tuple[str, ...]
    groupings: tuple[str, ...]
    past_only: tuple[str, ...]
    clock: Clock
    series: int
    history: int
    gap: int
    horizon: int
    backtests: tuple[Backtest, ...]
    period: str | None = None
    periods: dict[str | float, int] = field(default_factory=dict)

    @property
    def time_columns(self) -> tuple[str, ...]:
        """The columns that say when a row is."""
        return (self.time, self.period) if self.period else (self.time,)

    def moments(self, rows: pd.DataFrame) -> np.ndarray:
        """The rows' times as the clock reads them; blank for a period that `periods` lacks."""
        times = joined_times(rows, self.time_columns)
        return (times.map(self.periods).astype(float) if self.periods else times).to_numpy()

    def steps(self, rows: pd.DataFrame) -> np.ndarray:
        """A row without a time counts as older than all others."""
        moments = self.moments(rows)
        known = pd.notna(moments)
        if known.all():
            return self.clock.steps(moments)
        steps = np.full(len(rows), -self.history)
        steps[known] = self.clock.steps(moments[known])
        return steps

    def origins(self, steps: np.ndarray) -> np.ndarray:
        """An origin for each row.

        A test row has the last training step, and a row that a backtest scores has that backtest's origin.
        Any other is drawn at one of the test rows' distances, within the history where that is possible.
        """
        room = np.clip(steps + self.history - 1 - self.gap, 1, self.horizon)
        origins = steps - self.gap - 1 - np.random.default_rng(0).integers(room)
        for backtest in self.backtests:
            origins[(steps >= backtest.first) & (steps <= backtest.last)] = backtest.origin
        origins[steps > 0] = 0
        return origins

    @property
    def notes(self) -> list[str]:
        """What the user should hear on every run."""
        notes = list(filter(None, [self._shortfall]))
        if self.past_only:
            notes.append(
                f"Used only as history, because the test rows lack them: {listing(self.past_only, 10)}."
            )
        return notes

    @property
    def _shortfall(self) -> str | None:
        """In words, how the backtests fall short of the test set for lack of history."""
        latest = self.backtests[-1]
        spoken = self.clock.spoken
        reach = self.gap + self.horizon
        if latest.last - latest.origin < reach:
            return (
                f"The history of {spoken(self.history)} is too short to rehearse a forecast {spoken(reach)} "
                f"ahead. The backtest looks {spoken(latest.last - latest.origin)} ahead, so the test rows "
                "may score worse."
            )
        if len(self.backtests) == 1:
            return (
                f"The history of {spoken(self.history)} allows only one backtest, so the CV score is that of "
                "one period."
            )
        return None


def joined_times(rows: pd.DataFrame, columns: Sequence[str]) -> pd.Series:
    """The one column of times, or a year and its month or week as a number such as 202107."""
    first = rows[columns[0]]
    return first if len(columns) == 1 else (100 * first + rows[columns[1]]).rename(first.name)


def plan_backtests(
    clock: Clock, trained: np.ndarray, gap: int, horizon: int, most: int
) -> tuple[Backtest, ...]:
    """The latest origins with enough history behind them. `trained` holds the distinct steps, in order."""
    history = 1 - int(trained[0])
    reach = gap + horizon
    if 2 * reach > history:
        return _shortened(trained, gap, horizon)
    enough = max(reach, history // 3)
    if clock.year and history >= clock.year:  # as the test rows have last year's values, so must these
        enough = max(enough, round(ALMOST_A_YEAR * clock.year))
    # A test set within one cycle, such as an afternoon, is rehearsed on the same part of earlier cycles.
    cycle = clock.cycles[0] if clock.cycles and clock.unit != "number" else 1
    stride = max(horizon, cycle)
    latest = -reach if horizon >= cycle else -reach // cycle * cycle
    found: list[Backtest] = []
    for origin in range(latest, int(trained[0]), -stride):
        if len(found) == most or (found and history + origin < enough):
            break
        backtest = Backtest(origin, origin + gap + 1, origin + reach)
        if np.searchsorted(trained, backtest.first) < np.searchsorted(trained, backtest.last, "right"):
            found.append(backtest)
    return tuple(reversed(found)) or _shortened(trained, gap, horizon)


def _shortened(trained: np.ndarray, gap: int, horizon: int) -> tuple[Backtest, ...]:
    """One backtest on at most the later half of the history, with the gap cut in proportion."""
    reach = min(gap + horizon, max(1, (1 - int(trained[0])) // 2))
    return (Backtest(-reach, reach * gap // (gap + horizon) + 1 - reach, 0),)


def group_codes(columns: Sequence[pd.Series | np.ndarray], rows: int) -> np.ndarray:
    """A number from 0 for each combination of the columns' values. A blank is a value like any other."""
    combined = np.zeros(rows, np.int64)
    for position, values in enumerate(columns):
        codes, levels = pd.factorize(values, use_na_sentinel=False)
        combined = pd.factorize(combined * len(levels) + codes)[0] if position else codes
    return combined
