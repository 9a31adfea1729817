"""What the columns that are known for the test dates, such as prices and closures, say about a row."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from harness_plugins.forecast.terms import Noise

FEW_VALUES = 8
MIN_CLOSED_ROWS = 30
ALWAYS = 0.995
MAX_COLUMNS = 40
SAMPLE_ROWS = 100_000


def _thinned(rows: int) -> np.ndarray:
    return np.sort(np.random.default_rng(0).permutation(rows)[:SAMPLE_ROWS])


@dataclass(frozen=True)
class Closures:
    """Values of a column, such as 0 for "open", at which the target is always zero."""

    values: dict[str, list[object]]

    @classmethod
    def fit(cls, frame: pd.DataFrame, y: np.ndarray) -> Self:
        rows = _thinned(len(y))
        zero = pd.Series(y[rows] == 0)
        found = {}
        for name in frame if 0 < zero.mean() < 0.5 else ():
            shares = zero.groupby(frame[name].iloc[rows].to_numpy()).agg(["mean", "size"])
            closed = shares.index[(shares["mean"] >= ALWAYS) & (shares["size"] >= MIN_CLOSED_ROWS)]
            if len(closed) and len(shares) <= FEW_VALUES:
                found[name] = list(closed)
        return cls(found)

    def closed(self, frame: pd.DataFrame) -> np.ndarray:
        """Which rows have such a value."""
        found = np.zeros(len(frame), bool)
        for name, values in self.values.items():
            found |= frame[name].isin(values).to_numpy()
        return found


class Covariates:
    """A linear term in the columns that change within a series, each measured from its series' mean."""

    def __init__(self, frame: pd.DataFrame, series: np.ndarray) -> None:
        rows = _thinned(len(frame))
        self.parts: list[tuple[str, object]] = []  # a column, and its level if it is a category
        for name in frame:
            sample = frame[name].iloc[rows]
            if sample.dtype.kind == "M" or sample.groupby(series[rows]).nunique().max() < 2:
                continue
            levels = [None] if sample.dtype.kind == "f" else sample.value_counts().index[1:FEW_VALUES]
            self.parts += [(name, level) for level in levels]
        self.parts = self.parts[:MAX_COLUMNS]
        columns = [pd.Series(self._column(frame, *part)) for part in self.parts]
        self.means = [values.groupby(series).mean().to_numpy() for values in columns]
        self.ranges = [(values.min(), values.max()) for values in columns]
        self.slopes = np.zeros(len(self.parts))
        self.own_slopes = np.zeros((series.max() + 2, len(self.parts)), np.float32)  # the last: new series

    @staticmethod
    def _column(frame: pd.DataFrame, name: str, level: object) -> np.ndarray:
        if level is not None:
            return (frame[name] == level).to_numpy(np.float32)
        values = frame[name].to_numpy(np.float32)
        return np.sign(values) * np.log1p(np.abs(values))

    def matrix(self, frame: pd.DataFrame, series: np.ndarray) -> np.ndarray:
        """Rows by parts. A blank, and any value of a new series (-1), counts as the mean."""
        matrix = np.empty((len(frame), len(self.parts)), np.float32, order="F")
        for position, part in enumerate(self.parts):
            values = np.clip(self._column(frame, *part), *self.ranges[position])
            matrix[:, position] = np.nan_to_num(values - np.append(self.means[position], np.nan)[series])
        return matrix

    def refit(self, matrix: np.ndarray, residuals: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Add to the slopes what the residuals call for, and return the change in the fit."""
        rows = _thinned(len(matrix))
        sample = matrix[rows].astype(float)
        weighted = sample.T * weights[rows]
        gram = weighted @ sample
        penalty = np.diag(gram) * (0.01 + 2 * len(gram) / len(rows)) + 1e-9
        change = np.linalg.solve(gram + np.diag(penalty), weighted @ residuals[rows] - penalty * self.slopes)
        self.slopes += change
        return matrix @ change.astype(np.float32)

    def fit_by_series(
        self, matrix: np.ndarray, residuals: np.ndarray, weights: np.ndarray, series: np.ndarray
    ) -> np.ndarray:
        """Let each series answer to the columns in its own way, and return the change in the fit."""
        change = np.zeros(len(residuals))
        for position, values in enumerate(matrix.T):
            left = residuals - change
            totals = np.bincount(series, values * left * weights)
            masses = np.bincount(series, values**2 * weights)
            seen = masses > 0
            explained = np.sum(totals[seen] ** 2 / masses[seen])
            penalty = Noise(weights @ left**2, len(left)).penalty(explained, seen.sum(), masses.sum())
            self.own_slopes[:-1, position] = totals / (masses + penalty)
            change += values * self.own_slopes[series, position]
        return change

    def effects(self, frame: pd.DataFrame, series: np.ndarray) -> np.ndarray:
        """The term's value for each row."""
        return np.sum(self.matrix(frame, series) * (self.slopes + self.own_slopes[series]), axis=1)
