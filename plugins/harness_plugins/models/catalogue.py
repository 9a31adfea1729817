"""The built-in models. `portfolio` says which of them run, and holds their settings."""

from dataclasses import replace
from typing import Any

from sklearn import ensemble, linear_model, svm, tree
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.preprocessing import StandardScaler

from harness import Competition, Library, Model, Range, hookimpl
from harness_plugins.boosters import CatBoost, LightGBM, XGBoost
from harness_plugins.boosters.libraries import LIBRARIES
from harness_plugins.forecast.catalogue import is_for_forecasters_alone
from harness_plugins.models.codes import Coded, code_columns
from harness_plugins.models.learners import Kernel, Lasso, Linear, Network, SmoothModel
from harness_plugins.models.likeliest import LikeliestValue
from harness_plugins.models.log_scale import LogLightGBM
from harness_plugins.models.needs import unneeded
from harness_plugins.models.neighbours import Neighbours
from harness_plugins.models.portfolio import GENERATED, PRESETS, SETTINGS, SIZES, SPACES
from harness_plugins.models.positive_logistic import PositiveLogistic
from harness_plugins.models.smooth import Smooth

RAMPS_UP_TO_COLUMNS = 150
GENERATED_UP_TO_CELLS = 50_000_000
# A boosting round reads rows x columns x outputs.
CHEAP_ROUND_CELLS = 3_000_000
COSTLY_ROUND_CELLS = 20_000_000
COSTLY_ROUND_COLUMNS = 0.3  # the share that each class's tree then reads
# A round grows a tree per class, so beyond this many classes boosters take fewer, longer steps.
STRIDE_CLASSES = 8
MAX_STRIDE = 3


@hookimpl
def harness_libraries() -> list[Library]:
    return LIBRARIES


@hookimpl
def harness_models(competition: Competition) -> list[Model]:
    task = competition.task
    rows = competition.rows
    columns = len(competition.columns)
    size = next(position for position, most in enumerate(SIZES.values()) if rows <= most)
    codes = code_columns(competition)
    models = {model.name: model for model in _models(competition, codes)}
    left_out = unneeded(competition, codes)
    on = [
        name
        for name, most, widest in PRESETS[competition.preset]
        if _work(competition, models[name]) <= most and columns <= widest and name not in left_out
    ]
    if is_for_forecasters_alone(competition):
        on = []
    stride = min(max(len(target.outputs) for target in task.targets) / STRIDE_CLASSES, MAX_STRIDE)
    round_cells = rows * max(columns, 1) * len(task.outputs)
    for name, settings in SETTINGS.items():
        sized = {key: value[size] if isinstance(value, tuple) else value for key, value in settings.items()}
        if stride > 1 and "max_rounds" in sized:
            sized["learning_rate"] *= stride**0.5
            sized["max_rounds"] = int(sized["max_rounds"] / stride)
        if "min_rounds" in sized:  # a booster whose rounds are costly takes no more than it needs
            sized["min_rounds"] = int(sized["min_rounds"] * min(1, CHEAP_ROUND_CELLS / round_cells))
            if round_cells > COSTLY_ROUND_CELLS and task.kind == "multiclass":
                sized["feature_fraction"] = COSTLY_ROUND_COLUMNS
        models[name].estimator.set_params(**sized)
    for model in models.values():
        if task.metric.quantile != 0.5 and isinstance(model.estimator, LightGBM):
            model.estimator.set_params(loss="quantile", alpha=task.metric.quantile)
    return [
        replace(
            models[name],
            default=name in on and not competition.distributed,
            space=SPACES.get(name, models[name].space),
        )
        for name in dict.fromkeys([*on, *models])
    ]


def _work(competition: Competition, model: Model) -> float:
    """Rows x targets, and x half the classes for models whose time grows with them as a booster's does."""
    per_class = 0 if isinstance(model.estimator, SmoothModel) else 0.5
    return competition.rows * sum(max(1, len(each.outputs) * per_class) for each in competition.task.targets)


