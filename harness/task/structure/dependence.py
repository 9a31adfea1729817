"""Whether the target depends on a row's place along a column, or on its group.

The rows of a counter are independent, and those of a clock are not: that is all that tells the two apart.
"""

import numpy as np
import pandas as pd
from scipy import fft, special

from harness.task.structure.probe import Probe

BLOCKS = 40  # so long that groups of neighbouring rows do not pass for a drift
FALSE_ALARM = 1e-3
STANDARD_ERRORS = 5
MAX_TARGETS = 3
MAX_CLASSES = 4
MAX_COVARIATES = 30
SORTABLE = ("number", "category", "date")


def _standardised(matrix: np.ndarray) -> np.ndarray:
    centred = matrix - matrix.mean(axis=0)
    return centred / np.maximum(centred.std(axis=0), 1e-12)


def _ranks(frame: pd.DataFrame) -> np.ndarray:
    return _standardised(frame.rank(pct=True).fillna(0.5).to_numpy())


def outcomes(probe: Probe, rows: np.ndarray) -> np.ndarray:
    """The targets of `rows` as standardised columns, with one for each common class."""
    columns = []
    for target, y in zip(probe.task.targets[:MAX_TARGETS], probe.labels.y[rows].T, strict=False):
        if target.kind == "multiclass":
            common = np.argsort(-np.bincount(y.astype(int)), kind="stable")[:MAX_CLASSES]
            columns += [y == label for label in common]
        else:
            columns.append(np.clip(y, *np.quantile(y, [0.001, 0.999])))
    return _standardised(np.column_stack(columns).astype(float))


def _covariates(probe: Probe, name: str) -> np.ndarray:
    """The sample's other numbers, without those that restate the column `name`."""
    others = [other for other, kind in probe.kinds.items() if kind == "number" and other != name]
    matrix = probe.train[others[:MAX_COVARIATES]].to_numpy(float)
    is_filled = ~np.isnan(matrix)
    means = np.nansum(matrix, axis=0) / np.maximum(is_filled.sum(axis=0), 1)
    covariates = np.clip(_standardised(np.where(is_filled, matrix, means)), -4, 4)
    if probe.kinds[name] != "number":
        return covariates
    correlations = _ranks(probe.train[[name]])[:, 0] @ covariates / len(covariates)
    return covariates[:, np.abs(correlations) < 0.8]


def residuals(probe: Probe, name: str) -> np.ndarray:
    """The sample's outcomes, less what the numbers other than `name` explain in a straight line."""
    covariates = _covariates(probe, name)
    y = outcomes(probe, probe.train.index.to_numpy())
    gram = covariates.T @ covariates + np.eye(covariates.shape[1])
    return _standardised(y - covariates @ np.linalg.solve(gram, covariates.T @ y))


def _means(signals: np.ndarray, codes: np.ndarray) -> np.ndarray:
    sizes = np.bincount(codes)
    return np.column_stack([np.bincount(codes, signal) / sizes for signal in signals.T])


def _means_by_value(probe: Probe, name: str, signals: np.ndarray) -> np.ndarray:
    """In the order of the values. Rows that share one count once, so that a group's effect is no drift."""
    codes = pd.factorize(probe.train[name], sort=True)[0]
    return _means(signals[codes >= 0], codes[codes >= 0])


def drifts(probe: Probe, name: str) -> bool:
    """Whether the target, or the way that it follows from other columns, changes slowly along a number."""
    left = residuals(probe, name)
    slopes = left[:, :1] * _covariates(probe, name)
    signals = np.hstack([outcomes(probe, probe.train.index.to_numpy()), left, slopes])
    means = _means_by_value(probe, name, signals)
    if len(means) > BLOCKS:
        means = _means(means, np.arange(len(means)) * BLOCKS // len(means))
    count = len(means)
    energy = fft.dct(_standardised(means), axis=0, norm="ortho")[1:] ** 2 / count
    for waves in (1, 4):
        if count > waves + 2:
            # Among independent blocks, the slowest waves' share of the variance follows a beta law.
            rest = np.clip(1 - energy[:waves].sum(axis=0).max(), 0, 1)
            if special.betainc((count - 1 - waves) / 2, waves / 2, rest) * signals.shape[1] < FALSE_ALARM:
                return True
    return False


def neighbours_agree(probe: Probe, name: str) -> bool:
    """Whether neighbouring values of a number have like targets, as under a quick season."""
    means = _standardised(_means_by_value(probe, name, residuals(probe, name)))
    return bool(((means[1:] * means[:-1]).sum(axis=0) > STANDARD_ERRORS * np.sqrt(len(means))).any())


def group_effect(signals: np.ndarray, codes: np.ndarray) -> float:
    """The share of the variance that rows of one group have in common; 0 if chance explains it."""
    sizes = np.bincount(codes)
    between = len(sizes) - 1
    within = len(codes) - len(sizes)
    if min(between, within) < 1:
        return 0.0
    total = ((signals - signals.mean(axis=0)) ** 2).sum(axis=0)
    unexplained = ((signals - _means(signals, codes)[codes]) ** 2).sum(axis=0)
    ratio = ((total - unexplained) / between / np.maximum(unexplained / within, 1e-12)).max()
    if special.fdtrc(between, within, ratio) > FALSE_ALARM**2:
        return 0.0
    return float((ratio - 1) / (ratio - 1 + sizes.mean()))


def numbers_sorted_rows(probe: Probe, name: str) -> bool:
    """Whether the column only numbers the rows of a file that was sorted by its target or by a column."""
    values = probe.train[name].to_numpy()
    if len(np.unique(values)) < len(values):
        return False
    order = np.argsort(values)
    others = [other for other, kind in probe.kinds.items() if other != name and kind in SORTABLE]
    return _is_target_sorted(probe, order) or any(_starts_over(probe, other, order) for other in others)


def _starts_over(probe: Probe, name: str, order: np.ndarray) -> bool:
    """Whether a column is sorted in the training rows, and the test rows do not go on from its end."""
    if not probe.has_test:
        return False
    values = probe.train[name].iloc[order].dropna()
    if len(values) < len(order) / 2 or not (values.is_monotonic_increasing or values.is_monotonic_decreasing):
        return False
    first, last = values.iloc[[0, -1]]
    test = probe.test[name].dropna()
    is_before_end = test < last if first < last else test > last
    return bool(first != last and is_before_end.mean() >= (values != last).mean() / 2)


def _is_target_sorted(probe: Probe, order: np.ndarray) -> bool:
    y = probe.labels.y[probe.train.index.to_numpy()[order], 0]
    steps = np.diff(y)
    if probe.task.targets[0].classes:
        return bool(np.count_nonzero(steps) < len(np.unique(y)))
    return bool((steps >= 0).all() or (steps <= 0).all())
