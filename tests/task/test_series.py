"""Finding the series, their step and the backtests."""

import numpy as np
import pandas as pd
import pytest
from forecasting import create, opened, ragged, sales

from harness import InputError
from harness.task.clock import Clock
from harness.task.panel import plan_backtests

TIME = {"time": "date"}


def found(toy):
    with opened(toy) as experiment:
        notes = " ".join(finding.note for finding in experiment.structure.findings)
        return experiment.structure.panel, str(experiment.plan), notes


def test_the_keys_are_told_from_prices_flags_and_attributes(toy):
    table = sales(80, shops=4, items=6)
    random = np.random.default_rng(0)
    table.insert(0, "price", table.item * 50 + random.integers(40, size=len(table)))
    table.insert(0, "offer", random.integers(2, size=len(table)))
    table.insert(0, "region", np.where(table.shop < "shop 2", "north", "south"))
    panel, folds, _ = found(create(toy, table))
    assert (panel.keys, panel.series, panel.gap, panel.horizon) == (("shop", "item"), 24, 0, 14)
    assert panel.groupings == ("shop", "item", "region") and folds == "3 backtests of 14 days in date"


def test_series_may_skip_dates_start_late_end_or_be_new(toy):
    panel, _, _ = found(create(toy, ragged().drop(columns="visitors"), 10))
    assert (panel.keys, panel.series, panel.history) == (("shop", "item"), 5, 80)


@pytest.mark.parametrize(
    ("frequency", "step", "seasons"),
    [
        ("20min", "20 minutes", (72, 504, 26208)),
        ("h", "1 hour", (24, 168, 8736)),
        ("B", "1 day", (7, 364)),
        ("2W", "2 weeks", (26,)),
        ("MS", "1 month", (12,)),
        ("QE", "3 months", (4,)),
        ("YS", "12 months", ()),
    ],
)
def test_the_step_and_its_seasons(frequency, step, seasons):
    moments = pd.date_range("1990-01-01", periods=40, freq=frequency).to_numpy("datetime64[us]")
    clock = Clock.of(np.delete(moments, [7, 20]), moments[30])
    assert (clock.spoken(1), clock.seasons) == (step, seasons)
    assert clock.steps(moments)[30] == 0 and (np.diff(clock.steps(moments)) >= 1).all()


@pytest.mark.parametrize(
    ("history", "gap", "horizon", "expected"),
    [
        (1000, 0, 30, [(-90, -89, -60), (-60, -59, -30), (-30, -29, 0)]),
        (1000, 5, 30, [(-95, -89, -60), (-65, -59, -30), (-35, -29, 0)]),
        (1000, 0, 2, [(-21, -20, -19), (-14, -13, -12), (-7, -6, -5)]),  # the same weekdays
        (500, 0, 120, [(-120, -119, 0)]),  # an earlier one would lack last year's values
        (40, 10, 30, [(-20, -14, 0)]),
    ],
)
def test_the_backtests_have_the_test_s_gap_and_horizon(history, gap, horizon, expected):
    days = np.arange(3).astype("datetime64[D]").astype("datetime64[us]")
    backtests = plan_backtests(Clock.of(days, days[-1]), np.arange(1 - history, 1), gap, horizon, most=3)
    assert [(each.origin, each.first, each.last) for each in backtests] == expected


def test_loans_by_application_date_keep_forward_folds(toy):
    random = np.random.default_rng(0)
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(300, size=3000), "D")
    table = pd.DataFrame({"date": dates, "y": random.normal(size=3000)})
    for name, levels in {"state": 40, "grade": 7, "term": 2, "score": 300}.items():
        table[name] = random.integers(levels, size=3000)
    panel, folds, _ = found(create(toy, table, 40))
    assert panel is None and folds == "5 folds forward in date"


def test_repeated_dates_get_forward_folds_and_a_note_or_an_error(toy):
    table = pd.concat([sales(80), sales(80, seed=1)])
    panel, folds, notes = found(create(toy, table))
    assert panel is None and "forward" in folds and "50% of the training rows repeat a moment" in notes
    toy.configure(cv=TIME | {"series": ["shop", "item"]})
    with pytest.raises(InputError, match=r'repeat a moment of their series, as at \{"shop": "shop 0"'):
        toy.run()


def test_one_repeated_hour_is_no_obstacle(toy):
    table = sales(300, frequency="h")
    assert found(create(toy, pd.concat([table, table.iloc[600:606]])))[0].keys == ("shop", "item")


def test_a_test_period_that_overlaps_training_is_no_forecast(toy):
    table = sales(80)
    is_test = table.date > np.where(table.item == 0, pd.Timestamp("2021-03-01"), pd.Timestamp("2021-03-10"))
    ordered = pd.concat([table[~is_test], table[is_test]]).assign(id=np.arange(len(table)))
    toy.create(ordered, test_rows=is_test.sum(), metric="mae", cv=TIME)
    panel, folds, notes = found(toy)
    assert panel is None and "forward" in folds and "overlaps the training period" in notes
    toy.configure(cv=TIME | {"series": ["shop", "item"]})
    with pytest.raises(InputError, match="overlaps the training period"):
        toy.run()


@pytest.mark.parametrize("cv", [{"series": False}, TIME | {"auto": False}, TIME | {"holdout": 0.2}])
def test_the_forecast_can_be_turned_off(toy, cv):
    assert found(create(toy, sales(80), cv=cv))[0] is None


def test_a_misspelt_key_is_named(toy):
    create(toy, sales(80), cv=TIME | {"series": ["shpo", "item"]})
    with pytest.raises(InputError, match=r"series names no column 'shpo'.*shop"):
        toy.run()


def test_classes_get_backtests_and_the_usual_models(toy):
    table = sales(80)
    run = create(toy, table.assign(y=(table.y > 100).astype(int)), metric="auc", models=["linear"]).run()
    assert "backtests" in run.folds and run.naive_score is None and run.cv_score > 0.8
