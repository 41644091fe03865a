"""Delta tables as delta-rs, or a text editor, sees them."""

import json

import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder, write_deltalake


def append(table, columns, **options):
    write_deltalake(table, pa.table(columns), mode="append", **options)


def peer_rows(table):
    # Unlike to_pyarrow_table(), a query leaves no threads behind that can abort Python at exit.
    result = QueryBuilder().register("t", DeltaTable(table)).execute("SELECT * FROM t").read_all()
    return sorted((tuple(row.values()) for row in pa.table(result).to_pylist()), key=repr)


def commit_file(table, version):
    return table / "_delta_log" / f"{version:020}.json"


def actions(table, version, kind):
    lines = map(json.loads, commit_file(table, version).read_text().splitlines())
    return [line[kind] for line in lines if kind in line]


def commit(table, version, *lines):
    commit_file(table, version).write_text("\n".join(map(json.dumps, lines)))
