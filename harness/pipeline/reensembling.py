"""A stored run's ensemble, from its record and its stored predictions."""

from dataclasses import replace

import numpy as np

from harness.base.files import file_digest
from harness.ensemble.choice import Ensemble, Methods, choose
from harness.ensemble.finishing import Finishing
from harness.ensemble.stack import completed
from harness.experiment.lineup import chosen_methods
from harness.experiment.registry import chosen
from harness.experiment.reopening import load_trial
from harness.pipeline.reproducing import Comparer, deviation
from harness.specs import Ensembler, Finish


def ensemble_again(comparer: Comparer) -> Ensemble:
    """The run's weights, with its ensembler and finishes fitted on its stored predictions again."""
    experiment = comparer.experiment
    run = comparer.run
    store = experiment.store
    weights = run.weights
    then = load_trial(store, run.keys["ensemble"])
    members = [load_trial(store, key) for key in then.members if key in weights]
    members = [
        completed(each, [load_trial(store, key) for key in each.members]) if each.members else each
        for each in members
    ]
    name, *finish_names = run.ensemble.split(", ")
    (ensembler,) = chosen(experiment.ensemblers, [name], "ensemble method")
    announced = [ensembler]
    if ensembler.combine is None:
        ensembler = Ensembler(name, fit=lambda rows: [weights[member.key] for member in members])
    finishes = _finishes(comparer, finish_names)
    methods = Methods([replace(ensembler, stacked=False)], [replace(each, always=True) for each in finishes])
    ensemble = choose(experiment.judge, members, [], methods)
    comparer.compare("the ensemble", deviation(ensemble.test, then.test), announced)
    if finishes and not _gives_submission(comparer, ensemble.submitted.finishing, then.test):
        comparer.compare("the finishes", np.inf, finishes)
    return ensemble


def _finishes(comparer: Comparer, names: list[str]) -> list[Finish]:
    """Those that the run names, and those that it applied without a word."""
    experiment = comparer.experiment
    if "harness" not in comparer.run.keys:
        # Release 0.1.0 had one finish, and called it cuts for several classes too.
        is_multiclass = experiment.task.kind == "multiclass"
        return chosen(
            experiment.finishes, ["class multipliers"] if names and is_multiclass else names, "finish"
        )
    named = chosen(experiment.finishes, names, "finish")
    tried = chosen_methods(experiment).finishes
    return [each for each in dict.fromkeys([*tried, *named]) if each in named or each.always]


def _gives_submission(comparer: Comparer, finishing: Finishing, outputs: np.ndarray) -> bool:
    experiment = comparer.experiment
    finished = finishing.finished(experiment.task, outputs)
    with experiment.store.scratch() as scratch:
        draft = scratch / "submission.csv"
        experiment.template.write(
            draft, experiment.test_ids, finished, list(experiment.task.by_target(outputs))
        )
        return file_digest(draft) == comparer.run.submission_sha256
