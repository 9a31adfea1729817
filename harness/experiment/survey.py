"""The steps before any feature is built: plugins, data, task and structure. All commands share them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property

import pyarrow as pa

from harness.base.environment import harness_digest
from harness.base.files import digest
from harness.base.importing import Importer
from harness.experiment.competition import Competition
from harness.experiment.planning import read_ids, read_labels
from harness.experiment.registry import Registry
from harness.experiment.request import Request
from harness.project.read_settings import ReadSettings
from harness.reading.dataset import Dataset
from harness.reading.ingest import read_dataset
from harness.task.layout import make_template
from harness.task.structure import Structure, find_structure
from harness.task.structure.spelling import respelt
from harness.task.submission import Template
from harness.task.task import Labels, Task


@dataclass(frozen=True)
class Survey:
    """A competition's whole data, understood."""

    request: Request  # its settings include what the structure step chose
    competition: Competition
    registry: Registry
    importer: Importer
    labels: Labels
    ids: pa.ChunkedArray  # by row key

    @property
    def dataset(self) -> Dataset:
        return self.competition.dataset

    @property
    def task(self) -> Task:
        return self.competition.task

    @property
    def structure(self) -> Structure:
        return self.competition.structure

    @property
    def task_in_words(self) -> str:
        widest = max(self.task.targets, key=lambda target: len(target.classes))
        classes = f", {len(widest.classes)} classes" if len(widest.classes) > 2 else ""
        several = f", {len(self.task.targets)} targets" if len(self.task.targets) > 1 else ""
        return f"{widest.kind}{classes}{several}"

    @cached_property
    def template(self) -> Template | None:
        """The submission's layout. None without a test file: then the folds say which rows are predicted."""
        if not self.dataset.test_rows:
            return None
        config = self.request.config
        # The sample submission says nothing about a derived target.
        is_derived = [target.name for target in self.task.targets] != config.targets
        sample = None if is_derived else self.request.files.sample
        test_ids = self.ids[self.dataset.labelled_rows :]
        return make_template(self.task, self.dataset.id_name, test_ids, sample, config.encoding)


def load_dataset(request: Request) -> Dataset:
    """The files as Parquet, parsed only if they or the way of reading them changed."""
    settings = request.config.model_dump(include=set(ReadSettings.model_fields))
    directory = request.store.datasets / digest(request.file_digests, settings, harness_digest())
    stored = None if request.options.fresh else Dataset.load(directory)
    return stored or read_dataset(request.files, request.config, directory)


@contextmanager
def open_survey(
    request: Request, dataset: Dataset | None = None, structure: Structure | None = None
) -> Iterator[Survey]:
    """The plugins stay importable while it is open.

    `dataset` takes the place of the request's files. If it is a sample, pass the `structure` of the whole.
    """
    folder = request.folder
    options = request.options
    importer = Importer(folder.code_directories)
    with importer.active():
        registry = Registry(folder, importer, options.add)
        metric = registry.metric(request.config.metric, str(folder.config_file))
        with request.store.scratch():  # tells `clean` that the store is in use
            dataset = dataset or load_dataset(request)
            config = respelt(request.config, [*dataset.kinds, *dataset.aside])
            competition = Competition(
                name=folder.name,
                directory=folder.definition,
                config=config,
                dataset=dataset,
                preset="extended" if options.budget and options.preset == "default" else options.preset,
                recipe=options.recipe,
                engine=config.engine,
            )
            ids = read_ids(dataset)
            derived = list(registry.collect("harness_target", competition=competition).values())
            task, labels = read_labels(dataset, config, metric, derived[-1] if derived else None, ids)
            if structure is None:
                structure, config = find_structure(dataset, config, task, labels)
            yield Survey(
                request=replace(request, config=config),
                competition=replace(competition, config=config, known_task=task, known_structure=structure),
                registry=registry,
                importer=importer,
                labels=labels,
                ids=ids,
            )


def survey(request: Request) -> Survey:
    """For callers that run no further plugin code."""
    with open_survey(request) as found:
        return found
