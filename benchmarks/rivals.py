"""What the harness is timed against: `python rivals.py stack|loop DATA OUT`."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict

FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)


def stack(train, y, test):
    """The stacking estimator, cross-validated for a score and then fitted for a submission."""
    from harness_plugins.models.baseline import stack

    model = stack(classify=True)
    oof = cross_val_predict(model, train, y, cv=FOLDS, method="predict_proba", n_jobs=-1)[:, 1]
    return oof, model.fit(train, y).predict_proba(test)[:, 1]


def loop_models():
    from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
    from sklearn.linear_model import LogisticRegression

    return {
        "boosting": HistGradientBoostingClassifier(max_iter=200, early_stopping=False, random_state=0),
        "forest": RandomForestClassifier(20, min_samples_leaf=20, random_state=0),
        "logistic": LogisticRegression(),
    }


def loop(train, y, test):
    """The same fits on the same folds and matrices, averaged, with nothing stored or checked."""
    both = pd.concat([train, test])
    strings = list(both.select_dtypes(exclude="number"))
    codes = both.assign(**{name: pd.factorize(both[name], sort=True)[0] for name in strings}).to_numpy(
        np.float32
    )
    numbers = both.drop(columns=strings)
    dense = np.hstack(
        [(numbers - numbers.mean()) / numbers.std(), pd.get_dummies(both[strings])], dtype=np.float32
    )
    models, splits = loop_models(), list(FOLDS.split(train, y))

    def fit(model, matrix, rows, held):
        model = clone(model).fit(matrix[rows], y[rows])
        return held, model.predict_proba(matrix[held])[:, 1], model.predict_proba(matrix[len(y) :])[:, 1]

    jobs = [
        (model, dense if name == "logistic" else codes, *split)
        for name, model in models.items()
        for split in splits
    ]
    results = Parallel(-1)(delayed(fit)(*job) for job in jobs)
    oof = np.zeros(len(y))
    for held, predicted, _ in results:
        oof[held] += predicted / len(models)
    return oof, np.mean([result[2] for result in results], axis=0)


if __name__ == "__main__":
    train, test = (pd.read_csv(Path(sys.argv[2], name), index_col="id") for name in ("train.csv", "test.csv"))
    y = train.pop("y").to_numpy()
    oof, predicted = {"stack": stack, "loop": loop}[sys.argv[1]](train, y, test)
    pd.Series(predicted, test.index, name="y").to_csv(sys.argv[3])
    print(roc_auc_score(y, oof))
