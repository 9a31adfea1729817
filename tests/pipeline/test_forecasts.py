"""Whole runs whose test rows are the future of their series."""

import numpy as np
import pandas as pd
import pytest
from conftest import submitted
from forecasting import create, ragged, sales, without_in_test
from sparking import predictions_of, scores, store_of

import harness
from harness import InputError
from harness.training.predictions import Predictions


def error(run, toy):
    """On the test rows, as a share of their mean size."""
    return np.abs(submitted(run).y - toy.answers.y.to_numpy()).mean() / toy.answers.y.abs().mean()


@pytest.mark.parametrize(
    ("frequency", "steps", "season", "horizon", "spoken"),
    [
        ("h", 400, 24, 30, "30 hours"),
        ("D", 150, 7, 14, "14 days"),
        ("W", 170, 52, 10, "10 weeks"),
        ("ME", 66, 12, 6, "6 months"),
    ],
)
def test_the_default_run_beats_the_seasonal_naive_at_any_step(toy, frequency, steps, season, horizon, spoken):
    create(toy, sales(steps, frequency=frequency, season=season), horizon, cv={"folds": 3})
    run = toy.run()
    assert f"backtests of {spoken} in date" in run.folds and len(scores(run)) == 6
    assert error(run, toy) < 0.055 and not run.warnings  # the noise alone makes 0.04
    assert run.cv_score < run.naive_score < run.constant_score / 3
    assert "seasonal naive" in [row[0] for row in run.grid().rows]


def awkward(kind):
    random = np.random.default_rng(2)
    table = sales(120)
    day = (table.date - table.date.min()).dt.days
    if kind == "one series":
        return sales(120, shops=1, items=1).drop(columns=["shop", "item"]), 0.06
    if kind == "both signs":
        return table.assign(y=table.y - table.y.median()), 0.15
    if kind == "intermittent":
        return table.assign(y=random.poisson(table.y / 300)), 1.1
    if kind == "closures":
        is_open = random.random(len(table)) > 0.2
        return table.assign(open=is_open.astype(int), y=table.y * is_open), 0.06
    if kind == "promotions":
        offer = random.random(len(table)) > 0.7
        return table.assign(offer=offer, y=table.y * (1 + offer)), 0.06
    if kind == "growth":
        return table.assign(y=table.y * np.exp(day / 60)), 0.06
    if kind == "a step in the level":
        return table.assign(y=table.y * np.where(day > 60, 3, 1)), 0.08
    if kind == "numbered periods":
        return table.assign(date=day + 1), 0.06
    if kind == "labelled periods":
        return table.assign(date=[f"{1990 + number // 4}Q{number % 4 + 1}" for number in day]), 0.06
    if kind == "constant":
        return table.assign(y=table.item + 1), 0.01
    return table[day < 24], 0.3


@pytest.mark.parametrize(
    "kind",
    [
        *("one series", "both signs", "intermittent", "closures", "promotions", "growth"),
        *("a step in the level", "numbered periods", "labelled periods", "constant", "short history"),
    ],
)
def test_awkward_series_are_forecast(toy, kind):
    table, bound = awkward(kind)
    run = create(toy, table, cv={"time": "date", "folds": 2}).run()
    assert "backtest" in run.folds and len(scores(run)) == 6
    assert error(run, toy) < bound, run.models
    assert any("too short to rehearse" in note for note in run.notes) == (kind == "short history")


def test_no_backtest_changes_with_the_targets_after_its_origin(toy):
    """`lightgbm` has a pilot and features that are fitted on inner splits."""
    table = ragged(110)
    models = ["history_lightgbm", "plain_lightgbm", "log_linear_trend", "seasonal_naive", "lightgbm"]
    origin = table.date.max() - pd.Timedelta(days=30)  # of the second of three backtests
    changed = table.copy()
    changed.loc[table.date > origin, ["y", "visitors"]] = 5 * table[["y", "visitors"]] + 40
    found = []
    for each in (table, changed):
        create(toy, each, 10, models=models, cv={"folds": 3}, ensemble={"method": "blend"})
        without_in_test(toy, "visitors")
        run = toy.run()
        ensemble = Predictions.load(store_of(toy.workspace).trials, run.keys["ensemble"])
        members = [predictions_of(run, name, toy.workspace) for name in models]
        found.append(np.hstack([each.mean_oof for each in (*members, ensemble)]))
    ahead = (toy.train.date - origin).dt.days.to_numpy()
    assert np.isfinite(found[0][(ahead > -10)]).all()
    np.testing.assert_array_equal(found[0][ahead <= 10], found[1][ahead <= 10])
    assert (found[0][ahead > 10] != found[1][ahead > 10]).any(axis=0).all()
    assert any("Used only as history" in note and "visitors" in note for note in run.notes)


