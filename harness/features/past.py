"""What a forecast knows of the past, from which any row's `History` features follow."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from harness.base.errors import InputError
from harness.features.table import with_columns
from harness.features.windows import Placed, window_statistics
from harness.frames.columns import spelt
from harness.specs import History
from harness.task.panel import Panel, group_codes, joined_times


@dataclass(frozen=True)
class Source:
    """The values that some features read, and how they are grouped."""

    column: str
    by: tuple[str, ...]
    skip_zeros: bool


@dataclass(frozen=True)
class Past:
    """The training rows' steps, keys and values. A run stores it, to forecast further rows."""

    panel: Panel
    sources: dict[Source, list[History]]
    steps: np.ndarray
    keys: dict[str, pd.Categorical]
    values: dict[str, np.ndarray]

    @property
    def names(self) -> list[str]:
        """The columns that it adds."""
        return [*(feature.name for features in self.sources.values() for feature in features), Panel.AHEAD]

    def added_to(self, frame: pd.DataFrame) -> pd.DataFrame:
        """`frame` with the features, and with each row's distance from its origin."""
        steps = self.panel.steps(frame).astype(np.int32)
        origins = self.panel.origins(steps).astype(np.int32)
        columns: dict[str, np.ndarray] = {}
        groups: dict[tuple[str, ...], np.ndarray] = {}
        for source, features in self.sources.items():
            if source.by not in groups:
                groups[source.by] = self._groups(source.by, frame)
            own, asking = np.split(groups[source.by], [len(self.steps)])
            values = self.values[source.column]
            kept = ~np.isnan(values)
            if source.skip_zeros:
                kept &= values != 0
            rows = slice(None) if kept.all() else kept  # a slice makes no copy
            known = Placed(own[rows], self.steps[rows], values[rows])
            columns |= window_statistics(features, known, Placed(asking, steps, origins))
        columns[Panel.AHEAD] = (steps - origins).astype(np.float32)
        return with_columns(frame, pd.DataFrame(columns, frame.index, copy=False))

    def _groups(self, by: tuple[str, ...], frame: pd.DataFrame) -> np.ndarray:
        """Of the past rows and then of `frame`."""
        codes = [self._codes(name, frame[name]) for name in by]
        return group_codes(codes, len(self.steps) + len(frame)).astype(np.int32)

    def _codes(self, name: str, values: pd.Series) -> np.ndarray:
        """Of the past rows and then of `values`: -1 for a blank, and -2 for a value that has no past."""
        known = self.keys[name]
        codes = known.categories.get_indexer(values).astype(np.int32)
        return np.concatenate([known.codes, np.where((codes < 0) & values.notna().to_numpy(), -2, codes)])

    def require_future(self, frame: pd.DataFrame) -> None:
        """Refuse rows that are no forecast: the models have seen their targets, or later ones."""
        time = self.panel.time
        times = joined_times(frame, self.panel.time_columns)
        if times.isna().any():
            raise InputError(f"{time!r} is blank in {times.isna().sum():,} rows, so they cannot be forecast.")
        unknown = pd.isna(self.panel.moments(frame))
        if unknown.any():
            raise InputError(
                f"{time} = {spelt(times[unknown].iloc[0])} is in neither the train nor the test file, and "
                "as a label it does not say how far ahead it lies. Run with these rows in the test file."
            )
        early = self.panel.steps(frame) <= 0
        if early.any():
            raise InputError(
                f"{early.sum():,} rows lie within the training period, such as {time} = "
                f"{spelt(times[early].iloc[0])}. This run forecasts only what follows that period. For its "
                "backtests' predictions, use `harness export`."
            )
