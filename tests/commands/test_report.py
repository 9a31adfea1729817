import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from conftest import Toy, toy_table
from sklearn.linear_model import LinearRegression
from sklearn.metrics import confusion_matrix, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.tree import DecisionTreeRegressor

import harness
from harness import InputError, Model
from harness.commands.report import portrait
from harness.commands.report.bins import cut
from harness.commands.report.blocks import short
from harness.commands.report.plots import Axis
from harness.project.store import Store
from harness.project.workspace import find_competition
from harness.training.predictions import Predictions

PLUGIN = """
@hookimpl
def harness_features(competition):
    return [Derive("gap", lambda rows: (rows.noise - 1).abs())]
"""


def report_of(toy, run=None, **options):
    return harness.report("toy", run, workspace=toy.workspace, **options)


def store_of(toy):
    return Store(find_competition("toy", toy.workspace))


def texts(sheet):
    """A sheet's cells as text, by each row's first."""
    rows = [[getattr(cell, "text", cell) for cell in row] for row in sheet.rows]
    return {first: rest for first, *rest in rows}


def value(text):
    return float(re.sub(r"[,%]| times", "", text))


def folds_of(toy):
    harness.export("toy", toy.workspace / "exported", workspace=toy.workspace)
    return pd.read_csv(toy.workspace / "exported" / "folds.csv").fold


def noisy_table(rows=400):
    table, signal = toy_table(rows)
    return table.assign(noise=np.random.default_rng(1).normal(size=rows)), signal


@pytest.fixture(scope="module")
def binary(tmp_path_factory):
    table, signal = noisy_table()
    toy = Toy(tmp_path_factory.mktemp("binary"))
    toy.create(table.assign(y=np.where(signal > 0, "yes", "no")), 100, models=["linear", "tree"]).plugin(
        PLUGIN
    )
    run = toy.run()
    return toy, run, report_of(toy)


@pytest.fixture
def copy(binary, tmp_path):
    """The same workspace, to damage."""
    shutil.copytree(binary[0].workspace, tmp_path, dirs_exist_ok=True)
    return Toy(tmp_path)


def test_the_verdict_gives_the_score_its_uncertainty_and_the_gain(binary):
    toy, run, report = binary
    score, error, gain = (value(figure.value.lstrip("± ")) for figure in report.verdict.figures)
    assert error == pytest.approx(run.cv_spread / 5**0.5, rel=0.06)
    assert (score, gain) == pytest.approx((run.cv_score, run.cv_score - 0.5), abs=error / 10)
    assert "better than predicting a constant" in report.verdict.summary
    assert report.path == toy.workspace / "submissions" / "toy" / f"{run.run}.html"
    assert report.verdict.summary in report.path.read_text(encoding="utf-8")
    assert [note for section in report.sections for note in section.notes] == []


def test_every_column_is_profiled_and_the_most_telling_come_first(binary):
    toy, _, report = binary
    profile = texts(report.data.blocks["Columns"])
    assert list(profile) == ["id", "a", "b", "colour", "noise", "gap"]
    assert profile["gap"][0] == "number, derived"
    assert list(report.data.blocks)[:2] == ["y by a", "y by b"]
    for colour, (share, rows) in texts(report.data.blocks["y by colour"]).items():
        labels = toy.train.y[toy.train.colour == colour]
        assert (value(share), int(rows)) == (round(100 * (labels == "yes").mean()), len(labels))
    assert "They look alike" in report.data.blocks["Train against test"].caption


def test_errors_are_those_of_the_out_of_fold_predictions(binary):
    toy, run, report = binary
    probability = Predictions.load(store_of(toy).trials, run.keys["ensemble"]).mean_oof[:, 0]
    truth, blocks = (toy.train.y == "yes").to_numpy(), report.errors.blocks
    counts = [list(map(int, row)) for row in texts(blocks["Confusion counts"]).values()]
    assert counts == confusion_matrix(truth, probability > 0.5).tolist()
    assert blocks["ROC"].series[1].label == f"y = yes: AUC {roc_auc_score(truth, probability):.3f}"
    assert np.mean(blocks["Calibration"].series[1].y) == pytest.approx(truth.mean(), abs=0.02)
    assert list(texts(blocks["Worst rows"])) == list(map(str, np.argsort(-abs(truth - probability))[:10]))


