"""Ready-made features, for use in a plugin's `harness_features`."""

from collections.abc import Sequence
from typing import Any, Literal, Self, TypeAlias

import narwhals as nw
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

from harness import Column, Derive, Fitted, GroupStat, Selector
from harness_plugins.features.selection import MostImportant
from harness_plugins.features.text_signals import TextSignals
from harness_plugins.target_means import TargetMeans

Columns: TypeAlias = "str | Sequence[str] | Selector"


def is_number(column: Column) -> bool:
    """Selects the numbers."""
    return column.kind == "number"


def is_category(column: Column) -> bool:
    """Selects the categories."""
    return column.kind == "category"


def is_text(column: Column) -> bool:
    """Selects the free text."""
    return column.kind == "text"


class Fill(TransformerMixin, BaseEstimator):
    """Unlike SimpleImputer, it keeps each column's type when numbers and strings are filled together."""

    def __init__(self, how: str = "median", value: Any = None) -> None:
        self.how = how
        self.value = value

    def fit(self, frame: pd.DataFrame, y: Any = None) -> Self:
        self.values_ = {name: self._filler(values) for name, values in frame.items()}
        return self

    def _filler(self, values: pd.Series) -> Any:
        if self.how == "constant":
            return self.value
        return values.mode().get(0) if self.how == "mode" else values.agg(self.how)

    def transform(self, frame: pd.DataFrame) -> pd.DataFrame:
        return frame.fillna({name: value for name, value in self.values_.items() if value is not None})


def _name(kind: str, columns: Columns) -> str:
    if callable(columns):
        return kind
    return "_".join([kind, columns] if isinstance(columns, str) else [kind, *columns])


def fill(
    columns: Columns = is_number,
    how: Literal["mean", "median", "mode", "constant"] = "median",
    value: Any = None,
) -> Fitted:
    """Replace blanks with the training rows' mean, median or mode, or with `value`."""
    how = "constant" if value is not None else how
    return Fitted(_name(f"fill_{how}", columns), Fill(how, value), columns, replace=True)


def category_codes(columns: Columns = is_category) -> Fitted:
    """Replace categories with whole numbers: -1 if unseen, -2 if blank."""
    encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-2)
    return Fitted(_name("category_codes", columns), encoder, columns, replace=True)


def one_hot(columns: Columns = is_category, max_levels: int = 50) -> Fitted:
    """Replace categories with a flag for each of their commonest levels.

    >>> one_hot(["colour", "size"]).name
    'one_hot_colour_size'
    """
    encoder = OneHotEncoder(
        handle_unknown="infrequent_if_exist", max_categories=max_levels, sparse_output=False
    )
    return Fitted(_name("one_hot", columns), encoder, columns, replace=True)


def scale(columns: Columns = is_number) -> Fitted:
    """Standardise numbers by the training rows' mean and deviation."""
    return Fitted(_name("scale", columns), StandardScaler(), columns, replace=True)


def count(columns: str | Sequence[str]) -> GroupStat:
    """The number of rows, in train and test, that share this row's values."""
    return GroupStat(_name("count", columns), columns)


def target_encoding(columns: Columns = is_category, smoothing: float = 10) -> Fitted:
    """Each column's target mean, cross-fitted."""
    return Fitted(_name("target_encoding", columns), TargetMeans(smoothing=smoothing), columns)


def date_parts(column: str) -> Derive:
    """The year, month, day, weekday, day of the year and hour.

    >>> list(date_parts("sold").formula)[:3]
    ['sold_year', 'sold_month', 'sold_day']
    """
    date = nw.col(column).dt
    parts = {"year": date.year(), "month": date.month(), "day": date.day(), "weekday": date.weekday()}
    parts |= {"yearday": date.ordinal_day(), "hour": date.hour() + date.minute() / 60}
    return Derive(_name("date_parts", column), {f"{column}_{part}": value for part, value in parts.items()})


def code_parts(column: str, separator: str, numeric: Sequence[bool]) -> Derive:
    """The pieces of a code such as "B/12/P"; `numeric` says for each whether it is a number."""

    def split(table: pd.DataFrame) -> pd.DataFrame:
        pieces = table[column].str.split(separator, n=len(numeric) - 1, expand=True, regex=False)
        pieces = pieces.reindex(columns=range(len(numeric))).astype("str")
        return pd.DataFrame(
            {
                f"{column}_part{n + 1}": pd.to_numeric(pieces[n], errors="coerce") if number else pieces[n]
                for n, number in enumerate(numeric)
            }
        )

    return Derive(_name("code_parts", column), split)


def text(columns: Columns = is_text, topics: int = 8) -> Fitted:
    """What a linear model makes of the words, cross-fitted, and the leading topics."""
    return Fitted(_name("text", columns), TextSignals(topics), columns)


def select_by_importance(keep: int = 20) -> Fitted:
    """Keep the columns that a forest, fitted inside the fold, finds most important."""
    return Fitted("select_by_importance", MostImportant(keep), replace=True)
