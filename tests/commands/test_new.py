import json
import re
import tomllib

import numpy as np
import pandas as pd
import pytest
from conftest import SHARED, needs_shared, submitted, toy_table
from kaggle_stand_in import SLUG, serving, zipped

import harness
from harness import InputError
from harness.commands.new import placing
from harness.commands.new.writing import parse_settings
from harness.project.config import load_config


def labelled(rows=200):
    table, signal = toy_table(rows)
    return table.assign(y=(signal > 0).astype(int))


@pytest.fixture
def files(tmp_path_factory):
    """Writes a table's last rows as the test file, without the columns `hidden`."""

    def write(table=None, hidden=("y",), sample=None, is_test=None, **keywords):
        table, folder = labelled() if table is None else table, tmp_path_factory.mktemp("files")
        is_test = np.arange(len(table)) >= len(table) - 40 if is_test is None else is_test
        table[~is_test].to_csv(folder / "train.csv", index=False, **keywords)
        table[is_test].drop(columns=list(hidden)).to_csv(folder / "test.csv", index=False, **keywords)
        if sample:
            table[is_test].iloc[:, :1].assign(**sample).to_csv(folder / "sample_submission.csv", index=False)
        return folder

    return write


def new(toy, **options):
    return harness.new("toy", workspace=toy.workspace, **options)


def written(toy):
    return tomllib.loads((toy.folder / "competition.toml").read_text())


def test_from_the_command_line_to_a_submission(toy, files):
    source = files(labelled().assign(z=lambda table: 1 - table.y), hidden=["y", "z"])
    done = toy.cli("new", "toy", "--data", source, "--target", "Y", "z", "--metric", "ROC AUC", "--json")
    assert json.loads(done.stdout)["settings"] == written(toy)
    assert written(toy) == {"id": "id", "target": ["y", "z"], "metric": "auc"}
    assert (toy.data / "train.csv").read_bytes() == (source / "train.csv").read_bytes()
    (parsed,) = toy.workspace.glob(".harness/**/dataset.json")
    run = toy.run(models=["linear"])
    assert run.cv_score > 0.9 and list(submitted(run)) == ["id", "y", "z"]
    assert run.keys["dataset"] == parsed.parent.name


@pytest.mark.parametrize("columns", [["p", "q", "r"], ["kind_p", "kind_q", "kind_r"]])
def test_a_column_per_class_gives_the_target_and_the_metric(toy, files, columns):
    table = labelled().assign(kind=np.resize(["p", "q", "r"], 200))
    new(toy, data=files(table, hidden=["y", "kind"], sample=dict.fromkeys(columns, 0.3)))
    assert (written(toy)["target"], written(toy)["metric"]) == ("kind", "log_loss")


def test_a_sample_names_a_target_that_the_test_file_has_blank(toy, files):
    table = labelled()
    table["y"] = table.y.astype("Int64").mask(table.id >= 160)
    new(toy, data=files(table, hidden=[], sample={"y": 0}), metric="accuracy")
    assert written(toy)["target"] == "y"


def test_a_repeating_column_is_no_id(toy, files):
    created = new(toy, data=files(labelled().assign(id=lambda table: table.id % 7)), metric="auc")
    assert "id" not in written(toy) and "--id" in created.table().to_string()


def test_a_sample_that_does_not_suit_the_metric_is_pointed_out(toy, files):
    created = new(toy, data=files(sample={"y": 0.5}), metric="accuracy")
    assert any(note.startswith("Check the metric") for note in created.notes)


@pytest.mark.parametrize(
    ("hidden", "options", "message"),
    [
        (["y"], {}, "--metric.*accuracy or f1"),
        (["y", "b"], {"metric": "auc"}, "lacks b, y.*--target"),
        (["y"], {"metric": "acu"}, "Did you mean 'auc'"),
        (["y"], {"metric": "auc", "target": "colur"}, "--target.*Did you mean 'colour'"),
        (["y"], {"metric": "auc", "id": "colour"}, r"files\d+.train.csv: the id 'colour' repeats"),
        (["colour"], {"metric": "rmse"}, "rmse needs numbers"),
        (["y"], {"metric": "auc", "settings": {"encodng": "x"}}, "Did you mean 'encoding'"),
        (["y"], {"metric": "auc", "data": "nowhere"}, "nowhere does not exist"),
        (["y"], {"metric": "auc", "data": None}, "--data or --kaggle"),
    ],
)
def test_a_refusal_names_the_fix_and_leaves_nothing(toy, files, hidden, options, message):
    with pytest.raises(InputError, match=message):
        new(toy, **{"data": files(hidden=hidden)} | options)
    assert not list(toy.workspace.iterdir())


