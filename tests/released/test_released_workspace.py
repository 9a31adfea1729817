"""A workspace of release 0.1.0 opens whole. `make_workspace.py` says what it holds."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import harness
from harness.pipeline.refitting import _released_point
from harness.project.store import Store
from harness.project.workspace import find_competition

SALES_RUNS = ("stacked", "refitted")


@dataclass
class Released:
    workspace: Path

    def id(self, name):
        return json.loads((self.workspace / "runs.json").read_text())[name]

    def record(self, name):
        competition = dict.fromkeys(SALES_RUNS, "sales") | {"pets": "pets"}
        return self.store(competition.get(name, "churn")).load_run(self.id(name))

    def store(self, competition):
        return Store(find_competition(competition, self.workspace))

    def call(self, command, *arguments, **options):
        return getattr(harness, command)(*arguments, workspace=self.workspace, **options)


@pytest.fixture
def released(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("workspace.zip"), tmp_path)
    return Released(tmp_path)


def test_its_runs_imports_and_uploads_are_listed(released):
    history = released.call("runs", "churn")
    names = ["before_plugin", "with_plugin", "tuned", "blend_with_import", "blend"]
    assert [run.run for run in history.runs] == list(map(released.id, names))
    assert history.latest == released.id("blend")
    assert history.imports == ["mate"]
    assert history.public_scores == {released.id("with_plugin"): 0.82}
    assert "added feature strain" in history.changes[released.id("with_plugin")]
    assert "first try" in json.dumps(released.call("submissions", "churn", offline=True).to_dict())


@pytest.mark.parametrize("names", [("before_plugin", "tuned"), ("with_plugin", "blend"), SALES_RUNS])
def test_its_runs_compare_with_the_scores_that_they_had(released, names):
    first, second = map(released.record, names)
    comparison = released.call("compare", first.competition, first.run, second.run)
    assert comparison.scores == pytest.approx((first.cv_score, second.cv_score))


def test_its_models_and_its_import_blend(released):
    blend = released.call("blend", "churn")
    earlier = released.record("blend_with_import")
    assert {m.trial: m.cv_score for m in blend.models} == {m.trial: m.cv_score for m in earlier.models}


def test_a_run_on_random_folds_keeps_them_although_its_test_rows_are_later(released):
    run = released.record("stacked")
    exported = released.call("export", "sales", released.workspace / "out", run=run.run)
    stored = pd.read_parquet(released.store("sales").plans / run.keys["plan"] / "rows.parquet")
    expected = (stored.filter(like="split") == 2).to_numpy().argmax(axis=1)
    assert pd.read_csv(exported.files["folds"]).fold.tolist() == expected.tolist()
    assert np.allclose(pd.read_csv(exported.files["test"]).sold, pd.read_csv(run.submission).sold)
    assert released.call("blend", "sales").keys["plan"] == run.keys["plan"]


@pytest.mark.parametrize("name", ["tuned", "blend_with_import", "stacked"])
def test_its_runs_are_reported(released, name):
    run = released.record(name)
    page = released.call("report", run.competition, run.run).path.read_text()
    assert run.run in page
    assert run.models[0].name in page
    if name != "blend_with_import":
        assert "no longer" not in page


def test_its_tuned_model_joins_the_next_run(released):
    run = released.call("run", "churn", models=["shallow_tuned"], quiet=True)
    assert run.keys["plan"] == released.record("tuned").keys["plan"]
    assert run.models[0].cv_score == pytest.approx(released.record("tuned").models[1].cv_score, abs=0.03)


def test_clean_leaves_all_that_cannot_be_rebuilt(released):
    def kept():
        files = filter(Path.is_file, released.workspace.rglob("*"))
        return {file for file in files if "cache" not in file.parts and file.suffix != ".lock"}

    tuning = {file.parent for file in kept() if file.name == "trial.json" and "shallow@" in file.read_text()}
    before = {file for file in kept() if file.parent not in tuning}
    assert released.call("clean").total > 0
    assert kept() == before


def predicted(released, name):
    run = released.record(name)
    rows = released.workspace / "competitions" / run.competition / "data" / "test.csv"
    return released.call("predict", run.competition, rows, run=run.run).iloc[:, 1].astype(float)


@pytest.mark.parametrize("name", ["before_plugin", "tuned", "blend", *SALES_RUNS])
def test_its_runs_predict_what_they_submitted_or_say_how_far_off_they_are(released, name, capsys):
    submitted = pd.read_csv(released.record(name).submission).iloc[:, 1]
    values = predicted(released, name)
    assert np.allclose(values, submitted, atol=1e-3) or "not exactly" in capsys.readouterr().err
    assert np.abs(values - submitted).mean() < 0.1 * submitted.std()
    assert released.store("churn").latest_id() == released.id("blend")


def test_a_run_keeps_the_ids_the_positive_class_and_the_values_that_it_had(released):
    run = released.record("pets")
    submitted = pd.read_csv(run.submission).kind
    exported = released.call("export", "pets", released.workspace / "out")
    assert pd.read_csv(exported.files["folds"]).columns[0] == "id"
    assert np.allclose(predicted(released, "pets"), submitted)
    blend = released.call("blend", "pets")
    assert np.allclose(pd.read_csv(blend.submission).kind, submitted)
    rows = released.workspace / "competitions" / "pets" / "data" / "test.csv"
    assert np.allclose(released.call("predict", "pets", rows, run=blend.run).kind, submitted)


def test_a_run_whose_feature_was_edited_since_is_not_refitted_as_something_else(released):
    plugin = released.workspace / "competitions" / "churn" / "plugin.py"
    plugin.write_text(plugin.read_text().replace("POWER = 2", "POWER = 3"))
    with pytest.raises(harness.InputError, match="cannot be reproduced"):
        predicted(released, "with_plugin")


def test_a_budgets_variant_is_refitted_at_the_point_that_the_release_drew():
    space = {"depth": harness.Range(1, 20), "rate": harness.Range(1e-4, 1.0, log=True), "way": ["a", "b"]}
    point = _released_point(harness.Model("tree", None, space=space), number=3, seed=0)
    assert point == {"depth": 18, "rate": pytest.approx(0.2764761970574737), "way": 1}
