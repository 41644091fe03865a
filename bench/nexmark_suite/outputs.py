"""Reduces a query's output to a digest that is the same whichever engine wrote it, and in whatever order."""

from dataclasses import dataclass
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds

from bench.nexmark_suite.queries import Query


@dataclass(frozen=True)
class Digest:
    columns: tuple[str, ...]
    rows: int
    sum_of_row_hashes: int


def written(folder: Path) -> ds.Dataset:
    """The committed Parquet files of a sink."""
    return ds.dataset(folder, partitioning="hive")


def _comparable(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Engines give the same instant in different units and zones."""
    if pa.types.is_timestamp(column.type):
        return column.cast(pa.timestamp("us", column.type.tz)).cast(pa.int64())
    return column


def digest(query: Query, emitted: pa.Table) -> Digest:
    """Of the final rows. Those of one `update_key` must be in the order in which they were emitted."""
    output = pa.table({name: _comparable(emitted[name]) for name in emitted.column_names})
    if query.update_key:
        positions = output.select(query.update_key).append_column("position", pa.array(np.arange(len(output))))
        output = output.take(positions.group_by(query.update_key).aggregate([("position", "max")])["position_max"])
    with duckdb.connect() as database:
        database.register("output", output)
        compared = database.sql(query.compared)
        columns = tuple(sorted(compared.columns))
        texts = ", ".join(f'"{column}"::VARCHAR' for column in columns)
        [(rows, hashes)] = compared.aggregate(f"count(*), sum(hash(to_json([{texts}])))").fetchall()
    return Digest(columns, rows, hashes or 0)
