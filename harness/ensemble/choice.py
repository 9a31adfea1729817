"""Choosing an ensembler and the finishes after it, each scored on rows that it was not fitted on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from harness.ensemble.combining import Combination
from harness.ensemble.finishing import MAX_ROWS, Finishing
from harness.ensemble.judge import Judge
from harness.ensemble.noise import STANDARD_ERRORS, noise_over_constant, standard_error
from harness.specs import Ensembler, Finish
from harness.task.task import Labels
from harness.training.predictions import Predictions

BLEND = "blend"  # the ensembler to beat, whose weights also say what each model is worth


@dataclass(frozen=True)
class Methods:
    """The ways to ensemble and to finish that a run tries, in order."""

    ensemblers: Sequence[Ensembler]
    finishes: Sequence[Finish] = ()
    named: str | None = None  # the ensembler to keep, whatever it scores


@dataclass(frozen=True)
class Fit:
    """An ensembler and its finishes, fitted on the out-of-fold predictions of `rows`."""

    rows: np.ndarray
    combination: Combination
    finishing: Finishing


@dataclass(frozen=True)
class Candidate:
    """One way to the final prediction, with its score on rows that it was not fitted on."""

    name: str
    members: list[Predictions]
    submitted: Fit  # for the test rows
    folds: list[Fit]  # for each second-level split, fitted on its training rows
    outputs: np.ndarray  # for the validated rows, each combined by its split's fit
    finished: list[np.ndarray]  # the same, as scored
    score: float

    @property
    def weights_by_key(self) -> dict[str, float]:
        """The submitted weights, by trial key."""
        weights = self.submitted.combination.weights
        return {member.key: float(weight) for member, weight in zip(self.members, weights, strict=True)}

    @cached_property
    def test(self) -> np.ndarray:
        """The outputs for the test rows, before any finish."""
        return self.submitted.combination.of(lambda position: self.members[position].test)


@dataclass(frozen=True)
class Ensemble(Candidate):
    """The candidate that was kept."""

    scores: dict[str, float]  # of every candidate
    blend_weights: dict[str, float]  # by trial key
    notes: list[str]


def choose(
    judge: Judge, models: list[Predictions], stackers: list[Predictions], methods: Methods
) -> Ensemble:
    """The blend, unless a rival beats it or another is named; then the finishes that help."""
    candidates: dict[str, Candidate] = {}
    for ensembler in methods.ensemblers:
        members = stackers if ensembler.stacked else models
        nothing_to_weigh = len(models) == 1 and not ensembler.stacked and ensembler.combine is None
        if members and not (candidates and nothing_to_weigh):
            candidates[ensembler.name] = _combined(judge, ensembler, members)
    scores = {name: each.score for name, each in candidates.items()}
    blend_weights = candidates[BLEND].weights_by_key if BLEND in candidates else {}
    notes = []
    if methods.named in candidates:
        kept = candidates[methods.named]
    else:
        usual = candidates.get(BLEND) or next(iter(candidates.values()))
        winners = [each for each in candidates.values() if each is not usual and _beats(judge, each, usual)]
        kept = min(winners, key=lambda each: _loss(judge, each), default=usual)
        notes = _passed_over(judge, kept, scores)
    for finish in methods.finishes:
        rival = _finished(judge, kept, finish)
        if rival.name != kept.name:
            scores[rival.name] = rival.score
        if finish.always or judge.task.loss(rival.score) < judge.task.loss(kept.score):
            kept = rival
    return Ensemble(**vars(kept), scores=scores, blend_weights=blend_weights, notes=notes)


def _passed_over(judge: Judge, kept: Candidate, scores: dict[str, float]) -> list[str]:
    top = min(scores, key=lambda name: judge.task.loss(scores[name]))
    if judge.task.loss(scores[top]) < judge.task.loss(kept.score):
        return [f"Kept {kept.name}: the lead of {top} could be luck. `[ensemble] method` forces the choice."]
    return []


def _beats(judge: Judge, rival: Candidate, usual: Candidate) -> bool:
    """By three standard errors while the rival's gain over the constant could be luck, and else by one.

    Without a margin, the best of several scores flatters, and most of all where the models know little.
    A stack that has learnt something needs none: it draws on every model, so it is no lucky pick.
    """
    gain = _loss(judge, usual) - _loss(judge, rival)
    if not gain > 0:
        return False
    gains = []
    for split in judge.plan.second_level:
        if len(split.train):
            positions = judge.positions(split.valid)
            before = judge.loss(usual.outputs[positions], split.valid)
            gains.append(before - judge.loss(rival.outputs[positions], split.valid))
    error = standard_error(gains)
    is_stack = bool(rival.members[0].members)
    margin = 0 if is_stack else error
    return gain > STANDARD_ERRORS * error or (gain > margin and _beats_constant(judge, rival))


def _beats_constant(judge: Judge, candidate: Candidate) -> bool:
    gain = judge.task.loss(judge.constant_score()) - judge.task.loss(candidate.score)
    return gain > STANDARD_ERRORS * noise_over_constant(judge, candidate.finished, gain)


def _loss(judge: Judge, candidate: Candidate) -> float:
    if judge.task.decides:
        return judge.loss(candidate.outputs, judge.plan.validated)
    return judge.task.loss(candidate.score)


def _combined(judge: Judge, ensembler: Ensembler, members: list[Predictions]) -> Candidate:
    plan = judge.plan

    def fit(rows: np.ndarray) -> Fit:
        return Fit(rows, Combination.fit(ensembler, judge, members, rows), Finishing())

    folds = [fit(split.train) for split in plan.second_level]
    outputs = np.empty((len(plan.validated), len(judge.task.outputs)))
    for split, fold in zip(plan.second_level, folds, strict=True):
        outputs[judge.positions(split.valid)] = fold.combination.out_of_fold(members, split.valid)
    finished = judge.task.finish_all(outputs)
    if plan.scheme.times is not None or any(len(fold.rows) for fold in folds):
        submitted = fit(plan.validated)
    else:  # what was scored had no rows to be fitted on, and so that is submitted
        submitted = replace(folds[0], rows=plan.validated)
    return Candidate(
        name=ensembler.name,
        members=members,
        submitted=submitted,
        folds=folds,
        outputs=outputs,
        finished=finished,
        score=judge.score(finished),
    )


def _finished(judge: Judge, candidate: Candidate, finish: Finish) -> Candidate:
    """`candidate` followed by `finish`. One that is always applied is named only if it changes a row."""
    folds = [_extended(judge, candidate, fold, finish) for fold in candidate.folds]
    finished = [part.copy() for part in candidate.finished]
    for split, fold in zip(judge.plan.second_level, folds, strict=True):
        positions = judge.positions(split.valid)
        parts = fold.finishing.finished(judge.task, candidate.outputs[positions])
        for whole, part in zip(finished, parts, strict=True):
            whole[positions] = part
    rival = replace(
        candidate, submitted=_extended(judge, candidate, candidate.submitted, finish), folds=folds
    )
    if finish.always and all(map(np.array_equal, finished, candidate.finished)):
        return rival
    return replace(
        rival, name=f"{candidate.name}, {finish.name}", finished=finished, score=judge.score(finished)
    )


def _extended(judge: Judge, candidate: Candidate, fit: Fit, finish: Finish) -> Fit:
    """`fit` followed by `finish`, which is left out if it has a `fit` and there is no row for that."""
    if finish.fit is None:
        return replace(fit, finishing=fit.finishing.then(finish))
    if not len(fit.rows):
        return fit
    sample = fit.rows[:: -(-len(fit.rows) // MAX_ROWS)]
    finishing = fit.finishing.then_fit(
        finish,
        judge.task,
        labels=judge.labels.take(sample),
        outputs=fit.combination.out_of_fold(candidate.members, sample),
        extremes=_extremes(judge, fit.rows),
    )
    return replace(fit, finishing=finishing)


def _extremes(judge: Judge, rows: np.ndarray) -> Labels:
    """Each target's lowest and highest label, over `rows` and the training rows that no fold scores."""
    seen = np.zeros(len(judge.labels.y), bool)
    seen[judge.plan.everything.train] = True
    seen[judge.plan.validated] = False
    seen[rows] = True
    y = judge.labels.y[seen]
    return Labels(np.array([y.min(axis=0), y.max(axis=0)]))
