"""The built-in metrics. With several targets, each is the mean over the targets."""

from functools import partial

import numpy as np
from sklearn import metrics

from harness import Metric, hookimpl

MAX_MAP_RANK = 12
QUANTILES = (0.01, 0.05, 0.1, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.7, 0.75, 0.8, 0.9, 0.95, 0.99)
Weights = np.ndarray | None


def auc(truth: np.ndarray, predicted: np.ndarray, sample_weight: Weights = None) -> float:
    """With several classes, the mean of each against the rest."""
    if predicted.ndim == 2:
        return float(np.mean([auc(truth == c, predicted[:, c], sample_weight) for c in np.unique(truth)]))
    if truth.min() == truth.max():
        return float("nan")
    if sample_weight is None:  # counting ordered pairs takes a third of the curve's memory
        negatives = predicted[truth == 0]
        positives = predicted[truth != 0]
        negatives.sort()
        positives.sort()
        below = sum(int(np.searchsorted(negatives, positives, side).sum()) for side in ("left", "right"))
        return below / (2 * len(negatives) * len(positives))
    return metrics.auc(*metrics.roc_curve(truth, predicted, sample_weight=sample_weight)[:2])


def gini(truth: np.ndarray, predicted: np.ndarray, sample_weight: Weights = None) -> float:
    """The AUC, scaled so that chance scores 0.

    >>> gini(np.array([0, 1, 0, 1]), np.array([0.1, 0.4, 0.5, 0.9]))
    0.5
    """
    return 2 * auc(truth, predicted, sample_weight) - 1


def average_precision(truth: np.ndarray, predicted: np.ndarray, sample_weight: Weights = None) -> float:
    """With several classes, the mean of each against the rest."""
    if predicted.ndim == 2:
        scores = [average_precision(truth == c, predicted[:, c], sample_weight) for c in np.unique(truth)]
        return float(np.mean(scores))
    return (
        metrics.average_precision_score(truth, predicted, sample_weight=sample_weight)
        if truth.any()
        else np.nan
    )


def log_loss(truth: np.ndarray, predicted: np.ndarray, sample_weight: Weights = None) -> float:
    """scikit-learn's spends its time validating, and a run scores hundreds of times."""
    given = np.abs(1 - truth - predicted) if predicted.ndim == 1 else predicted[np.arange(len(truth)), truth]
    return float(-np.average(np.log(given), weights=sample_weight))


def balanced_log_loss(truth: np.ndarray, predicted: np.ndarray, sample_weight: Weights = None) -> float:
    """The mean of each class's log loss, so that every class counts alike."""
    weights = np.ones(len(truth)) if sample_weight is None else sample_weight
    totals = np.bincount(truth, weights)
    return log_loss(truth, predicted, weights / np.where(totals, totals, 1)[truth])


def f1(truth: np.ndarray, predicted: np.ndarray, sample_weight: Weights = None) -> float:
    """Of the positive class; with several classes, their plain mean."""
    average = "binary" if max(truth.max(), predicted.max()) <= 1 else "macro"
    return metrics.f1_score(truth, predicted, average=average, sample_weight=sample_weight)


def quadratic_kappa(truth: np.ndarray, predicted: np.ndarray, sample_weight: Weights = None) -> float:
    """Cohen's kappa with quadratic weights, from moments: tuning cut points calls it a thousand times."""
    mean = partial(np.average, weights=sample_weight)
    truth = truth.astype(float)
    predicted = predicted.astype(float)
    by_chance = mean(truth**2) + mean(predicted**2) - 2 * mean(truth) * mean(predicted)
    if by_chance <= 1e-12:
        return float("nan")
    return round(float(1 - mean((truth - predicted) ** 2) / by_chance), 12)  # a constant scores exactly 0


def mean_average_precision(truth: np.ndarray, ranked: np.ndarray, sample_weight: Weights = None) -> float:
    """A row earns 1 over the place of its true class, if that is ranked.

    >>> mean_average_precision(np.array([2, 0]), np.array([[2, 1], [1, 0]]))
    0.75
    """
    credit = (ranked == truth[:, None]) / np.arange(1, ranked.shape[1] + 1)
    return float(np.average(credit.sum(axis=1), weights=sample_weight))


