"""Warnings about a run whose score should not be taken at face value.

A warning is one paragraph. Lines for `competition.toml`, if it has any, follow on lines of their own.
"""

from harness.diagnosis.chance import no_better_than_constant
from harness.diagnosis.leaks import copies_across_folds, giveaway_columns
from harness.diagnosis.sample import Sample
from harness.diagnosis.shift import unlike_test_set
from harness.ensemble.choice import Ensemble
from harness.experiment.experiment import Experiment


def warnings_for(experiment: Experiment, ensemble: Ensemble, constant: float) -> list[str]:
    sample = Sample.of(experiment)
    found = [
        no_better_than_constant(experiment.judge, ensemble, constant),
        giveaway_columns(sample),
        copies_across_folds(sample),
        unlike_test_set(sample),
    ]
    return [warning for warning in found if warning]
