"""What the harness is timed against: `python rivals.py nested|equal|loop DATA OUT`."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.utils import _safe_indexing

FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)


def nested(train, y, test):
    """The stacking estimator, cross-validated for a score and then fitted for a submission."""
    from harness_plugins.models.baseline import stack

    model = stack(classify=True)
    oof = cross_val_predict(model, train, y, cv=FOLDS, method="predict_proba", n_jobs=-1)[:, 1]
    return oof, model.fit(train, y).predict_proba(test)[:, 1]


def equal(train, y, test):
    """The stacking estimator's members and final model, fitted as the harness does it: once on each fold."""
    from harness_plugins.models.baseline import stack

    model = stack(classify=True)
    oof, predicted = on_folds([(member, train, test) for _, member in model.estimators], y)
    oof, predicted = on_folds([(model.final_estimator, pd.DataFrame(oof), pd.DataFrame(predicted))], y)
    return oof[:, 0], predicted[:, 0]


def on_folds(models, y):
    """A column for each (model, train, test): out-of-fold chances, and the fold models' mean for test."""

    def fit(model, train, test, rows, held):
        model = clone(model).fit(_safe_indexing(train, rows), y[rows])
        return model.predict_proba(_safe_indexing(train, held))[:, 1], model.predict_proba(test)[:, 1]

    splits = list(FOLDS.split(y, y))
    jobs = [(column, rows, held) for column in range(len(models)) for rows, held in splits]
    results = Parallel(-1)(delayed(fit)(*models[column], rows, held) for column, rows, held in jobs)
    oof = np.zeros((len(y), len(models)))
    predicted = np.zeros((len(results[0][1]), len(models)))
    for (column, _, held), (scored, tested) in zip(jobs, results, strict=True):
        oof[held, column] = scored
        predicted[:, column] += tested / len(splits)
    return oof, predicted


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
    models = [
        (model, *np.split(dense if name == "logistic" else codes, [len(y)]))
        for name, model in loop_models().items()
    ]
    oof, predicted = on_folds(models, y)
    return oof.mean(axis=1), predicted.mean(axis=1)


if __name__ == "__main__":
    train, test = (pd.read_csv(Path(sys.argv[2], name), index_col="id") for name in ("train.csv", "test.csv"))
    y = train.pop("y").to_numpy()
    oof, predicted = {"nested": nested, "equal": equal, "loop": loop}[sys.argv[1]](train, y, test)
    pd.Series(predicted, test.index, name="y").to_csv(sys.argv[3])
    print(roc_auc_score(y, oof))
