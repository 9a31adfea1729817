"""Columns that act as codes, and a view that shows them to CatBoost as categories."""

from collections.abc import Mapping
from typing import Self

import numpy as np
import pandas as pd

from harness import Column, Competition, View, numbers

LEAST_CODES = 30  # different values; trees tell fewer apart by themselves
SPIKE = 2.0  # standard errors by which a value is commoner than both its neighbours
SPIKED_SHARE = 0.04  # of the values
LEAST_SPIKES = 4
ROUND = 5  # people round quantities to multiples of this


def code_columns(competition: Competition) -> list[str]:
    """The categories with many levels, and the whole numbers that look like such. No label is read."""
    return [
        name
        for name, column in competition.columns.items()
        if column.distinct >= LEAST_CODES
        and (column.kind == "category" or (column.kind == "number" and is_code(competition.head[name])))
    ]


def is_code(values: pd.Series) -> bool:
    """A quantity's neighbouring values are about equally common. A code's are not."""
    levels, counts = np.unique(values.dropna().to_numpy(float), return_counts=True)
    if len(levels) < LEAST_CODES or (levels % 1).any():
        return False
    neighbour = np.maximum(counts[:-2], counts[2:])
    excess = (counts[1:-1] - neighbour) / np.sqrt(counts[1:-1] + neighbour)
    spikes = (excess > SPIKE) & (levels[1:-1] % ROUND != 0)
    return bool(spikes.sum() >= max(LEAST_SPIKES, SPIKED_SHARE * len(levels)))


def _is_label(values: pd.Series, column: Column) -> bool:
    if column.kind == "number":
        return column.distinct >= LEAST_CODES and not (values.dropna() % 1).any()
    return column.kind == "category"


class Coded(View):
    """A frame for a table of codes: categories, and whole numbers with many values, become strings."""

    def fit(self, frame: pd.DataFrame, columns: Mapping[str, Column]) -> Self:
        self.names_ = [name for name in frame if columns[name].kind in ("number", "date", "category")]
        self.strings_ = {name for name in self.names_ if _is_label(frame[name], columns[name])}
        return self

    def transform(self, frame: pd.DataFrame) -> pd.DataFrame:
        columns = {}
        for name in self.names_:
            if name in self.strings_:
                columns[name] = frame[name].astype("str").fillna("").astype("category")
            else:
                columns[name] = numbers(frame[name]).astype(np.float32)
        return pd.DataFrame(columns, frame.index)
