"""Prints the 99 TPC-DS queries as a JSON list. They belong to the TPC, so they are read from DuckDB's extension."""

import json
import sys
from pathlib import Path

# The extension is packaged for an older DuckDB than the benchmark's peer, so `./x setup` installs that pair apart.
PACKAGES = Path(sys.prefix) / "tpcds"
sys.path.insert(0, str(PACKAGES))

import duckdb  # noqa: E402

connection = duckdb.connect(config={"autoinstall_known_extensions": False})
connection.load_extension(str(next(PACKAGES.rglob("tpcds.duckdb_extension"))))
rows = connection.execute("SELECT query FROM tpcds_queries() ORDER BY query_nr").fetchall()
json.dump([query for (query,) in rows], sys.stdout)
