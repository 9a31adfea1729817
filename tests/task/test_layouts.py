"""Competitions as they are shipped, from `new` to a submission in the sample's form."""

import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import harness
from harness import InputError
from harness.kaggle.checking import checked
from harness.project.workspace import find_competition

QUICK = {"models": ["linear"], "cv": {"folds": 2}}


@pytest.fixture
def rows():
    """Shops by weeks, shuffled. `y` follows `x`, and the last quarter is to be predicted."""
    random = np.random.default_rng(0)
    shop, week = np.divmod(random.permutation(160), 20)
    x = random.normal(size=160).round(3)
    day = (pd.Timestamp("2021-01-04") + pd.to_timedelta(week * 7, "D")).strftime("%Y-%m-%d")
    table = pd.DataFrame({"id": np.arange(160) * 3 + 500, "shop": shop + 1, "day": day, "x": x})
    return table.assign(y=(x > 0).astype(int))


def shipped(toy, metric="auc", header=True, options=None, **tables):
    """Creates and runs the competition. Returns its settings and its submission, in the sample's form."""
    source = toy.workspace / "download"
    source.mkdir()
    for stem, table in tables.items():
        table.to_csv(source / f"{stem}.csv", index=False, header=header or stem != "sample_submission")
    options = {"settings": QUICK} | (options or {})
    harness.new("toy", workspace=toy.workspace, data=source, metric=metric, **options)
    if "sample_submission" in tables:  # before any run, `submit` has only the sample to go by
        checked(find_competition("toy", toy.workspace), source / "sample_submission.csv")
    run = toy.run()
    assert "valid" in harness.check("toy", run.submission, workspace=toy.workspace).title
    checked(find_competition("toy", toy.workspace), None)
    ours = pd.read_csv(run.submission, header=0 if header else None)
    if "sample_submission" in tables:
        sample = (source / "sample_submission.csv").read_text().splitlines()
        written = Path(run.submission).read_text().splitlines()
        assert len(written) == len(sample) and (not header or written[0] == sample[0])
    return tomllib.loads((toy.folder / "competition.toml").read_text()), ours


def predicted(toy, table, **keywords):
    table.to_csv(toy.workspace / "rows.csv", index=False)
    return harness.predict("toy", toy.workspace / "rows.csv", workspace=toy.workspace, **keywords)


def follows(probabilities, truth):
    return np.mean((np.asarray(probabilities) > 0.5) == np.asarray(truth)) > 0.85


def halves(rows, *dropped):
    rows = rows.drop(columns=list(dropped))
    return {"train": rows[:120], "test": rows[120:].drop(columns="y")}


def test_an_id_of_two_columns(toy, rows):
    asked = rows[120:][::-1]
    settings, ours = shipped(
        toy, **halves(rows, "id"), sample_submission=asked[["day", "shop"]].assign(y=0.5)
    )
    assert settings["id"] == ["day", "shop"] and follows(ours.y, asked.y)
    assert ours[["day", "shop"]].equals(asked[["day", "shop"]].reset_index(drop=True))
    assert predicted(toy, asked[:1]).iloc[0, :2].tolist() == [asked.day.iloc[0], str(asked.shop.iloc[0])]
    files = harness.export("toy", toy.workspace / "out", workspace=toy.workspace).files
    imported = harness.import_predictions("toy", "mate", files["oof"], files["test"], workspace=toy.workspace)
    assert imported.cv_score > 0.9


@pytest.mark.parametrize("pattern", ["{shop}_{day}", "{day}-{shop}", "s{shop} on {day}"])
def test_an_id_joined_from_columns(toy, rows, pattern):
    asked = rows[120:][::-1]
    ids = [pattern.format(**row) for row in asked.to_dict("records")]
    settings, ours = shipped(toy, **halves(rows, "id"), sample_submission=pd.DataFrame({"Id": ids, "y": 0.5}))
    assert set(settings["id"]) == {"shop", "day"}
    assert ours.Id.tolist() == ids == predicted(toy, asked).Id.tolist() and follows(ours.y, asked.y)


def test_training_rows_may_repeat_an_id_of_columns(toy, rows):
    files = halves(rows, "id")
    files["train"] = pd.concat([files["train"], files["train"][:9].assign(x=lambda table: table.x * 2)])
    _, ours = shipped(toy, **files, sample_submission=rows[120:][["shop", "day"]].assign(y=0.5))
    assert follows(ours.y, rows.y[120:])


