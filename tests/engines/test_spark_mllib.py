"""pyspark.ml estimators, transformers and pipelines as plugins."""

import numpy as np
import pandas as pd
import pytest
from conftest import statuses, submitted, toy_table
from sparking import TWO_FOLDS, awkward_table, needs_java, predictions_of, scores, store_of, stored_model

import harness

pytestmark = needs_java
HOLDOUT = {"holdout": 0.4}
IMPORTS = """
        from pyspark.ml import Pipeline, Transformer
        from pyspark.ml.classification import *
        from pyspark.ml.evaluation import *
        from pyspark.ml.feature import *
        from pyspark.ml.tuning import *
        from pyspark.sql import functions
        from harness import Model
"""


def assert_predicts_its_submission(toy, run):
    predicted = harness.predict("toy", toy.data / "test.csv", workspace=toy.workspace)
    np.testing.assert_allclose(predicted.y, submitted(run).y, atol=1e-6)


def test_built_in_classifiers_describe_themselves_by_column_name(toy):
    models = ["spark_lasso", "spark_tree", "spark_xgboost"]
    run = toy.create(awkward_table(), engine="spark", models=models, cv=HOLDOUT, features=[]).run()
    assert min(scores(run).values()) > 0.8
    lasso, tree, booster = (stored_model(run, name, toy.workspace).summary for name in models)
    assert lasso["coefficients"]["p.q"] > 1 > -0.5 > lasso["coefficients"]["w[kg]"]
    assert "If (p.q <=" in tree["tree"]
    for summary in (tree, booster):
        assert max(summary["importances"], key=summary["importances"].get) == "p.q"
    frame = pd.read_csv(toy.data / "test.csv").replace(np.inf, np.nan)
    outputs = stored_model(run, "spark_xgboost", toy.workspace).predict(frame, store_of(toy.workspace))
    np.testing.assert_allclose(outputs, predictions_of(run, "spark_xgboost", toy.workspace).test, atol=1e-6)


def test_built_in_regressors_do_not_depend_on_the_targets_unit(toy):
    table, signal = toy_table()
    models = ["spark_linear", "spark_elastic_net", "spark_forest"]
    run = toy.create(
        table.assign(y=signal / 1e4), engine="spark", models=models, metric="rmse", cv=HOLDOUT
    ).run()
    found = scores(run)
    assert max(found["spark_linear"], found["spark_elastic_net"]) < 0.6e-4 and found["spark_forest"] < 1.5e-4


def test_mllib_and_in_process_models_stack_under_an_mllib_meta_model(toy):
    ensemble = {"method": "stack", "stacker": "spark_stack"}
    toy.create(engine="spark", models=["spark_linear", "tree"], cv=TWO_FOLDS, ensemble=ensemble)
    run = toy.run()
    assert run.ensemble == "stack" and scores(run)["spark_stack"] > 0.93
    assert list(stored_model(run, "spark_stack", toy.workspace).summary["coefficients"]) == [
        "spark_linear: y",
        "tree: y",
    ]
    assert_predicts_its_submission(toy, run)


def test_a_users_pipeline_needs_no_wrapper(toy):
    """A category has more levels than maxBins and one unseen, a text has blanks, a stage is plain Python."""
    table, _ = toy_table(500)
    random = np.random.default_rng(0)
    towns, good = random.integers(70, size=500), random.random(500) < 0.5
    table["town"] = [f"town {number}" for number in towns]
    table["review"] = np.where(good, "a Good stay", "a bad stay")
    table["y"] = (good & (towns % 2 == 0)).astype(int)
    table.loc[499, "town"], table.loc[::40, "review"] = "elsewhere", None
    toy.create(table, engine="spark", models=["mine"], cv=HOLDOUT, features=[])
    toy.plugin(
        IMPORTS
        + """
        class Doubled(Transformer):
            def _transform(self, rows):
                return rows.withColumn("twice", functions.col("a") * 2)

        @hookimpl
        def harness_models():
            stages = [
                Doubled(),
                StringIndexer(inputCol="town", outputCol="code"),
                Tokenizer(inputCol="review", outputCol="words"),
                CountVectorizer(inputCol="words", outputCol="counts"),
                VectorAssembler(inputCols=["twice", "code", "counts"], outputCol="features"),
                DecisionTreeClassifier(labelCol="y", maxDepth=3),
            ]
            return [Model("mine", Pipeline(stages=stages))]
    """
    )
    run = toy.run()
    assert scores(run)["mine"] > 0.85
    assert stored_model(run, "mine", toy.workspace).summary["importances"]["code"] > 0.3
    assert_predicts_its_submission(toy, run)


def test_a_formula_reads_neither_the_label_nor_the_weights(toy):
    table, signal = toy_table()
    table = table.assign(y=(signal > 0).astype(int), w=1 + table.id % 2)
    toy.create(table, engine="spark", models=["formula"], cv=HOLDOUT, features=[], weight="w")
    toy.plugin(
        IMPORTS
        + """
        @hookimpl
        def harness_models():
            stages = [RFormula(formula="y ~ . + a:b"), LogisticRegression(maxIter=5)]
            return [Model("formula", Pipeline(stages=stages))]
    """
    )
    run = toy.run()
    assert 0.9 < scores(run)["formula"] < 1
    coefficients = stored_model(run, "formula", toy.workspace).summary["coefficients"]
    assert {"a", "b", "a:b"} <= set(coefficients) and not any("harness" in name for name in coefficients)


