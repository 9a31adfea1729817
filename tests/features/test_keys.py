import numpy as np
import pandas as pd
import pytest

from harness_plugins.features.keys import BestKeys
from harness_plugins.models.codes import is_code


def coded_table(rows=4000):
    random = np.random.default_rng(0)
    sizes = {"shop": 60, "item": 8, "day": 6, "other": 50}
    return pd.DataFrame({name: random.integers(size, size=rows) for name, size in sizes.items()}, dtype=float)


def noise(*shape):
    return np.random.default_rng(1).normal(size=shape)


@pytest.mark.parametrize("key", [["shop"], ["shop", "item"], ["shop", "item", "day"]])
def test_the_search_finds_the_numbers_that_make_a_key(key):
    table = coded_table(12_000)
    groups = table.groupby(key).ngroup().to_numpy()
    y = noise(groups.max() + 1)[groups] + np.random.default_rng(2).normal(0, 0.5, len(table))
    assert set(BestKeys(random_state=0).fit(table, y).keys_[0]) == set(key)


def test_random_labels_find_no_key():
    table = coded_table()
    made = BestKeys(random_state=0).fit_transform(table, noise(len(table)))
    assert made.shape == (len(table), 0)


def test_a_count_leaves_the_training_row_out_and_is_zero_for_a_new_value():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"shop": random.permutation(10_000)[random.zipf(1.3, 5000) % 700]}, dtype=float)
    sizes = table.groupby("shop").shop.transform("size")
    keys = BestKeys(random_state=0)
    made = keys.fit_transform(table, (sizes.between(3, 12) + noise(len(table)) / 5).to_numpy())
    assert made["count of shop"].tolist() == (sizes - 1).tolist()
    new = pd.DataFrame({"shop": [table.shop[0], -1, np.nan]})
    assert keys.transform(new)["count of shop"].tolist() == [sizes[0], 0, 0]


def test_codes_are_told_from_quantities():
    random = np.random.default_rng(0)
    codes = random.permutation(90_000)[random.zipf(1.2, 5000) % 300]
    ages = random.normal(40, 12, 5000).round()
    rounded = np.where(random.random(5000) < 0.5, ages, (ages / 5).round() * 5)
    assert is_code(pd.Series(codes))
    assert not any(is_code(pd.Series(values)) for values in (ages, rounded, codes + 0.5))
