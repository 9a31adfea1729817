"""Tables that are too large for one process, made so by a small HARNESS_MEMORY_GB."""

import numpy as np
import pandas as pd
import pytest
from conftest import statuses, submitted, toy_table
from sparking import (
    TWO_FOLDS,
    awkward_table,
    fewer_inner_fits,
    needs_java,
    scores,
    shrink_memory,
    stored_model,
)

import harness
from harness.experiment.experiment import open_experiment
from harness.experiment.request import Request
from harness.project.options import Options

pytestmark = needs_java
HOLDOUT = {"holdout": 0.4}


@pytest.fixture
def small_memory(monkeypatch):
    shrink_memory(monkeypatch)


def test_the_default_is_a_distributed_portfolio_that_never_loads_the_features(toy, small_memory, monkeypatch):
    from harness.engines.spark.shards import Shards

    fewer_inner_fits(monkeypatch)
    toy.create(awkward_table(600), models=None, engine="spark", cv=HOLDOUT)
    with monkeypatch.context() as driver:  # the workers are other processes
        driver.setattr(Shards, "read", lambda *_: pytest.fail("the driver read a shard"))
        driver.setattr(
            "harness.engines.spark.engine.build_table", lambda *_: pytest.fail("the driver built the table")
        )
        run = toy.run()
    assert statuses(run) == {"spark_xgboost": "trained", "spark_linear": "trained"}
    assert min(scores(run).values()) > 0.88
    importances = stored_model(run, "spark_xgboost", toy.workspace).summary["importances"]
    assert max(importances, key=importances.get) == "p.q" and {"count_town", "target_means"} <= set(
        importances
    )
    predicted = harness.predict("toy", toy.data / "test.csv", workspace=toy.workspace)
    np.testing.assert_allclose(predicted.y, submitted(run).y, atol=1e-5)


def test_the_sharded_table_and_its_folds_equal_the_local_ones(toy, monkeypatch):
    table = awkward_table(600)
    table["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(table.id * 7, "h")
    table["note"] = np.where(table.id > 500, "late", None)
    toy.create(table, models=None, cv={"group": "district"})
    toy.plugin("""
        @hookimpl
        def harness_features():
            stats = ["count", "mean", "median", "min", "max", "sum", "std", "nunique"]
            return [
                Derive("district", nw.col("town").str.replace("town", "district")),
                Derive("high", nw.col("m n") > 0),
                Derive("shout", lambda rows: rows["note"].map(str.upper, na_action="ignore")),
                *(GroupStat(stat, ["district", "x:y"], "m n", stat) for stat in stats),
                Derive("gap", nw.col("m n") - nw.col("median")),
                Lookup("paint", pd.DataFrame({"x:y": ["red", "blue"], "price": [1, 2]}), "x:y"),
            ]
    """)

    def built(engine):
        with open_experiment(
            Request.of("toy", Options(engine=engine, workspace=toy.workspace, fresh=True))
        ) as each:
            frame = pd.DataFrame({name: each.table.column(name) for name in each.table.columns})
            levels = {name: (c.kind, c.missing, c.levels) for name, c in each.table.columns.items()}
            return frame, levels, each.plan_key, each.table

    local = built("local")
    shrink_memory(monkeypatch)
    sharded = built("spark")
    assert len(sharded[3].shards.parts) > 4 and sharded[3].frame.shape == (600, 0)
    pd.testing.assert_frame_equal(sharded[0], local[0])
    assert sharded[1:3] == local[1:3]


def test_target_means_equal_the_local_ones(toy):
    from harness.engines.spark.adapters import MLlibTransformer
    from harness.engines.spark.stages import freeze
    from harness_plugins.target_means import TargetMeans

    _, signal = toy_table()
    frame = awkward_table(300)[["x:y", "town"]]
    means = TargetMeans(["town", ("x:y", "town")], smoothing=3)
    for y in (signal.to_numpy(), np.digitize(signal, [-1, 1])):
        spark = MLlibTransformer(freeze(means.for_spark())).fit(frame[:200], y[:200])
        np.testing.assert_allclose(
            spark.transform(frame), means.fit(frame[:200], y[:200]).transform(frame), atol=1e-5
        )


def test_transformers_pipelines_and_stacks_run_on_shards(toy, small_memory):
    ensemble = {"method": "stack", "stacker": "spark_stack", "passthrough": True}
    toy.create(
        awkward_table(), models=["mine"], engine="spark", cv=TWO_FOLDS, features=["filled"], ensemble=ensemble
    )
    toy.plugin("""
        from pyspark.ml import Pipeline
        from pyspark.ml.classification import LogisticRegression
        from pyspark.ml.feature import Imputer, VectorAssembler

        @hookimpl
        def harness_features():
            return [Fitted("filled", Imputer(inputCol="m n", outputCol="whole"), "m n", replace=True)]

        @hookimpl
        def harness_models():
            assembler = VectorAssembler(inputCols=["`p.q`", "w[kg]", "whole"], outputCol="features")
            return [Model("mine", Pipeline(stages=[assembler, LogisticRegression(maxIter=5)]))]
    """)
    run = toy.run()
    assert min(scores(run).values()) > 0.85
    assert {"mine: y", "whole"} <= set(
        stored_model(run, "spark_stack", toy.workspace).summary["coefficients"]
    )


@pytest.mark.parametrize(
    ("added", "message"),
    [
        ("Model('mine', Ridge())", "the model 'mine'"),
        ("Fitted('scaled', StandardScaler(), 'a')", "the feature 'scaled'"),
        ("Derive('lag', nw.col('a').shift(1), whole_table=True)", "'lag' of .* needs the whole table"),
        ("Derive('centred', nw.col('a') - nw.col('a').mean())", "'centred' of .* depends on other rows"),
    ],
)
def test_a_plugin_that_cannot_be_distributed_is_named_before_any_fit(toy, small_memory, added, message):
    toy.create(models=None, engine="spark")
    toy.plugin(f"""
        from sklearn.linear_model import Ridge
        from sklearn.preprocessing import StandardScaler

        @hookimpl
        def harness_{"models" if added.startswith("Model") else "features"}():
            return [{added}]
    """)
    with pytest.raises(harness.InputError, match=message):
        toy.run()
    assert not list(toy.workspace.glob(".harness/**/outputs/*"))


def test_the_local_engine_points_to_spark(toy, small_memory):
    with pytest.raises(harness.InputError, match="--engine spark"):
        toy.create().run()


def test_more_rows_than_the_driver_holds_are_refused(toy, monkeypatch):
    monkeypatch.setenv("HARNESS_MEMORY_GB", "0.00001")
    with pytest.raises(harness.InputError, match=r"The driver holds .* for 300 rows.* hold \d+ rows"):
        toy.create().run(engine="spark")
