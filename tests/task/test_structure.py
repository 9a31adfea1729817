"""What the data chooses where `competition.toml` is silent."""

import tomllib

import numpy as np
import pandas as pd
import pytest
from conftest import SHARED, needs_shared, submitted, toy_table

import harness
from harness import InputError, Lookup
from harness.experiment.experiment import open_experiment
from harness.experiment.request import Request
from harness.experiment.survey import survey
from harness.project.options import Options
from harness.task.structure import probe

ROWS = np.arange(1200)
RANDOM = np.random.default_rng(5)
DRIFT = np.cumsum(RANDOM.normal(0, 0.15, 1200))
DATES = pd.Series(pd.Timestamp("2018-01-01") + pd.to_timedelta(ROWS * 30, "h"))
PATIENTS = RANDOM.permutation(200).repeat(6)
EFFECTS = RANDOM.normal(0, 2, 200)[PATIENTS]
TOWNS = RANDOM.integers(30, size=1200)
SPELLINGS = {
    "iso": DATES,
    "one blank": DATES.mask(ROWS == 7),
    "unix": (DATES - pd.Timestamp(0)).dt.total_seconds().astype(int) + ROWS % 59,
    "milliseconds": (DATES - pd.Timestamp(0)).dt.total_seconds().astype("int64") * 1000 + ROWS,
    "serial": 43101 + ROWS * 1.25,
    "whole days": 43101 + ROWS // 4,
    "month": DATES.dt.strftime("%Y-%m"),
    "named month": DATES.dt.strftime("%b %Y"),
    "quarter": DATES.dt.to_period("Q").astype(str),
    "week": DATES.dt.strftime("%G-W%V"),
    "compact": DATES.dt.strftime("%Y%m%d"),
    "step": ROWS // 20,
    "short month": DATES.dt.strftime("%b %y"),
    "numbered week": pd.Series([f"Week {row // 25}" for row in ROWS]),
}


def table_of(effect=0, rows=1200, **columns):
    table, signal = toy_table(rows)
    return table.assign(y=signal + effect, **columns)


def create(toy, table, test_rows=300, **settings):
    return toy.create(table, test_rows=test_rows, metric="rmse", **settings)


def request(toy, **options):
    return Request.of("toy", Options(workspace=toy.workspace, **options))


def chosen(toy, **options):
    """The settings of every finding, with those of [cv] among the others."""
    settings = {}
    for finding in survey(request(toy, **options)).structure.findings:
        settings |= finding.settings | finding.settings.get("cv", {})
    return {key: value for key, value in settings.items() if key not in ("cv", "series", "folds")}


def plan_of(toy):
    with open_experiment(request(toy)) as experiment:
        return experiment.plan


def thrice(table, test_rows=300):
    train = table[:-test_rows] if test_rows else table
    copied = pd.concat([train, train, train]).sample(frac=1, random_state=0)
    return pd.concat([copied, table[len(train) :]]).assign(id=lambda both: np.arange(len(both)))


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_later_test_rows_get_forward_folds_and_shuffled_ones_do_not(toy, spelling):
    table = table_of(DRIFT, x=SPELLINGS[spelling])
    assert chosen(create(toy, table)).get("time") == "x"
    moments = pd.factorize(table.x.ffill())[0]
    assert all(moments[split.train].max() < moments[split.valid].min() for split in plan_of(toy).splits)
    assert chosen(create(toy, table.sample(frac=1, random_state=0))) == {}


@pytest.mark.parametrize("counter", [ROWS, 43101 + ROWS, 1_600_000_000 + 37 * ROWS, ROWS * 0.7])
def test_a_number_that_grows_over_independent_rows_is_no_time(toy, counter):
    assert chosen(create(toy, table_of(timestamp=counter))) == {}
    assert chosen(create(toy, table_of(timestamp=counter), test_rows=0), data=only_train(toy)) == {}


def only_train(toy):
    (toy.data / "test.csv").unlink(missing_ok=True)
    return toy.data


def test_a_changing_slope_or_a_quick_season_is_time_too(toy):
    table = table_of(x=ROWS)
    assert chosen(create(toy, table.assign(y=table.y + table.a * (ROWS - 600) / 300))) == {"time": "x"}
    assert chosen(create(toy, table_of(np.sin(ROWS / 3.5), x=ROWS))) == {"time": "x"}


