"""Scoring new rows with a run's stored models."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from harness.base.errors import InputError
from harness.base.files import digest, write_bytes, write_json
from harness.base.importing import blamed_on, pickled
from harness.ensemble.choice import Ensemble
from harness.ensemble.combining import Combine
from harness.ensemble.finishing import Finishing
from harness.ensemble.stack import stack_columns
from harness.experiment.experiment import Experiment
from harness.features.past import Past
from harness.features.table import Step, replay
from harness.frames.loading import as_frame
from harness.pipeline.side_files import on_newest_tables, on_stored_tables
from harness.project.read_settings import ReadSettings
from harness.project.store import Store, predictor_key
from harness.reading.dataset import ID, Dataset
from harness.reading.ingest import read_rows
from harness.task.task import Task
from harness.training.jobs import UnusablePickleError, load_pickle
from harness.training.predictions import Predictions

Origins = Mapping[str, Sequence[str]]  # a trial's key -> the runs that hold it


@dataclass(frozen=True)
class Member:
    name: str
    models: list[dict[str, float]]  # per target: each stored model's share
    members: list[str]  # for a stacker
    pickles: list[str]
    fold_models: list[list[str]]  # per target; for the report

    @classmethod
    def of(cls, predictions: Predictions) -> "Member":
        return cls(
            name=predictions.name,
            models=predictions.test_models,
            members=predictions.members,
            pickles=predictions.pickles,
            fold_models=predictions.fold_models,
        )


@dataclass(frozen=True)
class Predictor:
    """A run's way from new rows to predictions, with the plugins' code as it was in that run."""

    dataset: Dataset
    settings: ReadSettings
    task: Task
    steps: list[Step]
    members: dict[str, Member]
    weights: dict[str, float] = field(default_factory=dict)
    combine: Combine | None = None  # None for the weighted mean
    finishing: Finishing = field(default_factory=Finishing)
    # For a blend: its members' own runs, each with a share of the weights.
    parts: tuple["Predictor", ...] = ()
    warnings: tuple[str, ...] = ()  # for whoever predicts with it
    past: str | None = None  # in a forecast, the key of the stored history

    @classmethod
    def of(cls, experiment: Experiment, members: dict[str, Member]) -> "Predictor":
        """As yet without weights."""
        return cls(
            dataset=experiment.dataset,
            settings=experiment.config,
            task=experiment.task,
            steps=experiment.table.steps,
            members=members,
            past=_stored_past(experiment),
        )

    def with_ensemble(self, ensemble: Ensemble) -> "Predictor":
        submitted = ensemble.submitted
        return replace(
            self,
            weights=ensemble.weights_by_key,
            combine=submitted.combination.combine,
            finishing=submitted.finishing,
        )

    def save(self, store: Store, run_id: str) -> None:
        """With a list of the pickles and parsed files that it loads, which `clean` reads."""
        members = [member for part in (self, *self.parts) for member in part.members.values()]
        keys = {key for member in members for key in member.pickles}
        keys |= {part.past for part in (self, *self.parts) if part.past}
        keys |= {part.dataset.key for part in (self, *self.parts)}
        write_json(store.references(run_id), sorted(keys))
        write_bytes(store.models / predictor_key(run_id), pickled(self))

    def delegated(self, origins: Origins, store: Store) -> "Predictor":
        """For a blend, whose members must see the features that they were trained on, not today's."""
        bare = replace(
            self, steps=[], members={k: replace(m, models=[], pickles=[]) for k, m in self.members.items()}
        )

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
            share.members[key] = owner.members[key]
            share.weights[key] = self.weights[key]
        warnings = tuple(warning for share in shares.values() for warning in share.warnings)
        return replace(bare, parts=tuple(shares.values()), warnings=warnings)

    def relocated(self, store: Store) -> "Predictor":
        """With its side tables where `store` keeps them, in case the workspace has moved."""
        parts = tuple(part.relocated(store) for part in self.parts)
        return replace(self, steps=on_stored_tables(self.steps, store), parts=parts)

    def file_outputs(
        self, file: Path, store: Store, folders: Sequence[Path] = ()
    ) -> tuple[pa.ChunkedArray, np.ndarray]:
        """The ids of the rows of `file`, and the ensemble's outputs for them.

        Side tables are looked for beside `file`, then in `folders`, and last in the store.
        """
        outputs: dict[str, np.ndarray] = {}
        for part in self.parts or [self]:
            rows = read_rows(file, part.dataset, part.settings)
            frame = as_frame({column: rows[column] for column in part.dataset.kinds})
            steps = on_newest_tables(part.steps, [file.parent, *folders], part.dataset, part.settings, store)
            frame = replay(steps, frame)
            if part.past:
                past: Past = load_pickle(store, part.past)
                past.require_future(frame)
                frame = past.added_to(frame)
            outputs |= part.member_outputs(frame, store)
        return rows[ID], self.combined(outputs)

    def combined(self, outputs: Mapping[str, np.ndarray]) -> np.ndarray:
        """The ensemble's outputs, from those of each member that has weight."""
        if self.combine is not None:
            return self.combine([outputs[key] for key in self.weights])
        return np.sum([weight * outputs[key] for key, weight in self.weights.items() if weight], axis=0)

    def member_outputs(self, frame: pd.DataFrame, store: Store) -> dict[str, np.ndarray]:
        """For rows of the label-free table, the outputs of each member that has weight."""
        if self.parts:
            raise InputError("The models of a blend do not share one table of features.")
        known: dict[str, np.ndarray] = {}

        def of(key: str) -> np.ndarray:
            if key not in known:
                member = self.members[key]
                if not member.models:
                    raise UnusablePickleError(f"The model {member.name!r} is no longer stored.")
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

        return {key: of(key) for key, weight in self.weights.items() if weight}


def _stored_past(experiment: Experiment) -> str | None:
    """Store a forecast's history, and return its key. Runs with the same features share it."""
    job = experiment.history
    if job is None:
        return None
    key = digest("past", job.digests(experiment.table))
    write_bytes(experiment.store.models / key, pickled(job.past(experiment.table)))
    return key
