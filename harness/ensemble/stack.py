"""A stack is an ordinary trial whose columns are other trials' predictions."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from harness.frames.columns import keyed
from harness.task.task import Task
from harness.training.predictions import Predictions

FLOOR = 1e-4


def stack_columns(task: Task, outputs: dict[str, np.ndarray]) -> pd.DataFrame:
    """The models' outputs side by side, with probabilities as log odds, in which classifiers add up."""
    columns: dict[str, np.ndarray] = {}
    for model, values in outputs.items():
        if task.classifies:
            values = np.log((values + FLOOR) / (1 - values + FLOOR))
        columns |= {f"{model}: {name}": column for name, column in zip(task.outputs, values.T, strict=True)}
    return keyed(pd.DataFrame(columns, copy=False))


def completed(stacker: Predictions, members: Sequence[Predictions]) -> Predictions:
    """The earliest block in time has no rows before it to fit a stack on; there the members are averaged."""
    mean = np.mean([member.mean_oof for member in members], axis=0)
    return replace(stacker, oof=np.where(np.isnan(stacker.oof), mean, stacker.oof))
