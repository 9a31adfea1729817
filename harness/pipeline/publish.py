"""From trained models to a submission and the run's record."""

import shutil
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from harness.base.environment import harness_digest
from harness.base.errors import HarnessError, InputError
from harness.base.files import digest, file_digest, write_bytes
from harness.diagnosis import warnings_for
from harness.ensemble.choice import Ensemble, choose
from harness.ensemble.finishing import write_finished
from harness.ensemble.stack import completed
from harness.experiment.experiment import Experiment
from harness.experiment.lineup import chosen_methods
from harness.experiment.naive import naive_score
from harness.experiment.notes import run_notes
from harness.experiment.planning import save_plan
from harness.pipeline.predictor import Member, Origins, Predictor, predictor_key
from harness.pipeline.reproducing import inputs_key
from harness.project.ledger import read_ledger
from harness.project.records import ModelResult, Run
from harness.project.store import Store
from harness.reading.text import read_text
from harness.task.labels import encode
from harness.task.task import Labels
from harness.training.estimators import weight_argument
from harness.training.predictions import DECISIONS, Predictions
from harness.training.trainer import Outcome

PRACTICE_ANSWERS = "answers.csv.gz"


def trained(outcomes: Sequence[Outcome], stackers: bool = False) -> list[Predictions]:
    return [each.predictions for each in outcomes if each.predictions and each.model.stacker == stackers]


def publish(
    experiment: Experiment,
    outcomes: Sequence[Outcome],
    origins: Origins | None = None,
    notes: Sequence[str] = (),
) -> Run:
    """Ensemble the outcomes' predictions, write and check the submission, and record the run.

    A blend of earlier runs passes `origins`.
    """
    store = experiment.store
    task = experiment.task
    judge = experiment.judge
    models = trained(outcomes)
    if not models:
        raise HarnessError(
            "No model was trained. " + " ".join(f"{o.model.name}: {o.error}" for o in outcomes)
        )
    stackers = [completed(stacker, models) for stacker in trained(outcomes, stackers=True)]
    ensemble = choose(judge, models, stackers, chosen_methods(experiment))
    if not np.isfinite(ensemble.score):
        raise InputError(f"{task.metric.name} is undefined on the validated rows. Check the metric and [cv].")
    finished = ensemble.submitted.finishing.finished(task, ensemble.test)
    results = _results(experiment, outcomes, ensemble, [*models, *stackers])
    run_id, path, keys = _write_submission(experiment, finished, ensemble.test, results, origins)
    save_plan(store, experiment.plan_key, task, experiment.labels, experiment.plan, experiment.ids)
    keys["ensemble"] = _save_ensemble(experiment, run_id, ensemble)
    keys["harness"] = harness_digest()  # with the next, says why a refit may come out otherwise
    keys["inputs"] = inputs_key(experiment.request)
    _save_predictor(experiment, run_id, ensemble, models, origins)
    constant = judge.constant_score()
    run = Run(
        run=run_id,
        competition=experiment.competition.name,
        created=datetime.now(UTC).isoformat(timespec="milliseconds"),
        data=experiment.request.source,
        engine=experiment.engine.name,
        metric=task.metric.name,
        greater_is_better=task.metric.greater_is_better,
        cv_score=ensemble.score,
        cv_spread=judge.spread(ensemble.finished),
        constant_score=constant,
        naive_score=naive_score(experiment),
        practice_score=_practice_score(experiment, finished),
        holdout_score=_holdout_score(experiment, finished),
        submission=str(path),
        submission_sha256=file_digest(path),
        models=results,
        ensemble=ensemble.name,
        candidates=ensemble.scores,
        folds=str(experiment.plan),
        keys=keys,
        options=experiment.request.options.recorded,
        config=experiment.config.model_dump(mode="json", exclude_defaults=True, exclude={"recipes"}),
        features={feature.name: experiment.fingerprints[feature.name] for feature in experiment.active},
        notes=[*notes, *run_notes(experiment), *_weight_notes(experiment, outcomes), *ensemble.notes],
        warnings=warnings_for(experiment, ensemble, constant),
    )
    store.save_run(run)
    return run


def withdraw(store: Store, run: Run) -> None:
    """Remove an interim run that a later one has replaced, unless it was uploaded meanwhile."""
    if any(entry.run == run.run for entry in read_ledger(store.folder)):
        return
    predictor = [store.models / predictor_key(run.run), store.references(run.run)]
    for file in (store.runs / f"{run.run}.json", Path(run.submission), *predictor):
        file.unlink(missing_ok=True)
    shutil.rmtree(store.trials / run.keys["ensemble"], ignore_errors=True)


