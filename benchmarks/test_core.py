"""The local engine beside its rivals, each as a whole process. Run with nothing else on the machine."""

import json
import sys
from pathlib import Path

import pandas as pd
import pyarrow.csv
import pytest
from sklearn.metrics import roc_auc_score
from tables import HARNESS, report, write_competition

from harness.base.measuring import measure

RIVALS = Path(__file__).with_name("rivals.py")
RUN = [*HARNESS, "run", "bench", "--json", "--out", "ours.csv"]
# A stacking estimator fits each member on five inner folds and on all its rows; it is itself fitted on five
# folds for the score, and on all rows for the submission.
FITS_PER_MODEL = {"ours": 5, "nested": 6 * 6, "equal": 5}
PLUGIN = """
from harness import Model, hookimpl
{models}

@hookimpl
def harness_models():
    dense = ("linear", "logistic", "final")
    return [Model(name, model, "dense" if name in dense else "trees") for name, model in MODELS.items()]
"""


def once(benchmark, command, workspace):
    return benchmark.pedantic(measure, (command, workspace), rounds=1)


@pytest.mark.parametrize("rows", [1_000, 5_000])
def test_a_stack_beside_scikit_learns(benchmark, tmp_path, rows):
    plugin = PLUGIN.format(
        models="from harness_plugins.models.baseline import estimators\nMODELS = estimators(True)"
    )
    settings = 'models = ["forest", "boosting", "linear"]\n[ensemble]\nmethod = "stack"\nstacker = "final"'
    data = write_competition(tmp_path, rows, plugin, settings)
    answers = pd.read_csv(tmp_path / "answers.csv").y
    ours = once(benchmark, RUN, tmp_path)
    figures = {"ours": ours.seconds, "ours_cv": json.loads(ours.output)["cv_score"]}
    for rival in ("nested", "equal"):
        theirs = measure([sys.executable, RIVALS, rival, data, f"{rival}.csv"], tmp_path)
        figures[rival] = theirs.seconds
        figures[f"{rival}_cv"] = float(theirs.output)
        figures[f"speed_up_{rival}"] = theirs.seconds / ours.seconds
    for side, fits in FITS_PER_MODEL.items():
        figures[f"{side}_fits"] = fits
        figures[f"{side}_test"] = roc_auc_score(answers, pd.read_csv(tmp_path / f"{side}.csv").y)
    report(benchmark, **figures)
    assert [figures["nested_cv"], figures["equal_cv"]] == pytest.approx([figures["ours_cv"]] * 2, abs=0.01)


def test_overhead_over_a_bare_loop(benchmark, tmp_path):
    models = f"import runpy\nMODELS = runpy.run_path({str(RIVALS)!r})['loop_models']()"
    settings = 'models = ["forest", "boosting", "logistic"]\n[ensemble]\nmethod = "blend"'
    data = write_competition(tmp_path, 100_000, PLUGIN.format(models=models), settings)
    ours = once(benchmark, RUN, tmp_path)
    theirs = measure([sys.executable, RIVALS, "loop", data, "theirs.csv"], tmp_path)
    report(benchmark, ours=ours.seconds, loop=theirs.seconds, ratio=ours.seconds / theirs.seconds)
    assert json.loads(ours.output)["cv_score"] >= float(theirs.output) - 0.002


def test_start_up(benchmark, tmp_path):
    def quickest(command):
        return min(measure(command, tmp_path).seconds for _ in range(5))

    rerun = [*HARNESS, "run", "titanic", "--preset", "quick"]
    measure(rerun, tmp_path)
    again = benchmark.pedantic(quickest, (rerun,), rounds=1)
    imports, helped = (
        quickest([sys.executable, "-c", "import pandas, sklearn.ensemble"]),
        quickest([*HARNESS, "--help"]),
    )
    report(
        benchmark,
        imports=imports,
        rerun=again,
        help=helped,
        rerun_ratio=again / imports,
        help_ratio=helped / imports,
    )
    assert "trained" not in measure(rerun, tmp_path).output


def test_ten_times_the_rows(benchmark, tmp_path):
    models = """
from sklearn.linear_model import LogisticRegression
from harness_plugins.boosters import LightGBM
MODELS = {"boosting": LightGBM("classes", rounds=50, learning_rate=0.2), "logistic": LogisticRegression()}
"""
    measured = {}
    for rows in (1_000, 100_000, 1_000_000):  # the smallest shows what the libraries take
        data = write_competition(
            tmp_path / str(rows), rows, PLUGIN.format(models=models), 'models = ["boosting", "logistic"]'
        )
        arguments = RUN, tmp_path / str(rows)
        measured[rows] = once(benchmark, *arguments) if rows == 1_000_000 else measure(*arguments)
    table = sum(pyarrow.csv.read_csv(data / name).nbytes for name in ("train.csv", "test.csv"))
    tiny, usual, large = measured.values()
    memory = {
        "peak_mb": large.peak_bytes / 2**20,
        "libraries_mb": tiny.peak_bytes / 2**20,
        "arrow_mb": table / 2**20,
    }
    times = {"usual": usual.seconds, "large": large.seconds, "time_ratio": large.seconds / usual.seconds}
    report(benchmark, **times, **memory, memory_ratio=(large.peak_bytes - tiny.peak_bytes) / table)
    assert json.loads(large.output)["cv_score"] > 0.75
