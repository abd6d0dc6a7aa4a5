"""Runs queries on another engine, in this process, and times them. `src/peer.rs` is the other end.

Usage: peer.py ENGINE LAKE THREADS MEMORY_BYTES

Each engine is timed until it holds the whole result as Arrow; turning that into text is not counted.
"""

import datetime
import decimal
import json
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

Connection = Callable[[str], pa.Table]


@dataclass
class Setup:
    tables: dict[str, Path]
    threads: int
    memory: int
    scratch: str


@dataclass
class Engine:
    connect: Callable[[], Connection]
    table_bytes: int | None = None


def files(table: Path) -> str:
    """A table's files, as a quoted SQL pattern."""
    pattern = table / "**" / "*.parquet" if table.is_dir() else table
    return "'" + str(pattern).replace("'", "''") + "'"


def start_duckdb(setup: Setup, relation: str) -> Engine:
    import duckdb

    # DuckDB advises `sql` over `execute` for Arrow results, but it measures slower on results of this size.
    warnings.filterwarnings("ignore", "Arrow output on a DB-API result")
    database = duckdb.connect(
        config={
            "threads": setup.threads,
            "memory_limit": f"{setup.memory}B",
            "temp_directory": setup.scratch,
            "autoinstall_known_extensions": False,
            "default_null_order": "postgres",
        }
    )
    database.execute("SET GLOBAL parquet_metadata_cache = true; SET GLOBAL TimeZone = 'UTC'")
    for name, path in setup.tables.items():
        database.execute(f'CREATE {relation} "{name}" AS FROM read_parquet({files(path)})')
    usage = "SELECT sum(memory_usage_bytes) FROM duckdb_memory() WHERE tag = 'IN_MEMORY_TABLE'"
    [(table_bytes,)] = database.execute(usage).fetchall()

    def connect() -> Connection:
        cursor = database.cursor()
        cursor.execute("SET integer_division = true")
        return lambda sql: cursor.execute(sql).to_arrow_table()

    return Engine(connect, table_bytes or None)


def start_chdb(setup: Setup) -> Engine:
    from chdb import session

    def connect() -> Connection:
        connection = session.Session(setup.scratch)
        connection.query(
            f"SET max_threads = {setup.threads}, max_memory_usage = {setup.memory}, join_use_nulls = 1, "
            "group_by_use_nulls = 1, union_default_mode = 'DISTINCT', aggregate_functions_null_for_empty = 1"
        )
        for name, path in setup.tables.items():
            connection.query(f'CREATE VIEW IF NOT EXISTS "{name}" AS SELECT * FROM file({files(path)}, Parquet)')
        return lambda sql: connection.query(sql, "ArrowTable")

    return Engine(connect)


def start_datafusion(setup: Setup) -> Engine:
    import datafusion

    runtime = datafusion.RuntimeEnvBuilder().with_temp_file_path(setup.scratch).with_fair_spill_pool(setup.memory)
    context = datafusion.SessionContext(datafusion.SessionConfig().with_target_partitions(setup.threads), runtime)
    for name, path in setup.tables.items():
        location = str(path).replace("'", "''") + ("/" if path.is_dir() else "")
        context.sql(f"CREATE EXTERNAL TABLE \"{name}\" STORED AS PARQUET LOCATION '{location}'")
    return Engine(lambda: lambda sql: context.sql(sql).to_arrow_table())


ENGINES: dict[str, Callable[[Setup], Engine]] = {
    "duckdb-parquet": lambda setup: start_duckdb(setup, "VIEW"),
    "duckdb-tables": lambda setup: start_duckdb(setup, "TABLE"),
    "chdb": start_chdb,
    "datafusion": start_datafusion,
}


def text(value: object) -> str | None:
    """A value as PostgreSQL prints it."""
    match value:
        case None:
            return None
        case bool():
            return "t" if value else "f"
        case decimal.Decimal():
            return f"{value:f}"
        case datetime.datetime():
            seconds = f"{value:%Y-%m-%d %H:%M:%S.%f}".rstrip("0").rstrip(".")
            return seconds + ("+00" if value.tzinfo else "")
        case _:
            return str(value)


def run_query(connection: Connection, sql: str) -> dict[str, Any]:
    start = time.perf_counter()
    table = connection(sql)
    seconds = time.perf_counter() - start
    columns = [[text(value) for value in column.to_pylist()] for column in table.columns]
    return {"seconds": seconds, "rows": list(zip(*columns, strict=True))}


def run_load(engine: Engine, queries: list[str], clients: int, rounds: int) -> dict[str, Any]:
    """Each client starts at another query, as Oribi's do in the benchmark."""
    connections = [engine.connect() for _ in range(clients)]

    def client(number: int) -> None:
        for step in range(rounds * len(queries)):
            connections[number](queries[(number + step) % len(queries)])

    start = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        list(pool.map(client, range(clients)))
    return {"seconds": time.perf_counter() - start}


def serve(engine: Engine) -> None:
    connection = engine.connect()
    print("{}", flush=True)
    for line in sys.stdin:
        try:
            match json.loads(line):
                case {"sql": sql}:
                    reply = run_query(connection, sql)
                case {"load": queries, "clients": clients, "rounds": rounds}:
                    reply = run_load(engine, queries, clients, rounds)
                case _:
                    reply = {"table_bytes": engine.table_bytes}
        except Exception as error:  # The engines share no narrower type, and a failed query is a result to report.
            reply = {"error": str(error)}
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    name, lake, threads, memory = sys.argv[1:]
    with tempfile.TemporaryDirectory(prefix="oribi-peer-") as scratch:
        tables = {path.stem: path for path in sorted(Path(lake).iterdir())}
        serve(ENGINES[name](Setup(tables, int(threads), int(memory), scratch)))
