"""Whether the test rows are later than the training rows, and by which column."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from harness.project.config import Config
from harness.task.structure.clocks import (
    YEARS,
    as_times,
    could_be_clock,
    goes_round,
    is_calendar,
    within_years,
)
from harness.task.structure.dependence import drifts, neighbours_agree, numbers_sorted_rows
from harness.task.structure.entities import entities
from harness.task.structure.findings import RANDOM_FOLDS, Finding
from harness.task.structure.groupings import says_more
from harness.task.structure.groups import new_groups
from harness.task.structure.probe import Probe

LATE = 0.95  # a test row is late if it follows this share of the training rows
LATE_DATES = 0.5  # the share of the test rows that must be late
LATE_NUMBERS = 0.9
MOSTLY_FILLED = 0.5
MOSTLY_SORTED = 0.9
ROUGHLY_SORTED = 0.98  # the correlation of a row's place in time with its place in the file
MIN_MOMENTS = 2
MIN_MOMENTS_ALONE = 6  # a single file's holdout takes some of them
MAX_KEYS = 10
PERIODS_IN_A_YEAR = (4, 12, 52, 53, 365, 366)
REGULAR = 1 / 3  # of the moments occur in each series
NOTABLE_GAP = 0.05  # of the training rows' span
LONGEST_GAP = 0.25


@dataclass(frozen=True)
class _Clock:
    """A column of the sample that may be the time."""

    name: str
    is_number: bool
    train: np.ndarray  # NaN for a blank
    test: np.ndarray
    period: str | None = None  # the column of months or weeks, if `name` holds the years

    @property
    def known(self) -> np.ndarray:
        return self.train[~np.isnan(self.train)]

    @property
    def moments(self) -> int:
        return len(np.unique(self.known))

    @property
    def lateness(self) -> float:
        """The share of the dated test rows that follow nearly all training rows."""
        test = self.test[~np.isnan(self.test)]
        return float(np.mean(test > np.quantile(self.known, LATE)))


def find_time(probe: Probe, config: Config) -> list[Finding]:
    """Forward folds, if the test rows are later or a single file is in the order of time."""
    if not config.cv.is_open:
        return []
    clock = _later_clock(probe) if probe.dataset.test_rows else _sorted_clock(probe)
    if clock is None:
        return []
    reason = "the test rows are later than the training rows"
    if not probe.dataset.test_rows:
        reason = "the rows are in its order, so new rows are likely to be later"
    settings: dict[str, object] = {"time": clock.name}
    choice = f"forward in {clock.name!r}"
    if clock.period:
        settings |= {"period": clock.period}
        choice += f" and {clock.period!r}"
    gap = _gap(probe, clock)
    if gap:
        settings["gap"] = gap
        choice += f" with a gap of {gap:g}"
    if config.cv.repeats > 1:
        settings["repeats"] = 1
        choice += ", not repeated"
    return [Finding("folds", choice, reason, {"cv": settings}, RANDOM_FOLDS)]


def _best(probe: Probe, clocks: list[_Clock]) -> _Clock | None:
    """Dates before numbers, and then the finest."""
    clocks.sort(key=lambda clock: (clock.is_number, -clock.moments))
    return next((clock for clock in clocks if not clock.is_number or _tells_time(probe, clock)), None)


def _later_clock(probe: Probe) -> _Clock | None:
    clocks = list(_clocks(probe))
    clock = _best(probe, [each for each in clocks if _is_later(probe, each)])
    if clock is None or clock.moments < MIN_MOMENTS_ALONE:
        finer = [each for each in _two_part_clocks(clocks) if _is_later(probe, each)]
        clock = _best(probe, finer) or clock
    if clock is not None and clock.lateness < LATE_NUMBERS:
        # Patients who enrol one after another have somewhat later dates, but it is they who are new.
        groups = new_groups(probe, probe.train_rows)
        is_other = groups is not None and groups.column != clock.name and groups.unit in (None, "prefix")
        if groups and is_other and groups.sharing.newness == 1 and not says_more(probe, groups.column):
            return None
    return clock


def _sorted_clock(probe: Probe) -> _Clock | None:
    clocks = list(_clocks(probe))
    clock = _best(probe, [each for each in clocks if _is_sorted(each) and not goes_round(each.known)])
    clock = clock or _best(probe, [each for each in _two_part_clocks(clocks) if _is_sorted(each)])
    if clock is None:
        return None
    steps = np.diff(clock.known)
    series = 1 + min(np.count_nonzero(steps > 0), np.count_nonzero(steps < 0))
    # Each patient's visits are in order too, but on dates of their own: those are groups.
    is_irregular = len(clock.known) < REGULAR * series * clock.moments
    return None if is_irregular and entities(probe, probe.train_rows) else clock


def _two_part_clocks(clocks: list[_Clock]) -> Iterator[_Clock]:
    """A column of years, with one that runs through each year."""
    whole = [clock for clock in clocks if not (clock.known % 1).any()]
    years = [clock for clock in whole if YEARS[0] <= clock.known.min() and clock.known.max() <= YEARS[1]]
    periods = [clock for clock in whole if clock.known.min() == 1 and clock.known.max() in PERIODS_IN_A_YEAR]
    for year, period in product(years, periods):
        times = within_years(np.append(year.train, year.test), np.append(period.train, period.test))
        train, test = np.split(times, [len(year.train)])
        if np.mean(~np.isnan(train)) >= MOSTLY_FILLED:
            yield _Clock(year.name, True, train, test, period.name)


def _clocks(probe: Probe) -> Iterator[_Clock]:
    for name, kind in probe.kinds.items():
        times = as_times(probe.sample[name]) if kind in ("date", "number", "category") else None
        if times is not None:
            train, test = np.split(times, [len(probe.train)])
            if np.mean(~np.isnan(train)) >= MOSTLY_FILLED:
                yield _Clock(name, kind == "number", train, test)


def _is_later(probe: Probe, clock: _Clock) -> bool:
    if np.mean(~np.isnan(clock.test)) < MOSTLY_FILLED:
        return False
    if not probe.has_test:  # a few rows, such as one series' next months, must leave no doubt
        is_dated = not clock.is_number or bool(clock.period) or is_calendar(clock.known)
        return is_dated and clock.moments >= MIN_MOMENTS_ALONE and np.nanmin(clock.test) > clock.known.max()
    if clock.lateness >= (LATE_NUMBERS if clock.is_number and not clock.period else LATE_DATES):
        return clock.moments >= MIN_MOMENTS
    return not clock.is_number and _is_later_by_key(probe, clock)


def _is_later_by_key(probe: Probe, clock: _Clock) -> bool:
    """Series may end at different times, each with its test rows after it."""
    keys = [name for name, kind in probe.kinds.items() if kind in ("category", "number")]
    for name in keys[:MAX_KEYS]:
        train, test = np.split(probe.codes(name), [len(probe.train)])
        series = pd.Series(clock.train).groupby(train).agg(["max", "count"]).reindex(test)
        known = series["count"].to_numpy() >= 2  # a random row is then the last at most one time in three
        if known.mean() >= MOSTLY_FILLED and np.mean((clock.test > series["max"])[known]) >= LATE:
            return True
    return False


def _is_sorted(clock: _Clock) -> bool:
    """Either way round, within each of several series, or but for rows that came in a little late."""
    steps = np.sign(np.diff(clock.known))
    rising = int(np.count_nonzero(steps > 0)) / max(int(np.count_nonzero(steps)), 1)
    if clock.moments < MIN_MOMENTS_ALONE:
        return False
    if max(rising, 1 - rising) >= MOSTLY_SORTED:
        return True
    ranks = pd.Series(clock.known).rank()
    return bool(abs(np.corrcoef(ranks, ranks.index)[0, 1]) >= ROUGHLY_SORTED)


def _tells_time(probe: Probe, clock: _Clock) -> bool:
    """A number that grows may be a mere counter, or the id of a group."""
    known = clock.known
    if clock.period or is_calendar(known):
        return True
    if numbers_sorted_rows(probe, clock.name):
        return False
    if not probe.has_test:  # a file may as well be sorted by a measurement
        return could_be_clock(known) and drifts(probe, clock.name)
    is_placeholder = np.nanmin(clock.test) == np.nanmax(clock.test) > known.max() + np.ptp(known)
    if is_placeholder:
        return False
    if drifts(probe, clock.name):
        return True
    if not neighbours_agree(probe, clock.name):
        return False
    # Neighbours also agree where the rows of a group, or copies, stand together.
    groups = new_groups(probe, probe.train_rows)
    return groups is None or groups.column == clock.name


def _gap(probe: Probe, clock: _Clock) -> float:
    """The time that passes unseen before the first test row, if it is more than a step or two."""
    if not probe.has_test or probe.kinds[clock.name] == "category" or clock.period:
        return 0.0
    moments = np.unique(clock.known)
    span = np.ptp(moments)
    gap = np.nanmin(clock.test) - moments[-1]
    if gap < max(NOTABLE_GAP * span, 2 * np.diff(moments).max()):
        return 0.0
    return float(f"{min(gap - np.median(np.diff(moments)), LONGEST_GAP * span):.3g}")
