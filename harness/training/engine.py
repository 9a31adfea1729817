"""The seam between a run and the machinery that does its heavy work."""

from abc import ABC, abstractmethod

from harness.features.history import HistoryJob, with_history
from harness.features.table import FeatureJob, Table
from harness.specs import Fitted, Model
from harness.task.task import Task
from harness.training.inputs import Inputs
from harness.training.jobs import Groundwork, Job


class Engine(ABC):
    name: str
    slots: int  # how many jobs it runs at once
    distributed = False  # whether the table is too large for one process

    def admit(self, task: Task, features: list[Fitted], models: list[Model]) -> None:  # noqa: B027
        """Refuse, before the long work, what this engine cannot run."""

    @abstractmethod
    def build_table(self, job: FeatureJob) -> Table: ...

    def add_history(self, table: Table, job: HistoryJob) -> Table:
        """`table` with a forecast's `History` features."""
        return with_history(table, job)

    def adapted(self, inputs: Inputs) -> Inputs:
        """`inputs` with every transformer behind scikit-learn's methods."""
        return inputs

    @abstractmethod
    def start(self, groundwork: Groundwork) -> None:
        """Called once, before any job. Starts no worker yet: every trial may be stored already."""

    @abstractmethod
    def submit(self, job: Job) -> None:
        """Begin `job` in a free slot. Its `Fit` must be in the store by the time `collect` reports it."""

    @abstractmethod
    def collect(self, timeout: float) -> list[tuple[str, str | None]]:
        """Wait up to `timeout` seconds for jobs to end; each one's key, with the cause if it failed."""

    @abstractmethod
    def cancel(self, key: str) -> None: ...

    @abstractmethod
    def close(self) -> None: ...
