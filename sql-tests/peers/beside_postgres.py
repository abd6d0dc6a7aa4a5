"""Times the protocol beside PostgreSQL's: beside_postgres.py ORIBI_URL POSTGRES_URL

Oribi must serve a TPC-H lake. Its lineitem is copied into PostgreSQL on the first run.
"""

import os
import socket
import struct
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial

import psycopg2

ROUNDS = 3
READY_FOR_QUERY = b"Z\0\0\0\5I"


def psql(url: str, script: str) -> str:
    command = ["psql", "--no-psqlrc", "-At", "--set=ON_ERROR_STOP=1", url]
    return subprocess.run(command, input=script, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()


def copy_lineitem(oribi: str, postgres: str) -> None:
    if psql(postgres, "SELECT to_regclass('lineitem')"):
        return
    columns = psql(
        oribi,
        "SELECT string_agg(attname || ' ' || format_type(atttypid, atttypmod), ', ' ORDER BY attnum)"
        " FROM pg_attribute WHERE attrelid = 'lineitem'::regclass",
    )
    with subprocess.Popen(["psql", "-Xc", "COPY lineitem TO STDOUT", oribi], stdout=subprocess.PIPE) as source:
        load = ["-c", f"CREATE UNLOGGED TABLE lineitem ({columns})", "-c", "COPY lineitem FROM STDIN FREEZE"]
        subprocess.run(["psql", "-Xq1", *load, postgres], stdin=source.stdout, check=True)


def drained(sql: str, repeats: int, url: str) -> float:
    """Seconds for each run of `sql` by a client that reads the reply and throws it away."""
    connection = psycopg2.connect(url, sslmode="disable")
    request = b"Q" + struct.pack("!i", len(sql) + 5) + sql.encode() + b"\0"
    buffer = bytearray(1 << 20)
    with socket.socket(fileno=os.dup(connection.fileno())) as wire:
        wire.setblocking(True)
        start = time.perf_counter()
        for _ in range(repeats):
            wire.sendall(request)
            tail = b""
            while not tail.endswith(READY_FOR_QUERY):
                count = wire.recv_into(buffer)
                tail = tail[-256:] + buffer[max(0, count - 256) : count]
                if count == 0 or b"SERROR\0" in tail:
                    sys.exit(f"{sql} failed: {tail!r}")
        elapsed = time.perf_counter() - start
    connection.close()
    return elapsed / repeats


def described(repeats: int, url: str) -> float:
    start = time.perf_counter()
    psql(url, "\\d lineitem\n" * repeats)
    return (time.perf_counter() - start) / repeats


def main(oribi: str, postgres: str) -> None:
    copy_lineitem(oribi, postgres)
    os.environ["PGSSLMODE"] = "disable"
    measures: dict[str, Callable[[str], float]] = {
        "SELECT 1": partial(drained, "SELECT 1", 5000),
        "\\d lineitem": partial(described, 100),
        "SELECT * FROM lineitem": partial(drained, "SELECT * FROM lineitem", 1),
    }
    print(f"{'best of ' + str(ROUNDS):24}{'Oribi':>14}{'PostgreSQL':>14}{'ratio':>8}")
    for name, measure in measures.items():
        ours, theirs = (min(measure(url) for _ in range(ROUNDS)) * 1000 for url in (oribi, postgres))
        print(f"{name:24}{ours:11.3f} ms{theirs:11.3f} ms{ours / theirs:8.2f}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
