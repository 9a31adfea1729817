"""The built-in ensemblers: the best model, a greedy blend, and a blend of the meta-models."""

import numpy as np

from harness import Competition, Ensembler, EnsembleRows, hookimpl
from harness_plugins.forecast.catalogue import PRIOR

ROUNDS = 40
PRIOR_SHARES = (0.6, 0.4, 0.2)
AFFORDABLE = 0.02  # of the loss, divided among the backtests: each is one period's luck
SHOCK = 1.25  # times the median backtest's error


def best(rows: EnsembleRows) -> np.ndarray:
    """All weight on one model: the best by the metric, or by the smooth loss where that cannot tell."""
    if rows.task.decides or not rows.fold_losses.size:
        return greedy(rows, rounds=1)
    return np.eye(len(rows.names))[rows.fold_losses.mean(axis=1).argmin()]


def greedy(rows: EnsembleRows, rounds: int = ROUNDS) -> np.ndarray:
    """Caruana's selection with replacement, on the smooth loss that the models were trained on."""
    if len(rows.names) == 1:
        return np.ones(1)
    return _selected(rows, _terms(rows), rounds)


def _terms(rows: EnsembleRows) -> np.ndarray:
    return np.stack([rows.objective.terms(outputs) for outputs in rows.predictions])


def _calmed(rows: EnsembleRows) -> np.ndarray:
    """The errors, scaled down in a backtest with a shock that no model foresaw.

    Else that one would decide alone, for whichever model happened to err in the shock's direction.
    """
    errors = _terms(rows)
    if rows.task.classifies:
        return errors
    folds = np.tile(np.unique(rows.folds, return_inverse=True)[1], len(rows.task.targets))
    power = 2 if rows.task.metric.objective == "squared" else 1
    sums = np.array([np.bincount(folds, np.abs(member) ** power) for member in errors])
    sizes = (sums.min(axis=0) / np.bincount(folds)) ** (1 / power)
    usual = SHOCK * np.median(sizes)
    return errors * (usual / np.maximum(sizes, usual))[folds] if usual else errors


def _selected(rows: EnsembleRows, terms: np.ndarray, rounds: int) -> np.ndarray:
    if not rows.task.classifies:
        terms /= np.abs(terms).mean(axis=1).min() or 1  # into single precision's range
    terms = terms.astype(np.float32)
    picks = np.zeros(len(terms))
    total = np.zeros(terms.shape[1], np.float32)
    weights = picks
    lowest = np.inf
    for size in range(1, rounds + 1):
        with np.errstate(over="ignore"):
            losses = [rows.objective.mean((total + member) / size) for member in terms]
        pick = int(np.argmin(losses))
        picks[pick] += 1
        total += terms[pick]
        if losses[pick] < lowest:
            weights = picks / size
            lowest = losses[pick]
    return weights


def hedged(rows: EnsembleRows) -> np.ndarray:
    """The greedy blend, moved towards the prior as far as a few backtests can hardly tell the difference."""
    fitted = _selected(rows, _calmed(rows), ROUNDS)
    most = rows.loss(np.tensordot(fitted, rows.predictions, 1))
    most += abs(most) * AFFORDABLE / max(1, rows.fold_losses.shape[1])
    for share in PRIOR_SHARES:
        weights = share * rows.prior + (1 - share) * fitted
        if rows.loss(np.tensordot(weights, rows.predictions, 1)) <= most:
            return weights
    return fitted


@hookimpl
def harness_ensemblers(competition: Competition) -> list[Ensembler]:
    forecast = competition.structure.panel is not None
    return [
        Ensembler("best", fit=best, default=not forecast),  # a few backtests cannot tell its lead from luck
        Ensembler("blend", fit=hedged, prior=PRIOR) if forecast else Ensembler("blend", fit=greedy),
        Ensembler("stack", fit=greedy, stacked=True),
    ]
