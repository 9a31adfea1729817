import numpy as np
import pandas as pd
import pytest
from conftest import submitted, toy_table
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.dummy import DummyRegressor

from harness import InputError, Model
from harness.experiment.experiment import open_experiment
from harness.experiment.lineup import chosen_models
from harness.experiment.request import Request
from harness.project.options import Options
from harness.task.fields import class_columns
from harness_plugins import metrics as built_in

TARGETS = {
    "binary": lambda signal: (signal > 0).astype(int),
    "classes": lambda signal: pd.cut(signal, [-99, -1, 1.5, 99], labels=["low", "mid", "top"]),
    "grades": lambda signal: signal.clip(-3, 3).round().astype(int) + 5,
    "amount": lambda signal: signal + 12,
}


def with_target(kind):
    table, signal = toy_table()
    return table.assign(y=TARGETS[kind](signal))


@pytest.mark.parametrize(
    ("kind", "metric"),
    [
        *(("binary", m) for m in ["accuracy", "auc", "gini", "average_precision", "log_loss", "f1", "mcc"]),
        *(("classes", m) for m in ["balanced_accuracy", "f1_macro", "f1_micro", "auc", "log_loss", "MAP@2"]),
        ("grades", "qwk"),
        *(("amount", m) for m in ["rmse", "rmsle", "mae", "median_ae", "mape", "smape", "R2"]),
    ],
)
def test_every_metric_beats_its_constant(toy, kind, metric):
    run = toy.create(with_target(kind), metric=metric).run()
    gain = (run.cv_score - run.constant_score) * (1 if run.greater_is_better else -1)
    assert gain > 0.25 * abs(run.constant_score)


@pytest.mark.parametrize(("kind", "metric"), [("binary", "auc"), ("classes", "log_loss"), ("amount", "mae")])
def test_every_built_in_model_learns(toy, kind, metric):
    names = ["linear", "lasso", "spline", "tree", "forest", "extra_trees", "svm", "kernel", "mlp"]
    run = toy.create(with_target(kind), metric=metric, cv={"folds": 2}).run(
        models=[*names, "lightgbm", "xgboost", "catboost"]
    )
    assert not {model.name: model.error for model in run.models if model.error}
    for model in run.models:
        if metric == "auc":
            assert model.cv_score > 0.75, model.name
        elif (model.name, metric) != ("tree", "log_loss"):  # a pure leaf is certain, and sometimes wrong
            assert model.cv_score < 0.75 * run.constant_score, model.name


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3), st.integers(1, 5)), min_size=5, max_size=40))
def test_own_formulas_agree_with_scikit_learn(rows):
    truth, predicted, weights = np.array([(0, 1, 1), (3, 2, 1), *rows]).T
    kappa = metrics.cohen_kappa_score(
        truth, predicted, labels=range(4), weights="quadratic", sample_weight=weights
    )
    assert built_in.quadratic_kappa(truth, predicted, weights) == pytest.approx(kappa, abs=1e-9)
    chances = (predicted + 1) / 5
    entropy = metrics.log_loss(truth > 1, chances, sample_weight=weights)
    assert built_in.log_loss((truth > 1).astype(int), chances, weights) == pytest.approx(entropy)
    area = metrics.roc_auc_score(truth > 1, predicted, sample_weight=weights)
    assert built_in.auc(truth > 1, predicted, weights) == pytest.approx(area)


def test_ranking_and_percentage_metrics_by_hand():
    assert built_in.mean_average_precision(np.array([0, 1, 2]), np.array([[0, 1], [0, 1], [0, 1]])) == 0.5
    assert built_in.smape(np.array([0.0, 1.0]), np.array([0.0, 3.0])) == 50


@pytest.mark.parametrize(
    ("no", "yes", "sample", "written"),
    [
        ("False", "True", "False", ("False", "True")),
        ("-1", "1", "-1", ("-1", "1")),
        ("None", "Severe", "None", ("None", "Severe")),
        ("NA", "US", "US", ("NA", "US")),
        ("False", "True", "0", ("0", "1")),
        ("0", "1", "FALSE", ("FALSE", "TRUE")),
        ("0.0", "1.0", "0", ("0", "1")),
        ("007", "7", "7", ("007", "7")),
    ],
)
def test_labels_are_written_as_the_sample_spells_them(toy, no, yes, sample, written):
    table, signal = toy_table()
    toy.create(table.assign(y=np.where(signal > 0, yes, no)), sample={"y": sample}, metric="accuracy")
    expected = np.where(toy.answers.y == yes, written[1], written[0])
    assert (submitted(toy.run(), dtype=str, keep_default_na=False).y == expected).mean() > 0.85


