"""Plain PySpark. Usage: spark_rivals.py stack|gbt DATA_FOLDER; prints the CV AUC.

It makes the harness's fits and no more: one for each model and fold, as many at once as there are cores.
`CrossValidator` would fit once more on all rows, and its `parallelism` does not extend to folds.
The folder holds test.parquet and folds.parquet: the training rows, with the harness's folds as `fold`.
"""

import sys
from functools import reduce
from multiprocessing.pool import ThreadPool
from pathlib import Path

import joblib
from pyspark.ml import Pipeline
from pyspark.ml.classification import (
    DecisionTreeClassifier,
    GBTClassifier,
    LogisticRegression,
    RandomForestClassifier,
)
from pyspark.ml.evaluation import BinaryClassificationEvaluator
from pyspark.ml.feature import OneHotEncoder, StringIndexer, VectorAssembler
from pyspark.ml.functions import vector_to_array
from pyspark.sql import DataFrame, SparkSession, functions

CORES = joblib.cpu_count()
FOLDS = range(5)
CATEGORIES = ["region", "shop"]


def members():
    return {
        "logistic": LogisticRegression(regParam=0.001),
        "tree": DecisionTreeClassifier(),
        "forest": RandomForestClassifier(numTrees=20),
    }


def pipeline(train, model):
    encoded = [f"{name}_code" for name in CATEGORIES]
    stages = [StringIndexer(inputCols=CATEGORIES, outputCols=encoded, handleInvalid="keep")]
    if isinstance(model, LogisticRegression):
        indicators = [f"{name}_hot" for name in encoded]
        stages.append(OneHotEncoder(inputCols=encoded, outputCols=indicators))
        encoded = indicators
    numbers = [name for name in train.columns if name.startswith("x")]
    stages.append(VectorAssembler(inputCols=numbers + encoded, outputCol="features"))
    return Pipeline(stages=[*stages, model])


def cross_validated(estimators, train, test):
    """A column for each estimator: its out-of-fold chances, and its fold models' mean for the test rows."""

    def chances(model, rows, name):
        return model.transform(rows).select("id", vector_to_array("probability")[1].alias(name))

    def fit(name, fold):
        model = estimators[name].fit(train.where(train.fold != fold))
        return chances(model, train.where(train.fold == fold), name), chances(model, test, name)

    jobs = [(name, fold) for name in estimators for fold in FOLDS]
    with ThreadPool(CORES) as pool:
        fitted = dict(zip(jobs, pool.starmap(fit, jobs, chunksize=1), strict=True))
    held_out = train.select("id", "label", "fold")
    averaged = test.select("id")
    for name in estimators:
        held, tested = zip(*(fitted[name, fold] for fold in FOLDS), strict=True)
        held_out = held_out.join(reduce(DataFrame.union, held), "id")
        mean = reduce(DataFrame.union, tested).groupBy("id").agg(functions.avg(name).alias(name))
        averaged = averaged.join(mean, "id")
    return held_out.cache(), averaged.cache()


def stack(train, test):
    second = cross_validated({name: pipeline(train, model) for name, model in members().items()}, train, test)
    stages = [VectorAssembler(inputCols=list(members()), outputCol="features"), LogisticRegression()]
    return cross_validated({"y": Pipeline(stages=stages)}, *second)


def gbt(train, test):
    return cross_validated({"y": pipeline(train, GBTClassifier(maxIter=50))}, train, test)


if __name__ == "__main__":
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.memory": "6g",
        "spark.driver.defaultJavaOptions": "-XX:+UseParallelGC",
        "spark.sql.shuffle.partitions": 2 * CORES,
        "spark.ui.enabled": False,
        "spark.ui.showConsoleProgress": False,
    }
    spark = SparkSession.builder.master(f"local[{CORES}]").config(map=settings).getOrCreate()
    train = spark.read.parquet(str(Path(sys.argv[2], "folds.parquet"))).withColumnRenamed("y", "label")
    test = spark.read.parquet(str(Path(sys.argv[2], "test.parquet")))
    held_out, submission = {"stack": stack, "gbt": gbt}[sys.argv[1]](train.cache(), test.cache())
    submission.toArrow()
    print(BinaryClassificationEvaluator(rawPredictionCol="y").evaluate(held_out))