def _models(competition: Competition, codes: list[str]) -> list[Model]:
    task = competition.task
    rows = competition.rows
    columns = len(competition.columns)
    loss = "classes" if task.classifies else "squared" if task.metric.objective == "squared" else "absolute"
    generated = GENERATED if rows * columns <= GENERATED_UP_TO_CELLS else ()
    keys = generated[:1] if codes else ()
    forest = {"n_estimators": 60, "min_samples_leaf": max(2, rows // 4000), "max_features": 0.5}
    likeliest = LikeliestValue(leaf_rows=max(3, rows // 2500))
    single = {"max_depth": 5, "min_samples_leaf": 5}

    def either(classifier: Any, regressor: Any, **settings: Any) -> Any:
        return (classifier if task.classifies else regressor)(**settings)

    if task.classifies:
        machine = CalibratedClassifierCV(svm.SVC(), cv=3)
    else:
        machine = TransformedTargetRegressor(svm.SVR(), transformer=StandardScaler())
    cost = {f"{'estimator' if task.classifies else 'regressor'}__C": Range(0.1, 30.0, log=True)}
    lightgbm: dict[str, Any] = {"view": "trees", "requires": ["lightgbm"]}
    return [
        Model("lightgbm", LightGBM(loss), extra=generated, **lightgbm),
        Model("lightgbm_extra", LightGBM(loss), extra=generated, **lightgbm),
        Model("lightgbm_long", LightGBM(loss), extra=generated, **lightgbm),
        Model("lightgbm_quick", LightGBM(loss), **lightgbm),
        Model("lightgbm_log", LogLightGBM(), extra=generated, **lightgbm),
        Model("xgboost", XGBoost(loss), "trees", extra=generated, requires=["xgboost"]),
        Model("catboost", CatBoost(loss), "trees", extra=keys, requires=["catboost"]),
        Model("catboost_codes", CatBoost(loss), Coded(), requires=["catboost"]),
        Model("catboost_long", CatBoost(loss), "trees", requires=["catboost"]),
        Model("linear", Linear(loss)),
        Model("lasso", Lasso(loss), space={"penalty": Range(0.1, 10.0, log=True)}),
        Model(
            "spline",
            Linear(loss),
            Smooth(ramps=6 if columns <= RAMPS_UP_TO_COLUMNS else 0, ranked=0),
            extra=keys,
        ),
        Model("mlp", Network(loss), Smooth()),
        Model("mlp_ramps", Network(loss), Smooth(ramps=5), extra=keys),
        Model("mlp_long", Network(loss), Smooth(ramps=5)),
        Model("kernel", Kernel(loss), Smooth()),
        Model("neighbours", Neighbours(loss), Smooth()),
        Model("svm", machine, space=cost),
        Model("tree", either(tree.DecisionTreeClassifier, tree.DecisionTreeRegressor, **single), "trees"),
        Model(
            "forest",
            either(ensemble.RandomForestClassifier, ensemble.RandomForestRegressor, **forest),
            "trees",
        ),
        Model(
            "extra_trees",
            either(ensemble.ExtraTreesClassifier, ensemble.ExtraTreesRegressor, **forest),
            "trees",
            extra=generated,
        ),
        Model("stack_linear", _stacker(competition), stacker=True),
        Model("stack_lightgbm", LightGBM(loss), stacker=True, **lightgbm),
        Model("stack_likeliest", likeliest, "trees", stacker=True, passthrough=True, refit=True),
    ]


def _stacker(competition: Competition) -> Any:
    task = competition.task
    if not task.classifies:
        return linear_model.LinearRegression(positive=True)
    if len(task.outputs) == 1 and not competition.config.ensemble.passthrough:
        return PositiveLogistic(C=0.1)
    return linear_model.LogisticRegression(C=0.1, max_iter=300)  # a column may speak against a class
