"""The features that every competition gets, chosen from its columns."""

from dataclasses import replace
from itertools import combinations

import narwhals as nw

from harness import Column, Competition, Derive, Feature, Fitted, hookimpl
from harness_plugins import features
from harness_plugins.features.generated import Combinations
from harness_plugins.features.keys import BestKeys
from harness_plugins.forecast.features import forecast_panel
from harness_plugins.target_means import TargetMeans

MANY_LEVELS = 10  # with fewer, one-hot columns and codes say it all
MAX_COUNTED = 20
MAX_PAIRED_DATES = 5
SEPARATORS = "/_|:-"
MAX_PARTS = 4
MAX_DISTRIBUTED_LEVELS = 25_000  # among the rows that `competition.columns` profiles


def has_many_levels(column: Column) -> bool:
    return column.kind == "category" and column.distinct > MANY_LEVELS


def is_tabular(column: Column) -> bool:
    return column.kind in ("number", "date", "category") and column.distinct > 1


def parts_of(column: Column) -> list[Derive]:
    """If every common level has the same few pieces, those pieces."""
    for separator in SEPARATORS:
        pieces = [level.split(separator) for level in column.levels]
        if len({len(each) for each in pieces}) == 1 and 1 < len(pieces[0]) <= MAX_PARTS:
            numeric = [all(map(str.isdecimal, part)) for part in zip(*pieces, strict=True)]
            return [features.code_parts(column.name, separator, numeric)]
    return []


@hookimpl
def harness_features(competition: Competition) -> list[Feature]:
    columns = list(competition.columns.values())
    forecast = forecast_panel(competition) is not None  # its history says more than a mean over all dates
    robust = competition.task.metric.objective != "squared"
    on: list[Feature] = [features.date_parts(column.name) for column in columns if column.kind == "date"]
    dates = [column.name for column in columns if column.kind == "date"][:MAX_PAIRED_DATES]
    on += [Derive(f"{start}_to_{end}", nw.col(end) - nw.col(start)) for start, end in combinations(dates, 2)]
    # Where the table is distributed, a count of near-unique values would be as long as the table.
    counted = [c for c in columns if not competition.distributed or c.distinct < MAX_DISTRIBUTED_LEVELS]
    on += [parts for column in columns if has_many_levels(column) for parts in parts_of(column)]
    on += [features.count(column.name) for column in counted if has_many_levels(column)][:MAX_COUNTED]
    on += [
        Derive(f"length_{column.name}", nw.col(column.name).str.len_chars())
        for column in columns
        if column.kind == "text"
    ]
    on += [Fitted("target_means", TargetMeans(robust=robust), has_many_levels, default=not forecast)]
    on += [replace(features.text(), default=not competition.distributed)]
    # Where a fold's scored rows are later, or of other groups, a count says less of them than of the others.
    cv = competition.config.cv
    keys = BestKeys(robust=robust, counts=0) if cv.time or cv.group else BestKeys(robust=robust)
    off = [
        features.fill(how="mean"),
        features.fill(how="median"),
        features.fill(features.is_category, "mode"),
        features.category_codes(),
        features.one_hot(),
        features.scale(),
        features.target_encoding(),
        features.select_by_importance(),
        Fitted("key_means", keys, is_tabular),
        Fitted("combined", Combinations(), is_tabular),
    ]
    return [*on, *(replace(feature, default=False) for feature in off)]
