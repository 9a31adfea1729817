"""The in-process engine: fits on single-threaded worker processes.

The standard pools cannot stop one fit or outlive a worker's crash, so the workers are managed here.
"""

import gc
import multiprocessing
import os
import signal
import sys
import threading
import time
import warnings
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

import cloudpickle
import joblib
import pyarrow as pa
import pyarrow.parquet as pq
from joblib.externals import loky
from threadpoolctl import threadpool_limits

from harness.base.environment import available_memory
from harness.base.errors import InputError
from harness.base.importing import located, pickled
from harness.features.table import FeatureJob, Table, build_table
from harness.project.store import Store
from harness.reading.dataset import Dataset
from harness.training.engine import Engine
from harness.training.jobs import Groundwork, Job, execute

# Forked workers share the imports and the table. Only on Linux is forking safe.
START_METHOD = "fork" if sys.platform == "linux" else "loky"
TABLE_COPIES_PER_WORKER = 3  # its fold's rows, their matrix, and the model's own copy
WORKER_BYTES = 200 << 20


def table_bytes(dataset: Dataset) -> int:
    """Roughly the table's size in memory."""
    groups = [
        file.row_group(g) for file in map(pq.read_metadata, dataset.paths) for g in range(file.num_row_groups)
    ]
    return max(dataset.rows * 8 * (len(dataset.kinds) + 2), sum(group.total_byte_size for group in groups))


def workers_that_fit(dataset: Dataset, memory: int, shipped: bool = False) -> int:
    """How many fits `memory` holds at once, beside the table.

    A table that is `shipped` is also held by what carries it, and by each worker.
    """
    size = table_bytes(dataset)
    carried = size if shipped else 0
    per_worker = size * TABLE_COPIES_PER_WORKER + carried + WORKER_BYTES
    return max(0, (memory - size - carried) // per_worker)


@dataclass
class _Worker:
    process: Any
    pipe: Connection


class LocalEngine(Engine):
    name = "local"

    def __init__(self, dataset: Dataset, store: Store) -> None:
        memory = available_memory()
        self.slots = min(joblib.cpu_count(), workers_that_fit(dataset, memory))
        if not self.slots:
            raise InputError(
                f"The table takes about {table_bytes(dataset) / 2**30:.1f} GB, too much to train on in "
                f"{memory / 2**30:.1f} GB of memory. Run it on Spark: --engine spark"
            )
        self._store = store
        self._cleanup = ExitStack()
        self._idle: list[_Worker] = []
        self._busy: dict[str, _Worker] = {}
        self._unsendable: list[tuple[str, str | None]] = []

    def build_table(self, job: FeatureJob) -> Table:
        return build_table(job)

    def start(self, groundwork: Groundwork) -> None:
        self._groundwork = groundwork
        self._scratch = self._cleanup.enter_context(self._store.scratch())

    def submit(self, job: Job) -> None:
        try:
            message = pickled(job)
        except InputError as error:
            self._unsendable.append((job.key, str(error)))
            return
        worker = self._idle.pop() if self._idle else self._new_worker()
        self._busy[job.key] = worker
        with suppress(ConnectionError):  # it died while idle; `collect` will say so
            worker.pipe.send_bytes(message)

    def _new_worker(self) -> _Worker:
        context = (
            loky.backend.get_context("loky")
            if START_METHOD == "loky"
            else multiprocessing.get_context("fork")
        )
        ours, theirs = multiprocessing.Pipe()
        process = context.Process(
            target=_serve, args=(theirs, self._groundwork, self._store, self._scratch, os.getpid())
        )
        # The warning is about Arrow's idle threads.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            process.start()
        theirs.close()
        return _Worker(process, ours)

    def collect(self, timeout: float) -> list[tuple[str, str | None]]:
        ended = self._unsendable
        self._unsendable = []
        ready = wait([worker.pipe for worker in self._busy.values()], 0 if ended else timeout)
        for key in [key for key, worker in self._busy.items() if worker.pipe in ready]:
            worker = self._busy.pop(key)
            try:
                ended.append((key, worker.pipe.recv()))
                self._idle.append(worker)
            except (EOFError, ConnectionError):
                ended.append((key, _cause_of_death(_stop(worker))))
        return ended

    def cancel(self, key: str) -> None:
        if key in self._busy:
            _stop(self._busy.pop(key))

    def close(self) -> None:
        for worker in [*self._idle, *self._busy.values()]:
            _stop(worker)
        self._idle = []
        self._busy = {}
        self._cleanup.close()


def _stop(worker: _Worker) -> int:
    if worker.process.is_alive():
        os.kill(worker.process.pid, getattr(signal, "SIGKILL", signal.SIGTERM))
    worker.process.join()
    worker.pipe.close()
    return worker.process.exitcode


def _cause_of_death(code: int) -> str:
    if code >= 0:
        return f"its process crashed with exit code {code}."
    name = signal.Signals(-code).name
    return f"its process crashed with {name}" + (
        ", perhaps for lack of memory." if name == "SIGKILL" else "."
    )


def single_threaded() -> None:
    """One thread per fit, so that results do not depend on the number of workers."""
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    threadpool_limits(1)
    pa.set_cpu_count(1)


def _serve(pipe: Connection, groundwork: Groundwork, store: Store, scratch: Path, parent: int) -> None:
    gc.freeze()  # a collection would copy every page that is shared with the parent
    gc.set_threshold(2000)  # a fit's garbage can be large
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()
    os.dup2(2, 1)  # standard output is for the result
    warnings.simplefilter("ignore")
    single_threaded()
    with suppress(EOFError, ConnectionError):
        while True:
            message = pipe.recv_bytes()
            try:
                execute(cloudpickle.loads(message), groundwork, scratch).save(store)
                pipe.send(None)
            except Exception as error:
                pipe.send(located(error))


def _exit_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)
