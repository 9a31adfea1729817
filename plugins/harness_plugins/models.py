"""The built-in models."""

from dataclasses import replace

import numpy as np
from sklearn import calibration, compose, ensemble, linear_model, neural_network, preprocessing, svm, tree

from harness import Competition, Model, Range, hookimpl
from harness_plugins.boosters import CatBoost, LightGBM, XGBoost


def _scaled(regressor: object) -> object:
    return compose.TransformedTargetRegressor(regressor, transformer=preprocessing.StandardScaler())


@hookimpl
def harness_models(competition: Competition) -> list[Model]:
    task = competition.task
    loss = "classes" if task.classifies else "squared" if task.metric.objective == "squared" else "absolute"
    leaf = max(3, competition.rows // 2000)
    if task.classifies:
        linear = linear_model.LogisticRegression(C=0.3, max_iter=300)
        lasso = linear_model.LogisticRegression(C=0.3, l1_ratio=1, solver="saga", tol=1e-3)
        single = tree.DecisionTreeClassifier(max_depth=5, min_samples_leaf=5)
        forest = ensemble.RandomForestClassifier(100, min_samples_leaf=leaf)
        extra = ensemble.ExtraTreesClassifier(100, min_samples_leaf=leaf)
        kernel = calibration.CalibratedClassifierCV(svm.SVC(), ensemble=False, cv=3)
        network = neural_network.MLPClassifier((128, 64), max_iter=20, alpha=1)
        stack = linear_model.LogisticRegression(C=0.3, max_iter=300)
    else:
        linear = linear_model.RidgeCV(np.logspace(-1, 3, 9))
        lasso = _scaled(linear_model.Lasso(2e-3))
        single = tree.DecisionTreeRegressor(max_depth=5, min_samples_leaf=5)
        forest = ensemble.RandomForestRegressor(100, min_samples_leaf=leaf, max_features=0.33)
        extra = ensemble.ExtraTreesRegressor(100, min_samples_leaf=leaf, max_features=0.33)
        kernel = _scaled(svm.SVR())
        network = _scaled(neural_network.MLPRegressor(hidden_layer_sizes=(128, 64), max_iter=20, alpha=1))
        stack = linear_model.LinearRegression(positive=True)
    space = {
        "num_leaves": Range(4, 128, log=True),
        "min_data_in_leaf": Range(3, 100, log=True),
        "feature_fraction": Range(0.2, 1.0),
    }
    models = [
        Model(
            "lightgbm",
            LightGBM(loss, num_leaves=16, feature_fraction=0.5),
            "trees",
            requires=["lightgbm"],
            space=space,
        ),
        Model("xgboost", XGBoost(loss, max_depth=5), "trees", requires=["xgboost"], default=False),
        Model("catboost", CatBoost(loss), "trees", requires=["catboost"], default=False),
        Model("linear", linear),
        Model("lasso", lasso, default=False),
        Model("tree", single, "trees", default=False),
        Model("forest", forest, "trees", default=False),
        Model("extra_trees", extra, "trees", default=False),
        Model("svm", kernel, default=False),
        Model("mlp", network, default=False),
        Model("stack_linear", stack, stacker=True, default=not competition.distributed),
    ]
    return [replace(model, default=False) for model in models] if competition.distributed else models
