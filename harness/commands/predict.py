"""`harness.predict`."""

import io
from pathlib import Path
from typing import Any

import pandas as pd

from harness.base.display import say
from harness.base.errors import InputError
from harness.base.files import is_whole
from harness.base.importing import Importer
from harness.experiment.reopening import reopened
from harness.pipeline.predictor import Predictor
from harness.project.destinations import Destination
from harness.project.records import Run
from harness.project.store import Store, predictor_key
from harness.project.workspace import find_competition
from harness.task.submission import Template, write_csv
from harness.training.jobs import UnusablePickleError, load_pickle


def predict(
    name: str,
    file: Path | str,
    *,
    run: str | None = None,
    out: Path | str | None = None,
    workspace: Path | str | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Predictions for the rows of `file`, in the submission's columns.

    Models that are no longer stored are trained again, as the run had them.

    Args:
        run: A run's id, or the start of one; by default the latest run.
        out: Where to write the predictions too.
        options: For such a refit, those of `harness.run` that must differ, such as `data` that has moved.
    """
    store = Store(find_competition(name, workspace))
    record = store.load_run(run)
    destination = None if out is None else Destination.checked(store, out, [file, options.get("data")])
    if not Path(file).exists():
        raise InputError(f"{file} does not exist.")
    data = Path(options.get("data") or record.options.get("data") or store.folder.data)
    template = _template(store, record, options)
    try:
        predictions = _predicted(store, record, Path(file), template, data)
    except InputError as error:
        if not any(isinstance(each, UnusablePickleError) for each in (error, error.__cause__)):
            raise
        from harness.pipeline.refitting import refit  # it imports Optuna

        refit(store, record, options)
        predictions = _predicted(store, record, Path(file), template, data)
    if destination is not None:
        text = io.StringIO()
        write_csv(predictions, text)
        destination.write(text.getvalue().encode())
    return predictions


def _template(store: Store, record: Run, options: dict[str, Any]) -> Template:
    if is_whole(store.templates / f"{record.keys['template']}.parquet"):
        return Template.load(store.templates, record.keys["template"])
    with reopened(store, record, options) as experiment:
        return experiment.template


def _predicted(store: Store, record: Run, file: Path, template: Template, data: Path) -> pd.DataFrame:
    with Importer(store.folder.code_directories).active():
        predictor: Predictor = load_pickle(store, predictor_key(record.run))
        ids, outputs = predictor.file_outputs(file, store, [data])
        finished = predictor.finishing.finished(predictor.task, outputs)
    for warning in predictor.warnings:
        say(f"Warning: {warning}")
    return template.frame(ids, finished, list(predictor.task.by_target(outputs)))
