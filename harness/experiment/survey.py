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
from harness.experiment.joined import with_joined_structure
from harness.experiment.planning import read_ids, read_labels
from harness.experiment.registry import Registry
from harness.experiment.request import Request
from harness.experiment.side_tables import with_side_tables
from harness.project.read_settings import ReadSettings
from harness.reading.dataset import Dataset
from harness.reading.ingest import read_dataset
from harness.reading.sample import Sample, read_sample
from harness.task.layout import plain_template, sample_template
from harness.task.positive import find_positive, is_open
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
        test_ids = self.ids[self.dataset.labelled_rows :]
        sample = _sample(self.request, self.task)
        if sample is None:
            return plain_template(self.task, self.dataset, test_ids)
        return sample_template(self.task, self.dataset, test_ids, sample, self.request.config.submission)


def _sample(request: Request, task: Task) -> Sample | None:
    """The sample submission, which says nothing about a derived target."""
    is_derived = [target.name for target in task.targets] != request.config.targets
    return (
        None if is_derived or not request.files.sample else read_sample(request.files.sample, request.config)
    )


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
            if config.positive is None and config.classes is None and not derived and is_open(task):
                positive = find_positive(task, labels, _sample(request, task), submits=dataset.test_rows > 0)
                config = config.model_copy(update={"positive": positive})
                task, labels = read_labels(dataset, config, metric, None, ids)
            competition = replace(competition, config=config, known_task=task, known_structure=structure)
            if structure is None:
                structure, config = find_structure(dataset, config, task, labels)
                competition = replace(competition, config=config, known_structure=structure)
                competition = with_side_tables(request, competition, labels)
                competition = with_joined_structure(competition, labels)
            yield Survey(
                request=replace(request, config=competition.config),
                competition=competition,
                registry=registry,
                importer=importer,
                labels=labels,
                ids=ids,
            )


def survey(request: Request) -> Survey:
    """For callers that run no further plugin code."""
    with open_survey(request) as found:
        return found
