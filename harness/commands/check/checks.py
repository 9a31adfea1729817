"""`harness.check`."""

from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from harness.base.display import Displayable, Grid, number
from harness.base.errors import listing
from harness.commands.check.contracts import verify_feature, verify_model
from harness.commands.check.sampling import sampled_experiment
from harness.experiment.experiment import Experiment, open_experiment
from harness.experiment.lineup import chosen_models
from harness.experiment.notes import data_notes
from harness.experiment.request import Request
from harness.experiment.survey import Survey, survey
from harness.project.options import Options
from harness.specs import Feature, Model


@dataclass(frozen=True)
class Checked(Displayable):
    """What passed. A fault is raised as an `InputError`."""

    title: str
    passed: dict[str, str]
    notes: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def grid(self) -> Grid:
        return Grid(self.title, ["checked", "found"], list(map(list, self.passed.items())), self.notes)


def check(name: str, file: Path | str | None = None, **options: Any) -> Checked:
    """Check the settings and data of `name`, and its plugins on a sample; or else the submission `file`.

    `options` are those of `run`. No run is stored.
    """
    request = Request.of(name, Options(**options))
    with request.store.scratch():  # keeps `clean` away from the parsed files
        whole = survey(request)
        if file is not None:
            return _check_submission(request, whole, Path(file))
        with sampled_experiment(whole) as experiment:
            passed = _describe(request, whole, experiment) | _check_plugins(experiment)
            title = f"{name} is ready to run. Its plugins were tried on {experiment.dataset.rows} rows."
    return Checked(
        title, passed, [*data_notes(whole), *(finding.note for finding in whole.structure.findings)]
    )


def _check_submission(request: Request, whole: Survey, file: Path) -> Checked:
    template = whole.template
    if template is None:  # the rows to predict are those that the fold plan holds out
        with open_experiment(request) as experiment:
            template = experiment.template
    rows = template.check(file, plain=True)
    passed = {"ids": f"{rows}, as expected"}
    passed |= {f"column {column.name}": f"always {column.expected}" for column in template.fields}
    return Checked(f"{file} is a valid submission for {request.folder.name}.", passed)


def _describe(request: Request, whole: Survey, experiment: Experiment) -> dict[str, str]:
    dataset = whole.dataset
    constant = experiment.judge.constant_score()
    kinds = listing((f"{count} {kind}" for kind, count in Counter(dataset.kinds.values()).items()), 10)
    scored = f"; a constant scores {number(constant)} on the sample" if np.isfinite(constant) else ""
    return {
        "data": f"{request.source}: {dataset.labelled_rows} training rows, {dataset.test_rows} test rows",
        "columns": kinds,
        **{f"side table {name}": link.words for name, link in whole.structure.side_tables.links.items()},
        "task": whole.task_in_words,
        "metric": f"{whole.task.metric.name}{scored}",
        "folds": str(experiment.plan),
        "submission": listing((whole.template or experiment.template).header, 12),
    }


def _check_plugins(experiment: Experiment) -> dict[str, str]:
    """The user's own features and models are run; the built-in models are only set up."""
    sources = experiment.registry.sources
    own = [item for item, source in sources.items() if source.rank != "built-in"]
    own_models = {item.name for item in own if isinstance(item, Model)}
    models, stackers = chosen_models(experiment)
    for model in models:
        experiment.trial(model)
    features = [feature for feature in experiment.active if feature in own]
    passed = verify(experiment, [*features, *(m for m in (*models, *stackers) if m.name in own_models)])
    built_in = [model.name for model in models if model.name not in own_models]
    if built_in:
        passed["built-in models"] = f"{listing(built_in, 20)}: set up, not trained"
    return passed


def verify(experiment: Experiment, items: Sequence[Feature | Model]) -> dict[str, str]:
    """What each item passed."""
    passed = {}
    with ExitStack() as stack:
        trainer = stack.enter_context(experiment.trainer())
        parity = None
        if experiment.engine.name == "spark":
            from harness.commands.check.parity import open_parity

            parity = stack.enter_context(open_parity(experiment, trainer))
        for item in items:
            if isinstance(item, Model):
                kind = "model"
                found = verify_model(experiment, trainer, item)
            else:
                kind = "feature"
                found = verify_feature(experiment, item)
            passed[f"{kind} {item.name}"] = ", ".join(found + (parity.verify(item) if parity else []))
    return passed