def test_an_id_that_only_the_test_file_has(toy, rows):
    files = halves(rows) | {"train": rows[:120].drop(columns="id")}
    settings, ours = shipped(toy, **files, sample_submission=rows[120:][["id"]].assign(y=0.5)[::-1])
    assert settings["id"] == "id" and follows(ours.y, rows.y[120:][::-1])
    assert predicted(toy, rows[:2]).id.tolist() == ["500", "503"]


@pytest.mark.parametrize("names", [("row_id", "Id"), ("", "Id"), ("", "")])
def test_ids_are_matched_by_their_values(toy, rows, names):
    column, in_sample = names
    rows["id"] = [*range(100, 220), *np.random.default_rng(1).permutation(40) + 1]
    sample = pd.DataFrame({in_sample: range(1, 41), "chance": 0.5})
    _, ours = shipped(toy, **halves(rows.rename(columns={"id": column})), sample_submission=sample)
    assert follows(ours.chance, rows[120:].sort_values("id").y)
    (toy.folder / "competition.toml").write_text('target = "y"\nmetric = "auc"\nmodels = ["linear"]\n')
    assert follows(pd.read_csv(toy.run().submission).chance, rows[120:].sort_values("id").y)


def test_a_sample_that_only_counts_the_test_rows(toy, rows):
    sample = pd.DataFrame({"ID": [f"test_{row}" for row in range(40)], "y": 0.5})
    _, ours = shipped(toy, **halves(rows, "id"), sample_submission=sample)
    assert ours.ID.equals(sample.ID) and follows(ours.y, rows.y[120:])
    assert predicted(toy, rows[:2]).ID.tolist() == ["test_0", "test_1"]


def test_ids_that_no_column_has_need_a_word_from_the_user(toy, rows):
    files = halves(rows, "id") | {"sample_submission": rows[120:][["id"]].assign(y=0.5)}
    with pytest.raises(InputError, match=r"'860', which no column of the test file has.*in_order"):
        shipped(toy, **files)
    settings = QUICK | {"submission": {"in_order": True}}
    harness.new(
        "toy", workspace=toy.workspace, data=toy.workspace / "download", metric="auc", settings=settings
    )
    assert follows(pd.read_csv(toy.run().submission).y, rows.y[120:])


@pytest.mark.parametrize("header", [True, False])
def test_a_sample_without_ids(toy, rows, header):
    _, ours = shipped(toy, header=header, **halves(rows), sample_submission=pd.DataFrame({"y": [0] * 40}))
    assert ours.shape == (40, 1) and follows(ours.iloc[:, 0], rows.y[120:])


def test_a_sample_without_a_header(toy, rows):
    asked = rows[120:][::-1]
    _, ours = shipped(toy, header=False, **halves(rows), sample_submission=asked[["id"]].assign(y=0))
    assert ours[0].tolist() == asked.id.tolist() and follows(ours[1], asked.y)
    predicted(toy, asked, out=toy.workspace / "out.csv")
    assert (toy.workspace / "out.csv").read_text().startswith(f"{asked.id.iloc[0]},")


@pytest.mark.parametrize("joined", [True, False])
def test_a_sample_with_a_row_for_each_id_and_target(toy, rows, joined):
    rows = rows.assign(z=1 - rows.y).rename(columns={"y": "car", "z": "home"})
    asked = rows[120:].melt("id", ["home", "car"], var_name="product", value_name="truth")
    keys = (
        pd.DataFrame({"key": asked.id.astype(str) + " X " + asked["product"]})
        if joined
        else asked.iloc[:, :2]
    )
    test = rows[120:].drop(columns=["car", "home"])
    settings, ours = shipped(toy, "log_loss", train=rows[:120], test=test, sample_submission=keys.assign(p=0))
    assert (settings["id"], settings["target"]) == ("id", ["car", "home"])
    assert ours[list(keys)].equals(keys) and follows(ours.p, asked.truth)
    again = predicted(toy, test).astype({name: keys[name].dtype for name in keys})
    assert np.allclose(ours.merge(again, on=list(keys)).p_y, ours.p)


@pytest.mark.parametrize("metric", ["auc", "f1"])
def test_a_label_and_its_probability(toy, rows, metric):
    sample = rows[120:][["id"]].assign(ForAUC=0, ForF1=0)
    _, ours = shipped(toy, metric, **halves(rows), sample_submission=sample)
    assert set(ours.ForF1) == {0, 1} and ours.ForAUC.nunique() > 30
    assert follows(ours.ForF1, rows.y[120:]) and follows(ours.ForAUC, rows.y[120:])


def test_columns_that_do_not_say_which_holds_the_label_are_asked_about(toy, rows):
    with pytest.raises(InputError, match=r'\[submission\] columns = { "one" = "label" }'):
        shipped(toy, **halves(rows), sample_submission=rows[120:][["id"]].assign(one=0, two=0))


