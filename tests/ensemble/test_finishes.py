"""Finishes: the built-in ones and those that plugins announce."""

import numpy as np
import pandas as pd
import pytest
from conftest import submitted, toy_table
from sklearn.linear_model import LinearRegression, LogisticRegression

import harness
from harness import Finish, InputError, Model

ROUND = Finish("round", np.round)


@pytest.fixture
def whole(toy):
    """A target in whole numbers, which a linear model comes close to."""
    table, _ = toy_table()
    table["y"] = 2000 + (3 * table.a).round()
    table["a"] = table.y + np.random.default_rng(0).normal(0, 0.1, len(table))
    return toy.create(table, metric="mae")


def predicted(toy):
    return harness.predict("toy", toy.data / "test.csv", workspace=toy.workspace).y.astype(float)


@pytest.mark.parametrize("metric", ["mae", "rmsle"])
def test_a_finish_that_helps_is_scored_submitted_and_predicted(whole, metric):
    whole.configure(metric=metric)
    plain = whole.run()
    run = whole.run(add=[Finish("shift", lambda values: values + 5), ROUND])
    assert run.ensemble == "best, round"
    assert run.candidates["best, shift"] > plain.cv_score > run.cv_score
    assert submitted(run).y.tolist() == predicted(whole).tolist() == submitted(plain).y.round().tolist()
    comparison = harness.compare("toy", plain.run, run.run, workspace=whole.workspace)
    assert abs(comparison.difference) == pytest.approx(plain.cv_score - run.cv_score)


def test_a_finish_may_be_forced_or_left_off(whole):
    added = [ROUND, Finish("cap", lambda values: values.clip(max=2000), always=True, default=False)]
    assert whole.run(add=added).ensemble == "best, round"
    whole.configure(ensemble={"finishes": ["cap"]})
    run = whole.run(add=added)
    assert run.ensemble == "best, cap"
    assert run.cv_score > run.candidates["best"]
    assert submitted(run).y.max() == 2000


def test_a_finish_is_never_fitted_on_the_rows_that_it_is_scored_on(whole):
    def recall(values, memory):
        return [memory.get(value, value) for value in values]

    memory = Finish("memory", recall, fit=lambda rows: dict(zip(rows.predictions, rows.truth, strict=True)))
    run = whole.run(add=[memory])
    assert run.candidates["best, memory"] == run.candidates["best"]


def test_a_finish_calibrates_a_matrix_of_probabilities(toy):
    def calibrate(rows):
        return LogisticRegression().fit(np.log(rows.predictions), rows.truth)

    table, signal = toy_table(500)
    toy.create(table.assign(y=np.digitize(signal, [-1, 1])), metric="log_loss", models=["timid"])
    timid = Model("timid", LogisticRegression(C=0.01))
    plain = toy.run(add=[timid])
    calibrated = Finish("calibrated", lambda p, model: model.predict_proba(np.log(p)), fit=calibrate)
    run = toy.run(add=[timid, calibrated])
    assert run.cv_score < 0.7 * plain.cv_score
    comparison = harness.compare("toy", plain.run, run.run, workspace=toy.workspace, add=[timid])
    assert abs(comparison.difference) == pytest.approx(plain.cv_score - run.cv_score)


def test_a_faulty_finish_is_named(whole):
    with pytest.raises(InputError, match="The finish 'short': it returned an array of shape"):
        whole.run(add=[Finish("short", lambda values: values[1:])])


@pytest.mark.parametrize(("sign", "cv"), [(1, {"time": "day"}), (-1, None)])
def test_no_prediction_has_a_sign_that_the_target_never_has(toy, sign, cv):
    table, _ = toy_table(400)
    table = table.assign(day=table.id // 4, y=sign * (2 + np.exp(2 * table.a).round()))
    toy.create(table, metric="smape", models=["line"], cv=cv)
    line = Model("line", LinearRegression(), features=["a"])
    run = toy.run(add=[line])
    assert (sign * submitted(run).y).min() == (sign * predicted(toy)).min() == 2
    toy.configure(ensemble={"finishes": []})
    assert (sign * submitted(toy.run(add=[line])).y).min() < 0


def test_predictions_may_leave_the_targets_range_but_not_cross_zero(toy):
    table, _ = toy_table()
    toy.create(table.assign(y=100 + table.a), metric="rmse", models=["line"])
    run = toy.run(add=[Model("line", LinearRegression(), features=["a"])])
    assert list(run.candidates) == ["best"]
    far = toy.workspace / "far.csv"
    pd.DataFrame({"id": [1, 2], "a": [-60, -160], "b": 0, "colour": "red"}).to_csv(far, index=False)
    found = harness.predict("toy", far, workspace=toy.workspace).y.astype(float)
    assert found.tolist() == pytest.approx([40, 0], abs=0.01)


def test_rows_on_which_mape_is_undefined_are_named_and_left_out(toy):
    table, signal = toy_table()
    table["y"] = np.where(table.id.isin([7, 90, 150]), 0, 30 + signal)
    run = toy.create(table, metric="mape", models=["linear", "lightgbm_quick"]).run()
    assert run.cv_score < 0.03 < run.constant_score < 0.1
    assert np.abs(submitted(run).y / toy.answers.y.to_numpy() - 1).mean() < 0.03
    assert any("3 rows" in note and "7, 90, 150" in note.replace("'", "") for note in run.notes)
