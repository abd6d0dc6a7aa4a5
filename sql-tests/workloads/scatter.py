"""Copies a lake with each table's rows shuffled over several files, each written in another way.

Usage: scatter.py SOURCE TARGET
"""

import random
import sys
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq
import tables

WRITERS: list[dict[str, Any]] = [
    {"compression": "zstd", "data_page_version": "2.0"},
    {"compression": "none", "use_dictionary": False},
    {"compression": "snappy", "write_statistics": False, "store_decimal_as_integer": True},
    {"compression": "lz4", "write_page_index": True, "data_page_size": 4096, "dictionary_pagesize_limit": 2048},
]
ROW_GROUPS_PER_FILE = 5


def scatter(source: Path, target: Path) -> None:
    table = tables.read(source)
    order = list(range(table.num_rows))
    random.Random(0).shuffle(order)
    target.parent.mkdir(parents=True, exist_ok=True)
    for number, options in enumerate(WRITERS):
        rows = order[number :: len(WRITERS)]
        part = table.take(rows) if rows else table.slice(0, 0)
        group_size = len(rows) // ROW_GROUPS_PER_FILE + 1
        pq.write_table(part, f"{target}-{number}.parquet", row_group_size=group_size, **options)


if __name__ == "__main__":
    lake, copy = Path(sys.argv[1]), Path(sys.argv[2])
    for path in lake.rglob("*.parquet"):
        folder = path.stem if path.parent == lake else path.parent.relative_to(lake)
        scatter(path, copy / folder / path.stem)
