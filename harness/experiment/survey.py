"""A competition's whole data, judged without building a feature: its task, labels and submission."""

from dataclasses import dataclass

from harness.base.importing import Importer
from harness.experiment.competition import Competition
from harness.experiment.experiment import define_task, load_dataset, sample_file
from harness.experiment.planning import read_ids
from harness.experiment.registry import Registry
from harness.experiment.request import Request
from harness.reading.dataset import Dataset
from harness.task.labels import label_notes
from harness.task.layout import make_template
from harness.task.submission import Template
from harness.task.task import Labels, Task


@dataclass(frozen=True)
class Survey:
    dataset: Dataset
    task: Task
    labels: Labels
    template: Template | None  # None without a test file
    notes: list[str]

    @property
    def task_in_words(self) -> str:
        widest = max(self.task.targets, key=lambda target: len(target.classes))
        classes = f", {len(widest.classes)} classes" if len(widest.classes) > 2 else ""
        several = f", {len(self.task.targets)} targets" if len(self.task.targets) > 1 else ""
        return f"{widest.kind}{classes}{several}"


def survey(request: Request) -> Survey:
    folder, options, config = request.folder, request.options, request.config
    importer = Importer(folder.code_directories)
    with importer.active(), request.store.scratch():
        registry = Registry(folder, importer, options.add)
        metric = registry.metric(config.metric, str(folder.config_file))
        dataset = load_dataset(request)
        ids = read_ids(dataset)
        unlabelled = Competition(
            folder.name,
            folder.definition,
            config,
            dataset,
            options.preset,
            options.recipe,
            config.engine,
            False,
        )
        task, labels = define_task(unlabelled, registry, metric, ids)
    template = None
    if dataset.test_rows:
        sample = sample_file(request, task)
        template = make_template(task, dataset.id_name, ids[dataset.labelled_rows :], sample, config.encoding)
    return Survey(dataset, task, labels, template, [*dataset.notes, *label_notes(task, labels, ids)])
