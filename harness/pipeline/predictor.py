"""Scoring new rows with a run's stored models."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from harness.base.errors import InputError
from harness.base.importing import blamed_on
from harness.ensemble.stack import stack_columns
from harness.features.table import Step, replay
from harness.frames.loading import as_frame
from harness.project.read_settings import ReadSettings
from harness.project.store import Store, predictor_key
from harness.reading.dataset import ID, Dataset
from harness.reading.ingest import read_rows
from harness.task.task import Rule, Task
from harness.training.jobs import load_pickle

Origins = Mapping[str, Sequence[str]]  # a trial's key -> the runs that hold it


@dataclass(frozen=True)
class Member:
    name: str
    models: list[dict[str, float]]  # per target: each stored model's share
    members: list[str]  # for a stacker


@dataclass(frozen=True)
class Predictor:
    """A run's way from new rows to predictions, with the plugins' code as it was in that run."""

    dataset: Dataset
    settings: ReadSettings
    task: Task
    steps: list[Step]
    members: dict[str, Member]
    weights: dict[str, float]
    rules: list[Rule]
    parts: tuple[
        "Predictor", ...
    ] = ()  # for a blend: its members' own runs, each with a share of the weights

    def delegated(self, origins: Origins, store: Store) -> "Predictor":
        """For a blend, whose members must see the features that they were trained on, not today's."""
        bare = replace(self, steps=[], members={k: replace(m, models=[]) for k, m in self.members.items()})

        @cache
        def parts_of(run: str) -> Sequence["Predictor"]:
            with suppress(InputError):  # cleaned away
                earlier = load_pickle(store, predictor_key(run))
                return earlier.parts or [earlier]
            return []

        shares: dict[int, Predictor] = {}
        for key in filter(self.weights.get, self.weights):
            stored = (part for run in origins[key] for part in parts_of(run))
            owner = next((part for part in stored if key in part.members and part.members[key].models), bare)
            share = shares.setdefault(id(owner), replace(owner, members={}, weights={}))
            share.members[key], share.weights[key] = owner.members[key], self.weights[key]
        return replace(bare, parts=tuple(shares.values()))

    def file_outputs(self, file: Path, store: Store) -> tuple[pa.ChunkedArray, np.ndarray]:
        """The ids of the rows of `file`, and the ensemble's outputs for them."""
        if self.parts:
            ids, shares = zip(*(part.file_outputs(file, store) for part in self.parts), strict=True)
            return ids[0], np.sum(shares, axis=0)
        rows = read_rows(file, self.dataset, self.settings)
        frame = as_frame({column: rows[column] for column in self.dataset.kinds})
        return rows[ID], self.outputs(replay(self.steps, frame), store)

    def outputs(self, frame: pd.DataFrame, store: Store) -> np.ndarray:
        """The ensemble's outputs for rows of the label-free table."""
        if self.parts:
            raise InputError("The models of a blend do not share one table of features.")
        known: dict[str, np.ndarray] = {}

        def of(key: str) -> np.ndarray:
            if key not in known:
                member = self.members[key]
                if not member.models:
                    raise InputError(
                        f"{member.name!r} has predictions but no stored model, so it cannot score new rows. "
                        "Choose another run with --run, or blend --without it."
                    )
                columns = stack_columns(
                    self.task, {self.members[each].name: of(each) for each in member.members}
                )
                rows = pd.concat([frame, columns.set_axis(frame.index)], axis=1) if member.members else frame
                with blamed_on(f"The model {member.name!r}"):
                    targets = [
                        sum(
                            share * load_pickle(store, model).predict(rows, store)
                            for model, share in shares.items()
                        )
                        for shares in member.models
                    ]
                known[key] = np.hstack(targets)
            return known[key]

        return np.sum([weight * of(key) for key, weight in self.weights.items() if weight], axis=0)
