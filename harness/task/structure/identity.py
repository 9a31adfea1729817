"""Which rows are copies of each other: equal in every column that describes a row."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd

from harness.reading.dataset import Kind

MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def describing_columns(train: pd.DataFrame, others: Sequence[pd.DataFrame]) -> list[str]:
    """Those that every file fills in, judged from a sample of each."""
    filled = train.notna().to_numpy().mean(axis=0)
    everywhere = filled > 0
    for other in others:
        if len(other):
            everywhere &= (filled < 0.5) | (other.notna().to_numpy().mean(axis=0) > filled / 4)
    return list(train.columns[everywhere])


def is_counter(values: pd.Series) -> bool:
    """Whether a whole column of the train file only tells its rows apart."""
    if values.dtype.kind == "f":
        array = values.to_numpy()
        if not np.ptp(array) < 2 * len(array) or (array % 1).any():
            return False
    return values.dtype.kind != "M" and values.is_unique


def row_codes(
    names: Sequence[str], read: Callable[[str], pd.Series], kinds: Mapping[str, Kind], train_rows: int
) -> tuple[np.ndarray | None, float]:
    """A number for each set of copies, and the chance that two rows agree if the columns are independent.

    The columns are read one by one, and only while some rows still agree: put the most varied first.
    """
    hashes = None
    chance = 1.0
    for position, name in enumerate(names, start=1):
        values = read(name)
        if kinds[name] != "text" and is_counter(values.iloc[:train_rows]):
            continue
        codes = pd.factorize(_comparable(values), use_na_sentinel=False)[0]
        chance *= float(np.sum((np.bincount(codes) / len(codes)) ** 2))
        mixed = pd.util.hash_array(codes)
        hashes = mixed if hashes is None else hashes * MULTIPLIER + mixed
        if position.bit_count() == 1 and len(pd.unique(hashes)) == len(hashes):
            return None, 0.0
    return None if hashes is None else pd.factorize(hashes)[0], chance


def _comparable(values: pd.Series) -> pd.Series | np.ndarray:
    """A fraction's last digits change when a file is saved again."""
    if values.dtype.kind != "f":
        return values
    array = values.to_numpy()
    is_exact = (array == np.rint(array)) | (np.abs(array) > 1e4)
    return np.where(is_exact, array, array.astype(np.float32))
