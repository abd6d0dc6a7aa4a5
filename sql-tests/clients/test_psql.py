import signal
import subprocess

import pytest
from conftest import ENDLESS, LARGE, LARGE_ROWS, NATION, TABLES, TYPES, await_running

PSQL = ["psql", "--no-psqlrc", "--no-align", "--set=ON_ERROR_STOP=1"]


def psql(script, *options):
    done = subprocess.run([*PSQL, *options], input=script, capture_output=True, encoding="utf-8", timeout=60)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_lists_tables_and_columns():
    assert psql(r"\dt", "-t") == [f"public|{table}|table|oribi" for table in TABLES]
    assert [line.split("|")[0] for line in psql(r"\d nation", "-t")] == NATION


def test_describes_created_objects(shop):
    table = psql(r'\d+ shop."Items"')
    assert "id|integer||not null||plain|||" in table
    assert any(line.startswith("name|character varying(20)|||'none'") for line in table)
    assert "price|numeric(10,2)||||main|||In euros" in table
    assert any(line.startswith('    "Items_price_check" CHECK (price > 0') for line in table)
    assert psql(r"\dt+ shop.*", "-t")[0].endswith("|For sale")
    assert psql(r"\dv shop.*", "-t") == ["shop|dear|view|oribi"]
    assert "price > 100" in " ".join(psql(r"\sv shop.dear"))
    assert "shop|oribi" in psql(r"\dn", "-t")


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (r"\l+", "oribi|oribi|UTF8|C|"),
        (r"\du+", "oribi|Superuser"),
        (r"\df+ lpad", "pg_catalog|lpad|text|text, integer"),
        (r"\daS sum", "pg_catalog|sum|bigint|integer"),
        (r"\doS ||", "pg_catalog||||text|text|text"),
        (r"\dT+ int4", "pg_catalog|integer|int4|4"),
        (r"\dC int2", "smallint|integer|"),
        (r"\dOS", "pg_catalog|POSIX|"),
        (r"\dp nation", "public|nation|table|"),
        (r"\dA+", "heap|Table"),
        (r"\db+", "pg_default|oribi"),
        (r"\dconfig+ statement_t*", "statement_timeout|0|integer|user"),
        (r"\d pg_class", "relname|name||not null"),
    ],
)
def test_lists(command, expected):
    assert any(line.startswith(expected) for line in psql(command, "-t"))


def test_lists_nothing_of_what_there_is_none_of():
    kinds = "i s m E x D c dp es et eu ew F Fd Fp Ft P Rp Rs X y l Ac Af"
    assert psql("\n".join(rf"\d{kind}" for kind in kinds.split()), "-t", "-q") == []


def test_round_trips_every_type():
    script = "".join(f"SELECT $${text}$${'::' + name};\n" for name, text in TYPES)
    assert psql(script, "-t") == [text for _, text in TYPES]


def test_pages():
    assert psql(LARGE, "-t", "--set=FETCH_COUNT=999") == [str(n + 1) for n in range(LARGE_ROWS)]


def test_copies_out_and_in(tmp_path):
    file = tmp_path / "nation.csv"
    script = rf"""
        \copy (SELECT * FROM nation) TO '{file}' csv header
        CREATE TEMPORARY TABLE back AS SELECT * FROM nation WHERE false;
        \copy back FROM '{file}' csv header
        SELECT count(*) FROM (TABLE back INTERSECT TABLE nation) same;
    """
    assert psql(script, "-t") == ["COPY 25", "SELECT 0", "COPY 25", "25"]


def test_rolls_back_only_the_failed_statement():
    script = "BEGIN; SET application_name = kept; SELECT 1 / 0; COMMIT; SHOW application_name;"
    assert psql(script, "-tq", "--set=ON_ERROR_ROLLBACK=on", "--set=ON_ERROR_STOP=0") == ["kept"]


def test_control_c_cancels():
    process = subprocess.Popen([*PSQL, "-c", ENDLESS], stderr=subprocess.PIPE, text=True)
    await_running(ENDLESS)
    process.send_signal(signal.SIGINT)
    assert "canceling statement due to user request" in process.communicate(timeout=60)[1]
