"""Scoring new rows with a run's stored models."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from harness.dataset import ID, Dataset
from harness.ensemble.stack import stack_columns
from harness.errors import InputError
from harness.features.table import Step, as_frame, replay
from harness.files import atomic
from harness.importing import Importer, blamed_on
from harness.reading.ingest import read_rows
from harness.reading.settings import ReadSettings
from harness.store import Store
from harness.submission import Template, write_csv
from harness.task import Rule, Task
from harness.training.jobs import load_pickle
from harness.workspace import find_competition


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

    def outputs(self, frame: pd.DataFrame, store: Store) -> np.ndarray:
        """The ensemble's outputs for rows of the label-free table."""
        known: dict[str, np.ndarray] = {}

        def of(key: str) -> np.ndarray:
            if key not in known:
                member = self.members[key]
                if not member.models:
                    raise InputError(
                        f"{member.name!r} has predictions but no model, so it cannot score new rows."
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


def predictor_key(run_id: str) -> str:
    return f"run-{run_id}"


def predict(
    name: str,
    file: Path | str,
    *,
    run: str | None = None,
    out: Path | str | None = None,
    workspace: Path | str | None = None,
) -> pd.DataFrame:
    """Predictions for the rows of `file`, in the submission's columns, by the latest run or by `run`."""
    store = Store(find_competition(name, workspace))
    record = store.load_run(run)
    if out is not None and Path(out).resolve() == Path(file).resolve():
        raise InputError(f"Writing to {out} would replace the rows to predict. Choose another file.")
    with Importer(store.folder).active():
        predictor: Predictor = load_pickle(store, predictor_key(record.run))
        rows = read_rows(Path(file), predictor.dataset, predictor.settings)
        frame = as_frame({column: rows[column] for column in predictor.dataset.kinds})
        outputs = predictor.outputs(replay(predictor.steps, frame), store)
    template = Template.load(store.templates, record.keys["template"])
    predictions = template.frame(rows[ID], predictor.task.finish_all(outputs, predictor.rules))
    if out is not None:
        with atomic(Path(out)) as temporary:
            write_csv(predictions, temporary)
    return predictions
