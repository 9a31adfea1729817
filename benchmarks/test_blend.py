"""`harness.blend` over 20 and over 200 stored models.

HARNESS_BENCH_BLEND_ROWS sets the number of training rows (20,000 by default).
"""

import os
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import harness
from harness.project.store import Store
from harness.project.workspace import find_competition
from harness.training.predictions import Predictions

ROWS = int(os.environ.get("HARNESS_BENCH_BLEND_ROWS", "20000"))
MODELS_PER_RUN = 5


def store_models(workspace, count):
    """One real run, and then runs whose models are noisy copies of its model."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(ROWS * 3 // 2, 8))).add_prefix("x").rename_axis("id")
    y = (table.x0 - table.x1 + random.normal(size=len(table)) > 0).astype(int)
    table.assign(y=y)[:ROWS].to_csv(workspace / "train.csv")
    table[ROWS:].to_csv(workspace / "test.csv")
    harness.new("bench", data=workspace, metric="auc", workspace=workspace)
    run = harness.run("bench", models=["linear"], quiet=True, workspace=workspace)
    store = Store(find_competition("bench", workspace))
    original, results = Predictions.load(store.trials, run.models[0].trial), []
    for number in range(count - 1):
        oof, test = (expit(logit(p) + random.normal(0, 0.5, p.shape)) for p in (original.oof, original.test))
        copy = Predictions(f"copy{number}", f"model{number % MODELS_PER_RUN}", original.plan, oof, test)
        copy.save(store.trials)
        results.append(replace(run.models[0], name=copy.name, trial=copy.key))
    for start in range(0, len(results), MODELS_PER_RUN):
        store.save_run(replace(run, run=f"copies{start}", models=results[start : start + MODELS_PER_RUN]))


@pytest.mark.benchmark(group="blend")
@pytest.mark.parametrize("count", [20, 200])
def test_blend(benchmark, tmp_path, count):
    store_models(tmp_path, count)
    blend = benchmark.pedantic(lambda: harness.blend("bench", workspace=tmp_path), rounds=3, warmup_rounds=1)
    assert len(blend.models) == count and blend.cv_score > 0.85
