import tomllib

import numpy as np
import pandas as pd
import pytest
from conftest import SHARED, needs_shared, toy_table

from harness.diagnosis import blanks, leaks, sample
from harness.experiment.experiment import open_experiment
from harness.experiment.request import Request
from harness.frames.sampling import read_rows_at
from harness.project.options import Options


def labelled(rows=300, **columns):
    table, signal = toy_table(rows)
    return table.assign(y=(signal > 0).astype(int), **columns), signal


def data_warnings(toy, distributed=False, **options):
    """The warnings that need no trained model."""
    with open_experiment(Request.of("toy", Options(workspace=toy.workspace, **options))) as experiment:
        experiment.engine.distributed = distributed
        rows = sample.Sample.of(experiment)
        checks = leaks.giveaway_columns, blanks.often_blank_in_test
        return [warning for check in checks if (warning := check(rows))]


def fix_in(warning):
    return tomllib.loads(warning.partition("\n")[2])


def test_a_healthy_run_has_no_warning(toy):
    assert toy.create().run().warnings == []


def test_random_labels_are_no_better_than_the_constant_even_when_they_score_above_it(toy):
    lucky = 0
    for seed in range(4):
        table, _ = labelled()
        run = toy.create(table.assign(y=np.random.default_rng(seed + 1).integers(2, size=300))).run()
        assert "does not beat the constant" in run.warnings[0]
        if run.cv_score > run.constant_score:
            assert "by more than noise" in run.warnings[0]
            lucky += 1
    assert lucky


def test_a_small_gain_on_many_rows_is_not_noise(toy):
    table, signal = toy_table(6000)
    run = toy.create(
        table.assign(y=signal + np.random.default_rng(1).normal(0, 12, 6000)), metric="rmse"
    ).run()
    assert run.cv_score > 0.97 * run.constant_score
    assert run.warnings == []


def test_run_prints_a_warning_with_its_fix(toy):
    table, signal = labelled()
    printed = toy.create(table.assign(after=signal)).cli("run", "toy").stdout
    assert "Warning: The column 'after' alone predicts 'y'" in printed
    assert '\ndrop = ["after"]\n' in printed


@pytest.mark.parametrize("kind", ["number", "category", "blank", "rare", "quantity"])
def test_a_column_that_gives_the_target_away_is_named_and_the_fix_drops_it(toy, kind):
    table, signal = labelled(600)
    if kind == "rare":
        table["y"] = (signal > signal.quantile(0.95)).astype(int)
    if kind == "quantity":
        table["y"] = np.exp(signal)
    leak = {"category": table.y.map({0: "kept", 1: "refunded"}), "blank": table.a.where(table.y == 1)}
    table['after "it"'] = leak.get(kind, signal)
    toy.create(table, metric="rmse" if kind == "quantity" else "auc", drop=["b"])
    (warning,) = data_warnings(toy)
    assert """'after "it"' alone predicts 'y' almost perfectly""" in warning
    assert fix_in(warning) == {"drop": ["b", 'after "it"']}
    toy.configure(**fix_in(warning))
    assert data_warnings(toy) == []


def test_a_file_sorted_by_its_target_has_no_giveaway(toy):
    table, _ = labelled(same=1, code=[f"c{row}" for row in range(300)])
    assert data_warnings(toy.create(table.sort_values("y"), test_rows=0)) == []


@pytest.mark.parametrize("distributed", [False, True])
def test_a_column_that_half_the_test_rows_lack_is_named_until_the_user_decides(toy, distributed):
    table, _ = labelled(900)
    toy.create(table.assign(a=table.a.where((table.id < 600) | (table.id % 2 == 0))), test_rows=300)
    (warning,) = data_warnings(toy, distributed)
    assert "'a' (50% against 100%)" in warning
    toy.configure(keep=["a"])
    assert data_warnings(toy, distributed) == []


def test_rows_are_read_by_position_across_files_and_row_groups(tmp_path):
    table = pd.DataFrame({"a.b": np.arange(50.0), "name": [f"n{row}" for row in range(50)]})
    paths = [tmp_path / "first.parquet", tmp_path / "second.parquet"]
    table[:30].to_parquet(paths[0], row_group_size=7, index=False)
    table[30:].to_parquet(paths[1], row_group_size=7, index=False)
    rows = np.array([0, 6, 7, 29, 30, 49])
    assert read_rows_at(paths, rows, list(table)).to_dict("list") == table.iloc[rows].to_dict("list")


@needs_shared
@pytest.mark.parametrize(
    ("folder", "id_name", "target", "metric"),
    [
        ("titanic", "PassengerId", "Survived", "accuracy"),
        ("house_prices", "Id", "SalePrice", "rmsle"),
        ("spaceship-titanic", "PassengerId", "Transported", "accuracy"),
        ("playground-series-s3e26", "id", "Status", "log_loss"),
        ("nlp-getting-started", "id", "target", "f1"),
        ("bike-sharing-demand", "datetime", "count", "rmsle"),
    ],
)
def test_real_competitions(toy, folder, id_name, target, metric):
    toy.create().configure(id=id_name, target=target, metric=metric)
    assert data_warnings(toy, data=SHARED / "data" / folder) == []
