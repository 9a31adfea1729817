"""Heart disease on MLlib: the first twelve columns, scaled, in a logistic regression."""

from pyspark.ml import Pipeline
from pyspark.ml.classification import LogisticRegression
from pyspark.ml.feature import StandardScaler, VectorAssembler

from harness import Competition, Model


def models(competition: Competition) -> list[Model]:
    stages = [
        VectorAssembler(inputCols=list(competition.columns)[:12], outputCol="measurements"),
        StandardScaler(inputCol="measurements", outputCol="features"),
        LogisticRegression(maxIter=10),
    ]
    return [Model("spark_logistic", Pipeline(stages=stages))]
