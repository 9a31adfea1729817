"""Choosing among the best model, a blend and a stack, each scored on rows that it was not fitted on."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from harness.ensemble.blend import ROUNDS, Objective, mixed
from harness.ensemble.rules import tune_rules
from harness.task.folds import Plan
from harness.task.task import Labels, Rule, Task
from harness.training.predictions import Predictions


@dataclass(frozen=True)
class Judge:
    """Scores on the plan's validated rows."""

    task: Task
    labels: Labels
    plan: Plan
    _scores: dict[str, tuple[float, np.ndarray]] = field(default_factory=dict)

    def score(self, finished: Sequence[np.ndarray]) -> float:
        """`finished` holds each target's predictions for the validated rows."""
        every_row = len(self.plan.validated) == len(self.labels.y)
        return self.task.score(self.labels if every_row else self.labels.take(self.plan.validated), finished)

    def fold_scores(self, finished: Sequence[np.ndarray]) -> np.ndarray:
        scores = []
        for split in self.plan.second_level:
            positions = np.searchsorted(self.plan.validated, split.valid)
            scores.append(
                self.task.score(self.labels.take(split.valid), [part[positions] for part in finished])
            )
        return np.array(scores)

    def spread(self, finished: Sequence[np.ndarray]) -> float | None:
        return _spread(self.fold_scores(finished))

    def finished(self, predictions: Predictions) -> list[np.ndarray]:
        return self.task.finish_all(predictions.mean_oof[self.plan.validated])

    def _scored(self, predictions: Predictions) -> tuple[float, np.ndarray]:
        if predictions.key not in self._scores:
            finished = self.finished(predictions)
            self._scores[predictions.key] = self.score(finished), self.fold_scores(finished)
        return self._scores[predictions.key]

    def summary(self, predictions: Predictions) -> tuple[float, float | None]:
        """A model's score and its spread over the folds, with plain thresholds."""
        score, by_fold = self._scored(predictions)
        return score, _spread(by_fold)

    def best(self, members: list[Predictions], rows: np.ndarray) -> np.ndarray | None:
        """All weight on the member that scores best on the folds within `rows`, if the metric can tell."""
        if self.task.decides:
            return None
        scores = np.array([self._scored(member)[1] for member in members])
        within = np.isin([split.valid[0] for split in self.plan.second_level], rows)
        if not (within := within & np.isfinite(scores).all(axis=0)).any():
            return None
        return np.eye(len(members))[
            np.argmin([self.task.loss(mean) for mean in scores[:, within].mean(axis=1)])
        ]

    def loss(self, outputs: np.ndarray, rows: np.ndarray) -> float:
        """What to choose by: the metric or, if that moves in noisy steps, the loss that models minimise."""
        if self.task.decides:
            return Objective(self.task, self.labels, []).loss(outputs, rows)
        return self.task.loss(self.task.score(self.labels.take(rows), self.task.finish_all(outputs)))

    def constant_outputs(self) -> np.ndarray:
        """The one row of outputs that serves best for all rows."""
        task, labels = self.task, self.labels.take(self.plan.pool)
        outputs = []
        for position, (target, y) in enumerate(zip(task.targets, labels.y.T, strict=True)):
            weights = task.fit_weights(labels, position)
            if target.kind == "multiclass":
                shares = np.bincount(y.astype(int), weights, len(target.classes))
                outputs.extend(shares / shares.sum())
            elif target.classifies or task.metric.objective == "squared":
                outputs.append(np.average(y, weights=weights))
            else:
                outputs.append(np.quantile(y, 0.5, weights=weights, method="inverted_cdf"))
        return np.array(outputs)

    def constant_score(self) -> float:
        rows = len(self.plan.validated)
        options = [self.task.finish_all(np.tile(self.constant_outputs(), (rows, 1)))]
        if self.task.metric.needs == "label" and self.task.kind == "binary":  # F1 prefers always saying yes
            options.append([np.ones(rows, int)] * len(self.task.targets))
        return min(map(self.score, options), key=self.task.loss)


def _spread(scores: np.ndarray) -> float | None:
    return float(np.std(defined, ddof=1)) if len(defined := scores[np.isfinite(scores)]) > 1 else None


