"""Whether a run's gain over the constant prediction could be luck."""

from harness.base.display import number
from harness.ensemble.choice import Ensemble
from harness.ensemble.judge import Judge
from harness.ensemble.noise import STANDARD_ERRORS, noise_over_constant


def no_better_than_constant(judge: Judge, ensemble: Ensemble, constant: float) -> str | None:
    gain = judge.task.loss(constant) - judge.task.loss(ensemble.score)
    if gain <= 0:
        verdict = f"The run does not beat the constant prediction, which scores {number(constant)}."
    elif gain <= STANDARD_ERRORS * (noise := noise_over_constant(judge, ensemble.finished, gain)):
        verdict = (
            f"The run does not beat the constant prediction, which scores {number(constant)}, by more than "
            f"noise: it gains {gain:.2g}, with a standard error of {noise:.2g}."
        )
    else:
        return None
    return f"{verdict} Check the target, the metric and the columns that the models see."
