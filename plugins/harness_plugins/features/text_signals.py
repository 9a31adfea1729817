"""Free text as a few dense columns: what models of its own make of it, and its leading topics."""

from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import optimize, sparse, special
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.linear_model import Ridge
from sklearn.utils.extmath import randomized_svd

from harness import cross_fit
from harness_plugins.features.text_counts import Tfidf, character_counts, word_counts

MOST_CLASSES = 30  # the rarer ones are scored as one
# The lengths of the character groups, by the most work that they repay: characters x responses.
CHARACTER_GROUPS = {6_000_000: (2, 3, 4, 5), 20_000_000: (4,)}
RIDGE_PENALTY = 2.0
BAYES_SMOOTHINGS = (0.01, 0.05)
PRESENCE_SMOOTHING = 0.2
STACK_CELLS = 100_000  # rows x classes
STACK_PENALTY = 2.0


class TextSignals(TransformerMixin, BaseEstimator):
    """Per column, cross-fitted scores from its words and its characters, and its leading topics.

    A quantity gets a ridge regression on each. Classes get naive Bayes too, all stacked into log odds.
    """

    def __init__(self, topics: int = 8, cv: Any = 5, random_state: int | None = None) -> None:
        self.topics = topics
        self.cv = cv
        self.random_state = random_state

    def fit(self, frame: pd.DataFrame, y: np.ndarray) -> Self:
        self.fit_transform(frame, y)
        return self

    def fit_transform(self, frame: pd.DataFrame, y: np.ndarray) -> pd.DataFrame:
        self.readers_ = {name: _Reader(self.topics) for name in frame}
        targets = _targets(y)
        values = {
            name: reader.fit_transform(frame[name], targets, self.cv, self.random_state)
            for name, reader in self.readers_.items()
        }
        return self._frame(values, frame.index)

    def transform(self, frame: pd.DataFrame) -> pd.DataFrame:
        values = {name: reader.transform(frame[name]) for name, reader in self.readers_.items()}
        return self._frame(values, frame.index)

    def _frame(self, values: dict[str, np.ndarray], index: pd.Index) -> pd.DataFrame:
        names = []
        for name, each in values.items():
            names += [f"{name}_score{position}" for position in range(each.shape[1] - self.topics)]
            names += [f"{name}_topic{position}" for position in range(self.topics)]
        return pd.DataFrame(np.hstack(list(values.values())), index, names)


def _targets(y: np.ndarray) -> np.ndarray:
    """One column for a quantity, or an indicator for each of at least two classes."""
    if y.dtype.kind == "f":
        return ((y - y.mean()) / (y.std() or 1)).astype(np.float32)[:, None]
    places = np.argsort(np.argsort(-np.bincount(y), kind="stable"))
    ranks = np.minimum(places[y], MOST_CLASSES - 1)
    return np.eye(max(2, ranks.max() + 1), dtype=np.float32)[ranks]


class _Reader:
    """One column's models."""

    def __init__(self, topics: int) -> None:
        self.topics = topics

    def fit_transform(self, texts: pd.Series, targets: np.ndarray, cv: Any, seed: int | None) -> np.ndarray:
        work = texts.str.len().sum() * max(1, targets.shape[1] - 1)
        self.vocabularies = [Tfidf(word_counts, least=1 if targets.shape[1] > 1 else 2)]
        for most, lengths in CHARACTER_GROUPS.items():
            if work <= most:
                self.vocabularies.append(Tfidf(partial(character_counts, lengths=lengths), least=2))
                break
        matrices = [vocabulary.fit_transform(texts) for vocabulary in self.vocabularies]
        self.scorers = [_Scorer(matrix, targets) for matrix in matrices]

        def left_out(fit: np.ndarray, held: np.ndarray) -> np.ndarray:
            return np.dstack([_Scorer(each[fit], targets[fit]).scores(each[held]) for each in matrices])

        shape = self._scores([matrix[:1] for matrix in matrices]).shape[1:]
        scores = cross_fit(left_out, cv, np.zeros((len(texts), *shape), np.float32), seed)
        self.weights = _stack_weights(scores, targets) if targets.shape[1] > 1 else None
        found = randomized_svd(matrices[0], self.topics, n_iter=2, random_state=seed)[2].T
        self.axes = np.pad(found, [(0, 0), (0, self.topics - found.shape[1])])
        return self._columns(scores, matrices[0])

    def transform(self, texts: pd.Series) -> np.ndarray:
        matrices = [vocabulary.transform(texts) for vocabulary in self.vocabularies]
        return self._columns(self._scores(matrices), matrices[0])

    def _scores(self, matrices: list[sparse.csr_array]) -> np.ndarray:
        return np.dstack([each.scores(matrix) for each, matrix in zip(self.scorers, matrices, strict=True)])

    def _columns(self, scores: np.ndarray, words: sparse.csr_array) -> np.ndarray:
        stacked = scores[:, 0] if self.weights is None else scores @ self.weights
        if self.weights is not None and stacked.shape[1] == 2:
            stacked = stacked[:, 1:]
        return np.hstack([stacked, words @ self.axes])


