"""Engines: where the label-free table is built and where fits run."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from harness.project.options import Options
    from harness.project.store import Store
    from harness.reading.dataset import Dataset
    from harness.training.engine import Engine


def open_engine(name: str, dataset: "Dataset", store: "Store", options: "Options") -> "Engine":
    if name == "spark":
        from harness.engines.spark.requirements import require_pyspark

        require_pyspark()
        from harness.engines.spark.engine import SparkEngine

        return SparkEngine(dataset, store, options)
    if options.master or options.spark:
        from harness.base.errors import InputError

        raise InputError("A Spark master or session needs the Spark engine. Leave out `--engine local`.")
    from harness.engines.local import LocalEngine

    return LocalEngine(dataset, store)
