"""Evaluating a plugin's formula on pandas, with its rows kept in line."""

import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from harness.base.errors import InputError, listing, suggest
from harness.frames.columns import tidy
from harness.specs import Formula

PROBE_ROWS = 48


def expressions(name: str, formula: Formula) -> dict[str, nw.Expr] | None:
    """The formula's expressions by output name, or None if it is a function."""
    if isinstance(formula, nw.Expr):
        return {name: formula}
    return dict(formula) if isinstance(formula, Mapping) else None


def raw_result(name: str, formula: Formula, frame: pd.DataFrame) -> Any:
    try:
        with warnings.catch_warnings(
            action="ignore", category=RuntimeWarning
        ):  # a zero divisor gives a blank
            named = expressions(name, formula)
            if named is None:
                return formula(frame.copy(deep=False))  # type: ignore[operator]
            return nw.from_native(frame).with_columns(**named).to_native()[list(named)]
    except KeyError as error:
        if not (error.args and isinstance(error.args[0], str)):
            raise
        raise InputError(missing_column(error.args[0], list(frame))) from error


def missing_column(name: str, available: list[str]) -> str:
    return (
        f"there is no column {name!r} (label-free features see neither the target nor train-only columns). "
        f"{suggest(name, available)}"
    )


def evaluate(name: str, formula: Formula, frame: pd.DataFrame, positional: bool = True) -> pd.DataFrame:
    """The formula's columns, in the order of `frame`'s rows."""
    result = raw_result(name, formula, frame)
    if not positional and isinstance(result, pd.Series | pd.DataFrame) and not has_keys(result, frame.index):
        raise InputError("it changed the frame's index, so its rows cannot be matched. Keep the index.")
    if isinstance(result, pd.DataFrame | Mapping):
        return tidy(aligned(pd.DataFrame(result), frame.index))
    if np.ndim(result) != 1:
        raise InputError(f"it must return a column or a frame, not {type(result).__name__}.")
    return tidy(aligned(pd.Series(result).to_frame(name), frame.index))


def has_keys(result: pd.Series | pd.DataFrame, index: pd.Index) -> bool:
    found = result.index
    return found.equals(index) or (len(found) == len(index) and found.is_unique and found.isin(index).all())


def aligned(result: pd.DataFrame, index: pd.Index) -> pd.DataFrame:
    """`result` in the order of `index`: by row key if it kept the keys, else by position."""
    if len(result) != len(index):
        raise InputError(f"it returned {len(result)} rows for {len(index)}. Every row must be kept.")
    if not result.columns.is_unique:
        raise InputError(f"it returned {listing(result.columns[result.columns.duplicated()])} twice.")
    return result.reindex(index) if has_keys(result, index) else result.set_axis(index)


def row_wise(
    compute: Callable[[pd.DataFrame], pd.DataFrame], frame: pd.DataFrame, whole: pd.DataFrame
) -> bool:
    """Whether a few shuffled rows, those with blanks among them, get the values that they have in `whole`."""
    random = np.random.default_rng(0)
    head = frame.iloc[:5000].isna().to_numpy()
    picked = np.concatenate(
        [random.integers(len(frame), size=min(PROBE_ROWS, len(frame))), head.argmax(axis=0)]
    )
    rows = random.permutation(np.unique(picked))
    again = compute(frame.iloc[rows])
    expected = whole.iloc[rows]
    return list(again) == list(expected) and all(same(again[name], expected[name]) for name in expected)


def alone_alike(
    compute: Callable[[pd.DataFrame], pd.DataFrame], frame: pd.DataFrame, whole: pd.DataFrame
) -> bool:
    """Whether single rows get their values too, which codes numbered within the batch do not."""
    for row in np.flatnonzero(~whole.iloc[:PROBE_ROWS].duplicated())[:3]:
        with suppress(Exception):  # `predict` would fail on such a row, which misleads nobody
            alone = compute(frame.iloc[[row]])
            if not all(same(alone[name], whole[name].iloc[[row]]) for name in alone):
                return False
    return True


def same(first: pd.Series, second: pd.Series) -> bool:
    if first.dtype.kind == second.dtype.kind == "f":
        return np.allclose(first, second, rtol=1e-4, atol=1e-5, equal_nan=True)
    return first.equals(second) or bool(first.isna().all() and second.isna().all())
