"""Generated competitions of any size, and the line in which a benchmark gives its figures."""

import sys

import numpy as np
import pandas as pd

HARNESS = [sys.executable, "-m", "harness"]


def report(benchmark, **figures):
    benchmark.extra_info.update(figures)
    print("\n", benchmark.name, {name: round(float(value), 4) for name, value in figures.items()})


def generated_table(rows, columns=20, seed=0):
    """Numbers, two categories, and a binary target with curves and an interaction in it."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, columns - 2)).round(4)
    region, shop = random.integers(8, size=rows), random.integers(3, size=rows)
    odds = (
        x[:, 0]
        + np.sin(2 * x[:, 1])
        + x[:, 2] * x[:, 3]
        + 0.3 * x[:, 4:8].sum(axis=1)
        + (region % 3 - 1) * 0.7
    )
    table = pd.DataFrame(x).add_prefix("x")
    table.insert(0, "id", np.arange(rows))
    table["region"] = np.array([f"region {n}" for n in range(8)])[region]
    table["shop"] = np.array(["web", "store", "phone"])[shop]
    return table.assign(y=(odds + random.logistic(size=rows) > 0).astype(int))


def write_competition(workspace, train_rows, plugin, settings=""):
    """A competition named "bench" with a test file a quarter as long as train; returns its data folder."""
    data = workspace / "competitions" / "bench" / "data"
    data.mkdir(parents=True)
    table = generated_table(train_rows * 5 // 4)
    table[:train_rows].to_csv(data / "train.csv", index=False)
    table[train_rows:].drop(columns="y").to_csv(data / "test.csv", index=False)
    table[train_rows:][["id", "y"]].to_csv(workspace / "answers.csv", index=False)
    (data.parent / "competition.toml").write_text(f'id = "id"\ntarget = "y"\nmetric = "auc"\n{settings}')
    (data.parent / "plugin.py").write_text(plugin)
    return data
