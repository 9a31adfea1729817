"""Whether a run's gain over the constant prediction could be luck."""

import numpy as np

from harness.display import number
from harness.ensemble.choice import Ensemble, Judge
from harness.sampling import pick

STANDARD_ERRORS = 3  # folds share training rows, so random labels still clear this about one time in twenty
ROWS_PER_FOLD = 5000


def no_better_than_constant(judge: Judge, ensemble: Ensemble, constant: float) -> str | None:
    gain = judge.task.loss(constant) - judge.task.loss(ensemble.score)
    if gain <= 0:
        verdict = f"The run does not beat the constant prediction, which scores {number(constant)}."
    elif gain <= STANDARD_ERRORS * (noise := _standard_error(judge, ensemble)):
        verdict = (
            f"The run does not beat the constant prediction, which scores {number(constant)}, by more than "
            f"noise: it gains {gain:.2g}, with a standard error of {noise:.2g}."
        )
    else:
        return None
    return f"{verdict} Check the target, the metric and the columns that the models see."


def _standard_error(judge: Judge, ensemble: Ensemble) -> float:
    """Of the gain, paired by fold: a hard fold is hard for the constant too."""
    task, plan = judge.task, judge.plan
    constant = task.finish_all(judge.constant_outputs()[None])
    gains, seen = [], 0
    for split in plan.second_level:
        rows = pick(split.valid, ROWS_PER_FOLD)
        labels, positions = judge.labels.take(rows), np.searchsorted(plan.validated, rows)
        own = task.score(labels, [part[positions] for part in ensemble.finished])
        gains.append(own - task.score(labels, [part.repeat(len(rows), axis=0) for part in constant]))
        seen += len(rows)
    if len(defined := np.array(gains)[np.isfinite(gains)]) < 2:
        return 0.0
    return float(np.std(defined, ddof=1) * np.sqrt(seen / len(plan.validated) / len(defined)))
