"""Whatever reads a label must not see the rows that it is scored on."""

import numpy as np
import pandas as pd
import pytest
from conftest import submitted, toy_table
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import TargetEncoder
from sklearn.tree import DecisionTreeClassifier

from harness import Fitted, Model
from harness.project.store import Store
from harness.project.workspace import find_competition
from harness.training.predictions import Predictions
from harness_plugins import features


def noise(rows, columns, seed=0):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(rows, columns))).add_prefix("x")
    return table.assign(
        id=range(rows),
        code=[f"c{n}" for n in random.integers(rows // 2, size=rows)],
        y=random.integers(2, size=rows),
    )


class Memory(TransformerMixin, BaseEstimator):
    """The label of the training row with the same code."""

    def fit(self, frame, y):
        self.labels_ = pd.Series(y).groupby(frame["code"].to_numpy()).mean()
        return self

    def transform(self, frame):
        return frame["code"].map(self.labels_).to_frame()


@pytest.mark.parametrize("metric", ["auc", "accuracy"])
def test_random_labels_score_at_chance(toy, metric):
    toy.create(
        noise(860, 40), metric=metric, models=None if metric == "auc" else ["linear", "lightgbm", "tree"]
    )
    added = [Fitted("own", TargetEncoder(), ["code"]), Fitted("memory", Memory(), ["code"], cross_fit=True)]
    run = toy.run(add=[*added, features.select_by_importance(10)] if metric == "accuracy" else added)
    assert not [model.error for model in run.models if model.error]
    assert max(run.cv_score, *(model.cv_score for model in run.models)) < 0.555  # 2.7 standard errors
    assert any("constant" in warning for warning in run.warnings)


def test_repeated_rows_score_at_chance_under_grouped_folds(toy):
    people = noise(400, 4).rename(columns={"id": "person"})
    table = people.loc[people.index.repeat(4)].assign(id=range(1600))
    toy.create(table, models=["lightgbm", "near"], cv={"group": "person"}, ensemble={"stacker": "near"})
    added = [Model("near", KNeighborsClassifier(3)), Fitted("own", TargetEncoder(), ["person"])]
    grouped = toy.run(add=added)
    assert max(grouped.candidates.values()) < 0.58
    toy.configure(cv={"auto": False})
    assert toy.run(add=added).cv_score > 0.9


class InnerWitness(TransformerMixin, BaseEstimator):
    def __init__(self, check, cv=3):
        self.check, self.cv = check, cv

    def fit(self, frame, y):
        assert len(self.cv) > 1
        for fit, held in self.cv:
            assert self.check(frame.iloc[fit, 0], frame.iloc[held, 0])
        return self

    def transform(self, frame):
        return frame * 0


@pytest.mark.parametrize(
    ("cv", "check"),
    [
        ({"group": "unit"}, lambda fit, held: not set(fit) & set(held)),
        ({"column": "unit"}, lambda fit, held: not set(fit) & set(held)),
        ({"time": "unit", "gap": 1, "folds": 3}, lambda fit, held: fit.max() + 1 < held.min()),
        ({"splitter": "GroupKFold", "group": "unit"}, lambda fit, held: not set(fit) & set(held)),
    ],
)
def test_inner_splits_obey_the_plan(toy, cv, check):
    table, signal = toy_table(600)
    toy.create(table.assign(unit=table.id % 24, y=(signal > 0).astype(int)), cv=cv)
    assert toy.run(add=[Fitted("witness", InnerWitness(check), ["unit"])]).cv_score > 0.9


def test_forward_folds_leave_the_first_block_unscored(toy):
    table, signal = toy_table(660)
    table = table.assign(day=pd.Timestamp("2024-01-01") + pd.to_timedelta(table.id // 5, "D"), y=signal)
    toy.create(
        table, metric="rmse", models=["linear", "lightgbm"], cv={"time": "day"}, ensemble={"method": "stack"}
    )
    run = toy.run(add=[Fitted("own", TargetEncoder(), ["colour"])])
    store = Store(find_competition("toy", toy.workspace))
    for key in (run.models[0].trial, run.keys["ensemble"]):
        assert np.flatnonzero(np.isnan(Predictions.load(store.trials, key).oof[0, :, 0])).tolist() == list(
            range(100)
        )
    assert run.ensemble == "stack"
    assert run.cv_score < 0.8
    assert len(Predictions.load(store.trials, run.models[0].trial).test_models[0]) == 1  # a refit
    assert np.corrcoef(submitted(run).y, toy.answers.y)[0, 1] > 0.95


def test_a_stack_that_overfits_loses(toy):
    toy.create(models=["linear", "forest"], ensemble={"stacker": "deep"})
    run = toy.run(add=[Model("deep", DecisionTreeClassifier(), default=False)])
    assert run.candidates["stack"] < run.candidates["blend"] - 0.03
    assert run.ensemble != "stack"


def test_a_blend_of_partial_views_beats_each(toy):
    from sklearn.linear_model import LinearRegression

    table, _ = toy_table(600)
    halves = [Model(name, LinearRegression(), features=[name]) for name in "ab"]
    run = toy.create(table.assign(y=table.a + table.b), metric="rmse", models=["a", "b"]).run(add=halves)
    assert run.candidates["stack"] < 0.3 < run.candidates["blend"] < 0.8 < run.candidates["best"]
    assert run.ensemble == "stack"


def test_a_tuned_threshold_helps_a_rare_class(toy):
    table, signal = toy_table(2000)
    rare = signal + np.random.default_rng(1).normal(0, 3, len(table)) > 6
    run = toy.create(table.assign(y=rare.astype(int)), metric="f1").run()
    assert run.ensemble == "best, tuned threshold"
    assert run.cv_score > run.candidates["best"] + 0.1


def test_extra_rows_train_but_are_never_scored(toy):
    table, signal = toy_table(1000)
    table["y"] = signal
    toy.create(table[:90], metric="rmse", models=["lightgbm"])
    alone = toy.run()
    table[90:].drop(columns="id").to_csv(toy.data / "original.csv", index=False)
    toy.configure(files={"extra": ["original.csv"]})
    helped = toy.run()
    oof = Predictions.load(Store(find_competition("toy", toy.workspace)).trials, helped.models[0].trial).oof
    assert np.isfinite(oof[0, :, 0]).tolist() == [True] * 30 + [False] * 910
    assert helped.cv_score < alone.cv_score / 1.5


@pytest.mark.parametrize(
    ("cv", "repeats", "scored"),
    [
        ({"repeats": 2}, 2, 240),
        ({"holdout": 0.25}, 1, 60),
        ({"folds": 3, "stratify": False}, 1, 240),
        ({"splitter": "ShuffleSplit", "splitter_options": {"n_splits": 2, "test_size": 0.5}}, 2, 120),
    ],
)
def test_fold_plans(toy, cv, repeats, scored):
    run = toy.create(cv=cv, models=["linear", "tree"]).run()
    oof = Predictions.load(Store(find_competition("toy", toy.workspace)).trials, run.models[0].trial).oof
    assert np.isfinite(oof).sum(axis=(1, 2)).tolist() == [scored] * repeats
    assert min(run.candidates.values()) > 0.9


def test_a_fixed_holdout_from_a_column_scores_what_is_submitted(toy):
    table, signal = toy_table(600)
    table = table.assign(y=signal, fold=np.where(table.id % 4, -1, 0))
    run = toy.create(table, metric="rmse", models=["linear", "tree"], cv={"column": "fold"}).run()
    assert run.candidates["best"] == pytest.approx(run.models[0].cv_score)


def test_the_best_model_is_the_best_by_the_metric(toy):
    from sklearn.linear_model import LogisticRegression

    skewed = Model("skewed", LogisticRegression(class_weight={0: 1, 1: 200}))
    partial = Model("partial", LogisticRegression(), features=["a"])
    run = toy.create(models=["partial", "skewed"], ensemble={"method": "best"}).run(add=[skewed, partial])
    assert [model.weight for model in run.models] == [0, 1]
