from concurrent.futures import ThreadPoolExecutor

import pandas
import pytest
import sqlalchemy
from conftest import ENDLESS, LARGE, LARGE_ROWS, NATION, TABLES, TYPES, await_running


@pytest.fixture(params=["psycopg2", "psycopg"])
def engine(request):
    engine = sqlalchemy.create_engine(f"postgresql+{request.param}://")
    yield engine
    engine.dispose()


def test_reflects(engine, shop):
    metadata = sqlalchemy.MetaData()
    metadata.reflect(engine)
    assert sorted(metadata.tables) == TABLES
    assert metadata.tables["nation"].columns.keys() == NATION

    inspector = sqlalchemy.inspect(engine)
    assert inspector.get_schema_names() == ["information_schema", "public", "shop"]
    assert inspector.get_view_names("shop") == ["dear"]
    assert "price > " in inspector.get_view_definition("dear", "shop")
    assert inspector.get_table_comment("Items", "shop") == {"text": "For sale"}
    assert [check["name"] for check in inspector.get_check_constraints("Items", "shop")] == ["Items_price_check"]
    columns = inspector.get_columns("Items", "shop")
    assert [(c["name"], c["type"].compile(engine.dialect), c["nullable"], c["comment"]) for c in columns] == [
        ("id", "INTEGER", False, None),
        ("name", "VARCHAR(20)", True, None),
        ("price", "NUMERIC(10, 2)", True, "In euros"),
        ("tags", "TEXT[]", True, None),
    ]


def test_round_trips_every_type(engine):
    with engine.connect() as connection:
        columns = ", ".join(f"$${text}$$::{name} AS c{index}" for index, (name, text) in enumerate(TYPES))
        connection.exec_driver_sql(f"CREATE TEMPORARY TABLE every AS SELECT {columns}")
        table = sqlalchemy.Table("every", sqlalchemy.MetaData(), autoload_with=connection)
        row = connection.execute(table.select()).one()
        connection.execute(table.insert(), row._asdict())
        assert connection.execute(table.select()).all() == [row, row]


def test_pandas_writes_and_reads(engine, shop):
    days = pandas.date_range("2024-02-28", periods=3, unit="us")
    frame = pandas.DataFrame({"n": [1, 2, 3], "x": [0.5, None, 2.0], "Say so": ["a", "b", None], "at": days})
    for _ in range(2):
        frame.to_sql("frame", engine, schema="shop", index=False, if_exists="replace")
    back = pandas.read_sql_table("frame", engine, schema="shop").sort_values("n", ignore_index=True)
    pandas.testing.assert_frame_equal(back, frame, check_dtype=False)


def test_pandas_pages(engine):
    with engine.connect().execution_options(stream_results=True) as connection:
        chunks = list(pandas.read_sql(LARGE, connection, chunksize=10_000))
    assert len(chunks) == 5
    assert pandas.concat(chunks).n.tolist() == list(range(1, LARGE_ROWS + 1))


def test_cancels_as_superset_does(engine, connection):
    with ThreadPoolExecutor() as pool, engine.connect() as victim:
        running = pool.submit(victim.exec_driver_sql, ENDLESS)
        stop = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE pid = %s"
        assert connection.execute(stop, [await_running(ENDLESS)]).fetchall() == [(True,)]
        assert running.exception().connection_invalidated
