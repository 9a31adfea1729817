"""Nothing from after a main row's time reaches it, however the times are written."""

import numpy as np
import pandas as pd
import pytest
from shop import table_of

MONTHS = pd.date_range("2020-10-01", periods=12, freq="MS")
WRITERS = {
    "date": lambda dates: dates,
    "label": lambda dates: dates.dt.strftime("%Y-%m"),
    "name": lambda dates: dates.dt.strftime("%b %Y"),
    "number": lambda dates: dates.dt.strftime("%Y%m"),
    "digits": lambda dates: dates.dt.strftime("%Y%m%d"),
    "unix": lambda dates: (dates - pd.Timestamp(0)) // pd.Timedelta(seconds=1),
    "counted": lambda dates: "month " + ((dates.dt.year - 2020) * 12 + dates.dt.month).astype(str),
}


def main_rows():
    rows = np.arange(120)
    return pd.DataFrame({"id": rows, "who": rows % 10, "month": MONTHS[rows // 10], "y": rows % 3 // 2})


@pytest.mark.parametrize(
    "ours, theirs, name, folds",
    [
        ("label", "date", "paid", {"time": "month"}),
        ("label", "label", "month", {"time": "month"}),
        ("counted", "counted", "month", {"time": "month"}),
        ("name", "digits", "paid", {}),
        ("number", "unix", "paid", {"time": "month"}),
        ("date", "label", "paid", {}),
        ("unix", "unix", "paid", {}),
    ],
)
def test_times_in_any_notation_cut_off_later_rows(toy, ours, theirs, name, folds):
    main = main_rows()
    toy.create(main.assign(month=WRITERS[ours](main.month)), test_rows=20, cv={"auto": False, **folds})
    random = np.random.default_rng(0)
    paid = pd.Series(MONTHS[0] + pd.to_timedelta(random.integers(360, size=600), unit="D"))
    bills = pd.DataFrame({"who": random.integers(10, size=600), name: WRITERS[theirs](paid)})
    bills.assign(amount=random.normal(size=600)).to_csv(toy.data / "bills.csv", index=False)
    counts = [((bills.who == row.who) & (paid < row.month)).sum() for row in main.itertuples()]
    assert table_of(toy).frame["bills.count"].tolist() == counts


def test_the_month_in_which_a_member_began_is_not_the_time_of_the_row(toy):
    main = main_rows().drop(columns="who").sample(frac=1, random_state=0)
    toy.create(main.assign(month=WRITERS["label"](main.month)), test_rows=20, cv={"auto": False})
    bills = pd.concat([main.assign(paid=main.month + pd.Timedelta(days=days)) for days in (3, 40, 70)])
    bills[["id", "paid"]].to_csv(toy.data / "bills.csv", index=False)
    assert set(table_of(toy).frame["bills.count"]) == {3}


def test_an_event_after_the_row_is_not_joined_even_if_every_row_has_one(toy):
    main = main_rows()
    toy.create(main, test_rows=20, cv={"auto": False})
    is_later = main.id % 4 > 0
    closed = main.month + pd.to_timedelta(np.where(is_later, 5, -5), unit="D")
    reviews = pd.DataFrame({"id": main.id, "closed": closed, "refund": main.id / 7})
    reviews.to_csv(toy.data / "reviews.csv", index=False)
    assert table_of(toy).frame.reviews_refund.isna().tolist() == is_later.tolist()


def test_a_person_is_joined_without_the_dates_still_to_come(toy):
    main = main_rows()
    toy.create(main, test_rows=20, cv={"auto": False})
    people = pd.DataFrame({"who": range(10), "born": pd.date_range("1980-01-01", periods=10)})
    people.assign(seen=MONTHS[:10], height=np.arange(10) / 3).to_csv(toy.data / "people.csv", index=False)
    frame = table_of(toy).frame
    assert frame.people_height.notna().all()
    assert frame.people_seen.isna().tolist() == (MONTHS[main.who] > main.month).tolist()


def test_the_day_an_account_was_opened_is_not_the_time_of_its_payments(toy):
    main = main_rows()
    toy.create(main, test_rows=20, cv={"auto": False})
    opened = MONTHS[0] - pd.to_timedelta(main.who + 1, unit="D")
    bills = pd.DataFrame({"who": main.who, "opened": opened, "paid": main.month + pd.Timedelta(days=9)})
    bills.to_csv(toy.data / "bills.csv", index=False)
    assert table_of(toy).frame["bills.count"].tolist() == (main.id // 10).tolist()