@dataclass(frozen=True)
class Candidate:
    name: str
    members: list[Predictions]
    weights: np.ndarray  # fitted on all validated rows, for the test rows
    fold_weights: list[np.ndarray]  # for each second-level split, fitted on its training rows
    outputs: np.ndarray  # for the validated rows, each mixed by its split's weights
    score: float
    loss: float  # what candidates are compared on


@dataclass(frozen=True)
class Ensemble:
    name: str
    members: list[Predictions]
    weights: np.ndarray
    rules: list[Rule]
    outputs: np.ndarray  # for the validated rows
    finished: list[np.ndarray]  # the same, as scored
    scores: dict[str, float]  # of every candidate
    blend_weights: dict[str, float]  # by trial key, whichever candidate was kept

    @property
    def score(self) -> float:
        return self.scores[self.name]

    @property
    def weights_by_key(self) -> dict[str, float]:
        return {member.key: float(weight) for member, weight in zip(self.members, self.weights, strict=True)}

    @property
    def test(self) -> np.ndarray:
        return mixed([member.test for member in self.members], self.weights)


def candidate(judge: Judge, name: str, members: list[Predictions], rounds: int = ROUNDS) -> Candidate:
    task, plan = judge.task, judge.plan
    oofs = [member.mean_oof for member in members]
    objective = Objective(task, judge.labels, oofs)

    def weigh(rows: np.ndarray) -> np.ndarray:
        best = judge.best(members, rows) if rounds == 1 and len(rows) else None
        return objective.weights(rows, rounds) if best is None else best

    outputs = np.empty((len(plan.validated), len(task.outputs)))
    fold_weights = []
    for split in plan.second_level:
        fold_weights.append(weigh(split.train))
        outputs[np.searchsorted(plan.validated, split.valid)] = mixed(oofs, fold_weights[-1], split.valid)
    score = judge.score(task.finish_all(outputs))
    loss = judge.loss(outputs, plan.validated) if task.decides else task.loss(score)
    # Where no split had rows to fit weights on, what was scored is the plain mean, and so that is submitted.
    weights = weigh(plan.validated) if any(len(s.train) for s in plan.second_level) else fold_weights[0]
    return Candidate(name, members, weights, fold_weights, outputs, score, loss)


def choose(judge: Judge, models: list[Predictions], stackers: list[Predictions], method: str) -> Ensemble:
    """The simplest candidate that is not beaten, or the one that `method` names."""
    candidates = [candidate(judge, "best", models, rounds=1)]
    if len(models) > 1:
        candidates.append(candidate(judge, "blend", models))
    if stackers:
        candidates.append(candidate(judge, "stack", stackers))
    kept = candidates[0]
    for rival in candidates[1:]:
        if method == rival.name or (method not in ("best", kept.name) and rival.loss < kept.loss):
            kept = rival
    return _with_rules(judge, kept, candidates)


def _with_rules(judge: Judge, kept: Candidate, candidates: list[Candidate]) -> Ensemble:
    """Tuned thresholds or cut points, if they beat the plain ones on rows that did not tune them."""
    task, plan, labels = judge.task, judge.plan, judge.labels
    scores = {each.name: each.score for each in candidates}
    name, finished = kept.name, task.finish_all(kept.outputs)
    rules: list[Rule] = [None] * len(task.targets)
    if task.metric.needs in ("label", "ordinal"):
        oofs, tuned = [member.mean_oof for member in kept.members], [part.copy() for part in finished]
        for split, weights in zip(plan.second_level, kept.fold_weights, strict=True):
            fold_rules = tune_rules(task, labels.take(split.train), mixed(oofs, weights, split.train))
            positions = np.searchsorted(plan.validated, split.valid)
            for whole, part in zip(tuned, task.finish_all(kept.outputs[positions], fold_rules), strict=True):
                whole[positions] = part
        tuned_name = f"{kept.name}, tuned {'threshold' if task.kind == 'binary' else 'cuts'}"
        scores[tuned_name] = judge.score(tuned)
        if task.loss(scores[tuned_name]) < task.loss(kept.score):
            name, finished = tuned_name, tuned
            rules = tune_rules(task, labels.take(plan.validated), mixed(oofs, kept.weights, plan.validated))
    blends = (zip(each.members, each.weights, strict=True) for each in candidates if each.name == "blend")
    blend = {member.key: float(weight) for pairs in blends for member, weight in pairs}
    return Ensemble(name, kept.members, kept.weights, rules, kept.outputs, finished, scores, blend)
