"""The search for keys: columns, pairs and triples whose values, taken as categories, say something."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from harness_plugins.features.generated import scout
from harness_plugins.target_means import TargetMeans

Key = tuple[str, ...]

SEARCH_ROWS = 100_000
MOST_DISTINCT = 0.7  # of the rows; a column with more values has too few rows to each
EXTENDED_PAIRS = 4  # the best pairs are tried with every third column
SEARCH_SMOOTHING = 5
CODE_LEVELS = 20  # trees tell fewer apart by themselves
# In standard errors: what a key must explain alone, and of what the keys before it have left.
ALONE = 3.0
AFTER_OTHERS = 2.0
FOR_COUNTS = 1.0


class BestKeys(TargetMeans):
    """Target means and counts of the keys that explain most of a small booster's errors.

    A number is read as a category here, so one that acts as a code is noticed by what it explains.

    Args:
        candidates: How many columns are combined.
        keep: The most keys that get target means.
        counts: The most keys that get the number of other training rows that share them.
    """

    def __init__(
        self,
        candidates: int = 12,
        keep: int = 12,
        counts: int = 32,
        smoothing: float = 5,
        robust: bool = False,
        cv: Any = 5,
        random_state: int | None = None,
    ) -> None:
        super().__init__(smoothing=smoothing, robust=robust, cv=cv, random_state=random_state)
        self.candidates = candidates
        self.keep = keep
        self.counts = counts

    def choose_keys(self, frame: pd.DataFrame, values: np.ndarray) -> list[Key]:
        """The keys to average; sets `counted_` too."""
        step = -(-len(frame) // SEARCH_ROWS)
        frame = frame.iloc[::step]
        ranked, errors = scout(frame, values[::step], self.random_state)
        search = _Search(frame, ranked, errors, self.candidates)
        # A category has its own target mean and count already.
        categories = {(name,) for name in frame if frame[name].dtype.kind not in "fM"}
        given: list[tuple[str, ...]] = [key for key in search.groups if key in categories]
        # A key takes a column for each class, which only codes repay.
        most = self.keep // (min(values.shape[1], 2) if search.has_codes else values.shape[1])
        averaged = search.best_means(most, given)
        self.counted_ = search.best_counts(self.counts, given) if self.counts and search.has_codes else []
        return averaged

    def fit_transform(self, frame: pd.DataFrame, y: np.ndarray) -> pd.DataFrame:
        """A training row does not count itself, as a new row cannot."""
        means = super().fit_transform(frame, y)
        return pd.concat([means, self._counts(frame) - 1], axis=1)

    def transform(self, frame: pd.DataFrame) -> pd.DataFrame:
        return pd.concat([super().transform(frame), self._counts(frame)], axis=1)

    def _learn(self, frame: pd.DataFrame, values: np.ndarray) -> list[np.ndarray]:
        groups = super()._learn(frame, values)
        counted = self._groups(frame, self.counted_, learn=True)
        self.sizes_ = [
            np.bincount(group, minlength=len(self.levels_[key]) + 2).astype(np.float32)
            for key, group in zip(self.counted_, counted, strict=True)
        ]
        return groups

    def _counts(self, frame: pd.DataFrame) -> pd.DataFrame:
        groups = self._groups(frame, self.counted_, learn=False)
        parts = zip(self.counted_, self.sizes_, groups, strict=True)
        columns = {f"count of {' & '.join(key)}": sizes[group] for key, sizes, group in parts}
        return pd.DataFrame(columns, frame.index)


class _Search:
    """Each key offers a correction for every row's errors: their mean over the rest of the row's group."""

    def __init__(self, frame: pd.DataFrame, ranked: list[str], errors: np.ndarray, width: int) -> None:
        self.errors = ((errors - errors.mean(axis=0)) / (errors.std() or 1)).astype(np.float32)
        self.groups: dict[Key, np.ndarray] = {}
        self.scores: dict[Key, float] = {}
        self.corrections: dict[Key, np.ndarray] = {}  # of the keys that explain something
        self.has_codes = False
        names = self._columns(frame, ranked, width)
        pairs: list[Key] = list(combinations(names, 2))
        for pair in pairs:
            self._join(pair)
        for pair in self._best(pairs)[:EXTENDED_PAIRS]:
            for third in names:
                self._join(tuple(name for name in names if name in (*pair, third)))

    def best_means(self, most: int, given: list[Key]) -> list[Key]:
        """Forward selection: each key explains most of what `given` and those before it have left."""
        left = self.errors
        rivals = dict(self.corrections)
        for key in self._best(given):
            left = _without(left, rivals.pop(key))
        chosen: list[Key] = []
        while rivals and len(chosen) < most:
            scores = {key: _agreement(correction, left) for key, correction in rivals.items()}
            best = max(scores, key=scores.__getitem__)
            if scores[best] < AFTER_OTHERS:
                break
            chosen.append(best)
            left = _without(left, rivals.pop(best))
            rivals = {key: each for key, each in rivals.items() if scores[key] > AFTER_OTHERS / 2}
        return chosen

    def best_counts(self, most: int, given: list[Key]) -> list[Key]:
        """The keys whose groups' sizes explain most."""
        scores = {}
        for key, group in self.groups.items():
            if len(key) < 3 and key not in given:
                magnitudes = (2 * np.log2(np.bincount(group))).astype(int)[group]
                scores[key] = _agreement(self._correction(magnitudes), self.errors)
        useful = [key for key in scores if scores[key] > FOR_COUNTS]
        return sorted(useful, key=lambda key: -scores[key])[:most]

    def _columns(self, frame: pd.DataFrame, ranked: list[str], width: int) -> list[str]:
        """Those that explain something as categories, and then those that the booster used most."""
        for name in ranked[: 10 * width]:
            group = pd.factorize(frame[name], use_na_sentinel=False)[0]
            if 0 < group.max() < MOST_DISTINCT * len(frame):
                self._try((name,), group)
        codes = self._best(list(self.groups))
        self.has_codes = any(_even_levels(self.groups[key]) >= CODE_LEVELS for key in codes)
        kept = list(dict.fromkeys([*codes[: width // 2], *self.groups]))[:width]
        self.groups = {key: self.groups[key] for key in [*kept, *codes]}
        return [name for (name,) in kept]

    def _join(self, key: Key) -> None:
        if key not in self.groups:
            last = self.groups[key[-1:]]
            self._try(key, pd.factorize(self.groups[key[:-1]] * np.int64(last.max() + 1) + last)[0])

    def _try(self, key: Key, group: np.ndarray) -> None:
        self.groups[key] = group.astype(np.int32)
        correction = self._correction(group)
        self.scores[key] = _agreement(correction, self.errors)
        if self.scores[key] > ALONE:
            self.corrections[key] = correction

    def _best(self, keys: list[Key]) -> list[Key]:
        return sorted((key for key in keys if key in self.corrections), key=lambda key: -self.scores[key])

    def _correction(self, group: np.ndarray) -> np.ndarray:
        others = (np.bincount(group) - 1 + SEARCH_SMOOTHING).astype(np.float32)[group]
        sums = [np.bincount(group, column).astype(np.float32)[group] for column in self.errors.T]
        return (np.column_stack(sums) - self.errors) / others[:, None]


def _even_levels(group: np.ndarray) -> float:
    """The number of equally common values that would have the same entropy."""
    return float(np.exp(special.entr(np.bincount(group) / len(group)).sum()))


def _agreement(correction: np.ndarray, errors: np.ndarray) -> float:
    """Their covariance in standard errors. Two rows of a group each correct the other, hence the 2."""
    products = np.einsum("ij,ij->i", correction, errors)
    return float(products.sum() / np.sqrt(2 * products @ products + 1e-12))


def _without(errors: np.ndarray, correction: np.ndarray) -> np.ndarray:
    return errors - correction * (np.vdot(correction, errors) / np.vdot(correction, correction))
