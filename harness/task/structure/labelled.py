"""Tables that hold the training rows' labels, under any name. Joining one would give each row its answer."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from harness.frames.columns import spelt, tidy
from harness.frames.queries import WHOLE_NUMBER
from harness.frames.sampling import pick
from harness.reading.dataset import ID, ROW
from harness.task.structure.probe import Probe

MAX_KEYS = 3
SAMPLED_ROWS = 300
MAX_MATCHED_ROWS = 200_000
BATCH_ROWS = 50_000
MAX_SCANNED_BATCHES = 20
MIN_MATCHES = 3
MOSTLY = 0.9
MIN_VALUES = 100
USE_FITTED = (
    "The scored rows would see labels that the test rows cannot, so the CV score would be false. "
    "Learn from labels in a Fitted feature, or take the target's lags with History."
)


def labelled_tables(probe: Probe) -> dict[str, tuple[str, ...]]:
    """For each listed side table that has any, its columns of labels."""
    dataset = probe.dataset
    found = {name: labels_in_file(probe, dataset.directory / file) for name, file in dataset.tables.items()}
    return {name: columns for name, columns in found.items() if columns}


def labels_in_file(probe: Probe, path: Path) -> tuple[str, ...]:
    """The columns of a parsed table that hold the target, or its mean, by the columns shared with train."""
    found: list[str] = []
    with pq.ParquetFile(path) as file:
        names = [name for name in file.schema_arrow.names if name not in (ROW, ID)]
        for keys in _key_sets(probe, names):
            found += _labels(probe, keys, (batch.to_pandas() for batch in file.iter_batches(columns=names)))
    return tuple(dict.fromkeys(found))


def labels_by_key(
    probe: Probe, path: Path, on: Mapping[str, str], respelt: Sequence[str] = ()
) -> tuple[str, ...]:
    """The same by a known key: `on` has the table's name for each of train's key columns.

    The two files write the numbers in train's columns `respelt` differently.
    """
    ours = {theirs: name for name, theirs in on.items()}
    with pq.ParquetFile(path) as file:
        names = [name for name in file.schema_arrow.names if name in ours or name not in on]
        # A table far longer than train repeats its keys, so its start tells.
        most = max(MAX_SCANNED_BATCHES, 2 * probe.dataset.rows // BATCH_ROWS)
        stored = islice(file.iter_batches(BATCH_ROWS, columns=names), most)
        batches = (batch.to_pandas().rename(columns=ours) for batch in stored)
        return tuple(dict.fromkeys(_labels(probe, list(ours.values()), batches, respelt)))


def labels_in_frame(probe: Probe, table: pd.DataFrame, keys: list[str]) -> tuple[str, ...]:
    """The same of a plugin's table. Labels that were moved to other keys, as for a lag, are found too."""
    found = _labels(probe, keys, [table]) if set(keys) <= set(probe.kinds) else []
    for target in _targets(probe):
        known = pd.to_numeric(target, errors="coerce").dropna().to_numpy(float)
        for name, column in tidy(table.drop(columns=keys)).items():
            if column.dtype.kind == "f":
                values = column.dropna().to_numpy()
                if _are_all_of(values, known) or _are_among(pd.unique(values), pd.unique(known)):
                    found.append(str(name))
    if found and set(keys) <= set(probe.kinds):
        served = _served_to_test_rows(probe, table, keys)
        found = [name for name in found if name not in served]
    return tuple(dict.fromkeys(found))


def _served_to_test_rows(probe: Probe, table: pd.DataFrame, keys: list[str]) -> list[str]:
    """The columns that give the test rows values of their own. Those fare as the scored rows do."""
    rows = pd.DataFrame({key: probe.column(key) for key in keys})
    hashes = _hashes(rows)
    wanted = np.unique(pick(hashes[probe.test_rows], SAMPLED_ROWS))
    if not probe.has_test or np.isin(wanted, hashes[probe.train_rows]).any():
        return []
    theirs = _rows_with([table], keys, wanted, like=rows)
    return [
        str(name)
        for name, values in theirs.items()
        if values.dropna().index.nunique() >= MOSTLY * len(wanted) and values.nunique() > 1
    ]


def _are_all_of(values: np.ndarray, known: np.ndarray) -> bool:
    """Whether `values` are the `known` labels, in their order or, if they are varied, in any."""
    if len(values) != len(known) or len(known) < MIN_VALUES:
        return False
    if len(pd.unique(known)) > MIN_MATCHES:
        return np.allclose(np.sort(values), np.sort(known))
    return np.array_equal(values, known)


