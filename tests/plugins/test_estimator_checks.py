"""The built-in estimators are scikit-learn estimators."""

import pickle

import numpy as np
import pytest
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.model_selection import KFold
from sklearn.utils.estimator_checks import check_estimator

from harness_plugins.boosters import CatBoost, LightGBM, XGBoost
from harness_plugins.models.learners import Kernel, Lasso, Linear, Network
from harness_plugins.models.positive_logistic import PositiveLogistic
from harness_plugins.models.ridge import PENALTIES, ridge

# scikit-learn excuses its own networks and boosters from these.
REPEATED_ROWS = dict.fromkeys(
    ["check_sample_weight_equivalence_on_dense_data", "check_sample_weight_equivalence_on_sparse_data"],
    "it samples or counts rows, or stops short of the optimum",
)
EXACT = [Linear("squared"), Linear("absolute"), PositiveLogistic()]
INEXACT = [Linear("classes")] + [
    estimator
    for loss in ("classes", "squared")
    for estimator in (
        Lasso(loss),
        Network(loss, width=16, steps=100, learning_rate=0.02),
        Kernel(loss, centres=60),
        LightGBM(loss, rounds=15, learning_rate=0.3),
        XGBoost(loss, rounds=10, learning_rate=0.3),
        CatBoost(loss, rounds=15, learning_rate=0.3, depth=3),
    )
]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("estimator", EXACT + INEXACT, ids=lambda each: repr(each)[:28])
def test_scikit_learns_checks(estimator):
    excused = REPEATED_ROWS if estimator in INEXACT else None
    results = check_estimator(estimator, expected_failed_checks=excused, on_skip=None, on_fail=None)
    assert len(results) > 50
    assert {each["check_name"]: each["exception"] for each in results if each["status"] == "failed"} == {}


@pytest.fixture
def rows():
    random = np.random.default_rng(0)
    matrix = random.normal(3, 1, (120, 25))
    targets = matrix @ random.normal(0, 0.3, (25, 2)) + random.normal(size=(120, 2))
    return matrix, targets, random.uniform(0.2, 1.8, 120)


@pytest.mark.parametrize("kind", [Linear, Kernel])
def test_fit_keeps_the_splits_and_a_stored_model_does_not(kind, rows):
    matrix, targets, _ = rows
    splits = list(KFold(3).split(matrix))
    model = kind(cv=splits).fit(matrix, targets[:, 0])
    stored = pickle.loads(pickle.dumps(model))
    assert model.cv is splits
    assert stored.cv is None
    np.testing.assert_array_equal(stored.predict(matrix), model.predict(matrix))


@pytest.mark.parametrize("factor", [0.01, 1, 100])
@pytest.mark.parametrize("weighted", [False, True])
def test_the_ridge_path_is_scikit_learns(rows, factor, weighted):
    matrix, targets, weights = rows
    weights = weights if weighted else None
    ours = ridge(matrix, targets, weights, factor=factor)
    theirs = Ridge(ours.penalty).fit(matrix, targets, weights)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-9)
    np.testing.assert_allclose(ours.predict(matrix), theirs.predict(matrix), atol=1e-8)


def test_the_ridge_penalty_is_scikit_learns(rows):
    matrix, targets, _ = rows
    splits = list(KFold(4).split(matrix))
    by_splits = RidgeCV(PENALTIES, cv=splits, scoring="neg_mean_squared_error").fit(matrix, targets)
    assert ridge(matrix, targets, splits=splits).penalty == by_splits.alpha_
    leaving_one_out = RidgeCV(PENALTIES).fit(matrix, targets).alpha_
    assert leaving_one_out <= ridge(matrix, targets).penalty < 2.2 * leaving_one_out  # one step more cautious
