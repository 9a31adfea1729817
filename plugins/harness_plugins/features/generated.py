"""Generated features. A small booster is fitted in the fold, and candidates compete to explain its errors."""

from itertools import combinations
from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin

from harness import Trees, numbers, profile
from harness_plugins.boosters import LightGBM
from harness_plugins.target_means import responses

SCOUT_ROWS = 30_000
SCOUTED_RESPONSES = 3
BINS = 12
OPERATIONS = {"*": np.multiply, "/": np.divide, "+": np.add, "-": np.subtract}


def scout(frame: pd.DataFrame, values: np.ndarray, seed: int | None) -> tuple[list[str], np.ndarray]:
    """The columns, most useful first, and the errors (row x response) that a quick fit leaves."""
    step = -(-len(frame) // SCOUT_ROWS)
    view = Trees().fit(frame, profile(frame, {}))
    matrix = view.transform(frame)
    gains = np.zeros(len(view.names_))
    errors = []
    for response in values.T[:SCOUTED_RESPONSES]:
        model = LightGBM(rounds=30, learning_rate=0.2, num_leaves=12, max_bin=63, random_state=seed)
        model.fit(matrix[::step], response[::step])
        gains += model.feature_importances_
        errors.append(response - model.predict(matrix))
    return [view.names_[position] for position in np.argsort(-gains, kind="stable")], np.column_stack(errors)


def gain(groups: np.ndarray, errors: np.ndarray, smoothing: float) -> float:
    """The share of the errors' variance that goes when each row is corrected by the rest of its group."""
    counts = np.bincount(groups)[groups]
    left = 0.0
    for column in errors.T:
        others = (np.bincount(groups, column)[groups] - column) / (counts - 1 + smoothing)
        left += np.sum((column - others) ** 2)
    return 1 - left / (np.sum(errors**2) or 1)


class Combinations(TransformerMixin, BaseEstimator):
    """Arithmetic between the most useful numbers, and their distance from their category's mean."""

    def __init__(self, candidates: int = 7, keep: int = 10, random_state: int | None = None) -> None:
        self.candidates = candidates
        self.keep = keep
        self.random_state = random_state

    def fit(self, frame: pd.DataFrame, y: np.ndarray) -> Self:
        step = -(-len(frame) // SCOUT_ROWS)
        frame = frame.iloc[::step]
        values = responses(y)[::step]
        ranked, errors = scout(frame, values, self.random_state)
        graded = [name for name in ranked[:30] if frame[name].dtype.kind == "f" and frame[name].nunique() > 4]
        categories = [name for name in ranked[:15] if frame[name].dtype.kind not in "fM"][:3]
        pairs = combinations(graded[: self.candidates], 2)
        formulas = [(first, sign, second) for first, second in pairs for sign in OPERATIONS]
        self.means_ = {(n, c): frame[n].groupby(frame[c]).mean() for n in graded[:3] for c in categories}
        formulas += [(name, "within", category) for name, category in self.means_]
        gains = {formula: gain(_bins(self._values(frame, formula)), errors, 20) for formula in formulas}
        best_of_pair = {(f[0], f[2]): f for f in sorted(formulas, key=gains.__getitem__)}
        self.formulas_ = sorted(best_of_pair.values(), key=lambda formula: -gains[formula])[: self.keep]
        return self

    def transform(self, frame: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame(
            {" ".join(formula): self._values(frame, formula) for formula in self.formulas_}, frame.index
        )

    def _values(self, frame: pd.DataFrame, formula: tuple[str, str, str]) -> np.ndarray:
        first, sign, second = formula
        if sign == "within":
            return numbers(frame[first]) - self.means_[first, second].reindex(frame[second]).to_numpy()
        with np.errstate(all="ignore"):  # what is not finite counts as missing
            return OPERATIONS[sign](numbers(frame[first]), numbers(frame[second]))


def _bins(values: np.ndarray) -> np.ndarray:
    edges = np.sort(values)[np.linspace(0, len(values), BINS, endpoint=False).astype(int)[1:]]
    return np.searchsorted(edges, values)
