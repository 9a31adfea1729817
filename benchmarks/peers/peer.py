"""One peer on one contest, in the peers' own environment: `python peer.py PEER CONTEST TABLES OUT`."""

import runpy
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from contest import CONTESTS

AUTOGLUON = {
    "autogluon-medium": "medium_quality",
    "autogluon-best": "best_quality",
    "autogluon-v150": "best_quality_v150",
}
BASELINE = Path(__file__).parents[2] / "plugins/harness_plugins/models/baseline.py"


def fitted(peer, train, y, metric, classify, scratch):
    metric = {"auc": "roc_auc", "rmsle": "rmse"}.get(metric, metric)
    if peer == "sklearn":
        return runpy.run_path(str(BASELINE))["stack"](classify).fit(train, y)
    if peer == "flaml":
        from flaml import AutoML

        model = AutoML(
            task="classification" if classify else "regression", metric=metric, time_budget=30, seed=0
        )
        model.fit(train, y, verbose=0)
        return model
    from autogluon.tabular import TabularPredictor

    model = TabularPredictor(y.name, None if classify else "regression", metric, path=scratch)
    return model.fit(train.join(y), presets=AUTOGLUON[peer], time_limit=120)


def main(peer, name, tables, out):
    contest = CONTESTS[name]
    train, test = (
        pd.read_csv(Path(tables, name, f"{part}.csv"), index_col=contest.id) for part in ("train", "test")
    )
    y, logged = train.pop(contest.target), contest.metric == "rmsle"
    classify = contest.metric in ("accuracy", "auc", "log_loss")
    with tempfile.TemporaryDirectory() as scratch:
        model = fitted(peer, train, np.log1p(y) if logged else y, contest.metric, classify, scratch)
        if classify and contest.metric != "accuracy":
            result = pd.DataFrame(np.asarray(model.predict_proba(test)), test.index, np.unique(y))
            result = result.iloc[:, 1].rename(y.name) if result.shape[1] == 2 else result
        else:
            result = pd.Series(np.asarray(model.predict(test)), test.index, name=y.name)
    (np.expm1(result) if logged else result).to_csv(out)


if __name__ == "__main__":
    main(*sys.argv[1:])
