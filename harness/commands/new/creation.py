"""`harness.new`. The folder is drafted aside and read as a run would read it, and only then put in place."""

import shutil
import tempfile
import tomllib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from harness.base.display import Displayable, Grid
from harness.base.errors import InputError, listing
from harness.base.files import digest
from harness.commands.new.deciding import decide_from_files, known_metric
from harness.commands.new.draft import LEADING_KEYS, Draft
from harness.commands.new.placing import place
from harness.commands.new.writing import config_text, plugin_text
from harness.project.store import Store
from harness.project.workspace import BUNDLED, CONFIG_FILE, Folder, check_name, find_workspace
from harness.reading.streams import table_stem
from harness.specs import names


@dataclass(frozen=True)
class Created(Displayable):
    name: str
    folder: Path
    settings: dict[str, Any]  # as written to competition.toml
    decisions: list[tuple[str, str, str]]  # what, its value, and why
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"folder": str(self.folder)}

    def grid(self) -> Grid:
        footer = [*self.notes, f"Next: harness run {self.name}"]
        return Grid(
            f"Created {self.folder}", ["", "decided", "because"], list(map(list, self.decisions)), footer
        )


def new(
    name: str,
    *,
    data: Path | str | None = None,
    kaggle: str | None = None,
    metric: str | None = None,
    target: str | Sequence[str] | None = None,
    id: str | list[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    workspace: Path | str | None = None,
) -> Created:
    """Create the competition `name`, working out from its files whatever is not given.

    Args:
        data: A folder, a zip or one labelled file. Small files are copied and large ones linked.
        kaggle: The competition's slug. Kaggle supplies the data and the metric, unless they are given.
        settings: Further keys for `competition.toml`, such as `{"encoding": "cp1252"}`.
    """
    check_name(name)
    root = find_workspace(workspace)
    folder = Folder(name, root, root / "competitions" / name)
    has_data = _holds_only_data(folder, welcome=data is None)
    given = {"kaggle": kaggle, "id": id, "target": target and names(target), "metric": metric}
    root.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".new-", dir=root) as scratch:
        draft = Draft(folder, Path(scratch), dict(settings or {}) | {k: v for k, v in given.items() if v})
        draft.directory.mkdir()
        if draft.reading.metric:
            known_metric(folder, draft.settings["metric"], "--metric")  # before any download
        if has_data:
            decide_from_files(draft, folder.data, folder.data)
        elif data is not None:
            _from_source(draft, Path(data))
        elif kaggle:
            _from_kaggle(draft, kaggle)
        else:
            _without_data(draft)
        written = _put_in_place(draft)
    if (BUNDLED / name / CONFIG_FILE).is_file() and BUNDLED / name != folder.home:
        draft.notes.append(f"In this workspace it takes the place of the bundled {name}.")
    return Created(name, folder.home, written, draft.decisions, draft.notes)


def _holds_only_data(folder: Folder, welcome: bool) -> bool:
    """Whether the user began by putting the files in place. Any other folder in the way is refused."""
    if not folder.home.exists() and not folder.home.is_symlink():
        return False
    if welcome and folder.data.is_dir() and list(folder.home.iterdir()) == [folder.data]:
        return True
    raise InputError(
        f"{folder.home} exists already, and is left as it is. Choose another name, or remove it."
    )


def _without_data(draft: Draft) -> None:
    if not {"target", "metric"} <= set(draft.settings):
        raise InputError(
            "Say where the files are with --data or --kaggle, or else give --target and --metric."
        )
    for key in filter(draft.settings.get, LEADING_KEYS):
        draft.decide(key, draft.settings[key], "given")
    (draft.directory / "data").mkdir()
    draft.notes.append(f"Put the files in {draft.folder.data}.")
    draft.write(config_text(draft.ordered), plugin_text(draft.folder.name))


def _from_source(draft: Draft, source: Path) -> None:
    data = draft.directory / "data"
    files = draft.reading.files
    named = [
        files.train,
        files.test,
        files.sample,
        files.labels,
        *files.extra,
        *chain(*files.side_tables.values()),
    ]
    linked = place(source, data, filter(None, named))
    if linked:
        draft.notes.append(f"Linked, not copied, so keep the originals: {listing(linked)}.")
    placed = list(data.iterdir())
    if source.is_file() and len(placed) == 1 and table_stem(placed[0].name) != "train":
        draft.settings["files"] = draft.settings.get("files", {}) | {"train": placed[0].name}
    decide_from_files(draft, data, source.parent if (data / source.name).is_file() else source)


def _from_kaggle(draft: Draft, slug: str) -> None:
    """The download waits in the store until the folder is complete, so that a second try is instant."""
    from harness.commands.download import fetch_into

    kept = draft.folder.workspace / ".harness" / "downloads" / digest(slug)
    if not kept.exists():
        fetch_into(slug, partial := kept.with_suffix(".part"))
        Store(draft.folder).create()
        partial.rename(kept)
    try:
        decide_from_files(draft, kept, kept)
    except InputError as error:
        raise InputError(f"{error} The download is kept for the next try.") from None
    shutil.move(kept, draft.directory / "data")


def _put_in_place(draft: Draft) -> dict[str, Any]:
    """Returns the settings as they were written."""
    folder = draft.folder
    written = tomllib.loads((draft.directory / CONFIG_FILE).read_text(encoding="utf-8"))
    if _holds_only_data(folder, welcome=not (draft.directory / "data").exists()):
        for name in ("plugin.py", CONFIG_FILE):
            shutil.move(draft.directory / name, folder.home / name)
    else:
        folder.home.parent.mkdir(exist_ok=True)
        shutil.move(draft.directory, folder.home)
    # The first run need not parse the files again.
    store = Store(folder)
    for parsed in draft.store.datasets.glob("*"):
        store.create()
        store.datasets.mkdir(parents=True, exist_ok=True)
        with suppress(OSError):  # an earlier competition of this name left the same
            parsed.rename(store.datasets / parsed.name)
    return written