def _are_among(values: np.ndarray, known: np.ndarray) -> bool:
    """Whether `values` are drawn from `known`, which is not so dense that any number would be."""
    values = values[values % 1 > 0]  # whole numbers agree by chance
    known = known[known % 1 > 0]
    if min(len(values), len(known)) < MIN_VALUES or np.isin(values, known).mean() < MOSTLY:
        return False
    steps = np.diff(np.sort(known))
    return bool(np.mean(np.isclose(steps, steps.min())) < 0.5)


def _key_sets(probe: Probe, names: list[str]) -> Iterator[list[str]]:
    shared = [name for name in names if name in probe.kinds]
    yield from ([name] for name in shared if probe.kinds[name] == "id")
    others = [name for name in shared if probe.kinds[name] != "id"]
    if others:
        yield sorted(others, key=lambda name: -probe.codes(name).max())[:MAX_KEYS]


def _targets(probe: Probe) -> Iterator[pd.Series]:
    """The training rows' targets as the file spells them."""
    for name in probe.task.sources or [target.name for target in probe.task.targets]:
        yield probe.column(name).iloc[probe.train_rows]


def _labels(
    probe: Probe, keys: list[str], batches: Iterable[pd.DataFrame], respelt: Sequence[str] = ()
) -> list[str]:
    train = pd.DataFrame({key: probe.column(key).iloc[probe.train_rows] for key in keys})
    train = _spelt_plainly(train, respelt)
    batches = (_spelt_plainly(batch, respelt) for batch in batches)
    hashes = _hashes(train)
    wanted = pick(hashes, SAMPLED_ROWS)
    table = _rows_with(batches, keys, wanted, like=train)
    if table.empty:
        return []
    is_wanted = np.isin(hashes, wanted)
    found = []
    for target in _targets(probe):
        target = target[is_wanted]
        commonest = target.mode().iloc[0]
        truth = _as_numbers(target, commonest).groupby(hashes[is_wanted]).mean()
        columns = pd.DataFrame({name: _as_numbers(values, commonest) for name, values in table.items()})
        means = columns.groupby(level=0).mean()
        found += [str(name) for name, values in means.items() if _agree(values, truth.loc[means.index])]
    return found


def _spelt_plainly(rows: pd.DataFrame, keys: Sequence[str]) -> pd.DataFrame:
    """`rows` with `keys` as text, in which 007 and 7.0 are 7."""
    rows = rows.copy(deep=False)
    for key in keys:
        rows[key] = rows[key].map(spelt).astype("str").str.replace(WHOLE_NUMBER, r"\1", regex=True)
    return rows


def _hashes(keys: pd.DataFrame) -> np.ndarray:
    return pd.util.hash_pandas_object(keys, index=False).to_numpy()


def _rows_with(
    batches: Iterable[pd.DataFrame], keys: list[str], wanted: np.ndarray, like: pd.DataFrame
) -> pd.DataFrame:
    """The other columns of the rows whose keys are `wanted`, indexed by those keys' hashes."""
    pieces = []
    for batch in batches:
        own = tidy(batch[keys])
        if any(own[key].dtype.kind != like[key].dtype.kind for key in keys):
            break
        hashes = _hashes(own)
        pieces.append(batch.drop(columns=keys).set_axis(hashes)[np.isin(hashes, wanted)])
        if sum(map(len, pieces)) > MAX_MATCHED_ROWS:
            break
    return tidy(pd.concat(pieces)) if pieces else pd.DataFrame()


def _as_numbers(values: pd.Series, commonest: object) -> pd.Series:
    """Words become 1 for the target's commonest class and 0 for the others."""
    if values.dtype.kind == "f":
        return values
    if values.dtype.kind != "M" and pd.to_numeric(pd.Series([commonest]), errors="coerce").notna().all():
        return pd.to_numeric(values, errors="coerce")
    return (values.astype("str").str.lower() == str(commonest).lower()).astype(float)


def _agree(values: pd.Series, truth: pd.Series) -> bool:
    """On the unusual labels too, or a column of zeros would pass for a rare class."""
    is_close = np.isclose(values, truth, rtol=1e-4)[values.notna()]
    truth = truth[values.notna()]
    if len(truth) < MIN_MATCHES:
        return False
    is_unusual = (truth != truth.mode().iloc[0]).to_numpy()
    is_telling = is_unusual.sum() >= (2 if (truth % 1 > 0).any() else 10)
    return bool(is_telling and is_close.mean() >= MOSTLY and is_close[is_unusual].mean() >= MOSTLY)
