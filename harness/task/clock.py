"""Dates, or numbered periods, as whole steps."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

HOUR = 3_600_000_000  # in microseconds, as dates are held
DAY = 24 * HOUR
WEEK = 7 * DAY
SHORTEST_MONTH = 28 * DAY
MOSTLY_REGULAR = 0.5  # of the intervals between neighbouring moments are about one step
# Numbered periods do not say what they count, so their backtests choose among the usual seasons.
USUAL_SEASONS = (4, 7, 12, 24, 52)

Unit = Literal["microsecond", "month", "number"]


@dataclass(frozen=True)
class Clock:
    """Counts steps of `size` units from `zero`, the last training moment. Earlier steps are negative."""

    unit: Unit
    size: float
    zero: float

    @classmethod
    def of(cls, moments: np.ndarray, last: np.generic) -> Self | None:
        """The clock on which the distinct, sorted `moments` fall, or None if they are irregular."""
        unit: Unit = "number"
        if moments.dtype.kind == "M":
            monthly = np.diff(_in_units(moments, "microsecond")).min() >= SHORTEST_MONTH
            distinct = len(np.unique(_in_units(moments, "month"))) == len(moments)
            unit = "month" if monthly and distinct else "microsecond"
        intervals = np.diff(_in_units(moments, unit))
        size = float(np.quantile(intervals, 0.5, method="lower"))
        if np.mean(np.abs(intervals / size - 1) < 0.2) < MOSTLY_REGULAR:
            return None
        for step in (size, float(intervals.min())):
            clock = cls(unit, step, float(_in_units(np.array([last]), unit)[0]))
            if step >= size / 10 and np.diff(clock.steps(moments)).all():
                return clock
        return None

    def steps(self, times: np.ndarray) -> np.ndarray:
        """The nearest step to each of `times`, which has no blank."""
        return np.rint((_in_units(times, self.unit) - self.zero) / self.size).astype(np.int64)

    def times(self, steps: np.ndarray) -> np.ndarray:
        """The moment of each step; for months, its first day."""
        values = self.zero + np.asarray(steps) * self.size
        if self.unit == "number":
            return values
        kind = "datetime64[M]" if self.unit == "month" else "datetime64[us]"
        return values.astype(np.int64).astype(kind).astype("datetime64[us]")

    @property
    def days(self) -> float:
        """A step's length in days; for numbered periods, in their own unit."""
        return self.size * {"microsecond": 1 / DAY, "month": 365.25 / 12, "number": 1}[self.unit]

    @property
    def cycles(self) -> tuple[int, ...]:
        """The seasons that are shorter than a year, in steps: a day and a week."""
        if self.unit == "number":
            return USUAL_SEASONS
        if self.unit == "month":
            return ()
        return tuple(
            int(span // self.size) for span in (DAY, WEEK) if span > self.size and not span % self.size
        )

    @property
    def year(self) -> int | None:
        """A year in steps, as whole weeks so that a weekday meets itself."""
        if self.unit == "number":
            return None
        steps = round((12 if self.unit == "month" else 52 * WEEK) / self.size)
        return steps if steps > 1 else None

    @property
    def seasons(self) -> tuple[int, ...]:
        """The cycles and the year."""
        return (*self.cycles, self.year) if self.year else self.cycles

    def spoken(self, steps: int) -> str:
        """A span in words, such as "39 weeks"."""
        count = steps * self.size
        name = "month"
        if self.unit == "number":
            count = steps
            name = "step"
        elif self.unit == "microsecond":
            spans = {"week": WEEK, "day": DAY, "hour": HOUR, "minute": HOUR // 60}
            name = next((name for name, span in spans.items() if not self.size % span), "second")
            count /= spans.get(name, 1e6)
        return f"{count:,.10g} {name}" + ("" if count == 1 else "s")


def _in_units(times: np.ndarray, unit: Unit) -> np.ndarray:
    if unit == "number":
        return times
    return times.astype("datetime64[M]" if unit == "month" else "datetime64[us]").astype(np.int64)
