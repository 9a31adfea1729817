"""Texts as sparse counts of words and of character groups."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer

BUCKET_BITS = 20
BUCKETS = 2**BUCKET_BITS
MOST_TERMS = 250_000
CHUNK_CHARACTERS = 200_000
MIXER = np.uint32(2654435761)
# Thai, Lao, Burmese, Khmer, Japanese and Chinese have no spaces, so each character of theirs is a word.
UNSPACED = r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
WORD = rf"[{UNSPACED}]|[^\W{UNSPACED}]+|[^\w\s]"


def word_counts(texts: Sequence[str]) -> sparse.csr_array:
    """Hashed words, punctuation marks and pairs of them."""
    hasher = HashingVectorizer(
        n_features=BUCKETS,
        ngram_range=(1, 2),
        token_pattern=WORD,
        alternate_sign=False,
        norm=None,
        dtype=np.float32,
    )
    return sparse.csr_array(hasher.transform(texts))


def character_counts(texts: Sequence[str], lengths: Sequence[int]) -> sparse.csr_array:
    """Hashed groups of `lengths` characters. scikit-learn makes a string of each, which is far slower."""
    step = max(1, CHUNK_CHARACTERS * len(texts) // (sum(map(len, texts)) + 1))
    chunks = [_character_chunk(texts[start : start + step], lengths) for start in range(0, len(texts), step)]
    return sparse.vstack(chunks, format="csr")


def _character_chunk(texts: Sequence[str], lengths: Sequence[int]) -> sparse.csr_array:
    padded = [f" {text} " for text in texts]
    characters = np.frombuffer("".join(padded).encode("utf-32-le"), np.uint32)
    owners = np.repeat(np.arange(len(texts)), list(map(len, padded)))
    hashes = np.zeros(len(characters), np.uint32)
    cells = []
    for length in range(1, max(lengths) + 1):
        last = characters[length - 1 :]
        hashes = (hashes[: len(last)] + last) * MIXER
        hashes ^= hashes >> 15
        if length in lengths:
            rows = owners[: len(last)]
            cells.append((rows * BUCKETS + hashes % BUCKETS)[rows == owners[length - 1 :]])
    found, counts = np.unique(np.concatenate(cells), return_counts=True)
    starts = np.searchsorted(found, np.arange(len(texts) + 1) * BUCKETS)
    parts = (counts.astype(np.float32), (found % BUCKETS).astype(np.int32), starts.astype(np.int32))
    return sparse.csr_array(parts, shape=(len(texts), BUCKETS))


class Tfidf:
    """TF-IDF of the terms that `count` finds in at least `least` training texts."""

    def __init__(self, count: Callable[[Sequence[str]], sparse.csr_array], least: int) -> None:
        self.count = count
        self.least = least

    def fit_transform(self, texts: pd.Series) -> sparse.csr_array:
        counts = self.count(texts.fillna("").tolist())
        documents = np.bincount(counts.indices, minlength=BUCKETS)
        commonest = np.argsort(-documents, kind="stable")[:MOST_TERMS]
        # The first bucket is always kept, so that a column without a word still has one.
        self.kept = np.union1d(0, commonest[documents[commonest] >= self.least]).astype(np.int32)
        self.weigher = TfidfTransformer(sublinear_tf=True)
        return sparse.csr_array(self.weigher.fit_transform(counts[:, self.kept]))

    def transform(self, texts: pd.Series) -> sparse.csr_array:
        counts = self.count(texts.fillna("").tolist())
        return sparse.csr_array(self.weigher.transform(counts[:, self.kept]))
