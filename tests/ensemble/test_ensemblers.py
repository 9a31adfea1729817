"""Ensemblers that plugins announce, and the choice among them."""

import numpy as np
import pandas as pd
import pytest
from conftest import submitted, toy_table
from sklearn.linear_model import LinearRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.tree import DecisionTreeClassifier

import harness
from harness import Ensembler, InputError, Model

HALVES = [Model(name, LinearRegression(), features=[name]) for name in "ab"]


@pytest.fixture
def halves(toy):
    """Each model sees half of the target, so their sum is right and no mean of them is."""
    table, _ = toy_table(400)
    return toy.create(table.assign(y=table.a + table.b), metric="rmse", models=["a", "b"])


def predicted(toy, run):
    return harness.predict("toy", toy.data / "test.csv", run=run.run, workspace=toy.workspace).y.astype(float)


def test_an_own_ensembler_competes_and_predicts(halves):
    halves.configure(models=["a", "b"], ensemble={"stacker": "vague"})
    vague = Model("vague", KNeighborsRegressor(100), default=False)
    run = halves.run(add=[*HALVES, vague, Ensembler("sum", lambda predictions: predictions.sum(axis=0))])
    assert run.ensemble == "sum"
    assert run.cv_score < 0.2 < run.candidates["blend"]
    assert np.abs(submitted(run).y - halves.answers.y.to_numpy()).mean() < 0.2
    np.testing.assert_allclose(predicted(halves, run), submitted(run).y, atol=1e-5)


def test_fit_may_return_weights(halves):
    def least_squares(rows):
        return np.linalg.lstsq(rows.predictions[:, :, 0].T, rows.truth[:, 0])[0]

    halves.configure(ensemble={"method": "least_squares"})
    run = halves.run(add=[*HALVES, Ensembler("least_squares", fit=least_squares, default=False)])
    assert [model.name for model in run.models] == ["a", "b"]  # no meta-model is trained in vain
    assert [model.weight for model in run.models] == pytest.approx([1, 1], abs=0.15)


def test_an_ensembler_that_memorises_its_rows_gains_nothing(toy):
    def recall(predictions, memory):
        return memory.predict(predictions[:, :, 0].T)

    def memorise(rows):
        return KNeighborsRegressor(1).fit(rows.predictions[:, :, 0].T, rows.truth)

    table, _ = toy_table(400)
    toy.create(table.assign(y=np.random.default_rng(1).normal(size=400)), metric="rmse", models=["a", "b"])
    run = toy.run(add=[*HALVES, Ensembler("memory", recall, fit=memorise)])
    assert run.candidates["memory"] > 1.2 * run.constant_score


def test_a_blend_of_runs_predicts_with_a_plugins_ensembler(halves):
    halves.plugin("""
        @hookimpl
        def harness_ensemblers():
            return [Ensembler("gap", lambda predictions: predictions[0] - 2 * predictions[-1])]
    """)
    halves.configure(ensemble={"method": "gap"})
    for name in "ab":
        halves.run(add=HALVES, models=[name])
    run = harness.blend("toy", workspace=halves.workspace, models=["linear"])
    assert run.ensemble == "gap"
    assert np.corrcoef(submitted(run).y, halves.answers.a - 2 * halves.answers.b)[0, 1] > 0.98
    np.testing.assert_allclose(predicted(halves, run), submitted(run).y, atol=1e-5)


@pytest.mark.parametrize(
    ("ensembler", "message"),
    [
        (
            Ensembler("own", lambda predictions: predictions.mean(axis=1)),
            "'own': it returned an array of shape",
        ),
        (Ensembler("own", fit=lambda rows: [np.nan, 1]), "'own': it returned NaN"),
        (Ensembler("own", fit=lambda rows: [0, 0]), "a weight of 0"),
        (Ensembler("own", fit=lambda rows: rows.oops), r"'own': AttributeError.*test_ensemblers.py, line"),
        (Ensembler("owl"), "No plugin announces the ensemble method 'own'.*owl"),
    ],
)
def test_a_faulty_ensembler_is_named(halves, ensembler, message):
    halves.configure(ensemble={"method": "own"})
    with pytest.raises(InputError, match=message):
        halves.run(add=[*HALVES, ensembler])


def test_random_labels_on_small_tables_score_at_chance(toy):
    models = [
        Model("bayes", GaussianNB()),
        Model("near", KNeighborsClassifier(9)),
        Model("stump", DecisionTreeClassifier(max_depth=2)),
    ]
    scores = []
    for seed in range(20):
        random = np.random.default_rng(seed)
        table = pd.DataFrame(random.normal(size=(160, 30))).add_prefix("x")
        table = table.assign(id=range(160), y=random.integers(2, size=160))
        toy.create(table, test_rows=10, models=["linear", *(model.name for model in models)])
        scores.append(toy.run(add=models).cv_score)
    assert np.mean(scores) == pytest.approx(0.5, abs=0.02)
