"""The built-in finishes: the target's sign, shifted priors, thresholds, cut points and class multipliers."""

from collections.abc import Callable

import numpy as np

from harness import Competition, Finish, FinishRows, hookimpl

THRESHOLD_STEPS = 20
CUT_STEPS = (0.24, 0.12, 0.06, 0.03)
PRIOR_POWERS = (0.0, 0.25, 0.5, 0.75, 1.0)
RULE_NAMES = {"binary": "tuned threshold", "ordinal": "tuned cuts", "multiclass": "class multipliers"}
# Metrics that the true probabilities serve best, or that read only their order.
UNSHIFTED = ("log_loss", "auc", "gini", "average_precision")

Loss = Callable[[np.ndarray], float]


def sign_bounds(rows: FinishRows) -> tuple[float, float]:
    """Bounds that keep predictions on the side of 0 where the target has always been.

    Models that were seen to cross 0 are not trusted to go beyond the target's range on that side.
    """
    if rows.lowest >= 0:
        return (rows.lowest if rows.predictions.min() <= 0 else 0.0), np.inf
    if rows.highest <= 0:
        return -np.inf, (rows.highest if rows.predictions.max() >= 0 else 0.0)
    return -np.inf, np.inf


def clip(predictions: np.ndarray, bounds: tuple[float, float]) -> np.ndarray:
    """`predictions` within `bounds`."""
    return predictions.clip(*bounds)


def shift_priors(predictions: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """The probabilities if each class were commoner by its factor."""
    if predictions.ndim == 1:
        return shift_priors(np.column_stack([1 - predictions, predictions]), factors)[:, 1]
    shifted = predictions.clip(1e-15) * factors
    return shifted / shifted.sum(axis=1, keepdims=True)


def tune_priors(rows: FinishRows) -> np.ndarray:
    """The factors, from none to those that make all classes equally common, that score best on `rows`."""
    counts = np.bincount(rows.truth, minlength=len(rows.target.classes))
    choices = [(counts + 1.0) ** -power for power in PRIOR_POWERS]
    return min(choices, key=lambda factors: rows.loss(shift_priors(rows.predictions, factors)))


def apply_rule(predictions: np.ndarray, rule: np.ndarray) -> np.ndarray:
    """`rule` holds a multiplier for each of several classes, or else the points between the classes."""
    return predictions * rule if predictions.ndim == 2 else np.searchsorted(rule, predictions)


def tune_rule(rows: FinishRows) -> np.ndarray:
    """The multipliers, threshold or cut points that score best on `rows`."""

    def loss(rule: np.ndarray) -> float:
        return rows.loss(apply_rule(rows.predictions, rule))

    counts = np.bincount(rows.truth, minlength=len(rows.target.classes))
    if rows.target.kind == "multiclass":
        return min(((counts + 1.0) ** -power for power in PRIOR_POWERS), key=loss)
    if rows.target.kind == "binary":
        return min(_thresholds(rows.predictions[rows.truth == counts.argmin()])[:, None], key=loss)
    halfway = np.arange(len(counts) - 1) + 0.5
    same_shares = np.quantile(rows.predictions, counts.cumsum()[:-1] / counts.sum())
    return _descend(min(halfway, same_shares, key=loss), loss)


def _thresholds(rare: np.ndarray) -> np.ndarray:
    """Even steps in probability, and in rank among the rarer class, which is where its thresholds lie."""
    steps = np.linspace(0, 1, THRESHOLD_STEPS + 1)[1:-1]
    return np.concatenate([[0.5], steps, np.quantile(rare, steps) if len(rare) else []])


def _descend(cuts: np.ndarray, loss: Loss) -> np.ndarray:
    lowest = loss(cuts)
    for step in CUT_STEPS:
        for position in range(len(cuts)):
            for direction in (step, -step):
                moved = np.sort(cuts + direction * (np.arange(len(cuts)) == position))
                found = loss(moved)
                if found < lowest:
                    cuts = moved
                    lowest = found
                    break
    return cuts


@hookimpl
def harness_finishes(competition: Competition) -> list[Finish]:
    task = competition.task
    if task.metric.needs in ("label", "ordinal"):
        return [Finish(RULE_NAMES[task.kind], apply_rule, fit=tune_rule)]
    if task.metric.needs == "probability" and task.metric.name not in UNSHIFTED:
        return [Finish("shifted priors", shift_priors, fit=tune_priors)]
    low = task.metric.bounds[0]
    if task.metric.needs == "value" and (low is None or low < 0):  # else the metric keeps the sign
        return [Finish("same sign", clip, fit=sign_bounds, always=True)]
    return []
