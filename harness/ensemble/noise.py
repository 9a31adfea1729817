"""Whether a gain in a score could be luck."""

from collections.abc import Sequence

import numpy as np

from harness.ensemble.judge import Judge
from harness.frames.sampling import pick

STANDARD_ERRORS = 3  # more than the usual 2: folds share training rows, so their errors are not independent
BEYOND_DOUBT = 12
BLOCKS = 12
ROWS_PER_BLOCK = 5000


def standard_error(gains: Sequence[float]) -> float:
    """Of the mean of those that are defined; 0 if they are too few to tell."""
    defined = np.array(gains)[np.isfinite(gains)]
    return float(np.std(defined, ddof=1) / np.sqrt(len(defined))) if len(defined) > 1 else 0.0


def noise_over_constant(judge: Judge, finished: Sequence[np.ndarray], gain: float) -> float:
    """The standard error of `gain`. A few folds can agree by luck, so a close call gets more blocks."""
    by_fold = _over_blocks(judge, finished, [split.valid for split in judge.plan.second_level])
    if gain > BEYOND_DOUBT * by_fold > 0:
        return by_fold
    blocks = np.array_split(np.random.default_rng(0).permutation(judge.plan.validated), BLOCKS)
    return max(by_fold, _over_blocks(judge, finished, [rows for rows in blocks if len(rows)]))


def _over_blocks(judge: Judge, finished: Sequence[np.ndarray], blocks: list[np.ndarray]) -> float:
    """Paired by block of rows: a hard one is hard for the constant too."""
    task = judge.task
    constant = task.finish_all(judge.constant_outputs()[None])
    gains = []
    seen = 0
    for block in blocks:
        rows = pick(block, ROWS_PER_BLOCK)
        labels = judge.labels.take(rows)
        positions = judge.positions(rows)
        own = task.score(labels, [part[positions] for part in finished])
        gains.append(own - task.score(labels, [part.repeat(len(rows), axis=0) for part in constant]))
        seen += len(rows)
    return standard_error(gains) * (seen / len(judge.plan.validated)) ** 0.5
