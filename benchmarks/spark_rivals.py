"""Plain PySpark, as its guide teaches it. Usage: spark_rivals.py stack|gbt DATA_FOLDER; prints the CV AUC.

The folder holds test.parquet and folds.parquet: the training rows, with the harness's folds as `fold`.
"""

import sys
from functools import reduce
from pathlib import Path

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
from pyspark.ml.tuning import CrossValidator
from pyspark.sql import DataFrame, SparkSession

FOLDS = 5
CATEGORIES = ["region", "shop"]


def members():
    return {
        "logistic": LogisticRegression(regParam=0.001),
        "tree": DecisionTreeClassifier(),
        "forest": RandomForestClassifier(numTrees=20),
    }


def pipeline(train, model):
    codes = [f"{name}_code" for name in CATEGORIES]
    stages = [StringIndexer(inputCols=CATEGORIES, outputCols=codes, handleInvalid="keep")]
    if isinstance(model, LogisticRegression):
        stages.append(OneHotEncoder(inputCols=codes, outputCols=(codes := [f"{name}_hot" for name in codes])))
    numbers = [name for name in train.columns if name.startswith("x")]
    return Pipeline(stages=[*stages, VectorAssembler(inputCols=numbers + codes, outputCol="features"), model])


def chances(model, rows, name):
    return model.transform(rows).select("id", vector_to_array("probability")[1].alias(name))


def validated(estimator, train):
    evaluator = BinaryClassificationEvaluator()
    return CrossValidator(
        estimator=estimator,
        estimatorParamMaps=[{}],
        evaluator=evaluator,
        numFolds=FOLDS,
        foldCol="fold",
        collectSubModels=True,
    ).fit(train)


def stack(train, test):
    second, second_test = train.select("id", "label", "fold"), test.select("id")
    for name, model in members().items():
        fitted = validated(pipeline(train, model), train)
        parts = [
            chances(own[0], train.where(train.fold == fold), name)
            for fold, own in enumerate(fitted.subModels)
        ]
        second = second.join(reduce(DataFrame.union, parts), "id")
        second_test = second_test.join(chances(fitted, test, name), "id")
    stages = [VectorAssembler(inputCols=list(members()), outputCol="features"), LogisticRegression()]
    final = validated(Pipeline(stages=stages), second.cache())
    chances(final, second_test, "y").toArrow()
    return final.avgMetrics[0]


def gbt(train, test):
    """A loop, not a CrossValidator, whose further fit on all rows the harness does not make."""
    scores = []
    for fold in range(FOLDS):
        model = pipeline(train, GBTClassifier(maxIter=50)).fit(train.where(train.fold != fold))
        scores.append(
            BinaryClassificationEvaluator().evaluate(model.transform(train.where(train.fold == fold)))
        )
    chances(model, test, "y").toArrow()
    return sum(scores) / FOLDS


if __name__ == "__main__":
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": False,
    }
    settings |= {"spark.driver.memory": "6g", "spark.sql.shuffle.partitions": 4}
    spark = SparkSession.builder.master("local[*]").config(map=settings).getOrCreate()
    train, test = (
        spark.read.parquet(str(Path(sys.argv[2], f"{name}.parquet"))) for name in ("folds", "test")
    )
    print({"stack": stack, "gbt": gbt}[sys.argv[1]](train.withColumnRenamed("y", "label").cache(), test))
