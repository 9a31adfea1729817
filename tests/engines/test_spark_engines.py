"""One suite for every way of running: in-process, fanned out, on MLlib, and data-parallel."""

import numpy as np
import pandas as pd
import pytest
from conftest import statuses, submitted, toy_table
from sklearn.metrics import roc_auc_score
from sparking import (
    TWO_FOLDS,
    awkward_table,
    fewer_inner_fits,
    forget_everything,
    needs_java,
    predictions_of,
    scores,
    shrink_memory,
)

import harness

WAYS = {
    "local": {"engine": "local", "models": ["linear"]},
    "fan-out": {"engine": "spark", "models": ["linear"]},
    "mllib": {"engine": "spark", "models": ["spark_linear"]},
    "data-parallel": {"engine": "spark", "models": ["spark_linear"]},
}
ENGINES = ["local", pytest.param("spark", marks=needs_java)]


@pytest.fixture(params=["local", *(pytest.param(way, marks=needs_java) for way in list(WAYS)[1:])])
def way(request, monkeypatch):
    if request.param == "data-parallel":
        shrink_memory(monkeypatch)
        fewer_inner_fits(monkeypatch)
    return WAYS[request.param] | {"cv": {"holdout": 0.5}}


def test_awkward_columns_are_learnt_from_and_new_rows_get_their_submission_values(toy, way):
    toy.create(awkward_table(), **way, features=["ratio", "size"])
    toy.plugin("""
        @hookimpl
        def harness_features():
            return [Derive("ratio", nw.col("p.q") / (nw.col("m_n") - 1)), GroupStat("size", "x:y")]
    """)
    run = toy.run()
    submission = submitted(run)
    assert list(submission.id) == list(toy.answers.id)
    assert run.cv_score > 0.85 and roc_auc_score(toy.answers.y, submission.y) > 0.85
    shuffled = pd.read_csv(toy.data / "test.csv").sample(frac=0.5, random_state=0)
    shuffled.to_csv(toy.workspace / "new.csv", index=False)
    predicted = harness.predict("toy", toy.workspace / "new.csv", workspace=toy.workspace)
    assert list(predicted.y) == pytest.approx(list(submission.y[shuffled.index]), abs=1e-6)


def test_random_labels_score_at_chance_despite_target_means(toy, way):
    table, _ = toy_table(700)
    random = np.random.default_rng(3)
    table["owner"] = [f"owner {number}" for number in random.integers(250, size=len(table))]
    toy.create(table.assign(y=random.integers(2, size=len(table))), **way, types={"owner": "category"})
    run = toy.run()
    assert "target_means" in run.features
    assert run.cv_score == pytest.approx(0.5, abs=0.07)


def test_a_class_that_a_fold_lacks_keeps_its_column(toy, way):
    table, signal = toy_table()
    table["y"] = np.select([signal < -1, signal < 1], ["low", "middle"], "high")
    table.loc[0, "y"] = "freak"
    run = toy.create(table, **way | {"cv": TWO_FOLDS}, metric="log_loss").run()
    submission = submitted(run).set_index("id")
    assert list(submission) == ["y_freak", "y_high", "y_low", "y_middle"]
    assert (submission.idxmax(axis=1).str[2:].to_numpy() == toy.answers.y).mean() > 0.7


def test_weights_and_row_filters_decide_what_is_learnt(toy, way):
    """Two thirds of the rows are misleading: one third weighs nothing, and the other is dropped."""
    table, signal = toy_table(450)
    table["y"] = np.select([table.id % 3 == 0, table.id % 3 == 1], [signal, -signal], 1000)
    table["w"] = (table.id % 3 != 1) * 1.0
    toy.create(table, test_rows=0, **way, metric="rmse", weight="w")
    toy.plugin("""
        @hookimpl
        def harness_features():
            return [DropRows("absurd", nw.col("y") == 1000)]
    """)
    submission = submitted(toy.run())
    assert np.abs(submission.y - signal[submission.id].to_numpy()).mean() < 0.6


@pytest.mark.parametrize("engine", ENGINES)
def test_a_model_that_raises_crashes_or_hangs_fails_alone(toy, engine):
    toy.create(engine=engine, models=["linear"], cv=TWO_FOLDS)
    toy.plugin("""
        import os, time

        class Broken:
            def __init__(self, how):
                self.how = how

            def fit(self, matrix, y):
                self.how()

        @hookimpl
        def harness_models():
            ways = {"raises": lambda: 1 / 0, "crashes": lambda: os._exit(3), "hangs": lambda: time.sleep(600)}
            return [Model(name, Broken(how)) for name, how in ways.items()]
    """)
    run = toy.run(models=["raises", "crashes", "linear"])
    errors = {model.name: model.error for model in run.models}
    assert errors["raises"] == f"ZeroDivisionError: division by zero ({toy.folder / 'plugin.py'}, line 15)"
    assert "crashed" in errors["crashes"] and statuses(run)["linear"] == "trained"
    toy.configure(timeout=2)
    run = toy.run(models=["hangs", "linear"])
    assert statuses(run) == {"hangs": "failed", "linear": "cached"}


@needs_java
def test_fan_out_writes_the_local_submission_and_shares_the_store(toy):
    toy.create(awkward_table(), models=["lightgbm", "linear", "helped"], cv={"folds": 3})
    (toy.folder / "shrinking.py").write_text("def shrunk(values):\n    return values * 0.5 + 0.25\n")
    toy.plugin("""
        from sklearn.linear_model import LogisticRegression

        class Helped(LogisticRegression):
            def predict_proba(self, matrix):
                from shrinking import shrunk

                return shrunk(super().predict_proba(matrix))

        @hookimpl
        def harness_models():
            return [Model("helped", Helped())]
    """)
    local = toy.run()
    expected, out_of_fold = submitted(local), predictions_of(local, "lightgbm", toy.workspace).oof
    assert set(statuses(toy.run(engine="spark")).values()) == {"cached"}
    forget_everything(toy)
    fanned = toy.run(engine="spark")
    assert fanned.engine == "spark" and scores(fanned) == pytest.approx(scores(local))
    pd.testing.assert_frame_equal(submitted(fanned), expected, atol=1e-9)
    np.testing.assert_array_equal(predictions_of(fanned, "lightgbm", toy.workspace).oof, out_of_fold)
    assert set(
        statuses(toy.run(engine="local", add=[harness.Metric("other", min, greater_is_better=True)])).values()
    ) == {"cached"}
