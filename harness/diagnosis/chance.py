"""Whether a run's gain over the constant prediction could be luck."""

import numpy as np

from harness.base.display import number
from harness.ensemble.choice import Ensemble
from harness.ensemble.judge import Judge
from harness.frames.sampling import pick

STANDARD_ERRORS = 3  # more than the usual 2: folds share training rows, so their errors are not independent
BEYOND_DOUBT = 12
BLOCKS, ROWS_PER_BLOCK = 12, 5000


def no_better_than_constant(judge: Judge, ensemble: Ensemble, constant: float) -> str | None:
    gain = judge.task.loss(constant) - judge.task.loss(ensemble.score)
    if gain <= 0:
        verdict = f"The run does not beat the constant prediction, which scores {number(constant)}."
    elif gain <= STANDARD_ERRORS * (noise := _noise(judge, ensemble, gain)):
        verdict = (
            f"The run does not beat the constant prediction, which scores {number(constant)}, by more than "
            f"noise: it gains {gain:.2g}, with a standard error of {noise:.2g}."
        )
    else:
        return None
    return f"{verdict} Check the target, the metric and the columns that the models see."


def _noise(judge: Judge, ensemble: Ensemble, gain: float) -> float:
    """The gain's standard error. A few folds can agree by luck, so a close call is checked on more blocks."""
    by_fold = _standard_error(judge, ensemble, [split.valid for split in judge.plan.second_level])
    if gain > BEYOND_DOUBT * by_fold > 0:
        return by_fold
    blocks = np.array_split(np.random.default_rng(0).permutation(judge.plan.validated), BLOCKS)
    return max(by_fold, _standard_error(judge, ensemble, [rows for rows in blocks if len(rows)]))


def _standard_error(judge: Judge, ensemble: Ensemble, blocks: list[np.ndarray]) -> float:
    """Paired by block of rows: a hard one is hard for the constant too."""
    task, validated = judge.task, judge.plan.validated
    constant = task.finish_all(judge.constant_outputs()[None])
    gains, seen = [], 0
    for block in blocks:
        rows = pick(block, ROWS_PER_BLOCK)
        labels, positions = judge.labels.take(rows), np.searchsorted(validated, rows)
        own = task.score(labels, [part[positions] for part in ensemble.finished])
        gains.append(own - task.score(labels, [part.repeat(len(rows), axis=0) for part in constant]))
        seen += len(rows)
    if len(defined := np.array(gains)[np.isfinite(gains)]) < 2:
        return 0.0
    return float(np.std(defined, ddof=1) * np.sqrt(seen / len(validated) / len(defined)))
