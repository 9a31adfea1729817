"""Reading the few columns that the driver holds on any engine, and making the fold plan from them."""

from dataclasses import asdict, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from harness.base.errors import InputError, suggest
from harness.base.files import is_whole, write_json
from harness.base.importing import blamed_on
from harness.features.formulas import evaluate
from harness.features.table import Table
from harness.frames.columns import keyed, spelt, tidy_column
from harness.frames.loading import read_columns
from harness.project.config import Config, CrossValidation
from harness.project.store import Store
from harness.reading.dataset import ID, Dataset
from harness.specs import Metric, Target
from harness.task.folds import Plan, Scheme, load_splitter, make_plan
from harness.task.labels import checked_weights, define_target, encode, one_spelling
from harness.task.structure.clocks import as_times, within_years
from harness.task.structure.copies import copied_extra_rows
from harness.task.structure.probe import Probe
from harness.task.structure.units import blanks_alone, group_codes, joined, partly
from harness.task.task import Labels, Task
from harness.training.predictions import write_columns


def read_ids(dataset: Dataset) -> pa.ChunkedArray:
    return read_columns(dataset.paths, [ID])[ID]


def _file_column(dataset: Dataset, config: Config, name: str, key: str) -> pd.Series:
    """The labelled rows of the column that the setting `key` names."""
    known = [*dataset.kinds, *dataset.aside, *config.targets]
    if name not in known:
        raise InputError(f"{key} names no column {name!r}. {suggest(name, known)}")
    return tidy_column(read_columns(dataset.paths, [name])[name][: dataset.labelled_rows].to_pandas())


def derived_text(target: Target, source: pd.Series) -> pa.ChunkedArray:
    """The target's values, spelt as a file would spell them; blank where its source is."""
    with blamed_on(f"The target {target.name!r}"):
        values = evaluate(target.name, target.formula, keyed(source.to_frame(target.source))).iloc[:, 0]
    values = values.where(source.notna().to_numpy()).map(spelt, na_action="ignore")
    return pa.chunked_array([pa.array(values, pa.string(), from_pandas=True)])


def read_labels(
    dataset: Dataset, config: Config, metric: Metric, derived: Target | None, ids: pa.ChunkedArray
) -> tuple[Task, Labels]:
    if derived is None:
        columns = read_columns(dataset.paths, config.targets)
        texts = {name: text[: dataset.labelled_rows] for name, text in columns.items()}
        if metric.needs != "value":
            texts = {
                name: one_spelling(name, text, dataset.train_rows, config) for name, text in texts.items()
            }
    else:
        source = _file_column(dataset, config, derived.source, f"The target {derived.name!r}")
        if (
            derived.source in config.targets
            and (parsed := pd.to_numeric(source, errors="coerce")).notna().any()
        ):
            source = parsed
        texts = {derived.name: derived_text(derived, source)}
    targets = tuple(define_target(name, text, metric, config) for name, text in texts.items())
    task = Task(metric, targets, (derived.source,) if derived else ())
    y = encode(task, texts, ids)
    if config.weight is None or config.weight not in (*dataset.kinds, *dataset.aside, *config.targets):
        return task, Labels(y)  # a feature may yet make the column
    return task, weighted(
        Labels(y),
        _file_column(dataset, config, config.weight, "`weight`").rename(config.weight),
        dataset,
        ids,
    )


def weighted(labels: Labels, weights: pd.Series, dataset: Dataset, ids: pa.ChunkedArray) -> Labels:
    """`labels` with the sample weights in a column of the files or of the table."""
    weights = weights.iloc[: dataset.labelled_rows].copy()
    if dataset.extra_rows:  # an extra file need not have the column
        weights.iloc[dataset.train_rows :] = weights.iloc[dataset.train_rows :].fillna(weights.mean())
    return replace(labels, weights=checked_weights(str(weights.name), weights, labels.y, ids))