def test_models_are_described_by_column_name(binary):
    _, run, report = binary
    blocks = report.models.blocks
    assert value(texts(blocks["Scores"])["tree"][1]) == pytest.approx(run.models[1].cv_score, abs=1e-5)
    rises = {
        name: value(rise) for name, (rise,) in texts(blocks["Permutation importance of the ensemble"]).items()
    }
    assert rises["a"] > rises["b"] > 10 > abs(rises["noise"])
    assert next(iter(texts(blocks["tree: importances"]))) == "a"
    coefficients = {name: value(text) for name, (text,) in texts(blocks["linear: coefficients"]).items()}
    assert coefficients["a"] > 0 > coefficients["b"]
    assert {"(intercept)", "colour=red"} <= set(coefficients)
    assert blocks["tree: the tree"].text.startswith("a ≤ ")
    own, other = next(iter(texts(blocks["How their errors correlate"]).values()))
    assert float(own) == 1 > float(other) > 0.3


def test_each_part_shows_in_a_notebook(binary):
    report = binary[2]
    assert "Confusion counts" in report._repr_html_()
    assert "Confusion counts" in report.errors._repr_html_()
    assert "Confusion counts" not in report.data._repr_html_()
    assert report.verdict.summary in report.verdict._repr_html_()


def test_a_report_describes_the_run_as_it_was(binary, copy):
    copy.plugin("raise RuntimeError('edited')")
    shutil.rmtree(copy.data)
    stored = sorted(store_of(copy).root.rglob("*"))
    assert report_of(copy).path.read_bytes() == binary[2].path.read_bytes()
    assert sorted(store_of(copy).root.rglob("*")) == stored


@pytest.mark.parametrize(
    ("gone", "kept", "left_out"),
    [
        (["cache/models"], {"Columns", "Worst slices", "ROC"}, "what linear learned"),
        (["cache/datasets"], {"linear: coefficients", "Worst rows", "The target"}, "permutation importance"),
        (["cache"], {"Confusion counts", "How their errors correlate"}, "the columns' profile"),
        (["trials"], {"Columns", "Scores"}, "the worst rows"),
        (["cache", "trials", "plans"], {"Scores", "Runs"}, "distribution"),
    ],
)
def test_what_was_cleaned_is_left_out_and_named(copy, gone, kept, left_out):
    for folder in gone:
        shutil.rmtree(store_of(copy).root / folder)
    sections = report_of(copy).sections
    assert kept <= {title for section in sections for title in section.blocks}
    assert any(left_out in note for section in sections for note in section.notes)


def test_a_blend_is_reported_through_its_runs_own_features(toy):
    table, _ = noisy_table()
    toy.create(table.assign(y=abs(table.noise - 1) + table.a * table.b), metric="rmse").plugin(PLUGIN)
    toy.run()
    toy.plugin(PLUGIN.replace("(rows.noise - 1).abs()", "rows.a * rows.b"))
    toy.run()
    harness.blend("toy", workspace=toy.workspace)
    rises = texts(report_of(toy).models.blocks["Permutation importance of the ensemble"])
    assert min(value(rises[name][0]) for name in ("a", "b", "noise")) > 20 > value(rises["colour"][0])


