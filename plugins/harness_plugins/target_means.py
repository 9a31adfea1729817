"""Cross-fitted target encoding.

scikit-learn's encoder takes neither forward splits nor combinations of columns, so this one does both.
"""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.metaestimators import available_if

from harness import codes, cross_fit

MAX_ENCODED_CLASSES = 6


def responses(y: np.ndarray, robust: bool = False) -> np.ndarray:
    """Row x response: a quantity, the second of two classes, or an indicator for each common class."""
    if y.dtype.kind == "f":
        return (pd.Series(y).rank(pct=True).to_numpy() if robust else y)[:, None]
    counts = np.bincount(y)
    common = np.sort(np.argsort(-counts, kind="stable")[:MAX_ENCODED_CLASSES])
    return (y[:, None] == (common if len(counts) > 2 else 1)).astype(float)


class TargetMeans(TransformerMixin, BaseEstimator):
    """How far the target's mean in a row's group lies from its overall mean.

    Args:
        keys: The columns, or tuples of columns, whose values make the groups; by default each column.
        smoothing: The number of average rows added to every group.
        robust: Average a quantity's ranks instead of its values.
    """

    def __init__(
        self,
        keys: Sequence[str | tuple[str, ...]] | None = None,
        smoothing: float = 10,
        robust: bool = False,
        cv: Any = 5,
        random_state: int | None = None,
    ) -> None:
        self.keys = keys
        self.smoothing = smoothing
        self.robust = robust
        self.cv = cv
        self.random_state = random_state

    def choose_keys(self, frame: pd.DataFrame, values: np.ndarray) -> Sequence[str | tuple[str, ...]]:
        return list(frame) if self.keys is None else self.keys

    @available_if(lambda self: type(self).choose_keys is TargetMeans.choose_keys)
    def for_spark(self) -> Any:
        """Its counterpart for a table that is too large for one process."""
        from harness_plugins.features.spark_means import SparkTargetMeans

        return SparkTargetMeans(self.keys, self.smoothing, self.robust)

    def fit(self, frame: pd.DataFrame, y: np.ndarray) -> Self:
        self._learn(frame, responses(y, self.robust))
        return self

    def fit_transform(self, frame: pd.DataFrame, y: np.ndarray) -> pd.DataFrame:
        """Each row is encoded from other rows only; one that no split scores gets 0."""
        values = responses(y, self.robust)
        groups = self._learn(frame, values)

        def left_out(fit: np.ndarray, held: np.ndarray) -> np.ndarray:
            known = values[fit]
            pairs = zip(groups, self.means_, strict=True)
            scores = [self._means(group[fit], known, len(means))[group[held]] for group, means in pairs]
            return np.reshape(scores, (len(groups), len(held), values.shape[1])).swapaxes(0, 1)

        encoded = np.zeros((len(groups), len(frame), values.shape[1]), np.float32)
        cross_fit(left_out, self.cv, encoded.swapaxes(0, 1), self.random_state)
        return self._frame(list(encoded), frame.index)

    def transform(self, frame: pd.DataFrame) -> pd.DataFrame:
        pairs = zip(self.means_, self._groups(frame, self.keys_, learn=False), strict=True)
        return self._frame([means[group] for means, group in pairs], frame.index)

    def _learn(self, frame: pd.DataFrame, values: np.ndarray) -> list[np.ndarray]:
        self.keys_ = [
            (key,) if isinstance(key, str) else tuple(key) for key in self.choose_keys(frame, values)
        ]
        self.levels_: dict[tuple[str, ...], pa.Array] = {}
        groups = self._groups(frame, self.keys_, learn=True)
        sizes = [len(self.levels_[key]) + 2 for key in self.keys_]
        self.means_ = [self._means(group, values, size) for group, size in zip(groups, sizes, strict=True)]
        return groups

    def _groups(self, frame: pd.DataFrame, keys: list[tuple[str, ...]], learn: bool) -> list[np.ndarray]:
        found: dict[tuple[str, ...], np.ndarray] = {}

        def group(key: tuple[str, ...]) -> np.ndarray:
            if key not in found:
                if len(key) == 1:
                    values = frame[key[0]]
                else:
                    last = group(key[-1:])
                    values = pd.Series(
                        group(key[:-1]).astype(np.int64) * (len(self.levels_[key[-1:]]) + 2) + last
                    )
                if learn:
                    self.levels_[key] = pc.unique(pa.array(values)).drop_null()
                found[key] = codes(values, self.levels_[key])
            return found[key]

        return [group(key) for key in keys]

    def _means(self, group: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
        sums = np.column_stack([np.bincount(group, column - column.mean(), size) for column in values.T])
        return (sums / np.maximum(np.bincount(group, minlength=size) + self.smoothing, 1)[:, None]).astype(
            np.float32
        )

    def _frame(self, encoded: list[np.ndarray], index: pd.Index) -> pd.DataFrame:
        names = [
            " & ".join(key) + (f"_{response}" if part.shape[1] > 1 else "")
            for key, part in zip(self.keys_, encoded, strict=True)
            for response in range(part.shape[1])
        ]
        return pd.DataFrame(
            np.hstack(encoded) if encoded else np.empty((len(index), 0)), index, names, copy=False
        )

    def __getstate__(self) -> dict[str, Any]:
        """Without the splits, which are as long as the table."""
        return super().__getstate__() | {"cv": self.cv if isinstance(self.cv, int) else len(self.cv)}
