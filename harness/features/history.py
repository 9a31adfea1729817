"""`History` features: statistics of past values, each row reading only up to its own origin."""

from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import get_args

import numpy as np
import pandas as pd

from harness.base.errors import InputError, suggest
from harness.base.files import digest
from harness.base.fingerprint import fingerprint
from harness.features.past import Past, Source
from harness.features.table import Table
from harness.frames.columns import profile, tidy_column
from harness.frames.loading import read_columns
from harness.reading.dataset import Dataset
from harness.specs import History, HistoryStat, names
from harness.task.panel import Panel
from harness.task.task import Labels, Task


@dataclass(frozen=True)
class HistoryJob:
    """What an engine needs to add the `History` features to the table."""

    dataset: Dataset
    panel: Panel
    task: Task
    labels: Labels
    features: list[History]

    @cached_property
    def targets(self) -> list[str]:
        return [target.name for target in self.task.targets]

    @property
    def names(self) -> list[str]:
        """The columns that the job makes."""
        return [*(feature.name for feature in self.features), Panel.AHEAD]

    @cached_property
    def past_rows(self) -> np.ndarray:
        """The rows that make the history: those of the train file that have a target."""
        return np.flatnonzero(~np.isnan(self.labels.y[: self.dataset.train_rows]).any(axis=1))

    @cached_property
    def sources(self) -> dict[Source, list[History]]:
        found: dict[Source, list[History]] = {}
        for feature in self.features:
            by = self.panel.keys if feature.by is None else tuple(names(feature.by))
            source = Source(feature.column or self.targets[0], by, feature.skip_zeros)
            found.setdefault(source, []).append(feature)
        return found

    @property
    def columns_read(self) -> list[str]:
        """Those whose past values some feature reads."""
        return list(dict.fromkeys(source.column for source in self.sources))

    def check(self, table: Table) -> None:
        """Refuse features that name what the table lacks."""
        kinds = self.dataset.aside | {name: column.kind for name, column in table.columns.items()}
        numeric = [name for name, kind in kinds.items() if kind == "number" and name not in self.targets]
        numeric += [target.name for target in self.task.targets if target.kind != "multiclass"]
        for feature in self.features:
            _check_settings(feature)
        for source, (feature, *_) in self.sources.items():
            culprit = f"The feature {feature.name!r}"
            if source.column not in numeric:
                raise InputError(
                    f"{culprit} needs numbers, and {source.column!r} is not a column of them. "
                    + suggest(source.column, numeric)
                )
            for name in source.by:
                if name not in table.columns:
                    raise InputError(f"{culprit} is by {name!r}, no column. {suggest(name, table.columns)}")
        for name in self.names:
            if name in table.columns:
                raise InputError(f"The history makes a column {name!r}, and the table has one. Rename it.")

    def steps(self, table: Table) -> np.ndarray:
        """Of each of the table's rows."""
        return self.panel.steps(pd.DataFrame({name: table.column(name) for name in self.panel.time_columns}))

    def values(self, name: str, table: Table) -> np.ndarray:
        """A target, a train-only column or one of the table's, for `past_rows`."""
        if name in self.targets:
            return self.labels.y[self.past_rows, self.targets.index(name)]
        if name in table.columns:
            return table.column(name).to_numpy()[self.past_rows]
        return tidy_column(read_columns(self.dataset.paths, [name])[name].to_pandas()).to_numpy()[
            self.past_rows
        ]

    def digests(self, table: Table) -> dict[str, str]:
        """Of each column that the job makes."""
        common = digest(
            self.dataset.key, fingerprint(self.panel, self.labels.y), table.digests[self.panel.time]
        )
        found = {Panel.AHEAD: common}
        for source, features in self.sources.items():
            read = [table.digests.get(name) for name in (source.column, *source.by)]
            found |= {feature.name: digest(common, read, fingerprint(feature)) for feature in features}
        return found

    def past(self, table: Table) -> Past:
        """The history itself."""
        rows = self.past_rows
        keys = dict.fromkeys(name for source in self.sources for name in source.by)
        return Past(
            panel=self.panel,
            sources=self.sources,
            steps=self.steps(table)[rows].astype(np.int32),
            keys={name: pd.Categorical(table.column(name).iloc[rows]) for name in keys},
            values={name: self.values(name, table) for name in self.columns_read},
        )


def _check_settings(feature: History) -> None:
    culprit = f"The feature {feature.name!r}"
    if feature.stat not in get_args(HistoryStat):
        raise InputError(
            f"{culprit} has no such statistic as {feature.stat!r}. "
            + suggest(str(feature.stat), get_args(HistoryStat))
        )
    least = {"window": 1, "season": 1, "lag": 0, "around": 0, "shift": -np.inf}
    for setting, lowest in least.items():
        value = getattr(feature, setting)
        if setting == "window" and value is None:
            continue
        if not isinstance(value, Integral) or int(value) < lowest:
            bound = f" from {lowest}" if np.isfinite(lowest) else ""
            raise InputError(f"{culprit}: `{setting}` must be a whole number of steps{bound}, not {value!r}.")


def with_history(table: Table, job: HistoryJob) -> Table:
    """`table` with the job's columns, computed in this process.

    The rows of one backtest share an origin, which a model would learn by heart. So they are computed again,
    with drawn origins, for the fits that train on them.
    """
    past = job.past(table)
    frame = past.added_to(table.frame)
    panel = job.panel
    steps = panel.steps(frame)
    scored = table.frame[list(dict.fromkeys([*panel.time_columns, *past.keys]))]
    scored = scored[(steps >= panel.backtests[0].first) & (steps <= 0)]
    return replace(
        table,
        frame=frame,
        columns=table.columns | profile(frame[job.names], {}),
        digests=table.digests | {name: digest(key, "redrawn") for name, key in job.digests(table).items()},
        redrawn=replace(past, panel=replace(panel, backtests=())).added_to(scored)[job.names]
        if len(scored)
        else None,
    )
