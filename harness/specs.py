"""The objects that plugins announce."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

if TYPE_CHECKING:
    import narwhals as nw
    import pandas as pd

    from harness.ensemble.combining import EnsembleRows
    from harness.ensemble.finishing import FinishRows
    from harness.frames.columns import Column

# A Narwhals expression, several by output name, or a function of a pandas frame.
Formula: TypeAlias = "nw.Expr | Mapping[str, nw.Expr] | Callable[[pd.DataFrame], Any]"
Selector: TypeAlias = "Callable[[Column], bool]"
HistoryStat: TypeAlias = Literal["mean", "median", "min", "max", "sum", "std", "count", "last", "age"]


def names(value: str | Sequence[str]) -> list[str]:
    return [value] if isinstance(value, str) else list(value)


@dataclass(frozen=True, eq=False)
class Derive:
    """Columns computed once, over train and test, from a frame that holds no label.

    A column of the same name is replaced. A formula that looks at other rows (a lag, a rank) must set
    `whole_table`, and then cannot score new rows.
    """

    name: str
    formula: Formula
    _: KW_ONLY
    whole_table: bool = False
    default: bool = True


@dataclass(frozen=True, eq=False)
class GroupStat:
    """A statistic of `column` by key, or the key's row count, over train and test."""

    name: str
    by: str | Sequence[str]
    column: str | None = None
    stat: Literal["count", "mean", "median", "min", "max", "sum", "std", "nunique"] = "count"
    _: KW_ONLY
    default: bool = True


@dataclass(frozen=True, eq=False)
class Lookup:
    """The columns of `table`, which has one row per key, joined on `on`."""

    name: str
    table: pd.DataFrame
    on: str | Sequence[str]
    _: KW_ONLY
    default: bool = True


@dataclass(frozen=True, eq=False)
class Aggregate:
    """Statistics of the side rows that share a main row's key, and precede it if both have a time.

    Attributes:
        table: A link's name, or with `on` any side table's.
        on: The key: names that both tables have, or the side table's name for each of the main rows'.
        columns: The side columns to aggregate. Unset, all but those that only number the rows.
        stats: Any of "count", "mean", "min", "max", "sum", "std", "nunique", "mode", "latest" and
            "intervals". Unset, all of them.
        levels: For how many of the categories' commonest levels "count" and "sum" are given as well.
        parse: For columns of words such as "$12.50": a function from a Series of them to their numbers,
            which are aggregated too, as `COLUMN_number`.
        prefix: What its columns' names begin with, before a dot. Unset, its name.
        time: The side rows' time column, or False to let every row count. Unset, the link's.
        before: The main rows' time column. Unset, the link's.
    """

    name: str
    table: str
    on: str | Sequence[str] | Mapping[str, str] | None = None
    _: KW_ONLY
    columns: str | Sequence[str] | None = None
    stats: str | Sequence[str] | None = None
    levels: int = 0
    parse: Mapping[str, Callable[[pd.Series], Any]] = field(default_factory=dict)
    prefix: str | None = None
    time: str | Literal[False] | None = None
    before: str | None = None
    default: bool = True


@dataclass(frozen=True, eq=False)
class Fitted:
    """A transformer fitted inside each fold, on training rows and their labels.

    `columns` are its inputs: names, a test on each `Column`, or None for all. With `replace` its outputs
    take their place. With `cross_fit` a training row's value comes from a fit that left the row out.
    """

    name: str
    transformer: Any
    columns: str | Sequence[str] | Selector | None = None
    _: KW_ONLY
    replace: bool = False
    cross_fit: bool = False
    default: bool = True


@dataclass(frozen=True, eq=False)
class DropRows:
    """Leaves out the training rows where `condition`, which may read the label, is true."""

    name: str
    condition: Formula
    _: KW_ONLY
    default: bool = True


@dataclass(frozen=True, eq=False)
class History:
    """A statistic of a series' past, in a forecast. A row reads nothing from after its origin.

    The window holds the `window` latest steps, up to the origin, that lie a whole number of `season`s before
    the row. So `History("lag")` is the value at the origin, and `season=7` that of the last same weekday.

    Attributes:
        window: How many steps it reads; None for all. Steps without a row are passed over.
        stat: "last" is the latest value in the window, and "age" how many steps before the row that lies.
        column: The numbers that it reads, which the test file may lack. Unset, the first target.
        by: Other keys than the series'. Each step then has the mean of the rows that share them.
        lag: Ends the window this many steps before the origin.
        shift: Takes the row to be this many steps later, for the neighbours of a seasonal value.
        around: Each step has its mean with this many steps on either side.
        skip_zeros: Whether to pass over the rows whose value is zero.
    """

    name: str
    window: int | None = 1
    stat: HistoryStat = "mean"
    _: KW_ONLY
    season: int = 1
    column: str | None = None
    by: str | Sequence[str] | None = None
    lag: int = 0
    shift: int = 0
    around: int = 0
    skip_zeros: bool = False
    default: bool = True


Feature: TypeAlias = Derive | GroupStat | Lookup | Aggregate | Fitted | DropRows | History


@dataclass(frozen=True, eq=False)
class Target:
    """A target computed from the column `source`, which leaves the features."""

    name: str
    source: str
    formula: Formula