def _write_submission(
    experiment: Experiment,
    finished: list[np.ndarray],
    outputs: np.ndarray,
    results: list[ModelResult],
    origins: Origins | None,
) -> tuple[str, Path, dict[str, str]]:
    """The run's id, its checked submission and its stored parts. Equal work gets an equal id."""
    store = experiment.store
    template = experiment.template
    with store.scratch() as scratch:
        draft = scratch / "submission.csv"
        template.write(draft, experiment.test_ids, finished, list(experiment.task.by_target(outputs)))
        template.check(draft)
        keys = {"dataset": experiment.dataset.key, "plan": experiment.plan_key}
        keys["template"] = template.save(store.templates, scratch)
        if origins is not None:
            keys["blend"] = digest(sorted(origins))
        trials = [(result.trial, result.weight, result.cv_score) for result in results]
        run_id = digest(keys, trials, file_digest(draft), experiment.request.source)[:10]
        path = store.folder.submissions / f"{run_id}.csv"
        write_bytes(path, draft.read_bytes())
    return run_id, path, keys


def _results(
    experiment: Experiment, outcomes: Sequence[Outcome], ensemble: Ensemble, scored: list[Predictions]
) -> list[ModelResult]:
    judge = experiment.judge
    by_key = {each.key: each for each in scored}
    results = []
    for outcome in outcomes:
        name = outcome.model.name
        stacker = outcome.model.stacker
        if outcome.predictions is None:
            results.append(ModelResult(name, outcome.status, error=outcome.error, stacker=stacker))
            continue
        key = outcome.predictions.key
        seconds = round(outcome.predictions.seconds, 3)
        score, spread = judge.summary(by_key[key])
        weight = ensemble.weights_by_key.get(key, 0.0)
        in_blend = ensemble.blend_weights.get(key, 0.0)
        results.append(
            ModelResult(
                name=name,
                status=outcome.status,
                cv_score=_defined(score),
                spread=spread,
                seconds=seconds,
                weight=weight,
                trial=key,
                stacker=stacker,
                blend_weight=in_blend,
            )
        )
    return results


def _save_ensemble(experiment: Experiment, run_id: str, ensemble: Ensemble) -> str:
    """Store the ensemble's own predictions as a trial, and return its key."""
    oof = np.full((1, len(experiment.labels.y), ensemble.outputs.shape[1]), np.nan)
    oof[0, experiment.plan.validated] = ensemble.outputs
    members = [member.key for member in ensemble.members]
    own = Predictions(
        f"ensemble-{run_id}", "ensemble", experiment.plan_key, oof, ensemble.test, members=members
    )
    if not all(map(np.array_equal, ensemble.finished, experiment.task.finish_all(ensemble.outputs))):
        write_finished(experiment.store.trials / own.key / DECISIONS, ensemble.finished)
    own.save(experiment.store.trials)
    return own.key


def _save_predictor(
    experiment: Experiment,
    run_id: str,
    ensemble: Ensemble,
    models: list[Predictions],
    origins: Origins | None,
) -> None:
    members = {each.key: Member.of(each) for each in (*models, *ensemble.members)}
    predictor = Predictor.of(experiment, members).with_ensemble(ensemble)
    if origins is not None:
        predictor = predictor.delegated(origins, experiment.store)
    predictor.save(experiment.store, run_id)


def _defined(score: float) -> float | None:
    return score if np.isfinite(score) else None


def _holdout_score(experiment: Experiment, finished: list[np.ndarray]) -> float | None:
    if experiment.dataset.test_rows:
        return None
    return _defined(experiment.task.score(experiment.labels.take(experiment.plan.test), finished))


def _practice_score(experiment: Experiment, finished: list[np.ndarray]) -> float | None:
    """The only place where answers are read, after the submission is written."""
    request = experiment.request
    task = experiment.task
    file = request.folder.practice / PRACTICE_ANSWERS
    if request.source != "practice" or task.sources or not file.exists():
        return None
    answers = read_text(file, request.config.targets)
    positions = pc.index_in(experiment.test_ids, answers.column(0).cast(experiment.ids.type))
    if positions.null_count:
        return None
    answers = answers.take(positions)
    y = encode(task, {target.name: answers[target.name] for target in task.targets}, experiment.test_ids)
    return _defined(task.score(Labels(y), finished))


def _weight_notes(experiment: Experiment, outcomes: Sequence[Outcome]) -> list[str]:
    if experiment.labels.weights is None:
        return []
    estimators = {each.model.name: each.model.estimator for each in outcomes if each.predictions}
    deaf = [
        name for name, each in estimators.items() if hasattr(each, "get_params") and not weight_argument(each)
    ]
    return [f"Fitted without the sample weights, which they do not take: {', '.join(deaf)}."] if deaf else []
