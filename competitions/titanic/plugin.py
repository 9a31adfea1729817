"""Titanic: who a passenger was, whom they travelled with, and what became of those."""

import narwhals as nw
import pandas as pd

from harness import Competition, Derive, Feature, Fitted, GroupStat, Model, hookimpl
from harness_plugins.target_means import TargetMeans

TITLES = {
    "Mr": "Mr",
    "Mrs": "Mrs",
    "Mme": "Mrs",
    "Miss": "Miss",
    "Mlle": "Miss",
    "Ms": "Miss",
    "Master": "Master",
}


def title(passengers: pd.DataFrame) -> pd.Series:
    written = passengers["Name"].str.extract(r",\s*([^.]+)\.", expand=False)
    return written.map(TITLES).fillna(passengers["Sex"].map({"male": "Sir", "female": "Mrs"}))


def companions(passengers: pd.DataFrame) -> pd.DataFrame:
    """Women and boys mostly lived or died with their own people, and men did not, so men are kept apart."""
    surname = passengers["Name"].str.extract(r"^([^,]+)", expand=False)
    side = passengers["Title"].isin(["Mr", "Sir"]).map({True: " men", False: " women and boys"})
    # Relatives often hold consecutive tickets, so the last digits are left out.
    family = surname + " " + passengers["Ticket"].str[:-2]
    return pd.DataFrame({"Family": family + side, "Party": passengers["Ticket"] + side})


@hookimpl
def harness_features(competition: Competition) -> list[Feature]:
    if competition.recipe == "mllib":
        import mllib_recipe

        return mllib_recipe.features()
    return [
        Derive("Title", title),
        Derive("FamilySize", nw.col("SibSp") + nw.col("Parch") + 1),
        Derive("Deck", nw.col("Cabin").str.slice(0, 1)),
        GroupStat("TicketSize", by="Ticket"),
        Derive("FarePerPerson", nw.col("Fare") / nw.col("TicketSize").fill_null(1)),
        GroupStat("TypicalAge", by=["Title", "Pclass"], column="Age", stat="median"),
        Derive("AgeGuess", nw.coalesce("Age", "TypicalAge")),
        Derive("companions", companions),
        Fitted("survival", TargetMeans(smoothing=1), columns=["Family", "Party"], replace=True),
    ]


@hookimpl
def harness_models(competition: Competition) -> list[Model]:
    if competition.recipe != "mllib":
        return []
    import mllib_recipe

    return mllib_recipe.models()
