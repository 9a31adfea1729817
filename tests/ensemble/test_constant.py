"""The constant is the best one under the competition's own metric."""

import numpy as np
import pytest
from sklearn import metrics

from harness import Labels, Metric, TargetColumn, Task
from harness.ensemble.constant import best_constant

RANDOM = np.random.default_rng(0)
RARE = (RANDOM.random(500) < 0.15).astype(int)
THREE = RANDOM.choice(3, 500, p=[0.7, 0.2, 0.1])
SKEWED = RANDOM.lognormal(3, 1, 30_001)


def class_weighted_log_loss(weights):
    def score(truth, predicted):
        given = np.abs(1 - truth - predicted) if predicted.ndim == 1 else predicted[range(len(truth)), truth]
        return np.average(
            [-np.log(given[truth == each]).mean() for each in range(len(weights))], weights=weights
        )

    return score


def pinball(truth, predicted):
    return metrics.mean_pinball_loss(truth, predicted, alpha=0.8)


@pytest.mark.parametrize(
    ("score", "needs", "y", "expected"),
    [
        (class_weighted_log_loss([1, 1]), "probability", RARE, [0.5]),
        (class_weighted_log_loss([1, 3]), "probability", RARE, [0.75]),
        (class_weighted_log_loss([1, 2, 5]), "probability", THREE, [1 / 8, 2 / 8, 5 / 8]),
        (metrics.log_loss, "probability", RARE, [RARE.mean()]),
        (lambda truth, labels: np.where(truth == 2, 20, 1) @ (truth != labels), "label", THREE, [0, 0, 1]),
        (pinball, "value", SKEWED, [np.quantile(SKEWED, 0.8)]),
        (metrics.mean_squared_error, "value", SKEWED, [SKEWED.mean()]),
    ],
)
def test_the_best_constant(score, needs, y, expected):
    classes = () if needs == "value" else tuple(map(str, np.unique(y)))
    kind = {0: "regression", 2: "binary", 3: "multiclass"}[len(classes)]
    task = Task(
        Metric("own", score, greater_is_better=False, needs=needs), (TargetColumn("y", kind, classes),)
    )
    assert best_constant(task, Labels(y[:, None].astype(float))) == pytest.approx(expected, rel=0.02)


def test_a_run_shows_it(toy):
    metric = Metric("balanced", class_weighted_log_loss([1, 1]), greater_is_better=False, needs="probability")
    toy.create(metric="balanced")
    toy.train.assign(y=RARE[: len(toy.train)]).to_csv(toy.data / "train.csv", index=False)
    assert toy.run(add=[metric]).constant_score == pytest.approx(np.log(2))