def test_imported_predictions_have_no_model_to_open(toy):
    table, signal = toy_table()
    toy.create(table.assign(y=signal), metric="rmse").run()
    mate = pd.DataFrame({"id": table.id, "y": signal + np.random.default_rng(1).normal(0, 0.5, len(table))})
    files = toy.workspace / "oof.csv", toy.workspace / "test.csv"
    mate.assign(fold=folds_of(toy))[:-60].to_csv(files[0], index=False)
    mate[-60:].to_csv(files[1], index=False)
    harness.import_predictions("toy", "mate", *files, workspace=toy.workspace)
    harness.blend("toy", workspace=toy.workspace)
    models = report_of(toy).models
    assert {"How their errors correlate", "linear: coefficients"} <= set(models.blocks)
    assert "Left out: permutation importance. 'mate' has predictions but no stored model." in models.notes
    assert any("what mate learned" in note for note in models.notes)


def test_history_sets_each_runs_score_against_the_leaderboard(binary, copy):
    store, first = store_of(copy), store_of(copy).load_run()
    store.save_run(replace(first, run="later", cv_score=0.75, created="2999-01-01T00:00:00+00:00"))
    store.save_run(replace(first, run="other", metric="f1", created="2999-01-02T00:00:00+00:00"))
    upload = {"slug": "toy", "date": "2999-01-03T00:00:00+00:00", "status": "complete"}
    entries = [
        upload | {"run": first.run, "public_score": 0.9},
        upload | {"run": "later", "public_score": 0.7},
    ]
    (store.folder.submissions / "ledger.json").write_text(json.dumps({"format": 1, "entries": entries}))
    report = report_of(copy, first.run[:5])
    blocks = report.history.blocks
    assert list(blocks["CV score over time"].series[0].y) == [first.cv_score, 0.75]
    (public,) = blocks["CV against the leaderboard"].series
    assert (list(public.x), list(public.y)) == ([first.cv_score, 0.75], [0.9, 0.7])
    assert [row[0] for row in texts(blocks["Runs"]).values()] == ["other", "later", first.run]
    assert report.verdict.figures[-1].label == "Public leaderboard"


def test_the_command_writes_where_it_is_told_and_replaces_no_data(binary, copy):
    done = copy.cli("report", "toy", binary[1].run, "--out", "pages/toy.html")
    assert (done.returncode, done.stderr) == (0, "")
    assert binary[2].verdict.summary in done.stdout
    assert (copy.workspace / "pages" / "toy.html").read_bytes() == binary[2].path.read_bytes()
    for out in (copy.data / "train.csv", copy.data):
        with pytest.raises(InputError, match=r"not a page|is a folder|one of the data files"):
            report_of(copy, out=out)
    with pytest.raises(InputError, match="0 runs of toy match"):
        report_of(copy, "nothing")


def test_a_shifted_column_and_a_hard_slice_are_found_in_a_stated_sample(toy, monkeypatch):
    table, signal = noisy_table(1500)
    table["y"] = signal + 3 * table.pop("noise") * (table.colour == "blue")
    table.loc[1000:, "b"] += 2
    toy.create(table, 500, metric="rmse").run()
    monkeypatch.setattr(portrait, "MAX_ROWS", 400)
    report = report_of(toy)
    assert "a random 400 of the 1,000 training rows" in report.data.blocks["Columns"].caption
    assert next(iter(texts(report.data.blocks["Train against test"]))) == "b"
    assert report.errors.blocks["Worst slices"].rows[0][:2] == ["colour", "blue"]
    assert "most of all in 'b'" in report.verdict.advice[0]
    assert "'colour' is blue" in report.verdict.advice[1]
    residuals = report.errors.blocks["Residuals"].series[1]
    assert residuals.x + residuals.y == pytest.approx(toy.train.y.to_numpy())


def test_a_pipelines_coefficients_and_a_trees_levels_are_named(toy):
    table, _ = toy_table()
    toy.create(table.assign(y=5 + 3 * table.a * table.b + 20 * (table.colour == "blue")), metric="rmse")
    products = make_pipeline(PolynomialFeatures(include_bias=False), LinearRegression())
    models = [
        Model("products", products, "raw", features=["a", "b", "blue"]),
        Model("stump", DecisionTreeRegressor(max_depth=1), "trees", features=["colour"]),
    ]
    blue = harness.Derive("blue", lambda rows: rows.colour == "blue")
    toy.run(add=[blue, *models], models=["products", "stump"])
    blocks = report_of(toy).models.blocks
    coefficients = texts(blocks["products: coefficients"])
    assert (coefficients["(intercept)"], coefficients["a b"]) == (["5"], ["3"])
    assert re.fullmatch(
        r"colour is blue → 2\d.*\ncolour is green, red → [45].*", blocks["stump: the tree"].text
    )


