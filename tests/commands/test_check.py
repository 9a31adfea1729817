import threading

import narwhals as nw
import numpy as np
import pandas as pd
import pytest
from conftest import toy_table
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import FunctionTransformer, TargetEncoder
from sklearn.tree import DecisionTreeClassifier
from sparking import needs_java

import harness
from harness import Derive, DropRows, Fitted, GroupStat, InputError, Lookup, Model
from harness.testing import check_feature, check_model

TABLE, SIGNAL = toy_table()
TABLE = TABLE.assign(code=[f"c{row // 2}" for row in range(300)], y=(SIGNAL > 0).astype(int))
LABEL_OF = dict(zip(TABLE.a, TABLE.y, strict=True))
LOCK = threading.Lock()


def check(toy, *arguments, **options):
    return harness.check("toy", *arguments, workspace=toy.workspace, **options)


def test_plugins_are_tried_on_a_sample_with_every_class_and_no_run_is_stored(toy):
    table, signal = toy_table(9000)
    table["y"] = np.where(table.id == 4321, "rare", np.where(signal > 0, "high", "low"))
    toy.create(table, test_rows=1000, metric="log_loss", models=None, files={"tables": {"hues": "hues.csv"}})
    (toy.data / "hues.csv").write_text("colour,hue\nred,0\ngreen,120\n")
    toy.plugin("""
        from sklearn.naive_bayes import GaussianNB

        def few(rows):
            assert len(rows) < 2500
            return rows.a * 2

        @hookimpl
        def harness_features(competition):
            assert len(competition.task.outputs) == 3
            return [Derive("few", few), Lookup("hues", competition.table("hues"), "colour")]

        @hookimpl
        def harness_models(competition):
            return [Model("bayes", GaussianNB())]
    """)
    passed = check(toy).passed
    assert {"feature few", "feature hues", "model bayes"} < set(passed)
    assert "8000 training rows, 1000 test rows" in passed["data"]
    stored = {path.parent.name for path in toy.workspace.rglob("*") if path.is_file()}
    assert not stored & {"runs", "models", "outputs", "features"} and not list(toy.workspace.rglob("trials"))


def test_a_bad_label_outside_the_sample_is_found(toy):
    table, signal = toy_table(9000)
    toy.create(table.assign(y=signal.astype(object).mask(table.id == 4321, "lots")), metric="rmse")
    with pytest.raises(InputError, match="'lots' at id 4321"):
        check(toy)


def test_a_broken_plugin_is_named_with_its_line(toy):
    toy.create().plugin("""
        @hookimpl
        def harness_features(competition):
            return [Derive("broken", lambda rows: 1 / 0)]
    """)
    done = toy.cli("check", "toy")
    assert done.returncode == 2 and "Traceback" not in done.stderr
    assert "'broken'" in done.stderr and "plugin.py, line 6" in done.stderr


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        (lambda rows: rows[1:], "lacks ids"),
        (lambda rows: pd.concat([rows, rows[:1]]), "repeats the id 240"),
        (lambda rows: rows.assign(y=1.5), "must be a probability"),
        (lambda rows: rows.rename(columns={"y": "p"}), "has the columns id, p"),
    ],
)
def test_a_submission_is_checked_against_the_sample(toy, change, fault):
    good, file = toy.create(sample={"y": 0.5}).answers[["id", "y"]], toy.workspace / "mine.csv"
    good[::-1].to_csv(file, index=False)
    assert check(toy, file).passed["ids"].startswith("60")
    change(good).to_csv(file, index=False)
    with pytest.raises(InputError, match=fault):
        check(toy, file)


def test_a_holdout_submission_is_checked_without_a_test_file(toy):
    assert check(toy, toy.create(test_rows=0).run().submission).passed["ids"].startswith("60")


class NaiveMeans(TransformerMixin, BaseEstimator):
    def fit(self, frame, y):
        self.means_ = pd.Series(y, frame.index).groupby(frame.code).mean()
        return self

    def transform(self, frame):
        return frame.code.map(self.means_).to_frame()


class Unseeded(ClassifierMixin, TransformerMixin, BaseEstimator):
    def fit(self, rows, y):
        self.value_ = np.random.default_rng().random()
        return self

    def transform(self, rows):
        return rows * self.value_

    def predict(self, rows):
        return np.full(len(rows), self.value_)


class Rule(BaseEstimator):
    def __init__(self, function):
        self.function = function

    def fit(self, rows, y):
        return self

    def predict(self, rows):
        return self.function(rows)


