"""What the boosters share: their round count, their objective, and the libraries' names for those."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.metaestimators import available_if

from harness import InputError
from harness_plugins.models.loss_model import LossModel, Rows, Weights

LEARNING_RATE = 0.05
PATIENCE = 20
ROUNDS_UNTRACED = 300
# A pilot takes steps up to this long, which finds the round count in a fraction of the rounds.
PILOT_RATE = 0.2
MAX_PILOT_SPEED_UP = 4
SHORT_STEPS_REACH = 1.15  # short steps go this much further than long ones before they overfit

# The libraries' names for what is settled here before they are called.
SPELLINGS = {
    "rounds": (
        *("n_estimators", "iterations", "num_boost_round", "num_iterations", "num_iteration", "n_iter"),
        *("num_trees", "num_tree", "num_rounds", "num_round", "nrounds", "max_iter"),
    ),
    "patience": (
        *("early_stopping_rounds", "early_stopping_round", "early_stopping", "n_iter_no_change"),
        "od_wait",
    ),
    "rate": ("eta", "shrinkage_rate"),
    "objective": ("objective", "loss_function", "objective_type", "application", "app"),
    "metric": ("metric", "eval_metric", "metrics", "metric_types"),
    "seed": ("seed", "random_seed"),
    "threads": ("n_jobs", "nthread", "nthreads", "num_thread", "num_threads", "thread_count"),
}


@dataclass(frozen=True)
class Training:
    """One call of a library."""

    objective: Any
    metric: Any  # None for the objective's own
    rounds: int
    rate: float
    patience: int
    seed: int
    settings: Mapping[str, Any]  # all the others


class Booster(LossModel):
    """A gradient-boosting library as an estimator that finds its own round count.

    Args:
        loss: "classes", "squared", "absolute", "poisson", "tweedie", or any of the library's objectives.
        rounds: With None, the harness calls `trace` on inner splits and gives every fold the best count.
        max_rounds: The most that `trace` tries.
        min_rounds: Fewer `rounds` than this are replaced by this many, with steps shorter to match.
        settings: The library's parameters, under any of their names.
    """

    OWN = ("loss", "rounds", "max_rounds", "min_rounds", "learning_rate", "random_state")
    OBJECTIVES: Mapping[str, str] = {}  # the library's, by loss; for classes, "binary" and "multiclass"
    _settings: Mapping[str, Any] = {}

    def __init__(
        self,
        loss: str = "squared",
        rounds: int | None = None,
        max_rounds: int = 3000,
        learning_rate: float = LEARNING_RATE,
        random_state: int | None = None,
        min_rounds: int = 0,
        **settings: Any,
    ) -> None:
        self.loss = loss
        self.rounds = rounds
        self.max_rounds = max_rounds
        self.min_rounds = min_rounds
        self.learning_rate = learning_rate
        self.random_state = random_state
        self._settings = settings

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Its own parameters and the library's."""
        return {**{name: getattr(self, name) for name in self.OWN}, **self._settings}

    def set_params(self, **params: Any) -> Self:
        """Its own parameters and the library's."""
        for name in self.OWN:
            setattr(self, name, params.pop(name, getattr(self, name)))
        self._settings = {**self._settings, **params}
        return self

    def fit(self, matrix: Any, y: np.ndarray, sample_weight: Weights = None) -> Self:
        """Train for the given or the traced number of rounds."""
        rows = self._training_rows(matrix, y, sample_weight)
        training = self._training()
        if self.rounds and self.rounds < self.min_rounds:
            rate = training.rate * min(1, SHORT_STEPS_REACH * self.rounds / self.min_rounds)
            training = replace(training, rounds=self.min_rounds, rate=rate)
        self._train(self._standardised(rows), None, training)
        return self

    @available_if(lambda self: not self._has_fixed_rounds())
    def trace(self, train: Sequence[Any], held: Sequence[Any]) -> np.ndarray:
        """The loss on `held` after each round; a metric where more is better has its sign turned."""
        rows = self._training_rows(*train)
        training = self._training()
        speed_up = int(np.clip(round(PILOT_RATE / training.rate), 1, MAX_PILOT_SPEED_UP))
        if self._given("patience"):  # it counts rounds of the real length
            speed_up = 1
        most = self._given("rounds") or self.max_rounds
        pilot = replace(training, rounds=max(most // speed_up, 1), rate=training.rate * speed_up)
        losses = self._train(self._standardised(rows), self._standardised(Rows(*held)), pilot)
        return _stretched(losses, speed_up)

    def _given(self, what: str, own: str | None = None, default: Any = None) -> Any:
        """The value under any of the library's names for `what`, or under `own`; else `default`."""
        found = {name: self._settings[name] for name in SPELLINGS[what] if name in self._settings}
        if own is not None and getattr(self, own) != default:
            found[own] = getattr(self, own)
        found = {name: value for name, value in found.items() if value is not None}
        first = next(iter(found.values()), default)
        if any(value != first for value in found.values()):
            raise InputError(f"{' and '.join(found)} are one parameter with different values. Keep one.")
        return first

    def _has_fixed_rounds(self) -> bool:
        """As in the libraries, a round count is exact, unless early stopping makes it a limit."""
        named = {name for name, value in self._settings.items() if value}
        return not named.isdisjoint(SPELLINGS["rounds"]) and named.isdisjoint(SPELLINGS["patience"])

    def _training(self) -> Training:
        loss = self.loss
        if loss == "classes":
            loss = "binary" if len(self.classes_) == 2 else "multiclass"
        if self._has_fixed_rounds():
            rounds = self._given("rounds", own="rounds")
        else:
            rounds = self.rounds or self._given("rounds", default=ROUNDS_UNTRACED)
        settled = set(chain(*SPELLINGS.values()))
        return Training(
            objective=self._given("objective", default=self.OBJECTIVES.get(loss, loss)),
            metric=self._given("metric"),
            rounds=rounds,
            rate=self._given("rate", own="learning_rate", default=LEARNING_RATE),
            patience=self._given("patience") or PATIENCE,
            seed=self._given("seed", default=self.random_state or 0),
            settings={name: value for name, value in self._settings.items() if name not in settled},
        )

    @property
    def _outputs(self) -> int:
        """The number of trees in a round."""
        return len(self.classes_) if self.loss == "classes" and len(self.classes_) > 2 else 1

    def _training_rows(self, matrix: Any, y: Any, weights: Any) -> Rows:
        rows = super()._training_rows(matrix, y, weights)
        plain = self.loss in ("squared", "absolute")
        if not plain or self._given("objective") or self._given("metric"):  # these may depend on the unit
            self.centre_ = 0.0
            self.scale_ = 1.0
        return rows

    def _standardised(self, rows: Rows) -> Rows:
        """The libraries hold targets in single precision, and their penalties depend on the unit."""
        rows = rows._replace(matrix=as_matrix(rows.matrix))
        return rows if self.loss == "classes" else rows._replace(y=(rows.y - self.centre_) / self.scale_)

    def _matrix_checks(self, matrix: Any) -> dict[str, Any]:
        """The libraries have their own ways with a frame's categories."""
        if isinstance(matrix, pd.DataFrame):
            return {"skip_check_array": True}
        return super()._matrix_checks(matrix) | {"accept_large_sparse": False}

    def _train(self, train: Rows, held: Rows | None, training: Training) -> list[float]:
        """Set `booster_`; with `held`, stop early and return the losses on it."""
        raise NotImplementedError


def as_matrix(matrix: Any) -> Any:
    """The libraries know SciPy's sparse matrices, but not its sparse arrays."""
    return sparse.csr_matrix(matrix) if sparse.issparse(matrix) else matrix


def as_losses(scores: Sequence[float], best: int) -> list[float]:
    """`scores` turned so that lower is better, given the position of the one that the library found best."""
    more_is_better = max(scores) - scores[best] < scores[best] - min(scores)
    return [-score for score in scores] if more_is_better else list(scores)


def _stretched(losses: list[float], speed_up: int) -> np.ndarray:
    if not losses:
        return np.empty(0)
    rounds = np.arange(1, len(losses) * speed_up + 1)
    return np.interp(rounds / speed_up, np.arange(1, len(losses) + 1), losses)
