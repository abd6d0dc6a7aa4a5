"""Writes the same seeded rows in many encodings, and a few tables that only an index can prune."""

import random
import sys
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

ROOT = Path(sys.argv[1])
ROWS = 3000
RANDOM = random.Random(6)
LETTERS = "abcdé✓ "


def text(longest: int) -> str:
    return "".join(RANDOM.choices(LETTERS, k=RANDOM.randrange(longest)))


def column(kind: Any, value: Callable[[], Any], nulls: float) -> Any:
    """Stretches of fresh values, of one repeated value, of no NULLs and of only NULLs."""
    values: list[Any] = []
    while len(values) < ROWS:
        share = RANDOM.choice([0, nulls, nulls, 1]) if nulls else 0
        repeated = value() if RANDOM.random() < 0.2 else None
        for _ in range(RANDOM.randrange(1, 300)):
            values.append(None if RANDOM.random() < share else value() if repeated is None else repeated)
    return pa.array(values[:ROWS], kind)


def decimal(digits: int) -> Callable[[], Decimal]:
    return lambda: Decimal(f"{RANDOM.randrange(1 - 10**digits, 10**digits)}e-2")


COLUMNS = {
    "id": pa.array(range(ROWS), pa.int32()),
    "dice": pa.array([RANDOM.randrange(1000) for _ in range(ROWS)], pa.int32()),
    "one": column(pa.int32(), lambda: 7, 0.1),
    "small": column(pa.int16(), lambda: RANDOM.randrange(-5, 5), 0),
    "int": column(pa.int32(), lambda: RANDOM.randrange(-(2**31), 2**31), 0.3),
    "key": column(pa.int64(), lambda: RANDOM.randrange(200_000), 0),
    "big": column(pa.int64(), lambda: RANDOM.randrange(-(2**63), 2**63) >> RANDOM.choice([0, 0, 20]), 0.05),
    "real": column(pa.float32(), RANDOM.random, 0.5),
    "double": column(pa.float64(), RANDOM.random, 0),
    "d5": column(pa.decimal128(5, 2), decimal(5), 0.1),
    "d18": column(pa.decimal128(18, 2), decimal(18), 0),
    "d25": column(pa.decimal128(25, 2), decimal(25), 0.1),
    "tag": column(pa.string(), lambda: RANDOM.choice(["", "a", "twelve bytes", "thirteen byte", "é"]), 0.2),
    "note": column(pa.string(), lambda: text(RANDOM.choice([14, 14, 14, 150])), 0.1),
    "bytes": column(pa.binary(), lambda: RANDOM.randbytes(RANDOM.randrange(20)), 0),
}
INTEGERS = ["id", "dice", "one", "small", "int", "key", "big", "d5", "d18"]
DELTAS = dict.fromkeys(INTEGERS, "DELTA_BINARY_PACKED") | dict.fromkeys(["tag", "note"], "DELTA_LENGTH_BYTE_ARRAY")
RARE = dict.fromkeys(["real", "double", "int"], "BYTE_STREAM_SPLIT") | {"note": "DELTA_BYTE_ARRAY"}
FORMS: dict[str, dict[str, Any]] = {
    "dictionary": {},
    "plain": {"use_dictionary": False, "store_decimal_as_integer": True},
    "overflowed": {"dictionary_pagesize_limit": 2000, "compression": "zstd", "write_page_index": True},
    "second_version": {"data_page_version": "2.0", "write_page_index": True},
    "deltas": {"use_dictionary": False, "column_encoding": DELTAS, "store_decimal_as_integer": True},
    "rare": {"use_dictionary": False, "column_encoding": RARE, "compression": "gzip", "write_page_index": True},
    "brotli": {"compression": "brotli", "data_page_version": "2.0"},
    "lz4": {"compression": "lz4"},
    "uncompressed": {"compression": "none"},
}


def write_forms() -> None:
    fields = [pa.field(name, values.type, values.null_count > 0) for name, values in COLUMNS.items()]
    table = pa.table(COLUMNS, schema=pa.schema(fields))
    for name, options in FORMS.items():
        pq.write_table(table, ROOT / f"{name}.parquet", row_group_size=1900, max_rows_per_page=333, **options)
    pq.write_table(table, ROOT / "large_pages.parquet", use_dictionary=False)
    for version in ("V1", "V2"):
        duckdb.from_arrow(table).query(
            "t", f"COPY t TO '{ROOT}/duckdb_{version.lower()}.parquet' (PARQUET_VERSION {version})"
        )
    records = pa.StructArray.from_arrays(list(COLUMNS.values()), list(COLUMNS))
    pq.write_table(pa.table({"r": records}), ROOT / "in_struct.parquet", max_rows_per_page=333)
    lists = {name: pa.ListArray.from_arrays(range(ROWS + 1), values) for name, values in COLUMNS.items()}
    pq.write_table(pa.table(lists), ROOT / "in_lists.parquet")
    for name in ("dictionary", "deltas", "second_version"):
        options = FORMS[name] | {"compression": "snappy" if name == "dictionary" else "none"}
        pq.write_table(table.slice(0, 150), ROOT / f"small_{name}.parquet", store_schema=False, **options)


def write_prunable() -> None:
    """Four row groups with equal bounds, of which only the third holds 12 and 'm2'."""
    groups = [[0, 10 + group, 99] * 500 for group in range(4)]
    numbers = [number for group in groups for number in group]
    names = [{0: "a", 99: "z"}.get(number, f"m{number - 10}") for number in numbers]
    table = pa.table({"n": numbers, "s": names, "d": [Decimal(number).scaleb(-2) for number in numbers]})
    pq.write_table(table, ROOT / "by_dictionary.parquet", row_group_size=1500)
    blooms = {name: {"ndv": 100, "fpp": 0.0001} for name in table.column_names}
    pq.write_table(table, ROOT / "by_bloom.parquet", 1500, use_dictionary=False, bloom_filter_options=blooms)


def write_large_groups() -> None:
    """Row groups that threads decode together. The test knows how each column follows from the row's number."""
    rows = range(700_000)
    columns = {
        "id": list(rows),
        "dice": [None if row % 17 == 0 else row * 7 % 256 for row in rows],
        "tag": [f"t{row % 11}" for row in rows],
    }
    pq.write_table(pa.table(columns), ROOT / "large_groups.parquet", row_group_size=400_000)


write_forms()
write_prunable()
write_large_groups()
