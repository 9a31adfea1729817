"""The groups of a single labelled file, which has no test rows to go by."""

from collections.abc import Callable
from functools import partial

import numpy as np

from harness.task.structure.dependence import group_effect, outcomes, residuals
from harness.task.structure.groupings import Grouping, has_fractions, in_sample, says_more, whole_codes
from harness.task.structure.probe import Probe

MOSTLY = 0.5
MAX_SUSPECTS = 12
MIN_ENTITIES = 20
MANY_ENTITIES = 40  # and three times as many as each has rows
MAX_UNEVENNESS = 1.1  # the sizes' spread over their mean: a category's levels are far more uneven
MIN_ATTRIBUTE_VALUES = 5
LARGEST_ENTITY = 0.1  # of the rows
MIN_EFFECT = 0.1


def entities(probe: Probe, rows: np.ndarray) -> Grouping | None:
    """The many small groups whose rows are most alike in their targets."""
    suspects = [
        each
        for each in in_sample(probe)
        if each.count >= MIN_ENTITIES
        and each.unit in (None, "prefix")
        and (each.sharing.in_train >= MOSTLY or len(probe.train) < len(probe.train_rows))
        and probe.kinds[each.column] != "text"
        and not has_fractions(probe, each.column)
    ]
    suspects.sort(key=lambda each: (probe.kinds[each.column] == "number", -each.count))
    effects = {}
    for suspect in suspects[:MAX_SUSPECTS]:
        codes = whole_codes(probe, suspect)
        filled = rows[codes[rows] >= 0]
        if len(filled) < MOSTLY * len(rows):
            continue
        codes = np.unique(codes[filled], return_inverse=True)[1]
        if not _are_entities(codes, described=partial(_has_attribute, probe, suspect)):
            continue
        if len(probe.train) == len(probe.train_rows):
            signals = residuals(probe, suspect.column)[np.searchsorted(probe.train_rows, filled)]
        else:
            signals = outcomes(probe, filled)
        effect = group_effect(signals, codes)
        is_number = probe.kinds[suspect.column] == "number"
        if effect >= MIN_EFFECT and not (is_number and says_more(probe, suspect.column)):
            effects[Grouping.of(suspect.column, suspect.unit, codes, codes[:0])] = effect
    return max(effects, key=lambda each: round(effects[each], 1), default=None)


def _has_attribute(probe: Probe, found: Grouping) -> bool:
    """Whether some measurement, such as an age, is the same throughout each group."""
    rows = len(probe.train)
    groups = probe.codes(found.column)[:rows]
    count = len(np.unique(groups))
    if found.unit or count > 0.9 * rows:
        return False
    values = (
        probe.codes(name)[:rows]
        for name, kind in probe.kinds.items()
        if kind == "number" and name != found.column
    )
    return any(
        codes.max() >= MIN_ATTRIBUTE_VALUES and len(np.unique(groups * (rows + 1) + codes)) == count
        for codes in values
    )


def _are_entities(codes: np.ndarray, described: Callable[[], bool]) -> bool:
    """Unlike a category's levels, they stand together, are of one size, or are many and small."""
    sizes = np.bincount(codes)
    if np.mean(sizes[codes] > 1) < MOSTLY or sizes.max() > LARGEST_ENTITY * len(codes):
        return False
    stand_together = np.count_nonzero(np.diff(codes)) < 1.1 * len(sizes)
    if stand_together or np.ptp(sizes) <= 1:
        return True
    are_many = len(sizes) >= max(MANY_ENTITIES, 3 * sizes.mean())
    are_even = sizes.std() <= MAX_UNEVENNESS * sizes.mean()
    return bool(are_many and are_even) or described()
