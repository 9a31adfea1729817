"""Forecasts: the default run on four real contests beside AutoGluon-TimeSeries, and on many series."""

import json
import os
import statistics

import numpy as np
import pandas as pd
import pytest
from contests import PEER_PYTHON, default_run, goal, needs_contests, peer_run
from tables import HARNESS, report

import harness
from harness.base.measuring import measure

CONTESTS = ["walmart", "store_items", "merchandise", "restaurants"]
DAYS = 1000
HORIZON = 28
FEW_SERIES = int(os.environ.get("HARNESS_SERIES", "1000"))  # and ten times as many: 10 million rows
SPARK_SERIES = int(os.environ.get("HARNESS_SPARK_SERIES", FEW_SERIES))


@pytest.fixture(scope="module")
def replayed(tmp_path_factory):
    """Each contest's default run, made once: its result and its CV loss."""
    done = {}

    def of(name):
        if name not in done:
            workspace = tmp_path_factory.mktemp(name)
            result = default_run(name, workspace)
            done[name] = result, harness.runs(name, workspace=workspace).runs[-1].cv_score
        return done[name]

    return of


@needs_contests
@pytest.mark.parametrize("name", CONTESTS)
def test_contest(benchmark, replayed, tmp_path, name):
    ours, cv_loss = benchmark.pedantic(replayed, [name], rounds=1)
    figures = {"loss": ours.loss, "goal": goal(name), "cv_loss": cv_loss, "seconds": ours.seconds}
    if PEER_PYTHON:
        peer = peer_run("autogluon-timeseries", name, tmp_path)
        figures |= {
            "peer_loss": peer.loss,
            "peer_seconds": peer.seconds,
            "share": ours.seconds / peer.seconds,
        }
    report(benchmark, **figures)
    assert ours.loss <= goal(name)
    assert figures.get("share", 0) <= 1 / 3


@needs_contests
def test_cv_is_near_the_test_loss(benchmark, replayed):
    runs = benchmark.pedantic(lambda: list(map(replayed, CONTESTS)), rounds=1)
    gap = statistics.median(abs(cv_loss / ours.loss - 1) for ours, cv_loss in runs)
    report(benchmark, median_gap=gap)
    assert gap <= 0.15


def write_sales(workspace, series):
    """Daily counts of items in 20 stores, with a week, a year and promotions."""
    random = np.random.default_rng(0)
    day = np.repeat(np.arange(DAYS + HORIZON), series)
    number = np.tile(np.arange(series), DAYS + HORIZON)
    offer = random.random(len(day)) < 0.1
    week = random.uniform(0.7, 1.3, (20, 7))[number % 20, day % 7]
    year = 1 + 0.3 * np.sin(2 * np.pi * day / 365.25 + number // 20)
    table = pd.DataFrame(
        {
            "id": np.arange(len(day)),
            "date": np.datetime64("2020-01-01") + day.astype("timedelta64[D]"),
            "store": number % 20,
            "item": number // 20,
            "offer": offer.astype(int),
            "sold": random.poisson(
                random.lognormal(2.5, 0.7, series)[number] * week * year * (1 + offer / 2)
            ),
        }
    )
    data = workspace / "competitions" / "sales" / "data"
    data.mkdir(parents=True)
    table[day < DAYS].to_parquet(data / "train.parquet", index=False)
    table[day >= DAYS].drop(columns="sold").to_parquet(data / "test.parquet", index=False)
    (data.parent / "competition.toml").write_text('id = "id"\ntarget = "sold"\nmetric = "rmse"\n')


def measured_run(workspace, series, *options):
    write_sales(workspace, series)
    measured = measure([*HARNESS, "run", "sales", "--json", *options], workspace)
    run = json.loads(measured.output)
    assert "backtests" in run["folds"] and not any(model["error"] for model in run["models"])
    assert run["cv_score"] < run["naive_score"]
    return measured, run


def test_ten_times_the_series(benchmark, tmp_path):
    few, _ = measured_run(tmp_path / "few", FEW_SERIES)
    many, _ = benchmark.pedantic(measured_run, [tmp_path / "many", 10 * FEW_SERIES], rounds=1)
    ratio = many.seconds / few.seconds
    gigabytes = many.peak_bytes / 1e9
    report(benchmark, few_seconds=few.seconds, many_seconds=many.seconds, ratio=ratio, peak_gb=gigabytes)
    assert ratio <= 12 and gigabytes < 8


def test_data_parallel_on_spark(benchmark, tmp_path, monkeypatch):
    """With too little memory for one worker to hold the table."""
    pytest.importorskip("pyspark")
    monkeypatch.setenv("HARNESS_MEMORY_GB", str(max(0.1, SPARK_SERIES * DAYS * 2e-7)))
    arguments = [tmp_path, SPARK_SERIES, "--engine", "spark", "--preset", "quick"]
    measured, run = benchmark.pedantic(measured_run, arguments, rounds=1)
    report(benchmark, seconds=measured.seconds, cv_loss=run["cv_score"], naive_loss=run["naive_score"])
    assert any("spread over the cluster" in note for note in run["notes"])
