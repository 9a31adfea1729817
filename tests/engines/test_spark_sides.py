"""Side tables in a data-parallel run."""

import pandas as pd
from shop import shop, table_of
from sparking import needs_java, shrink_memory

from harness import Aggregate
from harness.features.sides import periods

pytestmark = needs_java


def test_spark_joins_and_aggregates_as_the_local_engine_does(toy, monkeypatch):
    tables = shop(toy, rows=900, models=None)
    orders = tables["orders"]
    orders.assign(placed=orders.placed.dt.strftime("%Y-%m")).to_csv(toy.data / "orders.csv", index=False)
    people = tables["people"]
    people = people.assign(customer=people.customer.map("{:04d}".format))
    pd.concat([people, people[:2].assign(town="aa")]).to_csv(toy.data / "people.csv", index=False)
    toy.configure(features=["orders", "ever"])
    monkeypatch.setattr(periods, "MAX_COMPARED_PERIODS", 0)
    columns = ["placed", "sent", "amount", "aisle"]
    added = [
        Aggregate("orders", "orders", columns=columns, levels=2),
        Aggregate("ever", "orders", columns="amount", stats="std", time=False),
    ]
    local = table_of(toy, add=added)
    shrink_memory(monkeypatch)
    sharded = table_of(toy, add=added, engine="spark", fresh=True)
    assert len(sharded.shards.parts) > 2 and sharded.frame.shape == (900, 0)
    found = pd.DataFrame({name: sharded.column(name) for name in sharded.columns})
    pd.testing.assert_frame_equal(found, local.frame, rtol=1e-6)
    assert {"people_born", "orders.aisle_mode", "orders.amount_latest", "ever.amount_std"} <= set(found)
