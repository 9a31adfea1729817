"""`History` features, against their definition and against changed futures."""

import numpy as np
import pandas as pd
import pytest
from forecasting import EVERY_KIND, KEYS, create, opened, ragged, sales, without_in_test

from harness import History, InputError

TIME = {"time": "date"}


def by_definition(feature, past, row):
    """`past` holds only what the row may read."""
    for key in KEYS if feature.by is None else np.atleast_1d(feature.by):
        past = past[past[key] == row[key]]
    values = past[feature.column or "y"]
    values = values[values != 0] if feature.skip_zeros else values
    by_step = values.groupby(past.step).mean().to_dict()
    end = row.origin - feature.lag - feature.around
    while (row.step + feature.shift - end) % feature.season:
        end -= 1
    window = {}
    for step in range(end, -200, -feature.season)[: feature.window]:
        near = [by_step[s] for s in range(step - feature.around, step + feature.around + 1) if s in by_step]
        if near:
            window[step] = np.mean(near)
    if feature.stat == "count" or not window:
        return len(window) if feature.stat == "count" else np.nan
    if feature.stat in ("last", "age"):
        return window[max(window)] if feature.stat == "last" else row.step - max(window)
    return pd.Series(window).agg(feature.stat)


def test_every_kind_of_history_equals_its_definition(toy, monkeypatch):
    monkeypatch.setattr("harness.features.windows.CELLS_AT_ONCE", 200)  # several batches of series
    create(toy, ragged(), horizon=10, cv=TIME)
    without_in_test(toy, "visitors")
    toy.plugin(EVERY_KIND)
    with opened(toy) as experiment:
        made = experiment.table.frame.reset_index(drop=True)
        own = [each for each in experiment.history.features if not each.name.startswith("past_")]
    rows = pd.concat([toy.train, toy.answers], ignore_index=True)
    rows["step"] = (rows.date - toy.train.date.max()).dt.days
    rows["origin"] = rows.step - made.steps_ahead.astype(int)
    assert len(own) == 22
    for position, row in rows.iloc[::23].iterrows():
        expected = [by_definition(feature, rows[rows.step <= row.origin], row) for feature in own]
        found = made.loc[position, [feature.name for feature in own]].astype(float)
        np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-4)


def test_rows_have_origins_at_the_distances_of_the_test_rows(toy):
    table = sales(200)
    create(toy, table[~table.date.between("2021-07-07", "2021-07-09")], horizon=10, cv=TIME)
    with opened(toy) as experiment:
        ahead = experiment.table.frame.steps_ahead.to_numpy()
        dates = experiment.table.frame.date.to_numpy()
        plan = experiment.plan
        trained = experiment.table.training_rows(["date", "steps_ahead"], plan.validated)
    assert set(trained.steps_ahead) == set(range(4, 14))
    assert trained.groupby("date").steps_ahead.nunique().min() > 1
    assert set(ahead) == set(ahead[plan.test]) == set(range(4, 14))
    origins = dates - ahead.astype("timedelta64[D]")
    for split, scored in [*((split, split.valid) for split in plan.splits), (plan.everything, plan.test)]:
        assert set(origins[scored]) == {dates[split.train].max()}


def test_no_row_changes_when_every_target_after_its_origin_does(toy):
    table = ragged()
    frames = []
    cut = pd.Timestamp("2021-02-20")
    for factor in (1, -7):
        changed = table.assign(
            **{
                name: table[name].where(table.date <= cut, table[name] * factor + 3)
                for name in ("y", "visitors")
            }
        )
        create(toy, changed, horizon=10, cv=TIME)
        without_in_test(toy, "visitors")
        toy.plugin(EVERY_KIND)
        with opened(toy) as experiment:
            frames.append(experiment.table.frame)
    before, after = frames
    blind = before.date - pd.to_timedelta(before.steps_ahead, "D") <= cut
    assert (blind & (before.date > cut)).any()
    pd.testing.assert_frame_equal(before[blind], after[blind], check_exact=True)
    assert not before[~blind].equals(after[~blind])


@pytest.mark.parametrize(
    ("feature", "message"),
    [
        (History("peek", lag=-1), "`lag` must be a whole number of steps from 0"),
        (History("peek", around=-2), "`around` must be"),
        (History("none", 0), "`window` must be"),
        (History("odd", stat="meen"), "no such statistic as 'meen'"),
        (History("words", column="shop"), "'shop' is not a column of them"),
        (History("where", by="shpo"), "is by 'shpo', no column"),
        (History("item"), "makes a column 'item'"),
    ],
)
def test_a_history_that_cannot_be_computed_is_refused(toy, feature, message):
    create(toy, sales(60), cv=TIME)
    with pytest.raises(InputError, match=message):
        toy.run(add=[feature])


def test_history_needs_a_forecast(toy):
    with pytest.raises(InputError, match="needs a forecast"):
        toy.create().run(add=[History("lag")])


def test_a_formula_cannot_carry_one_row_s_history_to_another(toy):
    create(toy, sales(60), cv=TIME)
    toy.plugin("""
        @hookimpl
        def harness_features():
            return [History("lag"), GroupStat("peek", "shop", "lag", "max")]
    """)
    with pytest.raises(InputError, match="no column 'lag'"):
        toy.run()
