"""The tests find the server through libpq's variables. It serves the small TPC-H lake."""

from pathlib import Path

import psycopg
import pytest

HERE = Path(__file__).parent

# Each type, with a value as the server prints it.
TYPES = [tuple(line.split("\t")) for line in (HERE / "types.tsv").read_text(encoding="utf-8").splitlines()]

TABLES = ["customer", "lineitem", "nation", "orders", "part", "partsupp", "region", "supplier"]
NATION = ["n_nationkey", "n_name", "n_regionkey", "n_comment"]
LIST_TABLES = "SELECT table_name FROM information_schema.tables WHERE table_schema = 'public' ORDER BY 1"

LARGE_ROWS = 50_000
LARGE = f"SELECT n FROM generate_series(1, {LARGE_ROWS}) n ORDER BY n"
ENDLESS = "SELECT sum(n) FROM generate_series(1, 1000000000000000) n"


def await_running(sql):
    """Returns once another session is running `sql`, with that session's id."""
    with psycopg.connect(autocommit=True) as watcher:
        for _ in range(3000):
            find = "SELECT pid FROM pg_stat_activity WHERE state = 'active' AND strpos(query, %s) > 0"
            if found := watcher.execute(find, [sql]).fetchone():
                return found[0]
            watcher.execute("SELECT pg_sleep(0.01)")
    raise TimeoutError(sql)


@pytest.fixture
def connection():
    with psycopg.connect(autocommit=True) as connection:
        yield connection


@pytest.fixture
def shop(connection):
    """A schema with a table and a view of the server's own."""
    connection.execute("""
        CREATE SCHEMA shop;
        CREATE TABLE shop."Items" (
            id int NOT NULL, name varchar(20) DEFAULT 'none', price numeric(10, 2) CHECK (price > 0), tags text[]
        );
        COMMENT ON TABLE shop."Items" IS 'For sale';
        COMMENT ON COLUMN shop."Items".price IS 'In euros';
        CREATE VIEW shop.dear AS SELECT id FROM shop."Items" WHERE price > 100
    """)
    yield
    connection.execute("DROP SCHEMA shop CASCADE")
