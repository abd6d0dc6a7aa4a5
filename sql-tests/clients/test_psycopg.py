import io
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from uuid import uuid4

import psycopg
import psycopg2
import pytest
from conftest import ENDLESS, LARGE, LARGE_ROWS, LIST_TABLES, NATION, TABLES, TYPES, await_running
from psycopg.types import TypeInfo

VALUES = [
    *(True, 7, -(2**40), 0.5, Decimal("-1234.50"), "it's ☃", None),
    *(date(2024, 2, 29), time(1, 2, 3, 4), datetime(2024, 2, 29, 1, 2, 3, 4), timedelta(3, 4, 5)),
    *(datetime(2024, 2, 29, tzinfo=timezone.utc), [1, None, 3], [[1, 2], [3, 4]]),
]


@pytest.fixture(params=[psycopg2, psycopg], ids=["2", "3"])
def either(request):
    connection = request.param.connect("")
    yield connection
    connection.close()


def rows(connection, sql, parameters=None):
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters)
        return cursor.fetchall()


def test_lists_tables_and_columns(either):
    assert [name for (name,) in rows(either, LIST_TABLES)] == TABLES
    columns = "SELECT column_name FROM information_schema.columns WHERE table_name = %s ORDER BY ordinal_position"
    assert [name for (name,) in rows(either, columns, ["nation"])] == NATION


def test_round_trips_every_type(either):
    for name, text in TYPES:
        assert rows(either, f"SELECT format('%%s', %s::{name})", [text]) == [(text,)]
    for value in VALUES:
        assert rows(either, "SELECT %s", [value]) == [(value,)]


def test_pages(either):
    with either.cursor("pages") as cursor:
        cursor.execute(LARGE)
        assert cursor.fetchmany(2) == [(1,), (2,)]
        cursor.scroll(8)
        assert [n for (n,) in cursor] == list(range(11, LARGE_ROWS + 1))


def test_cancels(either):
    with ThreadPoolExecutor() as pool:
        running = pool.submit(rows, either, ENDLESS)
        await_running(ENDLESS)
        either.cancel()
        assert running.exception().diag.sqlstate == "57014"
    either.rollback()
    assert rows(either, "SELECT 1") == [(1,)]


def test_binary_agrees_with_text(connection):
    for name, text in TYPES:
        sql = f"SELECT %s::{name}"
        assert connection.execute(sql, [text], binary=True).fetchall() == connection.execute(sql, [text]).fetchall()
    for value in [*VALUES, b"\0\xff", uuid4()]:
        assert connection.execute("SELECT %b", [value], binary=True).fetchone() == (value,)


def test_a_prepared_statement_follows_the_catalog(connection):
    connection.execute("CREATE TEMPORARY TABLE t (n int)")
    for count in range(10):
        assert connection.execute("SELECT count(*) FROM t WHERE n >= %s", [0]).fetchone() == (count,)
        connection.execute("INSERT INTO t VALUES (%s)", [count])
    assert connection.execute("SELECT count(*) FROM pg_prepared_statements").fetchone() == (2,)


def test_a_pipeline_is_one_transaction(connection):
    connection.execute("CREATE TEMPORARY TABLE t (n int)")
    with pytest.raises(psycopg.errors.DivisionByZero), connection.pipeline():
        for divisor in [1, 0, 2]:
            connection.execute("INSERT INTO t VALUES (2 / %s)", [divisor])
    assert connection.execute("SELECT count(*) FROM t").fetchone() == (0,)


def test_looks_up_types(connection):
    found = TypeInfo.fetch(connection, "numeric")
    assert (found.oid, found.array_oid, found.delimiter) == (1700, 1231, ",")
    assert TypeInfo.fetch(connection, "hstore") is None


def test_copies(connection):
    connection.execute("CREATE TEMPORARY TABLE t (n int, s text)")
    with connection.cursor().copy("COPY t FROM STDIN (FORMAT binary)") as copy:
        copy.set_types(["int4", "text"])
        copy.write_row([1, "a\tb"])
    with pytest.raises(KeyError), connection.cursor().copy("COPY t FROM STDIN") as copy:
        copy.write_row([2, "given up"])
        raise KeyError
    with connection.cursor().copy("COPY t TO STDOUT") as copy:
        assert list(copy.rows()) == [("1", "a\tb")]
    with psycopg2.connect("") as old, old.cursor() as cursor:
        cursor.copy_expert("COPY (SELECT 1, 'a,b') TO STDOUT csv", out := io.StringIO())
        assert out.getvalue() == '1,"a,b"\n'


def test_hears_notices(connection):
    heard = []
    connection.add_notice_handler(lambda notice: heard.append((notice.severity, notice.sqlstate)))
    connection.execute("DROP TABLE IF EXISTS absent; COMMIT")
    connection.execute("SET client_min_messages = warning")
    connection.execute("DROP TABLE IF EXISTS absent")
    assert heard == [("NOTICE", "00000"), ("WARNING", "25P01")]


def test_binds_its_login_to_the_certificate():
    with psycopg.connect(sslmode="require", channel_binding="require") as connection:
        assert rows(connection, "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()") == [(True,)]
