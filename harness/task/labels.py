"""From the target columns' text to a task and its labels. The metric decides which task."""

import re
from collections import Counter
from decimal import Decimal, InvalidOperation

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from harness.base.errors import InputError, listing, suggest
from harness.project.config import Config
from harness.reading.spellings import MARKERS
from harness.specs import Metric
from harness.task.task import Labels, TargetColumn, TargetKind, Task

MAX_CLASSES = 1000
TRUTH_VALUES = {"true": 1, "false": 0, "yes": 1, "no": 0}
FLAG_SPELLINGS = [("0", "1"), ("0.0", "1.0")] + [
    (case(no), case(yes))
    for no, yes in (("false", "true"), ("no", "yes"))
    for case in (str.lower, str.upper, str.title)
]


def canonical(label: object) -> Decimal | str:
    """Equal for the spellings of one label, such as 1, 1.0 and True."""
    text = str(label).strip()
    try:
        value = Decimal(TRUTH_VALUES.get(text.casefold(), text))
    except InvalidOperation:
        return text
    is_code = re.search(r"^0\d|\.\d*[1-9]0+$|_", text)  # 007 is not 7, nor 1.10 the same class as 1.1
    return value if value.is_finite() and not is_code else text


def one_spelling(name: str, text: pa.ChunkedArray, train_rows: int, config: Config) -> pa.ChunkedArray:
    """The labels with one spelling for each class: the one in `classes`, or else train's commonest.

    Spaces and a full stop at the end never tell classes apart. Letter case may, so within the training
    file it is asked about.
    """
    spellings = pc.unique(text.drop_null()).to_pylist()
    if len(spellings) > MAX_CLASSES:
        return text
    counts = Counter(
        {each["values"]: each["counts"] for each in pc.value_counts(text[:train_rows]).to_pylist()}
    )
    listed = list(map(str, config.classes or ()))
    words = [label for label in spellings if isinstance(canonical(label), str) or label[-1] == "."]
    kept: dict[Decimal | str, str] = {}
    for label in [*listed, *sorted(spellings, key=lambda each: -counts[each])]:
        first = kept.setdefault(_class_of(label), label)
        differs = canonical(_plain(first)) != canonical(_plain(label))
        if differs and counts[first] and counts[label] and not listed:
            raise InputError(
                f"The target {name!r} has the classes {first!r} and {label!r}, which differ only in letter "
                "case. Spell them alike, or list the real `classes` in competition.toml: one of the two to "
                "merge them, or both to keep them apart."
            )
    respelt = [
        kept[_class_of(label)] if label in words and label not in listed else label for label in spellings
    ]
    if respelt == spellings:
        return text
    return pa.chunked_array([pa.array(respelt)]).take(pc.index_in(text, pa.array(spellings)))


def _plain(label: str) -> str:
    return " ".join(label.split()).removesuffix(".") or label


def _class_of(label: str) -> Decimal | str:
    return canonical(_plain(label).casefold())


def define_target(name: str, text: pa.ChunkedArray, metric: Metric, config: Config) -> TargetColumn:
    if text.null_count == len(text):
        raise InputError(f"The target {name!r} is blank in every training row.")
    if metric.needs == "value":
        return TargetColumn(name, "regression")
    spellings = pc.unique(text.drop_null())
    if len(spellings) > MAX_CLASSES:
        raise InputError(
            f"The target {name!r} has {len(spellings)} distinct values, and {metric.name} scores at most "
            f"{MAX_CLASSES} classes. For a quantity, choose a metric such as rmse."
        )
    classes = _ordered_classes(name, spellings.to_pylist(), metric, config)
    if len(classes) == 1 and len(config.targets) > 1:  # one of many flags may never be set
        pairs = (pair for pair in FLAG_SPELLINGS if classes[0] in pair)
        classes = list(next(pairs, classes))
    if len(classes) < 2:
        raise InputError(f"The target {name!r} has one class, {classes[0]!r}: there is nothing to learn.")
    kind: TargetKind = (
        "ordinal" if metric.needs == "ordinal" else "binary" if len(classes) == 2 else "multiclass"
    )
    if config.positive is not None:
        positive = [label for label in classes if canonical(label) == canonical(config.positive)]
        if kind != "binary" or not positive:
            raise InputError(f"`positive` must be one of two classes; {name!r} has {listing(classes, 10)}.")
        classes.sort(key=lambda label: label in positive)
    return TargetColumn(name, kind, tuple(classes))


