"""Reads generated tables, for the scripts that make others from them."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq


def read(path: Path, condition: pc.Expression | None = None) -> pa.Table:
    """Drops string views, which pyarrow cannot filter, and field ids, which would repeat once tables are nested."""
    fields = [
        (field.name, pa.string() if field.type == pa.string_view() else field.type) for field in pq.read_schema(path)
    ]
    return pq.read_table(path, schema=pa.schema(fields), filters=condition, partitioning=None)
