"""Aggregates of every side table with many rows to a key, and the choice of the useful ones."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin

from harness import Aggregate, Column, Competition, Feature, Fitted, hookimpl
from harness_plugins.features.cells import Amounts, Durations, number_in, reader_of
from harness_plugins.target_means import responses

MOST_LEVELS = 200  # per table
LEVEL_CELLS = 12_000_000  # main rows x levels, over all tables
STATISTIC_CELLS = 100_000_000  # main rows x side columns x statistics
ALWAYS = ("count", "nunique", "mode", "intervals")
BY_WORTH = ("mean", "sum", "max", "latest", "min", "std")  # a large table gets only the first few
KEPT = 90
SCOUT_ROWS = 20_000
SCOUTED_RESPONSES = 3
SCOUT = {
    "learning_rate": 0.15,
    "num_leaves": 12,
    "max_bin": 31,
    "feature_fraction": 0.3,
    "min_data_in_leaf": 10,
}
SCOUT_ROUNDS = 40


class MostUseful(TransformerMixin, BaseEstimator):
    """Keeps at most `count` numbers: those that a small booster gains most from."""

    def __init__(self, count: int = KEPT, random_state: int | None = None) -> None:
        self.count = count
        self.random_state = random_state

    def fit(self, frame: pd.DataFrame, y: np.ndarray) -> Self:
        self.kept_ = list(frame)
        if len(self.kept_) > self.count:
            rows = np.random.default_rng(self.random_state).permutation(len(frame))[:SCOUT_ROWS]
            gains = self._gains(frame.iloc[rows].to_numpy(np.float32), responses(y, robust=True)[rows])
            self.kept_ = list(frame.columns[np.sort(np.argsort(-gains, kind="stable")[: self.count])])
        return self

    def _gains(self, matrix: np.ndarray, values: np.ndarray) -> np.ndarray:
        import lightgbm

        settings = SCOUT | {"seed": self.random_state or 0, "num_threads": 1, "verbose": -1}
        settings |= {"force_col_wise": True, "feature_pre_filter": False}
        data = lightgbm.Dataset(matrix, values[:, 0], params=settings)
        gains = np.zeros(matrix.shape[1])
        for response in values.T[:SCOUTED_RESPONSES]:
            booster = lightgbm.train(settings, data.set_label(response), SCOUT_ROUNDS)
            gains += booster.feature_importance("gain") / (response.var() or 1)
        return gains

    def transform(self, frame: pd.DataFrame) -> pd.DataFrame:
        return frame[self.kept_]


def is_aggregate(prefixes: tuple[str, ...], own: frozenset[str], column: Column) -> bool:
    return column.kind == "number" and column.name.startswith(prefixes) and column.name not in own


def parsers(head: Mapping[str, pd.Series]) -> dict[str, Callable[[pd.Series], pd.Series]]:
    """For the side columns that hold amounts or durations."""
    words = {name: cells for name, cells in head.items() if cells.dtype == "str"}
    readers = {name: reader_of(cells) for name, cells in words.items()}
    return {
        name: partial(number_in, each)
        for name, each in readers.items()
        if isinstance(each, Amounts | Durations)
    }


@hookimpl
def harness_features(competition: Competition) -> list[Feature]:
    links = [link.name for link in competition.structure.side_tables.links.values() if link.many]
    if not links:
        return []
    heads = {link: competition.side_head(link) for link in links}
    rows = competition.dataset.rows
    levels = min(MOST_LEVELS, LEVEL_CELLS // (rows * len(links)))
    per_column = STATISTIC_CELLS // (rows * max(1, sum(map(len, heads.values()))))
    stats = [*ALWAYS, *BY_WORTH[: max(1, per_column)]]
    prefixes = tuple(f"{name}." for name in links)
    own = frozenset(name for name in competition.columns if name.startswith(prefixes))
    choice = Fitted(
        "useful_aggregates",
        MostUseful(),
        partial(is_aggregate, prefixes, own),
        replace=True,
        default=not competition.distributed,
    )
    aggregates = [
        Aggregate(f"aggregate_{link}", link, stats=stats, levels=levels, parse=parsers(head), prefix=link)
        for link, head in heads.items()
    ]
    return [*aggregates, choice]
