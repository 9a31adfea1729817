"""Which rows are copies of each other: equal in every column that describes a row."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
MOST_DECIMALS = 10


def describing_columns(train: pd.DataFrame, others: Sequence[pd.DataFrame]) -> list[str]:
    """Those that every file fills in, judged from a sample of each."""
    filled = train.notna().to_numpy().mean(axis=0)
    everywhere = filled > 0
    for other in others:
        if len(other):
            everywhere &= (filled < 0.5) | (other.notna().to_numpy().mean(axis=0) > filled / 4)
    return list(train.columns[everywhere])


def is_counter(values: pd.Series, rows: int) -> bool:
    """Whether a sample of a column only tells the `rows` of the train file apart."""
    if values.dtype.kind == "f":
        array = values.to_numpy()
        if not np.ptp(array) < 2 * rows or (array % 1).any():
            return False
    return values.dtype.kind != "M" and values.is_unique


def rounded_to(values: pd.Series, train: pd.Series) -> int | None:
    """The decimals of another file's column, if it has fewer than the train file's."""
    if values.dtype.kind != "f":
        return None
    ours = train.dropna().to_numpy()
    theirs = values.dropna().to_numpy()
    for decimals in range(MOST_DECIMALS):
        if np.array_equal(theirs.round(decimals), theirs):
            return None if np.array_equal(ours.round(decimals), ours) else decimals
    return None


def chance_of_agreeing(codes: np.ndarray) -> float:
    """How often two rows have the same value, from a sample's codes."""
    sizes = np.bincount(codes + 1)
    return float(sizes @ (sizes - 1) / max(len(codes) * (len(codes) - 1), 1))


def row_codes(columns: Iterable[pd.Series]) -> np.ndarray | None:
    """A number for each set of copies; None if no two rows agree.

    The columns are drawn one by one, and only while some rows still agree: put the most varied first.
    """
    hashes = None
    for position, values in enumerate(columns, start=1):
        mixed = pd.util.hash_array(_comparable(values))
        if hashes is not None:
            mixed += hashes * MULTIPLIER
        hashes = mixed
        if position.bit_count() == 1 and np.diff(np.sort(hashes)).all():
            return None
    return None if hashes is None else pd.factorize(hashes)[0]


def _comparable(values: pd.Series) -> np.ndarray:
    """A fraction's last digits change when a file is saved again."""
    if values.dtype.kind != "f":
        return values.array.factorize()[0]
    array = values.to_numpy()
    is_exact = (array == np.rint(array)) | (np.abs(array) > 1e4)
    comparable = np.where(is_exact, array, array.astype(np.float32))
    comparable[np.isnan(comparable)] = np.inf  # blanks have many spellings in bits, and so has zero
    return comparable + 0.0
