"""What the store still holds of one run. Each part is read when first asked for, or says that it is gone."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from harness.base.errors import HarnessError
from harness.base.files import is_whole, read_json
from harness.ensemble.finishing import Finishing
from harness.ensemble.objective import Objective
from harness.features.past import Past
from harness.frames.loading import read_columns
from harness.frames.sampling import pick, read_rows_at
from harness.pipeline.predictor import Predictor, predictor_key
from harness.project.config import Config
from harness.project.records import ModelResult, Run
from harness.project.store import Store
from harness.reading.dataset import Dataset
from harness.specs import Metric
from harness.task.folds import UNUSED, Split
from harness.task.task import Labels, TargetColumn, Task
from harness.training.jobs import load_pickle
from harness.training.predictions import Predictions

SCORED_SAMPLE = 50_000


@dataclass(frozen=True)
class RowLosses:
    """The loss that the blend minimises, row by row and without weights."""

    _task: Task

    def of(self, outputs: np.ndarray, y: np.ndarray) -> np.ndarray:
        objective = Objective(self._task, Labels(y))
        return objective.losses(objective.terms(outputs)).reshape(y.shape[1], -1).mean(axis=0)

    def errors(self, outputs: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Residuals, one target after another; for several classes, what the true class lacks of 1."""
        if self._task.kind == "multiclass":
            return 1 - Objective(self._task, Labels(y)).terms(outputs)
        return (outputs - y).T.ravel()

    @property
    def name(self) -> str:
        if self._task.classifies:
            return "log loss"
        size = "squared" if self._task.metric.objective == "squared" else "absolute"
        return f"{size} {'log ' * self._task.metric.log_scale}error"


@dataclass(frozen=True)
class StoredRun:
    store: Store
    run: Run
    _trials: dict[str, Predictions] = field(default_factory=dict)

    @cached_property
    def config(self) -> Config:
        return Config.model_validate(self.run.config)

    @cached_property
    def dataset(self) -> Dataset:
        dataset = Dataset.load(self.store.datasets / self.run.keys["dataset"])
        if dataset is None:
            raise HarnessError("The run's data is no longer in the cache.")
        return dataset

    @cached_property
    def predictor(self) -> Predictor:
        return load_pickle(self.store, predictor_key(self.run.run)).relocated(self.store)

    @cached_property
    def past(self) -> Past:
        """A forecast's history."""
        return load_pickle(self.store, str(self.predictor.past))

    @cached_property
    def _plan(self) -> Path:
        directory = self.store.plans / self.run.keys["plan"]
        if not all(is_whole(directory / name) for name in ("plan.json", "rows.parquet")):
            raise HarnessError("The run's folds and labels are no longer stored.")
        return directory

    @cached_property
    def task(self) -> Task:
        """Without the models, the plan still names the targets. The report never calls the metric."""
        try:
            return self.predictor.task
        except HarnessError:
            plan = read_json(self._plan / "plan.json")
        targets = tuple(TargetColumn(t["name"], t["kind"], tuple(t["classes"])) for t in plan["targets"])
        better = self.run.greater_is_better
        log_scale = plan["log_scale"]
        return Task(Metric(self.run.metric, float, greater_is_better=better, log_scale=log_scale), targets)

    @cached_property
    def finishing(self) -> Finishing:
        """The submitted finishes; none once the models are gone."""
        try:
            return self.predictor.finishing
        except HarnessError:
            return Finishing()

    @cached_property
    def y(self) -> np.ndarray:
        """Labelled row x target, on the outputs' scale."""
        return np.column_stack(self._plan_columns("target", len(self.task.targets)))

    @cached_property
    def splits(self) -> list[Split]:
        """Those of the first repeat."""
        return [Split(roles) for roles in self._plan_columns("split", self.fold_count)]

    @cached_property
    def fold_count(self) -> int:
        return read_json(self._plan / "plan.json")["repeats"].count(0)

    def _plan_columns(self, prefix: str, count: int) -> list[np.ndarray]:
        names = [f"{prefix}{position}" for position in range(count)]
        return [values.to_numpy() for values in read_columns([self._plan / "rows.parquet"], names).values()]

    def ids(self, rows: np.ndarray) -> pd.Series:
        return read_rows_at([self._plan / "rows.parquet"], rows, ["id"])["id"]

    @cached_property
    def used(self) -> np.ndarray:
        """The row keys that some fold trains on or scores."""
        return np.flatnonzero(np.logical_or.reduce([split.roles != UNUSED for split in self.splits]))

    @cached_property
    def outputs(self) -> np.ndarray:
        """The ensemble's, by row key; NaN for a row that was not validated."""
        return self._load(self.run.keys.get("ensemble")).mean_oof

    @cached_property
    def test_outputs(self) -> np.ndarray:
        """The ensemble's, for the test rows."""
        return self._load(self.run.keys.get("ensemble")).test

    @cached_property
    def validated(self) -> np.ndarray:
        return np.flatnonzero(np.isfinite(self.outputs[:, 0]))

    @cached_property
    def scored(self) -> np.ndarray:
        """The validated rows, or a sample of them."""
        return pick(self.validated, SCORED_SAMPLE)

    @cached_property
    def loss(self) -> RowLosses:
        return RowLosses(self.task)

    @cached_property
    def row_losses(self) -> np.ndarray:
        """The ensemble's, by row key; NaN for a row that was not validated."""
        losses = np.full(len(self.y), np.nan)
        losses[self.validated] = self.loss.of(self.outputs[self.validated], self.y[self.validated])
        return losses

    def trial(self, key: str | None) -> Predictions:
        """A trial whose `oof` holds only the `scored` rows, so that many fit in memory."""
        key = str(key)
        if key not in self._trials:
            whole = self._with_current_models(self._load(key))
            self._trials[key] = replace(
                whole, oof=whole.mean_oof[None, self.scored], test=whole.test[:0].copy()
            )
        return self._trials[key]

    def _with_current_models(self, trial: Predictions) -> Predictions:
        """After a refit, the predictor has other models than those that the trial names."""
        with suppress(HarnessError):
            for part in self.predictor.parts or [self.predictor]:
                member = part.members.get(trial.key)
                if member is not None and member.models:
                    return replace(trial, test_models=member.models, fold_models=member.fold_models)
        return trial

    def _load(self, key: str | None) -> Predictions:
        if key is None or (predictions := Predictions.load(self.store.trials, key)) is None:
            raise HarnessError("The run's predictions are no longer stored.")
        return predictions

    @cached_property
    def ranked_models(self) -> list[ModelResult]:
        """Those that were scored, by weight and then by score."""
        sign = -1 if self.run.greater_is_better else 1
        scored = [model for model in self.run.models if model.trial and model.cv_score is not None]
        return sorted(scored, key=lambda model: (-model.weight, sign * (model.cv_score or 0)))

    def natural(self, values: np.ndarray) -> np.ndarray:
        """A quantity's outputs in its own unit."""
        return np.expm1(np.minimum(values, 700)) if self.task.metric.log_scale else values


def rows_in_words(shown: int, total: int, noun: str) -> str:
    return f"all {total:,} {noun}" if shown >= total else f"a random {shown:,} of the {total:,} {noun}"
