import os
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT, SHARED, needs_shared, submitted

import harness


@pytest.mark.parametrize(("name", "bound"), [("titanic", 0.78), ("house_prices", 0.13), ("heart", 0.85)])
def test_a_first_run_needs_no_account_and_ends_with_a_real_score(tmp_path, name, bound):
    run = harness.run(name, workspace=tmp_path, quiet=True, preset="quick")
    assert run.data == "practice"
    assert run.practice_score > bound if run.greater_is_better else run.practice_score < bound
    assert not run.warnings


def test_a_copy_of_the_practice_set_is_still_practice(tmp_path):
    copy = shutil.copytree(ROOT / "competitions/heart/practice", tmp_path / "competitions/heart/data")
    assert harness.run("heart", workspace=tmp_path, quiet=True, models=["linear"]).data == "practice"
    for file in copy.glob("*.gz"):
        pd.read_csv(file).replace({"Age": {50: 51}}).to_csv(file, index=False)
    run = harness.run("heart", workspace=tmp_path, quiet=True, models=["linear"])
    assert (run.data, run.practice_score) == ("kaggle", None)


def against_answers(tmp_path, name):
    run = harness.run(name, data=SHARED / "data" / name, workspace=tmp_path, quiet=True)
    answers = pd.read_csv(SHARED / "data" / f"{name}.answers.csv", index_col=0).iloc[:, 0]
    return submitted(run, index_col=0).iloc[:, 0], answers


@needs_shared
def test_titanic_beats_women_survive(tmp_path):
    predicted, answers = against_answers(tmp_path, "titanic")
    assert (predicted != answers).mean() < 0.234


@needs_shared
def test_house_prices_on_kaggles_files(tmp_path):
    predicted, answers = against_answers(tmp_path, "house_prices")
    assert np.sqrt(((np.log1p(predicted) - np.log1p(answers)) ** 2).mean()) <= 0.123


@needs_shared
def test_heart_on_the_headerless_original(tmp_path):
    run = harness.run(
        "heart", data=SHARED / "data/heart/heart.dat", workspace=tmp_path, quiet=True, preset="quick"
    )
    assert min(run.cv_score, run.holdout_score) > 0.8


def test_the_wheel_runs_in_an_empty_directory(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True
    )
    site, empty = tmp_path / "site", tmp_path / "empty"
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)
    assert {entry.name for entry in site.iterdir() if entry.suffix != ".dist-info"} == {
        "harness",
        "harness_plugins",
    }
    installed = set(site.rglob("*"))
    empty.mkdir()
    code = "import harness; print(harness.__file__, harness.run('titanic', models=['linear']).submission)"
    environment = os.environ | {"PYTHONPATH": str(site), "PYTHONDONTWRITEBYTECODE": "1"}
    shown = subprocess.check_output(
        [sys.executable, "-c", code], cwd=empty, env=environment, text=True
    ).split()
    assert shown[0].startswith(str(site))
    assert shown[1].startswith(str(empty / "submissions" / "titanic"))
    assert set(site.rglob("*")) == installed


def test_help_imports_nothing_heavy():
    heavy = {"numpy", "pandas", "pydantic", "pyspark", "kaggle"}
    code = f"import sys, harness.cli.program; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
