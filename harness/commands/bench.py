"""The harness and the pandas/scikit-learn baseline side by side, on the same folds."""

import json
import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from harness.base.display import Displayable, Grid, number, say
from harness.base.errors import HarnessError
from harness.base.files import write_json
from harness.base.measuring import Measurement, measure
from harness.experiment.experiment import Experiment, open_experiment
from harness.experiment.request import Request
from harness.project.options import Options
from harness.training.predictions import Predictions

BASELINE = "harness_plugins.models.baseline"


@dataclass(frozen=True)
class Contestant:
    name: str
    cv_score: float
    seconds: float
    peak_mb: float

    @classmethod
    def of(cls, name: str, score: float, measured: Measurement) -> "Contestant":
        return cls(name, score, round(measured.seconds, 2), round(measured.peak_bytes / 2**20))


@dataclass(frozen=True)
class Benchmark(Displayable):
    metric: str
    folds: str
    harness: Contestant
    baseline: Contestant

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def grid(self) -> Grid:
        sides = (self.harness, self.baseline)
        rows = [
            [each.name, number(each.cv_score), f"{each.seconds:.1f}", f"{each.peak_mb:.0f}"] for each in sides
        ]
        ratio = self.baseline.seconds / self.harness.seconds
        footer = [
            f"The baseline took {ratio:.1f} times as long. Each is a whole process, started from nothing."
        ]
        return Grid(f"{self.metric}, {self.folds}", ["", "CV score", "seconds", "peak MB"], rows, footer)


def bench(
    name: str,
    *,
    data: Path | str | None = None,
    recipe: str | None = None,
    models: list[str] | None = None,
    preset: str = "default",
    workspace: Path | str | None = None,
) -> Benchmark:
    """Time a fresh run, then the baseline doing the same job: a CV score and test predictions."""
    options = Options(data, recipe, models, preset, workspace=workspace)
    request = Request.of(name, options)
    with open_experiment(request) as experiment, request.store.scratch() as scratch:
        given = options.recorded | {"models": ",".join(options.recorded["models"] or [])}
        flags = [
            part
            for key in ("data", "recipe", "models", "preset")
            if given[key]
            for part in (f"--{key}", given[key])
        ]
        say("Timing the harness...")
        with request.store.keeping_latest():
            command = [sys.executable, "-m", "harness", "run", name, "--fresh", "--json", *flags]
            ours = measure(command, request.folder.workspace)
        say("Timing the baseline...")
        score, theirs = _baseline(experiment, scratch)
        return Benchmark(
            experiment.task.metric.name,
            str(experiment.plan),
            Contestant.of("harness", json.loads(ours.output)["cv_score"], ours),
            Contestant.of("pandas/scikit-learn stack", score, theirs),
        )


def _baseline(experiment: Experiment, scratch: Path) -> tuple[float, Measurement]:
    """It gets the parsed files and the folds for free, and none of the plugins' features."""
    plan, task, labels = experiment.plan, experiment.task, experiment.labels
    columns = {name: column.kind for name, column in experiment.competition.columns.items()}
    classes = [len(target.classes) * target.classifies for target in task.targets]
    write_json(
        scratch / "job.json",
        {"files": list(map(str, experiment.dataset.paths)), "columns": columns, "classes": classes},
    )
    roles = np.stack([split.roles for split in (*plan.splits, plan.everything)])
    weights = np.ones(0) if labels.weights is None else labels.weights
    np.savez(scratch / "rows.npz", y=labels.y, weights=weights, roles=roles, test=plan.test)
    try:
        measured = measure([sys.executable, "-m", BASELINE, scratch])
    except HarnessError as error:
        raise HarnessError(f"The baseline failed: {error}") from None
    oof = np.full((plan.splits[-1].repeat + 1, len(labels.y), len(task.outputs)), np.nan)
    for position, split in enumerate(plan.splits):
        oof[split.repeat, split.valid] = np.load(scratch / f"split{position}.npy")
    predictions = Predictions("baseline", "baseline", experiment.plan_key, oof, np.empty(0))
    return experiment.judge.summary(predictions)[0], measured
