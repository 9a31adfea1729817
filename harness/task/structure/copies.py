"""Rows that are there more than once: within the train file, or again in an extra file."""

import numpy as np

from harness.project.config import Config
from harness.task.structure.findings import Finding
from harness.task.structure.probe import Probe
from harness.task.structure.sharing import MIN_ROWS, Sharing

MIN_COPIED = 0.02  # of the training rows
MIN_DIFFERENT_ROWS = 20
BEYOND_CHANCE = 10  # columns are seldom independent, so rows agree by chance more often than is reckoned
HARDLY_BY_CHANCE = 0.01


def find_copies(probe: Probe, config: Config) -> list[Finding]:
    """Copies share a fold, unless the test rows have copies among the training rows as often."""
    cv = config.cv
    if not cv.auto or cv.group_copies is not None or cv.time or cv.column or cv.splitter:
        return []
    train = probe.copies[probe.train_rows]
    sharing = Sharing.of(train, probe.copies[probe.test_rows])
    if sharing.in_train < max(MIN_COPIED, MIN_ROWS / len(train)):
        return []
    if np.count_nonzero(np.bincount(train)) < MIN_DIFFERENT_ROWS:
        return []
    reason = f"{sharing.in_train:.0%} of the training rows have a copy"
    if probe.has_test:
        is_plain = probe.chance_of_copy < HARDLY_BY_CHANCE
        if sharing.excess < MIN_COPIED or not sharing.is_lower_in_test(3.5 if is_plain else 6):
            return []
        reason += f" in the train file, and {sharing.in_test:.0%} of the test rows"
    elif sharing.in_train < BEYOND_CHANCE * probe.chance_of_copy:
        return []
    share = sharing.newness if probe.has_test else 1
    return [
        Finding(
            subject="copies",
            choice="kept in one fold" if share == 1 else f"kept in one fold for {share:.0%} of the rows",
            reason=reason,
            settings={"cv": {"group_copies": True if share == 1 else share}},
            undo="To let them cross folds, set `group_copies = false` under [cv].",
        )
    ]


def find_extra_copies(probe: Probe, config: Config) -> list[Finding]:
    """An extra file's copy of a training row gives its label away.

    So does its copy of a test row, if the label is the prediction of a model that saw the training rows.
    """
    if not config.cv.auto or config.cv.screen_extra is not None or not probe.dataset.extra_rows:
        return []
    copied = len(copied_extra_rows(probe))
    extra = probe.copies[probe.extra_rows]
    train, test = (np.isin(probe.copies[rows], extra) for rows in (probe.train_rows, probe.test_rows))
    # Rows of few values agree by chance, but then those of both files do so equally often.
    is_uneven = any(Sharing.of_flags(*flags).is_lower_in_test(4) for flags in [(train, test), (test, train)])
    if not copied or not (is_uneven or probe.chance_of_copy < HARDLY_BY_CHANCE):
        return []
    return [
        Finding(
            subject="extra rows",
            choice=f"{copied} of {len(extra)} left out",
            reason="they copy training or test rows, and their labels would flatter the CV score",
            settings={"cv": {"screen_extra": True}},
            undo="To train on them, set `screen_extra = false` under [cv].",
        )
    ]


def copied_extra_rows(probe: Probe) -> np.ndarray:
    """The row keys of the extra rows that equal a training row or a test row."""
    others = probe.copies[np.concatenate([probe.train_rows, probe.test_rows])]
    return probe.extra_rows[np.isin(probe.copies[probe.extra_rows], others)]
