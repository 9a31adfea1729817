"""A column cut into a few ranges or levels: what the target and the errors are averaged over."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from harness.commands.report.blocks import clipped, short
from harness.frames.columns import numbers

RANGES = 8
LEVELS = 30
BLANK = "(blank)"
OTHER = "(other)"


@dataclass(frozen=True)
class Bins:
    codes: np.ndarray  # for each row, a position in `labels`
    labels: list[str]

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes, minlength=len(self.labels))

    def means(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.codes, values, len(self.labels)) / np.maximum(self.counts, 1)

    def explained(self, responses: np.ndarray) -> float:
        """The share of the variance of `responses` (centred, row x response) that lies between the bins.

        Adjusted for the number of bins, so that noise explains nothing.
        """
        rows = len(responses)
        bins = np.count_nonzero(self.counts)
        if rows <= bins or not (total := np.square(responses).sum()):
            return 0.0
        between = sum(self.counts @ np.square(self.means(response)) for response in responses.T)
        return max(0.0, 1 - (1 - between / total) * (rows - 1) / (rows - bins))


def cut(values: pd.Series) -> Bins:
    return _ranges(values) if values.dtype.kind in "fM" else _levels(values)


def _ranges(values: pd.Series) -> Bins:
    """Ranges of about equal size. A value that fills a range, such as a common zero, stands alone."""
    array = numbers(values)
    distinct, counts = np.unique(array[~np.isnan(array)], return_counts=True)
    starts = np.arange(len(distinct))
    if len(distinct) > RANGES + 4:
        middles = (counts.cumsum() - counts / 2) / counts.sum()
        starts = np.unique((middles * RANGES).astype(int), return_index=True)[1]
    lows = distinct[starts]
    highs = distinct[np.append(starts[1:], len(distinct))[: len(starts)] - 1]
    dated = values.dtype.kind == "M"
    ends = [(spell(low, dated), spell(high, dated)) for low, high in zip(lows, highs, strict=True)]
    labels = [low if low == high else f"{low} to {high}" for low, high in ends]
    codes = np.where(np.isnan(array), len(labels), np.searchsorted(lows, array, "right") - 1)
    return Bins(codes, [*labels, BLANK])


def _levels(values: pd.Series) -> Bins:
    """The commonest levels, commonest first."""
    codes, levels = values.array.factorize()
    common = np.argsort(-np.bincount(codes[codes >= 0], minlength=len(levels)), kind="stable")[:LEVELS]
    slots = np.full(len(levels) + 1, len(common))
    slots[common] = np.arange(len(common))
    slots[-1] = len(common) + 1
    return Bins(slots[codes], [*(clipped(level, 40) for level in levels.take(common)), OTHER, BLANK])


def spell(value: float, dated: bool = False) -> str:
    """One of the values that `numbers` gives."""
    if dated and np.isfinite(value):
        return str(np.datetime64("2000-01-01") + np.timedelta64(int(np.floor(value)), "D"))
    return short(value, 4)


def spell_cell(value: object) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, float):
        return short(value, 6)
    return clipped(str(value).removesuffix(" 00:00:00") if isinstance(value, pd.Timestamp) else str(value))
