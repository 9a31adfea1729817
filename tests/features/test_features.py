import narwhals as nw
import numpy as np
import pandas as pd
import pytest
from conftest import submitted, toy_table
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import FunctionTransformer, TargetEncoder

import harness
from harness import Derive, DropRows, Fitted, GroupStat, InputError, Lookup
from harness.experiment.experiment import open_experiment
from harness.experiment.request import Request
from harness.project.options import Options
from harness.project.store import Store
from harness.project.workspace import find_competition
from harness.training.jobs import load_pickle
from harness.training.predictions import Predictions
from harness_plugins import features


def table_with(toy, *added):
    with open_experiment(Request.of("toy", Options(workspace=toy.workspace, add=added))) as experiment:
        return experiment.table.frame.reset_index(drop=True)


def preprocessings(toy, run):
    store = Store(find_competition("toy", toy.workspace))
    keys = Predictions.load(store.trials, run.models[0].trial).fold_models[0]
    return [load_pickle(store, key).preprocessing(store) for key in keys]


def test_label_free_features_cover_train_and_test(toy):
    toy.create()
    both = pd.concat([toy.train, toy.answers])
    frame = table_with(
        toy,
        Derive("sum", nw.col("a") + nw.col("b")),
        Derive("ratio", nw.col("a") / (nw.col("b") - nw.col("b"))),
        Derive("sorted", lambda table: table.sort_values("a")["sum"] * 2),
        GroupStat("typical", "colour", "a", "median"),
        features.count("colour"),
        Lookup("paint", pd.DataFrame({"colour": ["red", "blue"], "price": [3, 0]}), on="colour"),
    )
    assert "y" not in frame
    assert np.allclose(frame["sorted"], 2 * (both.a + both.b))
    assert frame["ratio"].isna().all()
    assert np.allclose(frame["typical"], both.groupby("colour").a.transform("median"))
    assert frame["count_colour"].tolist() == both.colour.map(both.colour.value_counts()).tolist()
    assert frame["paint_price"].equals(both.colour.map({"red": 3.0, "blue": 0.0}).rename("paint_price"))


@pytest.mark.parametrize(
    ("feature", "message"),
    [
        (Derive("f", lambda t: t.sort_values("a").reset_index(drop=True)["a"]), "other rows"),
        (Derive("f", lambda t: t.sort_values("a")["a"].to_numpy()), "other rows"),
        (Derive("f", lambda t: t["a"].rank()), "whole_table=True"),
        (Derive("f", lambda t: t["colour"].astype("category").cat.codes), "other rows"),
        (Derive("f", nw.col("a") - nw.col("a").mean()), "other rows"),
        (Derive("f", lambda t: t["a"][t["a"] > 0]), "Every row must be kept"),
        (Derive("f", lambda t: t.sort_values("a").reset_index()["a"], whole_table=True), "index"),
        (Lookup("f", pd.DataFrame({"colour": ["red", "red"], "n": [1, 2]}), on="colour"), "several rows"),
    ],
)
def test_a_feature_that_loses_track_of_rows_is_refused(toy, feature, message):
    with pytest.raises(InputError, match=f"'f'.*{message}"):
        table_with(toy.create(), feature)


def test_a_transformer_that_reorders_is_realigned_or_refused(toy):
    toy.create()
    plain = toy.run(add=[Fitted("f", FunctionTransformer(lambda t: t.abs()), ["a"])])
    keyed = toy.run(add=[Fitted("f", FunctionTransformer(lambda t: t.sort_values("a").abs()), ["a"])])
    assert keyed.cv_score == plain.cv_score
    with pytest.raises(harness.HarnessError, match=r"'f'.*reorders"):
        toy.run(add=[Fitted("f", FunctionTransformer(lambda t: np.sort(t.to_numpy(), axis=0)), ["a"])])


class Witness(TransformerMixin, BaseEstimator):
    def fit(self, frame, y):
        self.largest_ = frame["a"].max()
        return self

    def transform(self, frame):
        return frame


def test_dropped_rows_leave_training_but_are_still_scored(toy):
    toy.create()
    run = toy.run(
        add=[DropRows("large", (nw.col("a") > 1) & (nw.col("y") == 1)), Fitted("w", Witness(), ["a"])]
    )
    kept = toy.train[(toy.train.a <= 1) | (toy.train.y == 0)]
    assert max(each.steps[-1].transformer.largest_ for each in preprocessings(toy, run)) == pytest.approx(
        kept.a.max()
    )
    store = Store(find_competition("toy", toy.workspace))
    assert np.isfinite(Predictions.load(store.trials, run.models[0].trial).oof).all()
    assert len(submitted(run)) == 60


@pytest.mark.parametrize("model", ["linear", "spline", "lightgbm", "xgboost", "catboost", "forest"])
def test_awkward_names_and_values_train(toy, model):
    table, signal = toy_table()
    table = table.rename(columns={"a": "x:y", "b": "w[kg]"}).assign(y=signal)
    table["p.q"] = np.where(table.id == 3, 1.0, np.nan)  # blank in a whole fold
    table["m n"] = np.resize([np.inf, 1e300, 0, 1, np.nan, -np.inf], len(table))
    table["m_n"] = np.where(table.id >= 250, "only in test", np.where(table.id % 7, "common", None))
    run = toy.create(table, metric="rmse", models=[model]).run()
    assert run.cv_score < run.constant_score / 2
    assert np.isfinite(submitted(run).y).all()
    if model != "spline":
        names = {tuple(each.view.names_) for each in preprocessings(toy, run)}
        assert len(names) == 1 or model in ("lightgbm", "xgboost")  # these choose features in each fold
        assert {"x:y", "w[kg]", "p.q", "m n"} <= set(names.pop())


