import json
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from conftest import statuses, submitted, toy_table
from sklearn.base import BaseEstimator
from sklearn.dummy import DummyClassifier
from sklearn.neighbors import KNeighborsClassifier

import harness
from harness import InputError, Model, Range
from harness.kaggle.checking import checked
from harness.project.store import Store
from harness.project.workspace import find_competition
from harness.training.spaces import random_point, variant


class Stuck(BaseEstimator):
    def fit(self, matrix, y):
        time.sleep(3600)


class Slow(BaseEstimator):
    """Notes each fit that it begins."""

    def __init__(self, log=None):
        self.log = log

    def fit(self, matrix, y):
        with self.log.open("a") as stream:
            stream.write("fit\n")
        time.sleep(2)
        return self

    def predict(self, matrix):
        return np.full(len(matrix), 0.5)


class Guess(BaseEstimator):
    """Pure noise, different for every `luck`."""

    def __init__(self, luck=0):
        self.luck = luck

    def fit(self, matrix, y):
        return self

    def predict(self, matrix):
        return np.sin(matrix["a"].to_numpy() * 1e4 * (self.luck + 1)) / 2 + 0.5


def near(**space):
    return Model("near", KNeighborsClassifier(1), space=space or {"n_neighbors": Range(1, 40, log=True)})


def test_a_budget_varies_repeats_and_builds_on_what_is_stored(toy):
    toy.create(models=["near"], metric="log_loss")
    plain = toy.run(add=[near()])
    first = toy.run(add=[near()], budget=6)
    assert first.cv_score < plain.cv_score / 2
    assert any("#" in model.name and model.weight for model in first.models)
    latest = toy.run(add=[near()], budget=4)
    assert "cached" in statuses(latest).values()
    stored = {run.run for run in Store(find_competition("toy", toy.workspace)).all_runs()}
    assert stored == {plain.run, first.run, latest.run}  # no interim run is left
    again = harness.predict("toy", toy.data / "test.csv", workspace=toy.workspace)
    assert np.allclose(again.y, submitted(latest).y)


def test_a_budget_stops_a_fit_and_still_submits(toy):
    run = toy.create(models=["stuck"]).run(add=[Model("stuck", Stuck())], budget=1.5)
    assert statuses(run) == {"stuck": "skipped", "constant": "trained"}
    assert np.allclose(submitted(run).y, toy.train.y.mean())
    folder = find_competition("toy", toy.workspace)
    with pytest.raises(InputError, match="finished no model"):
        checked(folder, None)
    assert checked(folder, run.submission).run.run == run.run


def test_an_interrupted_budget_leaves_the_latest_run_in_place(toy, monkeypatch):
    def interrupt(*arguments, **keywords):
        raise KeyboardInterrupt

    earlier = toy.create().run()
    monkeypatch.setattr("harness.pipeline.budget._Spender._work", interrupt)
    with pytest.raises(KeyboardInterrupt):
        toy.run(add=[Model("stuck", Stuck())], models=["stuck"], budget=60)
    assert Store(find_competition("toy", toy.workspace)).load_run().run == earlier.run


def test_a_budget_that_the_portfolio_uses_up_still_stacks(toy):
    toy.create(models=["linear", "tree", "stuck"], cv={"holdout": 0.5}, ensemble={"method": "stack"})
    assert toy.run(add=[Model("stuck", Stuck())], budget=8).ensemble == "stack"


def test_a_model_that_cannot_be_cloned_can_be_varied(toy):
    from catboost import CatBoostClassifier

    estimator = CatBoostClassifier(10, cat_features=["colour"], verbose=0, allow_writing_files=False)
    model = Model("cat", estimator, "raw", space={"depth": [2, 3]})
    assert variant(model, 1, random_point(model, 1, 0)).estimator.get_params()["depth"] in (2, 3)
    toy.create(cv={"folds": 3})
    assert statuses(tune(toy, model, grid=True).run)["cat_tuned"] == "trained"


def test_a_model_that_cannot_finish_leaves_the_budget_to_the_others(toy, monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 1)
    log = toy.workspace / "fits.txt"
    toy.create(models=["near", "slow"], metric="log_loss", cv={"folds": 10})
    run = toy.run(add=[near(), Model("slow", Slow(log))], budget=10)
    assert statuses(run)["slow"] == "skipped"
    assert len(log.read_text().split()) <= 2


def tune(toy, model, **options):
    return harness.tune("toy", model.name, add=[model], workspace=toy.workspace, quiet=True, **options)


