"""Matching a task to the sample submission: which column holds what, spelt how."""

from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from harness.base.errors import InputError, listing
from harness.reading.text import read_text
from harness.task.labels import canonical
from harness.task.submission import Field, Template, id_mismatch
from harness.task.task import TargetColumn, Task

# How a sample may spell the classes 0 and 1.
SPELLINGS = [("0", "1"), ("0.0", "1.0")] + [
    (case(no), case(yes))
    for no, yes in (("false", "true"), ("no", "yes"))
    for case in (str.lower, str.upper, str.title)
]


def make_template(
    task: Task, id_name: str, ids: pa.ChunkedArray, sample: Path | None, encoding: str
) -> Template:
    if sample is None:
        wide = task.metric.needs == "probability"
        names = [name for target in task.targets for name in (target.outputs if wide else [target.name])]
        return Template([id_name, *names], id_name, _fields(task, names, None), ids)
    table = read_text(sample, [id_name], encoding)
    header = table.column_names
    sample_id = next((name for name in header if name.casefold() == id_name.casefold()), header[0])
    if fault := id_mismatch(table[sample_id], ids):
        raise InputError(f"{sample} does not match the test file: it {fault}.")
    try:
        fields = _fields(task, [name for name in header if name != sample_id], table)
    except InputError as error:
        raise InputError(f"{sample}: {error}") from None
    return Template(header, sample_id, fields, table[sample_id].cast(ids.type))


def class_columns(classes: Sequence[str], names: Sequence[str]) -> list[str] | None:
    """The column of each class: its name, in any case, with one prefix or suffix for all."""
    by_value = {canonical(name): name for name in names}
    if all(canonical(label) in by_value for label in classes):
        return [by_value[canonical(label)] for label in classes]
    folded = {name.casefold(): name for name in names}
    first = classes[0].casefold()
    for name in folded:
        for start in (position for position in range(len(name)) if name.startswith(first, position)):
            wanted = [name[:start] + label.casefold() + name[start + len(first) :] for label in classes]
            if len(set(wanted)) == len(classes) and all(each in folded for each in wanted):
                return [folded[each] for each in wanted]
    return None


def _fields(task: Task, names: list[str], sample: pa.Table | None) -> list[Field]:
    holds, alone = task.metric.needs, len(task.targets) == 1
    fields = []
    for position, target in enumerate(task.targets):
        own = (
            names if alone else [name for name in names if name.casefold().startswith(target.name.casefold())]
        )
        exact = [name for name in own if name.casefold() == target.name.casefold()]
        classes = list(target.classes)
        if holds == "probability" and (target.kind == "multiclass" or (alone and len(own) > 1)):
            if (columns := class_columns(classes, own)) is None:
                raise InputError(
                    f"{task.metric.name} needs a column for each class of {target.name!r} "
                    f"({listing(classes, 10)}), but the columns are {listing(names, 10)}. Check `metric`."
                )
            fields += [Field(name, holds, position, classes, index) for index, name in enumerate(columns)]
        elif exact or (alone and len(own) == 1):
            name = (exact or own)[0]
            labels = _spelling(target, sample[name]) if sample and holds != "probability" else classes
            named_after_first = bool(classes) and not exact and name.casefold() == classes[0].casefold()
            fields.append(Field(name, holds, position, labels, 0 if named_after_first else 1))
        else:
            raise InputError(
                f"no column is named after the target {target.name!r}. Check `target` and `metric`."
            )
    if unfilled := [name for name in names if name not in {field.name for field in fields}]:
        raise InputError(
            f"nothing predicts its columns {listing(unfilled)}. List every target in `target`, "
            "and every class in `classes` if the training file lacks some."
        )
    return fields


def _spelling(target: TargetColumn, cells: pa.ChunkedArray) -> list[str]:
    """The classes as the sample spells them, where its cells show that; else as the training file does."""
    classes = list(target.classes)
    shown = set(pc.unique(cells.drop_null()).to_pylist()) if classes else set()
    if shown <= set(classes):
        return classes
    values = [canonical(label) for label in classes]
    for pair in SPELLINGS:
        if shown <= set(pair) and set(values) == {0, 1}:
            return [pair[int(value)] for value in values]
        if shown == set(pair) and target.kind == "binary":
            return list(pair)
    numbers = all(not isinstance(value, str) and value == int(value) for value in values)
    if numbers and all(canonical(cell) in values for cell in shown):
        return [f"{int(value)}{'.0' if '.' in min(shown) else ''}" for value in values]
    for case in (str.lower, str.upper, str.title):
        if shown <= set(map(case, classes)) and len(set(map(case, classes))) == len(classes):
            return list(map(case, classes))
    return classes
