"""Which of two classes is the positive one: whose probability is submitted, and whose F1 is scored."""

import re

import numpy as np
import pyarrow as pa

from harness.base.errors import InputError
from harness.reading.sample import Sample
from harness.task.labels import canonical, parse_numbers
from harness.task.task import Labels, TargetColumn, Task

NEGATIONS = {"no", "not", "non", "without"}
CUSTOMARY = [
    ("n", "y"),
    ("f", "t"),
    ("neg", "pos"),
    ("negative", "positive"),
    ("absent", "present"),
    ("absence", "presence"),
]
STEM_LETTERS = 5
SAME_SHARE = 0.02


def words(name: str) -> list[str]:
    """`isFraud`, `is_fraud` and `Is fraud?` have the same."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def _is_customary(classes: tuple[str, ...]) -> bool:
    """Whether their order goes without saying, as for 0 and 1, or no and yes."""
    numbers = not any(isinstance(canonical(label), str) for label in classes)
    return numbers or tuple(label.casefold() for label in classes) in CUSTOMARY


def named_class(name: str, target: TargetColumn) -> str | None:
    """The one of two classes that a column is named after, such as `fraud` for `is_fraud`."""
    classes = target.classes
    if _is_customary(classes):  # `no_show` is not named after the class `no`
        named = [
            each
            for each in classes
            if name.casefold() in (each.casefold(), f"{target.name}_{each}".casefold())
        ]
        return named[0] if named and not name.isdigit() else None
    own = words(name)
    stems = {word[:STEM_LETTERS] for word in own}
    found = [
        each for each in classes if words(each) and {word[:STEM_LETTERS] for word in words(each)} <= stems
    ]
    if len(found) == 2:
        shorter, longer = sorted(found, key=len)
        return longer if set(words(shorter)) < set(words(longer)) else None
    if found and NEGATIONS.intersection(own).difference(words(found[0])):
        return classes[1 - classes.index(found[0])]
    return found[0] if found else None


def is_open(task: Task) -> bool:
    """Whether it is a single target of two classes, and custom does not say which is positive."""
    target = task.targets[0]
    return len(task.targets) == 1 and target.kind == "binary" and not _is_customary(target.classes)


def find_positive(task: Task, labels: Labels, sample: Sample | None, submits: bool) -> str | None:
    """The positive class of a task that `is_open`. If no file says, it is asked for where it matters.

    `submits` says whether there are test rows.
    """
    target = task.targets[0]
    columns = [name for name in sample.names if name not in sample.id_like] if sample else []
    named = {each for name in columns if (each := named_class(name, target))}
    if len(named) == 1:
        return named.pop()
    found = named_class(target.name, target) or _affirmed(target.classes)
    if found or (sample and columns and (found := _by_share(target, labels, sample.table[columns[-1]]))):
        return found
    one_probability = submits and task.metric.needs == "probability" and len(named) < 2
    if one_probability or _treats_classes_differently(task):
        first, second = target.classes
        raise InputError(
            f"{task.metric.name} needs to know which class of {target.name!r} is the positive one, "
            f"{first!r} or {second!r}, and the files do not say. Name it as `positive` in competition.toml, "
            f'such as positive = "{first}".'
        )
    return None


def _affirmed(classes: tuple[str, ...]) -> str | None:
    """`fraud` rather than `not fraud`."""
    plain = [each for each in classes if not NEGATIONS.intersection(words(each))]
    return plain[0] if len(plain) == 1 else None


def _by_share(target: TargetColumn, labels: Labels, cells: pa.ChunkedArray) -> str | None:
    """A sample often predicts the positive class's share of the training rows."""
    share = float(np.nanmean(labels.y))
    predicted = parse_numbers(cells)
    if not (predicted % 1 > 0).all() or abs(share - 0.5) < 3 * SAME_SHARE:
        return None
    distances = np.abs(predicted.mean() - np.array([1 - share, share]))
    return target.classes[int(distances.argmin())] if distances.min() < SAME_SHARE else None


def _treats_classes_differently(task: Task) -> bool:
    """Whether the score changes when the classes trade places, as F1 does and accuracy does not."""
    truth = np.array([[0.0], [0], [0], [0], [0], [1], [1], [1]])
    output = np.array([[0.1], [0.2], [0.3], [0.6], [0.7], [0.4], [0.8], [0.9]])
    score = task.score(Labels(truth), task.finish_all(output))
    swapped = task.score(Labels(1 - truth), task.finish_all(1 - output))
    return not np.isclose(score, swapped, equal_nan=True)
