"""Heart disease: the findings that a cardiologist reads first."""

import narwhals as nw

from harness import Competition, Derive, Feature, Model, hookimpl


@hookimpl
def harness_features(competition: Competition) -> list[Feature]:
    findings = {
        "No chest pain": nw.col("Chest pain type") == 4,
        "Thallium defect": nw.col("Thallium") > 3,
        "ST not rising": nw.col("Slope of ST") > 1,
        "Narrowed vessel": nw.col("Number of vessels fluro") > 0,
    }
    return [
        Derive("findings", findings),
        Derive("Finding count", nw.sum_horizontal(*findings, "Exercise angina")),
        Derive("Share of expected HR", nw.col("Max HR") / (220 - nw.col("Age"))),
        Derive("ST depression per beat", nw.col("ST depression") / nw.col("Max HR")),
    ]


@hookimpl
def harness_models(competition: Competition) -> list[Model]:
    if competition.recipe != "mllib":
        return []
    import mllib_recipe

    return mllib_recipe.models(competition)
