"""Cross-fitting: a training row's value comes from a fit that left the row out."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold

from harness.task.folds import Pairs

Values = TypeVar("Values", np.ndarray, pd.DataFrame)


def scoring_splits(cv: int | Pairs, rows: int, seed: int | None = None) -> Pairs:
    """The splits of `cv`, where a row that several hold out is left to the first of them."""
    if isinstance(cv, int):
        return list(KFold(cv, shuffle=True, random_state=seed).split(np.arange(rows))) if rows >= cv else []
    unscored = np.ones(rows, bool)
    splits = []
    for fit, held in cv:
        own = held[unscored[held]]
        unscored[own] = False
        if len(own):
            splits.append((fit, own))
    return splits


def cross_fit(
    score: Callable[[np.ndarray, np.ndarray], Any], cv: int | Pairs, blank: Values, seed: int | None = None
) -> Values:
    """Every row's `score(fit, held)`, which learns from the positions `fit` and gives values for `held`.

    Args:
        cv: The splits, or how many to draw with `seed`. The harness replaces a transformer's whole-number
            `cv` parameter with splits that obey the fold plan.
        blank: The result's shape. An array is filled in place, and rows that no split holds out keep their
            values. A frame gives only its index and columns, and those rows are NaN.

    >>> y = np.array([1.0, 3.0, 5.0, 7.0])
    >>> halves = [(np.array([0, 1]), np.array([2, 3])), (np.array([2, 3]), np.array([0, 1]))]
    >>> cross_fit(lambda fit, held: y[fit].mean(), halves, np.zeros(4)).tolist()
    [6.0, 6.0, 2.0, 2.0]
    """
    splits = scoring_splits(cv, len(blank), seed)
    if isinstance(blank, pd.DataFrame):
        pieces: list[pd.DataFrame] = [score(fit, held) for fit, held in splits]
        return pd.concat([blank.iloc[:0], *pieces]).reindex(index=blank.index, columns=blank.columns)
    for fit, held in splits:
        blank[held] = score(fit, held)
    return blank
