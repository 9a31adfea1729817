"""What a feature and a model must do. Each function returns the checks passed, or raises `InputError`.

Much is enforced by the code that runs them, which keeps the label out of the frame and counts the rows.
What it cannot afford on every run, such as doing the work twice, is done here.
"""

import time
from dataclasses import replace
from typing import TypeVar

import cloudpickle
import numpy as np
import pandas as pd

from harness.base.errors import InputError
from harness.base.importing import blamed_on, pickled
from harness.experiment.experiment import Experiment
from harness.features.formulas import expressions, same
from harness.features.table import step_columns, with_columns
from harness.frames.loading import as_frame, read_columns
from harness.specs import Aggregate, Derive, DropRows, Feature, Fitted, Lookup, Model
from harness.task.labels import natural_labels
from harness.training.encoding import encode
from harness.training.estimators import Fold
from harness.training.inputs import Inputs
from harness.training.jobs import Job, execute, fold_of, load_pickle
from harness.training.predictions import Predictions
from harness.training.trainer import Trainer
from harness.training.trials import Trial

T = TypeVar("T")
PASSED = ["rows kept", "no label read", "picklable", "repeatable"]
COPY_CORRELATION = 0.9999
OWN_LABEL_CORRELATION = 0.5
MIN_ROWS = 30  # fewer can correlate by chance
MODEL_SECONDS = 120
NOT_REPEATABLE = "it gives other values the second time. Seed it, and keep no state between calls."


def verify_feature(experiment: Experiment, feature: Feature) -> list[str]:
    with blamed_on(f"The feature {feature.name!r} of {experiment.registry.sources[feature].origin}"):
        if isinstance(feature, DropRows):
            _verify_filter(experiment, feature)
            return ["training rows only", "picklable", "repeatable"]
        if isinstance(feature, Fitted):
            _verify_fitted(experiment, feature)
        else:
            _verify_label_free(experiment, feature)
    return PASSED


def _copied(feature: T) -> T:
    return cloudpickle.loads(pickled(feature))


def equal(first: pd.DataFrame, second: pd.DataFrame) -> bool:
    return list(first) == list(second) and all(same(first[name], second[name]) for name in first)


def _file_columns(experiment: Experiment) -> pd.DataFrame:
    dataset = experiment.dataset
    return as_frame(
        read_columns(dataset.paths, [n for n in dataset.kinds if n not in experiment.task.sources])
    )


def _tracking(frame: pd.DataFrame, y: np.ndarray, threshold: float) -> list[str]:
    """The columns that are `y` in disguise: numbers in its order, or a category for each of its classes."""
    found = []
    label = pd.Series(y, frame.index)
    for name, values in frame.items():
        known = values.notna() & label.notna()
        values = values[known]
        truth = label[known]
        if len(values) < MIN_ROWS or values.nunique() < 2 or truth.nunique() < 2:
            continue
        if values.dtype.kind == "f":
            tracks = abs(values.corr(truth, method="spearman")) >= threshold
        else:
            tracks = values.nunique() == truth.nunique() == values.groupby([values, truth]).ngroups
            tracks &= values.nunique() * 2 < len(values)
        if tracks:
            found.append(str(name))
    return found


def _refuse_label_copy(experiment: Experiment, made: pd.DataFrame, rows: np.ndarray) -> None:
    """No frame holds the label, but a plugin can fetch it from a file. `made` has the values of `rows`."""
    for y in experiment.labels.y[rows].T:
        copies = _tracking(made, y, COPY_CORRELATION)
        if copies and not _tracking(_file_columns(experiment).iloc[rows], y, COPY_CORRELATION):
            raise InputError(
                f"{copies[0]!r} reproduces the label of the rows that it is scored on, so the score would be "
                "false. Take labels only from the `y` that a Fitted feature or a model is fitted with."
            )


def _verify_label_free(experiment: Experiment, feature: Feature) -> None:
    frame = _file_columns(experiment)
    for step in experiment.table.steps:
        made = step_columns(step, frame)
        if step.name == feature.name:
            break
        frame = with_columns(frame, made)
    if not equal(made, step_columns(_copied(step), frame)):
        raise InputError(NOT_REPEATABLE)
    is_function = isinstance(feature, Derive) and expressions(feature.name, feature.formula) is None
    if is_function or isinstance(feature, Lookup | Aggregate):  # the others can read nothing but the frame
        _refuse_label_copy(experiment, made.iloc[experiment.plan.pool], experiment.plan.pool)


def _verify_filter(experiment: Experiment, feature: DropRows) -> None:
    rows = experiment.plan.pool
    copy = _copied(feature)
    assert isinstance(copy, DropRows)
    labels = natural_labels(experiment.task, experiment.labels.take(rows))
    first, second = (experiment.table.matching(each, rows, labels) for each in (feature, copy))
    if not np.array_equal(first, second):
        raise InputError(NOT_REPEATABLE)


