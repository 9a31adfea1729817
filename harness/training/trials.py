"""A trial: one model on every split, and the jobs that it takes."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from harness.base.environment import versions
from harness.base.files import digest
from harness.base.fingerprint import fingerprint
from harness.project.store import Store
from harness.specs import Model
from harness.task.folds import Split
from harness.training.estimators import with_settings
from harness.training.inputs import Inputs
from harness.training.jobs import Fit, Groundwork, Job
from harness.training.predictions import Predictions

# Rows that the pilots should hold out between them for a steady round count.
PILOT_ROWS = 3000
MAX_PILOTS = 2
ROUNDS_WITHOUT_PILOT = 50


@dataclass(frozen=True, eq=False)
class Trial:
    """An estimator with a `trace` method and `rounds=None` first gets one round count for all folds."""

    model: Model
    inputs: Inputs
    groundwork: Groundwork
    plan: str
    splits: list[Split]
    refit: Split | None = None
    members: tuple[str, ...] = ()
    refit_share: float = 1.0  # of the test predictions; the fold models have the rest
    pilot_splits: list[Split] | None = None  # by default `splits`

    @cached_property
    def _model_key(self) -> str:
        model = self.model
        libraries = [versions(module.partition(".")[0]) for module in model.requires]
        estimator = fingerprint(model.estimator, model.fold_settings, salt=self.groundwork.salt)
        return digest(model.name, estimator, model.seed, libraries, self.inputs.key, self.groundwork.key)

    @cached_property
    def key(self) -> str:
        splits = [(split.key, split.repeat) for split in self.splits]
        return digest(self._model_key, self.plan, splits, self.refit and (self.refit.key, self.refit_share))

    @property
    def _targets(self) -> range:
        return range(len(self.groundwork.task.targets))

    def _job(self, split: Split, target: int, pilot: int | None = None, rounds: int | None = None) -> Job:
        key = digest(self._model_key, split.key, split.repeat, target, pilot, rounds)
        model = self.model
        if model.fold_settings:
            settings = model.fold_settings[self.splits.index(split) if split is not self.refit else -1]
            model = replace(model, estimator=with_settings(model.estimator, settings))
        return Job(key, model, self.inputs, split, target, pilot, rounds)

    @cached_property
    def pilots(self) -> list[Job]:
        estimator = self.model.estimator
        splits = self.pilot_splits or self.splits
        if not hasattr(estimator, "trace") or estimator.rounds is not None or self.model.fold_settings:
            return []
        if self.groundwork.scheme.cv.backtested:  # any later one has targets from after an origin
            return [self._job(splits[0], target, pilot=0) for target in self._targets]
        if self.groundwork.scheme.times is not None:  # the last fold is the most like the test set
            return [self._job(splits[-1], target, pilot=0) for target in self._targets]
        count = int(np.clip(round(PILOT_ROWS * 5 / len(splits[0].train)), 1, MAX_PILOTS))
        return [self._job(splits[p % len(splits)], t, pilot=p) for t in self._targets for p in range(count)]

    def fits(self, store: Store) -> list[Job]:
        """Once the pilots are done."""
        rounds = [self.rounds(target, store) for target in self._targets]
        splits = [*filter(None, [self.refit]), *self.splits]
        return [self._job(split, t, rounds=rounds[t]) for t in self._targets for split in splits]

    def rounds(self, target: int, store: Store) -> int | None:
        if not self.pilots:
            return None
        traces = [Fit.load(store, job.key).values for job in self.pilots if job.target == target]
        traces = [trace for trace in traces if len(trace)]
        if not traces:
            return ROUNDS_WITHOUT_PILOT
        longest = max(map(len, traces))
        padded = [np.pad(trace, (0, longest - len(trace)), mode="edge") for trace in traces]
        return int(np.argmin(np.sum(padded, axis=0))) + 1

    def assemble(self, fits: list[Job], store: Store) -> Predictions:
        task = self.groundwork.task
        test_rows = len(self.groundwork.test)
        oof = np.full((self.splits[-1].repeat + 1, len(self.groundwork.labels.y), len(task.outputs)), np.nan)
        test = np.zeros((test_rows, len(task.outputs)))
        seconds = sum(Fit.load(store, job.key).seconds for job in self.pilots)
        fold_models = []
        test_models = []
        pickles: set[str] = set()
        for target, own_oof, own_test in zip(
            self._targets, task.by_target(oof), task.by_target(test), strict=True
        ):
            jobs = [job for job in fits if job.target == target]
            folds = jobs[-len(self.splits) :]
            refit_share = self.refit_share if self.refit else 0
            shares = dict.fromkeys((job.key for job in folds), (1 - refit_share) / len(folds))
            if self.refit:
                shares[jobs[0].key] = refit_share
            for job in jobs:
                fit = Fit.load(store, job.key)
                own_oof[job.split.repeat, job.split.valid] = fit.values[:-test_rows]
                own_test += fit.values[-test_rows:] * shares[job.key]
                seconds += fit.seconds
                pickles.update(fit.pickles)
            fold_models.append([job.key for job in folds])
            test_models.append({key: share for key, share in shares.items() if share})
        return Predictions(
            key=self.key,
            name=self.model.name,
            plan=self.plan,
            oof=oof,
            test=test,
            seconds=seconds,
            fold_models=fold_models,
            test_models=test_models,
            members=list(self.members),
            pickles=sorted(pickles),
            columns=self.inputs.needed,
        )
