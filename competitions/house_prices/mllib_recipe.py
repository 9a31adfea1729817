"""House Prices on MLlib: a lasso, a forest and boosted trees, stacked by another lasso.

The metric puts the price on the log scale, and the stack is fitted on out-of-fold predictions.
"""

import narwhals as nw
from pyspark.ml.regression import GBTRegressor, LinearRegression, RandomForestRegressor

from harness import Derive, DropRows, Feature, Model


def features() -> list[Feature]:
    large = (nw.col("TotalSF") >= 5500) | (nw.col("GrLivArea") >= 4000)
    return [
        Derive("TotalSF", nw.col("TotalBsmtSF").fill_null(0) + nw.col("1stFlrSF") + nw.col("2ndFlrSF")),
        DropRows("large_and_cheap", large & (nw.col("SalePrice") <= 300_000)),
    ]


def models() -> list[Model]:
    # Without a regParam, elasticNetParam does nothing and the fit is plain least squares.
    return [
        Model("spark_lasso", LinearRegression(elasticNetParam=1, regParam=0.003), "trees"),
        Model("spark_forest", RandomForestRegressor(numTrees=200, maxDepth=20, seed=42), "trees"),
        Model("spark_gbt", GBTRegressor(), "trees"),
        Model("spark_stack", LinearRegression(elasticNetParam=1, regParam=0.001), stacker=True),
    ]
