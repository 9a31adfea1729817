import tomllib

import numpy as np
import pandas as pd
import pytest
from conftest import SHARED, needs_shared, toy_table

from harness.diagnosis import leaks, sample, shift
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
        checks = leaks.giveaway_columns, leaks.copies_across_folds, shift.unlike_test_set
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
    table, _ = labelled(when=pd.date_range("2020-01-01", periods=300))
    printed = toy.create(table).cli("run", "toy").stdout
    assert "Warning: The test rows are later than the training rows" in printed
    assert '\n[cv]\ntime = "when"\n' in printed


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


def copied_table(rows=300):
    table, _ = labelled(rows)
    return pd.concat([table[: rows // 4], table]).assign(id=lambda both: np.arange(len(both)))


def test_copies_across_folds_are_reported_until_they_share_a_fold(toy):
    (warning,) = data_warnings(toy.create(copied_table()))
    assert "Duplicate rows cross the folds" in warning
    assert "0% of the test rows" in warning
    toy.configure(cv={"group": "a"})
    assert data_warnings(toy) == []


def test_copies_in_an_extra_training_file_are_reported(toy):
    toy.create(files={"extra": ["original.csv"]}).train[:80].to_csv(toy.data / "original.csv", index=False)
    assert "Duplicate rows cross the folds: 33%" in data_warnings(toy)[0]


def test_a_table_copied_before_it_was_split_is_reported(toy):
    table, _ = labelled()
    twice = pd.concat([table, table]).assign(id=np.arange(600))
    assert "Duplicate rows" in data_warnings(toy.create(twice, test_rows=0))[0]


@pytest.mark.parametrize("test_rows", [0, 200])
def test_rows_of_few_values_agree_by_chance(toy, test_rows):
    table, _ = labelled(1000)
    coarse = table.assign(a=table.a.round(1), b=table.b.round(), twice_b=2 * table.b.round())
    assert coarse.drop(columns="id").duplicated().mean() > 0.3
    assert data_warnings(toy.create(coarse, test_rows=test_rows)) == []


def shifted_table(kind, rows=600):
    """Its last sixth is the test set."""
    table, _ = labelled(rows)
    if kind == "dates":
        return table.assign(when=pd.date_range("2020-01-01", periods=rows, freq="7h"))
    if kind == "weeks":
        return table.assign(week_number=np.arange(rows) // 20)
    if kind == "days":
        when = pd.date_range("2020-01-01", periods=rows, freq="4h")
        return table.assign(when=when).iloc[np.argsort(np.arange(rows) // 6 % 5 == 2, kind="stable")]
    patients = np.random.default_rng(0).permutation(rows // 4).repeat(4)
    return table.assign(patient=patients if kind == "numbers" else [f"p{each}" for each in patients])


@pytest.mark.parametrize(
    ("kind", "fix"),
    [
        ("dates", {"time": "when"}),
        ("weeks", {"time": "week_number"}),
        ("days", {"group": "when_yearday"}),
        ("names", {"group": "patient"}),
        ("numbers", {"group": "patient"}),
    ],
)
def test_an_unlike_test_set_comes_with_cv_lines_that_work(toy, kind, fix):
    table = shifted_table(kind)
    (warning,) = data_warnings(toy.create(table, test_rows=100))
    assert fix_in(warning) == {"cv": fix}
    toy.configure(cv=fix)
    assert data_warnings(toy) == []
    assert data_warnings(toy.create(table.sample(frac=1, random_state=0), test_rows=100)) == []


def test_a_second_row_number_is_not_time(toy):
    table, _ = labelled(serial=np.arange(300) + 1000)
    assert data_warnings(toy.create(table)) == []


@pytest.mark.parametrize("distributed", [False, True])
def test_a_sample_finds_copies_and_groups_that_it_mostly_parts(toy, monkeypatch, distributed):
    for module in (sample, leaks):
        monkeypatch.setattr(module, "ROWS", 400)
    toy.create(copied_table(6000), test_rows=1000)
    assert "Duplicate rows" in data_warnings(toy, distributed)[0]
    toy.create(shifted_table("names", 6000), test_rows=1000)
    assert fix_in(data_warnings(toy, distributed)[0]) == {"cv": {"group": "patient"}}


def test_rows_are_read_by_position_across_files_and_row_groups(tmp_path):
    table = pd.DataFrame({"a.b": np.arange(50.0), "name": [f"n{row}" for row in range(50)]})
    paths = [tmp_path / "first.parquet", tmp_path / "second.parquet"]
    table[:30].to_parquet(paths[0], row_group_size=7, index=False)
    table[30:].to_parquet(paths[1], row_group_size=7, index=False)
    rows = np.array([0, 6, 7, 29, 30, 49])
    assert read_rows_at(paths, rows, list(table)).to_dict("list") == table.iloc[rows].to_dict("list")


@needs_shared
@pytest.mark.parametrize(
    ("folder", "id_name", "target", "metric", "fixes"),
    [
        ("titanic", "PassengerId", "Survived", "accuracy", []),
        ("house_prices", "Id", "SalePrice", "rmsle", []),
        ("spaceship-titanic", "PassengerId", "Transported", "accuracy", []),
        ("playground-series-s3e26", "id", "Status", "log_loss", []),
        ("nlp-getting-started", "id", "target", "f1", []),
        ("bike-sharing-demand", "datetime", "count", "rmsle", [{"cv": {"group": "datetime_yearday"}}]),
    ],
)
def test_real_competitions(toy, folder, id_name, target, metric, fixes):
    toy.create().configure(id=id_name, target=target, metric=metric)
    assert list(map(fix_in, data_warnings(toy, data=SHARED / "data" / folder))) == fixes
