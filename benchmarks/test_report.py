"""A report beside the run that it describes, each as a command in a fresh process; and the warnings' cost.

HARNESS_BENCH_REPORT_ROWS sets the size of the generated table (200,000 training rows by default).
"""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from harness.diagnosis import warnings_for
from harness.ensemble.choice import choose
from harness.experiment.experiment import open_experiment
from harness.experiment.lineup import chosen_methods
from harness.experiment.request import Request
from harness.pipeline.publish import trained
from harness.project.options import Options

ROWS = int(os.environ.get("HARNESS_BENCH_REPORT_ROWS", "200000"))
ROUNDS = 1


def generate(workspace, rows):
    """A competition named "generated": 16 numbers, 4 categories and a binary target."""
    random, total = np.random.default_rng(0), rows + rows // 2
    table = pd.DataFrame(random.normal(size=(total, 16)).round(4)).add_prefix("measure_")
    for n in range(4):
        table[f"category_{n}"] = random.choice([f"level{k}" for k in range(4 ** (n + 1))], total)
    signal = table.measure_0 + table.measure_1 * table.measure_2 + (table.category_0 == "level1")
    table["y"] = (signal + random.normal(size=total) > 0).astype(int)
    folder = workspace / "competitions" / "generated"
    (folder / "data").mkdir(parents=True)
    (folder / "competition.toml").write_text('id = "id"\ntarget = "y"\nmetric = "auc"\n')
    table[:rows].to_csv(folder / "data" / "train.csv", index_label="id")
    table[rows:].drop(columns="y").to_csv(folder / "data" / "test.csv", index_label="id")


def command(workspace, *arguments):
    subprocess.run(
        [sys.executable, "-m", "harness", *arguments], cwd=workspace, check=True, capture_output=True
    )


@pytest.mark.parametrize("step", ["run", "report"])
@pytest.mark.parametrize(
    ("name", "preset"),
    [(name, preset) for name in ("titanic", "house_prices") for preset in ("quick", "default")]
    + [("generated", "quick")],
)
def test_report_beside_its_run(benchmark, tmp_path, name, preset, step):
    benchmark.group = f"{name}, {preset} preset"
    if name == "generated":
        generate(tmp_path, ROWS)
    run = ["run", name, "--preset", preset, "--fresh"]
    if step == "report":
        command(tmp_path, *run)
    benchmark.pedantic(command, [tmp_path, *(run if step == "run" else ["report", name])], rounds=ROUNDS)
    assert list((tmp_path / "submissions" / name).glob("*.csv" if step == "run" else "*.html"))


@pytest.mark.benchmark(group="warnings")
@pytest.mark.parametrize("rows", [5000, ROWS])
def test_warnings(benchmark, tmp_path, rows):
    generate(tmp_path, rows)
    with open_experiment(Request.of("generated", Options(workspace=tmp_path, quiet=True))) as experiment:
        with experiment.trainer() as trainer:
            models = trained(trainer.train([experiment.trial(experiment.models["linear"])]))
        ensemble = choose(experiment.judge, models, [], chosen_methods(experiment))
        assert benchmark(warnings_for, experiment, ensemble, experiment.judge.constant_score()) == []
