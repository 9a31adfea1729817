"""Which file to upload, and every reason not to that can be found without a network."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from harness.base.errors import InputError
from harness.base.files import file_digest
from harness.experiment.request import Request
from harness.project.options import Options
from harness.project.records import CONSTANT, Run
from harness.project.store import Store
from harness.project.workspace import Folder
from harness.reading.header import match_names
from harness.reading.sample import Sample, read_sample
from harness.task.fields import Field
from harness.task.labels import parse_numbers
from harness.task.submission import Template


@dataclass(frozen=True)
class Candidate:
    """A file that matches the sample."""

    path: Path
    sha256: str
    run: Run | None  # the run that wrote these bytes


class _AnyText(Field):
    @property
    def expected(self) -> str:
        return "filled in"


def checked(folder: Folder, file: Path | str | None, run: Run | None = None) -> Candidate:
    """`file`, or else the submission of `run`, or else the latest run's."""
    store = Store(folder)
    candidate = _of_run(run or store.load_run()) if file is None else _of_file(store, Path(file).absolute())
    template = _template(store, candidate.run)
    template.check(candidate.path, plain=True)
    return candidate


def refuse_unless_real(name: str, practice: bool, has_test: bool) -> None:
    fix = f"Get Kaggle's files with `harness download {name}`, and run on those."
    if practice:
        raise InputError(f"A practice submission cannot be uploaded: its rows are not Kaggle's. {fix}")
    if not has_test:
        raise InputError(f"A run without a test file predicts its own holdout, not Kaggle's rows. {fix}")


def _is_real(run: Run) -> bool:
    return run.data != "practice" and run.holdout_score is None


def _refuse_unless_real(run: Run) -> None:
    refuse_unless_real(run.competition, run.data == "practice", run.holdout_score is None)


def _of_run(run: Run) -> Candidate:
    _refuse_unless_real(run)
    path = Path(run.submission)
    if [model.name for model in run.models if model.trial] == [CONSTANT] and run.options["budget"]:
        raise InputError(
            f"Run {run.run} finished no model, so it predicts a constant. Allow a larger --budget, or to "
            f"upload it anyway, name it: harness submit {run.competition} {path}"
        )
    if not path.is_file():
        raise InputError(f"{path} is gone. Write it again with: harness run {run.competition}")
    if file_digest(path) != run.submission_sha256:
        raise InputError(
            f"{path} has changed since run {run.run} wrote it. To upload it as it is, name it: "
            f"harness submit {run.competition} {path}"
        )
    return Candidate(path, run.submission_sha256, run)


def _of_file(store: Store, path: Path) -> Candidate:
    """A run's file is known by its bytes, wherever it was copied to; once edited, by its place."""
    if not path.is_file():
        raise InputError(f"{path} {'is not a file' if path.exists() else 'does not exist'}.")
    sha256 = file_digest(path)
    runs = store.all_runs()
    in_place = [run for run in runs if Path(run.submission).resolve() == path.resolve()]
    writers = [run for run in (*runs, *in_place) if run.submission_sha256 == sha256]
    real = list(filter(_is_real, writers))
    if real:
        return Candidate(path, sha256, real[-1])
    for run in (*writers, *in_place):
        _refuse_unless_real(run)
    return Candidate(path, sha256, None)


def _template(store: Store, run: Run | None) -> Template:
    run = run or next(filter(_is_real, reversed(store.all_runs())), None)
    if run:
        return Template.load(store.templates, run.keys["template"])
    folder = store.folder
    request = Request.of(folder.name, Options(workspace=folder.workspace))
    if request.source == "practice" or request.files.sample is None:
        raise InputError(
            f"{folder.data} has no sample submission of Kaggle's to check the file against. "
            f"Get it with: harness download {folder.name}"
        )
    return _sample_template(read_sample(request.files.sample, request.config), request.config.ids)


def _sample_template(sample: Sample, ids: list[str]) -> Template:
    """What the sample shows by itself: the columns, the ids, and which columns hold numbers."""
    table = sample.table
    id_columns = list(match_names(ids, sample.names).values()) or sample.id_like[:1]
    if id_columns and not sample.id_like:  # a long sample names the target beside the id
        id_columns += [
            name for name in sample.names[:-1] if name not in id_columns and not _are_numbers(table[name])
        ]
    fields = [
        Field(name, "value", 0, []) if _are_numbers(table[name]) else _AnyText(name, "ranking", 0, [])
        for name in sample.names
        if name not in id_columns
    ]
    return Template(
        header=sample.names,
        spellings={name: [position] for position, name in enumerate(id_columns)},
        fields=fields,
        ids=table[0],
        kept=table.select(id_columns),
        has_header=sample.has_header,
    )


def _are_numbers(cells: pa.ChunkedArray) -> bool:
    return bool(np.isfinite(parse_numbers(cells)).all())
