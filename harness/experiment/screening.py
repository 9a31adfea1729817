"""What the structure step could not see before the features existed: the same checks, on their columns."""

from collections.abc import Sequence
from dataclasses import replace

from harness.base.errors import InputError, suggest
from harness.experiment.planning import weighted
from harness.experiment.survey import Survey
from harness.features.table import Table
from harness.specs import Feature, Lookup, names
from harness.task.structure.findings import settled
from harness.task.structure.labelled import USE_FITTED, labels_in_frame
from harness.task.structure.probe import Probe
from harness.task.structure.spelling import respelt
from harness.task.structure.unusable import BLANK, is_lost, left_out
from harness.task.task import Labels


def _own(survey: Survey, features: Sequence[Feature]) -> list[Feature]:
    return [feature for feature in features if survey.registry.sources[feature].rank != "built-in"]


def refuse_looked_up_labels(survey: Survey, features: Sequence[Feature]) -> None:
    """A plugin can open the train file itself, so a `Lookup` is judged by its values."""
    probe = Probe(survey.dataset, survey.task, survey.labels)
    for feature in _own(survey, features):
        if not isinstance(feature, Lookup):
            continue
        keys = names(feature.on)
        table = feature.table if set(keys) <= set(feature.table) else feature.table.reset_index()
        labels = labels_in_frame(probe, table, keys) if set(keys) <= set(table) else ()
        if labels:
            raise InputError(
                f"The feature {feature.name!r} of {survey.registry.sources[feature].origin}: "
                f"its column {labels[0]!r} holds the training rows' labels. {USE_FITTED}"
            )


def _with_derived_weights(survey: Survey, name: str | None, table: Table) -> Labels:
    """A feature may make the weights' column, or replace the files' own."""
    is_made = any(name in made for made in table.outputs.values())
    if name is None or (survey.labels.weights is not None and not is_made):
        return survey.labels
    if name in table.columns:
        return weighted(survey.labels, table.column(name), survey.dataset, survey.ids)
    raise InputError(
        f"`weight` names no column {name!r}. {suggest(name, [*table.columns, *survey.dataset.aside])}"
    )


def screened(survey: Survey, features: Sequence[Feature], table: Table) -> Survey:
    """`survey` with the settings matched to the table, and without derived columns that test cannot use."""
    known = [*table.columns, *survey.dataset.aside, *survey.task.sources]
    config = respelt(survey.request.config, known)
    for key in ("drop", "keep"):
        for name in getattr(config, key):
            if name not in known:
                file = survey.request.folder.config_file
                raise InputError(f"{file}: `{key}` names no column {name!r}. {suggest(name, known)}")
    survey = replace(survey, labels=_with_derived_weights(survey, config.weight, table))
    probe = Probe(survey.dataset, survey.task, survey.labels)
    made = [name for feature in _own(survey, features) for name in table.outputs.get(feature.name, ())]
    lost = []
    for name in dict.fromkeys(made):
        if (
            probe.has_test
            and table.columns[name].missing
            and name not in (*config.hidden_columns, *config.keep)
        ):
            is_filled = table.column(name).notna().to_numpy()
            if is_lost(is_filled[probe.train_rows], is_filled[probe.test_rows]):
                lost.append(name)
    findings = left_out(lost, BLANK)
    config = settled(config, findings)
    structure = replace(survey.structure, findings=(*survey.structure.findings, *findings))
    return replace(
        survey,
        request=replace(survey.request, config=config),
        competition=replace(survey.competition, config=config, known_structure=structure),
    )