@pytest.mark.parametrize("by_id", [True, False])
def test_labels_in_a_file_of_their_own(toy, rows, by_id):
    labels = rows[:120][["id", "y"]][::-1] if by_id else rows[:120][["y"]]
    features = rows.drop(columns="y")
    settings, ours = shipped(
        toy, train_values=features[:120], train_labels=labels, test_values=features[120:]
    )
    assert settings["files"] == {"labels": "train_labels.csv"} and follows(ours.y, rows.y[120:])
    (toy.folder / "competition.toml").write_text('target = "y"\nmetric = "auc"\n')
    with pytest.raises(InputError, match=r'`labels = "train_labels.csv"` under \[files\]'):
        toy.run()


def test_test_rows_that_are_the_unlabelled_rows_of_one_table(toy, rows):
    asked = rows[::4]
    table = rows.assign(y=rows.y.mask(rows.id.isin(asked.id)))
    settings, ours = shipped(toy, data=table, sample_submission=asked[["id"]].assign(y=0.5))
    assert settings["test_rows"] == "unlabelled" and follows(ours.y, asked.y)
    (toy.data / "sample_submission.csv").unlink()
    assert pd.read_csv(toy.run().submission).equals(ours)


@pytest.mark.parametrize("joined", [True, False])
def test_test_rows_that_exist_only_in_the_sample(toy, rows, joined):
    rows = rows.assign(shop="shop_" + rows.shop.astype(str), y=rows.shop * 10 + rows.x)[["shop", "day", "y"]]
    asked = rows[rows.day > "2021-04-25"]
    keys = pd.DataFrame({"id": asked.shop + "_" + asked.day}) if joined else asked[["shop", "day"]]
    options = {"settings": {"models": ["linear"], "cv": {"folds": 2, "auto": False}}}
    settings, ours = shipped(
        toy, "rmse", options=options, train=rows.drop(asked.index), sample_submission=keys.assign(y=0)
    )
    assert (settings["test_rows"], settings["id"]) == ("sample", ["shop", "day"])
    assert np.corrcoef(ours.y, asked.y)[0, 1] > 0.95
    (parsed,) = toy.workspace.glob(".harness/**/datasets/*/test.parquet")
    assert pd.read_parquet(parsed).day.tolist() == pd.to_datetime(asked.day).tolist()


def test_a_sample_does_not_stand_in_for_a_test_file_that_is_only_absent(toy, rows):
    source = toy.workspace / "download"
    source.mkdir()
    rows[:120].to_csv(source / "train.csv", index=False)
    rows[120:][["id", "y"]].to_csv(source / "sample_submission.csv", index=False)
    created = harness.new("toy", workspace=toy.workspace, data=source, metric="auc", target="y")
    assert "test_rows" not in created.settings and "set test_rows" in created.notes[0]


@pytest.mark.parametrize(
    ("column", "value", "chance_of"),
    [
        ("is_fraud", 0.5, "fraud"),
        ("notFraud", 0.5, "legit"),
        ("P(legit)", 0.5, "legit"),
        ("y", 0.19, "fraud"),
    ],
)
def test_the_sample_says_which_class_is_positive(toy, rows, column, value, chance_of):
    rows["y"] = np.where(rows.x > rows.x[:120].quantile(0.81), "fraud", "legit")
    _, ours = shipped(toy, **halves(rows), sample_submission=rows[120:][["id"]].assign(**{column: value}))
    assert np.corrcoef(ours[column], rows.y[120:] == chance_of)[0, 1] > 0.5


@pytest.mark.parametrize(("metric", "asks"), [("auc", True), ("f1", True), ("accuracy", False)])
def test_the_positive_class_is_asked_for_where_it_matters(toy, rows, metric, asks):
    toy.create(rows.assign(y=np.where(rows.x > 0, "cat", "dog")), metric=metric)
    if asks:
        with pytest.raises(InputError, match=r"'cat' or 'dog'.*`positive`"):
            toy.run()
        toy.configure(positive="cat")
    assert toy.run().cv_score > 0.85


def test_spellings_of_a_label_are_one_class(toy, rows):
    rows["y"] = np.where(rows.x > 0, "High", "Low") + np.where(rows.index % 3, "", ".")
    toy.create(rows, metric="accuracy", files={"extra": ["more.csv"]})
    rows[:50].assign(x=rows.x * 2, y=rows.y.str.lower()).to_csv(toy.data / "more.csv", index=False)
    run = toy.run()
    assert run.cv_score > 0.85 and set(pd.read_csv(run.submission).y) == {"High", "Low"}
    toy.create(rows.assign(y=rows.y.where(rows.index % 2 == 0, rows.y.str.upper())), metric="accuracy")
    with pytest.raises(InputError, match=r"differ only in letter case.*`classes`"):
        toy.run()
    toy.configure(classes=["Low", "High"])
    assert toy.run().cv_score > 0.85


