"""Nests a TPC-H lake.

Usage: generate.py FLAT_LAKE TARGET
"""

import shutil
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import tables

# A customer has about 40 line items, so a row group holds about 400,000 of them.
CUSTOMERS_PER_ROW_GROUP = 10_000
# Bounds the memory that nesting takes, at any scale.
CUSTOMERS_PER_FILE = 150_000


def nest(parents: pa.Table, key: str, children: pa.Table, foreign_key: str, name: str) -> pa.Table:
    """Adds to each parent the list of its children, less their foreign key."""
    owners = pc.index_in(children[foreign_key], value_set=parents[key])
    order = pc.sort_indices(owners)
    counts = [0] * (parents.num_rows + 1)
    tally = pc.value_counts(owners)
    for owner, count in zip(tally.field("values").to_pylist(), tally.field("counts").to_pylist(), strict=True):
        counts[owner + 1] = count
    offsets = pc.cumulative_sum(pa.array(counts, pa.int32()))
    elements = children.drop_columns(foreign_key).take(order).to_struct_array().combine_chunks()
    return parents.append_column(name, pa.ListArray.from_arrays(offsets, elements))


def main(flat: Path, target: Path) -> None:
    def read(table: str, condition: pc.Expression | None = None) -> pa.Table:
        return tables.read(flat / f"{table}.parquet", condition)

    def write(table: pa.Table, name: str) -> None:
        pq.write_table(table, target / name, row_group_size=CUSTOMERS_PER_ROW_GROUP, store_decimal_as_integer=True)

    shutil.copy(flat / "part.parquet", target)
    write(nest(read("region"), "r_regionkey", read("nation"), "n_regionkey", "r_nations"), "region.parquet")
    write(nest(read("supplier"), "s_suppkey", read("partsupp"), "ps_suppkey", "s_partsupps"), "supplier.parquet")
    (target / "customer").mkdir()
    everyone, all_orders = read("customer"), read("orders")
    for number, start in enumerate(range(0, everyone.num_rows, CUSTOMERS_PER_FILE)):
        customers = everyone.slice(start, CUSTOMERS_PER_FILE)
        orders = all_orders.filter(pc.field("o_custkey").isin(customers["c_custkey"]))
        items = read("lineitem", pc.field("l_orderkey").isin(orders["o_orderkey"]))
        orders = nest(orders, "o_orderkey", items, "l_orderkey", "o_lineitems")
        write(nest(customers, "c_custkey", orders, "o_custkey", "c_orders"), f"customer/part-{number}.parquet")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
