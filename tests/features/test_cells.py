"""Cells with structure give the models their content, and ordinary categories are left alone."""

import numpy as np
import pandas as pd
import pytest

from harness_plugins.features.cells import reader_of

RANDOM = np.random.default_rng(0)


def reading(cells):
    cells = pd.Series(cells, dtype="str")
    fitted = reader_of(cells)
    return None if fitted is None else fitted.read(cells)


@pytest.mark.parametrize(
    "cells",
    [
        {"$6,995.00": 6995, "$12.50": 12.5, "-$3.00": -3, "($1,200.00)": -1200, "$0.99": 0.99},
        {"1.234,56 €": 1234.56, "12,5 €": 12.5, "7 €": 7, "1 000,00 €": 1000, "0,99 €": 0.99},
        {"€1.234": 1234, "€999": 999, "€12.000": 12000, "€5": 5, "€70": 70},
        {"Rs. 1,00,000": 1e5, "Rs. 500": 500, "Rs. 20": 20, "Rs. 7,500": 7500, "Rs. 9": 9},
        {"70 kg": 70, "500 g": 0.5, "2kg": 2, "81.5 kg": 81.5, "3 KG": 3, "unknown": np.nan},
        {"$1.2M": 1.2e6, "$300K": 3e5, "$950": 950, "$2B": 2e9, "$15K": 15e3},
        {"12%": 12, "0.5%": 0.5, "100%": 100, "-3%": -3, "7 %": 7},
        {"< 1 year": 1, "2 years": 2, "10+ years": 10, "3 years": 3, "5 years": 5},
        {"54 m²": 54, "120 m²": 120, "33 m²": 33, "71 m²": 71, "80 m²": 80},
        {f"sensor {n}": n for n in range(25)},
        {"2h 50m": 170, "19h": 1140, "5m": 5, "1 day, 3 hours": 1620, "PT1H30M": 90},
        {"1:05:30": 65.5, "0:00:30": 0.5, "12:00:00": 720, "2 days 00:01:00": 2881},
    ],
    ids=lambda cells: next(iter(cells)),
)
def test_amounts_and_durations_give_their_numbers(cells):
    assert reading(list(cells)).iloc[:, 0].tolist() == pytest.approx(list(cells.values()), nan_ok=True)


@pytest.mark.parametrize("spelling", ["|".join, ", ".join, str, lambda tags: "{" + ",".join(tags) + "}"])
def test_a_list_gives_its_members(spelling):
    vocabulary = ["sea view", "pool", "gym", "wifi", "lift"]
    lists = [RANDOM.permutation(vocabulary)[: n % 4].tolist() for n in range(60)]
    made = reading([spelling(tags) for tags in lists])
    assert made["has_sea view"].tolist() == ["sea view" in tags for tags in lists]
    assert made.tags.tolist() == list(map(len, lists))


@pytest.mark.parametrize(
    "cells",
    [
        [f"{row}{seat}" for row in range(1, 30) for seat in "ABCDEF"],
        [f"{deck}{n}" for n in range(30) for deck in "ABCE"],
        [f"type {n}" for n in range(9)],
        [
            f"{n} {name} St"
            for n, name in enumerate(["High", "Mill", "Oak", "Elm", "Bay", "Main", "Park"] * 3)
        ],
        [f"{town}, {land}" for town in ("Ayr", "Bath", "Cork") for land in ("UK", "IE")] * 9,
        [f"Family{n}, Mr. Given{n}" for n in range(99)],
        ["18-25", "26-35", "36-45", "46-55", "56-70", "70+"],
        ["1Fam", "2fmCon", "Duplex", "1Story", "2Story", "1.5Fin", "2.5Unf"],
    ],
    ids=lambda cells: cells[0],
)
def test_ordinary_categories_are_left_alone(cells):
    assert reading(cells) is None


def test_a_default_run_learns_from_such_cells(toy):
    rows = 400
    price = RANDOM.integers(100, 9000, rows)
    minutes = RANDOM.integers(5, 900, rows)
    extras = [RANDOM.permutation(list("abcdefghijkl"))[: RANDOM.integers(1, 7)] for _ in range(rows)]
    table = pd.DataFrame(
        {
            "id": range(rows),
            "price": [f"${each:,}.00" for each in price],
            "flight": [f"{each // 60}h {each % 60}m" for each in minutes],
            "extras": [";".join(each) for each in extras],
            "y": price / 9000 + minutes / 900 + np.array(["c" in each for each in extras]),
        }
    )
    table.loc[3, ["price", "flight", "extras"]] = None
    assert toy.create(table, metric="r2").run().cv_score > 0.97


@pytest.mark.parametrize("first", [0x4E00, 0x3042, 0x0E01], ids=["Chinese", "Japanese", "Thai"])
def test_text_without_spaces_gives_its_words(toy, first):
    letters = [chr(first + n) for n in range(42)]
    y = np.arange(300) % 2
    texts = []
    for label in y:
        text = RANDOM.choice(letters[2:], 7).tolist()
        text.insert(RANDOM.integers(8), letters[0] + letters[1] if label else letters[5] + letters[9])
        texts.append("".join(text))
    assert toy.create(pd.DataFrame({"id": range(300), "text": texts, "y": y})).run().cv_score > 0.95
