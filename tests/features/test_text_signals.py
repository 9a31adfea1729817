import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import roc_auc_score

from harness_plugins.features.text_counts import character_counts
from harness_plugins.features.text_signals import TextSignals


def writings(authors, rows=600):
    """Each author ends words in their own way, and no word comes twice."""
    random = np.random.default_rng(0)
    y = np.arange(rows) % authors
    endings = ["".join(random.choice(list("ABCDEFGH"), 3)) for _ in range(authors)]
    texts = [" ".join(f"{stem}{endings[c]}" for stem in random.integers(10**9, size=4)) for c in y]
    return pd.DataFrame({"text": texts}, dtype="str"), y


def test_character_groups_are_counted_as_scikit_learn_counts_them():
    texts = ["banana bandana", "", "é", "東京の東京 🙂"]
    counter = CountVectorizer(analyzer="char", ngram_range=(2, 4), preprocessor=lambda text: f"_{text}_")
    expected = counter.fit_transform([text.replace(" ", "_") for text in texts])
    found = character_counts(texts, (2, 3, 4))
    for row in range(len(texts)):
        assert sorted(found[[row]].data) == sorted(expected[row].data)


def test_every_one_of_many_classes_is_read_from_parts_of_words():
    table, y = writings(authors=10)
    signals = TextSignals(random_state=0).fit(table[:500], y[:500])
    scores = signals.transform(table[500:]).filter(like="score").to_numpy()
    assert (scores.argmax(axis=1) == y[500:]).mean() > 0.95


def test_a_training_row_does_not_see_its_own_label():
    table, _ = writings(authors=2)
    y = np.random.default_rng(1).integers(2, size=len(table))
    made = TextSignals(random_state=0).fit_transform(table, y)
    assert abs(roc_auc_score(y, made.text_score0) - 0.5) < 0.1


@pytest.mark.parametrize("y", [np.arange(12) % 2, np.arange(12.0), np.zeros(12, int)])
def test_blank_texts_give_finite_columns(y):
    table = pd.DataFrame({"text": [None, ""] * 6}, dtype="str")
    assert np.isfinite(TextSignals(random_state=0).fit_transform(table, y)).all(axis=None)
