"""Makes `workspace.zip`: what a user of release 0.1.0 has on disk.

    python tests/released/make_workspace.py

The release is taken from git and run under a neutral path, since pickles and records name their files.
The archive stands for stores that exist already, so make it again only to add to it.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

RELEASE = "3a4d12d"
HERE = Path(__file__).resolve().parent
CHECKOUT = HERE.parents[1]
NEUTRAL = Path("/tmp/example")
WORKSPACE = NEUTRAL / "workspace"

CHURN = """\
id = "id"
target = "left"
metric = "accuracy"
kaggle = "{slug}"
models = ["linear", "shallow"]

[cv]
folds = 3
"""
PLUGIN = """\
from sklearn.tree import DecisionTreeClassifier

from harness import Derive, Model, Range, hookimpl

POWER = 2


@hookimpl
def harness_features():
    return [Derive("strain", lambda table: table["calls"] ** POWER)]


@hookimpl
def harness_models():
    tree = DecisionTreeClassifier(max_depth=2, min_samples_leaf=8)
    return [Model("shallow", tree, "trees", space={"max_depth": Range(1, 5)})]
"""
# No [cv]: the release gave it random folds, although its test rows are later.
SALES = """\
id = "id"
target = "sold"
metric = "rmse"
models = ["linear", "lightgbm"]
"""
# No `id` and no `positive`.
PETS = """\
target = "kind"
metric = "auc"
models = ["linear"]
"""


def harness(*arguments):
    command = [sys.executable, "-m", "harness", *map(str, arguments), "--json"]
    done = subprocess.run(command, cwd=WORKSPACE, stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout)


def write_competition(name, settings, table, target, test_rows, id_name="id"):
    data = WORKSPACE / "competitions" / name / "data"
    data.mkdir(parents=True)
    (data.parent / "competition.toml").write_text(settings)
    answers = table[-test_rows:]
    table[:-test_rows].to_csv(data / "train.csv", index=False)
    answers.drop(columns=target).to_csv(data / "test.csv", index=False)
    answers[[id_name]].assign(**{target: 0}).to_csv(data / "sample_submission.csv", index=False)


def make_churn(random, stand_in):
    rows = 200
    table = pd.DataFrame({"id": np.arange(rows), "calls": random.normal(size=rows).round(2)})
    table["tenure"] = random.normal(size=rows).round(2)
    table["plan"] = random.choice(["basic", "plus", "family"], rows)
    risk = table.calls**2 - table.tenure + (table.plan == "basic") + random.normal(0, 0.6, rows)
    table["left"] = (risk > 1.6).astype(int)
    write_competition("churn", CHURN.format(slug=stand_in.SLUG), table, "left", test_rows=50)
    runs = {"before_plugin": harness("run", "churn", "--models", "linear")}
    (WORKSPACE / "competitions" / "churn" / "plugin.py").write_text(PLUGIN)
    runs["with_plugin"] = harness("run", "churn")
    with (
        tempfile.TemporaryDirectory() as home,
        pytest.MonkeyPatch.context() as patch,
        stand_in.serving(home, patch) as server,
    ):
        server.scores = lambda content: [0.82, 0.8]
        harness("submit", "churn", "-m", "first try")
    runs["tuned"] = harness("tune", "churn", "--model", "shallow", "--trials", 4, "--models", "shallow")
    import_a_guess(table)
    runs["blend_with_import"] = harness("blend", "churn")
    runs["blend"] = harness("blend", "churn", "--without", "mate")
    return runs


def import_a_guess(table):
    guess = (1 / (1 + np.exp(3 - 2 * (table.calls**2 - table.tenure)))).round(4)
    with tempfile.TemporaryDirectory() as folder:
        harness("export", "churn", folder)
        folds = pd.read_csv(Path(folder, "folds.csv"))
        folds.assign(left_1=guess[folds.id].to_numpy()).to_csv(Path(folder, "oof.csv"), index=False)
        table[["id"]].assign(left_1=guess)[len(folds) :].to_csv(Path(folder, "test.csv"), index=False)
        harness("import", "churn", "mate", Path(folder, "oof.csv"), Path(folder, "test.csv"))


def make_sales(random):
    rows = 160
    days = pd.date_range("2022-01-01", periods=rows).strftime("%Y-%m-%d")
    table = pd.DataFrame({"id": np.arange(rows), "day": days, "price": random.uniform(1, 3, rows).round(2)})
    table["sold"] = (20 + table.id / 20 - 4 * table.price + random.normal(size=rows)).round(1)
    settings = SALES + '\n[ensemble]\nmethod = "stack"\n'
    write_competition("sales", settings, table, "sold", test_rows=40)
    runs = {"stacked": harness("run", "sales")}
    (WORKSPACE / "competitions" / "sales" / "competition.toml").write_text(SALES)
    runs["refitted"] = harness("run", "sales", "--models", "linear", "--refit")
    return runs


def make_pets(random):
    """The release took `row` for a feature, `dog` for the positive class, and the test file as written."""
    table = pd.DataFrame({"row": np.r_[1:121, 1:41], "mass": random.normal(size=160).round(2)})
    table["coat"] = random.choice(["long", "short"], 160)
    table["kind"] = np.where(
        table.mass + (table.coat == "long") + random.normal(size=160) > 0.5, "cat", "dog"
    )
    table.loc[120:, "coat"] = table.coat.str.upper()
    table.loc[150:, "mass"] = -99
    write_competition("pets", PETS, table, "kind", test_rows=40, id_name="row")
    return {"pets": harness("run", "pets")}


def pack(runs):
    private = [os.fsencode(path) for path in (CHECKOUT, sys.prefix, f"{Path.home()}/")]
    files = [file for file in sorted(WORKSPACE.rglob("*")) if file.is_file() and file.suffix != ".lock"]
    with zipfile.ZipFile(HERE / "workspace.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=9) as archive:
        for file in files:
            assert not any(path in file.read_bytes() for path in private), f"{file} names this machine"
            archive.write(file, file.relative_to(WORKSPACE))
        archive.writestr("runs.json", json.dumps({name: run["run"] for name, run in runs.items()}, indent=1))


def main():
    NEUTRAL.mkdir()
    try:
        release = NEUTRAL / "release"
        subprocess.run(["git", "archive", "-o", NEUTRAL / "release.zip", RELEASE], cwd=CHECKOUT, check=True)
        shutil.unpack_archive(NEUTRAL / "release.zip", release)
        os.environ["PYTHONPATH"] = os.pathsep.join([str(release), str(release / "plugins")])
        sys.path.insert(0, str(release / "tests"))
        import kaggle_stand_in

        random = np.random.default_rng(0)
        pack(make_churn(random, kaggle_stand_in) | make_sales(random) | make_pets(random))
    finally:
        shutil.rmtree(NEUTRAL)


if __name__ == "__main__":
    main()
