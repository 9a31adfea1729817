"""An experiment on a few of a competition's rows, in a store of its own that is thrown away."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from harness.experiment.experiment import Experiment, open_experiment
from harness.experiment.request import Request
from harness.experiment.survey import Survey
from harness.project.store import Store
from harness.reading.dataset import ROW, Dataset

TRAIN_ROWS, OTHER_ROWS = 2000, 400
ROWS_PER_CLASS = 5


@contextmanager
def sampled_experiment(request: Request, whole: Survey) -> Iterator[Experiment]:
    with request.store.scratch() as scratch:
        store = Store(replace(request.folder, workspace=scratch))
        options = replace(request.options, fresh=True, quiet=True)
        sample = _sample(whole, store.datasets / "sample")
        with open_experiment(replace(request, options=options, store=store), sample) as experiment:
            yield experiment


def _picked_rows(whole: Survey) -> np.ndarray:
    """Row keys drawn from each file, with a few of every class."""
    dataset, random = whole.dataset, np.random.default_rng(0)
    spans = [
        (0, dataset.train_rows, TRAIN_ROWS),
        (dataset.train_rows, dataset.extra_rows, OTHER_ROWS),
        (dataset.labelled_rows, dataset.test_rows, OTHER_ROWS),
    ]
    picked = [start + random.choice(rows, min(rows, most), replace=False) for start, rows, most in spans]
    for target, y in zip(whole.task.targets, whole.labels.y.T, strict=True):
        picked += [np.flatnonzero(y == rank)[:ROWS_PER_CLASS] for rank in range(len(target.classes))]
    return np.unique(np.concatenate(picked))


def _sample(whole: Survey, directory: Path) -> Dataset:
    dataset, rows = whole.dataset, _picked_rows(whole)
    directory.mkdir(parents=True)
    for path in dataset.paths:
        batches = pq.ParquetFile(path).iter_batches()
        table = pa.Table.from_batches([batch.filter(np.isin(batch[ROW], rows)) for batch in batches])
        keys = pa.array(np.searchsorted(rows, table[ROW].to_numpy()), pa.int64())
        pq.write_table(table.set_column(table.schema.get_field_index(ROW), ROW, keys), directory / path.name)
    train, labelled = map(int, np.searchsorted(rows, [dataset.train_rows, dataset.labelled_rows]))
    return replace(
        dataset,
        directory=directory,
        train_rows=train,
        extra_rows=labelled - train,
        test_rows=len(rows) - labelled,
        tables={name: str(dataset.directory / file) for name, file in dataset.tables.items()},  # whole
    )
