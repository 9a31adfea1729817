"""Ranking columns by a forest's importances, on a fold's training rows."""

from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.ensemble import RandomForestRegressor

from harness import Trees, profile
from harness_plugins.target_means import responses


def importances(
    frame: pd.DataFrame, values: np.ndarray, seed: int | None, trees: int, rows: int
) -> pd.Series:
    """Largest first; each of the `trees` sees at most `rows` rows."""
    step = -(-len(frame) // (rows * 4))
    frame = frame.iloc[::step]
    values = values[::step]
    view = Trees().fit(frame, profile(frame, {}))
    forest = RandomForestRegressor(
        trees, min_samples_leaf=5, max_features=0.33, max_samples=min(rows, len(frame)), random_state=seed
    )
    forest.fit(view.transform(frame), values.squeeze(axis=1) if values.shape[1] == 1 else values)
    return pd.Series(forest.feature_importances_, view.names_).sort_values(ascending=False, kind="stable")


class MostImportant(TransformerMixin, BaseEstimator):
    """Keeps the `count` most important columns."""

    def __init__(self, count: int = 20, random_state: int | None = None) -> None:
        self.count = count
        self.random_state = random_state

    def fit(self, frame: pd.DataFrame, y: np.ndarray) -> Self:
        self.importances_ = importances(frame, responses(y), self.random_state, trees=50, rows=5000)
        self.kept_ = [name for name in frame if name in self.importances_.index[: self.count]]
        return self

    def transform(self, frame: pd.DataFrame) -> pd.DataFrame:
        return frame[self.kept_]
