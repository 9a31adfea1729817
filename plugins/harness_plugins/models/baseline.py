"""The pandas/scikit-learn baseline: pipelines under a stacking estimator, on all cores.

`harness bench` runs it as a program, so it imports nothing of the harness. Its arguments are a folder with
the job and one of `WAYS`. It saves each split's predictions there, and prints its name and how often it
fitted each model.
"""

import json
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn import clone, config_context, ensemble, linear_model
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

TRAIN = 1
VALID = 2
INNER_FOLDS = 5


def estimators(classify: bool) -> dict[str, Any]:
    if classify:
        return {
            "linear": linear_model.LogisticRegression(max_iter=1000),
            "forest": ensemble.RandomForestClassifier(200, random_state=0),
            "boosting": ensemble.HistGradientBoostingClassifier(random_state=0),
            "final": linear_model.LogisticRegression(max_iter=1000),
        }
    return {
        "linear": linear_model.RidgeCV(),
        "forest": ensemble.RandomForestRegressor(200, random_state=0),
        "boosting": ensemble.HistGradientBoostingRegressor(random_state=0),
        "final": linear_model.RidgeCV(),
    }


def stack(classify: bool, weighted: bool = False) -> Any:
    numbers = make_column_selector(dtype_include="number")
    strings = make_column_selector(dtype_exclude="number")
    scaler = StandardScaler().set_fit_request(sample_weight=False) if weighted else StandardScaler()
    wide = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), scaler), numbers),
        (OneHotEncoder(handle_unknown="ignore", max_categories=50, sparse_output=False), strings),
    )
    codes = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    narrow = make_column_transformer((codes, strings), remainder="passthrough")
    models = estimators(classify)
    if weighted:
        models = {name: model.set_fit_request(sample_weight=True) for name, model in models.items()}
    final = models.pop("final")
    members = [
        (name, make_pipeline(wide if name == "linear" else narrow, model)) for name, model in models.items()
    ]
    kind = ensemble.StackingClassifier if classify else ensemble.StackingRegressor
    return kind(members, final, cv=INNER_FOLDS, n_jobs=-1)


@dataclass(frozen=True)
class Problem:
    """One target."""

    y: np.ndarray
    weights: np.ndarray | None
    classes: int  # 0 for a quantity
    roles: np.ndarray  # split x labelled row; the last split trains on all rows
    test: np.ndarray
    refit: bool  # whether the harness fits on all rows too

    @property
    def folds(self) -> list[tuple[np.ndarray, np.ndarray]]:
        return [(np.flatnonzero(roles == TRAIN), np.flatnonzero(roles == VALID)) for roles in self.roles[:-1]]

    @property
    def everything(self) -> np.ndarray:
        return np.flatnonzero(self.roles[-1] == TRAIN)

    def stack(self) -> Any:
        with config_context(enable_metadata_routing=self.weights is not None):
            return stack(self.classes > 0, self.weights is not None)

    def outputs(self, model: Any, table: pd.DataFrame, train: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """For `rows`, of a copy of `model` that is fitted on `train`."""
        y = self.y[train].astype(int if self.classes else float)
        weights = {} if self.weights is None else {"sample_weight": self.weights[train]}
        with config_context(enable_metadata_routing=bool(weights)):
            model = clone(model).fit(table.iloc[train], y, **weights)
        if not self.classes:
            return model.predict(table.iloc[rows])[:, None]
        probabilities = np.zeros((len(rows), self.classes))
        probabilities[:, model.classes_] = model.predict_proba(table.iloc[rows])
        return probabilities[:, 1:] if self.classes == 2 else probabilities


def nested(problem: Problem, table: pd.DataFrame) -> tuple[list[np.ndarray], int]:
    """As its users write it: the stack is cross-validated, and then fitted on all rows."""
    splits = [*problem.folds, (problem.everything, problem.test)]
    outputs = [problem.outputs(problem.stack(), table, train, rows) for train, rows in splits]
    return outputs, len(splits) * (INNER_FOLDS + 1)


def once_per_fold(problem: Problem, table: pd.DataFrame) -> tuple[list[np.ndarray], int]:
    """As the harness does it: the meta-model is cross-validated on the models' out-of-fold predictions."""
    whole = problem.stack()
    splits = problem.folds
    if problem.refit:
        splits.append((problem.everything, problem.test[:0]))
    fits = Parallel(n_jobs=-1)(
        delayed(problem.outputs)(model, table, train, np.concatenate([valid, problem.test]))
        for train, valid in splits
        for _, model in whole.estimators
    )
    models = len(whole.estimators)
    by_split = [np.hstack(fits[start : start + models]) for start in range(0, len(fits), models)]
    level = np.full((len(table), by_split[0].shape[1]), np.nan)
    for (_, valid), outputs in zip(splits, by_split, strict=True):
        level[valid] = outputs[: len(valid)]
    scored = np.flatnonzero(np.isfinite(level[:, 0]))
    for_test = by_split[-1:] if problem.refit else by_split
    level[problem.test] = np.mean([outputs[-len(problem.test) :] for outputs in for_test], axis=0)

    def stacked(train: np.ndarray, rows: np.ndarray) -> np.ndarray:
        train = np.intersect1d(train, scored)
        if not len(train):  # the earliest block in time, or a holdout
            return level[rows].reshape(len(rows), models, -1).mean(axis=1)
        return problem.outputs(whole.final_estimator, pd.DataFrame(level), train, rows)

    return [stacked(train, rows) for train, rows in [*problem.folds, (scored, problem.test)]], len(splits)


WAYS = {
    "usual": ("pandas/scikit-learn stack", nested),
    "equal-fits": ("the same, fitted once per fold", once_per_fold),
}


def main(folder: Path, way: str) -> None:
    """Predict each split's validation rows, and last the test rows."""
    job = json.loads((folder / "job.json").read_text())
    with np.load(folder / "rows.npz") as stored:
        given = dict(stored)
    table = pd.concat(pd.read_parquet(file, columns=list(job["columns"])) for file in job["files"])
    dates = [name for name, kind in job["columns"].items() if kind == "date"]
    table[dates] = table[dates].apply(lambda date: (date - pd.Timestamp(0)).dt.total_seconds())
    table = table.replace([np.inf, -np.inf], np.nan)
    name, solve = WAYS[way]
    weights = given["weights"] if len(given["weights"]) else None
    by_target = []
    for y, classes in zip(given["y"].T, job["classes"], strict=True):
        problem = Problem(
            y=y,
            weights=weights,
            classes=classes,
            roles=given["roles"],
            test=given["test"],
            refit=job["refit"],
        )
        outputs, fits = solve(problem, table)
        by_target.append(outputs)
    for position, parts in enumerate(zip(*by_target, strict=True)):
        np.save(folder / f"split{position}.npy", np.hstack(parts))
    print(json.dumps({"name": name, "fits": fits}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