def test_tuning_prunes_resumes_and_joins_later_runs(toy):
    toy.create(models=None, metric="log_loss")
    first = tune(toy, near(), trials=8, models=["near"])
    second = tune(toy, near(), trials=20, models=["near"])
    assert (first.completed + first.pruned, second.completed + second.pruned) == (8, 20)
    assert second.pruned > 0
    assert second.settings["n_neighbors"] > 5
    scores = {model.name: model.cv_score for model in second.run.models}
    assert scores["near_tuned"] < scores["near"] / 2
    assert statuses(toy.run(add=[near()], preset="quick"))["near_tuned"] == "cached"


def test_a_grid_tries_every_point_of_a_booster_or_an_own_model(toy):
    toy.create()
    result = tune(toy, near(n_neighbors=[1, 15], weights=["uniform", "distance"]), grid=True)
    assert (result.completed, result.pruned, result.settings["n_neighbors"]) == (4, 0, 15)
    boosted = harness.tune("toy", "lightgbm", trials=2, workspace=toy.workspace, quiet=True, refit=True)
    assert statuses(boosted.run)["lightgbm_tuned"] == "trained"
    assert boosted.settings["rounds"] > 1


def test_the_tuned_score_is_not_the_best_of_many(toy):
    table, _ = toy_table(460)
    toy.create(table.assign(y=np.random.default_rng(5).integers(2, size=460)), models=["guess"])
    model = Model("guess", Guess(), "raw", space={"luck": list(range(40))})
    tuned = {each.name: each.cv_score for each in tune(toy, model, grid=True).run.models}["guess_tuned"]
    from sklearn.metrics import roc_auc_score

    luckiest = max(roc_auc_score(toy.train.y, Guess(luck).predict(toy.train)) for luck in range(40))
    assert luckiest > 0.54
    assert tuned < luckiest - 0.02


def test_each_metric_has_its_own_search(toy):
    def guess(metric):
        toy.configure(metric=metric)
        model = Model("prior", DummyClassifier(), space={"strategy": ["prior", "most_frequent"]})
        return tune(toy, model, grid=True, models=["prior"])

    toy.create(cv={"folds": 3})
    guess("log_loss")
    guess("auc")
    tuned = Store(find_competition("toy", toy.workspace)).tuned
    assert len(list(tuned.glob("*.log"))) == 2
    assert guess("log_loss").settings == {"strategy": "prior"}


def test_two_searches_at_once_share_their_trials(toy):
    toy.create(cv={"folds": 3})
    arguments = ["tune", "toy", "--model", "linear", "--trials", "4", "--json"]
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda _: toy.cli(*arguments), range(2)))
    for result in results:
        assert result.returncode == 0, result.stderr
        tuning = json.loads(result.stdout)["tuning"]
        assert tuning["completed"] + tuning["pruned"] == 4


def test_a_search_carries_on_after_a_kill_in_the_middle_of_a_write(toy):
    toy.create(cv={"folds": 3})
    tune(toy, near(), trials=3, models=["near"])
    (journal,) = Store(find_competition("toy", toy.workspace)).tuned.glob("*.log")
    journal.write_bytes(journal.read_bytes()[:-40])
    left_behind = journal.with_suffix(".log.lock")
    left_behind.symlink_to(journal)
    result = tune(toy, near(), trials=4, models=["near"])
    assert result.completed + result.pruned == 4
    assert left_behind.exists()  # nobody waited for it to expire


def test_tuning_needs_a_space(toy):
    with pytest.raises(InputError, match="`space`"):
        tune(toy.create(), Model("plain", KNeighborsClassifier()))


def test_bench_scores_both_sides_on_the_same_folds(toy):
    table, signal = toy_table(160)
    toy.create(table.assign(y=signal, w=1 + table.id % 2), metric="rmse", weight="w", cv={"folds": 2})
    latest = toy.run(models=["tree"])
    result = harness.bench("toy", workspace=toy.workspace)
    assert Store(find_competition("toy", toy.workspace)).load_run().run == latest.run
    assert result.harness.cv_score == toy.run().cv_score
    assert result.baseline.cv_score == pytest.approx(result.harness.cv_score, rel=0.3)
    assert result.equal_fits.cv_score == pytest.approx(result.baseline.cv_score, rel=0.3)
    assert (result.harness.fits, result.baseline.fits, result.equal_fits.fits) == (2, 18, 2)
    assert result.to_dict()["equal_fits_ratio"] == result.equal_fits.seconds / result.harness.seconds
    assert min(result.harness.peak_mb, result.baseline.peak_mb) > 30
