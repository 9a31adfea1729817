"""Using any scikit-learn-style estimator without a wrapper."""

import copy
import inspect
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, singledispatch
from typing import Any

import numpy as np
from scipy import special
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from harness.base.errors import InputError
from harness.specs import Library
from harness.task.folds import Pairs, Scheme
from harness.task.task import TargetColumn

THREAD_PARAMETERS = ("n_jobs", "nthread", "num_threads", "thread_count")


@dataclass(frozen=True)
class Fold:
    """The training side of one fit, for one target."""

    rows: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None
    target: TargetColumn
    scheme: Scheme
    seed: int
    libraries: tuple[Library, ...] = ()

    @cached_property
    def inner(self) -> Pairs:
        """Splits of these rows, by position, that obey the plan's groups and time."""
        return self.scheme.inner(self.rows)

    @property
    def inner_is_partition(self) -> bool:
        """Whether the inner splits score every row once."""
        held = np.concatenate([self.rows[:0], *(held for _, held in self.inner)])
        return len(held) == len(np.unique(held)) == len(self.rows)

    def take(self, positions: np.ndarray) -> "Fold":
        """The same fold with only the rows at `positions`."""
        weights = None if self.weights is None else self.weights[positions]
        return replace(self, rows=self.rows[positions], y=self.y[positions], weights=weights)


def parameters(estimator: Any) -> dict[str, Any]:
    """Its parameters and its members', if it tells them."""
    return estimator.get_params() if hasattr(estimator, "get_params") else {}


def _copied(estimator: Any) -> Any:
    try:
        return clone(estimator, safe=False)
    except RuntimeError:  # its constructor copies an argument
        return copy.deepcopy(estimator)


@singledispatch
def with_settings(estimator: Any, settings: Mapping[str, Any]) -> Any:
    """A copy with other parameters."""
    estimator = _copied(estimator)
    estimator.set_params(**settings)
    return estimator


def configured(estimator: Any, fold: Fold) -> Any:
    """A fresh copy that is seeded, uses one thread, and whose inner splits obey the plan."""
    estimator = _copied(estimator)
    current = parameters(estimator)
    changes: dict[str, Any] = {}
    for path, value in current.items():
        prefix, _, name = path.rpartition("__")
        owner = current[prefix] if prefix else estimator
        scikit_learn = type(owner).__module__.startswith("sklearn.")
        if name == "random_state" and value is None:
            changes[path] = fold.seed
        elif name in THREAD_PARAMETERS and not (value is None and scikit_learn):
            changes[path] = 1
        elif name == "target_name" and value is None:
            changes[path] = fold.target.name
        elif name == "target_type" and value == "auto" and not fold.target.classifies:
            changes[path] = "continuous"  # whole numbers would be taken for classes
        elif (
            name == "cv"
            and _sees_all_rows(path, current, estimator)
            and _takes_our_splits(value, owner, fold)
        ):
            changes[path] = fold.inner
    if changes:
        estimator.set_params(**changes)
    for owner in (estimator, *current.values()):
        _apply_libraries(owner, fold)
    return estimator


def _apply_libraries(owner: Any, fold: Fold) -> None:
    if not (hasattr(owner, "fit") and hasattr(owner, "set_params")):
        return
    packages = {kind.__module__.partition(".")[0] for kind in type(owner).__mro__}
    for library in fold.libraries:
        if library.name in packages:
            owner.set_params(**library.settings(parameters(owner), fold.seed))


def _sees_all_rows(path: str, current: dict[str, Any], estimator: Any) -> bool:
    """False inside a search, a stack or a bag, which fit their members on subsets."""
    steps = path.split("__")[:-1]
    outer = [estimator, *(current["__".join(steps[:depth])] for depth in range(1, len(steps)))][: len(steps)]
    return not any({"cv", "max_samples"} & set(parameters(owner)) for owner in outer)


