import numpy as np
import pandas as pd

from harness import cross_fit

Y = np.array([1.0, 2.0, 4.0, 8.0])
# The last row is held out twice, and the first never.
SPLITS = [(np.array([0]), np.array([1, 3])), (np.array([0, 1]), np.array([3, 2]))]


def test_a_row_is_scored_by_the_first_split_that_holds_it_out():
    scores = cross_fit(lambda fit, held: Y[fit].sum(), SPLITS, np.zeros(4))
    assert scores.tolist() == [0, 1, 3, 1]


def test_a_frame_keeps_its_index_and_its_columns():
    blank = pd.DataFrame({"sum": np.nan}, index=[40, 30, 20, 10])

    def score(fit, held):
        return pd.DataFrame({"extra": 0, "sum": Y[fit].sum()}, index=blank.index[held])

    pd.testing.assert_frame_equal(cross_fit(score, SPLITS, blank), blank.assign(sum=[np.nan, 1, 3, 1]))


def test_drawn_splits_leave_each_row_out_of_its_own_fit():
    scores = cross_fit(lambda fit, held: Y[fit].sum(), 4, np.zeros(4), seed=0)
    assert scores.tolist() == (Y.sum() - Y).tolist()
