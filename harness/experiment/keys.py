"""The digests under which an experiment's work is stored."""

import uuid
from dataclasses import asdict

from harness.base.environment import harness_digest, holding_file
from harness.base.files import digest, file_digest
from harness.base.fingerprint import Salt, fingerprint
from harness.base.importing import Importer
from harness.experiment.competition import Competition
from harness.experiment.request import Request
from harness.reading.dataset import Dataset
from harness.task.folds import Plan
from harness.task.task import Labels, Task


def salt_of(request: Request, competition: Competition, importer: Importer) -> Salt:
    """Changes with whatever a plugin's function may depend on without referring to it."""
    around = request.surroundings
    memo = request.store.digests
    declared = sorted(file_digest(file, memo) for file in competition.declared)
    effects = sorted(filter(None, map(around.effects.get, importer.files)))
    elsewhere = set(filter(None, map(holding_file, importer.files - set(around.effects))))
    return Salt(
        files=digest(around.side_files, declared, effects),
        code=digest(around.code, sorted(file_digest(file, memo) for file in elsewhere), harness_digest()),
        once=uuid.uuid4().hex if request.options.add else "",
    )


def plan_key(request: Request, task: Task, labels: Labels, plan: Plan) -> str:
    """Equal for runs whose predictions can be blended: the same rows, outputs and folds."""
    files = {
        role: value
        for role, value in request.file_digests.items()
        if role.startswith(("train", "test", "extra"))
    }
    outputs = [asdict(target) for target in task.targets], task.metric.log_scale
    return digest(files, outputs, fingerprint(labels.y), [split.key for split in plan.splits])


def fitting_key(dataset: Dataset, task: Task, labels: Labels, plan: Plan) -> str:
    """Covers what every fit depends on, whatever its model, columns and split."""
    scheme = plan.scheme
    metric = task.metric
    dividing = fingerprint(
        scheme.cv.seed, scheme.cv.gap, scheme.strata, scheme.groups, scheme.times, scheme.splitter
    )
    learning = fingerprint(task.targets, labels, plan.test, metric.objective, metric.relative, metric.needs)
    return digest(harness_digest(), dataset.key, dividing, learning)
