"""Searching a model's space, with a score that the search has not flattered.

Each fold gets the settings that did best on the other folds, among those whose pruning it had no part in.
The tuned model is those fold models, so no fold's score chose its own settings.
"""

import math
import time
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import optuna
from optuna.storages.journal import JournalStorage
from optuna.trial import FrozenTrial, TrialState

from harness.base.display import Displayable, Grid
from harness.base.errors import HarnessError, InputError
from harness.base.files import digest
from harness.base.fingerprint import fingerprint
from harness.experiment.experiment import Experiment, open_experiment
from harness.experiment.lineup import chosen_models
from harness.experiment.registry import chosen
from harness.experiment.request import Request
from harness.pipeline.train import train_and_publish
from harness.project.options import Options
from harness.project.records import Run
from harness.specs import Model
from harness.task.folds import Split
from harness.training import spaces
from harness.training.journal import opened_journal
from harness.training.trainer import Outcome, Trainer
from harness.training.trials import Trial
from harness.training.tuned import resolved, save_tuned

PRUNING_FOLDS = 2
SETTLED = (TrialState.COMPLETE, TrialState.PRUNED)


@dataclass(frozen=True)
class Tuning(Displayable):
    model: str
    settings: dict[str, Any]  # the best over all folds: what a refit uses
    completed: int
    pruned: int
    run: Run

    def to_dict(self) -> dict[str, Any]:
        tuning = {
            "model": self.model,
            "settings": self.settings,
            "completed": self.completed,
            "pruned": self.pruned,
        }
        return self.run.to_dict() | {"tuning": tuning}

    def grid(self) -> Grid:
        grid = self.run.grid()
        lines = [f"Tried {self.completed} settings of {self.model} in full and pruned {self.pruned}."]
        lines.append("Best over all folds: " + ", ".join(f"{k}={v!r}" for k, v in self.settings.items()))
        return replace(grid, footer=lines + grid.footer)


def tune(
    name: str,
    model: str,
    *,
    trials: int = 30,
    grid: bool = False,
    seconds: float | None = None,
    workspace: Path | str | None = None,
    **options: Any,
) -> Tuning:
    """Search until the study has `trials` settings, or the whole `grid`; then run with the tuned model.

    A second call carries on with the study. `seconds` ends the search early; `options` are those of `run`.
    """
    deadline = math.inf if seconds is None else time.monotonic() + seconds
    with open_experiment(Request.of(name, Options(workspace=workspace, **options))) as experiment:
        _ = experiment.template
        (base,) = chosen(experiment.models, [model], "model")
        _require_tunable(experiment, base)
        with (
            opened_journal(_journal_file(experiment, base, grid)) as storage,
            experiment.trainer() as trainer,
        ):
            search = _Search(experiment, base, grid, storage)
            search.run(trainer, trials, deadline)
            points = search.winners()
            completed, pruned = (len(search.study.get_trials(False, [state])) for state in SETTLED)
            save_tuned(experiment.store, experiment.plan_key, experiment.task.metric.name, base, points)
            models, stackers = chosen_models(experiment, also=[model, f"{model}_tuned"])
            run = train_and_publish(experiment, trainer, list(map(experiment.trial, models)), stackers)
    return Tuning(
        model=model, settings=resolved(base, points[-1]), completed=completed, pruned=pruned, run=run
    )


def _first_repeat(experiment: Experiment) -> list[Split]:
    return [split for split in experiment.plan.splits if split.repeat == 0]


def _require_tunable(experiment: Experiment, model: Model) -> None:
    if not model.space or model.stacker:
        raise InputError(f"The model {model.name!r} has nothing to tune. Give it a `space` in its plugin.")
    if len(_first_repeat(experiment)) <= PRUNING_FOLDS:
        raise InputError(
            "Tuning scores each fold with settings chosen on the others, so [cv] needs 3 folds or more."
        )
    experiment.engine.admit(experiment.task, [], [model])


@dataclass
class _Attempt:
    suggestion: optuna.Trial
    model: Model
    order: list[int]  # the folds, starting from a different one each time
    trial: Trial | None = None


def _journal_file(experiment: Experiment, model: Model, grid: bool) -> Path:
    """A search holds for one model on one table and its folds, and for one metric."""
    metric = fingerprint(experiment.task.metric, salt=experiment.groundwork.salt)
    key = digest(experiment.trial(model).key, repr(dict(model.space)), grid, metric)
    return experiment.store.tuned / f"{key}.log"


