"""xgboost.spark on one machine: a single task, which opens no port."""

import ipaddress
import json
import os

import numpy as np
import pytest
from conftest import toy_table
from sparking import needs_java, scores, shrink_memory

pytestmark = needs_java


def test_nothing_listens_beyond_loopback_while_a_booster_trains(toy, monkeypatch):
    """The built-in estimator, and a user's subclass that asks for two workers, in a pipeline."""
    shrink_memory(monkeypatch)
    toy.create(engine="spark", models=["traced", "own"], cv={"holdout": 0.4}, features=[])
    toy.plugin(f"""
        import psutil
        from pyspark.ml import Pipeline
        from pyspark.ml.feature import VectorAssembler
        from xgboost.callback import TrainingCallback
        from xgboost.spark import SparkXGBClassifier
        from harness_plugins.models.spark_xgboost import TracedClassifier

        class Witness(TrainingCallback):
            def __init__(self, name):
                self.name = name

            def after_training(self, model):
                driver = psutil.Process({os.getpid()})
                tree = {{driver.pid, *(child.pid for child in driver.children(recursive=True))}}
                with open("{toy.workspace}/" + self.name, "a") as file:
                    for each in psutil.net_connections():
                        if each.pid in tree and each.status == psutil.CONN_LISTEN:
                            print(each.laddr.ip.removeprefix("::ffff:"), file=file)
                return model

        class Own(SparkXGBClassifier):
            def _fit(self, rows):
                return super()._fit(rows.where("a is not null"))

        @hookimpl
        def harness_models():
            assembler = VectorAssembler(inputCols=["a", "b"], outputCol="features")
            own = Own(n_estimators=5, num_workers=2, callbacks=[Witness("own")])
            traced = TracedClassifier(n_estimators=5, callbacks=[Witness("traced")])
            return [Model("traced", traced, "trees"), Model("own", Pipeline(stages=[assembler, own]))]
    """)
    assert min(scores(toy.run()).values()) > 0.85
    for name in ("traced", "own"):
        addresses = (toy.workspace / name).read_text().split()
        assert addresses and all(ipaddress.ip_address(address).is_loopback for address in addresses)


@pytest.fixture
def noisy():
    """Rows, a target that a booster soon overfits, and no weights."""
    from harness.engines.spark.frames import Rows
    from harness.engines.spark.session import current

    current()
    table, signal = toy_table(400)
    y = signal.to_numpy() + np.random.default_rng(1).normal(0, 2, 400)
    return Rows(table[["a", "b"]].to_numpy(np.float32), ["a", "b"]), y


def test_a_trace_and_a_fit_equal_the_plain_librarys(noisy):
    from xgboost import XGBRegressor

    from harness.engines.spark.adapters import MLlibModel
    from harness.training.estimators import with_settings
    from harness_plugins.models.spark_xgboost import PATIENCE, TracedRegressor

    rows, y = noisy
    fit, held = np.arange(300), np.arange(300, 400)
    plain = XGBRegressor(n_estimators=200, early_stopping_rounds=PATIENCE, n_jobs=1)
    plain.fit(rows.content[fit], y[fit], eval_set=[(rows.content[held], y[held])], verbose=False)
    estimator = TracedRegressor(n_estimators=200)
    losses = MLlibModel.of(estimator, 1).trace((rows[fit], y[fit], None), (rows[held], y[held], None))
    np.testing.assert_allclose(losses, plain.evals_result()["validation_0"]["rmse"], rtol=1e-5)
    assert len(losses) < 50
    tuned = with_settings(estimator, {"rounds": plain.best_iteration + 1})
    model = MLlibModel.of(tuned, 1).fit(rows[fit], y[fit])
    np.testing.assert_allclose(model.predict(rows[held]), plain.predict(rows.content[held]), atol=1e-5)


def test_rows_on_disk_in_many_pages_train_as_they_do_in_memory(tmp_path, monkeypatch):
    import pyarrow as pa
    from xgboost.spark.core import FeatureProp

    from harness_plugins.models import spark_one_task

    monkeypatch.setattr(spark_one_task, "PAGE_BYTES", 1000)
    table, signal = toy_table(400)
    rows = table[["a", "b"]].round(1).assign(label=signal, weight=1.0 + table.id % 2)
    rows["validationIndicator"] = table.id >= 300
    batches = pa.Table.from_pandas(rows).to_batches(30)

    def losses(scratch):
        layout = FeatureProp(False, True, ["a", "b"])
        training = spark_one_task._Training({"nthread": 1}, {"verbose_eval": False}, {}, layout, scratch)
        return json.loads(next(training.run(iter(batches)))["losses"][0].as_py())["validation"]["rmse"]

    assert losses(tmp_path) == pytest.approx(losses(None), rel=1e-4)
    assert not list(tmp_path.iterdir())
