"""Groups of rows, such as a patient's, that the test rows do not share with the training rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from harness.project.config import Config
from harness.task.structure.entities import entities
from harness.task.structure.findings import RANDOM_FOLDS, Finding
from harness.task.structure.groupings import (
    PERIODS,
    Grouping,
    has_fractions,
    in_sample,
    says_more,
    whole_codes,
)
from harness.task.structure.probe import Probe
from harness.task.structure.sharing import MIN_ROWS
from harness.task.structure.units import group_codes

MAX_READ_WHOLE = 6
MIN_GROUPS = 3  # a fit must have two to divide
MIN_PERIODS = 10
MIN_EXCESS = 0.1
MOSTLY_NEW = 0.8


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
        found = None if probe.dataset.test_rows else entities(probe, rows)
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
    elif not found.unit and says_more(probe, found.column):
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


def _is_parted(probe: Probe, found: Grouping) -> bool:
    """Whether the sample is too thin to show the groups of what may be an id."""
    is_thin = found.sharing.in_train * found.sharing.train_rows < 10 * MIN_ROWS
    may_be_id = probe.kinds[found.column] != "text" and not has_fractions(probe, found.column)
    return is_thin and may_be_id and len(probe.train) < len(probe.train_rows)


def _rank(probe: Probe, found: Grouping) -> tuple[float, ...]:
    """Newest first. A number may only be constant within the real groups; large groups hold small ones."""
    is_number = probe.kinds[found.column] == "number" and not found.unit
    return -round(found.sharing.excess, 1), has_fractions(probe, found.column), is_number, found.count


def new_groups(probe: Probe, train_rows: np.ndarray) -> Grouping | None:
    """The grouping under which the test rows are newest, if they are newer than a random draw."""
    sampled = list(in_sample(probe))
    suspects = [each for each in sampled if each.sharing.is_lower_in_test(standard_errors=3)]
    suspects.sort(key=lambda each: _rank(probe, each))
    parted = [each for each in sampled if each not in suspects and _is_parted(probe, each)]
    confirmed = []
    for suspect in suspects[:MAX_READ_WHOLE] + parted[:MAX_READ_WHOLE]:
        codes = whole_codes(probe, suspect)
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
    return sharing.newness >= MOSTLY_NEW or not (is_number and says_more(probe, found.column))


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
