"""The sets of rows that a fold keeps whole, as codes by row."""

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from harness.task.structure.clocks import as_days

SEPARATORS = r"_/|:\-"
LAST_PIECE = rf"[{SEPARATORS}][^{SEPARATORS}]*$"
FIRST_MONDAY = 2  # of 2000, in days


def group_codes(values: pd.Series, unit: str | None = None) -> np.ndarray | None:
    """A number from 0 for each group, and -1 for a blank. None if the column has no such `unit`."""
    if unit is None:
        return pd.factorize(values, sort=True)[0]
    if unit == "prefix":
        if values.dtype.kind in "fM":
            return None
        return pd.factorize(values.str.replace(LAST_PIECE, "", regex=True), sort=True)[0]
    days = as_days(values)
    if days is None:
        return None
    periods = np.floor(days)
    if unit == "week":
        periods = np.floor((periods - FIRST_MONDAY) / 7)
    if unit == "month":
        dates = np.datetime64("2000-01-01") + np.nan_to_num(periods).astype("timedelta64[D]")
        periods = np.where(np.isnan(days), np.nan, dates.astype("datetime64[M]").astype(float))
    return pd.factorize(periods, sort=True)[0]


def blanks_alone(codes: np.ndarray) -> np.ndarray:
    """A row with a blank is a group of its own."""
    return np.where(codes < 0, codes.max() + np.cumsum(codes < 0), codes)


def partly(codes: np.ndarray, share: float, seed: int) -> np.ndarray:
    """Keeps random groups that hold `share` of the rows. Each other row stands alone."""
    if share >= 1:
        return codes
    sizes = np.bincount(codes)
    order = np.random.default_rng(seed).permutation(len(sizes))
    is_kept = np.zeros(len(sizes), bool)
    is_kept[order] = np.cumsum(sizes[order]) - sizes[order] / 2 <= share * len(codes)
    return blanks_alone(np.where(is_kept[codes], codes, -1))


def joined(first: np.ndarray | None, second: np.ndarray) -> np.ndarray:
    """The smallest groups that keep those of both whole."""
    if first is None:
        return second
    shifted = second + first.max() + 1
    size = shifted.max() + 1
    links = coo_array((np.ones(len(first), bool), (first, shifted)), shape=(size, size))
    return connected_components(links, directed=False)[1][first]
