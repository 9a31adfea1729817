"""A small competition with side tables: customers' orders, the orders' products, and the customers."""

import numpy as np
import pandas as pd

from harness.experiment.experiment import open_experiment
from harness.experiment.request import Request
from harness.project.options import Options

CUSTOMERS = 60


def shop(toy, rows=300, **settings):
    """Writes the files, and returns the tables by name. The target follows what a customer has spent."""
    random = np.random.default_rng(0)

    def days(count, start="2024-01-01", span=200):
        return pd.Timestamp(start) + pd.to_timedelta(random.integers(span, size=count), unit="D")

    aisles = random.choice(['it\'s "shoes"', "food", "toys"], 40)
    products = pd.DataFrame({"product_id": range(1, 41), "aisle": aisles})
    people = pd.DataFrame({"customer": range(CUSTOMERS), "born": days(CUSTOMERS, "1960-01-01", 9000)})
    people["town"] = [f"{letter}ton" for letter in random.choice(list("abcdefghijklmno"), CUSTOMERS)]
    orders = pd.DataFrame({"order_id": range(900), "customer": random.integers(CUSTOMERS, size=900)})
    orders["placed"] = days(900)
    orders["sent"] = orders.placed + pd.to_timedelta(random.integers(1, 20, size=900), unit="D")
    orders["product_id"] = random.integers(1, 41, size=900)
    wealth = random.normal(size=CUSTOMERS)
    orders["amount"] = (50 + 10 * wealth[orders.customer] + random.normal(size=900)).round(2)
    orders.loc[random.random(900) < 0.05, "amount"] = np.nan
    main = pd.DataFrame(
        {"id": range(rows), "customer": random.integers(CUSTOMERS, size=rows), "asked": days(rows)}
    )
    main["y"] = (wealth[main.customer] + random.normal(0, 0.3, rows) > 0).astype(int)
    toy.create(main, **settings)
    tables = {"orders": orders, "products": products, "people": people}
    for name, table in tables.items():
        table.to_csv(toy.data / f"{name}.csv", index=False)
    return tables | {"main": main}


def table_of(toy, **options):
    """The label-free table."""
    with open_experiment(Request.of("toy", Options(workspace=toy.workspace, **options))) as experiment:
        return experiment.table
