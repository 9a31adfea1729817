"""The built-in ensemblers: the best model, a greedy blend, and a blend of the meta-models."""

import numpy as np

from harness import Ensembler, EnsembleRows, hookimpl

ROUNDS = 40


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


@hookimpl
def harness_ensemblers() -> list[Ensembler]:
    return [
        Ensembler("best", fit=best),
        Ensembler("blend", fit=greedy),
        Ensembler("stack", fit=greedy, stacked=True),
    ]
