"""Joins and aggregates against the same values worked out row by row in pandas."""

import shutil

import numpy as np
import pandas as pd
import psutil
import pytest
from shop import shop, table_of

import harness
from harness import Aggregate, InputError
from harness.features.sides import periods
from harness.frames.queries import local_database, select


def by_hand(row, orders):
    mine = orders[(orders.customer == row.customer) & (orders.placed < row.asked)]
    last = mine[mine.placed == mine.placed.max()]
    shoes = mine[mine.aisle == 'it\'s "shoes"']
    counts = mine.aisle.value_counts()
    day = pd.Timedelta(days=1)
    return {
        "count": len(mine),
        "amount_mean": mine.amount.mean(),
        "amount_min": mine.amount.min(),
        "amount_max": mine.amount.max(),
        "amount_sum": mine.amount.sum(),
        "amount_std": mine.amount.std(),
        "amount_latest": last.amount.mean(),
        "aisle_nunique": mine.aisle.nunique(),
        "aisle_mode": max(counts.index[counts == counts.max()], default=None),
        "aisle_latest": last.aisle.max(),
        'aisle=it\'s "shoes"_count': len(shoes),
        'aisle=it\'s "shoes"_amount_sum': shoes.amount.sum(),
        "placed_since_last": (row.asked - mine.placed.max()) / day,
        "placed_since_first": (row.asked - mine.placed.min()) / day,
        "placed_to_sent_max": (mine.sent - mine.placed)[mine.sent < row.asked].max() / day,
        "sent_since_last": (row.asked - mine.sent[mine.sent < row.asked].max()) / day,
    }


@pytest.mark.parametrize("compared", [0, 1000], ids=["sorting", "comparing"])
def test_aggregates_hold_the_rows_from_before_each_main_row(toy, monkeypatch, compared):
    monkeypatch.setattr(periods, "MAX_COMPARED_PERIODS", compared)
    tables = shop(toy)
    orders = tables["orders"].merge(tables["products"], on="product_id")
    expected = pd.DataFrame([by_hand(row, orders) for row in tables["main"].itertuples()]).add_prefix(
        "orders."
    )
    found = table_of(toy).frame[list(expected)].reset_index(drop=True)
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, rtol=1e-6)
    assert 0 < (expected["orders.count"] == 0).sum() < 100


def test_later_side_rows_change_no_feature(toy):
    tables = shop(toy)
    before = table_of(toy).frame
    orders = tables["orders"]
    later = orders.placed >= orders.customer.map(tables["main"].groupby("customer").asked.max())
    changed = orders[later].assign(amount=1e9, product_id=1)
    assert len(changed) > 50
    more = changed.assign(order_id=changed.order_id + len(orders))
    unsent = orders.sent >= orders.customer.map(tables["main"].groupby("customer").asked.max())
    orders = orders.assign(sent=orders.sent.mask(unsent))
    pd.concat([orders[~later], changed, more]).to_csv(toy.data / "orders.csv", index=False)
    pd.testing.assert_frame_equal(table_of(toy).frame, before)


def test_a_row_with_only_its_day_does_not_count_on_that_day(toy):
    main = pd.DataFrame({"id": range(40), "who": np.arange(40) % 20, "y": np.arange(40) % 2})
    toy.create(main.assign(at="2024-03-05 14:00"), test_rows=10)
    days = pd.DataFrame({"day": ["2024-03-03", "2024-03-04", "2024-03-05"]})
    pd.DataFrame({"who": range(20)}).merge(days, how="cross").to_csv(toy.data / "visits.csv", index=False)
    assert set(table_of(toy).frame["visits.count"]) == {2}


def test_a_join_copes_with_a_few_repeated_keys_and_gets_the_default_features(toy):
    tables = shop(toy)
    people = tables["people"]
    pd.concat([people, people[:2].assign(town="zz")]).to_csv(toy.data / "people.csv", index=False)
    table = table_of(toy)
    towns = tables["main"].customer.map(people.set_index("customer").town)
    assert table.frame.people_town.tolist() == towns.tolist()
    assert {"count_people_town", "people_born_year", "asked_to_people_born"} <= set(table.columns)