def test_zero_and_blank_stay_distinct(toy):
    table, _ = toy_table()
    table["gap"] = np.resize([-1, 0, 1, np.nan], len(table))
    run = toy.create(table.assign(y=table.gap.isna().astype(int))).run()
    assert run.cv_score == 1


@pytest.mark.parametrize(
    ("feature", "shown"),
    [
        (features.fill("gappy", "mean"), "gappy"),
        (features.fill(["gappy", "colour"], "mode"), "colour=red"),
        (features.fill("gappy", value=30), "gappy"),
        (features.category_codes("colour"), "colour"),
        (features.one_hot("colour"), "colour_red"),
        (features.scale("a"), "a"),
        (features.target_encoding("colour"), "target_encoding_colour"),
        (Fitted("own", TargetEncoder(), ["colour"]), "own"),
        (Fitted("words", TfidfVectorizer(), "colour"), "words_red"),
    ],
)
def test_ready_made_features_reach_the_model(toy, feature, shown):
    table, signal = toy_table()
    table = table.assign(gappy=table.b.where(table.id % 3 > 0), y=(signal * 3).round())
    run = toy.create(table, metric="mae").run(add=[feature])
    names = preprocessings(toy, run)[0].view.names_
    assert shown in names
    assert ("gappy is blank" in names) != feature.name.startswith("fill")
    assert run.cv_score < run.constant_score / 2


def test_selection_keeps_the_telling_columns(toy):
    table, signal = toy_table()
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(len(table), 10))).add_prefix("noise")
    run = toy.create(table.join(noise).assign(y=signal), metric="rmse").run(
        add=[features.select_by_importance(2)]
    )
    assert {tuple(each.view.names_) for each in preprocessings(toy, run)} == {("a", "b")}


def test_dates_text_and_codes_are_used_by_default(toy):
    random = np.random.default_rng(0)
    rows = 700
    when = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 24 * 300, rows), "h")
    mood, shop = random.integers(2, size=rows), random.integers(60, size=rows)
    notes = [f"the visit number {i} was {['awful', 'lovely'][m]} all in all" for i, m in enumerate(mood)]
    y = (when.day_of_week >= 5) + mood + shop % 2 + random.normal(0, 0.1, rows)
    table = pd.DataFrame(
        {"id": range(rows), "when": when, "notes": notes, "shop": [f"s{s}" for s in shop], "y": y}
    )
    run = toy.create(table, metric="rmse", models=["lightgbm"]).run()
    assert run.cv_score < 0.25  # missing any one of the three would leave 0.45


def test_generated_features_find_a_pair_and_a_ratio(toy):
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {"id": range(2000), "u": random.integers(12, size=2000), "v": random.integers(12, size=2000)}
    )
    table = table.assign(p=random.uniform(1, 9, 2000), q=random.uniform(1, 9, 2000))
    table["y"] = random.normal(size=(12, 12))[table.u, table.v] + 3 * (abs(table.p / table.q - 1) < 0.2)
    run = toy.create(table, metric="rmse", features=["key_means", "combined"], models=["tree"]).run()
    keys, formulas = (step.transformer for step in preprocessings(toy, run)[0].steps)
    assert set(keys.keys_[0]) == {"u", "v"}
    assert {formulas.formulas_[0][0], formulas.formulas_[0][2]} == {"p", "q"}


def test_a_side_table_is_aggregated_and_joined(toy):
    table, _ = toy_table()
    orders = pd.DataFrame(
        {"id": np.repeat(table.id, 3), "amount": np.random.default_rng(0).uniform(size=900)}
    )
    toy.create(
        table.assign(y=orders.groupby("id").amount.sum()),
        metric="rmse",
        files={"tables": {"orders": "o.csv"}},
    )
    orders.to_csv(toy.data / "o.csv", index=False)
    toy.plugin("""
        @hookimpl
        def harness_features(competition):
            return [Lookup("orders", competition.table("orders").groupby("id").sum(), on="id")]
    """)
    assert toy.run().cv_score < 0.01


def test_a_sorted_id_is_no_feature_and_train_only_columns_are_set_aside(toy):
    table, _ = toy_table()
    toy.create(table.assign(y=(table.id > 120).astype(int)), models=["tree"])
    toy.train.assign(leak=toy.train.y).to_csv(toy.data / "train.csv", index=False)
    run = toy.run()
    assert run.cv_score < 0.62
    assert any("Set aside" in note and "leak" in note for note in run.notes)


def test_compound_codes_are_taken_apart(toy):
    table, signal = toy_table()
    cabins = [None if n == 1 else f"{'ABC'[n % 3]}/{n}/{'PS'[n % 2]}" for n in table.id]
    frame = table_with(toy.create(table.assign(cabin=cabins, y=signal), metric="rmse"))
    parts = frame[["cabin_part1", "cabin_part2", "cabin_part3"]]
    assert parts.iloc[5].tolist() == ["C", 5, "S"]
    assert parts.iloc[1].isna().all()
