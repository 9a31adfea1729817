"""The forecasting tutorial, run as written."""

from pathlib import Path

import pandas as pd
from test_tutorial import follow

import harness


def test_the_forecasting_tutorial(tmp_path, monkeypatch):
    (tmp_path / "competitions").mkdir()
    monkeypatch.chdir(tmp_path)
    follow("forecasting.md")
    assert 'series = ["shop", "product"]' in Path("competitions/bakery/competition.toml").read_text()
    first, second = harness.runs("bakery").runs
    assert first.folds == second.folds == "3 backtests of 28 days in date"
    assert first.cv_score < first.naive_score / 2 and "usual_for_weekday" in second.features
    assert second.config["weight"] == "importance"
    assert len(pd.read_csv("later_forecast.csv").dropna()) == 28 * 12
