"""Drivers for other languages. Each has a program that does the same four things and prints what it saw."""

import os
import subprocess
import sys

import pytest
from conftest import ENDLESS, HERE, LARGE, LARGE_ROWS, LIST_TABLES, NATION, TABLES, TYPES

PROGRAMS = {
    "pgjdbc": [
        "java",
        "-XX:TieredStopAtLevel=1",
        "-Duser.timezone=UTC",
        "-cp",
        "/usr/share/java/postgresql.jar",
        "Jdbc.java",
    ],
    "lib_pq": ["go", "run", "pq.go"],
    "node_postgres": ["node", "pg.cjs"],
}


@pytest.mark.parametrize("driver", PROGRAMS)
def test_lists_round_trips_pages_and_cancels(driver):
    environment = {
        "GO111MODULE": "off",
        "GOPATH": "/usr/share/gocode",
        "NODE_PATH": f"{sys.prefix}/node/node_modules",
        "LC_ALL": "C.UTF-8",
    }
    done = subprocess.run(
        [*PROGRAMS[driver], HERE / "types.tsv", LIST_TABLES, LARGE, ENDLESS],
        cwd=HERE / "programs",
        env=os.environ | environment,
        capture_output=True,
        encoding="utf-8",
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines() == [
        *TABLES,
        *NATION,
        *(text for _, text in TYPES),
        f"{LARGE_ROWS} rows, which add up to {sum(range(LARGE_ROWS + 1))}",
        "cancelled with 57014",
        "still answers",
    ]
