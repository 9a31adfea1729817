"""An experiment on a few of a competition's rows, in a store of its own that is thrown away."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from harness.experiment.experiment import Experiment, open_experiment
from harness.experiment.screening import refuse_looked_up_labels
from harness.experiment.survey import Survey
from harness.frames.sampling import pick_each, read_table_at
from harness.project.store import Store
from harness.reading.dataset import ROW, Dataset

TRAIN_ROWS = 2000
OTHER_ROWS = 400
ROWS_PER_CLASS = 5


@contextmanager
def sampled_experiment(whole: Survey) -> Iterator[Experiment]:
    """It has the structure and the settings of the `whole` data."""
    request = whole.request
    with request.store.scratch() as scratch:
        store = Store(replace(request.folder, workspace=scratch))
        request = replace(request, options=replace(request.options, fresh=True, quiet=True), store=store)
        sample = _sample(whole, store.datasets / "sample")
        with open_experiment(request, sample, whole.structure) as experiment:
            # A sample has too few of the labels to know them again.
            refuse_looked_up_labels(replace(whole, registry=experiment.registry), experiment.active)
            yield experiment


def _picked_rows(whole: Survey) -> np.ndarray:
    """Row keys drawn from each file, with a few of every class."""
    dataset = whole.dataset
    parts = [
        (np.arange(dataset.train_rows), TRAIN_ROWS),
        (np.arange(dataset.train_rows, dataset.labelled_rows), OTHER_ROWS),
        (np.arange(dataset.labelled_rows, dataset.rows), OTHER_ROWS),
    ]
    for target, y in zip(whole.task.targets, whole.labels.y.T, strict=True):
        parts += [(np.flatnonzero(y == rank), ROWS_PER_CLASS) for rank in range(len(target.classes))]
    return pick_each(*parts)


def _sample(whole: Survey, directory: Path) -> Dataset:
    dataset = whole.dataset
    rows = _picked_rows(whole)
    table = read_table_at(dataset.paths, rows)
    table = table.set_column(table.schema.get_field_index(ROW), ROW, pa.array(np.arange(len(rows))))
    directory.mkdir(parents=True)
    ends = np.searchsorted(rows, np.cumsum([pq.read_metadata(path).num_rows for path in dataset.paths]))
    for part, (start, end) in zip(dataset.parts, pairwise([0, *ends]), strict=True):
        pq.write_table(table[start:end], directory / part)
    train, labelled = map(int, np.searchsorted(rows, [dataset.train_rows, dataset.labelled_rows]))
    return replace(
        dataset,
        directory=directory,
        train_rows=train,
        extra_rows=labelled - train,
        test_rows=len(rows) - labelled,
        tables={name: str(dataset.directory / file) for name, file in dataset.tables.items()},  # whole
    )