def test_a_column_that_is_blank_for_the_test_dates_is_only_history(toy):
    table = sales(100)
    table["takings"] = (2 * table.y).where(table.date < table.date.max() - pd.Timedelta(days=13))
    run = create(toy, table, models=["history_lightgbm", "log_linear"]).run()
    assert "past_takings_level" in run.features and "takings" in run.config["drop"]
    assert run.cv_score > 0.03 * table.y.mean() and error(run, toy) < 0.06


def test_several_targets_each_have_their_own_history(toy):
    table = sales(100)
    table["z"] = sales(100, seed=5).y * 100
    run = create(toy, table, target=["y", "z"], models=["smoother"], cv={"folds": 2}).run()
    assert error(run, toy) < 0.06
    assert np.abs(submitted(run).z / toy.answers.z.to_numpy() - 1).mean() < 0.06


def test_predict_forecasts_further_dates_and_refuses_earlier_ones(toy, tmp_path):
    table = sales(134)
    further = table[table.date > "2021-04-30"].assign(id=lambda rows: 10_000 + rows.index)
    run = create(toy, table[table.date <= "2021-04-30"], cv={"folds": 2}).run()
    again = harness.predict("toy", toy.data / "test.csv", workspace=toy.workspace)
    np.testing.assert_allclose(again.y, submitted(run).y, rtol=1e-5)
    further.drop(columns="y").to_csv(tmp_path / "further.csv", index=False)
    predicted = harness.predict("toy", tmp_path / "further.csv", workspace=toy.workspace)
    assert np.abs(predicted.y / further.y.to_numpy() - 1).mean() < 0.06
    with pytest.raises(InputError, match="within the training period, such as date = 2021-01-01"):
        harness.predict("toy", toy.data / "train.csv", workspace=toy.workspace)


@pytest.mark.parametrize("share", [0.1, 0.9])
def test_pinball_loss_gets_its_quantile(toy, share):
    run = create(toy, sales(200, items=8, noise=0.3), metric=f"pinball@{share}", cv={"folds": 2}).run()
    assert np.mean(toy.answers.y.to_numpy() < submitted(run).y) == pytest.approx(share, abs=0.06)


def test_rmspe_passes_over_zeros_and_aims_low(toy):
    table = sales(200, items=8, noise=0.3)
    table.loc[::50, "y"] = 0
    run = create(toy, table, metric="rmspe", cv={"folds": 2}).run()
    assert 0.2 < run.cv_score < 0.36 and len(scores(run)) == 6
    assert np.mean(submitted(run).y < toy.answers.y.to_numpy()) > 0.55


def test_weights_may_be_a_derived_column(toy):
    table = sales(100)
    table["holiday"] = table.date.dt.day % 10 == 0
    create(toy, table, models=["seasonal_naive"], weight="heavy", cv={"folds": 2})
    toy.plugin("""
        @hookimpl
        def harness_features():
            return [Derive("heavy", 1 + 4 * nw.col("holiday"))]
    """)
    run = toy.run()
    errors = (
        (predictions_of(run, "seasonal_naive", toy.workspace).mean_oof[:, 0] - toy.train.y).abs().dropna()
    )
    assert run.cv_score == pytest.approx(np.average(errors, weights=1 + 4 * toy.train.holiday[errors.index]))
    toy.configure(weight="haevy")
    with pytest.raises(InputError, match=r"`weight` names no column 'haevy'.*heavy"):
        toy.run()