def test_class_columns_are_matched_by_name(toy):
    table, signal = toy_table(800)
    table["y"] = pd.qcut(signal, 11, labels=False)
    shuffled = [f"Class_{label}" for label in (10, 3, 0, 1, 9, 2, 8, 4, 7, 5, 6)]
    toy.create(table, test_rows=200, sample=dict.fromkeys(shuffled, 0.1), metric="log_loss")
    written = submitted(toy.run(), index_col="id")
    assert list(written) == shuffled
    assert np.corrcoef(written.idxmax(axis=1).str[6:].astype(int), toy.answers.y)[0, 1] > 0.9
    assert class_columns(["C", "CL", "D"], ["Status_D", "Status_CL", "Status_C"]) == [
        "Status_C",
        "Status_CL",
        "Status_D",
    ]


def test_the_positive_class_is_stated_and_can_be_chosen(toy):
    table, signal = toy_table()
    toy.create(table.assign(y=np.where(signal > -2, "stayed", "left")))
    for chosen in ["stayed", "left"]:
        toy.configure(positive=chosen)
        run = toy.run()
        assert f"Positive class: y = {chosen}." in run.notes
        assert metrics.roc_auc_score(toy.answers.y == chosen, submitted(run).y) > 0.9


def test_rare_classes_run(toy):
    table, _ = toy_table(51)
    run = toy.create(
        table.assign(y=["a"] * 20 + ["b"] * 20 + ["c"] * 11), test_rows=10, metric="log_loss", models=None
    ).run()
    assert not [model.error for model in run.models if model.error]
    assert np.allclose(submitted(run)[["y_a", "y_b", "y_c"]].sum(axis=1), 1)
    table, _ = toy_table()
    run = toy.create(table.assign(y=table.id.isin([3, 77]).astype(int)), models=["linear", "lightgbm"]).run()
    assert not [model.error for model in run.models if model.error]
    assert 0 <= run.cv_score <= 1


def test_the_metric_decides_that_whole_numbers_are_a_quantity(toy):
    written = submitted(toy.create(with_target("grades"), metric="mae").run()).y
    assert (written != written.round()).any()
    toy.configure(metric="qwk")
    assert set(submitted(toy.run()).y) <= set(range(2, 9))


def test_worded_grades_need_their_order(toy):
    toy.create(with_target("classes"), metric="qwk")
    with pytest.raises(InputError, match="`classes`"):
        toy.run()
    toy.configure(classes=["low", "mid", "top"])
    assert toy.run().cv_score > 0.8


def test_a_ranking_lists_the_likeliest_classes(toy):
    written = submitted(toy.create(with_target("classes"), metric="map@2").run()).y.str.split()
    assert set(written.str.len()) == {2}
    assert (written.str[0].to_numpy() == toy.answers.y.to_numpy()).mean() > 0.7


def test_several_targets(toy):
    table, _ = toy_table()
    table = table.assign(p=(table.a > 0).astype(int), q=(table.b > 0).astype(int))
    run = toy.create(
        table, target=["p", "q"], sample={"q": 0.5, "p": 0.5}, models=["linear", "lightgbm"]
    ).run()
    assert list(submitted(run)) == ["id", "q", "p"]
    assert metrics.roc_auc_score(toy.answers[["p", "q"]], submitted(run)[["p", "q"]]) > 0.98


@pytest.mark.parametrize(("kind", "metric"), [("binary", "log_loss"), ("amount", "rmse")])
def test_blank_targets_are_named_and_left_out(toy, kind, metric):
    table = with_target(kind)
    run = toy.create(table.assign(y=table.y.mask(table.id.isin([4, 9]))), metric=metric).run()
    assert "Left out 2 training rows with a blank target (ids 4, 9)." in run.notes
    assert list(submitted(run)) == ["id", "y"]


def test_rmsle_trains_on_logarithms_and_clips_everywhere(toy):
    toy.create(with_target("amount"), metric="rmsle", models=["negative"])
    run = toy.run(add=[Model("negative", DummyRegressor(strategy="constant", constant=-3))])
    assert (submitted(run).y == 0).all()
    assert run.cv_score == pytest.approx(np.sqrt((np.log1p(toy.train.y) ** 2).mean()))
    assert run.constant_score == pytest.approx(np.log1p(toy.train.y).std(ddof=0))