def test_a_flag_that_is_never_set_among_several_targets(toy, rows):
    run = toy.create(rows.assign(never=0), target=["y", "never"], metric="log_loss").run()
    ours = pd.read_csv(run.submission)
    assert ours.never.max() < 0.02 and follows(ours.y, toy.answers.y)


def test_workbooks_and_parquet_folders_go_from_new_to_a_submission(toy, rows):
    source = toy.workspace / "download"
    (source / "train").mkdir(parents=True)
    for number in range(2):
        rows[:120][number::2].to_parquet(source / "train" / f"part-0000{number}-a.parquet", index=False)
    test = rows[120:].drop(columns="y").assign(day=pd.to_datetime(rows.day))
    test.to_excel(source / "test.xlsx", index=False)
    test[["id"]].assign(y=0.5).to_excel(source / "sample_submission.xlsx", index=False)
    created = harness.new("toy", workspace=toy.workspace, data=source, metric="auc", settings=QUICK)
    assert created.settings["id"] == "id"
    assert follows(pd.read_csv(toy.run().submission).y, rows.y[120:])


def test_a_sample_may_repeat_a_feature_and_name_a_class_like_one(toy, rows):
    rows["y"] = np.select([rows.x > 0.4, rows.x < -0.4], ["X", "Z"], "W")
    asked = rows[120:][["id", "day"]].reset_index(drop=True)
    _, ours = shipped(toy, "log_loss", **halves(rows), sample_submission=asked.assign(X=0.3, W=0.3, Z=0.4))
    assert ours[["id", "day"]].equals(asked) and np.corrcoef(ours.X, rows.x[120:])[0, 1] > 0.7


@pytest.mark.parametrize("long", [True, False])
def test_classes_in_a_long_sample_or_in_one_without_ids(toy, rows, long):
    rows["y"] = np.select([rows.x > 0.4, rows.x < -0.4], ["hi", "lo"], "mid")
    sample = pd.DataFrame(0.3, range(40), ["mid", "hi", "lo"])
    if long:
        sample = pd.DataFrame({"key": [f"{row}_{each}" for row in rows.id[120:] for each in sample], "p": 0})
    _, ours = shipped(toy, "log_loss", **halves(rows), sample_submission=sample)
    assert follows(ours.p[1::3] if long else ours.hi, rows.y[120:] == "hi")


def test_an_id_of_two_columns_without_a_header(toy, rows):
    asked = rows[120:][::-1]
    sample = asked[["shop", "day"]].assign(y=0)
    settings, ours = shipped(toy, header=False, **halves(rows, "id"), sample_submission=sample)
    assert settings["id"] == ["shop", "day"] and follows(ours[2], asked.y)


@pytest.mark.parametrize(
    ("form", "test_form"),
    [
        ("{shop}_{day:%Y%m%d}", "%Y-%m-%d"),
        ("{shop:03}.{day:%Y-%m-%d}", "%Y-%m-%d"),
        ("{day:%d/%m/%Y} {shop}", "%m/%d/%Y"),
    ],
)
def test_a_joined_id_whose_parts_the_sample_spells_in_its_own_way(toy, rows, form, test_form):
    days = pd.to_datetime(rows.day)
    asked = rows.assign(day=days)[120:][::-1]
    ids = [form.format(**row) for row in asked.to_dict("records")]
    files = halves(rows.assign(day=days.dt.strftime(test_form)), "id")
    _, ours = shipped(toy, **files, sample_submission=pd.DataFrame({"Id": ids, "y": 0.5}))
    assert ours.Id.tolist() == ids
    assert follows(ours.y, asked.y)


@pytest.mark.parametrize(("name", "form"), [("id", "{:06}"), ("key", "{}")])
def test_shuffled_labels_find_their_rows_whatever_their_id_is_called_or_spelt(toy, rows, name, form):
    files = halves(rows)
    labels = pd.DataFrame({name: rows.id.map(form.format), "y": rows.y})[:120][::-1]
    files["train"] = files["train"].drop(columns="y")
    _, ours = shipped(toy, **files, train_labels=labels, sample_submission=rows[120:][["id"]].assign(y=0.5))
    assert follows(ours.y, rows.y[120:])
