"""A column that many test rows lack, though too few to leave it out."""

from harness.base.errors import listing
from harness.diagnosis.sample import Sample
from harness.task.structure.sharing import Sharing

OFTEN_LOST = 0.3


def often_blank_in_test(sample: Sample) -> str | None:
    """Such a column still helps the rows that have it, so only the user can weigh it."""
    config = sample.experiment.config
    found = {}
    for name in sample.columns:
        if name in sample.experiment.dataset.kinds and name not in (*config.hidden_columns, *config.keep):
            is_filled = sample.column(name).notna().to_numpy()
            filled = Sharing.of_flags(is_filled[~sample.is_test], is_filled[sample.is_test])
            if filled.newness >= OFTEN_LOST and filled.excess >= OFTEN_LOST / 2 and filled.is_lower_in_test():
                found[name] = filled
    if not found:
        return None
    shares = [f"{name!r} ({each.in_test:.0%} against {each.in_train:.0%})" for name, each in found.items()]
    return (
        f"Filled less often in the test rows than in the training rows: {listing(shares)}. The CV score "
        "is too good if the models lean on them. List each under `drop` or `keep` in competition.toml."
    )
