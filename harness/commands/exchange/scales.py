"""Between a model's outputs and columns that anyone can read or write: class names, and the natural scale."""

import numpy as np
import pandas as pd
import pyarrow as pa

from harness.base.errors import InputError, listing
from harness.reading.header import match_names
from harness.task.fields import class_columns
from harness.task.labels import parse_numbers
from harness.task.task import TargetColumn, Task

SUM_TOLERANCE = 0.02  # for probabilities that were rounded


def column_names(target: TargetColumn) -> list[str]:
    return [f"{target.name}_{target.classes[1]}"] if target.kind == "binary" else target.outputs


def _steps(target: TargetColumn) -> np.ndarray:
    """Where ordinal classes lie: at their own values if those are rising numbers, else at 0, 1, ..."""
    values = pd.to_numeric(pd.Series(target.classes), errors="coerce").to_numpy(float)
    return values if (np.diff(values) > 0).all() else np.arange(len(values))


def to_columns(task: Task, outputs: np.ndarray) -> dict[str, np.ndarray]:
    columns: dict[str, np.ndarray] = {}
    for target, values in zip(task.targets, task.by_target(outputs), strict=True):
        if target.kind == "ordinal":
            values = np.interp(values, np.arange(len(target.classes)), _steps(target))
        elif task.metric.log_scale:
            values = np.expm1(values.clip(0))
        columns |= dict(zip(column_names(target), values.T, strict=True))
    return columns


def to_outputs(task: Task, table: pa.Table, ids: pa.ChunkedArray) -> np.ndarray:
    """`table` holds text, and `ids` name its rows in messages."""
    outputs = []
    for target in task.targets:
        names = _find_columns(target, table.column_names, alone=len(task.targets) == 1)
        values = np.column_stack([_numbers(name, table[name], ids, target.classifies) for name in names])
        if target.kind == "multiclass":
            sums = values.sum(axis=1, keepdims=True)
            wrong = abs(sums[:, 0] - 1) > SUM_TOLERANCE
            if wrong.any():
                row = int(wrong.argmax())
                raise InputError(
                    f"the probabilities add up to {sums[row, 0]:.4g} at id {ids[row].as_py()}, not to 1."
                )
            values = values / sums
        elif target.kind == "ordinal":
            values = np.interp(values, _steps(target), np.arange(len(target.classes)))
        elif task.metric.log_scale:
            values = np.log1p(values.clip(0))
        outputs.append(values)
    return np.hstack(outputs)


def _find_columns(target: TargetColumn, present: list[str], alone: bool) -> list[str]:
    """Under the exported names, or those of a submission."""
    for wanted in (column_names(target), target.outputs):
        found = match_names(wanted, present)
        if len(found) == len(wanted):
            return list(found.values())
    if alone and target.classifies and (columns := class_columns(target.classes, present)):
        return columns[1:] if target.kind == "binary" else columns
    raise InputError(
        f"it needs the predictions in {listing(map(repr, column_names(target)), 12)}, "
        f"but its other columns are {listing(present, 12) or 'none'}."
    )


def _numbers(name: str, cells: pa.ChunkedArray, ids: pa.ChunkedArray, probability: bool) -> np.ndarray:
    values = parse_numbers(cells)
    wrong = ~np.isfinite(values) | (probability & ((values < 0) | (values > 1)))
    if wrong.any():
        row = int(wrong.argmax())
        cell = cells[row].as_py()
        raise InputError(
            f"{name!r} is {'blank' if cell is None else repr(cell)} at id {ids[row].as_py()}; "
            f"it must be {'a probability' if probability else 'a number'}."
        )
    return values
