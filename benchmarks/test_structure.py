"""The structure step's share of a default run, and its growth with the rows.

HARNESS_BENCH_STRUCTURE_ROWS sets the smaller generated table (100,000 training rows by default).
"""

import os
import subprocess
import time
import timeit

import numpy as np
import pandas as pd
import pytest
from tables import HARNESS, generated_table, report

from harness.experiment.request import Request
from harness.experiment.survey import survey
from harness.project.options import Options
from harness.task.structure import find_structure

ROWS = int(os.environ.get("HARNESS_BENCH_STRUCTURE_ROWS", "100000"))
MAX_SHARE = 0.05
MAX_GROWTH = 12
KINDS = {"plain": None, "later": "time", "grouped": "group", "copies": "group_copies"}


def generate(workspace, rows, kind):
    """A competition named "bench", whose test rows are a quarter as many and set apart as `kind` says."""
    table = generated_table(rows * 5 // 4)
    if kind == "later":
        seconds = np.cumsum(np.random.default_rng(0).integers(1, 200, len(table)))
        table["when"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(seconds, "s")
    if kind == "grouped":
        table["patient"] = "p" + (table.id // 5).astype(str)
    train = table[:rows]
    if kind == "copies":
        train = pd.concat([train[: rows // 2]] * 2).assign(id=np.arange(rows))
    data = workspace / "competitions" / "bench" / "data"
    data.mkdir(parents=True)
    train.to_parquet(data / "train.parquet", index=False)
    table[rows:].drop(columns="y").to_parquet(data / "test.parquet", index=False)
    (data.parent / "competition.toml").write_text('id = "id"\ntarget = "y"\nmetric = "auc"\n')


def structure_step(workspace, name):
    """The step as a call, on files that are parsed already."""
    request = Request.of(name, Options(workspace=workspace))
    found = survey(request)
    return lambda: find_structure(found.dataset, request.config, found.task, found.labels)


@pytest.mark.parametrize("name", ["titanic", "house_prices", "bench"])
def test_share_of_a_default_run(benchmark, tmp_path, name):
    if name == "bench":
        generate(tmp_path, ROWS // 10, "grouped")
    started = time.perf_counter()
    subprocess.run([*HARNESS, "run", name], cwd=tmp_path, check=True, capture_output=True)
    run_seconds = time.perf_counter() - started
    benchmark.pedantic(structure_step(tmp_path, name), rounds=3)
    seconds = benchmark.stats["median"]
    report(benchmark, seconds=seconds, run_seconds=run_seconds, share=seconds / run_seconds)
    assert seconds <= MAX_SHARE * run_seconds


@pytest.mark.parametrize("kind", KINDS)
def test_growth_on_ten_times_the_rows(benchmark, tmp_path, kind):
    steps = []
    for rows in (ROWS, 10 * ROWS):
        generate(tmp_path / str(rows), rows, kind)
        steps.append(structure_step(tmp_path / str(rows), "bench"))
    small = np.median(timeit.repeat(steps[0], number=1, repeat=3))
    _, config = benchmark.pedantic(steps[1], rounds=3)
    large = benchmark.stats["median"]
    report(benchmark, small_seconds=small, large_seconds=large, growth=large / small)
    assert [key for key in filter(None, KINDS.values()) if getattr(config.cv, key)] == list(
        filter(None, [KINDS[kind]])
    )
    assert large <= MAX_GROWTH * small
