"""Engines: where the label-free table is built and where fits run."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from harness.dataset import Dataset
    from harness.engines.base import Engine
    from harness.options import Options
    from harness.store import Store


def open_engine(name: str, dataset: "Dataset", store: "Store", options: "Options") -> "Engine":
    from harness.engines.local import LocalEngine

    return LocalEngine(dataset, store)
