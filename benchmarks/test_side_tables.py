"""Side tables: two contests beside AutoGluon with Featuretools, aggregation beside Featuretools, and scale.

HARNESS_BENCH_SIDE_ROWS sets the rows of the smallest generated side table (1,000,000 by default).
"""

import os
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pytest
from contests import PEER_PYTHON, default_run, goal, needs_contests, needs_peers, output, peer_run
from tables import HARNESS, report

from harness import Aggregate
from harness.base.measuring import measure
from harness.experiment.request import Request
from harness.experiment.side_tables import label_free
from harness.experiment.survey import survey
from harness.features.sides.steps import computed
from harness.project.options import Options

ROWS = int(os.environ.get("HARNESS_BENCH_SIDE_ROWS", "1000000"))
CUSTOMERS = ROWS // 20
START = np.datetime64("2022-01-01")
NUMBER_STATS = ["count", "mean", "min", "max", "sum", "std"]


def write_shop(workspace, side_rows, dated):
    """One main row for each customer, and orders with ten columns. Returns the data folder."""
    random = np.random.default_rng(0)
    data = workspace / "competitions" / "bench" / "data"
    data.mkdir(parents=True)
    (data.parent / "competition.toml").write_text('id = "customer"\ntarget = "y"\nmetric = "auc"\n')
    wealth = random.normal(size=CUSTOMERS)
    main = pd.DataFrame({"customer": range(CUSTOMERS), "y": (wealth + random.normal(size=CUSTOMERS) > 0) * 1})
    if dated:
        main["asked"] = START + random.integers(300, 730, CUSTOMERS)
    main[: CUSTOMERS * 4 // 5].to_csv(data / "train.csv", index=False)
    main[CUSTOMERS * 4 // 5 :].drop(columns="y").to_csv(data / "test.csv", index=False)
    with (data / "orders.csv").open("wb") as file:
        for start in range(0, side_rows, ROWS):
            customer = random.integers(CUSTOMERS, size=ROWS)
            orders = {"customer": customer, "placed": START + random.integers(730, size=ROWS)}
            orders |= {f"x{n}": (n * wealth[customer] + random.normal(0, 9, ROWS)).round(2) for n in range(6)}
            orders["aisle"] = random.choice([f"aisle-{letter}" for letter in "abcdefghijklmnopqrst"], ROWS)
            orders["channel"] = random.choice(["web", "shop", "phone"], ROWS)
            pyarrow.csv.write_csv(pa.table(orders), file, pyarrow.csv.WriteOptions(include_header=not start))
    return data


@needs_contests
@pytest.mark.parametrize("name", ["telstra", "coupons"])
def test_a_contest_with_side_tables(benchmark, tmp_path, name):
    ours = benchmark.pedantic(default_run, (name, tmp_path), rounds=1)
    figures = {"loss": ours.loss, "goal": goal(name), "seconds": ours.seconds}
    if PEER_PYTHON:
        theirs = peer_run("autogluon-tables", name, tmp_path)
        figures |= {"peer_loss": theirs.loss, "peer_seconds": theirs.seconds}
        figures["share_of_peer_time"] = ours.seconds / theirs.seconds
    report(benchmark, **figures)


@needs_peers
@pytest.mark.parametrize(
    "stats, levels",
    [(NUMBER_STATS, 0), ([*NUMBER_STATS, "nunique", "mode"], 200)],
    ids=["numbers", "default"],
)
def test_aggregates_beside_featuretools(benchmark, tmp_path, stats, levels):
    """Both start from the parsed table in Parquet, with their imports done."""
    write_shop(tmp_path, ROWS, dated=False)
    competition = survey(Request.of("bench", Options(workspace=tmp_path))).competition
    (step,) = label_free(
        competition, [Aggregate("orders", "orders", stats=stats, levels=levels)], {"orders": ""}
    )
    keys = pd.DataFrame({"customer": np.arange(CUSTOMERS).astype(str)})
    started = time.perf_counter()
    _, ours = benchmark.pedantic(computed, (step, keys), rounds=1)
    seconds = time.perf_counter() - started
    script = Path(__file__).with_name("featuretools_rival.py")
    result = tmp_path / "theirs.parquet"
    their_seconds = float(
        output(PEER_PYTHON, script, step.rows.tables.files["orders"].path, result, levels, *stats)
    )
    theirs = pd.read_parquet(result).reindex(keys.customer)
    assert ours.shape == theirs.shape
    np.testing.assert_allclose(ours["orders.x3_std"], theirs["STD(orders.x3)"], rtol=1e-5)
    report(
        benchmark, columns=ours.shape[1], ours=seconds, theirs=their_seconds, speed_up=their_seconds / seconds
    )


def test_ten_times_the_side_rows(benchmark, tmp_path):
    """A whole run from CSV, with the default aggregates up to each main row's date, and one quick model."""
    command = [*HARNESS, "run", "bench", "--models", "linear"]
    write_shop(tmp_path / "small", 2 * ROWS, dated=True)
    small = measure(command, tmp_path / "small")
    data = write_shop(tmp_path / "large", 20 * ROWS, dated=True)
    large = benchmark.pedantic(measure, (command, tmp_path / "large"), rounds=1)
    (data / "orders.csv").unlink()
    assert "aggregated by customer" in " ".join(large.output.split())
    report(
        benchmark,
        small=small.seconds,
        large=large.seconds,
        ratio=large.seconds / small.seconds,
        large_gb=large.peak_bytes / 2**30,
    )
