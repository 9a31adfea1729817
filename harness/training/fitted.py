"""Fitting a `Fitted` feature on one fold's training rows."""

from collections.abc import Container
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import get_tags

from harness.base.errors import InputError
from harness.features.formulas import aligned, has_keys, row_wise
from harness.features.table import with_columns
from harness.features.views import first_step
from harness.frames.columns import tidy
from harness.specs import Fitted
from harness.training.cross_fitting import cross_fit
from harness.training.estimators import Fold, configured, parameters

MAX_DENSIFIED_CELLS = 200_000_000


@dataclass(frozen=True)
class FittedStep:
    """A feature with its fitted transformer."""

    name: str
    transformer: Any
    inputs: list[str]
    replace: bool

    def columns(self, frame: pd.DataFrame) -> pd.DataFrame:
        return self.named(self.transformer.transform(self.argument(frame)), frame.index)

    def attach(self, frame: pd.DataFrame, made: pd.DataFrame) -> pd.DataFrame:
        return with_columns(frame.drop(columns=self.replaced(made)), made)

    def replaced(self, made: Container[str]) -> list[str]:
        """The inputs that give way to the columns `made`."""
        return [name for name in self.inputs if name not in made] if self.replace else []

    def argument(self, frame: pd.DataFrame) -> pd.DataFrame | pd.Series:
        """The inputs; for a text vectoriser, the one column of strings that it takes."""
        step = first_step(self.transformer)
        if (
            len(self.inputs) == 1
            and hasattr(step, "__sklearn_tags__")
            and not get_tags(step).input_tags.two_d_array
        ):
            return frame[self.inputs[0]].fillna("")
        return frame[self.inputs]

    def named(self, result: Any, index: pd.Index) -> pd.DataFrame:
        if sparse.issparse(result):
            if np.prod(result.shape) > MAX_DENSIFIED_CELLS:
                raise InputError(
                    f"its {result.shape[1]} sparse columns are too many to hold densely. Reduce them, "
                    'or move the transformer into a Pipeline of a model with view="raw".'
                )
            result = result.astype(np.float32).toarray()
        frame = pd.DataFrame(result)
        if not isinstance(result, pd.DataFrame):
            frame.columns = self._output_names(frame.shape[1])
        frame = tidy(aligned(frame, index))
        if self.replace:
            return frame
        return frame.set_axis(
            [self.name] if frame.shape[1] == 1 else [f"{self.name}_{c}" for c in frame], axis=1
        )

    def _output_names(self, width: int) -> list[str]:
        try:
            return list(self.transformer.get_feature_names_out())
        except AttributeError:
            if self.replace and width == len(self.inputs):
                return self.inputs
            return [f"{self.name}_{position}" if self.replace else str(position) for position in range(width)]


def fit_step(
    feature: Fitted, inputs: list[str], train: pd.DataFrame, other: pd.DataFrame, fold: Fold
) -> tuple[FittedStep, pd.DataFrame, pd.DataFrame]:
    """The fitted step, with its columns for the training rows and for the `other` rows."""

    def blank(fold: Fold) -> FittedStep:
        return FittedStep(feature.name, configured(feature.transformer, fold), inputs, feature.replace)

    def left_out(fit: np.ndarray, held: np.ndarray) -> pd.DataFrame:
        partial = blank(fold.take(fit))
        partial.transformer.fit(partial.argument(train.iloc[fit]), fold.y[fit])
        return partial.columns(train.iloc[held])

    step = blank(fold)
    # scikit-learn's TargetEncoder cross-fits by itself, but only over splits that score every row once.
    encodes = any(name.endswith("target_type") for name in parameters(feature.transformer))
    if feature.cross_fit or (encodes and not fold.inner_is_partition):
        step.transformer.fit(step.argument(train), fold.y)
        first = step.columns(train.iloc[:1])  # shows the columns
        made = cross_fit(left_out, fold.inner, first.reindex(train.index))
    elif hasattr(step.transformer, "fit_transform"):
        made = step.named(step.transformer.fit_transform(step.argument(train), fold.y), train.index)
    else:
        step.transformer.fit(step.argument(train), fold.y)
        made = step.columns(train)
    result = step.transformer.transform(step.argument(other))
    applied = step.named(result, other.index)
    keeps_keys = isinstance(result, pd.DataFrame) and has_keys(result, other.index)
    if not keeps_keys and not row_wise(step.columns, other, applied):
        raise InputError(
            "`transform` reorders or mixes its rows. Return them in order, or keep the frame's index."
        )
    if list(applied) != list(made):
        raise InputError("it returns other columns for new rows than for the training rows.")
    return step, made, applied
