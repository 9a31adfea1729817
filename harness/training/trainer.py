"""Feeding trials' jobs to an engine, skipping what is stored and surviving what fails."""

import importlib
import math
import time
from collections import deque
from dataclasses import dataclass, field

from harness.base.errors import describe
from harness.base.progress import Progress
from harness.project.records import Status
from harness.project.store import Store
from harness.specs import Model
from harness.training.engine import Engine
from harness.training.jobs import Fit, Job
from harness.training.predictions import Predictions
from harness.training.trials import Trial


@dataclass(frozen=True)
class Outcome:
    model: Model
    status: Status
    predictions: Predictions | None = None
    error: str | None = None


@dataclass(eq=False)
class _Active:
    trial: Trial
    waiting: deque[Job] = field(default_factory=deque)
    fits: list[Job] | None = None  # None while the pilots run
    job_seconds: float = 0.0  # how long its latest job took


class Trainer:
    """Trials are served in the order in which they were added."""

    def __init__(self, engine: Engine, store: Store, progress: Progress, fresh: bool, timeout: float) -> None:
        self.engine = engine
        self.store = store
        self.progress = progress
        self.fresh = fresh
        self.timeout = timeout
        self._active: list[_Active] = []
        self._running: dict[str, tuple[_Active, Job, float]] = {}
        self._ended: list[Outcome] = []
        self._done: set[str] = set()  # jobs that count as stored even in a fresh run

    @property
    def busy(self) -> bool:
        return bool(self._active or self._ended)

    @property
    def hungry(self) -> bool:
        """Whether a worker would be left without a job."""
        return len(self._running) + sum(len(active.waiting) for active in self._active) < self.engine.slots

    def add(self, trial: Trial) -> None:
        if not self.fresh and (stored := Predictions.load(self.store.trials, trial.key)):
            self._ended.append(Outcome(trial.model, "cached", stored))
            return
        try:
            for module in trial.model.requires:  # here, so that forked workers need not
                importlib.import_module(module)
        except (ImportError, OSError) as error:
            self._ended.append(Outcome(trial.model, "failed", error=describe(error)))
            return
        active = _Active(trial)
        self._active.append(active)
        fits = (len(trial.splits) + bool(trial.refit)) * len(trial.groundwork.task.targets)
        self.progress.begin(trial.model.name, len(trial.pilots) + fits)
        self._queue(active, trial.pilots)
        self._advance(active)

    def train(self, trials: list[Trial], deadline: float = math.inf) -> list[Outcome]:
        """The outcomes of `trials`, in their order. Those unfinished at `deadline` are skipped."""
        for trial in trials:
            self.add(trial)
        outcomes = []
        while self.busy and time.monotonic() < deadline:
            outcomes += self.step(deadline)
        by_model = {outcome.model: outcome for outcome in outcomes + self.stop()}
        return [by_model[trial.model] for trial in trials]

    def step(self, deadline: float = math.inf) -> list[Outcome]:
        """Wait for a job to end, or for `deadline`; returns the trials that have ended."""
        self._dispatch()
        if self._running and not self._ended:
            oldest = min(started for _, _, started in self._running.values())
            wait = max(0.0, min(oldest + self.timeout, deadline) - time.monotonic())
            for key, error in self.engine.collect(wait):
                self._receive(key, error)
            self._enforce_timeout()
            self._dispatch()
        ended = self._ended
        self._ended = []
        return ended

    def stop(self) -> list[Outcome]:
        """End every unfinished trial. The fits that it has finished stay stored."""
        for active in list(self._active):
            self._skip(active)
        return self.step()

    def skip_longer_than(self, seconds: float) -> None:
        """End the trials whose waiting jobs, at their pace so far, need more than `seconds`."""
        for active in list(self._active):
            if active.job_seconds * math.ceil(len(active.waiting) / self.engine.slots) > seconds:
                self._skip(active)

    def _skip(self, active: _Active) -> None:
        self._end(active, Outcome(active.trial.model, "skipped", error="the time budget ran out."))

    def _queue(self, active: _Active, jobs: list[Job]) -> None:
        for job in jobs:
            if job.key not in self._done and (self.fresh or not Fit.is_stored(self.store, job.key)):
                active.waiting.append(job)
            else:
                self.progress.advance(job.model.name)

    def _dispatch(self) -> None:
        for active in self._active:
            while active.waiting and len(self._running) < self.engine.slots:
                job = active.waiting.popleft()
                self._running[job.key] = active, job, time.monotonic()
                self.engine.submit(job)

    def _receive(self, key: str, error: str | None) -> None:
        if key not in self._running:  # its trial has failed already
            return
        active, job, started = self._running.pop(key)
        active.job_seconds = time.monotonic() - started
        if error is not None:
            self._end(active, Outcome(job.model, "failed", error=error))
        else:
            self._done.add(key)
            self.progress.advance(job.model.name)
            self._advance(active)

    def _advance(self, active: _Active) -> None:
        """Move on from pilots to fits, and from fits to the result, once nothing is outstanding."""
        if active.waiting or any(owner is active for owner, _, _ in self._running.values()):
            return
        if active.fits is None:
            active.fits = active.trial.fits(self.store)
            self._queue(active, active.fits)
            self._advance(active)
            return
        self._dispatch()
        predictions = active.trial.assemble(active.fits, self.store)
        predictions.save(self.store.trials)
        self._end(active, Outcome(active.trial.model, "trained", predictions))

    def _enforce_timeout(self) -> None:
        for key, (active, job, started) in list(self._running.items()):
            if key in self._running and time.monotonic() - started >= self.timeout:
                error = f"one fit took over {self.timeout:g} s. Raise `timeout` if it needs more."
                self._end(active, Outcome(job.model, "failed", error=error))

    def _end(self, active: _Active, outcome: Outcome) -> None:
        for key in [key for key, (owner, _, _) in self._running.items() if owner is active]:
            self.engine.cancel(key)
            del self._running[key]
        self._active.remove(active)
        self.progress.end(outcome.model.name, outcome.status)
        self._ended.append(outcome)
