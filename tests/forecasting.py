"""Generated series for the forecast tests."""

import numpy as np
import pandas as pd

from harness.experiment.experiment import open_experiment
from harness.experiment.request import Request
from harness.project.options import Options

KEYS = ["shop", "item"]


def sales(steps=200, shops=2, items=3, frequency="D", season=7, noise=0.05, seed=0):
    """Each series has its own level, and all share a season. The rows are in the order of time."""
    random = np.random.default_rng(seed)
    dates = pd.date_range("2021-01-01", periods=steps, freq=frequency)
    names = [dates, [f"shop {number}" for number in range(shops)], range(items)]
    table = pd.MultiIndex.from_product(names, names=["date", *KEYS]).to_frame(index=False)
    levels = np.tile(random.uniform(20, 200, shops * items), steps)
    pattern = np.resize(random.uniform(0.6, 1.4, season), steps).repeat(shops * items)
    table["y"] = (levels * pattern * random.lognormal(0, noise, len(table))).round(2)
    return table


def create(toy, table, horizon=14, **settings):
    """The last `horizon` moments of `table` become the test file."""
    table = table.sort_values("date", kind="stable")
    test_rows = int(table.date.isin(table.date.drop_duplicates().iloc[-horizon:]).sum())
    table = table.assign(id=np.random.default_rng(0).permutation(len(table)))
    return toy.create(table, test_rows=test_rows, **{"metric": "mae", "models": None} | settings)


def opened(toy, **options):
    return open_experiment(Request.of("toy", Options(workspace=toy.workspace, **options)))


EVERY_KIND = """
    @hookimpl
    def harness_features():
        stats = ["mean", "median", "min", "max", "sum", "std", "count", "last", "age"]
        return [
            *(History(f"{stat} of 5", 5, stat) for stat in stats),
            *(History(f"weekly {stat}", 3, stat, season=7, shift=-1, around=1, lag=2) for stat in stats),
            History("ever", None, skip_zeros=True),
            History("by shop", 4, by="shop"),
            History("overall", 2, by=[], season=30),
            History("footfall", 3, column="visitors"),
        ]
"""


def ragged(steps=90):
    """Series that skip dates, start late, end, and are new in test; zeros; and a column that test lacks."""
    table = sales(steps)
    random = np.random.default_rng(1)
    day = (table.date - table.date.min()).dt.days
    table["y"] = table.y.where(random.random(len(table)) > 0.15, 0)
    table["visitors"] = random.poisson(30, len(table))
    series = table.groupby(KEYS).ngroup()
    absent = ((series == 0) & (day < 40)) | ((series == 1) & (day > 50)) | ((series == 2) & (day < steps - 5))
    return table[~absent & (random.random(len(table)) > 0.1)]


def without_in_test(toy, name):
    file = toy.data / "test.csv"
    pd.read_csv(file).drop(columns=name).to_csv(file, index=False)