def test_amounts_in_a_side_table_are_aggregated_up_to_a_numbered_week(toy):
    main = pd.DataFrame(
        {"id": range(90), "who": np.arange(90) % 9, "week": np.arange(90) // 9, "y": [0, 1] * 45}
    )
    toy.create(main, test_rows=18, cv={"time": "week", "folds": 2, "auto": False})
    bills = pd.DataFrame(
        {"who": np.arange(360) % 9, "week": np.arange(360) // 36, "paid": np.arange(360) * 10}
    )
    bills.assign(paid=bills.paid.map("${:,}.00".format)).to_csv(toy.data / "bills.csv", index=False)
    frame = table_of(toy).frame
    sums = [bills.paid[(bills.who == row.who) & (bills.week < row.week)].sum() for row in main.itertuples()]
    assert frame["bills.paid_number_sum"].tolist() == sums
    assert set(frame["bills.week_since_last"].dropna()) == {1}


def test_a_table_that_stops_before_the_test_is_as_stale_in_the_folds(toy):
    days = pd.date_range("2024-01-01", periods=60)
    grid = pd.MultiIndex.from_product([days, range(5)], names=["day", "shop"]).to_frame(index=False)
    toy.create(grid.assign(id=range(300), y=[0, 1] * 150), test_rows=50, cv={"auto": False})
    grid[:250].assign(visits=np.arange(250) / 2).to_csv(toy.data / "tills.csv", index=False)
    assert set(table_of(toy).frame["tills.day_since_last"].dropna()) == {11}


def test_no_thread_of_the_database_is_left_for_a_fork():
    def threads_after_a_query():
        with local_database() as database:
            assert database.fetch(select({"n": "count(*)"}, "range(1000000)"))[0][0].as_py() == 1_000_000
        return psutil.Process().num_threads()

    assert threads_after_a_query() >= threads_after_a_query()


def test_a_plugin_declares_its_own_aggregate(toy):
    tables = shop(toy)
    ever = Aggregate("ever", "orders", on="customer", columns="amount", stats=["sum", "count"], time=False)
    table = table_of(toy, add=[ever, Aggregate("aisles", "orders", columns="aisle", stats="count", levels=2)])
    sums = tables["main"].customer.map(tables["orders"].groupby("customer").amount.sum())
    assert table.outputs["ever"] == ["ever.count", "ever.amount_sum"]
    assert table.frame["ever.amount_sum"].tolist() == pytest.approx(sums.tolist())
    assert len(table.outputs["aisles"]) == 3
    passed = harness.check("toy", workspace=toy.workspace, add=[ever]).passed
    assert "repeatable" in passed["feature ever"] and "before asked" in passed["side table orders"]


@pytest.mark.parametrize(
    "feature, message",
    [
        (Aggregate("f", "order"), "no link is named 'order'"),
        (Aggregate("f", "orders", on="client"), "no column 'client'"),
        (Aggregate("f", "orders", columns="amont"), "Did you mean 'amount'"),
        (Aggregate("f", "orders", stats="average"), "no statistic 'average'"),
        (Aggregate("f", "orders", levels="many"), "`levels`"),
    ],
)
def test_a_faulty_aggregate_is_named(toy, feature, message):
    shop(toy)
    with pytest.raises(InputError, match=f"The feature 'f'.*{message}"):
        table_of(toy, add=[feature])


def test_the_useful_aggregates_are_chosen_inside_the_folds(toy):
    random = np.random.default_rng(0)
    events = pd.DataFrame({"id": np.repeat(range(500), 8), "code": random.integers(150, size=4000)})
    y = events.code.isin([1, 2, 3, 4, 5, 6]).groupby(events.id).any().astype(int)
    toy.create(pd.DataFrame({"id": range(500), "y": y}), test_rows=100)
    events.assign(code="e" + events.code.astype(str) + "x").to_csv(toy.data / "events.csv", index=False)
    assert len(table_of(toy).outputs["aggregate_events"]) > 150
    assert toy.run().cv_score > 0.95
    toy.train.assign(y=random.permutation(toy.train.y)).to_csv(toy.data / "train.csv", index=False)
    assert toy.run().cv_score < 0.6


def test_predict_and_the_report_know_the_side_tables(toy, tmp_path_factory):
    tables = shop(toy, drop=["customer"])
    run = toy.run()
    submitted = pd.read_csv(run.submission).y
    moved = tmp_path_factory.mktemp("moved") / "work [1]"
    shutil.move(toy.workspace, moved)
    rows = tmp_path_factory.mktemp("rows") / "new.csv"
    shutil.copy(moved / "competitions/toy/data/test.csv", rows)

    def predicted():
        return harness.predict("toy", rows, workspace=moved).y.astype(float).tolist()

    harness.report("toy", workspace=moved, out=rows.with_name("report.html"))
    page = rows.with_name("report.html").read_text()
    assert "orders.amount_mean" in page and "joined on product_id of orders" in page
    shutil.rmtree(moved / "competitions/toy/data")
    assert predicted() == pytest.approx(submitted.tolist(), abs=1e-5)
    # New customers, who come with side rows of their own.
    new = pd.read_csv(rows)
    new.assign(customer=new.customer + 1000).to_csv(rows, index=False)
    for name in ("orders", "people"):
        table = tables[name].assign(customer=tables[name].customer + 1000)
        table.to_csv(rows.with_name(f"{name}.csv"), index=False)
    assert predicted() == pytest.approx(submitted.tolist(), abs=1e-5)
    tables["orders"].drop(columns="amount").to_csv(rows.with_name("orders.csv"), index=False)
    with pytest.raises(InputError, match=r"orders\.csv lacks amount"):
        predicted()


def test_an_edit_to_a_side_table_elsewhere_is_noticed(toy, tmp_path_factory):
    tables = shop(toy)
    data = shutil.move(toy.data, tmp_path_factory.mktemp("elsewhere"))
    first = toy.run(data=data)
    assert toy.run(data=data).run == first.run
    tables["orders"].assign(amount=1.5).to_csv(f"{data}/orders.csv", index=False)
    assert toy.run(data=data).cv_score < first.cv_score - 0.1
