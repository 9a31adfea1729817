"""Adversarial validation: how well a forest can tell test rows from training rows, and by which columns."""

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score

from harness.base.errors import HarnessError
from harness.commands.report.bins import spell
from harness.commands.report.blocks import Block, Section, Sheet, bar_cells, clipped, percent
from harness.commands.report.portrait import Portrait
from harness.features.views import Trees
from harness.frames.columns import numbers, profile
from harness.frames.sampling import pick

MIN_ROWS = 20  # from each side
MAX_ROWS = 2000
TREES = 24
DRIVERS = 6
SLIGHT = 0.55  # AUC
CLEAR = 0.7


def train_against_test(portrait: Portrait, section: Section) -> list[Block]:
    time = portrait.stored.config.cv.time
    names = [name for name in portrait.telling if not _follows_from_time(portrait, name)]
    if min(len(portrait.train), len(portrait.test)) < MIN_ROWS or not names:
        besides = ", beside the time" if time else ""
        raise HarnessError(
            f"It takes {MIN_ROWS} rows of a test file, and a column that is not free text{besides}."
        )
    train, test = (
        side.iloc[pick(np.arange(len(side)), MAX_ROWS)][names] for side in (portrait.train, portrait.test)
    )
    auc, noise, shares = _tell_apart(train, test)
    drivers = shares.nlargest(DRIVERS)
    if auc < max(SLIGHT, 0.5 + 3 * noise):
        meaning = "They look alike, so the columns below matter little."
    else:
        meaning = f"They differ {'clearly' if auc >= CLEAR else 'a little'}, most of all in these columns."
        if time:
            meaning += " The test rows are later, and the folds already rehearse that."
        elif auc >= CLEAR:
            section.advice.append(
                f"Test rows differ from training rows (AUC {auc:.2f}), most of all in {drivers.index[0]!r}. "
                "Check that the folds mimic that difference, or try a run without the column."
            )
    cells = bar_cells(drivers.to_numpy(), percent)
    return [
        Sheet(
            "Train against test",
            f"Adversarial validation: a forest tells {len(test):,} test rows from {len(train):,} training "
            f"rows with an AUC of {auc:.2f}, where 0.5 is chance. {meaning}",
            header=["Column", "Importance", "Typical in train", "In test"],
            rows=[
                [name, cell, _typical(train[name]), _typical(test[name])]
                for name, cell in zip(drivers.index, cells, strict=True)
            ],
            layout="lbnn",
        )
    ]


def _follows_from_time(portrait: Portrait, name: str) -> bool:
    """Where the test rows are known to be later: the time, its parts and the history."""
    stored = portrait.stored
    time = stored.config.cv.time
    if not time or portrait.role(name) != "derived":
        return name == time
    is_history = stored.config.cv.backtested and name in stored.past.names
    return is_history or name.startswith(f"{time}_")


def _tell_apart(train: pd.DataFrame, test: pd.DataFrame) -> tuple[float, float, pd.Series]:
    """The AUC on the rows that the forest did not see, its noise, and the columns' importances."""
    both = pd.concat([train, test])
    view = Trees().fit(both, profile(both, {}))
    matrix = view.transform(both)
    is_test = np.arange(len(both)) >= len(train)
    fit = np.concatenate([np.random.default_rng(0).permutation(len(s)) % 2 == 0 for s in (train, test)])
    forest = RandomForestClassifier(TREES, max_depth=6, min_samples_leaf=5, random_state=0)
    forest.fit(matrix[fit], is_test[fit])
    auc = roc_auc_score(is_test[~fit], forest.predict_proba(matrix[~fit])[:, 1])
    noise = np.sqrt((2 / len(train) + 2 / len(test)) / 12)  # of an AUC where there is nothing to find
    return auc, noise, pd.Series(forest.feature_importances_, view.names_)


def _typical(values: pd.Series) -> str:
    """The median, or the commonest level."""
    present = values.dropna()
    if present.empty:
        return "blank"
    if values.dtype.kind in "fM":
        return spell(float(np.median(numbers(present))), values.dtype.kind == "M")
    counts = present.value_counts()
    return f"{clipped(counts.index[0], 20)} ({percent(counts.iloc[0] / len(values))})"