def plan_folds(
    dataset: Dataset, config: Config, task: Task, labels: Labels, table: Table, ids: pa.ChunkedArray
) -> Plan:
    """The folds that `config` describes, once the structure step has filled it in."""
    cv = config.cv
    labelled = ~np.isnan(labels.y).any(axis=1)
    probe = Probe(dataset, task, labels)

    def column(key: str) -> pd.Series:
        name = getattr(cv, key)
        if name in table.columns:
            return table.column(name).iloc[: dataset.labelled_rows]
        return _file_column(dataset, config, name, f"[cv] {key}")

    times = groups = given = None
    if cv.time:
        times = _times(cv, "time", column("time"))
        if cv.period:
            times = within_years(times, _times(cv, "period", column("period")))
        times = np.nan_to_num(times, nan=np.finfo(float).min)  # an undated row is old, so it always trains
    if cv.column:
        values = column("column")
        is_blank = (values.isna().to_numpy() & labelled)[: dataset.train_rows]
        if is_blank.any():
            raise InputError(
                f"[cv] column: {cv.column!r} is blank at id {ids[int(is_blank.argmax())].as_py()}."
            )
        codes = blanks_alone(pd.factorize(values, sort=True)[0])
        given = np.where(values == -1, -1, codes) if values.dtype.kind == "f" else codes
        # Inner splits keep the folds whole, if a fit has several to divide.
        groups = codes if len(set(np.unique(given[: dataset.train_rows])) - {-1}) > 2 else None
    if cv.group:
        groups = _groups(cv, column("group"))
    if cv.group_copies and not cv.time:
        copies = probe.copies[: dataset.labelled_rows]
        groups = joined(groups, partly(copies, float(cv.group_copies), cv.seed))
    if cv.screen_extra:
        labelled[copied_extra_rows(probe)] = False
    y = np.nan_to_num(labels.y[:, 0]).astype(np.int16 if task.targets[0].classes else float)
    strata = y if cv.stratify and task.targets[0].classes and len(task.targets) == 1 else None
    scheme = Scheme(cv, strata=strata, groups=groups, times=times)
    if cv.splitter:
        scheme = replace(scheme, splitter=load_splitter(cv), y=y)
    pa.default_memory_pool().release_unused()  # the labels' text
    return make_plan(scheme, labelled, dataset.train_rows, dataset.test_rows, given)


def _times(cv: CrossValidation, key: str, values: pd.Series) -> np.ndarray:
    times = as_times(values)
    if times is None:
        raise InputError(f"[cv] {key}: {getattr(cv, key)!r} holds neither dates nor numbers.")
    return times


def _groups(cv: CrossValidation, values: pd.Series) -> np.ndarray:
    codes = group_codes(values, cv.unit)
    if codes is None:
        needed = "words" if cv.unit == "prefix" else "dates"
        raise InputError(f"[cv] unit = {cv.unit!r} needs {needed}, which {cv.group!r} does not hold.")
    return partly(blanks_alone(codes), cv.new_groups, cv.seed)


def save_plan(store: Store, key: str, task: Task, labels: Labels, plan: Plan, ids: pa.ChunkedArray) -> None:
    """With the ids and labels, so that stored predictions make sense without the data."""
    directory = store.plans / key
    if all(is_whole(directory / name) for name in ("rows.parquet", "test.parquet", "plan.json")):
        return
    columns = {"id": ids[: len(labels.y)], **{f"target{t}": y for t, y in enumerate(labels.y.T)}}
    columns |= {f"split{position}": split.roles for position, split in enumerate(plan.splits)}
    write_columns(directory / "rows.parquet", columns)
    write_columns(directory / "test.parquet", {"id": ids.take(plan.test)})
    described = {"targets": list(map(asdict, task.targets)), "log_scale": task.metric.log_scale}
    write_json(directory / "plan.json", described | {"repeats": [split.repeat for split in plan.splits]})
