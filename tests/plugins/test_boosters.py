"""The boosters take their libraries' parameters, with the libraries' meaning."""

import numpy as np
import pytest
from catboost import CatBoostClassifier, CatBoostError
from conftest import submitted
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier

from harness import InputError, Model
from harness.project.store import Store
from harness.project.workspace import find_competition
from harness.training.jobs import load_pickle
from harness.training.predictions import Predictions
from harness_plugins.boosters import CatBoost, LightGBM, XGBoost

RANDOM = np.random.default_rng(0)
MATRIX = RANDOM.normal(size=(900, 5)).astype(np.float32)
SIGNAL = MATRIX @ [0.4, -0.3, 0.3, 0.2, 0.2]
CLASSES = (SIGNAL + RANDOM.normal(0, 0.2, 900) > 0).astype(int)
COUNTS = RANDOM.poisson(np.exp(2 + SIGNAL)) + 1.0
BOOSTERS = [LightGBM, XGBoost, CatBoost]


def traced(model, y):
    return model.trace((MATRIX[:600], y[:600], None), (MATRIX[600:], y[600:], None))


def predicted(model, y):
    """As in a run: the round count from a trace, and then a fit."""
    model = clone(model).set_params(rounds=int(traced(model, y).argmin()) + 1).fit(MATRIX[:600], y[:600])
    return model.predict_proba(MATRIX[600:])[:, 1] if model.loss == "classes" else model.predict(MATRIX[600:])


def trees(model):
    booster = model.booster_
    if isinstance(model, CatBoost):
        return booster.tree_count_
    return booster.num_trees() if isinstance(model, LightGBM) else booster.num_boosted_rounds()


@pytest.mark.parametrize(
    "model",
    [
        LightGBM("classes", metric="auc"),
        LightGBM("classes", metric=["average_precision", "binary_logloss"]),
        XGBoost("classes", eval_metric="auc"),
        XGBoost("classes", eval_metric=["logloss", "aucpr"]),
        XGBoost("classes", eval_metric=["auc", "logloss"]),
        CatBoost("classes", eval_metric="AUC"),
        CatBoost("classes", eval_metric="Accuracy", custom_metric=["AUC", "BrierScore"]),
        CatBoost(eval_metric="R2"),
    ],
    ids=repr,
)
def test_the_best_round_is_chosen_whichever_way_the_metric_runs(model):
    losses = traced(model, CLASSES)
    assert losses[0] > losses[-1]
    assert losses.argmin() > 20
    assert roc_auc_score(CLASSES[600:], predicted(model, CLASSES)) > 0.94


@pytest.mark.parametrize(
    "model",
    [
        *(kind(loss) for kind in BOOSTERS for loss in ("poisson", "tweedie")),
        LightGBM(objective="gamma"),
        LightGBM(application="mape"),
        LightGBM(metric="poisson"),
        XGBoost(objective="reg:gamma"),
        XGBoost(objective="reg:squaredlogerror"),
        CatBoost(loss_function="Poisson"),
        CatBoost(objective="Tweedie:variance_power=1.2"),
    ],
    ids=repr,
)
def test_an_objective_trains_on_the_target_as_it_is(model):
    found = predicted(model, COUNTS)
    assert found.min() > 0
    assert np.abs(found - COUNTS[600:]).mean() < 0.65 * np.abs(COUNTS - np.median(COUNTS)).mean()


@pytest.mark.parametrize("kind", BOOSTERS)
def test_aliases_mean_what_they_do_in_the_library(kind):
    aliased = kind(eta=0.3, n_estimators=7, verbose=0, seed=3, n_jobs=-1)
    assert not hasattr(aliased, "trace")
    aliased.fit(MATRIX, SIGNAL)
    own = kind(learning_rate=0.3, rounds=7, random_state=3).fit(MATRIX, SIGNAL)
    assert trees(aliased) == 7
    np.testing.assert_array_equal(aliased.predict(MATRIX), own.predict(MATRIX))
    with pytest.raises(InputError, match="eta and learning_rate"):
        kind(eta=0.3, learning_rate=0.1).fit(MATRIX, SIGNAL)


@pytest.mark.parametrize("kind", BOOSTERS)
def test_early_stopping_makes_the_round_count_a_limit(kind):
    assert len(traced(kind(n_estimators=9, early_stopping_rounds=5), SIGNAL)) == 9
    losses = traced(kind(n_estimators=500, early_stopping_rounds=5), np.roll(SIGNAL, 1))
    assert len(losses) - 1 - losses.argmin() in (5, 6)  # XGBoost's versions differ by one
    assert trees(kind(n_estimators=500, early_stopping_rounds=5, rounds=4).fit(MATRIX, SIGNAL)) == 4


@pytest.mark.parametrize("kind", BOOSTERS)
def test_a_mistyped_name_is_an_error(kind):
    with pytest.raises((InputError, CatBoostError), match="max_detph"):
        kind(rounds=2, max_detph=3).fit(MATRIX, SIGNAL)
    assert trees(kind(rounds=2, max_depth=3, reg_lambda=2).fit(MATRIX, SIGNAL)) == 2


def test_xgboosts_native_names_are_no_error():
    assert trees(XGBoost(rounds=2, alpha=1, min_split_loss=0.1, scale_pos_weight=1).fit(MATRIX, SIGNAL)) == 2


def test_the_libraries_own_classes_are_seeded_single_threaded_and_leave_nothing(toy, monkeypatch, capfd):
    monkeypatch.chdir(toy.workspace)
    models = [
        Model("cat", CatBoostClassifier(iterations=5)),
        Model("piped", make_pipeline(StandardScaler(), CatBoostClassifier(iterations=5, random_state=9))),
        Model("light", LGBMClassifier(n_estimators=5)),
        Model("xg", XGBClassifier(n_estimators=5)),
    ]
    run = toy.create(models=[model.name for model in models]).run(add=models, seed=4)
    assert len(submitted(run)) == 60
    assert not [model.error for model in run.models if model.error]
    store = Store(find_competition("toy", toy.workspace))
    keys = [Predictions.load(store.trials, model.trial).fold_models[0][0] for model in run.models[:4]]
    cat, piped, light, xg = (load_pickle(store, key).learner.estimator.get_params() for key in keys)
    assert (cat["random_seed"], cat["thread_count"]) == (4, 1)
    assert (piped["catboostclassifier__random_state"], piped["catboostclassifier__thread_count"]) == (9, 1)
    assert (light["random_state"], light["n_jobs"], xg["random_state"], xg["n_jobs"]) == (4, 1, 4, 1)
    assert not list(toy.workspace.rglob("catboost_info"))
    assert capfd.readouterr().out == ""
