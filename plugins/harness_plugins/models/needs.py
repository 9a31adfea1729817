"""The built-in models that run only where the metric or the columns' values call for them."""

from harness import Competition

CODED_SHARE = 0.5  # of the columns are codes, where CatBoost's own handling of them repays its time
NEIGHBOUR_PAIRS = 5e9  # training rows x all rows
STACKED_BOOSTER_ROWS = 15_000  # with fewer, it learns nothing that the linear stack does not


def unneeded(competition: Competition, codes: list[str]) -> set[str]:
    """The names of those that this competition does not call for. A budget tries more of them."""
    metric = competition.task.metric
    explores = competition.preset == "extended" or competition.task.kind == "multiclass"
    is_median = metric.name == "median_ae"
    needed = {
        "catboost_codes": len(codes) >= max(2, CODED_SHARE * len(competition.columns)),
        "lightgbm_log": metric.objective == "relative" or metric.relative or metric.name == "smape",
        "neighbours": explores and competition.rows * competition.dataset.rows <= NEIGHBOUR_PAIRS,
        "stack_likeliest": is_median,
        # A mean of meta-models would blur the likeliest value.
        "stack_linear": not is_median,
        "stack_lightgbm": competition.task.kind == "multiclass" and competition.rows >= STACKED_BOOSTER_ROWS,
    }
    return {name for name, is_needed in needed.items() if not is_needed}
