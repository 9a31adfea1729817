"""Working out where the labels and the test rows are, if not in the training file and a test file."""

from contextlib import suppress
from pathlib import Path

import pyarrow.compute as pc

from harness.base.errors import InputError
from harness.project.read_settings import ReadSettings
from harness.reading import keys
from harness.reading.arranging import is_unlabelled, key_of
from harness.reading.columns import open_file
from harness.reading.dataset import DataFiles
from harness.reading.header import match_names
from harness.reading.identifying import named_in, split_ids
from harness.reading.locate import is_named_like_labels
from harness.reading.sample import Sample
from harness.reading.sources import Source
from harness.reading.spellings import date_formats_like
from harness.reading.text import as_text


def guess_labels(files: DataFiles, settings: ReadSettings, sample: Sample | None) -> Path | None:
    """The file that holds the targets, if the training file lacks them."""
    candidates = [paths[0] for paths in files.others.values() if len(paths) == 1]
    if not candidates:
        return None
    shown = sample.names if sample and sample.has_header else []
    train = open_file(files.train, settings, shown, labelled=False).names
    wanted = settings.targets or [name for name in shown[1:] if not match_names([name], train)]
    if match_names(settings.targets or shown[-1:], train):
        return None
    holding = []
    for path in candidates if wanted else ():
        with suppress(InputError):  # a table that nobody asked for need not be readable
            names = open_file(path, settings, [*wanted, *train], labelled=False).names
            # A table with the features too is more training data, or an earlier submission's source.
            if len(match_names(wanted, names)) == len(wanted) and not _is_like(names, train, sample, path):
                holding.append(path)
    named = [path for path in holding or candidates if is_named_like_labels(path.name)]
    if len(holding) != 1 and len(named) != 1:
        return None
    if not settings.targets and files.test:
        test = open_file(files.test, settings, train, labelled=False).names
        if len(match_names(train, test)) < len(train) and not holding:
            return None  # the target is among the columns that the test file lacks
    return holding[0] if len(holding) == 1 else named[0]


def _is_like(names: list[str], train: list[str], sample: Sample | None, path: Path) -> bool:
    """Whether a table is a copy of the training file or of the sample."""
    is_submission = sample is not None and "submi" in path.name.casefold()
    return is_submission or len(match_names(train, names)) == len(train) > 2


def guess_test_rows(
    train: Source, sample: Sample, settings: ReadSettings
) -> tuple[str, str | list[str], str] | None:
    """For a competition without a test file: its `test_rows`, its `id`, and the reason."""
    asked = list(match_names(settings.targets or sample.names[-1:], train.names).values())
    columns = [name for name in train.names if name not in asked]
    named = list(match_names(settings.ids, columns).values()) or named_in(sample, columns)
    if not named or len(match_names(named, sample.names)) < len(named):
        parts = list(split_ids(sample, train, named or columns, every=bool(named)))
        if parts and asked and pc.sum(is_unlabelled(as_text(train, asked)[0])).as_py() == len(sample.table):
            return "unlabelled", parts, "as many rows of the training file lack a label as the sample lists"
        return ("sample", parts, "the sample's ids are made of training columns") if parts else None
    table = as_text(train, [*named, *asked])
    listed = pc.is_in(keys.loose(key_of(table, named)), pc.unique(keys.loose(key_of(sample.table, named))))
    id_setting = named if len(named) > 1 else named[0]
    if pc.any(listed).as_py():
        targets = table.drop_columns(named).filter(listed).columns
        if all(len(pc.unique(each.filter(pc.invert(is_unlabelled(each))))) <= 1 for each in targets):
            return "unlabelled", id_setting, "the sample lists rows of the training file that have no label"
        return None
    # An id alone is enough to predict from only if there is no feature beside it, or if it is the date.
    if len(columns) == 1:
        return "sample", id_setting, "the sample lists new ids, and the training file has no other column"
    if len(named) > 1 or date_formats_like(table[named[0]][:10].combine_chunks()):
        return "sample", named, "the sample lists new values of training columns"
    return None
