"""From a request to the point where models can be trained: data, plugins, task, features and folds."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from harness.base.environment import harness_digest
from harness.base.errors import InputError, listing, suggest
from harness.base.files import digest, file_digest
from harness.base.fingerprint import fingerprint
from harness.base.importing import Importer, blamed_on
from harness.base.progress import Progress
from harness.engines import open_engine
from harness.ensemble.choice import Judge
from harness.experiment.competition import Competition
from harness.experiment.planning import plan_folds, plan_key, read_ids, read_labels
from harness.experiment.registry import Registry, chosen
from harness.experiment.request import Request
from harness.features.table import FeatureJob, LabelFree, Table
from harness.project.config import Config
from harness.project.read_settings import ReadSettings
from harness.project.store import Store
from harness.reading.dataset import Dataset
from harness.reading.ingest import read_dataset
from harness.specs import DropRows, Feature, Fitted, Metric, Model
from harness.task.folds import Plan, Split
from harness.task.labels import label_notes, natural_labels
from harness.task.layout import make_template
from harness.task.submission import Template
from harness.task.task import Labels, Task
from harness.training.engine import Engine
from harness.training.inputs import Catalogue
from harness.training.jobs import Bench
from harness.training.trainer import Trainer
from harness.training.trials import Trial
from harness.training.tuned import tuned_models

# A fit is given up as hung after this long, plus so much per cell of the table.
TIMEOUT_SECONDS, TIMEOUT_SECONDS_PER_CELL = 900, 5e-4


@dataclass(frozen=True)
class Experiment:
    request: Request
    competition: Competition
    registry: Registry
    importer: Importer
    engine: Engine
    labels: Labels
    ids: pa.ChunkedArray  # by row key
    features: dict[str, Feature]  # all that were announced
    active: list[Feature]
    fingerprints: dict[str, str]
    models: dict[str, Model]  # all that were announced
    table: Table
    plan: Plan
    _filtered: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def config(self) -> Config:
        return self.request.config

    @property
    def store(self) -> Store:
        return self.request.store

    @property
    def dataset(self) -> Dataset:
        return self.competition.dataset

    @property
    def task(self) -> Task:
        return self.competition.task

    @property
    def refit(self) -> bool:
        """Forward folds leave the latest rows out of every fold model, so they refit unless told not to."""
        return self.config.cv.time is not None if self.config.refit is None else self.config.refit

    @cached_property
    def judge(self) -> Judge:
        return Judge(self.task, self.labels, self.plan)

    @cached_property
    def plan_key(self) -> str:
        return plan_key(self.request, self.task, self.labels, self.plan)

    @cached_property
    def template(self) -> Template:
        sample = sample_file(self.request, self.task) if self.dataset.test_rows else None
        return make_template(self.task, self.dataset.id_name, self.test_ids, sample, self.config.encoding)

    @cached_property
    def test_ids(self) -> pa.ChunkedArray:
        return self.ids.take(self.plan.test)

    @cached_property
    def bench(self) -> Bench:
        scheme, metric = self.plan.scheme, self.task.metric
        dividing = fingerprint(
            scheme.cv.seed, scheme.cv.gap, scheme.strata, scheme.groups, scheme.times, scheme.splitter
        )
        learning = fingerprint(self.task.targets, self.labels, self.plan.test, metric.objective, metric.needs)
        key = digest(harness_digest(), self.dataset.key, dividing, learning)
        return Bench(
            self.table,
            self.task,
            self.labels,
            scheme,
            self.plan.test,
            key,
            _salt(self.request, self.competition),
        )

    @cached_property
    def catalogue(self) -> Catalogue:
        fitted = {name: feature for name, feature in self.features.items() if isinstance(feature, Fitted)}
        active = [feature.name for feature in self.active if isinstance(feature, Fitted)]
        return Catalogue(self.table, self.config.hidden_columns, fitted, active, self.fingerprints)

    def filtered(self, split: Split) -> Split:
        """`split` without the training rows that a `DropRows` feature leaves out."""
        filters = [feature for feature in self.active if isinstance(feature, DropRows)]
        if filters and split.key not in self._filtered:
            kept = split
            for feature in filters:
                labels = natural_labels(self.task, self.labels.take(kept.train))
                with blamed_on(f"The feature {feature.name!r} of {self.registry.sources[feature].origin}"):
                    kept = kept.without(self.table.matching(feature, kept.train, labels))
                    if not len(kept.train):
                        raise InputError("it drops every training row.")
            self._filtered[split.key] = kept.roles
        return Split(self._filtered[split.key], split.repeat) if filters else split

    def trial(self, model: Model, splits: list[Split] | None = None) -> Trial:
        if not hasattr(model.estimator, "fit") or isinstance(model.estimator, type):
            raise InputError(
                f"The model {model.name!r} needs an estimator: an object with `fit` and `predict`."
            )
        refit = self.filtered(self.plan.everything) if self.refit else None
        planned = [self.filtered(split) for split in self.plan.splits]
        folds = planned if splits is None else list(map(self.filtered, splits))
        if model.fold_settings:
            folds = [split for split in folds if split.repeat == 0]
        inputs = self.catalogue.inputs(model)
        return Trial(model, inputs, self.bench, self.plan_key, folds, refit, pilot_splits=planned)

    def chosen_models(self, also: Sequence[str] = ()) -> tuple[list[Model], list[Model]]:
        """The models to train, with those named in `also`, and the stackers to train on them."""
        settings = self.config.ensemble
        announced = self.models | tuned_models(self.store, self.plan_key, self.models)
        picked = chosen(announced, self.config.models, "model")
        picked += [model for model in chosen(announced, also, "model") if model not in picked]
        stackers = [model for model in chosen(self.models, None, "model") if model.stacker]
        if settings.stacker is not None:
            named = chosen(self.models, [settings.stacker], "model")[0]
            stackers = [
                replace(named, name=f"stack_{named.name}" if not named.stacker else named.name, stacker=True)
            ]
        elif self.config.models is not None:
            stackers = [model for model in picked if model.stacker] or [
                m for m in stackers if not m.passthrough
            ]
        stackers = [replace(model, passthrough=True) if settings.passthrough else model for model in stackers]
        if not (models := [model for model in picked if not model.stacker]):
            raise InputError("There is no model to train. Name one in `models`.")
        return models, stackers if settings.method in ("auto", "stack") else []

    @contextmanager
    def trainer(self) -> Iterator[Trainer]:
        options, cells = self.request.options, self.dataset.rows * len(self.table.columns)
        timeout = self.config.timeout or round(TIMEOUT_SECONDS + TIMEOUT_SECONDS_PER_CELL * cells)
        self.engine.start(self.bench)
        with closing(Progress(options.quiet)) as progress:
            yield Trainer(self.engine, self.store, progress, options.fresh, timeout)

    @property
    def notes(self) -> list[str]:
        notes = [*self.dataset.notes, *label_notes(self.task, self.labels, self.ids)]
        used = {*self.config.hidden_columns, self.config.cv.time, *self.task.sources}
        if aside := [name for name in self.dataset.aside if name not in used]:
            notes.append(f"Set aside, because the test file lacks them: {listing(aside, 10)}.")
        if self.request.source == "practice":
            notes.append(
                f"This is the practice set. For Kaggle's data: harness download {self.competition.name}"
            )
        if self.engine.distributed:
            notes.append("The table is too large for one worker, so each fit was spread over the cluster.")
        if not self.dataset.test_rows:
            notes.append(f"There is no test file, so {len(self.plan.test)} rows were held out and predicted.")
        return notes


def load_dataset(request: Request) -> Dataset:
    """The files as Parquet, parsed only if they or the way of reading them changed."""
    settings = request.config.model_dump(include=set(ReadSettings.model_fields))
    directory = request.store.datasets / digest(request.file_digests, settings, harness_digest())
    stored = None if request.options.fresh else Dataset.load(directory)
    return stored or read_dataset(request.files, request.config, directory)


def sample_file(request: Request, task: Task) -> Path | None:
    """The sample submission says nothing about a derived target."""
    return (
        request.files.sample if [target.name for target in task.targets] == request.config.targets else None
    )


def define_task(
    competition: Competition, registry: Registry, metric: Metric, ids: pa.ChunkedArray
) -> tuple[Task, Labels]:
    derived = list(registry.collect("harness_target", competition=competition).values())
    return read_labels(competition.dataset, competition.config, metric, derived[-1] if derived else None, ids)


@contextmanager
def open_experiment(request: Request, dataset: Dataset | None = None) -> Iterator[Experiment]:
    """`dataset` takes the place of the request's files."""
    folder, options, config = request.folder, request.options, request.config
    importer = Importer(folder.code_directories)
    with ExitStack() as stack:
        stack.enter_context(importer.active())
        registry = Registry(folder, importer, options.add)
        metric = registry.metric(config.metric, str(folder.config_file))
        stack.enter_context(request.store.scratch())  # tells `clean` that the store is in use
        dataset = dataset or load_dataset(request)
        engine = stack.enter_context(closing(open_engine(config.engine, dataset, request.store, options)))
        competition = Competition(
            folder.name,
            folder.definition,
            config,
            dataset,
            "extended" if options.budget and options.preset == "default" else options.preset,
            options.recipe,
            engine.name,
            engine.distributed,
        )
        ids = read_ids(dataset)
        task, labels = define_task(competition, registry, metric, ids)
        competition = replace(competition, known_task=task)
        features = registry.collect("harness_features", competition=competition)
        models = registry.collect("harness_models", competition=competition)
        salt = _salt(request, competition)
        fingerprints = {name: fingerprint(feature, salt=salt) for name, feature in features.items()}
        active = chosen(features, config.features, "feature")
        asked = [m for m in models.values() if (m.name in config.models if config.models else m.default)]
        engine.admit(task, [feature for feature in active if isinstance(feature, Fitted)], asked)
        table = engine.build_table(feature_job(request, competition, registry, active))
        for name in config.drop:
            if name not in (known := [*table.columns, *dataset.aside, *task.sources]):
                raise InputError(
                    f"{folder.config_file}: `drop` names no column {name!r}. {suggest(name, known)}"
                )
        plan = plan_folds(dataset, config, task, labels, table, ids)
        yield Experiment(
            request,
            competition,
            registry,
            importer,
            engine,
            labels,
            ids,
            features,
            active,
            fingerprints,
            models,
            table,
            plan,
        )


def _salt(request: Request, competition: Competition) -> str:
    declared = sorted(file_digest(file, request.store.digests) for file in competition.declared)
    return digest(request.side_files, declared)


def feature_job(
    request: Request, competition: Competition, registry: Registry, active: list[Any]
) -> FeatureJob:
    dataset = competition.dataset
    return FeatureJob(
        dataset,
        kinds={name: kind for name, kind in dataset.kinds.items() if name not in competition.task.sources},
        features=[feature for feature in active if isinstance(feature, LabelFree)],
        origins={feature.name: registry.sources[feature].origin for feature in active},
        cache=request.store.features,
        salt=digest(_salt(request, competition), harness_digest()),
        fresh=request.options.fresh,
    )