class _Search:
    def __init__(self, experiment: Experiment, model: Model, grid: bool, storage: JournalStorage) -> None:
        self.experiment = experiment
        self.model = model
        self.grid = grid
        self.splits = _first_repeat(experiment)
        pruner = optuna.pruners.NopPruner() if grid else optuna.pruners.MedianPruner(len(self.splits))
        self.study = spaces.new_study(storage=storage, study_name="study", pruner=pruner, load_if_exists=True)
        self.study.sampler = optuna.samplers.TPESampler(
            seed=experiment.config.cv.seed + len(self.study.trials)
        )
        self.attempts: dict[str, _Attempt] = {}
        self.errors: list[str] = []

    def run(self, trainer: Trainer, wanted: int, deadline: float) -> None:
        (base,) = trainer.train([self.experiment.trial(self.model, self.splits)])
        if base.predictions is None:
            raise HarnessError(f"{self.model.name} fails before any tuning: {base.error}")
        self.reference = self._losses(base, list(range(len(self.splits))))
        left = self._enqueue(wanted)
        while time.monotonic() < deadline and (left > 0 or trainer.busy):
            if left > 0 and trainer.hungry and len(self.attempts) <= trainer.engine.slots:
                left -= 1
                self._begin(trainer)
                continue
            for outcome in trainer.step(deadline):
                self._judge(trainer, outcome)
        trainer.stop()

    def _enqueue(self, wanted: int) -> int:
        """Queue the grid, or what an earlier search left unfinished; returns how many settings are to try."""
        settled = [each.params for each in self.study.get_trials(False, SETTLED)]
        unfinished = self.study.get_trials(False, [TrialState.RUNNING])
        for each in unfinished:
            self.study.tell(each.number, state=TrialState.FAIL)
        queued = [
            each.system_attrs["fixed_params"] for each in self.study.get_trials(False, [TrialState.WAITING])
        ]
        points = spaces.grid_points(self.model) if self.grid else [each.params for each in unfinished]
        points = [point for point in points if point not in settled]
        for point in points:
            if point not in queued:
                self.study.enqueue_trial(point)
        return len(points) if self.grid else wanted - len(settled)

    def _begin(self, trainer: Trainer) -> None:
        with warnings.catch_warnings(action="ignore"):
            suggestion = spaces.suggestion(self.study, self.model)
        name = f"{self.model.name}@{digest(suggestion.params)[:6]}"
        model = spaces.at_point(self.model, suggestion.params, name)
        if model.name in self.attempts:  # a small space offers a point twice
            self.study.tell(suggestion, state=TrialState.PRUNED)
            return
        order = np.roll(np.arange(len(self.splits)), -suggestion.number).tolist()
        self.attempts[model.name] = attempt = _Attempt(suggestion, model, order)
        self._extend(trainer, attempt, len(order) if self.grid else 1)

    def _extend(self, trainer: Trainer, attempt: _Attempt, folds: int) -> None:
        splits = [self.splits[fold] for fold in attempt.order[:folds]]
        attempt.trial = replace(self.experiment.trial(attempt.model, splits), refit=None)
        trainer.add(attempt.trial)

    def _losses(self, outcome: Outcome, folds: list[int]) -> dict[int, float]:
        assert outcome.predictions is not None
        oof = outcome.predictions.mean_oof
        judge = self.experiment.judge
        losses = {fold: judge.loss(oof[self.splits[fold].valid], self.splits[fold].valid) for fold in folds}
        return {fold: loss if np.isfinite(loss) else 0.0 for fold, loss in losses.items()}

    def _judge(self, trainer: Trainer, outcome: Outcome) -> None:
        attempt = self.attempts[outcome.model.name]
        suggestion = attempt.suggestion
        trial = attempt.trial
        assert trial is not None
        if outcome.predictions is None:
            self.errors.append(str(outcome.error))
            self.study.tell(suggestion, state=TrialState.FAIL)
        else:
            done = len(trial.splits)
            losses = self._losses(outcome, attempt.order[:done])
            # Against the untuned model, so that different folds compare.
            excess = float(np.mean([loss - self.reference[fold] for fold, loss in losses.items()]))
            if done < len(self.splits):
                suggestion.report(excess, done)
                if not suggestion.should_prune():
                    return self._extend(
                        trainer, attempt, done + 1 if done < PRUNING_FOLDS else len(self.splits)
                    )
                self.study.tell(suggestion, state=TrialState.PRUNED)
            else:
                self._complete(attempt, trial, losses, excess)
        del self.attempts[outcome.model.name]

    def _complete(self, attempt: _Attempt, trial: Trial, losses: dict[int, float], excess: float) -> None:
        suggestion = attempt.suggestion
        rounds = [
            trial.rounds(target, self.experiment.store) for target in range(len(self.experiment.task.targets))
        ]
        suggestion.set_user_attr("rounds", int(np.median(rounds)) if trial.pilots else None)  # type: ignore[arg-type]
        suggestion.set_user_attr("losses", [losses[fold] for fold in sorted(losses)])
        prunable = not self.grid and suggestion.number >= len(self.splits)
        suggestion.set_user_attr("gates", attempt.order[:PRUNING_FOLDS] if prunable else [])
        self.study.tell(suggestion, excess)

    def winners(self) -> list[dict[str, Any]]:
        """For each fold the point that the other folds favour, and last the best over all folds.

        A backtest asks only the earlier ones, so the earliest keeps the model's own settings.
        """
        backtested = self.experiment.config.cv.backtested
        complete = self.study.get_trials(False, [TrialState.COMPLETE])
        if not complete:
            raise HarnessError(
                "No setting was tried in full. " + (self.errors[-1] if self.errors else "Allow more time.")
            )

        def best_without(fold: int | None) -> FrozenTrial:
            eligible = [each for each in complete if fold not in each.user_attrs["gates"]] or complete
            asked = [other for other in range(len(self.splits)) if other != fold]
            if backtested:
                asked = asked[:fold]
            return min(eligible, key=lambda each: sum(each.user_attrs["losses"][other] for other in asked))

        best = map(best_without, [*range(len(self.splits)), None])
        points = []
        for fold, each in enumerate(best):
            point = {} if backtested and fold == 0 else dict(each.params)
            if each.user_attrs["rounds"]:
                point["rounds"] = each.user_attrs["rounds"]
            points.append(point)
        return points
