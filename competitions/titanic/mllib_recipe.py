"""Titanic on MLlib: three filled columns, a logistic regression, a tree, and the names as text."""

from pyspark.ml import Pipeline
from pyspark.ml.classification import DecisionTreeClassifier, LogisticRegression
from pyspark.ml.feature import HashingTF, StringIndexer, Tokenizer, VectorAssembler

from harness import Fitted, Model
from harness_plugins.features import fill

COLUMNS = ["Pclass", "Sex", "Age", "SibSp", "Parch", "Fare", "Embarked"]
INDEXED = {"Sex": "SexIndex", "Embarked": "EmbarkedIndex"}


def features() -> list[Fitted]:
    return [fill("Age", value=30), fill("Embarked", "mode"), fill("Fare", value=36)]


def assembled(classifier: object) -> Pipeline:
    """The indexer is fitted with the classifier, so test rows get the training rows' codes."""
    indexer = StringIndexer(inputCols=list(INDEXED), outputCols=list(INDEXED.values()))
    assembler = VectorAssembler(inputCols=[INDEXED.get(name, name) for name in COLUMNS], outputCol="features")
    return Pipeline(stages=[indexer, assembler, classifier])


def models() -> list[Model]:
    words = Tokenizer(inputCol="Name", outputCol="words")
    counts = HashingTF(inputCol="words", outputCol="features")
    names = Pipeline(stages=[words, counts, LogisticRegression(maxIter=10, regParam=0.001)])
    return [
        Model("spark_logistic", assembled(LogisticRegression())),
        Model("spark_tree", assembled(DecisionTreeClassifier())),
        Model("spark_names", names, features=["Name"]),
    ]
