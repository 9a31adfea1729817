"""From a survey to the point where models can be trained: engine, features and folds."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property

import pyarrow as pa

from harness.base.errors import InputError
from harness.base.fingerprint import fingerprint
from harness.base.progress import Progress
from harness.engines import open_engine
from harness.ensemble.judge import Judge
from harness.experiment.filtering import RowFilter
from harness.experiment.keys import fitting_key, plan_key, salt_of
from harness.experiment.planning import plan_folds
from harness.experiment.registry import chosen
from harness.experiment.request import Request
from harness.experiment.screening import refuse_looked_up_labels, screened
from harness.experiment.side_tables import label_free
from harness.experiment.survey import Survey, open_survey
from harness.experiment.thinning import Thinner
from harness.features.history import HistoryJob
from harness.features.table import FeatureJob, Table
from harness.project.config import Config
from harness.project.store import Store
from harness.reading.dataset import Dataset
from harness.specs import DropRows, Ensembler, Feature, Finish, Fitted, History, Model
from harness.task.backtests import backtested
from harness.task.folds import Plan, Split
from harness.task.layout import plain_template
from harness.task.structure import Structure
from harness.task.submission import Template
from harness.training.engine import Engine
from harness.training.inputs import Catalogue
from harness.training.jobs import Groundwork
from harness.training.trainer import Trainer
from harness.training.trials import Trial

# A fit is given up as hung after this long, plus so much per cell of the table.
TIMEOUT_SECONDS = 900
TIMEOUT_SECONDS_PER_CELL = 5e-4


@dataclass(frozen=True)
class Experiment(Survey):
    """A survey with its label-free table and its folds. It turns models into trials."""

    engine: Engine
    features: dict[str, Feature]  # all that were announced
    active: list[Feature]
    fingerprints: dict[str, str]
    models: dict[str, Model]  # all that were announced
    table: Table
    plan: Plan
    history: HistoryJob | None  # in a forecast

    @property
    def config(self) -> Config:
        return self.request.config

    @property
    def store(self) -> Store:
        return self.request.store

    @property
    def refit(self) -> bool:
        """Forward folds leave the latest rows out of every fold model, so they refit unless told not to."""
        return self.config.cv.time is not None if self.config.refit is None else self.config.refit

    @cached_property
    def judge(self) -> Judge:
        return Judge(self.task, self.labels, self.plan)

    @cached_property
    def ensemblers(self) -> dict[str, Ensembler]:
        return self.registry.collect("harness_ensemblers", competition=self.competition)

    @cached_property
    def finishes(self) -> dict[str, Finish]:
        return self.registry.collect("harness_finishes", competition=self.competition)

    @cached_property
    def plan_key(self) -> str:
        return plan_key(self.request, self.task, self.labels, self.plan)

    @cached_property
    def template(self) -> Template:
        of_test_file = super().template
        if of_test_file is not None:
            return of_test_file
        return plain_template(self.task, self.dataset, self.test_ids)

    @cached_property
    def test_ids(self) -> pa.ChunkedArray:
        return self.ids.take(self.plan.test)

    @cached_property
    def groundwork(self) -> Groundwork:
        libraries = tuple(self.registry.collect("harness_libraries").values())
        fitting = fitting_key(self.dataset, self.task, self.labels, self.plan)
        return Groundwork(
            table=self.table,
            task=self.task,
            labels=self.labels,
            scheme=self.plan.scheme,
            test=self.plan.test,
            key=fingerprint(fitting, libraries),
            libraries=libraries,
            salt=self.catalogue.salt,
        )

    @cached_property
    def catalogue(self) -> Catalogue:
        fitted = {name: feature for name, feature in self.features.items() if isinstance(feature, Fitted)}
        active = [feature.name for feature in self.active if isinstance(feature, Fitted)]
        return Catalogue(
            table=self.table,
            hidden=self.config.hidden_columns,
            fitted=fitted,
            active=active,
            keys=self.fingerprints,
            history=self.history.names if self.history else (),
            salt=salt_of(self.request, self.competition, self.importer),
        )

    @cached_property
    def filtered(self) -> RowFilter:
        """Gives a split without the training rows that a `DropRows` feature leaves out."""
        filters = [feature for feature in self.active if isinstance(feature, DropRows)]
        origins = {feature: self.registry.sources[feature].origin for feature in filters}
        return RowFilter(origins, self.table, self.task, self.labels)

    @cached_property
    def thinned(self) -> Thinner:
        """Gives a split with no more training rows than a model takes."""
        return Thinner(self.plan)

    def trial(self, model: Model, splits: list[Split] | None = None) -> Trial:
        """`model` on `splits`, or else on the plan's."""
        if not hasattr(model.estimator, "fit") or isinstance(model.estimator, type):
            raise InputError(
                f"The model {model.name!r} needs an estimator: an object with `fit` and `predict`."
            )

        def narrowed(split: Split) -> Split:
            return self.thinned(self.filtered(split), model.max_rows)

        refit = narrowed(self.plan.everything) if self.refit or model.refit else None
        planned = list(map(narrowed, self.plan.splits))
        folds = planned if splits is None else list(map(narrowed, splits))
        if model.fold_settings:
            folds = [split for split in folds if split.repeat == 0]
        inputs = self.catalogue.inputs(model)
        return Trial(model, inputs, self.groundwork, self.plan_key, folds, refit, pilot_splits=planned)

    @contextmanager
    def trainer(self) -> Iterator[Trainer]:
        """Starts the engine."""
        options = self.request.options
        cells = self.dataset.rows * len(self.table.columns)
        timeout = self.config.timeout or round(TIMEOUT_SECONDS + TIMEOUT_SECONDS_PER_CELL * cells)
        self.engine.start(self.groundwork)
        with closing(Progress(options.quiet)) as progress:
            yield Trainer(self.engine, self.store, progress, options.fresh, timeout)


