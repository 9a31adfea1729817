"""Matching a task to the sample submission: its rows, and which column holds what."""

import pyarrow as pa

from harness.base.errors import InputError, listing, suggest
from harness.project.read_settings import SubmissionSettings
from harness.reading.dataset import Dataset
from harness.reading.header import fold, match_names
from harness.reading.sample import Sample
from harness.task.fields import make_fields
from harness.task.matching import TestIds, match_rows
from harness.task.submission import Long, Template
from harness.task.task import Task


def plain_template(task: Task, dataset: Dataset, ids: pa.ChunkedArray) -> Template:
    """Without a sample: the id's columns, then the targets."""
    wide = task.metric.needs == "probability"
    names = [name for target in task.targets for name in (target.outputs if wide else [target.name])]
    parts = list(dataset.id_parts) if dataset.test_rows or not dataset.formats["numbered"] else []
    parts = parts or [dataset.id_name]
    return Template(
        header=[*parts, *names],
        spellings={name: [position] for position, name in enumerate(parts)},
        fields=make_fields(task, names),
        ids=ids,
    )


def sample_template(
    task: Task, dataset: Dataset, ids: pa.ChunkedArray, sample: Sample, settings: SubmissionSettings
) -> Template:
    """The layout of `sample`, for the test rows `ids`."""
    outputs = [target.name for target in task.targets]
    if len(outputs) == 1 and task.metric.needs == "probability":
        outputs = list(task.targets[0].classes)
    test_ids = TestIds(list(dataset.id_parts) or [dataset.id_name], ids, dataset.formats["numbered_test"])
    match = match_rows(sample, test_ids, outputs, settings.in_order)
    # A sample may repeat columns of the test file. They stay as they are.
    classes = {fold(label) for target in task.targets for label in target.classes}
    no_class = [name for name in sample.names if sample.has_header and fold(name) not in classes]
    copied = set(match_names(dataset.kinds, no_class).values()) - {sample.names[-1]}
    kept = [name for name in sample.names if name in match.spellings or name in copied]
    names = [name for name in sample.names if name not in kept]
    long = None
    try:
        for name in settings.columns.keys() - set(names):
            raise InputError(f"it has no column {name!r}, which [submission] names. {suggest(name, names)}")
        unpredicted = match_names(set(names) & set(no_class), [*dataset.kinds, *dataset.aside])
        if len(names) == 2 and len(task.targets) == len(unpredicted) == 1:
            raise InputError(
                f"nothing predicts its column {listing(unpredicted)}. List every target in `target`."
            )
        if match.outputs is None:
            fields = make_fields(task, names, sample.table, settings.columns)
        elif len(names) == 1:
            long = Long(names[0], outputs)
            fields = make_fields(task, outputs, pa.table(dict.fromkeys(outputs, sample.table[names[0]])))
        else:
            raise InputError("it has a row for each id and target, and so needs one column of predictions.")
    except InputError as error:
        raise InputError(f"{sample.path}: {error}") from None
    return Template(
        header=sample.names,
        spellings=match.spellings,
        fields=fields,
        ids=ids.take(match.rows),
        kept=sample.table.select(kept),
        long=long,
        outputs=match.outputs,
        has_header=sample.has_header,
        unnamed=sample.unnamed,
        first_number=match.first_number,
    )
