"""The ways in which a table's rows might fall into groups."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from harness.task.structure.clocks import as_days
from harness.task.structure.dependence import drifts, neighbours_agree
from harness.task.structure.probe import Probe
from harness.task.structure.sharing import Sharing
from harness.task.structure.units import LAST_PIECE, group_codes

# A period, and the shortest run of test days that it stands for.
PERIODS = {"month": 21, "week": 4}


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


def says_more(probe: Probe, name: str) -> bool:
    """Whether a column tells something of a new group too: it is a measurement, or a code with parts."""
    if probe.kinds[name] == "number":
        varies = not probe.has_test or probe.test[name].nunique() > 1
        return varies and (has_fractions(probe, name) or drifts(probe, name) or neighbours_agree(probe, name))
    pieces = probe.train[name].dropna().str.count(r"[_/|:\-]")
    return probe.kinds[name] == "text" or pieces.min() == pieces.max() > 1


def has_fractions(probe: Probe, name: str) -> bool:
    return probe.kinds[name] == "number" and bool((probe.train[name].to_numpy() % 1 > 0).any())


def in_sample(probe: Probe) -> Iterator[Grouping]:
    """Every column as it is, ids by their first part, and times by their period."""
    for name, kind in probe.kinds.items():
        values = probe.sample[name]
        ways: dict[str | None, np.ndarray | None] = {}
        if kind not in ("id", "date"):
            ways[None] = probe.codes(name)
        if as_days(values) is not None:
            ways |= {unit: group_codes(values, unit) for unit in ("day", *PERIODS)}
        elif kind in ("id", "category") and _is_compound_id(probe.train[name]):
            ways["prefix"] = group_codes(values, "prefix")
        for unit, codes in ways.items():
            if codes is not None:
                yield Grouping.of(name, unit, *np.split(codes, [len(probe.train)]))


def _is_compound_id(values: pd.Series) -> bool:
    """Such as 0013_01, the first member of group 0013."""
    return bool(values.iloc[:5].str.contains(LAST_PIECE).all()) and values.is_unique


def whole_codes(probe: Probe, found: Grouping) -> np.ndarray:
    """By row key, the group of every row."""
    codes = group_codes(probe.column(found.column), found.unit)
    return np.full(probe.dataset.rows, -1) if codes is None else codes
