"""The built-in ensemblers: the best model, a greedy blend, and a blend of the meta-models."""

import numpy as np

from harness import Competition, Ensembler, EnsembleRows, hookimpl
from harness_plugins.forecast.catalogue import PRIOR

ROUNDS = 40
PRIOR_SHARES = (0.6, 0.4, 0.2)
AFFORDABLE = 0.02  # of the loss, divided among the backtests: each is one period's luck


def best(rows: EnsembleRows) -> np.ndarray:
    """All weight on one model: the best by the metric, or by the smooth loss where that cannot tell."""
    if rows.task.decides or not rows.fold_losses.size:
        return greedy(rows, rounds=1)
    return np.eye(len(rows.names))[rows.fold_losses.mean(axis=1).argmin()]


def greedy(rows: EnsembleRows, rounds: int = ROUNDS) -> np.ndarray:
    """Caruana's selection with replacement, on the smooth loss that the models were trained on."""
    if len(rows.names) == 1:
        return np.ones(1)
    terms = np.stack([rows.objective.terms(outputs) for outputs in rows.predictions])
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
    fitted = greedy(rows)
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
        Ensembler("best", fit=best),
        Ensembler("blend", fit=hedged, prior=PRIOR) if forecast else Ensembler("blend", fit=greedy),
        Ensembler("stack", fit=greedy, stacked=True),
    ]