def test_weights_reach_the_fit_the_score_and_the_blend(toy):
    from sklearn.linear_model import LinearRegression

    table, _ = toy_table(900)
    heavy = table.id % 3 == 0
    table = table.assign(w=np.where(heavy, 1, 1e-6), y=np.where(heavy, table.a, table.b))
    halves = [Model(name, LinearRegression(), features=[name]) for name in "ab"]
    run = toy.create(table, metric="rmse", weight="w", models=["a", "b"], ensemble={"method": "blend"}).run(
        add=halves
    )
    assert run.cv_score < 0.01
    assert run.models[0].weight == 1
    assert np.allclose(submitted(run).y, toy.answers.a, atol=0.01)


def test_ids_come_back_as_written_in_the_samples_order(toy):
    table = with_target("binary")
    table["id"] = [*map(str, range(100, 395)), "007", "07", "7", "9223372036854775809", "a,b"]
    toy.create(table)
    expected = submitted(toy.run(), dtype=str).set_index("id").y
    toy.answers[["id", "y"]][::-1].to_csv(toy.data / "sample_submission.csv", index=False)
    written = submitted(toy.run(), dtype=str).set_index("id").y
    assert written.index.tolist() == toy.answers.id[::-1].tolist()
    assert written.equals(expected[::-1])


def test_a_single_file_scores_a_holdout(toy):
    run = toy.create(test_rows=0).run()
    written = submitted(run).merge(toy.train, on="id")
    assert len(written) == 60
    assert run.holdout_score == pytest.approx(metrics.roc_auc_score(written.y_y, written.y_x))


def test_a_target_can_be_derived_from_a_column(toy):
    toy.create().plugin("""
        @hookimpl
        def harness_target():
            return Target("is_red", "colour", nw.col("colour") == "red")
    """)
    run = toy.run()
    assert list(submitted(run)) == ["id", "is_red"]
    assert run.cv_score < 0.62  # neither `colour` nor `y` is there to give it away


@pytest.mark.parametrize(
    ("spellings", "columns", "positive"),
    [
        (["0", "1", "NA"], ["y"], "1"),
        (["1.1", "1.10", "2"], ["y_1.1", "y_1.10", "y_2"], None),
        (["1", "1.0", "0"], ["y"], "1"),
        (["Not sure", "Yes"], ["y"], "Yes"),
    ],
)
def test_which_spellings_are_classes(toy, spellings, columns, positive):
    table, _ = toy_table()
    run = toy.create(table.assign(y=np.resize(spellings, len(table))), metric="log_loss").run()
    assert list(submitted(run))[1:] == columns
    assert (f"Positive class: y = {positive}." in run.notes) == bool(positive)


def test_wrapped_estimators_train_with_weights_and_forward_folds(toy):
    from catboost import CatBoostClassifier
    from lightgbm import LGBMClassifier
    from sklearn.ensemble import StackingClassifier, VotingClassifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import GridSearchCV
    from sklearn.pipeline import make_pipeline

    pipeline = make_pipeline(LogisticRegression())
    cats = CatBoostClassifier(20, cat_features=["colour"], verbose=0, allow_writing_files=False)
    added = [
        Model("search", GridSearchCV(pipeline, {"logisticregression__C": [1, 2]})),
        Model("vote", VotingClassifier([("p", pipeline)], voting="soft")),
        Model("stacking", StackingClassifier([("l", LogisticRegression())])),
        Model("threads", LGBMClassifier(n_estimators=20, n_jobs=2, verbose=-1)),
        Model("cats", cats, "raw"),
    ]
    table = with_target("binary")
    table = table.assign(day=table.id, w=(table.id < 200).astype(int))  # the last fold has no weight
    toy.create(table, weight="w", cv={"time": "day"}, models=["svm", *(model.name for model in added)])
    run = toy.run(add=added)
    assert not {model.name: model.error for model in run.models if model.error}
    assert run.cv_score > 0.9


def test_many_classes_keep_the_smooth_models_and_shorten_the_boosters(toy):
    def defaults(classes):
        table, _ = toy_table(4000)
        toy.create(table.assign(y=table.id % classes), metric="log_loss", models=None)
        with open_experiment(Request.of("toy", Options(workspace=toy.workspace))) as experiment:
            return {model.name: model.estimator for model in chosen_models(experiment)[0]}

    few, many = defaults(3), defaults(40)
    assert {"kernel", "mlp"} <= set(many) and "lightgbm_extra" in set(few) - set(many)
    assert many["lightgbm"].max_rounds * 3 == few["lightgbm"].max_rounds