def _takes_our_splits(value: Any, owner: Any, fold: Fold) -> bool:
    constrained = fold.scheme.groups is not None or fold.scheme.times is not None or fold.scheme.splitter
    if value is None and not constrained:  # for RidgeCV this is the quick leave-one-out
        return False
    cross_predicts = any(hasattr(owner, name) for name in ("target_type", "final_estimator"))
    if (cross_predicts or getattr(owner, "ensemble", None) is False) and not fold.inner_is_partition:
        return False
    return (value is None or isinstance(value, int)) and bool(fold.inner)


def weight_argument(estimator: Any) -> str | None:
    """The keyword under which `fit` takes sample weights, if it does."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return (inner := weight_argument(last)) and f"{name}__{inner}"
    accepted = inspect.signature(estimator.fit).parameters
    wrapped = getattr(estimator, "estimator", getattr(estimator, "regressor", None))
    if wrapped is not None and "sample_weight" not in accepted:  # it passes its keywords on
        return weight_argument(wrapped)
    members = [member for _, member in getattr(estimator, "estimators", ()) if member != "drop"]
    if any(weight_argument(member) != "sample_weight" for member in members):
        return None
    takes = any(p.name == "sample_weight" or p.kind is p.VAR_KEYWORD for p in accepted.values())
    return "sample_weight" if takes else None


@dataclass(frozen=True)
class Learner:
    """A fitted estimator that predicts a target's outputs, whichever classes its fold lacked."""

    estimator: Any  # None if the fold had one value
    target: TargetColumn
    seen: np.ndarray  # the classes in its fold, or the one value

    @classmethod
    def fit(cls, estimator: Any, matrix: Any, fold: Fold) -> "Learner":
        """Fit `estimator`, with the fold's weights if it takes them."""
        if (fold.y == fold.y[0]).all():
            return cls(None, fold.target, fold.y[:1])
        y = fold.y
        seen: np.ndarray = np.empty(0)
        if fold.target.classifies or (fold.target.kind == "ordinal" and _is_classifier(estimator)):
            seen = np.flatnonzero(np.bincount(fold.y.astype(int, copy=False)))  # sorting takes five copies
            y = np.searchsorted(seen, fold.y)
        elif _is_classifier(estimator):
            raise InputError("it is a classifier, and the metric scores a quantity.")
        keyword = weight_argument(estimator)
        estimator.fit(matrix, y, **({keyword: fold.weights} if keyword and fold.weights is not None else {}))
        return cls(estimator, fold.target, seen)

    def predict(self, matrix: Any) -> np.ndarray:
        """Row x output."""
        rows = matrix.shape[0]
        if not self.target.classifies:
            if self.estimator is None:
                return np.full((rows, 1), self.seen[0], float)
            values = (
                self._probabilities(matrix) @ self.seen if len(self.seen) else self.estimator.predict(matrix)
            )
            return _checked(np.asarray(values, float).reshape(rows, 1))
        full = np.zeros((rows, len(self.target.classes)))
        full[:, self.seen] = 1 if self.estimator is None else self._probabilities(matrix)
        return _checked(full[:, 1:] if self.target.kind == "binary" else full)

    def _probabilities(self, matrix: Any) -> np.ndarray:
        if hasattr(self.estimator, "predict_proba"):
            return np.asarray(self.estimator.predict_proba(matrix))
        if hasattr(self.estimator, "decision_function"):
            margin = np.asarray(self.estimator.decision_function(matrix), float)
            return special.softmax(margin if margin.ndim == 2 else np.column_stack([-margin, margin]), axis=1)
        values = np.asarray(self.estimator.predict(matrix), float).ravel()
        if len(self.seen) == 2:
            return np.column_stack([1 - values, values]).clip(0, 1)
        if not np.isin(values, np.arange(len(self.seen))).all():
            raise InputError("it is a regressor, and the target has several classes.")
        return np.eye(len(self.seen))[values.astype(int)]


def _is_classifier(estimator: Any) -> bool:
    return hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function")


def _checked(outputs: np.ndarray) -> np.ndarray:
    if not np.isfinite(outputs).all():
        raise InputError(
            f"it predicted NaN or infinity for {(~np.isfinite(outputs)).any(axis=1).sum()} rows."
        )
    return outputs
