"""The Spark engine. Each job has a thread of the driver, and goes one of two ways.

A scikit-learn-style job is a single Spark task on a broadcast copy of the table. A job with pyspark.ml in
it stays on its thread, and its fits are Spark jobs: on the driver's table, or on a sharded one.
"""

import queue
import threading
import uuid
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import cloudpickle
import pandas as pd

from harness.base.environment import available_memory
from harness.base.errors import InputError, describe, listing
from harness.base.importing import pickled
from harness.engines.local import table_bytes, workers_that_fit
from harness.engines.spark.adapters import MLlibModel, MLlibTransformer
from harness.engines.spark.cluster import Cluster, Sources
from harness.engines.spark.encoding import encode_shards
from harness.engines.spark.failures import cause
from harness.engines.spark.frames import Rows
from harness.engines.spark.history import with_spark_history
from harness.engines.spark.session import open_session
from harness.engines.spark.stages import freeze, is_mllib
from harness.engines.spark.summaries import Described
from harness.engines.spark.table import ShardedTable, build_sharded_table
from harness.features.history import HistoryJob
from harness.features.table import FeatureJob, Table, build_table
from harness.project.options import Options
from harness.project.store import Store
from harness.reading.dataset import Dataset
from harness.specs import Fitted, Model
from harness.task.task import Task
from harness.training.encoding import encode_shared
from harness.training.engine import Engine
from harness.training.inputs import Inputs
from harness.training.jobs import Fit, Groundwork, Job, execute

# The driver's share of a row at its peak: its id, its folds and its labels, and each output's predictions.
DRIVER_BYTES_PER_ROW = 70
DRIVER_BYTES_PER_OUTPUT = 50
CANCEL_SECONDS = 10


@dataclass
class _Cargo:
    """The groundwork as it is broadcast. The frame travels beside the rest, which needs cloudpickle."""

    frame: pd.DataFrame
    rest: bytes

    @classmethod
    def of(cls, groundwork: Groundwork) -> "_Cargo":
        table = groundwork.table
        bare = Table(
            pd.DataFrame(), table.columns, table.digests, table.outputs, steps=[], redrawn=table.redrawn
        )
        return cls(table.frame, pickled(replace(groundwork, table=bare)))

    @cached_property
    def groundwork(self) -> Groundwork:
        groundwork = cloudpickle.loads(self.rest)
        return replace(groundwork, table=replace(groundwork.table, frame=self.frame))


def _run_shipped(scratch: Path | None, message: bytes, cargo: _Cargo, sources: Sources) -> Fit:
    scratch = scratch or sources.root / "scratch"
    scratch.mkdir(parents=True, exist_ok=True)
    return execute(cloudpickle.loads(message), cargo.groundwork, scratch)


def _encode_named(*arguments: Any) -> tuple[bytes, Rows, Rows]:
    preprocessing, train, other = encode_shared(*arguments)
    names = cloudpickle.loads(preprocessing).view.names_
    return preprocessing, Rows(train, names), Rows(other, names)


def require_driver_memory(rows: int, outputs: int) -> None:
    per_row = DRIVER_BYTES_PER_ROW + DRIVER_BYTES_PER_OUTPUT * outputs
    memory = available_memory()
    if rows * per_row > memory:
        raise InputError(
            f"The driver holds every row's id, label and predictions: about {rows * per_row / 2**30:.2g} GB "
            f"for {rows:,} rows. Its {memory / 2**30:.2g} GB of memory hold {memory // per_row:,} rows. "
            "Start the run on a machine with more memory, or train on a sample."
        )


