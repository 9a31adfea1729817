"""What the user is told about the data and the run, beside the scores."""

from harness.base.errors import listing
from harness.experiment.experiment import Experiment
from harness.experiment.survey import Survey
from harness.task.labels import label_notes


def data_notes(survey: Survey) -> list[str]:
    """What reading the files and the labels turned up."""
    config = survey.request.config
    notes = [*survey.dataset.notes, *label_notes(survey.task, survey.labels, survey.ids)]
    used = {*config.hidden_columns, config.cv.time, config.cv.group, *survey.task.sources}
    if survey.structure.panel:  # their past is used
        used.update(survey.structure.panel.past_only)
    aside = [name for name in survey.dataset.aside if name not in used]
    if aside:
        notes.append(f"Set aside, because the test file lacks them: {listing(aside, 10)}.")
    return notes


def run_notes(experiment: Experiment) -> list[str]:
    """The data's notes, what the structure step chose, and how the run was carried out."""
    notes = data_notes(experiment)
    notes += [finding.note for finding in experiment.structure.findings]
    if experiment.history:
        notes += experiment.history.panel.notes
    if experiment.request.source == "practice":
        name = experiment.competition.name
        notes.append(f"This is the practice set. For Kaggle's data: harness download {name}")
    if experiment.engine.distributed:
        notes.append("The table is too large for one worker, so each fit was spread over the cluster.")
    if not experiment.dataset.test_rows:
        held_out = len(experiment.plan.test)
        notes.append(f"There is no test file, so {held_out} rows were held out and predicted.")
    return notes
