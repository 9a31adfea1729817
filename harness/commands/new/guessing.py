"""Working out the id, the targets and the metric from the files' headers and first rows."""

import re
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from harness.base.errors import InputError, listing, suggest
from harness.project.read_settings import ReadSettings
from harness.reading.cells import Cells
from harness.reading.dataset import DataFiles
from harness.reading.formats import open_source
from harness.reading.header import Expected, fold, match_names
from harness.reading.sources import Source
from harness.reading.spellings import MARKERS
from harness.task.labels import MAX_CLASSES, canonical
from harness.task.layout import class_columns

ID_NAME = re.compile(r"(?i:(^|[\W_])id$)|[a-z]I[dD]$")
TARGET_NAMES = ("target", "label")
FEW_VALUES = 20  # with more, numbers are a quantity


@dataclass(frozen=True)
class Headers:
    """The files' column names, before anything is configured."""

    train: Source
    test: list[str] | None
    sample: list[str] | None

    @classmethod
    def of(cls, files: DataFiles, settings: ReadSettings) -> "Headers":
        known = [*filter(None, [settings.id]), *settings.targets, *(settings.columns or ())]
        sample = None
        if files.sample and files.test:
            sample = open_source(files.sample, settings.encoding, Expected(known)).names
        expected = Expected([*known, *(sample or ())], settings.columns, settings.targets, labelled=True)
        train = open_source(files.train, settings.encoding, expected)
        expected = Expected([*known, *train.names], settings.columns, settings.targets)
        test = open_source(files.test, settings.encoding, expected).names if files.test else None
        return cls(train, test, sample)

    @cached_property
    def _head(self) -> pa.RecordBatch:
        with closing(self.train.batches()) as batches:
            if (head := next(batches, None)) is None:
                raise InputError(f"{self.train.path} has no rows.")
            return head

    def values(self, name: str) -> pa.Array:
        """The different values in the training file's first rows."""
        return pc.unique(Cells(self._head[name]).text.drop_null())

    def tells_rows_apart(self, name: str) -> bool:
        return len(self.values(name)) == len(self._head)

    @cached_property
    def shared(self) -> list[str]:
        names = self.train.names
        return names if self.test is None else list(match_names(names, self.test))

    @cached_property
    def train_only(self) -> list[str]:
        shared = set(self.shared)
        return [name for name in self.train.names if name not in shared]

    def predicted(self, id_name: str | None) -> list[str]:
        """The sample's columns but its id."""
        sample = self.sample or [""]
        others = [name for name in sample if id_name is None or fold(name) != fold(id_name)]
        return others if len(others) < len(sample) else sample[1:]

    def spelt(self, names: Sequence[str], flag: str) -> list[str]:
        """`names` as the training file spells them."""
        found = match_names(names, self.train.names)
        for name in names:
            if name not in found:
                raise InputError(
                    f"{self.train.path} has no column {name!r}, which {flag} names. "
                    + suggest(name, self.train.names)
                )
        return list(found.values())


def guess_id(headers: Headers, targets: Sequence[str]) -> tuple[str | None, str]:
    """The id column, if there is one, and the reason."""
    shared = [name for name in headers.shared if name not in targets]
    if in_sample := list(match_names(headers.sample or (), shared).values()):
        return in_sample[0], "the sample and both files have it"
    if headers.sample is None:
        for name in dict.fromkeys([*match_names(["id"], shared).values(), *shared[:1]]):
            if ID_NAME.search(name) and headers.tells_rows_apart(name):
                return name, "named like one, and different in every row; --id names another"
    return None, "no column looks like one, so rows are numbered from 1; --id names one"


def guess_targets(headers: Headers, id_name: str | None) -> tuple[list[str], str]:
    """The target columns and the reason."""
    asked, candidates = headers.predicted(id_name), headers.train_only
    if asked:
        # A test file may hold the target too, left blank.
        if len(named := match_names(asked, candidates or headers.train.names)) == len(asked):
            return list(named.values()), "the sample asks for it"
        prefixes = [name for name in candidates if _column_per_class(headers, name, _starting(asked, name))]
        if prefixes and {column for name in prefixes for column in _starting(asked, name)} == set(asked):
            return prefixes, "the sample has a column for each class"
        if len(classed := [name for name in candidates if _column_per_class(headers, name, asked)]) == 1:
            return classed, "the sample has a column for each class"
    if len(candidates) == 1:
        return candidates, "the only column that the test file lacks"
    if len(named := match_names(TARGET_NAMES, candidates or headers.train.names)) == 1:
        return list(named.values()), "named like one; --target names another"
    among = "The test file lacks" if candidates else f"{headers.train.path.name} has"
    raise InputError(
        "The files do not show which column to predict. "
        f"{among} {listing(candidates or headers.train.names, 30)}. Name it with --target."
    )


def _starting(names: Sequence[str], prefix: str) -> list[str]:
    return [name for name in names if fold(name).startswith(fold(prefix))]


def _column_per_class(headers: Headers, target: str, columns: Sequence[str]) -> bool:
    values = headers.values(target)
    return 2 <= len(values) <= len(columns) and class_columns(values.to_pylist(), columns) is not None


def guess_metric(headers: Headers, id_name: str | None, targets: Sequence[str]) -> tuple[str, str]:
    """Only a column per class points to one metric. For the rest, a wrong guess would cost places unseen."""
    asked = headers.predicted(id_name)
    if len(targets) == 1 and _column_per_class(headers, targets[0], asked):
        return "log_loss", "the sample has a probability for each class; --metric names another"
    raise InputError(
        f"The files do not show how a submission is scored. {metric_advice(headers, targets[0])}"
    )


def metric_advice(headers: Headers, target: str) -> str:
    values = headers.values(target)[:MAX_CLASSES].to_pylist()
    numbers = all(not isinstance(canonical(cell), str) or cell.casefold() in MARKERS for cell in values)
    if len(values) == 2:
        fitting = "accuracy or f1 (to submit labels), auc or log_loss (probabilities)"
    elif not numbers:
        fitting = "accuracy or f1_macro (to submit labels), log_loss (probabilities), map@3 (a ranking)"
    elif len(values) <= FEW_VALUES:
        fitting = (
            "qwk (ordered classes), accuracy (labels), log_loss (probabilities), rmse or mae (a quantity)"
        )
    else:
        fitting = "rmse, rmsle, mae or r2"
    return (
        f"Pass --metric with the one on the competition's Evaluation page. Likely for {target!r}: {fitting}."
    )
