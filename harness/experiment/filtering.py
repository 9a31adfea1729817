"""Leaving out the training rows that `DropRows` features name."""

from dataclasses import dataclass, field

import numpy as np

from harness.base.errors import InputError
from harness.base.importing import blamed_on
from harness.features.table import Table
from harness.specs import DropRows
from harness.task.folds import Split
from harness.task.labels import natural_labels
from harness.task.task import Labels, Task


@dataclass(frozen=True)
class RowFilter:
    """Turns a split into the same split without those rows. Scored rows are never dropped."""

    origins: dict[DropRows, str]  # each filter, and the file that announced it
    table: Table
    task: Task
    labels: Labels
    _roles: dict[str, np.ndarray] = field(default_factory=dict)  # by the unfiltered split's key

    def __call__(self, split: Split) -> Split:
        if not self.origins:
            return split
        if split.key not in self._roles:
            self._roles[split.key] = self._filtered(split).roles
        return Split(self._roles[split.key], split.repeat)

    def _filtered(self, split: Split) -> Split:
        for feature, origin in self.origins.items():
            labels = natural_labels(self.task, self.labels.take(split.train))
            with blamed_on(f"The feature {feature.name!r} of {origin}"):
                split = split.without(self.table.matching(feature, split.train, labels))
                if not len(split.train):
                    raise InputError("it drops every training row.")
        return split
