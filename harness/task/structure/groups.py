"""Groups of rows, such as a patient's, that the test rows do not share with the training rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from harness.project.config import Config
from harness.task.structure.clocks import as_days
from harness.task.structure.dependence import drifts, group_effect, outcomes, residuals
from harness.task.structure.findings import RANDOM_FOLDS, Finding
from harness.task.structure.probe import Probe
from harness.task.structure.sharing import MIN_ROWS, Sharing
from harness.task.structure.units import LAST_PIECE, group_codes

MAX_READ_WHOLE = 6
MIN_GROUPS = 3  # a fit must have two to divide
MIN_PERIODS = 10
MIN_EXCESS = 0.1
MOSTLY_NEW = 0.8
MOSTLY = 0.5
# A period, and the shortest run of test days that it stands for.
PERIODS = {"month": 21, "week": 4}
# In a single file, which has no test rows to go by:
MIN_ENTITIES = 20
MAX_UNEVENNESS = 1.1  # the sizes' spread over their mean: a category's levels are far more uneven
MIN_ATTRIBUTE_VALUES = 5
LARGEST_ENTITY = 0.1  # of the rows
MIN_EFFECT = 0.1


@dataclass(frozen=True)
class Grouping:
    """One way to divide the rows into groups, and how the test rows fare under it."""

    column: str
    unit: str | None  # as in [cv]
    sharing: Sharing
    count: int  # of groups among the training rows

    @classmethod
    def of(cls, column: str, unit: str | None, train: np.ndarray, test: np.ndarray) -> "Grouping":
        count = np.count_nonzero(np.bincount(train[train >= 0]))
        return cls(column, unit, Sharing.of(train, test), int(count))


def find_groups(probe: Probe, config: Config) -> list[Finding]:
    """Grouped folds, if the test rows are from other groups or a single file has many rows for each."""
    if not config.cv.is_open:
        return []
    rows = probe.train_rows
    if config.cv.group_copies:  # or each column would seem to group them
        rows = rows[np.sort(np.unique(probe.copies[rows], return_index=True)[1])]
    if probe.has_test:
        found = new_groups(probe, rows)
    else:
        found = None if probe.dataset.test_rows else _entities(probe, rows)
    return [] if found is None else [_finding(probe, found)]


def _finding(probe: Probe, found: Grouping) -> Finding:
    sharing = found.sharing
    cv: dict[str, Any] = {"group": found.column}
    settings: dict[str, Any] = {"cv": cv}
    choice = f"grouped by {found.column!r}"
    if found.unit:
        cv["unit"] = found.unit
        choice = f"grouped by the {found.unit} of {found.column!r}"
    if sharing.newness < 1:
        cv["new_groups"] = sharing.newness
        choice += f" for {sharing.newness:.0%} of the rows"
    elif not found.unit and _says_more(probe, found.column):
        settings["keep"] = [found.column]
    if probe.has_test:
        noun = "day" if found.unit in PERIODS and not sharing.in_test else "group"
        reason = (
            f"{sharing.in_test:.0%} of the test rows share a {noun} with a training row, "
            f"against {sharing.in_train:.0%} of the training rows"
        )
    else:
        reason = f"its {found.count} groups each have like rows, and new rows may be from other groups"
    return Finding("folds", choice, reason, settings, RANDOM_FOLDS)


def _says_more(probe: Probe, name: str) -> bool:
    """Whether a column tells something of a new group too: it is a measurement, or a code with parts."""
    if probe.kinds[name] == "number":
        varies = not probe.has_test or probe.test[name].nunique() > 1
        return varies and (_has_fractions(probe, name) or drifts(probe, name))
    pieces = probe.train[name].dropna().str.count(r"[_/|:\-]")
    return probe.kinds[name] == "text" or pieces.min() == pieces.max() > 1


def _has_fractions(probe: Probe, name: str) -> bool:
    return probe.kinds[name] == "number" and bool((probe.train[name].to_numpy() % 1 > 0).any())


def _in_sample(probe: Probe) -> Iterator[Grouping]:
    """Every column as it is, ids by their first part, and times by their period."""
    for name, kind in probe.kinds.items():
        values = probe.sample[name]
        ways = {} if kind in ("id", "date") else {None: probe.codes(name)}
        if as_days(values) is not None:
            ways |= {unit: group_codes(values, unit) for unit in ("day", *PERIODS)}
        elif kind in ("id", "category") and _is_compound_id(probe.train[name]):
            ways["prefix"] = group_codes(values, "prefix")
        for unit, codes in ways.items():
            yield Grouping.of(name, unit, *np.split(codes, [len(probe.train)]))


def _is_compound_id(values: pd.Series) -> bool:
    """Such as 0013_01, the first member of group 0013."""
    return bool(values.iloc[:5].str.contains(LAST_PIECE).all()) and values.is_unique


def _is_parted(probe: Probe, found: Grouping) -> bool:
    """Whether the sample is too thin to show the groups of what may be an id."""
    is_thin = found.sharing.in_train * found.sharing.train_rows < 10 * MIN_ROWS
    may_be_id = probe.kinds[found.column] != "text" and not _has_fractions(probe, found.column)
    return is_thin and may_be_id and len(probe.train) < len(probe.train_rows)


def _whole_codes(probe: Probe, found: Grouping) -> np.ndarray:
    codes = group_codes(probe.column(found.column), found.unit)
    return np.full(probe.dataset.rows, -1) if codes is None else codes


def _rank(probe: Probe, found: Grouping) -> tuple[float, ...]:
    """Newest first. A number may only be constant within the real groups; large groups hold small ones."""
    is_number = probe.kinds[found.column] == "number" and not found.unit
    return -round(found.sharing.excess, 1), _has_fractions(probe, found.column), is_number, found.count


def new_groups(probe: Probe, train_rows: np.ndarray) -> Grouping | None:
    """The grouping under which the test rows are newest, if they are newer than a random draw."""
    sampled = list(_in_sample(probe))
    suspects = [each for each in sampled if each.sharing.is_lower_in_test(standard_errors=3)]
    suspects.sort(key=lambda each: _rank(probe, each))
    parted = [each for each in sampled if each not in suspects and _is_parted(probe, each)]
    confirmed = []
    for suspect in suspects[:MAX_READ_WHOLE] + parted[:MAX_READ_WHOLE]:
        codes = _whole_codes(probe, suspect)
        found = Grouping.of(suspect.column, suspect.unit, codes[train_rows], codes[probe.test_rows])
        if _is_convincing(probe, found, len(train_rows)):
            confirmed.append(found)
    best = min(confirmed, key=lambda each: _rank(probe, each), default=None)
    if best is not None and best.unit == "day" and best.sharing.newness == 1:
        return replace(best, unit=_period(probe, best.column))
    return best


def _is_convincing(probe: Probe, found: Grouping, rows: int) -> bool:
    sharing = found.sharing
    if found.count < (MIN_PERIODS if found.unit in PERIODS else MIN_GROUPS):
        return False
    if sharing.excess * sharing.train_rows < MIN_EXCESS * rows or not sharing.is_lower_in_test():
        return False
    # A measurement whose range has moved has some new values too.
    is_number = probe.kinds[found.column] == "number" and not found.unit
    return sharing.newness >= MOSTLY_NEW or not (is_number and _says_more(probe, found.column))


def _period(probe: Probe, name: str) -> str:
    """The period most like the test file's runs of days: a day is easy to predict between its neighbours."""
    values = probe.column(name)
    days = group_codes(values, "day")
    assert days is not None
    places = np.searchsorted(np.unique(days[probe.train_rows]), np.unique(days[probe.test_rows]))
    run = np.median(np.unique(places, return_counts=True)[1])
    for period, shortest in PERIODS.items():
        codes = group_codes(values.iloc[probe.train_rows], period)
        if run >= shortest and codes is not None and codes.max() + 1 >= MIN_PERIODS:
            return period
    return "day"