@contextmanager
def open_experiment(
    request: Request, dataset: Dataset | None = None, structure: Structure | None = None
) -> Iterator[Experiment]:
    """The arguments are those of `open_survey`."""
    with (
        open_survey(request, dataset, structure) as survey,
        closing(open_engine(request.config.engine, survey.dataset, request.store, request.options)) as engine,
    ):
        competition = replace(survey.competition, engine=engine.name, distributed=engine.distributed)
        yield _built(replace(survey, competition=competition), engine)


def _built(survey: Survey, engine: Engine) -> Experiment:
    config = survey.request.config
    features = survey.registry.collect("harness_features", competition=survey.competition)
    models = survey.registry.collect("harness_models", competition=survey.competition)
    salt = salt_of(survey.request, survey.competition, survey.importer)
    fingerprints = {name: fingerprint(feature, salt=salt) for name, feature in features.items()}
    active = chosen(features, config.features, "feature")
    asked = [m for m in models.values() if (m.name in config.models if config.models else m.default)]
    engine.admit(survey.task, [feature for feature in active if isinstance(feature, Fitted)], asked)
    refuse_looked_up_labels(survey, active)
    table = engine.build_table(feature_job(survey, active))
    survey = screened(survey, active, table)
    config = survey.request.config
    labels = survey.labels
    plan = plan_folds(survey.dataset, config, survey.task, labels, table, survey.ids)
    history = history_job(survey, active)
    if history is not None:
        history.check(table)
        plan = backtested(plan, history.panel, history.steps(table))
        table = engine.add_history(table, history)
    return Experiment(
        request=survey.request,
        competition=survey.competition,
        registry=survey.registry,
        importer=survey.importer,
        labels=labels,
        ids=survey.ids,
        engine=engine,
        features=features,
        active=active,
        fingerprints=fingerprints,
        models=models,
        table=table,
        plan=plan,
        history=history,
    )


def history_job(survey: Survey, active: list[Feature]) -> HistoryJob | None:
    """What an engine needs to add the `active` features that read the past. None unless it is a forecast."""
    features = [feature for feature in active if isinstance(feature, History)]
    panel = survey.structure.panel
    if panel is not None:
        return HistoryJob(survey.dataset, panel, survey.task, survey.labels, features)
    if features:
        raise InputError(
            f"The feature {features[0].name!r} is a History, which needs a forecast: test rows that are the "
            "future of regular series. If they are, set `time` and `series` under [cv]."
        )
    return None


def feature_job(survey: Survey, active: list[Feature]) -> FeatureJob:
    """What an engine needs to build the table from the `active` features."""
    request = survey.request
    origins = {feature.name: survey.registry.sources[feature].origin for feature in active}
    features = label_free(survey.competition, active, origins)
    return FeatureJob(
        survey.dataset,
        kinds={name: kind for name, kind in survey.dataset.kinds.items() if name not in survey.task.sources},
        features=features,
        origins={feature.name: origins.get(feature.name, "[links]") for feature in features},
        joined=survey.structure.side_tables.joined_kinds,
        cache=request.store.features,
        salt=salt_of(request, survey.competition, survey.importer),
        fresh=request.options.fresh,
    )