def _verify_fitted(experiment: Experiment, feature: Fitted) -> None:
    probe = Model("probe", None, "raw", extra=[feature.name])
    inputs = experiment.catalogue.inputs(probe)
    split = experiment.filtered(experiment.plan.splits[-1])
    names = [stage.feature.name for stage in inputs.stages]
    if feature.name not in names:
        raise InputError("no column passes its `columns` test, so it does nothing.")
    inputs = experiment.engine.adapted(replace(inputs, stages=inputs.stages[: names.index(feature.name) + 1]))
    _copied(inputs.stages[-1].feature)
    fold = fold_of(Job("", probe, inputs, split, 0), experiment.groundwork)
    _, scored = _stage_outputs(experiment, inputs, fold, split.valid)
    if not equal(scored, _stage_outputs(experiment, inputs, fold, split.valid)[1]):
        raise InputError(NOT_REPEATABLE)
    _refuse_label_copy(experiment, scored, split.valid)
    shuffled = replace(fold, y=np.random.default_rng(0).permutation(fold.y))
    trained, _ = _stage_outputs(experiment, inputs, shuffled, split.valid)
    echoes = _tracking(trained, shuffled.y, OWN_LABEL_CORRELATION + 2 / np.sqrt(len(trained)))
    if echoes:
        raise InputError(
            f"in a training row, {echoes[0]!r} follows the row's own label even when labels are shuffled, "
            "so models would trust it too much. Set cross_fit=True."
        )


def _stage_outputs(
    experiment: Experiment, inputs: Inputs, fold: Fold, scored: np.ndarray
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """What the last stage adds or changes, for the training rows and for `scored`."""
    np.random.seed(fold.seed)
    with experiment.store.scratch() as scratch:
        pickled, train, other = encode(inputs, experiment.table, fold, scored, "", scratch)
        _, before, _ = encode(
            replace(inputs, stages=inputs.stages[:-1]), experiment.table, fold, scored, "", scratch
        )
        if not equal(other, cloudpickle.loads(pickled).transform(experiment.table.frame.iloc[scored])):
            raise InputError("it gives other values once it has been pickled.")
        made = [name for name in train if name not in before or not train[name].equals(before[name])]
        return train[made].copy(), other[made].copy()


def fold_trial(experiment: Experiment, model: Model) -> Trial:
    """`model` on the last fold alone."""
    return replace(experiment.trial(replace(model, stacker=False), experiment.plan.splits[-1:]), refit=None)


def predictions_of(trainer: Trainer, trial: Trial, attempt: str) -> Predictions:
    """Each `attempt` is trained anew."""
    trial = replace(trial, groundwork=replace(trial.groundwork, key=attempt))
    (outcome,) = trainer.train([trial], time.monotonic() + MODEL_SECONDS)
    if outcome.status == "skipped":
        raise InputError(f"one fit on a sample took over {MODEL_SECONDS} s.")
    if outcome.predictions is None:
        raise InputError(str(outcome.error))
    return outcome.predictions


def verify_model(experiment: Experiment, trainer: Trainer, model: Model) -> list[str]:
    """It is trained twice on one fold, by the engine, so that a crash or a hang is reported too."""
    trial = fold_trial(experiment, model)
    with blamed_on(f"The model {model.name!r}"):
        first, second = (
            predictions_of(trainer, trial, attempt) for attempt in (trial.groundwork.key, "again")
        )
        _verify_predictions(experiment, trial, first, second)
    return PASSED


def _verify_predictions(
    experiment: Experiment, trial: Trial, first: Predictions, second: Predictions
) -> None:
    rows = trial.splits[0].valid
    store = experiment.store
    outputs = pd.DataFrame(second.mean_oof[rows], columns=experiment.task.outputs)
    if not equal(pd.DataFrame(first.mean_oof[rows], columns=outputs.columns), outputs):
        raise InputError(NOT_REPEATABLE)
    some = np.random.default_rng(0).permutation(len(rows))[: len(rows) // 2 + 1]
    frame = experiment.table.frame.iloc[rows[some]]
    alone = np.hstack([load_pickle(store, keys[0]).predict(frame, store) for keys in second.fold_models])
    if not equal(outputs.iloc[some], pd.DataFrame(alone, some, outputs.columns)):
        raise InputError(
            "a row's prediction changes with the other rows, their order or pickling. "
            "Return one prediction per row, in order, from what `fit` learnt."
        )
    if any(_tracking(outputs, y, COPY_CORRELATION) for y in experiment.labels.y[rows].T):
        # An easy target can be learnt this well, but not from shuffled labels.
        _refuse_label_copy(experiment, _outputs_after_shuffling(experiment, trial), rows)


def _outputs_after_shuffling(experiment: Experiment, trial: Trial) -> pd.DataFrame:
    split = trial.splits[0]
    y = experiment.labels.y.copy()
    y[split.train] = np.random.default_rng(0).permutation(y[split.train])
    groundwork = replace(experiment.groundwork, labels=replace(experiment.labels, y=y))
    with experiment.store.scratch() as scratch:
        outputs = np.hstack(
            [execute(job, groundwork, scratch).values for job in trial.fits(experiment.store)]
        )
    return pd.DataFrame(outputs[: len(split.valid)], columns=experiment.task.outputs)
