"""What the files say about a new competition: their roles, the id, the target and the metric."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from harness.base.errors import InputError, listing
from harness.base.importing import Importer
from harness.commands.new.arrangement import guess_labels, guess_test_rows
from harness.commands.new.draft import Draft
from harness.commands.new.guessing import Headers, guess_id, guess_metric, guess_targets, metric_advice
from harness.commands.new.writing import config_text, plugin_text
from harness.experiment.notes import data_notes
from harness.experiment.registry import Registry
from harness.experiment.request import Request
from harness.experiment.survey import Survey, survey
from harness.project.config import validated
from harness.project.options import Options
from harness.project.workspace import CONFIG_FILE, Folder
from harness.reading.arranging import divide, open_train
from harness.reading.dataset import DataFiles
from harness.reading.header import match_names
from harness.reading.locate import locate
from harness.reading.sample import read_sample
from harness.specs import names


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


def decide_from_files(draft: Draft, data: Path, origin: Path) -> None:
    """Complete the draft from the files in `data`, which the user knows as `origin`."""
    folder = draft.folder
    with _explained(data, origin):
        files, headers = _arranged(draft, data)
        _decide_columns(draft, headers)
        config = validated(draft.settings, "--set")
        found = survey(Request.on(files, folder=folder, options=Options(), config=config, store=draft.store))
        _describe_task(draft, found, files)
    draft.write(config_text(draft.ordered, found.structure.findings), plugin_text(folder.name, found))


def _arranged(draft: Draft, data: Path) -> tuple[DataFiles, Headers]:
    """Decides which file has which role, and where the test rows are."""
    files = locate(data, draft.reading, draft.store.unpacked)
    sample = read_sample(files.sample, draft.reading) if files.sample else None
    labels = None if files.labels else guess_labels(files, draft.reading, sample)
    if labels:
        draft.settings["files"] = draft.settings.get("files", {}) | {"labels": labels.name}
        files = locate(data, draft.reading, draft.store.unpacked)
    draft.decisions += [(f"{role} file", path.name, "") for role, path in files.by_role.items()]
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


def _decide_columns(draft: Draft, headers: Headers) -> None:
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
        draft.decide("metric", known_metric(draft.folder, settings["metric"], "--metric"), "given")
    elif "kaggle" in settings:
        draft.decide("metric", *_kaggle_metric(draft, metric_advice(headers, targets[0])))
    else:
        draft.decide("metric", *guess_metric(headers, draft.reading.ids, targets))


def _kaggle_metric(draft: Draft, advice: str) -> tuple[str, str]:
    from harness.kaggle.adapter import evaluation_metric

    stated = evaluation_metric(draft.settings["kaggle"])
    with suppress(InputError):
        return known_metric(draft.folder, stated or "", "Kaggle"), f"Kaggle states {stated}"
    problem = f"Kaggle's metric, {stated!r}, is not a known one" if stated else "Kaggle states no metric"
    raise InputError(f"{problem}. {advice}")


def _describe_task(draft: Draft, found: Survey, files: DataFiles) -> None:
    dataset = found.dataset
    template = found.template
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


def known_metric(folder: Folder, name: str, source: str) -> str:
    """The metric's proper name. `source` says where `name` came from."""
    importer = Importer(folder.code_directories)
    with importer.active():
        return Registry(folder, importer).metric(name, source).name
