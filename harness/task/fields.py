"""A submission's columns of predictions: which target each holds, and spelt how."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from harness.base.errors import InputError, listing
from harness.task.labels import FLAG_SPELLINGS, canonical, parse_numbers
from harness.task.positive import named_class, words
from harness.task.task import TargetColumn, Task, class_probabilities

Holding = Literal["value", "probability", "label", "ordinal", "ranking"]

PROBABILITY_WORDS = r"auc|roc|prob|loss|score|confidence|gini"
LABEL_WORDS = r"f1|accuracy|label|class|binary"


@dataclass(frozen=True)
class Field:
    """One column of predictions."""

    name: str
    holds: Holding
    target: int
    labels: list[str]  # the classes as the submission spells them
    position: int | None = 0  # the class whose probability it holds; None for the likeliest
    beside: bool = (
        False  # it holds what the metric does not score: a label beside a probability, or the reverse
    )

    def cells(self, finished: np.ndarray, output: np.ndarray | None) -> np.ndarray | list[str]:
        """From its target's finished predictions, or for a column `beside` them from the `output`."""
        if self.holds == "value":
            return finished
        if self.holds == "probability":
            source = output if self.beside and output is not None else finished
            chances = class_probabilities(source.reshape(len(source), -1)).clip(0, 1)
            return chances.max(axis=1) if self.position is None else chances[:, self.position]
        if self.beside:
            finished = class_probabilities(finished.reshape(len(finished), -1)).argmax(axis=1)
        spelt = np.array(self.labels, object)[finished]
        return [" ".join(row) for row in spelt] if self.holds == "ranking" else spelt

    def wrong(self, cells: pa.ChunkedArray) -> np.ndarray:
        if self.holds == "ranking":
            return cells.is_null().to_numpy()
        if self.holds in ("label", "ordinal"):
            return ~pc.is_in(cells, pa.array(self.labels)).to_numpy()
        values = parse_numbers(cells)
        return ~np.isfinite(values) | ((self.holds == "probability") & ((values < 0) | (values > 1)))

    @property
    def expected(self) -> str:
        described = {"value": "a number", "probability": "a probability", "ranking": "a list of classes"}
        return described.get(self.holds, f"one of {listing(self.labels, 10)}")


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


def make_fields(
    task: Task, names: list[str], sample: pa.Table | None = None, declared: Mapping[str, Holding] = {}
) -> list[Field]:
    """A field for each of the columns `names`. `declared` says which are labels, and which probabilities."""
    alone = len(task.targets) == 1
    fields = []
    for position, target in enumerate(task.targets):
        own = [name for name in names if alone or name.casefold().startswith(target.name.casefold())]
        if (
            sample
            and not alone
            and sample.column_names[-1].isdigit()
            and len(names) == len(task.targets)
            and not own
        ):
            own = [names[position]]  # a sample without a header has the targets in their order
            fields.append(_single(task, position, own[0], sample))
        else:
            fields += _fields_of(task, position, own, sample, declared)
    unfilled = [name for name in names if name not in {field.name for field in fields}]
    if unfilled:
        raise InputError(
            f"nothing predicts its columns {listing(unfilled)}. List every target in `target`, "
            "and every class in `classes` if the training file lacks some."
        )
    return fields


