"""The fold plan, and the inner splits that obey it."""

import hashlib
import pkgutil
import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn import model_selection

from harness.base.errors import InputError
from harness.base.importing import blamed_on
from harness.project.config import MAX_FOLDS, CrossValidation

UNUSED = 0
TRAIN = 1
VALID = 2
INNER_FOLDS = 5
SINGLE_FILE_HOLDOUT = 0.2
# StratifiedGroupKFold loops over groups in Python; with more than this, chance balances the classes.
MAX_STRATIFIED_GROUPS = 20_000

Pairs = list[tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True, eq=False)
class Split:
    """The role of each labelled row in one fit."""

    roles: np.ndarray
    repeat: int = 0

    @classmethod
    def of(cls, rows: int, train: np.ndarray, valid: np.ndarray | None = None, repeat: int = 0) -> "Split":
        roles = np.zeros(rows, np.int8)
        roles[train] = TRAIN
        if valid is not None:
            roles[valid] = VALID
        return cls(roles, repeat)

    @property
    def train(self) -> np.ndarray:
        return np.flatnonzero(self.roles == TRAIN)

    @property
    def valid(self) -> np.ndarray:
        return np.flatnonzero(self.roles == VALID)

    @cached_property
    def key(self) -> str:
        return hashlib.sha256(self.roles.data).hexdigest()[:24]

    def without(self, rows: np.ndarray) -> "Split":
        """The same split, no longer training on `rows`."""
        roles = self.roles.copy()
        roles[rows[roles[rows] == TRAIN]] = UNUSED
        return replace(self, roles=roles)


