"""Exporting predictions, and importing a team-mate's."""

import numpy as np
import pandas as pd
import pytest
from conftest import Toy, submitted, toy_table
from sklearn.linear_model import LinearRegression
from sklearn.metrics import root_mean_squared_log_error

import harness
from harness import InputError

TABLE, SIGNAL = toy_table()
PRICES = 100 * np.exp(SIGNAL / 3)
GRADES = np.digitize(SIGNAL, [-1, 1])


def export(toy, folder="out", **options):
    return harness.export("toy", toy.workspace / folder, workspace=toy.workspace, **options).files


def take_in(toy, oof, test, name="mate"):
    for part, table in (("oof", oof), ("test", test)):
        table.to_csv(toy.workspace / f"{part}.csv", index=False)
    files = toy.workspace / "oof.csv", toy.workspace / "test.csv"
    return harness.import_predictions("toy", name, *files, workspace=toy.workspace)


@pytest.mark.parametrize(
    ("targets", "settings", "file_format", "columns"),
    [
        ({"y": np.where(SIGNAL > 0, "no", "ja")}, {"positive": "ja"}, "csv", ["fold", "y_ja"]),
        ({"y": GRADES * 5}, {"metric": "log_loss"}, "parquet", ["fold", "y_0", "y_5", "y_10"]),
        ({"y": GRADES + 3}, {"metric": "qwk"}, "csv", ["fold", "y"]),
        (
            {"y": PRICES},
            {"metric": "rmsle", "cv": {"repeats": 2}},
            "csv",
            ["fold_repeat_0", "fold_repeat_1", "y"],
        ),
        (
            {"y": SIGNAL, "fold": PRICES},
            {"metric": "mae", "cv": {"holdout": 0.3}},
            "parquet",
            ["_fold", "y", "fold"],
        ),
    ],
)
def test_a_round_trip_changes_nothing(toy, targets, settings, file_format, columns):
    table = TABLE.assign(id=[f"{row:04}" for row in TABLE.id], **targets)
    run = toy.create(table, target=list(targets), **settings).run()
    files = export(toy, model="linear", format=file_format)
    assert list(getattr(pd, f"read_{file_format}")(files["oof"])) == ["id", *columns]
    imported = harness.import_predictions("toy", "mate", files["oof"], files["test"], workspace=toy.workspace)
    assert imported.cv_score == pytest.approx(run.models[0].cv_score)
    blend = harness.blend("toy", without="linear", workspace=toy.workspace)
    pd.testing.assert_frame_equal(submitted(blend), submitted(run))


def test_a_team_mate_joins_the_blend_from_the_forward_folds_alone(toy):
    table = TABLE.assign(day=TABLE.id // 10, y=PRICES * np.exp(TABLE.a * TABLE.b))
    run = toy.create(table, metric="rmsle", cv={"time": "day", "gap": 1}).run()
    files = export(toy)
    ours = pd.read_csv(files["oof"])
    assert root_mean_squared_log_error(table.y[ours.id], ours.y) == pytest.approx(run.cv_score)
    folds, rows = pd.read_csv(files["folds"]), table[["a", "b"]].assign(product=table.a * table.b)
    oof = folds[["id", "fold"]].assign(y=np.nan)
    for fold in range(5):
        fit, held = folds.id[folds[f"trains_{fold}"] == 1], folds.id[folds.fold == fold]
        assert table.day[fit].max() + 1 < table.day[held].min()
        model = LinearRegression().fit(rows.loc[fit], np.log1p(table.y[fit]))
        oof.loc[held, "y"] = np.expm1(model.predict(rows.loc[held]))
    test = toy.answers[["id"]].assign(y=np.expm1(model.predict(rows.loc[toy.answers.id])))
    take_in(toy, oof[::-1], test[::-1])
    harness.clean("toy", workspace=toy.workspace)
    blend = harness.blend("toy", workspace=toy.workspace)
    assert blend.cv_score < run.cv_score / 2
    assert root_mean_squared_log_error(toy.answers.y, submitted(blend).y) < run.cv_score / 2
    with pytest.raises(InputError, match="'mate' has predictions but no stored model"):
        harness.predict("toy", toy.data / "test.csv", workspace=toy.workspace)
    harness.clean("toy", imports="mate", workspace=toy.workspace)
    assert [model.name for model in harness.blend("toy", workspace=toy.workspace).models] == ["linear"]


def test_a_submission_serves_as_the_test_file_and_a_name_is_replaced(toy):
    run = toy.create(sample={"y": 0.5}).run()
    oof = pd.read_csv(export(toy)["oof"])
    assert "does not beat the constant" in take_in(toy, oof.assign(y_1=1 - oof.y_1), submitted(run)).notes[0]
    with pytest.raises(InputError, match="labels where probabilities belong"):
        take_in(toy, oof, submitted(run).round())
    take_in(toy, oof, submitted(run))
    scores = [model.cv_score for model in harness.blend("toy", workspace=toy.workspace).models]
    assert scores == pytest.approx([run.cv_score] * 2)
    with pytest.raises(InputError, match="exists already"):
        export(toy)


@pytest.fixture(scope="module")
def priced(tmp_path_factory):
    toy = Toy(tmp_path_factory.mktemp("priced")).create(TABLE.assign(y=PRICES), metric="rmsle")
    toy.run()
    files = export(toy)
    return toy, pd.read_csv(files["oof"]), pd.read_csv(files["test"])


@pytest.mark.parametrize(
    ("spoil", "fault"),
    [
        (lambda oof, test: (oof[1:], test), "oof.csv.*lacks ids"),
        (lambda oof, test: (oof, test.assign(id=test.id + 1)), "test.csv.*lacks ids"),
        (lambda oof, test: (pd.concat([oof, oof[:1]]), test), "repeats the id 0"),
        (lambda oof, test: (oof.assign(fold=oof.id % 5), test), "other folds"),
        (lambda oof, test: (oof.drop(columns="fold"), test), "no column 'fold'"),
        (lambda oof, test: (oof.rename(columns={"y": "guess"}), test), "predictions in 'y'"),
        (lambda oof, test: (oof.assign(y=oof.y.mask(oof.id == 7)), test), "blank at id 7"),
        (lambda oof, test: (oof.assign(y=PRICES), test), "true values"),
        (lambda oof, test: (oof.assign(y=np.log1p(oof.y)), test.assign(y=np.log1p(test.y))), "logarithms"),
        (lambda oof, test: (oof, test.assign(y=np.log1p(test.y))), "different scales"),
    ],
)
def test_predictions_that_do_not_fit_are_refused(priced, spoil, fault):
    toy, oof, test = priced
    with pytest.raises(InputError, match=fault):
        take_in(toy, *spoil(oof, test))
    assert harness.runs("toy", workspace=toy.workspace).imports == []
