"""Free text as a few dense columns."""

from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
from sklearn.linear_model import Ridge
from sklearn.utils.extmath import randomized_svd

from harness import cross_fit
from harness_plugins.target_means import responses

BUCKETS = 2**18
CHARACTER_GRAMS_UP_TO = 2_000_000  # characters in a column; beyond that they cost more than they add
MIN_DOCUMENTS = 2
# Thai, Lao, Burmese, Khmer, Japanese and Chinese have no spaces, so each character counts as a word.
UNSPACED = r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
WORD = rf"[{UNSPACED}]|[^\W{UNSPACED}]+"


class TextSignals(TransformerMixin, BaseEstimator):
    """Per column, from TF-IDF: a cross-fitted ridge model's prediction, and the leading topics."""

    def __init__(self, topics: int = 8, cv: Any = 5, random_state: int | None = None) -> None:
        self.topics, self.cv, self.random_state = topics, cv, random_state

    def fit(self, frame: pd.DataFrame, y: np.ndarray) -> Self:
        self.fit_transform(frame, y)
        return self

    def fit_transform(self, frame: pd.DataFrame, y: np.ndarray) -> pd.DataFrame:
        values = responses(y)
        values = values - values.mean(axis=0)
        self.readers_, self.axes_, parts = {}, {}, []
        for name in frame:
            self.readers_[name] = reader = _Tfidf()
            matrix = reader.fit_transform(frame[name])
            score = partial(_left_out, matrix, values)
            scores = cross_fit(score, self.cv, np.zeros(values.shape), self.random_state)
            topics = np.zeros((matrix.shape[1], self.topics), np.float32)
            found = randomized_svd(matrix, self.topics, n_iter=2, random_state=self.random_state)[2].T
            topics[:, : found.shape[1]] = found
            self.axes_[name] = np.hstack([_coefficients(matrix, values), topics])
            parts.append(self._frame(name, np.hstack([scores, matrix @ topics]), frame.index))
        return pd.concat(parts, axis=1)

    def transform(self, frame: pd.DataFrame) -> pd.DataFrame:
        values = {
            name: reader.transform(frame[name]) @ self.axes_[name] for name, reader in self.readers_.items()
        }
        return pd.concat([self._frame(name, each, frame.index) for name, each in values.items()], axis=1)

    def _frame(self, name: str, values: np.ndarray, index: pd.Index) -> pd.DataFrame:
        scores = [f"{name}_score{position}" for position in range(values.shape[1] - self.topics)]
        return pd.DataFrame(values, index, [*scores, *(f"{name}_topic{t}" for t in range(self.topics))])


def _left_out(matrix: sparse.csr_array, values: np.ndarray, fit: np.ndarray, held: np.ndarray) -> np.ndarray:
    return matrix[held] @ _coefficients(matrix[fit], values[fit])


def _coefficients(matrix: sparse.csr_array, values: np.ndarray) -> np.ndarray:
    centred = (values - values.mean(axis=0)).astype(np.float32)
    model = Ridge(alpha=4.0, solver="sparse_cg", tol=1e-2, fit_intercept=False).fit(matrix, centred)
    return model.coef_.reshape(values.shape[1], -1).T


class _Tfidf:
    """Hashed words, word pairs and, for a small column, character groups."""

    def fit_transform(self, texts: pd.Series) -> sparse.csr_array:
        common = {"n_features": BUCKETS, "alternate_sign": False, "norm": None, "dtype": np.float32}
        self.hashers = [HashingVectorizer(ngram_range=(1, 2), token_pattern=WORD, **common)]
        if texts.str.len().sum() <= CHARACTER_GRAMS_UP_TO:
            self.hashers.append(HashingVectorizer(analyzer="char_wb", ngram_range=(4, 4), **common))
        counts = self._counts(texts)
        # The first bucket is always kept, so that a column without a repeated word still has one.
        self.kept = [
            np.union1d(0, np.flatnonzero(np.bincount(part.indices) >= MIN_DOCUMENTS)) for part in counts
        ]
        pairs = zip(counts, self.kept, strict=True)
        self.weighers = [TfidfTransformer(sublinear_tf=True).fit(part[:, kept]) for part, kept in pairs]
        return self._weighted(counts)

    def transform(self, texts: pd.Series) -> sparse.csr_array:
        return self._weighted(self._counts(texts))

    def _counts(self, texts: pd.Series) -> list[sparse.csr_array]:
        documents = texts.fillna("").tolist()
        return [hasher.transform(documents) for hasher in self.hashers]

    def _weighted(self, counts: list[sparse.csr_array]) -> sparse.csr_array:
        parts = zip(self.weighers, counts, self.kept, strict=True)
        return sparse.hstack(
            [weigher.transform(part[:, kept]) for weigher, part, kept in parts], format="csr"
        )
