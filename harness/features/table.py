"""The label-free table: the files' columns and what plugins derive from them, computed once."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from harness.base.errors import InputError, listing
from harness.base.files import atomic, digest, is_whole, read_stored_json, stamp, write_json
from harness.base.fingerprint import Salt, fingerprint
from harness.base.importing import blamed_on, pickled
from harness.base.reads import note_read, read_so_far
from harness.features.formulas import alone_alike, evaluate, expressions, missing_column, row_wise
from harness.features.sides.steps import SideStep, cached_columns, computed
from harness.frames.columns import Column, content_digest, profile, tidy
from harness.frames.loading import as_frame, read_columns
from harness.reading.dataset import Dataset, Kind
from harness.specs import Derive, DropRows, GroupStat, Lookup, names

LabelFree = Derive | GroupStat | Lookup | SideStep
Step = Derive | Lookup | SideStep  # a GroupStat is kept as its Lookup


@dataclass(frozen=True)
class FeatureJob:
    """What an engine needs to build the table."""

    dataset: Dataset
    kinds: dict[str, Kind]  # the files' columns that plugins may read
    features: list[LabelFree]
    origins: dict[str, str]  # feature -> the file that announced it
    cache: Path
    salt: Salt
    fresh: bool
    joined: dict[str, Kind] = field(default_factory=dict)  # the columns that the first features join

    def culprit(self, name: str) -> str:
        return f"The feature {name!r} of {self.origins[name]}"


@dataclass(frozen=True)
class Table:
    """Every row, train and test, in row key order. An engine may subclass it to keep `frame` elsewhere."""

    frame: pd.DataFrame
    columns: dict[str, Column]
    digests: dict[str, str]  # per column: changes when its values do
    outputs: dict[str, list[str]]  # feature -> the columns that it made
    steps: list[Step]  # replayed on new rows
    # In a forecast: the history of the rows that backtests score, for the later fits that train on them.
    redrawn: pd.DataFrame | None = field(default=None, kw_only=True)

    def training_rows(self, wanted: list[str], rows: np.ndarray) -> pd.DataFrame:
        """The columns `wanted` of `rows`, as a fit trains on them."""
        frame = self.frame[wanted].iloc[rows]
        if self.redrawn is None:
            return frame
        positions = self.redrawn.index.get_indexer(frame.index)
        changed = {
            name: np.where(positions >= 0, self.redrawn[name].to_numpy()[positions], frame[name])
            for name in self.redrawn.columns.intersection(wanted)
        }
        return with_columns(frame, pd.DataFrame(changed, frame.index, copy=False))

    def column(self, name: str) -> pd.Series:
        return self.frame[name]

    def matching(self, feature: DropRows, rows: np.ndarray, labels: pd.DataFrame) -> np.ndarray:
        """Those of `rows`, whose targets are `labels`, that meet the feature's condition."""
        frame = self.frame.iloc[rows]
        frame = pd.concat([frame, labels.set_axis(frame.index)], axis=1)
        return rows[evaluate(feature.name, feature.condition, frame).iloc[:, 0].to_numpy() == 1]


def build_table(job: FeatureJob) -> Table:
    frame = as_frame(read_columns(job.dataset.paths, list(job.kinds)))
    digests = {name: digest(job.dataset.key, name) for name in job.kinds}
    outputs = {}
    steps = []
    for feature in job.features:
        with blamed_on(job.culprit(feature.name)):
            step = as_lookup(feature, frame) if isinstance(feature, GroupStat) else feature
            if isinstance(step, SideStep):
                stem = job.cache / step.key(digests, job.salt)
                step, made = cached_columns(step, frame, stem, job.fresh)
            else:
                made = _computed(step, frame, digests, job)
            pickled(step)  # it is stored with the run, so it must not fail then
        frame = with_columns(frame, made)
        digests |= {name: content_digest(made[name]) for name in made}
        outputs[feature.name] = list(made)
        steps.append(step)
    return Table(frame, profile(frame, job.kinds | job.joined), digests, outputs, steps)


