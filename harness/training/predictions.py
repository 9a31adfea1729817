"""A trial's predictions as they are stored: all that the steps after training work on."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from harness.base.files import atomic, is_whole, read_json, write_json

DECISIONS = "decisions.parquet"  # of an ensemble: the validated rows, after each fold's own finishes


def write_columns(path: Path, columns: dict[str, Any]) -> None:
    with atomic(path) as temporary:
        pq.write_table(pa.table(columns), temporary, use_dictionary=False, write_statistics=False)


@dataclass(frozen=True, eq=False)
class Predictions:
    key: str
    name: str
    plan: str  # the key of the fold plan
    oof: np.ndarray  # repeat x labelled row x output; NaN where a row was not validated
    test: np.ndarray  # row x output
    seconds: float = 0.0
    # Per target, the keys of the stored models: one for each split, and their shares of `test`.
    fold_models: list[list[str]] = field(default_factory=list)
    test_models: list[dict[str, float]] = field(default_factory=list)
    members: list[str] = field(default_factory=list)  # the trials that a stacker was fitted on
    pickles: list[str] = field(default_factory=list)  # the keys of its models and of all that they load
    columns: list[str] | None = None  # those of the table that it saw; None if that was not recorded

    @property
    def is_refitted(self) -> bool:
        """Whether a fit on all rows has a share in `test`."""
        return bool(self.test_models) and not set(self.test_models[0]) <= set(self.fold_models[0])

    @cached_property
    def mean_oof(self) -> np.ndarray:
        """Row x output. A row gets the mean of its repeats, as a test row gets the mean of the folds."""
        if len(self.oof) == 1:
            return self.oof[0]
        with np.errstate(invalid="ignore"):
            return np.nansum(self.oof, axis=0) / np.isfinite(self.oof).sum(axis=0)

    def save(self, trials: Path) -> None:
        directory = trials / self.key
        repeats, _, width = self.oof.shape
        oof = {f"repeat{r}_output{o}": self.oof[r, :, o] for r in range(repeats) for o in range(width)}
        write_columns(directory / "oof.parquet", oof)
        write_columns(directory / "test.parquet", {f"output{o}": self.test[:, o] for o in range(width)})
        described = ("name", "plan", "seconds", "fold_models", "test_models", "members", "pickles", "columns")
        write_json(directory / "trial.json", {name: getattr(self, name) for name in described})

    @classmethod
    def load(cls, trials: Path, key: str) -> "Predictions | None":
        """None if they are missing or damaged."""
        directory = trials / key
        files = [directory / name for name in ("trial.json", "oof.parquet", "test.parquet")]
        if not all(map(is_whole, [*files, *directory.glob(DECISIONS)])):
            return None
        oof, test = (
            np.column_stack([column.to_numpy() for column in pq.ParquetFile(directory / name).read().columns])
            for name in ("oof.parquet", "test.parquet")
        )
        oof = oof.reshape(len(oof), -1, test.shape[1]).transpose(1, 0, 2)
        return cls(key, oof=oof, test=test, **read_json(directory / "trial.json"))
