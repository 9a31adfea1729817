"""Finding how side tables link, and what `competition.toml` can say about it."""

import tomllib

import numpy as np
import pandas as pd
import pytest
from conftest import toy_table
from shop import shop, table_of

import harness
from harness import InputError
from harness.experiment.request import Request
from harness.experiment.survey import survey
from harness.project.options import Options

ROWS = 300


def draw(values, size=ROWS, seed=0):
    return np.random.default_rng(seed).choice(values, size)


def links_of(toy, columns, **tables):
    """Each link in words, for a main table with `columns`."""
    toy.create(pd.DataFrame({"id": range(ROWS), **columns, "y": draw([0, 1], seed=9)}))
    for name, table in tables.items():
        pd.DataFrame(table).to_csv(toy.data / f"{name}.csv", index=False)
    found = survey(Request.of("toy", Options(workspace=toy.workspace)))
    return {name: link.words for name, link in found.structure.side_tables.links.items()}


DAYS = pd.date_range("2024-01-01", periods=30)
TEAMS = [f"team {letter}" for letter in "abcdefgh"]
CODES = np.arange(40) * 977 + 10_000
GRID = pd.MultiIndex.from_product([range(5), DAYS], names=["store", "day"]).to_frame(index=False)
NOISE = np.random.default_rng(1).normal(size=2000).round(3)

