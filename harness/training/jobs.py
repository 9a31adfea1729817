"""One fit: the unit of work that an engine runs, anywhere."""

import io
import random
import time
import zipfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd

from harness.base.errors import InputError
from harness.base.files import digest, write_bytes
from harness.base.fingerprint import Salt
from harness.base.importing import pickled
from harness.features.table import Table
from harness.project.store import Store
from harness.specs import Library, Model
from harness.task.folds import Scheme, Split
from harness.task.task import Labels, Task
from harness.training.encoding import Encoder, Preprocessing, encode_shared
from harness.training.estimators import Fold, Learner, configured
from harness.training.inputs import Inputs


@dataclass(frozen=True)
class Groundwork:
    """What all of a run's jobs share. An engine hands it to each worker once."""

    table: Table
    task: Task
    labels: Labels
    scheme: Scheme
    test: np.ndarray
    key: str  # covers all of the above but the table, whose columns a model's inputs cover
    salt: Salt
    libraries: tuple[Library, ...]


@dataclass(frozen=True)
class Job:
    """A model on one split and one target. A pilot only traces the loss by round on an inner split."""

    key: str
    model: Model
    inputs: Inputs
    split: Split
    target: int
    pilot: int | None = None
    rounds: int | None = None


@dataclass(frozen=True)
class Fit:
    """A job's result."""

    key: str
    values: np.ndarray  # the outputs for the split's valid rows and then the test rows; a pilot's losses
    seconds: float
    pickles: dict[str, bytes]

    def save(self, store: Store) -> None:
        """The values go last: where they exist, so do the models."""
        for key, content in self.pickles.items():
            file = store.models / key
            if key == self.key or not file.exists() or file.stat().st_size != len(content):
                write_bytes(file, content)
        buffer = io.BytesIO()
        np.savez(buffer, values=self.values, seconds=self.seconds, pickles=np.array(list(self.pickles), str))
        write_bytes(store.outputs / self.key, buffer.getvalue())

    @staticmethod
    def is_stored(store: Store, key: str) -> bool:
        """And not cut short."""
        return zipfile.is_zipfile(store.outputs / key)

    @classmethod
    def load(cls, store: Store, key: str) -> "Fit":
        """With its pickles' keys, but not their content."""
        with np.load(store.outputs / key) as stored:
            return cls(
                key,
                stored["values"],
                float(stored["seconds"]),
                dict.fromkeys(stored["pickles"].tolist(), b""),
            )


@dataclass(frozen=True)
class FoldModel:
    """What is kept of a fit."""

    preprocessing_key: str
    learner: Learner

    def preprocessing(self, store: Store) -> Preprocessing:
        return load_pickle(store, self.preprocessing_key)

    def predict(self, frame: pd.DataFrame, store: Store) -> np.ndarray:
        """The outputs for rows of the label-free table."""
        return self.learner.predict(self.preprocessing(store).transform(frame))


class UnusablePickleError(InputError):
    """A stored model is gone, damaged, or needs code that is no longer there."""


def load_pickle(store: Store, key: str) -> Any:
    try:
        return cloudpickle.loads((store.models / key).read_bytes())
    except FileNotFoundError:
        raise UnusablePickleError("This run's models are no longer stored.") from None
    except Exception as error:  # unpickling runs code, which can raise anything
        raise UnusablePickleError("This run's stored models no longer load.") from error


def fold_of(job: Job, groundwork: Groundwork) -> Fold:
    """The training side of `job`."""
    rows = job.split.train
    target = groundwork.task.targets[job.target]
    labels = groundwork.labels.take(rows)
    y = labels.y[:, job.target].astype(int if target.classifies else float)
    weights = groundwork.task.fit_weights(labels, job.target)
    return Fold(
        rows=rows,
        y=y,
        weights=weights,
        target=target,
        scheme=groundwork.scheme,
        libraries=groundwork.libraries,
        seed=groundwork.scheme.cv.seed,
    )


def execute(job: Job, groundwork: Groundwork, scratch: Path, encode: Encoder = encode_shared) -> Fit:
    """Run `job`. Workers on one machine share the fold's matrices through the folder `scratch`."""
    started = time.perf_counter()
    fold = fold_of(job, groundwork)
    fold_key = digest(groundwork.key, job.split.key, job.target)
    key = digest(job.inputs.key, fold_key)
    others = np.concatenate([job.split.valid, groundwork.test])
    _seed(fold.seed)
    preprocessing, train, other = encode(job.inputs, groundwork.table, fold, others, fold_key, scratch)
    fold = replace(fold, seed=fold.seed + job.model.seed + job.split.repeat)
    _seed(fold.seed)
    estimator = configured(job.model.estimator, fold)
    if job.pilot is not None:
        return Fit(job.key, _trace(estimator, train, fold, job.pilot), time.perf_counter() - started, {})
    if job.rounds is not None:
        estimator.set_params(rounds=job.rounds)
    learner = Learner.fit(estimator, train, fold)
    values = learner.predict(other)
    pickles = {key: preprocessing, job.key: pickled(FoldModel(key, learner))}
    return Fit(job.key, values, time.perf_counter() - started, pickles)


def _seed(seed: int) -> None:
    """For plugins that draw from the global generators."""
    random.seed(seed)
    np.random.seed(seed)


def _trace(estimator: Any, matrix: Any, fold: Fold, pilot: int) -> np.ndarray:
    """The loss after each round on rows held out of the fold's training rows; empty if they are too few."""
    if not fold.inner:
        return np.empty(0)
    fit, held = fold.inner[-1 - pilot % len(fold.inner)]
    y = fold.y
    if fold.target.classifies:
        held = held[np.isin(y[held], y[fit])]
        y = np.searchsorted(np.unique(y[fit]), y)
    if not len(held) or (y[fit] == y[fit[0]]).all():
        return np.empty(0)
    rows = matrix.iloc if isinstance(matrix, pd.DataFrame) else matrix
    sides = [(rows[side], y[side], fold.take(side).weights) for side in (fit, held)]
    return np.asarray(estimator.trace(*sides), float)
