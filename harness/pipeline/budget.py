"""Spending a time budget: the portfolio first, then whatever promises most for its cost."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from harness.base.files import digest
from harness.ensemble.choice import BLEND
from harness.ensemble.combining import Combination
from harness.experiment.experiment import Experiment
from harness.pipeline.publish import publish, trained, withdraw
from harness.pipeline.repeating import folds_per_repeat, repeated_trial
from harness.pipeline.stacking import stack_trials
from harness.project.records import CONSTANT, Run
from harness.specs import Model
from harness.training.predictions import Predictions
from harness.training.spaces import random_point, variant
from harness.training.trainer import Outcome, Trainer
from harness.training.trials import Trial

MAX_REPEATS = 10  # per model
MAX_VARIANTS = 60
UNPROVEN_WEIGHT = 0.03  # the chance given to a model that the blend does not use yet
SLACK_SECONDS = 0.4
STACKING_SHARE = 0.05  # of the budget, kept for the stack until its cost is known


@dataclass(eq=False)
class Member:
    model: Model
    family: "Member | None" = None  # the portfolio's model that it varies
    outcome: Outcome | None = None
    cost: float = math.inf  # seconds for the plan's folds
    weight: float = 0.0
    repeats: int = 0
    variants: int = 0
    running: bool = True


@dataclass(frozen=True)
class Move:
    member: Member
    repeat: bool  # or else a variant
    promise: float
    cost: float


def spend(
    experiment: Experiment, trainer: Trainer, trials: list[Trial], stackers: list[Model], deadline: float
) -> Run:
    return _Spender(experiment, trainer, stackers, deadline).spend(trials)


class _Spender:
    def __init__(
        self, experiment: Experiment, trainer: Trainer, stackers: list[Model], deadline: float
    ) -> None:
        self.experiment = experiment
        self.trainer = trainer
        self.stackers = stackers
        self.deadline = deadline
        self.members: dict[str, Member] = {}
        self.stacks: list[Outcome] = []
        self.run: Run | None = None
        self.earlier_runs = set(experiment.store.run_ids())
        self.published_at = self.publishing = self.blending = 0.0
        self.stacking = STACKING_SHARE * max(0.0, deadline - time.monotonic()) if stackers else 0.0

    def spend(self, trials: list[Trial]) -> Run:
        for trial in trials:
            if trial.model.space:
                self._variant(trial.model, 1)  # a faulty space is refused before the long work
            self.members[trial.model.name] = Member(trial.model)
            self.trainer.add(trial)
        self._take(self.trainer.step(time.monotonic()))
        with self.experiment.store.keeping_latest():
            self._publish()  # a submission exists from here on, if only the constant
        self._work(improve=False)
        self._stack()
        if self._time_left() > self.publishing:
            self._publish()
            self._work(improve=True)
            self._stack()
        if all(member.outcome and member.outcome.status == "failed" for member in self.members.values()):
            self._withdraw()
            return publish(self.experiment, self._outcomes())
        return self._publish()

    def _time_left(self) -> float:
        """Before the work that ends a run has to begin."""
        folds = len(self.experiment.plan.second_level) + 1
        closing = self.publishing + folds * self.blending + self.stacking + SLACK_SECONDS
        return self.deadline - closing - time.monotonic()

    def _work(self, improve: bool) -> None:
        while (left := self._time_left()) > 0:
            if not improve and trained(self._outcomes()):  # what cannot finish makes way for what can
                self.trainer.skip_longer_than(left)
            while (
                improve and self.trainer.hungry and (move := self._best_move(left)) and self._time_left() > 0
            ):
                self._make(move)
                self._take(self.trainer.step(time.monotonic()))
            if not self.trainer.busy:
                break
            self._take(ended := self.trainer.step(time.monotonic() + self._time_left()))
            rested = time.monotonic() - self.published_at > 30 * self.publishing
            if ended and rested and self._time_left() > 10 * self.publishing:
                self._publish()
        self._take(self.trainer.stop())

    def _take(self, outcomes: list[Outcome]) -> None:
        for outcome in outcomes:
            member = self.members[outcome.model.name]
            member.running = False
            if outcome.predictions is not None:
                member.cost = min(member.cost, outcome.predictions.seconds)
                self.experiment.judge.summary(outcome.predictions)
            elif member.outcome is not None or (member.family and outcome.status == "skipped"):
                member.repeats = MAX_REPEATS  # an extra that did not work out: what it had stands
                continue
            member.outcome = outcome
        if outcomes:
            self._weigh()

    def _weigh(self) -> None:
        started = time.monotonic()
        experiment = self.experiment
        scored = [(each, each.outcome.predictions) for each in self.members.values() if each.outcome]
        members = {member: predictions for member, predictions in scored if predictions}
        if members:
            blend = Combination.fit(
                experiment.ensemblers[BLEND], experiment.judge, [*members.values()], experiment.plan.validated
            )
            for member, weight in zip(members, blend.weights, strict=True):
                member.weight = weight
        self.blending = time.monotonic() - started

    def _moves(self) -> Iterator[Move]:
        for member in self.members.values():
            if member.cost == math.inf or member.model.fold_settings:
                continue
            if not member.running and member.repeats < MAX_REPEATS:
                cost = member.cost * folds_per_repeat(self.experiment) / self.experiment.config.cv.folds
                yield Move(member, True, (member.weight + 0.002) / (member.repeats + 1) ** 1.5, cost)
            if member.model.space and member.variants < MAX_VARIANTS:
                weight = sum(each.weight for each in self.members.values() if member in (each, each.family))
                yield Move(
                    member, False, 0.3 * (weight + UNPROVEN_WEIGHT) / (member.variants + 1), member.cost
                )

    def _best_move(self, left: float) -> Move | None:
        """Of those that can finish; else the cheapest, whose fits a larger budget will find stored."""
        moves = list(self._moves())
        feasible = [move for move in moves if move.cost / self.trainer.engine.slots * 1.2 < left]
        if feasible:
            return max(feasible, key=lambda move: move.promise / math.sqrt(move.cost + 0.1))
        return min(moves, key=lambda move: move.cost, default=None)

    def _make(self, move: Move) -> None:
        member = move.member
        if move.repeat:
            member.repeats = member.repeats + 1
            member.running = True
            self.trainer.add(repeated_trial(self.experiment, member.model, member.repeats))
        else:
            member.variants += 1
            model = self._variant(member.model, member.variants)
            self.members[model.name] = Member(model, family=member)
            self.trainer.add(self.experiment.trial(model))

    def _variant(self, model: Model, number: int) -> Model:
        return variant(model, number, random_point(model, number, self.experiment.config.cv.seed))

    def _stack(self) -> None:
        """On the portfolio's models alone: choosing among the variants would use the scored rows."""
        started = time.monotonic()
        members = trained(
            [each.outcome for each in self.members.values() if each.outcome and not each.family]
        )
        deadline = started + self._time_left() + self.stacking + SLACK_SECONDS / 2
        self.stacks = self.trainer.train(stack_trials(self.experiment, self.stackers, members), deadline)
        seconds = sum(each.seconds for each in trained(self.stacks, stackers=True))
        self.stacking = 1.3 * max(time.monotonic() - started, seconds / self.trainer.engine.slots)

    def _outcomes(self) -> list[Outcome]:
        outcomes = [member.outcome for member in self.members.values() if member.outcome]
        current = {each.key for each in trained(outcomes)}
        return outcomes + [
            s for s in self.stacks if not s.predictions or current >= set(s.predictions.members)
        ]

    def _publish(self) -> Run:
        started = time.monotonic()
        outcomes = self._outcomes()
        run = publish(self.experiment, outcomes if trained(outcomes) else [*outcomes, self._constant()])
        if self.run is not None and self.run.run != run.run:
            self._withdraw()
        self.run = run
        self.published_at = time.monotonic()
        self.publishing = self.published_at - started
        return run

    def _withdraw(self) -> None:
        if self.run is not None and self.run.run not in self.earlier_runs:
            withdraw(self.experiment.store, self.run)

    def _constant(self) -> Outcome:
        experiment = self.experiment
        outputs = experiment.judge.constant_outputs()
        oof = np.tile(outputs, (1, len(experiment.labels.y), 1))
        test = np.tile(outputs, (len(experiment.plan.test), 1))
        key = digest("constant", experiment.plan_key, outputs.tolist())
        predictions = Predictions(key, CONSTANT, experiment.plan_key, oof, test)
        predictions.save(experiment.store.trials)
        return Outcome(Model(CONSTANT, None), "trained", predictions)