def test_the_report_draws_the_forecast_and_does_not_blame_the_date(toy):
    table = sales(100)
    table.loc[(table.shop == "shop 1") & (table.item == 2) & (table.date > "2021-03-20"), "y"] *= 3
    table.loc[(table.shop == "shop 0") & (table.item == 0), "y"] += 2000
    run = create(toy, table, models=["history_lightgbm", "log_linear"], cv={"folds": 2}).run()
    report = harness.report("toy", workspace=toy.workspace)
    assert not [
        section.left_out for section in (report.forecast, report.data, report.errors) if section.left_out
    ]
    assert "Permutation importance of the ensemble" in report.models.blocks
    blocks = report.forecast.blocks
    history, backtests, forecast = blocks["History, backtests and forecast"].series
    np.testing.assert_allclose(history.y, toy.train.groupby("date").y.sum())
    np.testing.assert_allclose(
        forecast.y, submitted(run).y.groupby(toy.answers.date.to_numpy()).sum(), rtol=1e-5
    )
    assert len(backtests.x) == 28 and list(blocks["Error by horizon"].series[0].x) == list(range(1, 15))
    assert blocks["The largest series"].caption.startswith("shop shop 0, item 0.")
    assert blocks["The worst series"].caption.startswith("shop shop 1, item 2.")
    assert "seasonal naive" in report.verdict.summary
    assert not any("without the column" in line for line in report.verdict.advice)


def test_years_beside_months_are_one_time(toy):
    table = sales(84, frequency="MS", season=12)
    table = table.assign(year=table.date.dt.year, month=table.date.dt.month, id=table.index)
    toy.create(table.drop(columns="date"), test_rows=48, metric="mae", models=["log_linear", "smoother"])
    run = toy.run()
    assert run.config["cv"]["series"] == ["shop", "item"] and "backtests of 8 steps" in run.folds
    assert error(run, toy) < 0.06


def test_a_folder_that_drops_the_date_and_picks_features_still_forecasts(toy):
    settings = {"drop": ["date", "shop"], "features": ["past_y_every_7_mean_4"]}
    run = create(toy, sales(100), cv={"time": "date", "folds": 2}, **settings).run()
    assert len(scores(run)) == 6 and error(run, toy) < 0.06


def test_tuning_leaves_the_earliest_backtest_as_it_was(toy):
    create(toy, sales(100), models=["history_lightgbm"], cv={"folds": 3})
    run = harness.tune("toy", "history_lightgbm", trials=1, workspace=toy.workspace, quiet=True).run
    plain = predictions_of(run, "history_lightgbm", toy.workspace).mean_oof[:, 0]
    tuned = predictions_of(run, "history_lightgbm_tuned", toy.workspace).mean_oof[:, 0]
    earliest = np.flatnonzero(np.isfinite(plain))[: 14 * 6]
    np.testing.assert_array_equal(tuned[earliest], plain[earliest])
    assert (tuned[-14:] != plain[-14:]).all()


def test_a_few_test_rows_are_still_a_forecast(toy):
    table = sales(60, shops=1, items=1, frequency="MS", season=12).drop(columns=["shop", "item"])
    run = create(toy, table, horizon=3, models=["seasonal_naive"]).run()
    assert "backtests of 3 months in date" in run.folds


@pytest.mark.parametrize(("factor", "days"), [(2, 9), (0.5, 12), (8, 1)])
def test_a_new_level_is_followed_once_it_has_held(toy, factor, days):
    table = sales(160)
    since = (table.date - table.date.max()).dt.days + 13 + days
    table.loc[(since >= 0) if days > 1 else (since == 0), "y"] *= factor
    run = create(toy, table, models=["log_linear"], cv={"folds": 2}).run()
    assert error(run, toy) < 0.07


def test_a_backtest_with_a_shock_does_not_decide_the_blend(toy):
    table = sales(200, noise=0.1)
    table.loc[table.date > table.date.max() - pd.Timedelta(days=23), "y"] /= 2
    run = create(toy, table, metric="rmse", models=["log_linear", "smoother", "seasonal_naive"]).run()
    assert run.ensemble == "blend" and error(run, toy) < 0.13  # the noise alone makes 0.08


def test_rows_from_before_any_history_teach_the_smoother_nothing(toy):
    """After a gap, the first training rows have their origins before the first date."""
    table = sales(150, noise=0.1)
    day = (table.date - table.date.min()).dt.days
    run = create(toy, table[(day < 106) | (day > 135)], models=["smoother"], cv={"folds": 2}).run()
    assert run.cv_score < run.naive_score


def test_large_and_small_series_of_both_signs_share_their_season(toy):
    table = sales(120)
    table["y"] = (table.y - table.groupby(["shop", "item"]).y.transform("mean")) * 5**table.item
    run = create(toy, table, models=["log_linear"], cv={"folds": 2}).run()
    assert run.cv_score < run.naive_score
