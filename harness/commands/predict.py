"""`harness.predict`."""

import io
from pathlib import Path

import pandas as pd

from harness.base.importing import Importer
from harness.pipeline.predictor import Predictor
from harness.project.destinations import Destination
from harness.project.store import Store, predictor_key
from harness.project.workspace import find_competition
from harness.task.submission import Template, write_csv
from harness.training.jobs import load_pickle


def predict(
    name: str,
    file: Path | str,
    *,
    run: str | None = None,
    out: Path | str | None = None,
    data: Path | str | None = None,
    workspace: Path | str | None = None,
) -> pd.DataFrame:
    """Predictions for the rows of `file`, in the submission's columns, by the latest run or by `run`."""
    store = Store(find_competition(name, workspace))
    record = store.load_run(run)
    destination = None if out is None else Destination.checked(store, out, [file, data])
    with Importer(store.folder.code_directories).active():
        predictor: Predictor = load_pickle(store, predictor_key(record.run))
        ids, outputs = predictor.file_outputs(Path(file), store)
    template = Template.load(store.templates, record.keys["template"])
    predictions = template.frame(ids, predictor.finishing.finished(predictor.task, outputs))
    if destination is not None:
        text = io.StringIO()
        write_csv(predictions, text)
        destination.write(text.getvalue().encode())
    return predictions