@pytest.mark.parametrize("test_rows", [100, 0])
def test_years_and_months_in_two_columns_are_one_time(toy, test_rows):
    create(toy, table_of(DRIFT, u=2019 + ROWS // 720, v=1 + ROWS // 60 % 12), test_rows=test_rows)
    assert chosen(toy) == {"time": "u", "period": "v"}
    assert all(split.train.max() < split.valid.min() for split in plan_of(toy).splits)


def test_the_months_beside_the_years_may_be_named(toy):
    create(toy, table_of(DRIFT, u=DATES.dt.year, v=DATES.dt.strftime("%B")), test_rows=20)
    assert chosen(toy) == {"time": "u", "period": "v"}
    assert all(split.train.max() < split.valid.min() for split in plan_of(toy).splits)


@pytest.mark.parametrize("column", ["a", "colour"])
def test_the_counter_of_files_sorted_by_a_column_is_no_time(toy, column):
    table = table_of()
    table = pd.concat([table[:900].sort_values(column), table[900:].sort_values(column)])
    assert chosen(create(toy, table.assign(serial=ROWS))) == {"drop": ["serial"]}


def test_an_amount_that_is_often_0_and_nearly_always_0_in_test_is_left_out(toy):
    table = table_of()
    refund = table.y.where(table.y > 1, 0)
    assert chosen(create(toy, table.assign(x=refund))) == {}
    assert chosen(create(toy, table.assign(x=refund.where(ROWS < 905, 0)))) == {"drop": ["x"]}


@pytest.mark.parametrize("sampled", [400, 5000])
@pytest.mark.parametrize(
    ("effect", "values", "expected"),
    [
        (DRIFT, DATES, {"time": "about_x"}),
        (EFFECTS, [f"p{each}" for each in PATIENTS], {"group": "about_x"}),
        (DRIFT, pd.Series(2 * DRIFT).where(ROWS < 900), {"drop": ["about_x"]}),
        (DRIFT, pd.Series(2 * DRIFT).where(ROWS < 900, -1), {"drop": ["about_x"]}),
        (0, DATES[::7].sample(1200, replace=True, random_state=0).to_numpy(), {}),
    ],
)
def test_joined_columns_count_as_the_files_own(toy, monkeypatch, sampled, effect, values, expected):
    monkeypatch.setattr(probe, "SAMPLE_ROWS", sampled)
    table = table_of(effect, id=[f"k{row * 7 % 1201}" for row in ROWS])
    create(toy, table)
    table[["id"]].assign(x=values, z=ROWS % 7).to_csv(toy.data / "about.csv", index=False)
    assert {key: value for key, value in chosen(toy).items() if key != "links"} == expected
    if sampled > 1200 and "drop" not in expected:
        run = toy.run()
        assert harness.blend("toy", workspace=toy.workspace, quiet=True).folds == run.folds


def test_two_years_make_one_forward_fold(toy):
    run = create(toy, table_of(DRIFT, x=2019 + ROWS // 450), models=["linear", "lightgbm"]).run()
    assert run.folds.endswith("forward in x")
    assert [model.error for model in run.models if model.error] == []


@pytest.mark.parametrize("test_rows", [300, 0])
def test_patients_whose_visits_are_in_order_are_groups(toy, test_rows):
    days = ROWS // 20 * 10 + ROWS % 20 * 21 + RANDOM.integers(20, size=1200)
    when = pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")
    table = table_of(EFFECTS[ROWS // 20 * 6], when=when, x=[f"p{row // 20}" for row in ROWS])
    assert chosen(create(toy, table, test_rows=test_rows)) == {"group": "x"}


def test_growing_ids_of_groups_are_groups_and_not_time(toy):
    table = table_of(EFFECTS, day=ROWS // 6, serial=ROWS)
    assert chosen(create(toy, table)) == {"group": "day"}


def test_a_pause_before_the_test_rows_is_rehearsed(toy):
    table = table_of(DRIFT, x=DATES).drop(range(800, 900))
    assert chosen(create(toy, table)) == {"time": "x", "gap": pytest.approx(125, abs=2)}


def test_series_that_end_at_different_times_are_later_each(toy):
    shop = ROWS % 12
    table = table_of(shop=[f"s{each}" for each in shop], x=DATES + pd.to_timedelta(shop * 200, "D"))
    assert chosen(create(toy, table)).get("time") == "x"


def test_the_counter_of_a_file_sorted_by_its_target_is_left_out(toy):
    table = table_of().assign(y=lambda table: (table.y > 0).astype(int))
    table = pd.concat([table[:900].sort_values("y"), table[900:]]).assign(serial=ROWS)
    assert chosen(toy.create(table, test_rows=300)) == {"drop": ["serial"]}


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"x": [f"p{each}" for each in PATIENTS]}, {"group": "x"}),
        ({"income": PATIENTS * 7, "x": [f"p{each}" for each in PATIENTS]}, {"group": "x"}),
        ({"x": PATIENTS}, {"group": "x"}),
        ({"x": EFFECTS}, {"group": "x", "keep": ["x"]}),
        ({"x": np.repeat(list("ABCD"), 300)}, {"group": "x"}),
        (
            {"id": [f"{each}_{row % 6}" for row, each in enumerate(PATIENTS)]},
            {"group": "id", "unit": "prefix"},
        ),
    ],
)
def test_new_groups_get_grouped_folds_and_shuffled_ones_do_not(toy, columns, expected):
    table = table_of(EFFECTS, **columns)
    assert chosen(create(toy, table)) == expected
    assert all(not set(PATIENTS[each.train]) & set(PATIENTS[each.valid]) for each in plan_of(toy).splits)
    assert chosen(create(toy, table.sample(frac=1, random_state=0))) == {}


@pytest.mark.parametrize("new_rows", [252, 150])
def test_folds_are_as_new_to_their_training_rows_as_the_test_set_is(toy, new_rows):
    table = table_of(EFFECTS, x=[f"p{each}" for each in PATIENTS])
    table = pd.concat([table[:-new_rows].sample(frac=1, random_state=0), table[-new_rows:]])
    assert chosen(create(toy, table)) == {"group": "x", "new_groups": pytest.approx(new_rows / 300, abs=0.02)}
    patients = table.x.to_numpy()
    is_new = [~np.isin(patients[split.valid], patients[split.train]) for split in plan_of(toy).splits]
    assert np.concatenate(is_new).mean() == pytest.approx(new_rows / 300, abs=0.03)


@pytest.mark.parametrize("as_number", [False, True])
@pytest.mark.parametrize(("unit", "test_days"), [("day", [4, 9, 14, 19, 24]), ("week", range(22, 32))])
def test_whole_days_are_grouped_by_a_period_of_their_length(toy, unit, test_days, as_number):
    when = pd.Series(pd.Timestamp("2021-01-01") + pd.to_timedelta(ROWS * 6, "h"))
    is_test = when.dt.day.isin(test_days)
    table = table_of(x=(when - pd.Timestamp(0)).dt.total_seconds() if as_number else when)
    create(toy, table.iloc[np.argsort(is_test, kind="stable")], test_rows=is_test.sum())
    assert chosen(toy) == {"group": "x", "unit": unit}
    assert f"grouped by the {unit} of x" in str(plan_of(toy))


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        (table_of(DRIFT, x=DATES), {"time": "x"}),
        (table_of(DRIFT, x=SPELLINGS["unix"])[::-1], {"time": "x"}),
        (table_of(EFFECTS, x=PATIENTS).sample(frac=1, random_state=0), {"group": "x"}),
        (thrice(table_of(rows=300), test_rows=0), {"group_copies": True}),
        (table_of(DRIFT, x=DATES).sample(frac=1, random_state=0), {}),
        (table_of(x=PATIENTS), {}),
        (table_of(EFFECTS[6 * TOWNS], x=[f"t{each}" for each in TOWNS]), {}),
        (table_of(EFFECTS, x=(EFFECTS * 10).round() + 200).sort_values("x"), {}),
        (table_of().round({"a": 1, "b": 0}), {}),
        (table_of(DRIFT, x=DATES + pd.to_timedelta(ROWS * 7 % 11, "D")), {"time": "x"}),
        (table_of(2 * np.sin(ROWS % 24 / 4), x=ROWS % 24), {}),
        (table_of(ROWS // 10 % 12 / 2, u=2001 + ROWS // 120, v=1 + ROWS // 10 % 12), {"time": "u"}),
        (table_of(np.cos(ROWS % 80 / 4), x=18 + ROWS % 80).sample(frac=1, random_state=0), {}),
    ],
)
def test_a_single_file_gets_the_cautious_split(toy, table, expected):
    assert chosen(create(toy, table, test_rows=0)) == expected


def test_copies_share_a_fold_unless_the_test_rows_have_them_too(toy):
    table = thrice(table_of(rows=600)).assign(serial=np.arange(1200))
    assert chosen(create(toy, table)) == {"group_copies": True}
    a = table.a.to_numpy()
    assert all(not set(a[split.train]) & set(a[split.valid]) for split in plan_of(toy).splits)
    run = create(toy, table.sample(frac=1, random_state=0)).run()
    assert (run.folds, run.notes, run.warnings) == ("5 folds", [], [])


def test_rows_of_few_values_agree_by_chance(toy):
    table = table_of().round({"a": 1, "b": 0})
    create(toy, table[:800], files={"extra": ["more.csv"]})
    table[800:].to_csv(toy.data / "more.csv", index=False)
    assert chosen(toy) == {}


@pytest.mark.parametrize("digits", ["%.12g", "%.4f"])
@pytest.mark.parametrize("copied", [slice(0, 500), slice(500, 600)])
def test_extra_rows_that_copy_training_or_test_rows_never_train(toy, copied, digits):
    table = table_of()
    create(toy, table[:800], files={"extra": ["more.csv"]})
    again = pd.concat([table[copied], table[800:]]).drop(columns=["id", "colour"])
    again.to_csv(toy.data / "more.csv", index=False, float_format=digits)
    assert chosen(toy) == {"screen_extra": True}
    assert plan_of(toy).extra.tolist() == list(500 + len(table[copied]) + np.arange(400))


def test_rounded_extra_rows_are_not_taken_for_copies(toy):
    table = table_of()
    create(toy, table[:800], files={"extra": ["more.csv"]})
    table[800:].round(1).to_csv(toy.data / "more.csv", index=False)
    assert chosen(toy) == {}


def test_a_run_s_own_predictions_as_extra_rows_bring_no_gain(toy):
    first = create(toy, table_of()).run()
    toy.answers.assign(y=submitted(first).y.to_numpy()).to_csv(toy.data / "guessed.csv", index=False)
    toy.configure(files={"extra": ["guessed.csv"]})
    second = toy.run()
    assert second.cv_score == pytest.approx(first.cv_score)
    assert any(note.startswith("Extra rows: 300 of 300 left out") for note in second.notes)


@pytest.mark.parametrize("filler", [np.nan, 0])
def test_a_column_that_test_cannot_use_is_left_out(toy, filler):
    table = table_of()
    run = create(toy, table.assign(x=(table.y + table.b / 9).where(ROWS < 900, filler))).run()
    assert run.cv_score > 0.45
    assert [note[:13] for note in run.notes] == ["Left out: 'x'"]
    toy.configure(keep=["X"])
    assert toy.run().cv_score < 0.1


@pytest.mark.parametrize("unset, is_set", [(0, 1), ("open", "refunded")])
def test_a_flag_that_is_set_in_training_rows_alone_is_left_out(toy, unset, is_set):
    table = table_of()
    table["flag"] = np.where((table.y > 2) & (ROWS < 900), is_set, unset)
    table["rare"] = np.where(ROWS % 400 == 0, is_set, unset)
    assert chosen(create(toy, table)) == {"drop": ["flag"]}


def test_a_filler_in_later_rows_is_told_from_a_value_of_their_period(toy):
    visitors = np.where(ROWS < 1150, RANDOM.integers(50, 500, 1200), 0)
    table = table_of(DRIFT, x=DATES, visitors=visitors, rate=np.sqrt(ROWS // 50))
    assert chosen(create(toy, table, test_rows=50)) == {"time": "x", "drop": ["visitors"]}


def test_a_derived_column_that_is_blank_in_test_is_left_out(toy):
    table = table_of(row=RANDOM.permutation(1200))
    hints = pd.DataFrame({"row": table.row, "hint": 2 * table.y + 1})[:900]
    run = create(toy, table).run(add=[Lookup("known", hints, on="row")])
    assert run.cv_score > 0.45
    assert run.config["drop"] == ["known_hint"]


@pytest.mark.parametrize(
    "source",
    [
        'competition.table("past").eval("week = week + 1")[["shop", "week", "y"]], ["shop", "week"]',
        'competition.table("renamed").set_index("id"), "id"',
        'pd.read_csv(file).eval("week = week + 1")[["shop", "week", "y"]], ["shop", "week"]',
        'pd.read_csv(file).groupby("shop")[["y"]].mean(), "shop"',
    ],
)
def test_a_lookup_of_the_labels_is_refused(toy, source):
    tables = {"past": "train.csv", "renamed": "other.csv"}
    create(toy, table_of(shop=ROWS % 20, week=ROWS // 20), files={"train": "train.csv", "tables": tables})
    toy.train[["id", "y"]].rename(columns={"y": "sales"}).to_csv(toy.data / "other.csv", index=False)
    toy.plugin(f"""
        @hookimpl
        def harness_features(competition):
            file = competition.file("data/train.csv")
            return [Lookup("last", {source})]
    """)
    for command in (harness.run, harness.check):
        with pytest.raises(InputError, match="holds the training rows' labels"):
            command("toy", workspace=toy.workspace)


def test_check_knows_counts_again_in_more_rows_than_it_samples(toy):
    table = table_of(rows=3000, row=np.arange(3000)).assign(y=lambda table: table.y.round())
    lagged = create(toy, table).train.assign(row=lambda train: train.row + 7)[["row", "y"]]
    with pytest.raises(InputError, match="holds the training rows' labels"):
        harness.check("toy", workspace=toy.workspace, add=[Lookup("last", lagged, on="row")])


def test_a_table_of_labels_beside_the_files_is_not_joined(toy):
    create(toy, table_of()).train[["id", "y"]].add_prefix("_").rename(columns={"_id": "id"}).to_csv(
        toy.data / "other.csv", index=False
    )
    assert toy.run().cv_score > 0.45


def test_a_side_table_with_other_rows_labels_is_read(toy):
    table = table_of(shop=ROWS % 20)
    create(toy, table[:800], files={"tables": {"past": "past.csv"}})
    table[800:].to_csv(toy.data / "past.csv", index=False)
    assert len(survey(request(toy)).competition.table("past")) == 400


def test_settings_name_columns_in_any_case(toy):
    table = table_of(Shop=ROWS % 20, Size=1 + ROWS % 3)
    run = create(toy, table, drop=["B", "COUNT_ME"], weight="size", cv={"group": "shop"}).run(
        add=[harness.Derive("count_me", lambda rows: rows["a"] * 2)]
    )
    assert (run.config["drop"], run.config["weight"]) == (["b", "count_me"], "Size")
    assert run.folds == "5 folds grouped by Shop"


def test_a_run_says_what_it_chose_and_reopens_with_it(toy):
    forward = create(toy, table_of(DRIFT, x=DATES)).run()
    note = forward.notes[0]
    assert note.startswith("Folds: forward in 'x'") and "`auto = false`" in note
    toy.configure(cv={"auto": False})
    plain = toy.run()
    assert (plain.folds, plain.notes) == ("5 folds", [])
    for run, cv in [(forward, {"auto": False}), (plain, None)]:
        toy.configure(cv=cv)
        assert harness.compare("toy", run.run, run.run, workspace=toy.workspace)


@pytest.mark.parametrize(
    "table",
    [
        table_of(DRIFT, x=DATES, late=pd.Series(DRIFT).where(ROWS < 900)),
        thrice(table_of(EFFECTS, x=PATIENTS)),
    ],
)
def test_new_writes_down_the_folds_that_a_silent_file_gets(toy, table):
    silent = create(toy, table).run()
    (toy.folder / "competition.toml").unlink()
    harness.new("toy", metric="rmse", workspace=toy.workspace)
    written = tomllib.loads((toy.folder / "competition.toml").read_text())
    assert written["cv"].items() >= silent.config["cv"].items()
    assert written.get("drop") == silent.config.get("drop")
    run = toy.run(models=["linear"])
    assert run.keys["plan"] == silent.keys["plan"]
    assert not any(note.startswith(("Folds", "Copies", "Left out")) for note in run.notes)


def test_a_sample_points_at_what_it_mostly_parts(toy, monkeypatch):
    monkeypatch.setattr(probe, "SAMPLE_ROWS", 60)
    assert chosen(create(toy, table_of(EFFECTS, x=PATIENTS))) == {"group": "x"}
    assert chosen(create(toy, thrice(table_of()))) == {"group_copies": True}


@needs_shared
@pytest.mark.parametrize(
    ("folder", "id_name", "target", "metric", "expected"),
    [
        ("titanic", "PassengerId", "Survived", "accuracy", {}),
        ("house_prices", "Id", "SalePrice", "rmsle", {}),
        ("playground-series-s3e26", "id", "Status", "log_loss", {}),
        ("nlp-getting-started", "id", "target", "f1", {}),
        (
            "spaceship-titanic",
            "PassengerId",
            "Transported",
            "accuracy",
            {"group": "PassengerId", "unit": "prefix"},
        ),
        ("bike-sharing-demand", "datetime", "count", "rmsle", {"group": "datetime", "unit": "week"}),
    ],
)
def test_real_competitions(toy, folder, id_name, target, metric, expected):
    toy.create().configure(id=id_name, target=target, metric=metric)
    assert chosen(toy, data=SHARED / "data" / folder) == expected