def _computed(
    step: Derive | Lookup, frame: pd.DataFrame, digests: dict[str, str], job: FeatureJob
) -> pd.DataFrame:
    if isinstance(step, Lookup):
        return looked_up(step, frame)
    if expressions(step.name, step.formula) is not None:  # quicker to compute than to load
        return derived(step, frame)
    # Any edit to any of the user's code computes it again. Its values then say which models to retrain.
    file = job.cache / f"{digest(fingerprint(step, salt=job.salt), digests, job.salt)}.parquet"
    sources = file.with_suffix(".json")
    if job.fresh or not is_whole(file) or not _are_unchanged(read_stored_json(sources)):
        with atomic(file) as temporary:
            pq.write_table(pa.Table.from_pandas(derived(step, frame), preserve_index=False), temporary)
        write_json(sources, {str(source): stamp(source) for source in read_so_far()})
    return tidy(pq.ParquetFile(file).read().to_pandas()).set_axis(frame.index)


def _are_unchanged(stamps: dict[str, list[int]] | None) -> bool:
    """Whether the files that were read to compute a stored feature are as they were."""
    if stamps is None:
        return False
    for name in stamps:
        note_read(Path(name))
    return all(Path(name).is_file() and stamp(Path(name)) == then for name, then in stamps.items())


def derived(feature: Derive, frame: pd.DataFrame) -> pd.DataFrame:
    """The feature's columns, after checking that a row's values depend on that row alone."""
    made = evaluate(feature.name, feature.formula, frame, positional=not feature.whole_table)
    compute = partial(evaluate, feature.name, feature.formula)
    probes = [row_wise, alone_alike] if callable(feature.formula) else [row_wise]
    if feature.whole_table or all(probe(compute, frame, made) for probe in probes):
        return made
    raise InputError(
        "a row's value depends on other rows, on their order or on chance. Keep the frame's index if it "
        "sorts; use GroupStat or Fitted for a statistic or codes; set whole_table=True for a lag or a rank."
    )


def as_lookup(feature: GroupStat, frame: pd.DataFrame) -> Lookup:
    keys = names(feature.by)
    require(frame, [*keys, *filter(None, [feature.column])])
    if feature.column is None and feature.stat != "count":
        raise InputError(f"the statistic {feature.stat!r} needs a column.")
    groups = frame.groupby(keys, sort=False)
    values = groups.size() if feature.column is None else groups[feature.column].agg(feature.stat)
    return Lookup(feature.name, values.rename(feature.name).reset_index(), keys)


def looked_up(feature: Lookup, frame: pd.DataFrame) -> pd.DataFrame:
    keys = names(feature.on)
    require(frame, keys)
    table = feature.table if set(keys) <= set(feature.table) else feature.table.reset_index()
    table = tidy(table).dropna(subset=keys)  # a blank key matches nothing
    repeated = table[table.duplicated(keys)]
    if len(repeated):
        example = listing(repeated[keys].iloc[0])
        raise InputError(f"its table has several rows for the key {example}. Aggregate them first.")
    joined = frame[keys].merge(table, on=keys, how="left").drop(columns=keys).set_axis(frame.index)
    return joined.rename(columns={name: f"{feature.name}_{name}" for name in joined if name != feature.name})


def require(frame: pd.DataFrame, wanted: Sequence[str]) -> None:
    for name in wanted:
        if name not in frame:
            raise InputError(missing_column(name, list(frame)))


def with_columns(frame: pd.DataFrame, made: pd.DataFrame) -> pd.DataFrame:
    """`frame` and `made` side by side; a column that both have keeps its place and takes the new values."""
    replaced = frame.columns.intersection(made.columns)
    if replaced.empty:
        return pd.concat([frame, made], axis=1)
    order = frame.columns.append(made.columns.difference(replaced, sort=False))
    return pd.concat([frame.drop(columns=replaced), made], axis=1)[order]


def step_columns(step: Step, frame: pd.DataFrame) -> pd.DataFrame:
    """What a step that has been through `build_table` gives to the rows `frame`."""
    if isinstance(step, SideStep):
        return computed(step, frame)[1]
    if isinstance(step, Lookup):
        return looked_up(step, frame)
    return evaluate(step.name, step.formula, frame)


def replay(steps: Sequence[Step], frame: pd.DataFrame) -> pd.DataFrame:
    """The table's columns for new rows."""
    for step in steps:
        with blamed_on(f"The feature {step.name!r}"):
            if isinstance(step, Derive) and step.whole_table:
                raise InputError(
                    "it needs the whole table, so it cannot score new rows. Run on them as the test file."
                )
            made = step_columns(step, frame)
        frame = with_columns(frame, made)
    return frame