@pytest.mark.parametrize(
    "feature",
    [
        Derive("sum", nw.col("a") + nw.col("b")),
        Derive("a", lambda rows: rows.a.abs()),
        Derive("rank", lambda rows: rows.a.rank(), whole_table=True),
        GroupStat("typical", "colour", "a", "median"),
        DropRows("odd", (nw.col("a") > 1) & (nw.col("y") == 0)),
        Fitted("axes", PCA(2), ["a", "b"], replace=True),
        Fitted("encoded", TargetEncoder(), "code"),
        Fitted("crossed", NaiveMeans(), "code", cross_fit=True, default=False),
    ],
    ids=lambda feature: feature.name,
)
def test_sound_features_pass(feature):
    assert "repeatable" in check_feature(feature, TABLE, "y").passed[f"feature {feature.name}"]


@pytest.mark.parametrize(
    ("feature", "fault"),
    [
        (Derive("f", lambda rows: rows.a[rows.a > 0]), "Every row must be kept"),
        (Derive("f", lambda rows: rows["y"]), "no column 'y'"),
        (Derive("f", lambda rows: rows.a.map(LABEL_OF).map({0: "no", 1: "yes"})), "reproduces the label"),
        (Lookup("f", TABLE[["a", "y"]], "a"), "(holds the training rows' labels|reproduces the label)"),
        (
            Fitted("f", FunctionTransformer(lambda rows: rows.a.map(LABEL_OF)), "a"),
            "(holds the training rows' labels|reproduces the label)",
        ),
        (Fitted("f", NaiveMeans(), "code"), "cross_fit=True"),
        (Derive("f", lambda rows: rows.a + LOCK.locked()), "cannot be pickled"),
        (
            Derive("f", lambda rows: rows.a + np.random.default_rng().random(), whole_table=True),
            "second time",
        ),
        (DropRows("f", lambda rows: np.random.default_rng().random(len(rows)) < 0.2), "second time"),
        (Fitted("f", Unseeded(), "a"), "second time"),
    ],
)
def test_faulty_features_are_named(feature, fault):
    with pytest.raises(InputError, match=f"'f'.*{fault}"):
        check_feature(feature, TABLE, "y")


def test_a_feature_may_build_on_others_and_on_a_competition(toy):
    toy.create(features=[])
    first, second = Derive("twice", nw.col("a") * 2), Derive("more", nw.col("twice") + 1)
    assert "feature more" in check_feature(second, "toy", after=[first], workspace=toy.workspace).passed


def test_a_model_may_learn_an_easy_target_perfectly():
    table = TABLE.assign(y=(TABLE.colour == "red") & (TABLE.code < "c5"), early=TABLE.code < "c5")
    model = Model("tree", DecisionTreeClassifier(), "trees", features=["colour", "early"])
    assert "model tree" in check_model(model, table, "y").passed


@pytest.mark.parametrize(
    ("model", "fault"),
    [
        (Model("m", LogisticRegression(), "raw"), "could not convert"),
        (Model("m", Unseeded()), "second time"),
        (Model("m", Rule(lambda rows: rows.a.rank(pct=True)), "raw"), "changes with the other rows"),
        (Model("m", Rule(lambda rows: rows.a.map(LABEL_OF)), "raw"), "reproduces the label"),
        (Model("m", Rule(lambda rows: rows.a + LOCK.locked()), "raw"), "cannot be pickled"),
    ],
)
def test_faulty_models_are_named(model, fault):
    with pytest.raises(InputError, match=f"'m'.*{fault}"):
        check_model(model, TABLE, "y")


@needs_java
def test_on_spark_both_engines_must_agree(toy):
    toy.create(models=["bayes"], features=["typical"]).plugin("""
        from sklearn.naive_bayes import GaussianNB

        @hookimpl
        def harness_features(competition):
            return [GroupStat("typical", "colour", "a", "median")]

        @hookimpl
        def harness_models(competition):
            return [Model("bayes", GaussianNB())]
    """)
    passed = check(toy, engine="spark").passed
    assert {name for name in passed if "both engines" in passed[name]} == {"feature typical", "model bayes"}
    task = pytest.importorskip("pyspark").TaskContext
    only_here = FunctionTransformer(lambda rows: rows.b ** (2 + (task.get() is None)))
    for feature in (Derive("f", only_here.func), Fitted("f", only_here, "b")):
        with pytest.raises(InputError, match=r"'f'.*Spark"):
            check_feature(feature, "toy", engine="spark", workspace=toy.workspace)
