"""`harness.new`. The folder is drafted aside and read as a run would read it, and only then put in place."""

import shutil
import tempfile
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

from harness.base.display import Displayable, Grid
from harness.base.errors import InputError, listing
from harness.base.files import digest
from harness.base.importing import Importer
from harness.commands.new.arrangement import guess_labels, guess_test_rows
from harness.commands.new.guessing import Headers, guess_id, guess_metric, guess_targets, metric_advice
from harness.commands.new.placing import place
from harness.commands.new.writing import config_text, plugin_text
from harness.experiment.notes import data_notes
from harness.experiment.registry import Registry
from harness.experiment.request import Request
from harness.experiment.survey import Survey, survey
from harness.project.config import Config, validated
from harness.project.options import Options
from harness.project.store import Store
from harness.project.workspace import BUNDLED, CONFIG_FILE, Folder, check_name, find_workspace
from harness.reading.arranging import divide, open_train
from harness.reading.dataset import DataFiles
from harness.reading.header import match_names
from harness.reading.locate import locate
from harness.reading.sample import read_sample
from harness.reading.streams import table_stem
from harness.specs import names

LEADING_KEYS = ("kaggle", "id", "target", "metric")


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


@dataclass
class _Draft:
    folder: Folder  # where it will be
    scratch: Path
    settings: dict[str, Any]
    decisions: list[tuple[str, str, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def directory(self) -> Path:
        return self.scratch / "draft"

    @property
    def store(self) -> Store:
        return Store(Folder(self.folder.name, self.scratch, self.directory))

    def decide(self, key: str, value: Any, why: str) -> None:
        self.decisions.append((key, listing(names(value), 12) if value else "none", why))
        if value:
            self.settings[key] = value[0] if key == "target" and len(value) == 1 else value

    def write(self, config: str, plugin: str) -> None:
        (self.directory / CONFIG_FILE).write_text(config, encoding="utf-8")
        (self.directory / "plugin.py").write_text(plugin, encoding="utf-8")

    @property
    def ordered(self) -> dict[str, Any]:
        return {key: self.settings[key] for key in LEADING_KEYS if key in self.settings} | self.settings

    @property
    def reading(self) -> Config:
        """Checks every setting so far, with stand-ins for those that are still open."""
        return validated({"target": [], "metric": ""} | self.settings, "--set")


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
        draft = _Draft(folder, Path(scratch), dict(settings or {}) | {k: v for k, v in given.items() if v})
        draft.directory.mkdir()
        if draft.reading.metric:
            _known_metric(folder, draft.settings["metric"], "--metric")  # before any download
        if has_data:
            _from_files(draft, folder.data, folder.data)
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


def _known_metric(folder: Folder, name: str, source: str) -> str:
    importer = Importer(folder.code_directories)
    with importer.active():
        return Registry(folder, importer).metric(name, source).name


def _without_data(draft: _Draft) -> None:
    if not {"target", "metric"} <= set(draft.settings):
        raise InputError(
            "Say where the files are with --data or --kaggle, or else give --target and --metric."
        )
    for key in filter(draft.settings.get, LEADING_KEYS):
        draft.decide(key, draft.settings[key], "given")
    (draft.directory / "data").mkdir()
    draft.notes.append(f"Put the files in {draft.folder.data}.")
    draft.write(config_text(draft.ordered), plugin_text(draft.folder.name))


def _from_source(draft: _Draft, source: Path) -> None:
    data, files = draft.directory / "data", draft.reading.files
    named = [
        files.train,
        files.test,
        files.sample,
        files.labels,
        *files.extra,
        *chain(*files.side_tables.values()),
    ]
    if linked := place(source, data, filter(None, named)):
        draft.notes.append(f"Linked, not copied, so keep the originals: {listing(linked)}.")
    placed = list(data.iterdir())
    if source.is_file() and len(placed) == 1 and table_stem(placed[0].name) != "train":
        draft.settings["files"] = draft.settings.get("files", {}) | {"train": placed[0].name}
    _from_files(draft, data, source.parent if (data / source.name).is_file() else source)


def _from_kaggle(draft: _Draft, slug: str) -> None:
    """The download waits in the store until the folder is complete, so that a second try is instant."""
    from harness.commands.download import fetch_into

    kept = draft.folder.workspace / ".harness" / "downloads" / digest(slug)
    if not kept.exists():
        fetch_into(slug, partial := kept.with_suffix(".part"))
        Store(draft.folder).create()
        partial.rename(kept)
    try:
        _from_files(draft, kept, kept)
    except InputError as error:
        raise InputError(f"{error} The download is kept for the next try.") from None
    shutil.move(kept, draft.directory / "data")


@contextmanager
def _explained(data: Path, origin: Path) -> Iterator[None]:
    """Messages name the user's files and not our copies, and a way to give the setting that they ask for."""
    try:
        yield
    except InputError as error:
        message = str(error).replace(str(data), str(origin))
        if CONFIG_FILE in message or "`" in message:
            message += " Nothing was created: pass a setting to `harness new` as --set KEY=VALUE."
        raise InputError(message) from None


def _from_files(draft: _Draft, data: Path, origin: Path) -> None:
    folder = draft.folder
    with _explained(data, origin):
        files, headers = _arranged(draft, data)
        _decide_columns(draft, headers)
        config = validated(draft.settings, "--set")
        found = survey(Request.on(files, folder=folder, options=Options(), config=config, store=draft.store))
        _describe_task(draft, found, files)
    draft.write(config_text(draft.ordered, found.structure.findings), plugin_text(folder.name, found))


def _arranged(draft: _Draft, data: Path) -> tuple[DataFiles, Headers]:
    """Decides which file has which role, and where the test rows are."""
    files = locate(data, draft.reading, draft.store.unpacked)
    sample = read_sample(files.sample, draft.reading) if files.sample else None
    if labels := None if files.labels else guess_labels(files, draft.reading, sample):
        draft.settings["files"] = draft.settings.get("files", {}) | {"labels": labels.name}
        files = locate(data, draft.reading, draft.store.unpacked)
    _describe_files(draft, files)
    train = open_train(files, draft.reading, sample.names if sample and sample.has_header else ())
    if sample and not files.test and (guessed := guess_test_rows(train, sample, draft.reading)):
        test_rows, id_setting, why = guessed
        draft.decide("test_rows", draft.reading.test_rows or test_rows, why)
        draft.settings.setdefault("id", id_setting)
    settings = draft.reading
    if settings.test_rows and not settings.targets:
        asked = list(match_names(sample.names[-1:], train.names).values()) if sample else []
        if not asked and settings.test_rows == "unlabelled" and not (sample and settings.id):
            raise InputError("`test_rows` needs the target. Name it with --target.")
        settings = settings.model_copy(update={"target": asked})
    return files, Headers(*divide(files, settings, train, sample), sample)


def _describe_files(draft: _Draft, files: DataFiles) -> None:
    used = files.by_role
    draft.decisions += [(f"{role} file", path.name, "") for role, path in used.items()]


def _decide_columns(draft: _Draft, headers: Headers) -> None:
    settings = draft.settings
    targets = headers.spelt(names(settings.get("target", [])), "--target")
    if "id" in settings:
        spelt = headers.spelt(draft.reading.ids, "--id")
        why = "as in the sample" if "test_rows" in settings else "given"
        draft.decide("id", spelt if isinstance(settings["id"], list) else spelt[0], why)
    else:
        draft.decide("id", *guess_id(headers, targets))
    draft.decide("target", *((targets, "given") if targets else guess_targets(headers, draft.reading.ids)))
    targets = names(settings["target"])
    if "metric" in settings:
        draft.decide("metric", _known_metric(draft.folder, settings["metric"], "--metric"), "given")
    elif "kaggle" in settings:
        draft.decide("metric", *_kaggle_metric(draft, metric_advice(headers, targets[0])))
    else:
        draft.decide("metric", *guess_metric(headers, draft.reading.ids, targets))


def _kaggle_metric(draft: _Draft, advice: str) -> tuple[str, str]:
    from harness.kaggle.adapter import evaluation_metric

    stated = evaluation_metric(draft.settings["kaggle"])
    with suppress(InputError):
        return _known_metric(draft.folder, stated or "", "Kaggle"), f"Kaggle states {stated}"
    problem = f"Kaggle's metric, {stated!r}, is not a known one" if stated else "Kaggle states no metric"
    raise InputError(f"{problem}. {advice}")


def _describe_task(draft: _Draft, found: Survey, files: DataFiles) -> None:
    dataset, template = found.dataset, found.template
    draft.decisions.append(("task", found.task_in_words, "follows from the metric and the target"))
    draft.decisions += [(each.subject, each.choice, each.reason) for each in found.structure.findings]
    draft.notes += data_notes(found)
    if template is None:
        draft.notes.append("There is no test file, so a run holds out some rows and predicts those.")
        return
    layout = f"{listing(template.header, 12)}; {dataset.test_rows} rows"
    draft.decisions.append(
        ("submission", layout, "as in the sample" if files.sample else "there is no sample")
    )
    try:
        if files.sample:
            template.check(files.sample, encoding=found.request.config.encoding)
    except InputError as error:
        fault = str(error).removeprefix(f"{files.sample}: ")
        draft.notes.append(
            f"Check the metric. The sample itself does not suit {found.task.metric.name}: {fault}"
        )


def _put_in_place(draft: _Draft) -> dict[str, Any]:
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
