import asyncio
import os

import asyncpg
import pytest
from conftest import ENDLESS, LARGE, LARGE_ROWS, LIST_TABLES, NATION, TABLES, TYPES


def in_pool(test):
    """Runs an asynchronous test on a pooled connection, which the pool then resets."""

    async def run():
        async with asyncpg.create_pool(min_size=1, max_size=1, host=os.environ["PGHOST"]) as pool:
            async with pool.acquire() as connection:
                await test(connection)
                await connection.execute("SET application_name = used")
            assert await pool.fetchval("SHOW application_name") == ""

    return lambda: asyncio.run(run())


@in_pool
async def test_lists_tables_and_columns(connection):
    assert [row[0] for row in await connection.fetch(LIST_TABLES)] == TABLES
    statement = await connection.prepare("SELECT * FROM nation WHERE n_nationkey = ANY($1) AND n_name > $2 LIMIT $3")
    assert [column.name for column in statement.get_attributes()] == NATION
    assert [parameter.name for parameter in statement.get_parameters()] == ["int8[]", "text", "int8"]
    assert len(await statement.fetch([1, 2, 3], "", 2)) == 2


@in_pool
async def test_round_trips_every_type(connection):
    # The driver reads a month as thirty days, so this interval would not come back the same.
    for name, text in [*(pair for pair in TYPES if pair[0] != "interval"), ("interval", "3 days 04:05:06")]:
        value = await connection.fetchval(f"SELECT $1::text::{name}", text)
        assert await connection.fetchval(f"SELECT format('%s', $1::{name})", value) == text
    assert await connection.fetchval("SELECT (1, 'a'::text)") == (1, "a")


@in_pool
async def test_pages(connection):
    assert await connection.fetchval(LARGE) == 1
    async with connection.transaction():
        assert [row[0] async for row in connection.cursor(LARGE, prefetch=999)] == list(range(1, LARGE_ROWS + 1))


@in_pool
async def test_cancels(connection):
    with pytest.raises(asyncio.TimeoutError):
        await connection.fetch(ENDLESS, timeout=0.5)
    assert await connection.fetchval("SELECT 1") == 1
