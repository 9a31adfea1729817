"""The obvious forecast, whose score a run must beat."""

from dataclasses import replace

import numpy as np
import pandas as pd

from harness.experiment.experiment import Experiment
from harness.specs import History


def naive_score(experiment: Experiment) -> float | None:
    """Of the latest value a whole number of seasons back, for the season that scores best.

    A row without one has its series' last value, or else the constant. None unless a quantity is forecast.
    """
    job = experiment.history
    if job is None or experiment.task.kind != "regression":
        return None
    panel = job.panel
    seasons = (1, *panel.clock.seasons)
    features = [
        History(f"{target} every {season}", window=None, stat="last", season=season, column=target)
        for target in job.targets
        for season in seasons
    ]
    table = experiment.table
    judge = experiment.judge
    rows = pd.DataFrame(
        {name: table.column(name).iloc[judge.plan.validated] for name in (*panel.time_columns, *panel.keys)}
    )
    made = replace(job, features=features).past(table).added_to(rows)
    scores = []
    for season in seasons:
        outputs = [
            made[f"{target} every {season}"].fillna(made[f"{target} every 1"]).astype(float).fillna(constant)
            for target, constant in zip(job.targets, judge.constant_outputs(), strict=True)
        ]
        scores.append(judge.score(experiment.task.finish_all(np.column_stack(outputs))))
    return min(scores, key=experiment.task.loss)
