"""Columns that tell a model something in the training rows and nothing in the test rows."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from harness.base.errors import listing
from harness.project.config import Config
from harness.task.structure.dependence import numbers_sorted_rows
from harness.task.structure.findings import Finding
from harness.task.structure.probe import Probe
from harness.task.structure.sharing import Sharing

MOSTLY_LOST = 0.75  # of the values that the test rows would have, were they like the training rows
MIN_TEST_ROWS = 30  # fewer may share a value by chance
RARE = 0.5
NEARLY_ALL = 0.95
MANY_VALUES = 20
EXPECTED_VALUES = 5  # among the test rows, at the rate at which the training rows' values change
BLANK = "filled in the training rows and blank in most test rows"


def find_unusable(probe: Probe, config: Config) -> list[Finding]:
    """They are added to `drop`, unless `keep` names them."""
    if not probe.has_test:
        return []
    spoken_for = {*config.hidden_columns, *config.keep, config.cv.time, config.cv.period, config.cv.group}
    names = [name for name, kind in probe.kinds.items() if kind != "id" and name not in spoken_for]
    is_filled = probe.sample[names].notna().to_numpy()
    train, test = np.split(is_filled, [len(probe.train)])
    blank = [name for at, name in enumerate(names) if is_lost(train[:, at], test[:, at])]
    findings = left_out(blank, BLANK)
    names = [name for name in names if name not in blank]
    anchor = config.cv.time or config.cv.group
    stuck = [name for name in names if _is_placeholder(probe, name) and not _follows(probe, name, anchor)]
    if not config.cv.time:  # a later period may really have no snow
        filled_in = [name for name in names if name not in stuck and _is_filled_in(probe, name)]
        stuck += [name for name in filled_in if not _follows(probe, name, anchor)]
    findings += left_out(stuck, "varied in the training rows and the same in all or nearly all test rows")
    counters = [name for name in names if name not in stuck and _is_counter(probe, name)]
    findings += left_out(counters, "only a row number in a file that is sorted by something else")
    return findings


def is_lost(train: np.ndarray, test: np.ndarray) -> bool:
    """Whether a column is mostly blank in the test rows alone. The arrays mark its filled cells."""
    filled = Sharing.of_flags(train, test)
    return filled.newness >= MOSTLY_LOST and filled.is_lower_in_test(standard_errors=4)


def left_out(names: Iterable[str], why: str) -> list[Finding]:
    """A finding that drops the columns `names`, if there are any."""
    names = list(names)
    if not names:
        return []
    subject, pronoun = ("it is", "it") if len(names) == 1 else ("each is", "one")
    undo = f"To let models see {pronoun}, list it under `keep`."
    return [Finding("left out", listing(map(repr, names), 10), f"{subject} {why}", {"drop": names}, undo)]


def _is_placeholder(probe: Probe, name: str) -> bool:
    train, test = np.split(probe.codes(name), [len(probe.train)])
    if len(test) < MIN_TEST_ROWS or np.ptp(test) or test[0] < 0 or not np.ptp(train):
        return False
    # A value that is common in the training rows too is left to `_is_filled_in`.
    return bool(np.mean(train == test[0]) < RARE) and _is_constant(probe.column(name).iloc[probe.test_rows])


def _is_filled_in(probe: Probe, name: str) -> bool:
    """Whether a value that is common in any case fills the test rows: of an amount nearly all, else all."""
    if len(probe.test) < MIN_TEST_ROWS:
        return False
    codes = probe.codes(name)
    train, test = np.split(codes, [len(probe.train)])
    filler = np.bincount(test + 1).argmax() - 1
    is_amount = probe.kinds[name] == "number" and train.max() >= MANY_VALUES
    if np.mean(test == filler) < (NEARLY_ALL if is_amount else 1):
        return False
    return is_lost(*np.split((codes != filler) & (codes >= 0), [len(probe.train)]))


def _follows(probe: Probe, name: str, anchor: str | None) -> bool:
    """Whether the test rows may agree only because they are of one period or group, which `anchor` names."""
    if anchor is None:
        return False
    if anchor not in probe.kinds or probe.train[name].nunique() < MANY_VALUES:
        return True
    values = probe.train[name].nunique()
    anchors = probe.train[anchor].nunique()
    varies_within = len(probe.train[[name, anchor]].drop_duplicates()) >= 2 * anchors
    varies_quickly = values / anchors * probe.test[anchor].nunique() >= EXPECTED_VALUES
    return not (varies_within or varies_quickly)


def _is_constant(values: pd.Series) -> bool:
    return values.nunique() == 1


def _is_counter(probe: Probe, name: str) -> bool:
    if probe.kinds[name] != "number":
        return False
    train, test = np.split(probe.sample[name].to_numpy(), [len(probe.train)])
    return bool((np.diff(train) > 0).all() and test.min() > train.max()) and numbers_sorted_rows(probe, name)