def _fields_of(
    task: Task, position: int, names: list[str], sample: pa.Table | None, declared: Mapping[str, Holding]
) -> list[Field]:
    target = task.targets[position]
    holds = task.metric.needs
    alone = len(task.targets) == 1
    classes = list(target.classes)
    exact = [name for name in names if name.casefold() == target.name.casefold()]
    wide = holds == "probability" and (target.kind == "multiclass" or (alone and len(names) > 1))
    if (wide or (alone and target.classifies and len(names) > 2)) and (columns := _per_class(classes, names)):
        fields = [
            Field(name, "probability", position, classes, index, beside=not wide)
            for index, name in enumerate(columns)
        ]
        others = [name for name in names if name not in columns]
        if alone and len(others) == 1 and sample and _role(others[0], sample, target, declared) == "label":
            fields.append(
                Field(others[0], "label", position, _spelling(target, sample[others[0]]), beside=wide)
            )
        if any(not field.beside for field in fields):
            return fields
    if alone and sample and target.classifies and holds in ("label", "probability") and len(names) == 2:
        return _label_and_probability(task, names, sample, declared)
    if wide:
        raise InputError(
            f"{task.metric.name} needs a column for each class of {target.name!r} "
            f"({listing(classes, 10)}), but the columns are {listing(names, 10)}. Check `metric`."
        )
    if not exact and not (alone and len(names) == 1):
        raise InputError(f"no column is named after the target {target.name!r}. Check `target` and `metric`.")
    return [_single(task, position, (exact or names)[0], sample)]


def _per_class(classes: list[str], names: list[str]) -> list[str] | None:
    """A sample without a header has the classes in their order."""
    first = int(names[0]) if names and names[0] in ("0", "1") else None
    if (
        first is not None
        and len(classes) == len(names) > 2
        and names == [str(first + n) for n in range(len(names))]
    ):
        return class_columns(classes, names) or names
    return class_columns(classes, names)


def _single(task: Task, position: int, name: str, sample: pa.Table | None) -> Field:
    target = task.targets[position]
    holds = task.metric.needs
    labels = _spelling(target, sample[name]) if sample and holds != "probability" else list(target.classes)
    is_first = target.kind == "binary" and named_class(name, target) == target.classes[0]
    return Field(name, holds, position, labels, 0 if is_first else 1)


def _label_and_probability(
    task: Task, names: list[str], sample: pa.Table, declared: Mapping[str, Holding]
) -> list[Field]:
    target = task.targets[0]
    first, second = (_role(name, sample, target, declared) for name in names)
    if first == second or (None in (first, second) and not declared):
        raise InputError(
            f"its columns {listing(map(repr, names))} are not named after the classes of {target.name!r}. "
            "If one holds the label and the other its probability, say which in competition.toml: "
            f'`[submission] columns = {{ "{names[0]}" = "label" }}`. Otherwise check `target` and `metric`.'
        )
    label, chance = names if first == "label" or second == "probability" else names[::-1]
    scores_labels = task.metric.needs == "label"
    if target.kind == "multiclass" and not scores_labels:
        raise InputError(
            f"{task.metric.name} needs a column for each class of {target.name!r}. Check `metric`."
        )
    position = None if target.kind == "multiclass" else _single(task, 0, chance, None).position
    return [
        Field(label, "label", 0, _spelling(target, sample[label]), beside=not scores_labels),
        Field(chance, "probability", 0, list(target.classes), position, beside=scores_labels),
    ]


def _role(
    name: str, sample: pa.Table, target: TargetColumn, declared: Mapping[str, Holding]
) -> Holding | None:
    """What a column holds: as declared, else as its cells show, else as its name says."""
    if name in declared:
        return declared[name]
    numbers = parse_numbers(sample[name].drop_null())
    if np.isnan(numbers).any():
        return "label"
    if (numbers % 1).any():
        return "probability"
    if re.search(LABEL_WORDS, name.casefold()) and not re.search("prob", name.casefold()):
        return "label"
    if re.search(PROBABILITY_WORDS, name.casefold()):
        return "probability"
    return "label" if words(name) == words(target.name) else None


def _spelling(target: TargetColumn, cells: pa.ChunkedArray) -> list[str]:
    """The classes as the sample spells them, where its cells show that; else as the training file does."""
    classes = list(target.classes)
    shown = set(pc.unique(cells.drop_null()).to_pylist()) if classes else set()
    if shown <= set(classes):
        return classes
    values = [canonical(label) for label in classes]
    for pair in FLAG_SPELLINGS:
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
