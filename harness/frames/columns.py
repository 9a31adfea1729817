"""The few column types that features and views deal in, and what is known about each column."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from harness.base.files import digest
from harness.reading.dataset import Kind

MAX_LEVELS = 1000
DISTINCT_SAMPLE = 50_000
LARGEST_NUMBER = 1e30  # squares and sums of anything larger overflow the models' single precision


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    distinct: int  # for numbers and dates, within a sample of DISTINCT_SAMPLE rows
    missing: bool
    levels: tuple[str, ...] = ()  # a category's commonest values, commonest first


def keyed(frame: pd.DataFrame) -> pd.DataFrame:
    """Index the rows from 1, so that a plugin's `reset_index` cannot pass for the row key."""
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1))


def tidy(frame: pd.DataFrame) -> pd.DataFrame:
    """Every column as floats, dates or strings, with infinite and huge numbers missing."""
    if all(dtype.kind == "f" and isinstance(dtype, np.dtype) for dtype in frame.dtypes):
        return pd.DataFrame(finite(frame.to_numpy()), frame.index, frame.columns.map(str), copy=False)
    return pd.DataFrame({str(name): tidy_column(values) for name, values in frame.items()}, copy=False)


def tidy_column(values: pd.Series) -> pd.Series:
    if isinstance(values.dtype, pd.CategoricalDtype):
        return values.astype(object).map(spelt, na_action="ignore").astype("str")
    if values.dtype == object:
        values = values.convert_dtypes() if values.notna().any() else values.astype(float)
    if values.dtype.kind == "m":
        values = values / pd.Timedelta(days=1)
    if values.dtype.kind in "biuf":
        return pd.Series(finite(values.to_numpy(float, na_value=np.nan)), values.index, copy=False)
    if values.dtype.kind == "M":
        return pd.to_datetime(values, utc=True).dt.tz_localize(None).astype("datetime64[us]")
    return values.astype("str")


def spelt(value: object) -> str:
    """A value as a category's name: 1 and not 1.0."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def finite(values: np.ndarray) -> np.ndarray:
    huge = np.abs(values) > LARGEST_NUMBER
    return np.where(huge, np.nan, values) if huge.any() else values


def numbers(values: pd.Series) -> np.ndarray:
    """A number column's values, or a date column's days since 2000."""
    array = values.to_numpy()
    return (
        (array - np.datetime64("2000-01-01")) / np.timedelta64(1, "D") if array.dtype.kind == "M" else array
    )


def kind_of(values: pd.Series, declared: Kind | None = None) -> Kind:
    if values.dtype.kind in "fM":
        return "number" if values.dtype.kind == "f" else "date"
    return declared if declared in ("text", "id") else "category"


def profile(frame: pd.DataFrame, declared: Mapping[str, Kind]) -> dict[str, Column]:
    return {
        str(name): profile_column(str(name), values, declared.get(str(name)))
        for name, values in frame.items()
    }


def profile_column(name: str, values: pd.Series, declared: Kind | None = None) -> Column:
    kind = kind_of(values, declared)
    if kind in ("number", "date"):
        array = numbers(values)
        sample = array[:: -(-len(array) // DISTINCT_SAMPLE) or 1]
        return Column(name, kind, len(np.unique(sample[~np.isnan(sample)])), bool(np.isnan(array).any()))
    strings = pa.array(values)
    if kind != "category":
        return Column(name, kind, len(strings), strings.null_count > 0)
    counts = pa.Table.from_struct_array(pc.value_counts(strings.drop_null()))
    common = counts.sort_by([("counts", "descending"), ("values", "ascending")])["values"][:MAX_LEVELS]
    return Column(name, kind, len(counts), strings.null_count > 0, tuple(common.to_pylist()))


def codes(values: pd.Series, levels: pa.Array) -> np.ndarray:
    """Each value's position in `levels`; one past the end if unknown, two past if missing."""
    strings = pa.array(values, levels.type)
    found = pc.index_in(strings, levels).fill_null(len(levels)).to_numpy()
    return found + strings.is_null().to_numpy(zero_copy_only=False) if strings.null_count else found


def content_digest(values: pd.Series) -> str:
    if values.dtype.kind in "fM":
        array = numbers(values)
        return hashlib.sha256(np.where(np.isnan(array), np.nan, array).data).hexdigest()[:24]
    positions, levels = pd.factorize(values)
    return digest(hashlib.sha256(positions.data).hexdigest(), levels.tolist())