def smape(truth: np.ndarray, predicted: np.ndarray, sample_weight: Weights = None) -> float:
    """In per cent, with 0 where both values are 0."""
    size = np.abs(truth) + np.abs(predicted)
    return float(np.average(200 * np.abs(truth - predicted) / np.where(size, size, 1), weights=sample_weight))


def is_not_zero(truth: np.ndarray) -> np.ndarray:
    """Where an error can be a share of the true value."""
    return truth != 0


def rmspe(truth: np.ndarray, predicted: np.ndarray, sample_weight: Weights = None) -> float:
    """The root of the mean squared error, each as a share of its true value."""
    return float(np.sqrt(np.average((1 - predicted / truth) ** 2, weights=sample_weight)))


def rmsle(truth: np.ndarray, predicted: np.ndarray, sample_weight: Weights = None) -> float:
    """The root mean squared error of log(1 + value)."""
    return metrics.root_mean_squared_error(np.log1p(truth), np.log1p(predicted), sample_weight=sample_weight)


@hookimpl
def harness_metrics() -> list[Metric]:
    gain = partial(Metric, greater_is_better=True)
    loss = partial(Metric, greater_is_better=False)
    return [
        gain("accuracy", metrics.accuracy_score, needs="label", aliases=["categorization_accuracy"]),
        gain("balanced_accuracy", metrics.balanced_accuracy_score, needs="label"),
        gain("f1", f1, needs="label", aliases=["f1_binary", "f_score", "f1_score"]),
        gain("f1_macro", partial(metrics.f1_score, average="macro"), needs="label", aliases=["macro_f1"]),
        gain("f1_micro", partial(metrics.f1_score, average="micro"), needs="label", aliases=["micro_f1"]),
        gain("mcc", metrics.matthews_corrcoef, needs="label", aliases=["matthews_correlation_coefficient"]),
        gain("auc", auc, needs="probability", aliases=["roc_auc", "roc_auc_score", "mean_auc", "mcauc"]),
        gain("gini", gini, needs="probability", aliases=["normalized_gini"]),
        gain("average_precision", average_precision, needs="probability", aliases=["pr_auc"]),
        loss("log_loss", log_loss, needs="probability", aliases=["multiclass_loss", "mean_log_loss"]),
        loss("balanced_log_loss", balanced_log_loss, needs="probability"),
        gain("qwk", quadratic_kappa, needs="ordinal", aliases=["quadratic_weighted_kappa"]),
        *(
            gain(f"map@{k}", mean_average_precision, needs="ranking", top=k)
            for k in range(1, MAX_MAP_RANK + 1)
        ),
        loss(
            "rmse",
            metrics.root_mean_squared_error,
            aliases=["root_mean_squared_error", "mcrmse", "mean_rmse"],
        ),
        loss("mse", metrics.mean_squared_error, aliases=["mean_squared_error"]),
        loss("rmsle", rmsle, log_scale=True, bounds=(0, None), aliases=["mcrmsle", "mean_rmsle"]),
        loss(
            "mae",
            metrics.mean_absolute_error,
            objective="absolute",
            aliases=["mean_absolute_error", "mean_mae"],
        ),
        loss(
            "median_ae",
            metrics.median_absolute_error,
            objective="absolute",
            aliases=["median_absolute_error", "medae"],
        ),
        loss("mape", metrics.mean_absolute_percentage_error, objective="relative", defined=is_not_zero),
        loss(
            "rmspe", rmspe, relative=True, defined=is_not_zero, aliases=["root_mean_square_percentage_error"]
        ),
        *(
            loss(
                f"pinball@{share}",
                partial(metrics.mean_pinball_loss, alpha=share),
                objective="absolute",
                quantile=share,
            )
            for share in QUANTILES
        ),
        loss("smape", smape, objective="absolute"),
        gain("r2", metrics.r2_score, aliases=["r2_score", "r_squared"]),
    ]
