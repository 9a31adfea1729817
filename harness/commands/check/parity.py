"""Whether a plugin gives on Spark what it gives in-process."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile

import numpy as np
from sklearn.linear_model import LogisticRegression, Ridge

from harness.base.errors import InputError
from harness.base.importing import blamed_on
from harness.commands.check.contracts import fold_trial, predictions_of
from harness.engines.local import LocalEngine
from harness.engines.spark.engine import SparkEngine
from harness.engines.spark.stages import is_mllib
from harness.experiment.experiment import Experiment, feature_job
from harness.features.formulas import same
from harness.features.table import Table
from harness.specs import DropRows, Feature, Fitted, Model
from harness.training.trainer import Trainer

SAME = "same on both engines"


@dataclass(frozen=True)
class Parity:
    experiment: Experiment  # on Spark, and small enough for its table to be built in-process
    spark: Trainer
    local: Trainer

    def verify(self, item: Feature | Model) -> list[str]:
        """What passed: nothing for an item that only one engine runs."""
        with blamed_on(f"The {'model' if isinstance(item, Model) else 'feature'} {item.name!r}"):
            if isinstance(item, Model):
                return self._predictions(item)
            if isinstance(item, Fitted):  # its columns exist only inside a fit, so a model shows them
                probe = LogisticRegression() if self.experiment.task.classifies else Ridge()
                return self._predictions(Model(f"probe of {item.name}", probe, extra=[item.name]))
            return [] if isinstance(item, DropRows) else self._columns(item.name)

    @cached_property
    def _sharded(self) -> Table:
        """The table as it is built when no process can hold it: a shard at a time."""
        experiment = self.experiment
        assert isinstance(experiment.engine, SparkEngine)
        features = list(takewhile(lambda each: not getattr(each, "whole_table", False), experiment.active))
        job = feature_job(experiment, features)
        return experiment.engine.sharded_table(job)

    def _columns(self, feature: str) -> list[str]:
        if feature not in self._sharded.outputs:
            return []
        table = self.experiment.table
        for name in table.outputs[feature]:
            if name not in self._sharded.columns or not same(table.column(name), self._sharded.column(name)):
                raise InputError(f"its column {name!r} differs when Spark computes it a shard at a time.")
        return [SAME]

    def _predictions(self, model: Model) -> list[str]:
        trial = fold_trial(self.experiment, model)
        transformers = [stage.feature.transformer for stage in trial.inputs.stages]
        if any(map(is_mllib, [model.estimator, *transformers])):
            return []
        there = predictions_of(self.spark, trial, "spark")
        here = predictions_of(self.local, trial, "local")
        if not np.allclose(there.test, here.test, rtol=1e-4, atol=1e-5):
            raise InputError("it gives other values on Spark's workers than in-process.")
        return [SAME]


@contextmanager
def open_parity(experiment: Experiment, spark: Trainer) -> Iterator[Parity]:
    with (
        closing(LocalEngine(experiment.dataset, experiment.store)) as engine,
        replace(experiment, engine=engine).trainer() as local,
    ):
        yield Parity(experiment, spark, local)
