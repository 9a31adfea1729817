"""The harness and a baseline side by side, on the same folds."""

import json
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from importlib import import_module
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


@dataclass(frozen=True)
class Contestant:
    name: str
    cv_score: float
    seconds: float
    peak_mb: float
    fits: int  # of each model, for each target

    @classmethod
    def of(cls, name: str, score: float, measured: Measurement, fits: int) -> "Contestant":
        return cls(
            name=name,
            cv_score=score,
            seconds=round(measured.seconds, 2),
            peak_mb=round(measured.peak_bytes / 2**20),
            fits=fits,
        )


@dataclass(frozen=True)
class Benchmark(Displayable):
    metric: str
    folds: str
    harness: Contestant
    baseline: Contestant
    equal_fits: Contestant  # the baseline, fitting each model as often as the harness does

    @property
    def ratio(self) -> float:
        return self.baseline.seconds / self.harness.seconds

    @property
    def equal_fits_ratio(self) -> float:
        return self.equal_fits.seconds / self.harness.seconds

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"ratio": self.ratio, "equal_fits_ratio": self.equal_fits_ratio}

    def grid(self) -> Grid:
        rows = [
            [each.name, number(each.cv_score), str(each.fits), f"{each.seconds:.1f}", f"{each.peak_mb:.0f}"]
            for each in (self.harness, self.baseline, self.equal_fits)
        ]
        footer = [
            f"The baseline took {self.ratio:.1f} times as long, "
            f"and {self.equal_fits_ratio:.1f} times with equal fits.",
            "Each is a whole process, started from nothing.",
        ]
        header = ["", "CV score", "fits per model", "seconds", "peak MB"]
        return Grid(f"{self.metric}, {self.folds}", header, rows, footer)


def bench(
    name: str,
    *,
    data: Path | str | None = None,
    recipe: str | None = None,
    models: Sequence[str] | None = None,
    preset: str = "default",
    workspace: Path | str | None = None,
) -> Benchmark:
    """Time a fresh run, then the baseline doing the same job: a CV score and test predictions."""
    options = Options(data=data, recipe=recipe, models=models, preset=preset, workspace=workspace)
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
        fits = len(experiment.plan.splits) + experiment.refit
        say("Timing the baseline...")
        _write_job(experiment, scratch)
        return Benchmark(
            metric=experiment.task.metric.name,
            folds=str(experiment.plan),
            harness=Contestant.of("harness", json.loads(ours.output)["cv_score"], ours, fits),
            baseline=_baseline(experiment, scratch, "usual"),
            equal_fits=_baseline(experiment, scratch, "equal-fits"),
        )


def _write_job(experiment: Experiment, scratch: Path) -> None:
    """A baseline gets the parsed files and the folds for free, and none of the plugins' features."""
    plan = experiment.plan
    labels = experiment.labels
    job = {
        "files": list(map(str, experiment.dataset.paths)),
        "columns": {name: column.kind for name, column in experiment.competition.columns.items()},
        "classes": [len(target.classes) if target.classifies else 0 for target in experiment.task.targets],
        "refit": experiment.refit,
    }
    write_json(scratch / "job.json", job)
    roles = np.stack([split.roles for split in (*plan.splits, plan.everything)])
    weights = np.ones(0) if labels.weights is None else labels.weights
    np.savez(scratch / "rows.npz", y=labels.y, weights=weights, roles=roles, test=plan.test)


def _baseline(experiment: Experiment, scratch: Path, way: str) -> Contestant:
    """Time the program that the built-in plugins name, and score its predictions."""
    try:
        measured = measure([sys.executable, "-m", import_module("harness_plugins").BASELINE, scratch, way])
    except HarnessError as error:
        raise HarnessError(f"The baseline failed: {error}") from None
    splits = experiment.plan.splits
    oof = np.full((splits[-1].repeat + 1, len(experiment.labels.y), len(experiment.task.outputs)), np.nan)
    for position, split in enumerate(splits):
        oof[split.repeat, split.valid] = np.load(scratch / f"split{position}.npy")
    predictions = Predictions(key=way, name=way, plan=experiment.plan_key, oof=oof, test=np.empty(0))
    score, _ = experiment.judge.summary(predictions)
    described = json.loads(measured.output)
    return Contestant.of(described["name"], score, measured, described["fits"])
