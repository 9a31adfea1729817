"""Warnings about a run whose score should not be taken at face value.

A warning is one paragraph. Lines for `competition.toml`, if it has any, follow on lines of their own.
"""

from harness.diagnosis.blanks import often_blank_in_test
from harness.diagnosis.chance import no_better_than_constant
from harness.diagnosis.leaks import giveaway_columns
from harness.diagnosis.sample import Sample
from harness.ensemble.choice import Ensemble
from harness.experiment.experiment import Experiment


def warnings_for(experiment: Experiment, ensemble: Ensemble, constant: float) -> list[str]:
    sample = Sample.of(experiment)
    found = [
        no_better_than_constant(experiment.judge, ensemble, constant),
        giveaway_columns(sample),
        often_blank_in_test(sample),
    ]
    return [warning for warning in found if warning]
