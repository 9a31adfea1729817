"""A forecast whose table is too large for one process."""

import numpy as np
import pandas as pd
from conftest import statuses, submitted
from forecasting import EVERY_KIND, create, opened, ragged, sales, without_in_test
from sparking import needs_java, shrink_memory

import harness

pytestmark = needs_java


def test_spark_s_windows_give_the_values_of_the_local_engine(toy, monkeypatch):
    table = ragged()
    table.loc[table.shop == "shop 1", "shop"] = None
    create(toy, table, horizon=10, cv={"time": "date"})
    without_in_test(toy, "visitors")
    toy.plugin(EVERY_KIND)
    with opened(toy) as experiment:
        own = [name for name in experiment.history.names if not name.startswith("past_")]
        local = experiment.table.frame[own]
    toy.configure(engine="spark", features=own[:-1])
    shrink_memory(monkeypatch)
    with opened(toy, fresh=True) as experiment:
        assert experiment.engine.distributed and len(experiment.table.shards.parts) > 1
        sharded = pd.concat([experiment.table.column(name) for name in own], axis=1)
    pd.testing.assert_frame_equal(sharded, local, check_dtype=False, rtol=1e-6, atol=1e-5)


def test_a_forecast_runs_data_parallel_and_predicts(toy, monkeypatch):
    features = ["past_y_every_7_mean_4", "past_y_level"]
    settings = {"engine": "spark", "features": features, "models": ["spark_linear"]}
    create(toy, sales(120), cv={"time": "date", "folds": 2}, **settings)
    shrink_memory(monkeypatch)
    run = toy.run()
    assert statuses(run) == {"spark_linear": "trained"} and run.folds == "2 backtests of 14 days in date"
    assert np.abs(submitted(run).y - toy.answers.y.to_numpy()).mean() < 0.1 * toy.answers.y.mean()
    predicted = harness.predict("toy", toy.data / "test.csv", workspace=toy.workspace)
    np.testing.assert_allclose(predicted.y, submitted(run).y, rtol=1e-4)
