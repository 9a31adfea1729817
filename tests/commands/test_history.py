"""Listing, comparing, blending and cleaning runs."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import submitted, toy_table
from sklearn.linear_model import Ridge

import harness
from harness import HarnessError, InputError, Model
from harness.commands.compare import bootstrap
from harness.experiment.experiment import open_experiment
from harness.experiment.request import Request
from harness.project.ledger import Entry, locked
from harness.project.options import Options
from harness.project.store import Store
from harness.project.workspace import find_competition


def call(toy, command, *arguments, **options):
    return getattr(harness, command)("toy", *arguments, workspace=toy.workspace, **options)


def store_of(toy):
    return Store(find_competition("toy", toy.workspace))


def with_feature(toy, formula):
    toy.plugin(f"""
        @hookimpl
        def harness_features(competition):
            return [Derive("square", lambda rows: {formula})]
    """)
    return toy.run()


@pytest.fixture
def halves(toy):
    """Two runs, each with another version of one feature, that each explain half of the target."""
    table, _ = toy_table()
    toy.create(table.assign(y=table.a**2 + table.b**2), metric="rmse")
    return with_feature(toy, "rows.a ** 2"), with_feature(toy, "rows.b ** 2")


def test_runs_says_what_changed(toy, halves):
    toy.run(models=["linear", "tree"])
    toy.run(models=["linear", "tree"], seed=3)
    script = "import sys, harness; print(harness.runs('toy').to_dict()); assert 'pandas' not in sys.modules"
    assert (
        subprocess.run([sys.executable, "-c", script], cwd=toy.workspace, capture_output=True).returncode == 0
    )
    listed = json.loads(toy.cli("runs", "toy", "--json").stdout)["runs"]
    assert [run["changes"] for run in listed] == [
        ["models: linear"],
        ["changed feature square"],
        ["added model tree"],
        ["cv.seed = 3"],
    ]


def test_compare_tells_a_gain_from_noise(toy):
    toy.create(metric="auc")
    full, reseeded = toy.run(), toy.run(seed=1)
    toy.configure(drop=["a"])
    poor = toy.run()
    found = call(toy, "compare", full.run[:6])
    assert found.scores == pytest.approx((full.cv_score, poor.cv_score))
    assert found.better == full.run and found.interval[0] < found.difference < found.interval[1] < 0
    assert call(toy, "compare", full.run, reseeded.run).better is None


def test_compare_scores_tuned_thresholds_as_the_run_did_even_after_cleaning(toy):
    table, signal = toy_table()
    toy.create(table.assign(y=(signal > 3).astype(int)), metric="balanced_accuracy", drop=["b"])
    tuned = toy.run()
    toy.run(models=["tree"])
    call(toy, "clean")
    assert "tuned" in tuned.ensemble
    assert call(toy, "compare", tuned.run).scores[0] == pytest.approx(tuned.cv_score)


def test_compare_resamples_groups_and_pairs_only_rows_that_both_validated(toy):
    table, signal = toy_table()
    toy.create(table.assign(shop=table.id // 6, y=signal), metric="mse", cv={"group": "shop", "holdout": 0.5})
    grouped = toy.run()
    toy.configure(cv={})
    toy.run()
    found = call(toy, "compare", grouped.run)
    assert (found.rows, found.groups) == (120, 20) and found.scores[0] == pytest.approx(grouped.cv_score)


def test_compare_refuses_other_metrics_and_other_data(toy):
    first = toy.create().run()
    toy.configure(metric="log_loss")
    toy.run()
    with pytest.raises(InputError, match="do not compare"):
        call(toy, "compare", first.run)
    table, signal = toy_table(seed=1)
    toy.create(table.assign(y=(signal > 0).astype(int))).run()
    with pytest.raises(InputError, match="different data"):
        call(toy, "compare", first.run)
    with pytest.raises(InputError, match="has changed since"):
        call(toy, "blend", run=first.run)


@pytest.mark.parametrize(("units", "copies"), [(400, 1), (400, 9), (100_000, 2)])
def test_the_interval_has_the_width_that_theory_gives(units, copies):
    of_row = np.tile(np.arange(units), copies)
    values = np.random.default_rng(1).normal(size=units)[of_row]
    low, high = bootstrap(lambda rows: values[rows].mean(), of_row)
    assert high - low == pytest.approx(2 * 1.96 / units**0.5, rel=0.15) and low < values.mean() < high


def test_a_blend_trains_nothing_and_predicts_with_each_members_own_features(toy, halves):
    toy.run(seed=1)  # on other folds
    models = set(store_of(toy).models.iterdir())
    (toy.folder / "plugin.py").unlink()
    blend = call(toy, "blend", run=halves[0].run)
    assert [model.name for model in blend.models] == [f"linear@{run.run}" for run in halves]
    assert blend.cv_score < 0.95 * min(run.cv_score for run in halves)
    assert {file.stem for file in set(store_of(toy).models.iterdir()) - models} == {f"run-{blend.run}"}
    for _ in range(2):
        pd.testing.assert_frame_equal(
            call(toy, "predict", toy.data / "test.csv")[["y"]], submitted(blend)[["y"]]
        )
        call(toy, "clean")
        assert call(toy, "blend").run == blend.run
    alone = call(toy, "blend", without=[f"linear@{halves[0].run}"], out=toy.workspace / "alone.csv")
    assert alone.run != halves[1].run and submitted(alone).equals(submitted(halves[1]))


def test_predict_refuses_a_blend_whose_models_are_gone_with_their_code(toy, halves):
    call(toy, "clean")
    assert call(toy, "blend").cv_score < halves[0].cv_score
    with pytest.raises(InputError, match=r"cannot be reproduced: 'linear' now predicts otherwise"):
        call(toy, "predict", toy.data / "test.csv")


def test_predict_refits_a_blend_with_each_members_own_features(toy):
    table, _ = toy_table()
    toy.create(table.assign(y=table.a**2 + table.b**2), metric="rmse")
    toy.plugin("""
        @hookimpl
        def harness_features():
            return [Derive(name, lambda rows, column=name[0]: rows[column] ** 2) for name in ("a2", "b2")]
    """)
    for feature in ("a2", "b2"):
        toy.configure(features=[feature])
        toy.run()
    call(toy, "clean")
    blend = call(toy, "blend")
    assert len(blend.weights) == 2
    assert np.allclose(call(toy, "predict", toy.data / "test.csv").y, submitted(blend).y)


@pytest.mark.parametrize("recorded", [True, False])
def test_a_blend_leaves_out_models_that_saw_a_dropped_column(toy, recorded):
    table, signal = toy_table()
    toy.create(table.assign(y=signal, leak=signal.where(table.id < 240, signal.shift())), metric="rmse")
    narrow = [Model("narrow", Ridge(), features=["a"])]
    leaking = toy.run(add=narrow, models=["linear", "narrow"])
    call(toy, "blend")
    if not recorded:  # as release 0.1.0 stored it
        file = store_of(toy).trials / leaking.models[0].trial / "trial.json"
        file.write_text(json.dumps(json.loads(file.read_text()) | {"columns": None}))
    toy.configure(drop=["leak"])
    with pytest.raises(InputError, match="no model to blend"):
        call(toy, "blend", without="narrow")
    honest = toy.run()
    blend = call(toy, "blend")
    assert [model.name for model in blend.models] == ["narrow", "linear"]
    assert blend.cv_score == pytest.approx(honest.cv_score, rel=0.05)
    assert f"'leak', which is now dropped: linear@{leaking.run}." in blend.notes[0]


def test_a_blend_leaves_out_models_that_saw_a_table_which_is_no_longer_linked(toy):
    table, signal = toy_table()
    toy.create(table.assign(y=signal), metric="rmse")
    audit = table[["id"]].assign(leak=3 * signal.where(table.id < 240, signal.shift()), z=table.id % 7)
    audit.to_csv(toy.data / "audit.csv", index=False)
    assert toy.run().cv_score < 0.1
    toy.configure(links=False)
    honest = toy.run()
    assert call(toy, "blend").cv_score == pytest.approx(honest.cv_score)


def test_a_blend_takes_the_test_predictions_of_a_refit(toy):
    toy.create().run()
    refitted = toy.run(refit=True)
    toy.run()
    assert submitted(call(toy, "blend")).equals(submitted(refitted))


def test_blending_many_useless_models_scores_at_chance(toy):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(460, 12))).add_prefix("x").assign(id=range(460))
    toy.create(table.assign(y=random.normal(size=460)), metric="rmse")
    noise = [Model(name, Ridge(), features=[name]) for name in table.columns[:12]]
    toy.run(add=noise, models=[model.name for model in noise])
    blend = call(toy, "blend")
    assert len(blend.models) == 12 and blend.cv_score > 0.995 * blend.constant_score


def test_clean_keeps_runs_and_the_latest_models(toy, halves):
    store = store_of(toy)
    latest = toy.run(models=["linear", "tree"])
    expected = call(toy, "predict", toy.data / "test.csv")
    request = Request.of("toy", Options(workspace=toy.workspace, quiet=True))
    with open_experiment(request) as experiment, experiment.trainer() as trainer:
        (orphan,) = trainer.train([experiment.trial(Model("orphan", Ridge()))])
    trials, before = set(store.trials.iterdir()), set(store.root.rglob("*"))
    planned = call(toy, "clean", dry_run=True)
    assert set(store.root.rglob("*")) >= before
    assert harness.clean(workspace=toy.workspace).total == planned.total > 0
    assert call(toy, "clean").total == 0
    assert trials - set(store.trials.iterdir()) == {store.trials / orphan.predictions.key}
    assert call(toy, "predict", toy.data / "test.csv").equals(expected)
    assert call(toy, "compare", halves[0].run).runs == (halves[0].run, latest.run)
    with pytest.raises(InputError, match="cannot be reproduced"):
        call(toy, "predict", toy.data / "test.csv", run=halves[0].run)


def test_clean_removes_runs_when_told_and_uploaded_ones_when_told_twice(toy, halves):
    uploaded, other = halves
    latest = toy.run(seed=1)
    with locked(store_of(toy).folder) as ledger:
        ledger.entries.append(Entry("toy-cup", "2024-01-01", "complete", run=uploaded.run, public_score=1.5))
        ledger.save()
    assert call(toy, "runs").public_scores == {uploaded.run: 1.5}
    with pytest.raises(InputError, match="--uploaded"):
        call(toy, "clean", runs=[other.run, uploaded.run])
    assert call(toy, "clean", keep=1).removed_runs == [other.run]
    assert Path(uploaded.submission).exists() and not Path(other.submission).exists()
    assert call(toy, "compare", uploaded.run).rows == 240
    call(toy, "clean", keep=1, uploaded=True)
    assert [run.run for run in call(toy, "runs").runs] == [latest.run]
    assert len(list(store_of(toy).plans.iterdir())) == 1


def test_clean_removes_the_tables_unpacked_from_a_zip(toy):
    archive = shutil.make_archive(toy.workspace / "files", "zip", toy.create().data)
    run = toy.run(data=archive)
    assert list(store_of(toy).unpacked.iterdir())
    call(toy, "clean")
    assert not list(store_of(toy).unpacked.iterdir())
    assert toy.run(data=archive).run == run.run


def test_clean_leaves_a_running_run_alone(toy, halves):
    with open_experiment(Request.of("toy", Options(workspace=toy.workspace))):
        done = toy.cli("clean")
        assert done.returncode == 0 and "Freed 0 bytes" in done.stdout and "in use" in done.stdout
        with pytest.raises(HarnessError, match="in use"):
            call(toy, "clean", keep=0)
    assert call(toy, "clean").total > 0
