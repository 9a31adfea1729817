"""The structure step on a table that is too large for one process."""

import numpy as np
import pandas as pd
from conftest import toy_table
from sparking import needs_java, shrink_memory

from harness.experiment.experiment import open_experiment
from harness.experiment.request import Request
from harness.project.options import Options
from harness.task.structure import probe

pytestmark = needs_java


def test_a_distributed_table_gets_the_same_choices_from_a_sample_and_single_columns(toy, monkeypatch):
    from harness.engines.spark.shards import Shards

    table, signal = toy_table(900)
    table = table.assign(y=signal, patient=table.id // 6, late=signal.where(table.id < 600))
    table = pd.concat([table[:600], table]).assign(id=np.arange(1500))
    toy.create(table, test_rows=300, metric="rmse", models=None)
    monkeypatch.setattr(probe, "SAMPLE_ROWS", 200)

    def opened(engine):
        return open_experiment(Request.of("toy", Options(workspace=toy.workspace, engine=engine)))

    with opened("local") as local:
        assert str(local.plan) == "5 folds grouped by patient that keep copies together"
    shrink_memory(monkeypatch)
    read = Shards.read

    def read_one(shards, number, names):
        assert len(names) == 1, "the driver read several columns"
        return read(shards, number, names)

    monkeypatch.setattr(Shards, "read", read_one)
    with opened("spark") as spark:
        assert spark.engine.distributed
        assert spark.config.drop == ["late"]
        assert spark.plan_key == local.plan_key