class _Scorer:
    """Ridge regression on a TF-IDF matrix and, for classes, naive Bayes on it and on the terms' presence."""

    def __init__(self, matrix: sparse.csr_array, targets: np.ndarray) -> None:
        self.weighted = [_ridge(matrix, targets)]
        self.present = None
        if targets.shape[1] > 1:
            totals = matrix.T @ targets
            self.weighted += [_bayes(totals, smoothing) for smoothing in BAYES_SMOOTHINGS]
            self.present = _bayes(_presence(matrix).T @ targets, PRESENCE_SMOOTHING)

    def scores(self, matrix: sparse.csr_array) -> np.ndarray:
        """Row x response x model."""
        scores = [matrix @ coefficients for coefficients in self.weighted]
        if self.present is not None:
            terms = np.diff(matrix.indptr)[:, None]
            scores.append(_presence(matrix) @ self.present / np.sqrt(terms + 1))
        return np.dstack(scores)


def _presence(matrix: sparse.csr_array) -> sparse.csr_array:
    return sparse.csr_array((np.ones_like(matrix.data), matrix.indices, matrix.indptr), matrix.shape)


def _ridge(matrix: sparse.csr_array, targets: np.ndarray) -> np.ndarray:
    """Term x response. Indicators add up to 1, so the last class follows from the others."""
    solved = targets[:, : max(1, targets.shape[1] - 1)]
    model = Ridge(alpha=RIDGE_PENALTY, solver="sparse_cg", tol=1e-2, fit_intercept=False)
    found = model.fit(matrix, solved - solved.mean(axis=0)).coef_.reshape(solved.shape[1], -1).T
    return found if targets.shape[1] == 1 else np.column_stack([found, -found.sum(axis=1)])


def _bayes(totals: np.ndarray, smoothing: float) -> np.ndarray:
    """Term x class: log likelihoods less their mean. A term that was never seen speaks for no class."""
    likelihoods = np.log((totals + smoothing) / (totals + smoothing).sum(axis=0))
    return (likelihoods - likelihoods.mean(axis=1, keepdims=True)) * totals.any(axis=1, keepdims=True)


def _stack_weights(scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """A logistic regression with one weight per model, for all classes alike, and a constant per class."""
    step = -(-targets.size // STACK_CELLS)
    targets = targets[::step]
    scale = scores.std(axis=(0, 1)) + 1e-9
    scores = (scores[::step] / scale).astype(float)
    models = scores.shape[2]

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        logs = special.log_softmax(scores @ parameters[:models] + parameters[models:], axis=1)
        errors = np.exp(logs) - targets
        slopes = np.concatenate([np.tensordot(errors, scores, 2), errors.sum(axis=0)])
        penalty = STACK_PENALTY * parameters
        return penalty @ parameters / 2 - np.sum(targets * logs), slopes + penalty

    found = optimize.minimize(loss, np.zeros(models + targets.shape[1]), jac=True, method="L-BFGS-B")
    return found.x[:models] / scale