CASES = {
    "two columns": (
        {"store": draw(range(5)), "day": draw(DAYS, seed=1)},
        {"prices": GRID.assign(price=NOISE[:150])},
        {"prices": "joined on day, store"},
    ),
    "a date under another name, by the day": (
        {"sold": draw(DAYS) + pd.Timedelta(hours=9)},
        {"calendar": {"date": DAYS, "holiday": np.arange(30) % 2}},
        {"calendar": "joined on date = sold"},
    ),
    "the table's own id": (
        {"store_id": draw(range(30))},
        {"stores": {"id": range(30), "size": NOISE[:30]}},
        {"stores": "joined on id = store_id"},
    ),
    "row numbers that meet by chance": (
        {"user_id": draw(range(50))},
        {"clicks": {"id": range(900), "user_id": draw(range(50), 900, seed=2), "x": NOISE[:900]}},
        {"clicks": "aggregated by user_id"},
    ),
    "words alone, twice": (
        {"home": draw(TEAMS), "away": draw(TEAMS, seed=1)},
        {"clubs": {"title": TEAMS, "rating": NOISE[:8]}},
        {"clubs_by_home": "joined on title = home", "clubs_by_away": "joined on title = away"},
    ),
    "telling numbers alone": (
        {"buyer": draw(CODES)},
        {"accounts": {"number": CODES, "limit": NOISE[:40]}},
        {"accounts": "joined on number = buyer"},
    ),
    "numbers that merely count": (
        {"age": draw(range(40))},
        {"notes": {"line": range(40), "x": NOISE[:40]}},
        {},
    ),
    "many through many": (
        {},
        {
            "loans": {"id": np.arange(600) // 2, "loan": np.arange(600) + 5000, "sum": NOISE[:600]},
            "payments": {"loan": np.arange(1800) // 3 + 5000, "paid": NOISE[:1800]},
        },
        {"loans": "aggregated by id", "payments": "aggregated by loan of loans"},
    ),
    "the main time from a joined table": (
        {"offer": draw(range(10)), "user": draw(range(50), seed=1)},
        {
            "offers": {"offer": range(10), "end": DAYS[20:], "start": DAYS[10:20]},
            "buys": {"user": draw(range(50), 900), "when": draw(DAYS, 900, seed=3)},
        },
        {"offers": "joined on offer", "buys": "aggregated by user, where when is before offers_start"},
    ),
    "one dated row for some keys": (
        {"user": draw(range(50)), "day": draw(DAYS, seed=1)},
        {"leavers": {"user": range(20), "left": draw(DAYS, 20)}},
        {"leavers": "joined on user, where left is before day"},
    ),
    "the target": ({}, {"full": {"id": range(ROWS), "Y": draw([0, 1], seed=9)}}, {}),
    "the target renamed": ({}, {"full": {"id": range(ROWS), "outcome": draw([0, 1], seed=9)}}, {}),
    "the target by a padded id": (
        {},
        {"full": {"id": [f"{n:05d}" for n in range(ROWS)], "outcome": draw([0, 1], seed=9)}},
        {},
    ),
    "the target by an id of another name": (
        {"id": np.arange(ROWS) * 977},
        {"full": {"case": np.arange(ROWS) * 977, "outcome": draw([0, 1], seed=9)}},
        {},
    ),
    "a copy": ({"a": NOISE[:ROWS]}, {"both": {"id": range(ROWS), "a": NOISE[:ROWS]}}, {}),
    "training rows only": ({}, {"audit": {"id": range(240), "mark": NOISE[:240]}}, {}),
    "training rows only, through another table": (
        {},
        {
            "sizes": {"id": range(ROWS), "size": NOISE[:ROWS]},
            "audit": {"id": range(240), "mark": draw(["bad", "good"], seed=9)[:240]},
        },
        {"sizes": "joined on id"},
    ),
    "train with its labels in other words": (
        {"user": draw(range(50))},
        {"old": {"id": range(240), "user": draw(range(50))[:240], "z": draw(["no", "yes"], seed=9)[:240]}},
        {},
    ),
    "a short table with an id of its own": (
        {"id": np.arange(ROWS) * 7 % ROWS},
        {"planets": {"id": range(1, 61), "mass": NOISE[:60]}},
        {},
    ),
    "an earlier submission": ({}, {"mine": {"id": range(240, ROWS), "p": NOISE[:60]}}, {}),
}


@pytest.mark.parametrize("case", CASES)
def test_links_are_found(toy, case):
    columns, tables, expected = CASES[case]
    assert links_of(toy, columns, **tables) == expected


@pytest.mark.parametrize("key", ["id", "user"])
@pytest.mark.parametrize("ours, theirs", [("{:05d}", "{}"), ("{}", "{}.0"), ("{}.0", "{:05d}")])
def test_a_key_may_be_spelt_differently_in_each_file(toy, key, ours, theirs):
    people = {key: list(map(theirs.format, range(ROWS))), "height": NOISE[:ROWS]}
    links_of(toy, {key: list(map(ours.format, range(ROWS)))}, people=people)
    assert table_of(toy).frame.people_height.tolist() == NOISE[:ROWS].tolist()


def test_keys_that_differ_only_in_their_zeros_stay_apart(toy):
    users = [f"{number:0{width}d}" for number in range(10) for width in (1, 3)]
    links_of(toy, {"user": users * 15}, people={"user": users, "height": NOISE[:20]})
    assert table_of(toy).frame.people_height.tolist() == NOISE[:20].tolist() * 15


def test_rows_go_through_a_second_table_to_the_main_key(toy):
    columns, tables, _ = CASES["many through many"]
    links_of(toy, columns, **tables)
    assert table_of(toy).frame["payments.paid_sum"].tolist() == pytest.approx(
        NOISE[:1800].reshape(-1, 6).sum(axis=1), abs=1e-5
    )


def test_a_side_table_with_short_years_needs_no_setting(toy):
    starts = pd.date_range("2012-08-12", periods=30, freq="11D")
    links_of(
        toy, {"offer": draw(range(30))}, offers={"offer": range(30), "start": starts.strftime("%d/%m/%y")}
    )
    frame = table_of(toy).frame
    assert frame.offers_start.tolist() == starts[frame.offer.astype(int)].tolist()


def test_a_setting_may_name_a_column_of_an_unlisted_table(toy):
    toy.create()
    (toy.data / "paint.csv").write_text("colour,mixed\nred,01/02/2024\ngreen,03/04/2024\nblue,05/06/2024\n")
    assert any("Not used: paint.csv" in note and "date_formats" in note for note in toy.run().notes)
    toy.configure(date_formats={"mixed": "%d/%m/%Y"})
    assert set(table_of(toy).frame.paint_mixed_month) == {2, 4, 6}


def test_a_folder_with_its_own_lookup_keeps_its_columns(toy):
    tables = shop(toy, files={"tables": {"orders": "orders.csv"}})
    toy.plugin("""
        @hookimpl
        def harness_features(competition):
            sums = competition.table("orders").groupby("customer")[["amount"]].sum()
            return [Lookup("orders", sums, on="customer")]
    """)
    frame = table_of(toy).frame
    sums = tables["main"].customer.map(tables["orders"].groupby("customer").amount.sum())
    assert frame.orders_amount.tolist() == pytest.approx(sums.tolist())
    assert "orders.count" in frame and "people_town" not in frame


def test_stray_files_leave_a_run_as_it_was(toy):
    score = toy.create().run().cv_score
    (toy.data / "empty.csv").write_text("")
    (toy.data / "header.csv").write_text("id,x\n")
    (toy.data / "ragged.csv").write_text('a,b\n1,2,3\n"x\n')
    (toy.data / "broken.parquet").write_bytes(bytes(range(256)))
    (toy.data / "description.txt").write_text("About the data.\n\nIt has rows, and columns.\n")
    (toy.data / "other.csv").write_text("planet,moons\nMars,2\nEarth,1\n")
    run = toy.run()
    assert run.cv_score == score
    assert any("Not used: other.csv" in note for note in run.notes)
    assert not any("description" in note for note in run.notes)


def test_new_writes_the_links_and_they_can_be_switched_off(toy, tmp_path_factory):
    shop(toy)
    workspace = tmp_path_factory.mktemp("new")
    created = harness.new("shop", data=toy.data, metric="auc", workspace=workspace)
    links = tomllib.loads((created.folder / "competition.toml").read_text())["links"]
    assert links == {
        "people": {"on": "customer", "many": False},
        "orders": {"on": "customer", "many": True, "time": "placed", "before": "asked"},
        "products": {"to": "orders", "on": "product_id", "many": False},
    }
    assert "aggregated by customer" in created.table().to_string()
    assert not any("Not used" in note for note in created.notes)
    found = table_of(toy).frame
    toy.configure(links=links)
    pd.testing.assert_frame_equal(table_of(toy).frame, found)
    toy.configure(links=False)
    assert not any(name.startswith(("people", "orders")) for name in table_of(toy).columns)


@pytest.mark.parametrize(
    "link, message",
    [
        ({"on": "custmer"}, "no column 'custmer'.*Did you mean 'customer'"),
        ({"on": {"customer": "buyer"}}, "orders has no column 'buyer'"),
        ({"on": "customer", "many": False}, "would multiply the training rows"),
        ({"on": "customer", "to": "nothing"}, "no earlier link"),
        ({"on": "customer", "time": "amount", "before": "asked"}, "cannot be compared"),
        ({"on": "customer", "table": "sales"}, "no side table 'sales'"),
        ({"on": "id", "table": "labels_again"}, "holds the target"),
        ({"on": "customer", "mny": True}, "Did you mean 'many'"),
    ],
)
def test_a_faulty_link_gets_one_plain_message(toy, link, message):
    main = shop(toy, links={"orders": link})["main"]
    main.to_csv(toy.data / "labels_again.csv", index=False)
    with pytest.raises(InputError, match=message):
        toy.run()


def test_a_joined_column_never_replaces_a_main_one(toy):
    table, signal = toy_table()
    toy.create(table.assign(paint_price=7.0, y=(signal > 0).astype(int)))
    (toy.data / "paint.csv").write_text("colour,price\nred,1\ngreen,2\nblue,3\n")
    frame = table_of(toy).frame
    assert set(frame.paint_price) == {7} and set(frame.paint_price_) == {1, 2, 3}
