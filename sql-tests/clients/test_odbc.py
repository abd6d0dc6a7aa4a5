import os
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime
from decimal import Decimal

import pyodbc
import pytest
from conftest import ENDLESS, LARGE, LARGE_ROWS, NATION, TABLES, TYPES, await_running


def connect(**options):
    names = {"server": "PGHOST", "port": "PGPORT", "uid": "PGUSER", "pwd": "PGPASSWORD", "database": "PGDATABASE"}
    return pyodbc.connect(driver="{PostgreSQL Unicode}", **{k: os.environ[v] for k, v in names.items()}, **options)


@pytest.fixture
def cursor():
    connection = connect()
    yield connection.cursor()
    connection.close()


def test_lists_tables_and_columns(cursor):
    assert [row.table_name for row in cursor.tables(schema="public", tableType="TABLE")] == TABLES
    assert [row.column_name for row in cursor.columns("nation")] == NATION
    assert cursor.primaryKeys("nation").fetchall() == []
    assert cursor.foreignKeys("nation").fetchall() == []
    assert cursor.statistics("nation").fetchall() == []
    assert cursor.procedures("lpad", schema="pg_catalog").fetchall() != []


def test_round_trips_every_type(cursor):
    for name, text in TYPES:
        assert cursor.execute(f"SELECT format('%s', ?::text::{name})", text).fetchval() == text
    values = [7, 2**40, 0.1, Decimal("-1234.50"), "it's ☃", b"\0\xff", date(2024, 2, 29), datetime(2024, 2, 29, 1, 2)]
    for name, value in zip(
        ["int4", "int8", "float8", "numeric", "text", "bytea", "date", "timestamp"], values, strict=True
    ):
        assert cursor.execute(f"SELECT ?::{name}", value).fetchval() == value


def test_translates_escapes(cursor):
    day = "{d '2024-02-29'}"
    sql = "SELECT {fn DAYOFWEEK(@)}, {fn LOCATE('c', 'abc')}, {fn TIMESTAMPADD(SQL_TSI_DAY, 1, @)}".replace("@", day)
    assert tuple(cursor.execute(sql).fetchone()) == (5, 3, datetime(2024, 3, 1))


def test_pages():
    connection = connect(UseDeclareFetch=1, Fetch=999)
    assert [row.n for row in connection.execute(LARGE)] == list(range(1, LARGE_ROWS + 1))
    connection.close()


def test_cancels(cursor):
    with ThreadPoolExecutor() as pool:
        running = pool.submit(cursor.execute, ENDLESS)
        await_running(ENDLESS)
        cursor.cancel()
        assert running.exception().args[0] in ("57014", "HY008")
    assert cursor.execute("SELECT 1").fetchval() == 1
