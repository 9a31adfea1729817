"""Running Python on Spark's workers, with the plugins' files shipped once."""

import sys
import threading
import uuid
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import cloudpickle
from pyspark import SparkFiles
from pyspark.sql import SparkSession

from harness.base.environment import available_memory, harness_digest
from harness.base.errors import InputError
from harness.base.files import write_bytes
from harness.base.importing import Importer, located, pickled
from harness.engines.local import single_threaded
from harness.engines.spark.failures import cause
from harness.engines.spark.launching import is_local
from harness.project.workspace import Folder

T = TypeVar("T")
EXECUTOR_WAIT_SECONDS = 180
SAME_PYTHON = (
    "Install the same Python, harness and libraries on every worker, and set PYSPARK_PYTHON to that Python."
)


@dataclass(frozen=True)
class Sources:
    """The plugins' modules. Most of their code travels by value; this is for what they import as they run."""

    key: str
    files: list[dict[str, bytes]]  # per directory of the `Importer`
    path: list[str]  # further folders to import from, where the workers share the driver's disk

    @property
    def root(self) -> Path:
        """On a worker: a folder for this run, which Spark removes with the application."""
        return Path(SparkFiles.getRootDirectory(), self.key)

    @contextmanager
    def importable(self) -> Iterator[None]:
        importer = Importer(Folder("shipped", self.root, self.root / "definition").code_directories)
        for directory, files in zip(importer.directories, self.files, strict=True):
            for name, content in files.items():
                if not (directory / name).exists():
                    write_bytes(directory / name, content)
        with importer.active():
            sys.path.extend(self.path)
            yield


def _modules(directory: Path) -> dict[str, bytes]:
    files = [file for file in directory.glob("*.py") if file.is_file()]
    packages = [
        child for child in directory.glob("[!.]*") if child.name != "data" and any(child.glob("*.py"))
    ]
    files += [file for package in packages for file in package.rglob("*.py")]
    return {file.relative_to(directory).as_posix(): file.read_bytes() for file in files}


@dataclass(frozen=True)
class _Failure:
    message: str


class Cluster:
    def __init__(self, spark: SparkSession, folder: Folder, scratch: Path) -> None:
        self.spark = spark
        self.context = spark.sparkContext
        self.scratch = scratch
        self.local = is_local(self.context.master)
        directories = Importer(folder.code_directories).directories
        path = [entry for entry in sys.path if self.local and Path(entry) not in directories]
        self._sources = Sources(uuid.uuid4().hex, list(map(_modules, directories)), path)
        self._broadcasts: list[Any] = []
        self.sources = self.broadcast(self._sources)

    @property
    def cores(self) -> int:
        """How many tasks run at once. It changes as executors come and go."""
        context = self.context._jsc.sc()
        return max(
            1, context.maxNumConcurrentTasks(context.resourceProfileManager().defaultResourceProfile())
        )

    @property
    def machines(self) -> int:
        """How many hosts have an executor."""
        hosts = Counter(each.host() for each in self.context._jsc.sc().statusTracker().getExecutorInfos())
        return max(1, len(hosts - Counter([self.context.getConf().get("spark.driver.host")])))

    def broadcast(self, value: Any) -> Any:
        self._broadcasts.append(self.context.broadcast(value))
        return self._broadcasts[-1]

    def map(self, function: Callable[..., T], items: Sequence[Any], *broadcasts: Any) -> list[T]:
        """`function(item, *values of broadcasts)`, a task each. What it raises becomes an `InputError`."""
        message = pickled(function)
        sources = self.sources

        def task(item: Any) -> bytes:
            single_threaded()
            with sources.value.importable(), warnings.catch_warnings(action="ignore"):
                try:
                    result = cloudpickle.loads(message)(item, *(each.value for each in broadcasts))
                    return pickled(result)
                except Exception as error:  # not raised, or Spark would try it again
                    return cloudpickle.dumps(_Failure(located(error)))

        returned = self.context.parallelize(items, len(items)).map(task).collect()
        results = list(map(cloudpickle.loads, returned))
        for result in results:
            if isinstance(result, _Failure):
                raise InputError(result.message)
        return results

    def inspect(self) -> tuple[int, bool]:
        """The memory of one worker, and whether all see the store. Refuses workers with other software."""
        if self.local:
            return available_memory(), True
        scratch = str(self.scratch)

        def report(_: int) -> tuple[str, int, bool]:
            """Travels by value, so that a worker without the harness fails on a plain import."""
            from harness.base import environment

            return environment.harness_digest(), environment.available_memory(), Path(scratch).is_dir()

        tasks = 4 * self.context.defaultParallelism
        digests, memory, shared = zip(*self._first_job(report, tasks), strict=True)
        if set(digests) != {harness_digest()}:
            raise InputError(
                f"Spark's workers have another version of the harness or of a library. {SAME_PYTHON}"
            )
        return min(available_memory(), *memory), all(shared)

    def _first_job(self, function: Callable[[int], T], tasks: int) -> list[T]:
        tag = self._sources.key
        timer = threading.Timer(EXECUTOR_WAIT_SECONDS, self.context.cancelJobsWithTag, [tag])
        self.context.addJobTag(tag)
        timer.start()
        try:
            return self.context.parallelize(range(tasks), tasks).map(function).collect()
        except Exception as error:
            if tag in str(error):
                raise InputError(
                    f"{self.context.master} gave this run no executor in {EXECUTOR_WAIT_SECONDS} s. "
                    "Check that it has workers with free cores and memory."
                ) from None
            raise InputError(
                f"Spark's workers cannot run the harness: {cause(error)} {SAME_PYTHON}"
            ) from None
        finally:
            timer.cancel()
            self.context.removeJobTag(tag)

    def close(self) -> None:
        while self._broadcasts:
            self._broadcasts.pop().destroy()