def test_a_folder_is_never_overwritten(toy, files):
    toy.create()
    before = {file: file.read_bytes() for file in toy.workspace.rglob("*.*")}
    for data in (files(), None):
        with pytest.raises(InputError, match="exists already"):
            new(toy, data=data, metric="accuracy")
    assert {file: file.read_bytes() for file in toy.workspace.rglob("*.*")} == before


def test_a_folder_with_only_data_is_completed(toy):
    (toy.create().folder / "competition.toml").unlink()
    new(toy, metric="auc")
    assert toy.run(models=["linear"]).cv_score > 0.9


def test_the_data_may_come_later(toy, files):
    new(toy, target="y", id="id", metric="auc")
    assert toy.run(data=files(), models=["linear"]).cv_score > 0.9


def test_a_zip_is_unpacked(toy, files):
    source = files(sample={"y": 0.5})
    (source / "all.zip").write_bytes(
        zipped({f"cup/{file.name}": file.read_bytes() for file in source.iterdir()})
    )
    new(toy, data=source / "all.zip", metric="auc")
    assert {file.name for file in toy.data.iterdir()} == {"train.csv", "test.csv", "sample_submission.csv"}


def test_one_large_file_is_linked_whatever_its_name(toy, files, monkeypatch):
    monkeypatch.setattr(placing, "LINK_ABOVE_BYTES", 100)
    source = files()
    file = (source / "train.csv").rename(source / "blood test.csv")
    new(toy, data=file, target="y", metric="auc")
    assert [link.readlink() for link in toy.data.iterdir()] == [file]
    assert toy.run(models=["linear"]).holdout_score > 0.9


def test_a_setting_that_the_files_need_can_be_given(toy, files):
    source = files(labelled().replace({"red": "rosé"}), encoding="cp1252")
    with pytest.raises(InputError, match=r"encoding.*--set KEY=VALUE"):
        new(toy, data=source, metric="auc")
    settings = parse_settings(["encoding=cp1252", "cv.folds=3", "cv.seed = 1", 'drop=["b"]'])
    new(toy, data=source, metric="auc", settings=settings)
    assert (
        written(toy).items() >= {"encoding": "cp1252", "cv": {"folds": 3, "seed": 1}, "drop": ["b"]}.items()
    )


def test_odd_column_names_stay_text_in_the_settings_and_the_plugin(toy, files):
    odd = {"id": "i'd\\", "a": 'a"""\nraise SystemExit', "colour": "{c} é\\n", "y": 'y"\nmetric = "rmse'}
    table = labelled().assign(when=pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(200) * 6, "h"))
    source = files(
        table.rename(columns=odd | {"when": "it's\n#"}), [odd["y"]], is_test=table.id // 4 % 4 == 1
    )
    new(toy, data=source, id=odd["id"], metric="auc")
    assert (written(toy)["id"], written(toy)["target"], written(toy)["metric"]) == (
        odd["id"],
        odd["y"],
        "auc",
    )
    plugin = toy.folder / "plugin.py"
    plugin.write_text(re.sub(r"(?m)^( +)# (?=\w+\()", r"\1", plugin.read_text()))
    tried = harness.check("toy", workspace=toy.workspace).passed
    examples = {"feature my_product", "feature my_mean", "feature my_initial", "model my_linear"}
    assert examples < set(tried) and tried["folds"].endswith("grouped by the day of it's\n#")


ROWS = np.arange(1200)
HOURS = pd.Timestamp("2021-01-01") + pd.to_timedelta(ROWS * 6, "h")
AT_RANDOM = np.random.default_rng(0).random(1200) < 0.25


