"""The pandas/scikit-learn baseline: pipelines under a stacking estimator, on all cores.

`harness bench` runs it as a program, so it imports nothing of the harness.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn import config_context, ensemble, linear_model
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

TRAIN, VALID = 1, 2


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
    numbers, strings = (
        make_column_selector(dtype_include="number"),
        make_column_selector(dtype_exclude="number"),
    )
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
    return kind(members, final, cv=5, n_jobs=-1)


def fit_predict(
    train: pd.DataFrame, y: np.ndarray, weights: Any, rows: pd.DataFrame, classes: int
) -> np.ndarray:
    weighted = weights is not None
    with config_context(enable_metadata_routing=weighted):
        model = stack(classes > 0, weighted)
        model.fit(train, y.astype(int) if classes else y, **({"sample_weight": weights} if weighted else {}))
    if not classes:
        return model.predict(rows)[:, None]
    probabilities = np.zeros((len(rows), classes))
    probabilities[:, model.classes_] = model.predict_proba(rows)
    return probabilities[:, 1:] if classes == 2 else probabilities


def main(folder: Path) -> None:
    """Predict each split's validation rows; the last split trains on all rows and predicts the test rows."""
    job, given = json.loads((folder / "job.json").read_text()), dict(np.load(folder / "rows.npz"))
    table = pd.concat(pd.read_parquet(file, columns=list(job["columns"])) for file in job["files"])
    dates = [name for name, kind in job["columns"].items() if kind == "date"]
    table[dates] = table[dates].apply(lambda date: (date - pd.Timestamp(0)).dt.total_seconds())
    table = table.replace([np.inf, -np.inf], np.nan)
    for position, roles in enumerate(given["roles"]):
        train = np.flatnonzero(roles == TRAIN)
        rows = given["test"] if position == len(given["roles"]) - 1 else np.flatnonzero(roles == VALID)
        weights = given["weights"][train] if len(given["weights"]) else None
        targets = zip(given["y"].T, job["classes"], strict=True)
        outputs = [fit_predict(table.iloc[train], y[train], weights, table.iloc[rows], k) for y, k in targets]
        np.save(folder / f"split{position}.npy", np.hstack(outputs))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