@dataclass(frozen=True)
class Range:
    """A span to search; whole numbers if both ends are."""

    low: float
    high: float
    log: bool = False

    @property
    def whole(self) -> bool:
        return isinstance(self.low, int) and isinstance(self.high, int)


@dataclass(frozen=True, eq=False)
class Model:
    """An estimator, fitted once per fold.

    Attributes:
        view: "raw", "trees", "dense" or a `View`. Unset, it is "raw" for a pipeline that picks its own
            columns and "dense" otherwise.
        features: The only columns and features that it sees. Unset, it sees all that the run has.
        extra: `Fitted` features that are off by default and that it sees as well.
        history: Whether it sees the `History` features, where `features` is unset.
        max_rows: The most rows that one fit trains on. With folds in time, the later are likelier drawn.
        refit: Whether one fit on all rows always predicts the test rows, as decisions do not average.
        space: The parameters to tune: a `Range` or a list of choices for each.
        requires: Modules that it imports when it trains.
        default: Whether it runs when neither `--models` nor `models` says what to run.
        stacker: Whether it is a meta-model, fitted on the other models' out-of-fold predictions.
        passthrough: Whether, as a meta-model, it sees the features too.
        seed: Added to the run's seed.
        fold_settings: Parameters for each fold, and last for a refit; tuning sets them.
    """

    name: str
    estimator: Any
    view: Any = None
    _: KW_ONLY
    features: Sequence[str] | None = None
    extra: Sequence[str] = ()
    history: bool = True
    max_rows: int | None = None
    refit: bool = False
    space: Mapping[str, Range | Sequence[Any]] = field(default_factory=dict)
    requires: Sequence[str] = ()
    default: bool = True
    stacker: bool = False
    passthrough: bool = False
    seed: int = 0
    fold_settings: Sequence[Mapping[str, Any]] = ()


@dataclass(frozen=True, eq=False)
class Metric:
    """`score(truth, predicted)`, which also gets `sample_weight=` if the competition has weights.

    Attributes:
        needs: What is scored and submitted, which decides the task. Classes arrive as 0, 1, ... with the
            positive class of two as 1. "probability" is a vector for two classes and else a matrix;
            "ranking" is a matrix of the `top` likeliest classes, best first.
        objective: The loss that regressors and blends minimise.
        quantile: With "absolute", the share of the targets that should lie below their predictions.
        relative: With "squared", whether an error is first divided by its target, as "relative" does.
        log_scale: Whether to train and blend on log(1 + target).
        bounds: Where predictions are clipped.
        defined: From the true values to which of them can be scored; the other rows are left out.
    """

    name: str
    score: Callable[..., float]
    _: KW_ONLY
    greater_is_better: bool
    needs: Literal["value", "probability", "label", "ordinal", "ranking"] = "value"
    objective: Literal["squared", "absolute", "relative"] = "squared"
    quantile: float = 0.5
    relative: bool = False
    log_scale: bool = False
    bounds: tuple[float | None, float | None] = (None, None)
    top: int = 0
    aliases: Sequence[str] = ()
    defined: Callable[[Any], Any] | None = None


@dataclass(frozen=True, eq=False)
class Ensembler:
    """A way to combine the models' predictions. It is fitted on other folds than the one it is scored on.

    Attributes:
        combine: From an array of model x row x output, and from what `fit` returned, to row x output.
            Without it the result is a weighted mean, and `fit` returns the weights.
        fit: Learns from an `EnsembleRows`.
        prior: Weights by model name, 1 for any other, where no earlier fold has rows to fit on.
        stacked: Whether it combines the meta-models' predictions, in place of the models'.
        default: Whether it competes when `[ensemble] method` does not name it.

    >>> import numpy as np
    >>> median = Ensembler("median", lambda predictions: np.median(predictions, axis=0))
    >>> median.combine(np.array([[[1.0]], [[2.0]], [[9.0]]])).tolist()  # three models, one row
    [[2.0]]
    """

    name: str
    combine: Callable[..., Any] | None = None
    _: KW_ONLY
    fit: Callable[[EnsembleRows], Any] | None = None
    prior: Mapping[str, float] = field(default_factory=dict)
    stacked: bool = False
    default: bool = True


@dataclass(frozen=True, eq=False)
class Finish:
    """A step after the ensemble, such as clipping or rounding, which is kept if it scores better.

    Attributes:
        apply: From one target's predictions, and from what `fit` returned, to as many new ones. They are
            values in the target's unit, ranks, the positive class's probabilities, or a column per class.
        fit: Learns from a `FinishRows`, of other folds than the one that it is scored on.
        always: Whether to keep it even if it scores no better.
        default: Whether it is tried when `[ensemble] finishes` does not say which are.

    >>> import numpy as np
    >>> cap = Finish("cap", np.minimum, fit=lambda rows: rows.highest)
    >>> cap.apply(np.array([3.0, 12.0]), 10).tolist()
    [3.0, 10.0]
    """

    name: str
    apply: Callable[..., Any]
    _: KW_ONLY
    fit: Callable[[FinishRows], Any] | None = None
    always: bool = False
    default: bool = True


@dataclass(frozen=True, eq=False)
class Library:
    """What the estimators of the package `name` need to be repeatable, single-threaded and quiet.

    `settings(parameters, seed)` returns the parameters to change in each fold's copy of one of them.
    """

    name: str
    settings: Callable[[dict[str, Any], int], Mapping[str, Any]]
