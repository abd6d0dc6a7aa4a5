"""Writes small tables as people really have them, each under the folder given."""

import sys
from datetime import date, datetime, time, timezone
from decimal import Decimal
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

ROOT = Path(sys.argv[1])


def write(path: str, columns: dict[str, Any], **options: Any) -> Path:
    file = ROOT / path
    file.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), file, **options)
    return file


def touch(path: str, content: bytes = b"") -> None:
    (ROOT / path).parent.mkdir(parents=True, exist_ok=True)
    (ROOT / path).write_bytes(content)


def disagreeing_files() -> None:
    def pair(table: str, first: dict[str, Any], second: dict[str, Any]) -> None:
        write(f"{table}/a.parquet", first)
        write(f"{table}/b.parquet", second)

    pair("reordered", {"lo": [1], "hi": [9]}, {"hi": [8], "lo": [2]})
    pair("added", {"id": [1]}, {"id": [2], "note": ["new"]})
    pair("dropped", {"id": [2], "note": ["new"]}, {"id": [1]})
    pair("wider", {"n": pa.array([5], pa.int32())}, {"n": [6_000_000_000]})
    pair("recased", {"city": ["Oslo"]}, {"City": ["Lima"]})
    pair("two_cases", {"a": [1], "A": [2]}, {"a": [3]})
    pair("rescaled", {"d": [Decimal("1.5")]}, {"d": [Decimal("-123.456")]})
    pair("floated", {"x": [1]}, {"x": [2.5]})
    pair("untyped", {"x": [None]}, {"x": [7]})
    pair("dated", {"t": [date(2020, 1, 2)]}, {"t": [datetime(2021, 3, 4, 5, 6)]})
    pair("grown", {"s": [{"a": 1}]}, {"s": [{"b": "x", "a": 2}, None]})
    pair("clashing", {"x": [1]}, {"x": ["one"]})
    write("Price List.parquet", {"SKU": ["a-1"], "Unit Price": [3]})


def folders() -> None:
    partitions = {
        "shelved": ["shelf=4", "shelf=__HIVE_DEFAULT_PARTITION__"],
        "escaped": ["dept=R%26D", "dept=in%2Fout", "dept=Z%C3%BCrich", "dept=100%2525", "dept=a b+c"],
        "padded": ["hour=07", "hour=11"],
        "typed": [
            "day=2024-02-29/big=6000000000/ok=true/at=2024-01-01 10%3A00%3A00",
            "day=NULL/big=-1/ok=false/at=2024-01-02 00%3A00%3A00",
        ],
        "stray": ["k=1", "."],
    }
    for table, names in partitions.items():
        for number, name in enumerate(names):
            write(f"{table}/{name}/part-0.parquet", {"id": [number]})
    write("repeated_key/k=1/part-0.parquet", {"k": [1], "id": [0]})

    write("leftovers/part-0.parquet", {"id": [1, 2]})
    write("leftovers/_temporary/0/part-1.parquet", {"id": [3]})
    write("leftovers/.hive-staging/part-2.parquet", {"id": [4]})
    touch("leftovers/_SUCCESS")
    touch("leftovers/empty.parquet")
    for name in (".part-0.parquet.crc", "notes.txt", "README"):
        touch(f"leftovers/{name}", b"not rows")
    write("hive/000000_0", {"id": [1]})
    write("hive/part-0.c000", {"id": [2]})
    touch("not_a_table/notes.txt", b"not rows")

    markers = {
        "delta": "_delta_log/00000000000000000000.json",
        "iceberg": "metadata/v1.metadata.json",
        "hudi": ".hoodie/hoodie.properties",
        "acid": "delta_0000001_0000001_0000/_orc_acid_version",
    }
    for table, marker in markers.items():
        write(f"{table}/part-0.parquet", {"id": [1]})
        touch(f"{table}/{marker}", b"{}")

    whole = write("cut/whole.parquet", {"id": [1]}).read_bytes()
    touch("cut/half.parquet", whole[: len(whole) // 2])
    touch("cut_hive/000000_0", whole[: len(whole) // 2])
    touch("csv.parquet", b"id\n1\n")
    write("twice.parquet", {"id": [1]})
    write("twice/a.parquet", {"id": [1]})
    write("no_rows.parquet", {"id": pa.array([], pa.int32())})


def values() -> None:
    far = pa.array([datetime(1500, 6, 1), datetime(9999, 12, 31), None], pa.timestamp("us"))
    write("int96.parquet", {"t": far}, use_deprecated_int96_timestamps=True)
    unsigned = {"u8": 200, "u16": 60_000, "u32": 4_000_000_000, "u64": 18_000_000_000_000_000_000}
    write("unsigned.parquet", {name: pa.array([top, 0], f"uint{name[1:]}") for name, top in unsigned.items()})
    write("nan.parquet", {"x": [2.0, float("nan"), 2.0]})
    write("not_utf8.parquet", {"id": [1, 2], "s": pa.array([b"ok", b"\xff"]).view(pa.string())})
    moment = datetime(1969, 12, 31, 23, 59, 59, 123_000)
    kinds = {
        "ms": pa.array([moment], pa.timestamp("ms")),
        "ns": pa.array([moment], pa.timestamp("ns")),
        "utc": pa.array([moment.replace(tzinfo=timezone.utc)], pa.timestamp("us", "Asia/Tokyo")),
        "clock": pa.array([time(1, 2, 3, 4000)], pa.time32("ms")),
        "long": pa.array([Decimal("-1" + "0" * 40 + ".50")], pa.decimal256(50, 2)),
        "category": pa.array(["x"]).dictionary_encode(),
        "nothing": [None],
    }
    write("kinds.parquet", kinds)
    duckdb.sql(f"""
        COPY (SELECT INTERVAL '14 months 3 days 1.5 seconds' AS i, UUID 'f0000000-0000-4000-8000-000000000001' AS u,
                     '{{"a": 1}}'::JSON AS j, 'b'::ENUM('a', 'b') AS e, DATE '-infinity' AS d,
                     TIMESTAMP 'infinity' AS t, MAP {{'k': [1, NULL]}} AS m)
        TO '{ROOT}/duck.parquet';
        COPY (SELECT repeat(letter, 499) || last AS s
              FROM (VALUES ('a'), ('z')) l(letter), (VALUES ('1'), ('2')) r(last))
        TO '{ROOT}/long_strings.parquet'
    """)


disagreeing_files()
folders()
values()