@pytest.mark.parametrize(
    ("columns", "is_test", "expected"),
    [
        ({"when": HOURS}, ROWS >= 900, {"time": "when"}),
        ({"year": 2001 + ROWS // 100}, ROWS >= 900, {"time": "year"}),
        ({"when": HOURS}, HOURS.day_of_year % 4 == 0, {"group": "when", "unit": "day"}),
        ({"when": HOURS}, HOURS.day >= 20, {"group": "when", "unit": "week"}),
        ({"income": ROWS // 12 * 7, "who": [f"p{row // 6}" for row in ROWS]}, ROWS >= 900, {"group": "who"}),
        ({"when": HOURS, "shop_id": ROWS // 6, "name": [f"n{row}" for row in ROWS]}, AT_RANDOM, {}),
        ({"serial": ROWS}, ROWS >= 900, {}),
    ],
)
def test_folds_follow_how_the_test_rows_were_set_apart(toy, files, columns, is_test, expected):
    created = new(toy, data=files(labelled(1200).assign(**columns), is_test=is_test), metric="auc")
    cv = written(toy).get("cv", {})
    assert {key: cv[key] for key in cv.keys() - {"series", "folds"}} == expected  # a forecast adds these
    assert any(what == "folds" for what, _, _ in created.decisions) == bool(expected)
    folds = harness.check("toy", workspace=toy.workspace).passed["folds"]
    assert all(name in folds for name in expected.values())


@pytest.fixture
def kaggle(tmp_path_factory, monkeypatch, files):
    with serving(tmp_path_factory.mktemp("home"), monkeypatch) as server:
        server.archive = zipped({file.name: file.read_bytes() for file in files(sample={"y": 0.5}).iterdir()})
        yield server


def test_lines_added_at_the_end_of_a_new_configuration_take_effect(toy, files):
    new(toy, data=files(labelled()), metric="auc")
    with (toy.folder / "competition.toml").open("a") as file:
        file.write('drop = ["b"]\n[cv]\nfolds = 3\n')
    config = load_config(toy.folder / "competition.toml")
    assert (config.drop, config.cv.folds) == (["b"], 3)


def test_kaggle_supplies_the_data_and_the_metric(toy, kaggle):
    new(toy, kaggle=SLUG)
    assert written(toy) == {"kaggle": SLUG, "id": "id", "target": "y", "metric": "auc"}
    assert toy.run(models=["linear"]).data == "kaggle"


def test_an_unknown_kaggle_metric_asks_for_one_and_keeps_the_download(toy, kaggle):
    kaggle.competition["evaluationMetric"] = "Cup Score"
    with pytest.raises(InputError, match=r"'Cup Score'.*--metric"):
        new(toy, kaggle=SLUG)
    assert not toy.folder.exists()
    new(toy, kaggle=SLUG, metric="log_loss")
    assert kaggle.calls.count("GetArchive") == 1 and (toy.data / "train.csv").exists()


@needs_shared
@pytest.mark.parametrize(
    ("name", "metric", "to_beat", "cv"),
    [
        ("spaceship-titanic", "accuracy", 0.77, {"group": "PassengerId", "unit": "prefix"}),
        ("bike-sharing-demand", "rmsle", 1.1, {"group": "datetime", "unit": "week"}),
        ("playground-series-s3e26", "log_loss", 0.55, {}),
        ("playground-series-s4e3", "auc", 0.82, {}),
        ("playground-series-s3e5", "qwk", 0.45, {}),
        ("nlp-getting-started", "f1", 0.72, {}),
    ],
)
def test_real_competitions_need_no_edit(toy, name, metric, to_beat, cv):
    new(toy, data=SHARED / "data" / name, metric=metric)
    assert written(toy).get("cv", {}) == cv
    run = toy.run(models=["linear"])
    worst_first = sorted([run.cv_score, to_beat, run.constant_score], reverse=not run.greater_is_better)
    assert worst_first == [run.constant_score, to_beat, run.cv_score]
    sample, ours = pd.read_csv(next(toy.data.glob("sample*")), dtype=str), submitted(run, dtype=str)
    assert list(ours) == list(sample) and ours.iloc[:, 0].equals(sample.iloc[:, 0])
    assert "valid" in harness.check("toy", run.submission, workspace=toy.workspace).title