@dataclass(frozen=True, eq=False)
class Scheme:
    """How any set of rows may be divided. The arrays are indexed by row key."""

    cv: CrossValidation
    strata: np.ndarray | None = None
    groups: np.ndarray | None = None
    times: np.ndarray | None = None
    splitter: Any = None
    y: np.ndarray | None = None  # for `splitter`

    def divide(self, rows: np.ndarray, folds: int = INNER_FOLDS, seed: int = 0) -> Pairs:
        """Pairs of positions in `rows`, to fit on and to score; fewer than `folds` if the rows are few."""
        groups = _take(self.groups, rows)
        strata = _take(self.strata, rows)
        if self.splitter is not None:
            with blamed_on(f"The splitter {self.cv.splitter}"):
                return _pairs(self.splitter, rows, _take(self.y, rows), groups)
        if self.times is not None:
            return self._forward(self.times[rows], folds)
        units = len(rows) if groups is None else int(np.count_nonzero(np.bincount(groups)))
        folds = min(folds, units)
        if folds < 2:
            return []
        stratify = strata is not None and np.bincount(strata).max() >= folds
        if groups is not None and not self.cv.has_plain_groups:
            return _dealt(groups, strata, folds, self.cv.seed + seed)
        if groups is None:
            kind = model_selection.StratifiedKFold if stratify else model_selection.KFold
        elif stratify and units <= MAX_STRATIFIED_GROUPS:
            kind = model_selection.StratifiedGroupKFold
        else:
            kind = model_selection.GroupKFold
        return _pairs(kind(folds, shuffle=True, random_state=self.cv.seed + seed), rows, strata, groups)

    def inner(self, rows: np.ndarray, seed: int = 0) -> Pairs:
        """Splits of a fit's training rows. Stratifying groups again in every fit would cost too much."""
        scheme = self if self.groups is None else replace(self, strata=None)
        return scheme.divide(rows, seed=seed + 1000)

    def _forward(self, times: np.ndarray, folds: int) -> Pairs:
        moments = np.unique(times)  # rows of one moment stay together
        pairs = []
        for block in np.array_split(moments, min(folds + 1, len(moments)))[1:]:
            fit = np.flatnonzero(times < block[0] - self.cv.gap)
            if len(fit):
                pairs.append((fit, np.flatnonzero((times >= block[0]) & (times <= block[-1]))))
        return pairs

    def hold_out(self, rows: np.ndarray, share: float, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """Positions in `rows` to keep and to hold out."""
        if self.times is not None:
            times = self.times[rows]
            start = np.quantile(times, 1 - share, method="higher")
            return np.flatnonzero(times < start - self.cv.gap), np.flatnonzero(times >= start)
        groups = _take(self.groups, rows)
        strata = _take(self.strata, rows)
        counts = np.unique(strata, return_counts=True)[1] if strata is not None else np.zeros(1)
        if groups is not None:
            kind = model_selection.GroupShuffleSplit
        elif counts.min() >= 2 and min(share, 1 - share) * len(rows) >= len(counts) + 1:
            kind = model_selection.StratifiedShuffleSplit
        else:
            kind = model_selection.ShuffleSplit
        with blamed_on(f"Cannot hold out {share:.0%} of {len(rows)} rows"):
            return _pairs(kind(1, test_size=share, random_state=self.cv.seed + seed), rows, strata, groups)[0]

    def usable(self, extra: np.ndarray, valid: np.ndarray) -> np.ndarray:
        """The `extra` rows that a fit may train on when it is scored on `valid`."""
        if self.times is not None:
            return extra[self.times[extra] < self.times[valid].min() - self.cv.gap]
        return extra if self.groups is None else extra[~np.isin(self.groups[extra], self.groups[valid])]


def _take(values: np.ndarray | None, rows: np.ndarray) -> np.ndarray | None:
    return None if values is None else values[rows]


def _dealt(groups: np.ndarray, strata: np.ndarray | None, folds: int, seed: int) -> Pairs:
    """Groups dealt round by size and class, for mixes of large ones and single rows.

    scikit-learn's shuffled splitters either ignore the sizes or take a Python step for each group.
    """
    _, first, codes, sizes = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
    lots = np.random.default_rng(seed).permutation(len(sizes))
    classes = np.zeros(len(sizes)) if strata is None else strata[first]
    order = np.lexsort((lots, classes, -np.log2(sizes).round()))
    fold_of = np.empty(len(sizes), np.int8)
    fold_of[order] = np.arange(len(sizes)) % folds
    return _pairs(model_selection.PredefinedSplit(fold_of[codes]), groups, None, None)


def _pairs(splitter: Any, rows: np.ndarray, y: np.ndarray | None, groups: np.ndarray | None) -> Pairs:
    with warnings.catch_warnings(action="ignore"):  # about classes rarer than the folds are many
        pairs = splitter.split(rows[:, None], y, groups)
        narrow = np.int32 if len(rows) < 2**31 else np.int64  # each pair is as long as the table
        return [
            (np.sort(fit.astype(narrow)), np.sort(held.astype(narrow)))
            for fit, held in (map(np.asarray, pair) for pair in pairs)
            if len(fit) and len(held)
        ]


def load_splitter(cv: CrossValidation) -> Any:
    """The class that `[cv] splitter` names, in scikit-learn or as `module.Class`, seeded."""
    name = str(cv.splitter)
    with blamed_on(f"[cv] splitter = {name!r}"):
        kind = pkgutil.resolve_name(name) if "." in name else getattr(model_selection, name)
        splitter = kind(**cv.splitter_options)
    if getattr(splitter, "random_state", 0) is None and getattr(splitter, "shuffle", True):
        splitter.random_state = cv.seed
    return splitter


@dataclass(frozen=True, eq=False)
class Plan:
    scheme: Scheme
    splits: list[Split]
    everything: Split  # trains on every row that any fold may: for a refit
    test: np.ndarray  # the row keys to predict for the submission
    pool: np.ndarray  # the row keys that the folds divide
    extra: np.ndarray

    @cached_property
    def validated(self) -> np.ndarray:
        """The row keys that have an out-of-fold prediction."""
        rows = np.flatnonzero(np.logical_or.reduce([split.roles == VALID for split in self.splits]))
        return self.pool if np.array_equal(rows, self.pool) else rows  # not held twice

    @cached_property
    def second_level(self) -> list[Split]:
        """Splits of the validated rows, for what is fitted on out-of-fold predictions.

        Each of those rows is scored once. The earliest block in time has nothing to train on.
        """
        rows = self.validated
        size = len(self.everything.roles)
        first = [split for split in self.splits if split.repeat == 0]
        if len(first) > 1 and sum(len(split.valid) for split in first) == len(rows):
            if rows is self.pool and not len(self.extra):
                return first
            pairs = [(rows[split.roles[rows] == TRAIN], split.valid) for split in first]
        else:
            pairs = [(rows[fit], rows[held]) for fit, held in replace(self.scheme, splitter=None).inner(rows)]
            unscored = np.setdiff1d(rows, np.concatenate([rows[:0], *(held for _, held in pairs)]))
            pairs += [(rows[:0], unscored)] if len(unscored) else []
        return [Split.of(size, fit, held) for fit, held in pairs]

    @property
    def shuffled(self) -> bool:
        """Whether another seed gives other folds over the same rows."""
        cv = self.scheme.cv
        return not (cv.time or cv.column or cv.splitter or cv.holdout)

    def reshuffled(self, seed: int, folds: int) -> list[Split]:
        pairs = self.scheme.divide(self.pool, folds, seed)
        return _splits(self.scheme, pairs, self.pool, self.extra, len(self.everything.roles))

    def __str__(self) -> str:
        cv = self.scheme.cv
        repeats = self.splits[-1].repeat + 1
        folds = f"a {cv.holdout:.0%} holdout" if cv.holdout else f"{len(self.splits) // repeats} folds"
        grouped = "grouped by" if cv.new_groups == 1 else f"{cv.new_groups:.0%} grouped by"
        group = f"the {cv.unit} of {cv.group}" if cv.unit else cv.group
        time = f"{cv.time} and {cv.period}" if cv.period else cv.time
        how = {"forward in": time, grouped: group, "from": cv.column or cv.splitter}
        words = [folds, *(f"{phrase} {name}" for phrase, name in how.items() if name)]
        if cv.group_copies and not cv.time:
            words.append("that keep copies together")
        return " ".join(words) + (f", {repeats} repeats" if repeats > 1 else "")


def make_plan(
    scheme: Scheme, labelled: np.ndarray, train_rows: int, test_rows: int, given: np.ndarray | None
) -> Plan:
    """`labelled` marks the train and extra rows that have a target; `given` is the fold column, if any."""
    cv = scheme.cv
    size = len(labelled)
    pool = np.flatnonzero(labelled[:train_rows])
    extra = train_rows + np.flatnonzero(labelled[train_rows:])
    test = np.arange(size, size + test_rows)
    if not test_rows:
        kept, held = scheme.hold_out(pool, SINGLE_FILE_HOLDOUT, seed=2000)
        test = pool[held]
        pool = pool[kept]
        extra = scheme.usable(extra, test)
    if given is not None:
        pairs = _pairs(model_selection.PredefinedSplit(given[pool]), pool, None, None)
    elif cv.holdout:
        pairs = [scheme.hold_out(pool, cv.holdout, repeat) for repeat in range(cv.repeats)]
    else:
        pairs = [pair for repeat in range(cv.repeats) for pair in scheme.divide(pool, cv.folds, repeat)]
    if not pairs or not all(len(fit) for fit, _ in pairs):
        raise InputError(f"[cv] cannot divide {len(pool)} rows: there are too few rows, groups or moments.")
    if len(pairs) > MAX_FOLDS * cv.repeats:
        raise InputError(f"[cv] makes {len(pairs)} folds; the limit is {MAX_FOLDS}.")
    everything = Split.of(size, np.concatenate([pool, extra]))
    return Plan(scheme, _splits(scheme, pairs, pool, extra, size), everything, test, pool, extra)


def _splits(scheme: Scheme, pairs: Pairs, pool: np.ndarray, extra: np.ndarray, size: int) -> list[Split]:
    """A new repeat starts wherever a row would be validated twice."""
    splits = []
    repeat = 0
    seen = np.zeros(len(pool), bool)
    for fit, held in pairs:
        if seen[held].any():
            repeat = repeat + 1
            seen = np.zeros(len(pool), bool)
        seen[held] = True
        train = np.concatenate([pool[fit], scheme.usable(extra, pool[held])])
        splits.append(Split.of(size, train, pool[held], repeat))
    return splits
