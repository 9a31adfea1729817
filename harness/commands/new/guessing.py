"""Working out the id, the targets and the metric from the files' headers and first rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from harness.base.errors import InputError, listing, suggest
from harness.reading import keys
from harness.reading.arranging import is_unlabelled
from harness.reading.header import fold, match_names
from harness.reading.identifying import find_id
from harness.reading.sample import Sample
from harness.reading.sources import Source
from harness.reading.spellings import MARKERS
from harness.reading.text import as_text
from harness.task.fields import class_columns
from harness.task.labels import MAX_CLASSES, canonical

ID_NAME = re.compile(r"(?i:(^|[\W_])id$)|[a-z]I[dD]$")
TARGET_NAMES = ("target", "label")
FEW_VALUES = 20  # with more, numbers are a quantity


@dataclass(frozen=True)
class Headers:
    """The files' column names, before anything is configured."""

    train: Source
    test: Source | None
    sample: Sample | None

    @cached_property
    def _head(self) -> pa.Table:
        return _first_rows(self.train)

    @cached_property
    def _test_head(self) -> pa.Table:
        return _first_rows(self.test) if self.test else self._head

    def values(self, name: str) -> pa.Array:
        """The different values in the training file's first rows."""
        return pc.unique(self._head[name].drop_null())

    def tells_rows_apart(self, name: str) -> bool:
        """Whether a column differs in all first rows, in each file that has it."""
        heads = ((head, match_names([name], head.column_names)) for head in (self._head, self._test_head))
        return all(len(pc.unique(head[own[name]].drop_null())) == len(head) for head, own in heads if own)

    @cached_property
    def train_only(self) -> list[str]:
        """The columns that the test rows lack, or else those that they leave blank."""
        shared = match_names(self.train.names, self._test_head.column_names)
        blank = [
            name
            for name, own in shared.items()
            if self.test
            and pc.all(is_unlabelled(self._test_head[own])).as_py()
            and len(self.values(name)) > 1
        ]
        return [name for name in self.train.names if name not in shared] or blank

    def predicted(self, ids: Sequence[str]) -> list[str]:
        """The sample's columns but its ids."""
        if not (self.sample and self.test and self.sample.has_header):
            return []
        own = list(match_names(ids, self.sample.names).values()) or self.sample.id_like[:1]
        return [name for name in self.sample.names if name not in own]

    def spelt(self, names: Sequence[str], flag: str) -> list[str]:
        """`names` as the training file spells them."""
        known = [*self.train.names, *(self.test.names if self.test and flag == "--id" else ())]
        found = match_names(names, known)
        for name in names:
            if name not in found:
                raise InputError(
                    f"{self.train.path} has no column {name!r}, which {flag} names. "
                    + suggest(name, self.train.names)
                )
        return list(found.values())


def _first_rows(source: Source) -> pa.Table:
    head = as_text(source, head=True)
    if not len(head):
        raise InputError(f"{source.path} has no rows.")
    return head


def guess_id(headers: Headers, targets: Sequence[str]) -> tuple[str | list[str] | None, str]:
    """The `id` setting, if the rows have an id, and the reason."""
    if headers.sample and headers.test:
        found = find_id(headers.sample, headers.train, headers.test, targets)
        if isinstance(found, list):
            return found, "the sample's ids are made of these columns, which stay features"
        if found:
            return found, "the sample has its values"
    else:
        columns = [name for name in (headers.test or headers.train).names if name not in targets]
        for name in dict.fromkeys([*match_names(["id"], columns).values(), *columns[:1]]):
            if ID_NAME.search(name) and headers.tells_rows_apart(name):
                return headers.spelt([name], "--id")[
                    0
                ], "named like one, and different in every row; --id names another"
    return None, "no column looks like one, so rows are numbered from 1; --id names one"


def guess_targets(headers: Headers, ids: Sequence[str]) -> tuple[list[str], str]:
    """The target columns and the reason."""
    asked = headers.predicted(ids)
    candidates = headers.train_only
    if asked:
        # A test file may hold the target too, left blank.
        for among in (candidates, headers.train.names):
            # A sample may repeat columns of the test file, too.
            matched = match_names(asked, among)
            if matched and len(match_names(asked, headers.train.names)) == len(asked):
                return list(matched.values()), "the sample asks for it"
        prefixes = [name for name in candidates if _column_per_class(headers, name, _starting(asked, name))]
        if prefixes and {column for name in prefixes for column in _starting(asked, name)} == set(asked):
            return prefixes, "the sample has a column for each class"
        classed = [name for name in candidates if _column_per_class(headers, name, asked)]
        if len(classed) == 1:
            return classed, "the sample has a column for each class"
    listed = _listed_in_rows(headers, candidates)
    if len(listed) > 1:
        return listed, "the sample has a row for each"
    if len(candidates) == 1:
        return candidates, "the only column that the test file lacks"
    named = match_names(TARGET_NAMES, candidates or headers.train.names)
    if len(named) == 1:
        return list(named.values()), "named like one; --target names another"
    having = "The test file lacks" if candidates else f"{headers.train.path.name} has"
    raise InputError(
        "The files do not show which column to predict. "
        f"{having} {listing(candidates or headers.train.names, 30)}. Name it with --target."
    )


def _listed_in_rows(headers: Headers, candidates: Sequence[str]) -> list[str]:
    """The `candidates` that a long sample names, each in an equal share of its rows."""
    if not headers.sample or len(headers.sample.names) < 2:
        return []
    cells = keys.joined(headers.sample.table.columns[:-1])
    patterns = {name: rf"(^|[^\pL\pN]){re.escape(name)}($|[^\pL\pN])" for name in candidates}
    counts = {name: pc.sum(pc.match_substring_regex(cells, each)).as_py() for name, each in patterns.items()}
    listed = [name for name in candidates if counts[name]]
    return listed if all(counts[name] * len(listed) >= len(cells) for name in listed) else []


def _starting(names: Sequence[str], prefix: str) -> list[str]:
    return [name for name in names if fold(name).startswith(fold(prefix))]


def _column_per_class(headers: Headers, target: str, columns: Sequence[str]) -> bool:
    values = headers.values(target)
    return 2 <= len(values) <= len(columns) and class_columns(values.to_pylist(), columns) is not None


def guess_metric(headers: Headers, ids: Sequence[str], targets: Sequence[str]) -> tuple[str, str]:
    """Only a column per class points to one metric. For the rest, a wrong guess would cost places unseen."""
    asked = headers.predicted(ids)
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