def _entities(probe: Probe, rows: np.ndarray) -> Grouping | None:
    """The many small groups whose rows are most alike in their targets."""
    suspects = [
        each
        for each in _in_sample(probe)
        if each.count >= MIN_ENTITIES
        and each.unit in (None, "prefix")
        and (each.sharing.in_train >= MOSTLY or len(probe.train) < len(probe.train_rows))
        and probe.kinds[each.column] != "text"
        and not _has_fractions(probe, each.column)
    ]
    suspects.sort(key=lambda each: (probe.kinds[each.column] == "number", -each.count))
    effects = {}
    for suspect in suspects[: 2 * MAX_READ_WHOLE]:
        codes = _whole_codes(probe, suspect)
        filled = rows[codes[rows] >= 0]
        if len(filled) < MOSTLY * len(rows):
            continue
        codes = np.unique(codes[filled], return_inverse=True)[1]
        if not _are_entities(codes, described=partial(_has_attribute, probe, suspect)):
            continue
        if len(probe.train) == len(probe.train_rows):
            signals = residuals(probe, suspect.column)[np.searchsorted(probe.train_rows, filled)]
        else:
            signals = outcomes(probe, filled)
        effect = group_effect(signals, codes)
        is_number = probe.kinds[suspect.column] == "number"
        if effect >= MIN_EFFECT and not (is_number and _says_more(probe, suspect.column)):
            effects[Grouping.of(suspect.column, suspect.unit, codes, codes[:0])] = effect
    return max(effects, key=lambda each: round(effects[each], 1), default=None)


def _has_attribute(probe: Probe, found: Grouping) -> bool:
    """Whether some measurement, such as an age, is the same throughout each group."""
    rows = len(probe.train)
    groups = probe.codes(found.column)[:rows]
    count = len(np.unique(groups))
    if found.unit or count > 0.9 * rows:
        return False
    values = (
        probe.codes(name)[:rows]
        for name, kind in probe.kinds.items()
        if kind == "number" and name != found.column
    )
    return any(
        codes.max() >= MIN_ATTRIBUTE_VALUES and len(np.unique(groups * (rows + 1) + codes)) == count
        for codes in values
    )


def _are_entities(codes: np.ndarray, described: Callable[[], bool]) -> bool:
    """Unlike a category's levels, they stand together, are of one size, or are many and small."""
    sizes = np.bincount(codes)
    if np.mean(sizes[codes] > 1) < MOSTLY or sizes.max() > LARGEST_ENTITY * len(codes):
        return False
    stand_together = np.count_nonzero(np.diff(codes)) < 1.1 * len(sizes)
    if stand_together or np.ptp(sizes) <= 1:
        return True
    are_many_and_even = len(sizes) >= sizes.mean() and sizes.std() <= MAX_UNEVENNESS * sizes.mean()
    return bool(are_many_and_even) or described()
