"""Views: the encoding that a model needs, fitted once per fold and shared by the models that use it."""

from collections.abc import Mapping
from functools import singledispatch
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from harness.base.errors import InputError, suggest
from harness.frames.columns import Column, codes, numbers
from harness.specs import Model

SCALING_SAMPLE = 100_000
RANKING_SAMPLE = 10_000
MERGED_SHARE = 0.05


class View:
    """The frame as it is. Subclass it for an encoding of your own; `names_` labels the output's columns."""

    names_: list[str]

    def fit(self, frame: pd.DataFrame, columns: Mapping[str, Column]) -> Self:
        self.names_ = list(frame)
        return self

    def transform(self, frame: pd.DataFrame) -> Any:
        return frame


class Trees(View):
    """A float32 matrix: numbers with their blanks, and categories as codes in alphabetical order.

    Numbers that single precision would not tell apart, such as 202403010941 and 202403010942, come as ranks.
    """

    ranked_: Mapping[str, np.ndarray] = {}  # the values that are ranked against

    def fit(self, frame: pd.DataFrame, columns: Mapping[str, Column]) -> Self:
        self.names_ = [name for name in frame if columns[name].kind in ("number", "date", "category")]
        self.levels_ = {
            name: pa.array(sorted(columns[name].levels), pa.large_string())
            for name in self.names_
            if columns[name].kind == "category"
        }
        anchors = {name: _too_fine(numbers(frame[name])) for name in self.names_ if name not in self.levels_}
        self.ranked_ = {name: values for name, values in anchors.items() if values is not None}
        return self

    def transform(self, frame: pd.DataFrame) -> np.ndarray:
        matrix = np.empty((len(frame), len(self.names_)), np.float32, order="F")
        for position, name in enumerate(self.names_):
            if name in self.levels_:
                matrix[:, position] = codes(frame[name], self.levels_[name])
            elif name in self.ranked_:
                anchors = self.ranked_[name]
                matrix[:, position] = np.interp(numbers(frame[name]), anchors, np.arange(len(anchors)))
            else:
                matrix[:, position] = numbers(frame[name])
        return np.ascontiguousarray(matrix)


def _too_fine(values: np.ndarray) -> np.ndarray | None:
    """The different values of evenly spaced rows, if single precision would merge more than a few."""
    distinct = np.unique(values[:: -(-len(values) // RANKING_SAMPLE) or 1])
    distinct = distinct[~np.isnan(distinct)]
    # Those that differ by a rounding error are meant to be equal.
    apart = np.diff(distinct) > np.abs(distinct[1:]) * 1e-14
    merged = (np.diff(distinct.astype(np.float32)) == 0) & (apart | (np.diff(distinct) >= 1))
    return distinct if merged.sum() > MERGED_SHARE * len(distinct) else None


class Dense(View):
    """A float32 matrix without blanks: standardised numbers, flags for their blanks, one-hot categories."""

    def __init__(self, max_levels: int = 50) -> None:
        self.max_levels = max_levels

    def fit(self, frame: pd.DataFrame, columns: Mapping[str, Column]) -> Self:
        self.numbers_ = [name for name in frame if columns[name].kind in ("number", "date")]
        self.flagged_ = [name for name in self.numbers_ if columns[name].missing]
        self.levels_ = {
            name: pa.array(columns[name].levels[: self.max_levels], pa.large_string())
            for name in frame
            if columns[name].kind == "category"
        }
        self.names_ = self.fit_numbers(frame) if self.numbers_ else []
        self.width_ = len(self.names_)
        self.names_ += [f"{name} is blank" for name in self.flagged_]
        self.slots_ = {}  # per category: the output column of each code, or -1
        for name, levels in self.levels_.items():
            rare = columns[name].distinct > len(levels)
            blank = columns[name].missing
            shown = np.array([True] * len(levels) + [rare, blank])
            self.slots_[name] = np.where(shown, len(self.names_) + shown.cumsum() - 1, -1)
            self.names_ += [f"{name}={level}" for level in levels.to_pylist()]
            if rare:
                self.names_.append(f"{name} is rare")
            if blank:
                self.names_.append(f"{name} is blank")
        return self

    def sample(self, frame: pd.DataFrame) -> np.ndarray:
        """The numbers of evenly spaced rows."""
        step = -(-len(frame) // SCALING_SAMPLE)
        return np.column_stack([numbers(frame[name])[::step] for name in self.numbers_]).astype(
            float, copy=False
        )

    def fit_numbers(self, frame: pd.DataFrame) -> list[str]:
        """Learn how to write the numbers, and name the columns that they will take."""
        with np.errstate(all="ignore"):  # a column may be blank in this fold
            scaler = StandardScaler().fit(self.sample(frame))
        self.mean_ = scaler.mean_
        self.scale_ = scaler.scale_
        return list(self.numbers_)

    def write_numbers(self, frame: pd.DataFrame, matrix: np.ndarray) -> None:
        for position, name in enumerate(self.numbers_):
            scaled = (numbers(frame[name]) - self.mean_[position]) / self.scale_[position]
            # No sampled row lies this far out; a wild one elsewhere must not sink a linear model.
            matrix[:, position] = np.where(np.isnan(scaled), 0, np.clip(scaled, -1e3, 1e3))

    def transform(self, frame: pd.DataFrame) -> np.ndarray:
        matrix = np.zeros((len(frame), len(self.names_)), np.float32, order="F")
        if self.numbers_:
            self.write_numbers(frame, matrix)
        for position, name in enumerate(self.flagged_, self.width_):
            matrix[:, position] = np.isnan(numbers(frame[name]))
        for name, levels in self.levels_.items():
            slots = self.slots_[name][codes(frame[name], levels)]
            matrix[np.flatnonzero(slots >= 0), slots[slots >= 0]] = 1
        return np.ascontiguousarray(matrix)


VIEWS = {"raw": View, "trees": Trees, "dense": Dense}


def first_step(estimator: Any) -> Any:
    return first_step(estimator[0]) if isinstance(estimator, Pipeline) else estimator


@singledispatch
def picks_columns(estimator: Any) -> bool:
    """Whether it selects and encodes columns by itself. An engine registers its own kinds of estimator."""
    return isinstance(first_step(estimator), ColumnTransformer)


def view_of(model: Model) -> View:
    if isinstance(model.view, View):
        return model.view
    name = model.view or ("raw" if picks_columns(model.estimator) else "dense")
    if name not in VIEWS:
        raise InputError(
            f"The model {model.name!r} has no such view as {name!r}. {suggest(str(name), VIEWS)}"
        )
    return VIEWS[name]()
