"""Featuretools' aggregates of a table of orders, by customer. Prints the seconds that they took.

python featuretools_rival.py ORDERS.parquet OUT.parquet STATISTIC...
"""

import sys
import time

import featuretools
import pandas as pd


def aggregates(file, stats):
    orders = pd.read_parquet(file).drop(columns="placed")
    customers = orders[["customer"]].drop_duplicates()
    # With every type given, no time goes into inferring them.
    types = {name: "Double" if values.dtype.kind == "f" else "Categorical" for name, values in orders.items()}
    tables = featuretools.EntitySet()
    tables.add_dataframe(customers, "customers", index="customer", logical_types={"customer": "Categorical"})
    tables.add_dataframe(orders, "orders", index="row", make_index=True, logical_types=types)
    tables.add_relationship("customers", "customer", "orders", "customer")
    primitives = [{"nunique": "num_unique"}.get(name, name) for name in stats]
    return featuretools.dfs(
        entityset=tables, target_dataframe_name="customers", agg_primitives=primitives, trans_primitives=[]
    )[0]


if __name__ == "__main__":
    started = time.perf_counter()
    matrix = aggregates(sys.argv[1], sys.argv[3:])
    print(time.perf_counter() - started)
    matrix.set_axis(matrix.index.astype(str)).to_parquet(sys.argv[2])
