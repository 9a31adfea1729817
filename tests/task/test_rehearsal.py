"""On generated competitions with a hidden test set, the CV loss is the test loss, within sampling error."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import ExtraTreesRegressor

import harness
from harness import Model

TRAIN, TEST = 1500, 1500
NAMES = ["sold", "created_at", "v7", "ref", "Höhe", "day", "code", "n"]
DATE_SPELLINGS = [
    lambda when: when.strftime("%Y-%m-%d"),
    lambda when: (when - pd.Timestamp(0)).total_seconds().astype("int64") + 17,
    lambda when: (when - pd.Timestamp("1899-12-30")).days,
    lambda when: when.strftime("%d.%m.%Y %H:%M"),
]
ID_SPELLINGS = [lambda units: units, lambda units: [f"u{unit}" for unit in units]]
# It remembers single rows, so it profits from any neighbour that a fold lets it see.
MEMORY = Model("memory", ExtraTreesRegressor(12))


def hidden_part(kind, seed, random):
    """The column that explains part of the target, that part, and the order of the rows."""
    rows = np.arange(TRAIN + TEST)
    if kind == "later":
        when = pd.Timestamp("2015-01-01") + pd.to_timedelta(rows // 3, "D")
        # A level that holds for a few days: only rows from around the same time reveal it.
        levels = random.normal(0, 2, len(rows))[rows // 12]
        return DATE_SPELLINGS[seed % len(DATE_SPELLINGS)](when), levels, rows
    units = random.permutation(len(rows) // 6).repeat(6)
    new_rows = {"grouped": TEST, "partly grouped": TEST * 7 // 10}.get(kind, 0)
    order = np.concatenate([random.permutation(len(rows) - new_rows), rows[len(rows) - new_rows :]])
    # Known groups get no effect: learning it from a fifth fewer rows would alone make a fold score worse.
    effects = random.normal(0, 2 if new_rows else 0, len(rows))[units]
    return ID_SPELLINGS[seed % len(ID_SPELLINGS)](units), effects, order


def generate(folder, kind, seed):
    """Writes the files. Returns the test rows' targets, and a number shared by those that err together."""
    random = np.random.default_rng([seed, len(kind)])
    first, second, special = random.choice(NAMES, 3, replace=False)
    values, effects, order = hidden_part(kind, seed, random)
    table = pd.DataFrame(random.normal(size=(len(order), 2)), columns=[first, second])
    table[special] = values
    if kind in (
        "grouped",
        "partly grouped",
    ):  # a measurement of the group, by which a model can know it again
        table[second] = np.sin(1000 * effects) + random.normal(0, 1e-4, len(order))
    table["y"] = table[first] + effects + random.normal(0, 0.6, len(order))
    train, test = table.iloc[order[:TRAIN]], table.iloc[order[TRAIN:]]
    if kind == "copies":
        train = pd.concat([train[: TRAIN // 2]] * 3).sample(frac=1, random_state=seed)
    folder.mkdir()
    train.to_csv(folder / "train.csv", index=False)
    test.drop(columns="y").to_csv(folder / "test.csv", index=False)
    return test.y.to_numpy(), pd.factorize(
        (order if kind in ("plain", "copies") else effects[order])[TRAIN:]
    )[0]


@pytest.mark.parametrize(
    ("kind", "seed"),
    [
        *(("later", seed) for seed in range(4)),
        *((kind, seed) for kind in ("grouped", "partly grouped", "copies", "plain") for seed in range(2)),
    ],
)
def test_the_cv_loss_is_the_test_loss(tmp_path, kind, seed):
    answers, clusters = generate(tmp_path / "files", kind, seed)
    harness.new("made", data=tmp_path / "files", metric="mse", workspace=tmp_path)
    run = harness.run("made", models=["linear", "memory"], add=[MEMORY], workspace=tmp_path, quiet=True)
    errors = (pd.read_csv(run.submission).y.to_numpy() - answers) ** 2
    # Rows of one group or one time err together. The CV score has an error of about the same size.
    deviations = np.bincount(clusters, errors - errors.mean())
    standard_error = np.sqrt(2 * (deviations**2).sum()) / len(errors)
    assert abs(run.cv_score - errors.mean()) < 2.5 * standard_error
    assert (run.folds == "5 folds") == (kind == "plain")
