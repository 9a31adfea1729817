"""The side tables that a stored run's steps read when they are replayed."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from harness.base.errors import InputError, listing
from harness.base.files import digest, file_digest, is_whole
from harness.features.sides.steps import SideStep
from harness.features.table import Step
from harness.project.read_settings import ReadSettings
from harness.project.store import Store
from harness.reading.dataset import Dataset, Kind
from harness.reading.ingest import read_table
from harness.training.jobs import UnusablePickleError


def on_stored_tables(steps: Sequence[Step], store: Store) -> list[Step]:
    """`steps` on the tables that the run read, wherever the workspace is now."""
    return [step.reading(_stored(step, store)) if isinstance(step, SideStep) else step for step in steps]


def on_newest_tables(
    steps: Sequence[Step], folders: Sequence[Path], dataset: Dataset, settings: ReadSettings, store: Store
) -> list[Step]:
    """`steps` on each side table's files in the first of `folders` that has them, or else as stored."""
    dataset = replace(dataset, directory=store.datasets / dataset.key)

    def newest(step: SideStep) -> SideStep:
        paths = _stored(step, store)
        for link in step.rows.steps:
            then = step.rows.tables.sources[link.table]
            holders = [folder for folder in folders if all((folder / name).exists() for name in then)]
            if holders:
                now = {name: file_digest(holders[0] / name, store.digests) for name in then}
                if now != then or not is_whole(paths[link.table]):
                    kinds = step.rows.tables.file(link).kinds
                    paths[link.table] = store.features / f"{digest(now, kinds, dataset.key)}.parquet"
                    _parse([holders[0] / name for name in then], kinds, dataset, settings, paths[link.table])
            elif not is_whole(paths[link.table]):
                raise InputError(f"The run needs its side table {listing(then)}. Put it in {folders[0]}.")
        return step.reading(paths)

    return [newest(step) if isinstance(step, SideStep) else step for step in steps]


def _stored(step: SideStep, store: Store) -> dict[str, Path]:
    files = step.rows.tables.files
    return {table: store.datasets / file.path.parent.name / file.path.name for table, file in files.items()}


def _parse(
    paths: list[Path], kinds: Mapping[str, Kind], dataset: Dataset, settings: ReadSettings, destination: Path
) -> None:
    """With the kinds that the run saw, which a few new rows might not show."""
    if is_whole(destination):
        return
    if not is_whole(dataset.paths[0]):  # levels are spelt as it spells them; a refit parses it again
        raise UnusablePickleError("The run's parsed training file is no longer stored.")
    types = {name: kind for name, kind in kinds.items() if kind != "id"}
    found = read_table(paths, dataset, settings.model_copy(update={"types": types}), destination)
    missing = [name for name in kinds if name not in found]
    if missing:
        destination.unlink()
        raise InputError(f"{paths[0]} lacks {listing(missing)}, which the run's side table had.")
