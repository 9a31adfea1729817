"""What the float32 views keep of a number."""

import numpy as np
import pandas as pd
import pytest

from harness.features.views import Dense, Trees
from harness.frames.columns import profile


@pytest.mark.parametrize("view", [Trees, Dense])
@pytest.mark.parametrize(
    "values",
    [
        7e11 + np.arange(50),
        48 + np.arange(50) * 1e-7,
        np.datetime64("2031-05-01", "us") + np.arange(50) * 10**6,
    ],
    ids=["long integers", "fine decimals", "seconds"],
)
def test_numbers_that_differ_in_their_last_digits_keep_their_order(view, values):
    frame = pd.DataFrame({"x": values}).reindex(range(51))
    matrix = view().fit(frame[::2], profile(frame, {})).transform(frame)
    assert (np.diff(matrix[:49, 0]) > 0).all()
    assert np.isnan(matrix[50, 0]) == (view is Trees)


def test_ordinary_numbers_reach_trees_as_they_are():
    frame = pd.DataFrame(
        {"x": np.random.default_rng(0).normal(size=30_000), "sum": [0.1 + 0.2, 0.3] * 15_000}
    )
    assert np.array_equal(Trees().fit(frame, profile(frame, {})).transform(frame), frame.astype(np.float32))