def _ordered_classes(name: str, spellings: list[str], metric: Metric, config: Config) -> list[str]:
    by_value = {
        canonical(label): label for label in sorted(spellings, key=lambda s: (len(s), s), reverse=True)
    }
    if config.classes is not None:
        listed = {canonical(label): str(label) for label in config.classes}
        unlisted = [label for value, label in by_value.items() if value not in listed]
        if unlisted:
            raise InputError(f"`classes` lacks {unlisted[0]!r}. {suggest(unlisted[0], listed.values())}")
        return [by_value.get(value, label) for value, label in listed.items()]
    unmarked = {value: label for value, label in by_value.items() if label.casefold() not in MARKERS}
    numeric = bool(unmarked) and not any(isinstance(value, str) for value in unmarked)
    if metric.needs == "ordinal" and not numeric:
        raise InputError(
            f"{metric.name} needs the order of the classes of {name!r} ({listing(spellings)}). "
            "List them, lowest first, as `classes` in competition.toml."
        )
    # NA is a blank among numbers, and a class among words.
    if numeric and not {"yes", "no"} & {label.casefold() for label in unmarked.values()}:
        return [unmarked[value] for value in sorted(unmarked)]
    return sorted(by_value.values(), key=lambda label: (label.casefold(), label))


def encode(task: Task, texts: dict[str, pa.ChunkedArray], ids: pa.ChunkedArray) -> np.ndarray:
    """Row x target, on the outputs' scale."""
    columns = []
    for target in task.targets:
        text = texts[target.name]
        if target.classes:
            rank = {canonical(label): position for position, label in enumerate(target.classes)}
            spellings = pc.unique(text.drop_null())
            ranks = pa.array([rank.get(canonical(label)) for label in spellings.to_pylist()], pa.float64())
            columns.append(pc.take(ranks, pc.index_in(text, spellings)).to_numpy())
        else:
            columns.append(_quantities(target.name, text, ids, task.metric))
    return np.column_stack(columns)


def parse_numbers(text: pa.ChunkedArray) -> np.ndarray:
    """NaN where a cell is blank or no number."""
    try:
        return text.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return pd.to_numeric(text.to_pandas(), errors="coerce").to_numpy(float)


def _quantities(name: str, text: pa.ChunkedArray, ids: pa.ChunkedArray, metric: Metric) -> np.ndarray:
    text = pc.if_else(pc.is_in(pc.utf8_lower(text), pa.array(MARKERS)), None, text)
    values = parse_numbers(text)
    wrong = ~np.isfinite(values) & text.is_valid().to_numpy()
    if metric.log_scale:
        wrong |= values < 0
    if wrong.any():
        row = int(wrong.argmax())
        raise InputError(
            f"{metric.name} needs {'non-negative ' * metric.log_scale}numbers, but the target {name!r} is "
            f"{text[row].as_py()!r} at id {ids[row].as_py()}. Correct it, or choose another metric."
        )
    if np.isnan(values).all() or np.nanmin(values) == np.nanmax(values):
        raise InputError(f"The target {name!r} has at most one value: there is nothing to learn.")
    return np.log1p(values) if metric.log_scale else values


def checked_weights(name: str, values: pd.Series, y: np.ndarray, ids: pa.ChunkedArray) -> np.ndarray:
    """Sample weights with a mean of 1, so that a model's regularisation does not depend on their unit."""
    weights = pd.to_numeric(values, errors="coerce").to_numpy(float)
    labelled = ~np.isnan(y).any(axis=1)
    wrong = ~(np.isfinite(weights) & (weights >= 0)) & labelled
    if wrong.any() or not weights[labelled].any():
        row = int(wrong.argmax())
        raise InputError(
            f"The weight {name!r} is {values.iloc[row]} at id {ids[row].as_py()}. "
            "Weights are numbers, none negative or blank, and not all zero."
        )
    return weights / weights[labelled].mean()


def natural_labels(task: Task, labels: Labels) -> pd.DataFrame:
    """The targets as a plugin expects to read them: numbers where they are numbers, else the class names."""
    columns = {}
    for target, y in zip(task.targets, labels.y.T, strict=True):
        if target.classes:
            names = pd.Series(target.classes)
            numbers = pd.to_numeric(
                names.str.casefold().replace({"true": "1", "false": "0"}), errors="coerce"
            )
            columns[target.name] = (names if numbers.isna().any() else numbers).reindex(y).to_numpy()
        else:
            columns[target.name] = np.expm1(y).round(8) if task.metric.log_scale else y
    return pd.DataFrame(columns)


def _named(rows: np.ndarray, ids: pa.ChunkedArray) -> str:
    return listing(ids.take(rows[:5]).to_pylist()) + (", ..." if len(rows) > 5 else "")


def label_notes(task: Task, labels: Labels, ids: pa.ChunkedArray) -> list[str]:
    notes = []
    blank = np.flatnonzero(np.isnan(labels.y).any(axis=1))
    if len(blank):
        notes.append(f"Left out {len(blank)} training rows with a blank target (ids {_named(blank, ids)}).")
    for position, target in enumerate(task.targets):
        undefined = task.undefined(position, labels)
        if len(undefined):
            notes.append(
                f"Left out of the score: {len(undefined)} rows on whose {target.name} {task.metric.name} is "
                f"undefined (ids {_named(undefined, ids)})."
            )
    positives = [f"{t.name} = {t.classes[1]}" for t in task.targets if t.kind == "binary"]
    if positives:
        notes.append(f"Positive class: {listing(positives, 10)}.")
    return notes