class SparkEngine(Engine):
    name = "spark"

    def __init__(self, dataset: Dataset, store: Store, options: Options) -> None:
        require_driver_memory(dataset.rows, 1)
        self._dataset = dataset
        self._store = store
        self._fresh = options.fresh
        spark = open_session(options.master, options.spark, store.cache / "spark.log")
        with ExitStack() as stack:
            self._cluster = Cluster(spark, store.folder, stack.enter_context(store.scratch()))
            stack.callback(self._cluster.close)
            memory, shares_store = self._cluster.inspect()
            self._fits_per_machine = workers_that_fit(dataset, memory, shipped=True)
            self.distributed = not self._fits_per_machine
            if self.distributed and not shares_store:
                raise InputError(
                    f"The table takes about {table_bytes(dataset) / 2**30:.1f} GB, too much for one worker, "
                    f"so the workers must read it from {store.root}, which they cannot see. "
                    "Put the workspace on storage that every machine mounts at the same path."
                )
            self._cleanup = stack.pop_all()
        self._threads: dict[str, threading.Thread] = {}
        self._cancelled: list[threading.Thread] = []
        self._ended: queue.SimpleQueue[tuple[threading.Thread, str, str | None]] = queue.SimpleQueue()
        self._cargo: Any = None
        self._count_slots()

    def _count_slots(self) -> None:
        """A data-parallel fit takes every core, and fan-out is bounded by memory too."""
        self.slots = max(1, min(self._cluster.cores, self._fits_per_machine * self._cluster.machines))

    def build_table(self, job: FeatureJob) -> Table:
        return self.sharded_table(job) if self.distributed else build_table(job)

    def sharded_table(self, job: FeatureJob) -> Table:
        return build_sharded_table(job, self._cluster)

    def add_history(self, table: Table, job: HistoryJob) -> Table:
        if isinstance(table, ShardedTable):
            return with_spark_history(table, job, self._store.features, self._fresh)
        return super().add_history(table, job)

    def admit(self, task: Task, features: list[Fitted], models: list[Model]) -> None:
        require_driver_memory(self._dataset.rows, len(task.outputs))
        if not self.distributed:
            return
        local = [f"the feature {each.name!r}" for each in features if not _runs_on_spark(each.transformer)]
        local += [
            f"the model {each.name!r}"
            for each in models
            if not is_mllib(each.estimator) and (each.passthrough or not each.stacker)
        ]
        if local:
            raise InputError(
                f"The table is too large for one process, and only pyspark.ml can fit on it. That leaves out "
                f"{listing(local, 20)}. Give the pyspark.ml counterpart, or choose others with `models` and "
                "`features` in competition.toml."
            )

    def start(self, groundwork: Groundwork) -> None:
        self._groundwork = groundwork

    def submit(self, job: Job) -> None:
        work: Callable[[], Fit] | str
        try:
            work = self._work(job)
        except InputError as error:
            work = str(error)
        except Exception as error:
            work = f"it cannot be pickled: {describe(error)}"
        thread = threading.Thread(target=self._run, args=(job.key, work), name=uuid.uuid4().hex, daemon=True)
        self._threads[job.key] = thread
        thread.start()

    def _work(self, job: Job) -> Callable[[], Fit]:
        cluster = self._cluster
        inputs = self.adapted(job.inputs)
        if is_mllib(job.model.estimator):
            # On one machine, the folds of a table that fits train side by side, with a core each.
            cores = 1 if cluster.local and not self.distributed else cluster.cores
            model = replace(job.model, estimator=MLlibModel.of(job.model.estimator, cores))
            return partial(self._fit_mllib, replace(job, model=model, inputs=inputs))
        if self.distributed and inputs.needed:
            raise InputError("it reads the table, on which only pyspark.ml can fit. Leave out `passthrough`.")
        if any(isinstance(stage.feature.transformer, MLlibTransformer) for stage in inputs.stages):
            return partial(execute, replace(job, inputs=inputs), self._groundwork, cluster.scratch)
        self._cargo = self._cargo or cluster.broadcast(_Cargo.of(self._groundwork))
        task = partial(_run_shipped, cluster.scratch if cluster.local else None)
        message = pickled(job)
        return lambda: cluster.map(task, [message], self._cargo, cluster.sources)[0]

    def adapted(self, inputs: Inputs) -> Inputs:
        stages = []
        for stage in inputs.stages:
            feature = stage.feature
            if self.distributed and hasattr(feature.transformer, "for_spark"):
                feature = replace(feature, transformer=feature.transformer.for_spark(), cross_fit=True)
            if self.distributed and not is_mllib(feature.transformer):
                raise InputError(
                    f"its feature {feature.name!r} needs a pyspark.ml transformer on this table."
                )
            if is_mllib(feature.transformer):
                feature = replace(feature, transformer=MLlibTransformer(freeze(feature.transformer)))
            stages.append(replace(stage, feature=feature))
        return replace(inputs, stages=stages)

    def _fit_mllib(self, job: Job) -> Fit:
        sharded = isinstance(self._groundwork.table, ShardedTable)
        fit = execute(
            job, self._groundwork, self._cluster.scratch, encode_shards if sharded else _encode_named
        )
        if job.pilot is not None:
            return fit
        described = Described.of(cloudpickle.loads(fit.pickles[job.key]))
        return replace(fit, pickles=fit.pickles | {job.key: pickled(described)})

    def _run(self, key: str, work: Callable[[], Fit] | str) -> None:
        thread = threading.current_thread()
        error = None
        try:
            if isinstance(work, str):
                raise InputError(work)
            self._cluster.context.setJobGroup(thread.name, "harness", interruptOnCancel=True)
            work().save(self._store)
        except (Exception, SystemExit) as raised:
            error = describe(raised)
            with suppress(Exception):  # the JVM, which holds the details, may be gone
                error = cause(raised)
        self._ended.put((thread, key, error))

    def collect(self, timeout: float) -> list[tuple[str, str | None]]:
        try:
            thread, key, error = self._ended.get(timeout=timeout)
        except queue.Empty:
            return []
        if self._threads.get(key) is not thread:  # cancelled
            return []
        del self._threads[key]
        with suppress(Exception):
            self._count_slots()
        return [(key, error)]

    def cancel(self, key: str) -> None:
        thread = self._threads.pop(key, None)
        if thread:
            self._cancelled.append(thread)
            with suppress(Exception):
                self._cluster.context._jsc.sc().cancelJobGroupAndFutureJobs(thread.name)

    def close(self) -> None:
        for key in list(self._threads):
            self.cancel(key)
        for thread in self._cancelled:
            thread.join(CANCEL_SECONDS / len(self._cancelled))
        self._cleanup.close()


def _runs_on_spark(transformer: Any) -> bool:
    return is_mllib(transformer) or hasattr(transformer, "for_spark")
