"""What the Spark tests share. They run on one session, which the first of them starts."""

import os
import shutil

import numpy as np
import pytest
from conftest import toy_table

from harness.engines.spark.requirements import java_version
from harness.project.store import Store
from harness.project.workspace import find_competition
from harness.training.jobs import load_pickle
from harness.training.predictions import Predictions

needs_java = pytest.mark.skipif(
    not os.environ.get("CI") and (java_version() or 0) < 17, reason="Spark needs Java 17 or later"
)
# The tests' jobs are too short to repay the JVM's optimising compiler.
QUICK_JVM = "-XX:TieredStopAtLevel=1"
os.environ["PYSPARK_SUBMIT_ARGS"] = f"--conf spark.driver.extraJavaOptions={QUICK_JVM} pyspark-shell"
TWO_FOLDS = {"folds": 2}


def shrink_memory(monkeypatch):
    """Too little for one worker, so that a tiny table is distributed, and in several shards."""
    monkeypatch.setenv("HARNESS_MEMORY_GB", "0.1")
    monkeypatch.setattr("harness.reading.sources.BATCH_BYTES", 1 << 14)


def fewer_inner_fits(monkeypatch):
    """One pilot, and cross-fitting over two splits. On shards each further fit is several Spark jobs."""
    monkeypatch.setattr("harness.training.trials.MAX_PILOTS", 1)
    monkeypatch.setattr("harness.task.folds.Scheme.inner", lambda scheme, rows: scheme.divide(rows, 2))


def stop_session():
    from harness.engines.spark import session

    session.stop()


def store_of(workspace, name="toy"):
    return Store(find_competition(name, workspace))


def predictions_of(run, model, workspace):
    trial = next(each.trial for each in run.models if each.name == model)
    return Predictions.load(store_of(workspace, run.competition).trials, trial)


def stored_model(run, model, workspace):
    """The first of the models that predicted the test rows."""
    key = next(iter(predictions_of(run, model, workspace).test_models[0]))
    return load_pickle(store_of(workspace, run.competition), key)


def scores(run):
    errors = {each.name: each.error for each in run.models if each.error}
    assert not errors, errors
    return {each.name: each.cv_score for each in run.models}


def forget_everything(toy):
    shutil.rmtree(toy.workspace / ".harness")


def awkward_table(rows=400):
    """Odd headers, blanks, infinity, a category of many levels, and a level that only test rows have."""
    table, signal = toy_table(rows)
    random = np.random.default_rng(1)
    table = table.rename(columns={"a": "p.q", "b": "w[kg]", "colour": "x:y"})
    table["m n"] = np.where(random.random(rows) < 0.2, np.nan, random.normal(size=rows))
    table["m_n"] = np.where(np.arange(rows) % 50, 1.0, np.inf)
    table["town"] = [f"town {number}" for number in random.integers(60, size=rows)]
    table.loc[rows - 3 :, "x:y"] = "violet"
    table.loc[::17, "x:y"] = None
    return table.assign(y=(signal > 0).astype(int))
