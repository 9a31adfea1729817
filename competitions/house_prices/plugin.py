"""House Prices: totals, ordered grades, logarithms of skewed areas, and a flag for the outliers."""

import narwhals as nw
from sklearn.linear_model import Lasso

from harness import Competition, Derive, Feature, Model, hookimpl

# Worst first. "NA", for a house without the thing graded, counts as 0.
QUALITY = ["Po", "Fa", "TA", "Gd", "Ex"]
GRADES = {
    **dict.fromkeys(["ExterQual", "ExterCond", "BsmtQual", "BsmtCond", "HeatingQC"], QUALITY),
    **dict.fromkeys(["KitchenQual", "FireplaceQu", "GarageQual", "GarageCond"], QUALITY),
    "BsmtExposure": ["No", "Mn", "Av", "Gd"],
    "BsmtFinType1": ["Unf", "LwQ", "Rec", "BLQ", "ALQ", "GLQ"],
    "GarageFinish": ["Unf", "RFn", "Fin"],
    "Functional": ["Sal", "Sev", "Maj2", "Maj1", "Mod", "Min2", "Min1", "Typ", "NA"],
}
SKEWED = ["LotArea", "LotFrontage", "GrLivArea", "1stFlrSF", "TotalSF"]


def total(*columns: str) -> nw.Expr:
    return nw.sum_horizontal(nw.col(name).fill_null(0) for name in columns)


def grade(column: str, order: list[str]) -> nw.Expr:
    ranks = (nw.when(nw.col(column) == level).then(rank).otherwise(0) for rank, level in enumerate(order, 1))
    return nw.sum_horizontal(ranks)


@hookimpl
def harness_features(competition: Competition) -> list[Feature]:
    if competition.recipe == "mllib":
        import mllib_recipe

        return mllib_recipe.features()
    return [
        Derive("TotalSF", total("TotalBsmtSF", "1stFlrSF", "2ndFlrSF")),
        Derive("FinishedSF", total("BsmtFinSF1", "BsmtFinSF2", "GrLivArea")),
        Derive("PorchSF", total("OpenPorchSF", "EnclosedPorch", "3SsnPorch", "ScreenPorch", "WoodDeckSF")),
        Derive("Baths", total("FullBath", "BsmtFullBath") + total("HalfBath", "BsmtHalfBath") / 2),
        Derive("Age", nw.col("YrSold") - nw.col("YearBuilt")),
        Derive("QualityArea", nw.col("OverallQual") * nw.col("TotalSF").sqrt()),
        Derive("grades", {f"{column}Grade": grade(column, order) for column, order in GRADES.items()}),
        Derive("logs", {f"Log{column}": (nw.col(column) + 1).log() for column in SKEWED}),
        # The outliers: very large houses sold unfinished. They are few, but they dominate the squared error,
        # and one in a fold's training rows teaches the models about the others.
        Derive("Unfinished", (nw.col("GrLivArea") >= 4000) & (nw.col("SaleCondition") == "Partial")),
    ]


@hookimpl
def harness_models(competition: Competition) -> list[Model]:
    if competition.recipe == "mllib":
        import mllib_recipe

        return mllib_recipe.models()
    return [Model("lasso", Lasso(alpha=5e-4, tol=1e-3), view="dense")]
