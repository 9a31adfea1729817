"""The models and finishes that run where the metric or the columns call for them."""

import numpy as np
import pandas as pd
import pytest
from conftest import statuses, submitted, toy_table

from harness_plugins.boosters import LightGBM
from harness_plugins.metrics import balanced_log_loss
from harness_plugins.models.neighbours import Neighbours


def scores(run):
    return {model.name: model.cv_score for model in run.models}


def test_a_median_error_gets_the_likeliest_value_and_not_the_middle_one(toy):
    table, _ = toy_table(900)
    heaps = np.random.default_rng(1).choice([0, 10, 20], len(table), p=[0.3, 0.1, 0.6])
    table["y"] = np.where(table.a > 0, heaps, 20 - heaps) + 0.0
    run = toy.create(
        table, test_rows=200, metric="median_ae", models=["linear", "spline", "stack_likeliest"]
    ).run()
    assert run.cv_score == 0
    assert set(submitted(run).y) <= {0, 10, 20}  # a mean of the folds' choices would lie between them
    assert np.median(np.abs(submitted(run).y - toy.answers.y.to_numpy())) == 0


def test_relative_errors_are_learnt_on_the_log_scale(toy):
    table, signal = toy_table(600)
    table["y"] = np.exp(signal)
    found = scores(toy.create(table, metric="smape", models=["lightgbm", "lightgbm_log"]).run())
    assert found["lightgbm_log"] < 0.9 * found["lightgbm"]


@pytest.mark.parametrize("cuts", [[3], [1, 3.5]])
def test_a_balanced_log_loss_shifts_the_priors(toy, cuts):
    table, signal = toy_table(900)
    table["y"] = np.digitize(signal + np.random.default_rng(1).normal(0, 2, len(table)), cuts)
    run = toy.create(table, metric="balanced_log_loss").run()
    assert run.ensemble.endswith("shifted priors")
    assert run.cv_score < 0.92 * scores(run)["linear"]


def test_a_balanced_log_loss_counts_every_class_alike():
    found = balanced_log_loss(np.array([0, 0, 0, 1]), np.array([0.5, 0.5, 0.5, 0.25]))
    assert found == pytest.approx((np.log(2) + np.log(4)) / 2)


def test_catboost_reads_whole_numbers_as_categories_where_they_are_codes(toy):
    random = np.random.default_rng(0)
    places = random.zipf(1.2, (2, 1500)) % 100
    table = pd.DataFrame(
        {"id": np.arange(1500), "shop": places[0] * 7919 % 1009, "item": places[1] * 37 % 101}
    )
    table["y"] = places[0] % 2
    table.loc[::50, "item"] = np.nan
    toy.create(table, models=["catboost_codes"], cv={"folds": 2, "auto": False})
    run = toy.run()
    assert statuses(run) == {"catboost_codes": "trained"}
    assert run.cv_score > 0.98


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")  # its steps are limited
def test_neighbours_learn_from_near_rows_and_not_from_the_row_itself():
    random = np.random.default_rng(0)
    points = random.normal(size=(1500, 2))
    rings = (np.hypot(*points.T) * 2).astype(int) % 3
    assert Neighbours("classes").fit(points[:1200], rings[:1200]).score(points[1200:], rings[1200:]) > 0.85
    at_random = Neighbours("classes").fit(points[:1200], random.integers(2, size=1200))
    assert np.abs(at_random.predict_proba(points[1200:]) - 0.5).mean() < 0.06


def test_a_booster_that_needs_few_rounds_takes_more_and_shorter_steps():
    table, signal = toy_table()
    booster = LightGBM(rounds=10, min_rounds=50, learning_rate=0.2).fit(table[["a", "b"]], signal).booster_
    assert booster.num_trees() == 50
    assert booster.params["learning_rate"] == pytest.approx(0.046)
