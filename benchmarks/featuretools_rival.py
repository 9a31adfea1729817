"""Featuretools' aggregates of a table of orders, by customer. Prints the seconds that they took.

python featuretools_rival.py ORDERS.parquet OUT.parquet LEVELS STATISTIC...
"""

import re
import sys
import time

import featuretools
import pandas as pd


def aggregates(file, levels, stats):
    orders = pd.read_parquet(file).drop(columns="placed")
    customers = orders[["customer"]].drop_duplicates()
    # With every type given, no time goes into inferring them.
    types = {name: "Double" if values.dtype.kind == "f" else "Categorical" for name, values in orders.items()}
    tables = featuretools.EntitySet()
    tables.add_dataframe(customers, "customers", index="customer", logical_types={"customer": "Categorical"})
    tables.add_dataframe(orders, "orders", index="row", make_index=True, logical_types=types)
    tables.add_relationship("customers", "customer", "orders", "customer")
    primitives = [{"nunique": "num_unique"}.get(name, name) for name in stats]
    if levels:
        values = {name: orders[name].unique().tolist() for name in ("aisle", "channel")}
        tables.add_interesting_values(dataframe_name="orders", values=values)
    features = featuretools.dfs(
        entityset=tables,
        target_dataframe_name="customers",
        agg_primitives=primitives,
        trans_primitives=[],
        where_primitives=["count", "sum"],
        features_only=True,
    )
    # The harness sums only the first two numbers by level.
    features = [each for each in features if not re.search(r"x[2-9] WHERE", each.get_name())]
    return featuretools.calculate_feature_matrix(features, tables)


if __name__ == "__main__":
    started = time.perf_counter()
    matrix = aggregates(sys.argv[1], int(sys.argv[3]), sys.argv[4:])
    print(time.perf_counter() - started)
    matrix.set_axis(matrix.index.astype(str)).to_parquet(sys.argv[2])