def test_tuning_serves_mllib_and_in_process_models(toy):
    from pyspark.ml.classification import DecisionTreeClassifier

    from harness.engines.spark import session

    session.current()
    stump = harness.Model("stump", DecisionTreeClassifier(maxDepth=0), "trees", space={"maxDepth": [3]})
    toy.create(engine="spark", models=["tree"], cv={"folds": 3}, ensemble={"method": "best"})
    tuned = harness.tune("toy", "stump", add=[stump], grid=True, workspace=toy.workspace, quiet=True)
    assert scores(tuned.run)["stump_tuned"] > 0.85 > 0.6 > scores(tuned.run)["stump"]
    assert stump.estimator.getMaxDepth() == 0
    assert scores(harness.tune("toy", "tree", trials=2, workspace=toy.workspace).run)["tree_tuned"] > 0.7


def test_the_target_cannot_be_put_among_the_features(toy):
    toy.create(engine="spark", models=["leaky", "linear"], cv=HOLDOUT)
    toy.plugin(
        IMPORTS
        + """
        @hookimpl
        def harness_models():
            assembler = VectorAssembler(inputCols=["a", "y"], outputCol="features")
            return [Model("leaky", Pipeline(stages=[assembler, LogisticRegression()]))]
    """
    )
    leaky = toy.run().models[0]
    assert leaky.status == "failed" and "`y`" in leaky.error and "org.apache" not in leaky.error


def test_a_transformer_feeds_models_of_either_kind(toy):
    toy.create(engine="spark", models=["linear", "spark_linear"], cv=HOLDOUT, ensemble={"method": "blend"})
    toy.plugin(
        IMPORTS
        + """
        @hookimpl
        def harness_features():
            both = VectorAssembler(inputCols=["a", "b"], outputCol="both")
            stages = [both, PCA(k=2, inputCol="both", outputCol="axis")]
            return [Fitted("axes", Pipeline(stages=stages), ["a", "b"], replace=True)]
    """
    )
    run = toy.run()
    assert min(scores(run).values()) > 0.93
    names = set(stored_model(run, "spark_linear", toy.workspace).summary["coefficients"])
    assert {"axis_0", "axis_1"} <= names and "a" not in names
    assert_predicts_its_submission(toy, run)


def test_a_grid_search_is_trained_again_only_when_its_settings_change(toy):
    toy.create(engine="spark", models=["searched"], cv=HOLDOUT)
    source = (
        IMPORTS
        + """
        @hookimpl
        def harness_models():
            model = LogisticRegression(maxIter=3)
            grid = ParamGridBuilder().addGrid(model.regParam, [PENALTY]).build()
            judge = BinaryClassificationEvaluator()
            search = TrainValidationSplit(estimator=model, estimatorParamMaps=grid, evaluator=judge)
            return [Model("searched", search)]
    """
    )
    found = []
    for ending in ("0.1]).build()", "0.1]).build()  # the same, with new uids", "0.2]).build()"):
        toy.plugin(source.replace("PENALTY]).build()", ending))
        found.append(statuses(toy.run())["searched"])
    assert found == ["trained", "cached", "trained"]


def test_the_users_session_is_used_and_left_as_it_was(toy):
    from pyspark.sql import SparkSession

    from harness.engines.spark.session import current

    spark = SparkSession(current().sparkContext).newSession()
    spark.conf.set("spark.sql.shuffle.partitions", "7")
    spark.sparkContext.pythonExec = "/no/such/python"
    before = dict(spark.conf.getAll)
    run = toy.create(models=["linear", "spark_linear"], cv=HOLDOUT).run(spark=spark)
    assert run.engine == "spark" and min(scores(run).values()) > 0.93
    assert spark.conf.getAll == before and spark.range(3).count() == 3
    with pytest.raises(harness.InputError, match="takes a SparkSession"):
        toy.run(spark="local", fresh=True)


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_a_linear_models_shortcut_gives_sparks_own_predictions(classes):
    from pyspark.ml import Pipeline, classification, regression

    from harness.engines.spark.adapters import MLlibModel
    from harness.engines.spark.frames import Rows
    from harness.engines.spark.session import current

    current()
    table, signal = toy_table()
    rows = Rows(table[["a", "b"]].to_numpy(), ["a", "b"])
    y = np.digitize(signal, [0, 1][: classes - 1]) if classes else signal.to_numpy()
    model = (classification.LogisticRegression if classes else regression.LinearRegression)(maxIter=3)
    bare, piped = (MLlibModel.of(each, 1).fit(rows, y) for each in (model, Pipeline(stages=[model])))
    assert bare.shortcut_ and not piped.shortcut_
    method = "predict_proba" if classes else "predict"
    np.testing.assert_allclose(getattr(bare, method)(rows), getattr(piped, method)(rows), atol=1e-9)