def test_failed_models_are_named_once_with_their_cause(toy):
    failing = [Model(name, LinearRegression(fit_intercept="no")) for name in ("first", "second")]
    toy.create(models=["linear", "first", "second"]).run(add=failing)
    (note,) = report_of(toy).models.notes
    assert note.startswith("first and second failed: ") and "fit_intercept" in note


def test_permutation_importance_credits_nothing_to_memorising(toy):
    table, _ = noisy_table(600)
    toy.create(table.assign(y=table.pop("noise")), metric="rmse")
    toy.run(add=[Model("memory", DecisionTreeRegressor(min_samples_leaf=2), "trees")], models=["memory"])
    rises = texts(report_of(toy).models.blocks["Permutation importance of the ensemble"])
    assert max(value(rise) for (rise,) in rises.values()) < 25


@pytest.mark.parametrize(
    ("settings", "titles"),
    [
        ({"metric": "qwk", "target": "grade"}, {"Confusion counts", "Residuals"}),
        ({"metric": "auc", "target": ["up", "far"]}, {"Confusion counts: far", "ROC"}),
        ({"metric": "map@3", "target": "many", "cv": {"holdout": 0.3}}, {"Confusion counts", "Calibration"}),
        ({"metric": "mae", "cv": {"time": "noise"}, "ensemble": {"method": "stack"}}, {"Residuals"}),
        ({"metric": "f1", "target": "up", "cv": {"repeats": 2}, "test_rows": 0}, {"ROC"}),
    ],
)
def test_every_kind_of_task_and_plan_gets_a_whole_report(toy, settings, titles):
    table, signal = noisy_table()
    targets = {"y": signal, "up": signal > 0, "far": abs(table.b) > 1}
    targets |= {"grade": pd.qcut(signal, 4, labels=False), "many": pd.qcut(signal, 14, labels=False)}
    table = table.assign(**{name: targets[name] for name in np.ravel(settings.get("target", "y"))})
    toy.create(table.assign(empty=np.nan, same="x"), **settings)
    toy.run(add=[harness.Derive("rank", lambda rows: rows.a.rank(), whole_table=True)])
    report = report_of(toy)
    assert titles | {"Worst rows"} <= set(report.errors.blocks)
    assert "rank" in texts(report.models.blocks["Permutation importance of the ensemble"])
    assert report.models.notes == report.errors.notes == []
    assert not re.search(r"\bnan\b", report.path.read_text(encoding="utf-8"))


def test_a_common_value_gets_a_range_of_its_own():
    bins = cut(pd.Series([0.0] * 60 + list(range(1, 41)) + [np.nan]))
    assert (bins.labels[0], bins.counts[0], bins.labels[-1], bins.counts[-1]) == ("0", 60, "(blank)", 1)
    assert bins.labels[-2].endswith(" to 40")


def test_numbers_are_short_and_ticks_are_round():
    spelt = [short(each) for each in (0.012345, -0.0, 999.7, 2008, 163_000.4, 1e-9, 3e20)]
    assert spelt == ["0.0123", "0", "1000", "2008", "163,000", "1e-09", "3e+20"]
    assert [label for _, label in Axis("", 0, 1).ticks] == ["0", "0.2", "0.4", "0.6", "0.8", "1"]
    assert [label for _, label in Axis.over("", [0, 450_000]).ticks][:3] == ["0", "100k", "200k"]
    assert Axis.over("", [7, 7]).place([7]) == pytest.approx(50)
