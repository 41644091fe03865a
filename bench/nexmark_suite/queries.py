"""The tables that Nexmark's queries read, and what an engine must know of each query besides its text."""

import re
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.dataset as ds


@dataclass(frozen=True)
class Table:
    folder: str
    #: The column of event time, and its watermark's delay in seconds, which is long enough for no row to be late.
    watermark: tuple[str, int] | None = None
    is_stream: bool = True

    def columns(self, data: Path, timestamp_type: str) -> str:
        """As SQL declares them."""
        types = {pa.int64(): "BIGINT", pa.string(): "STRING", pa.timestamp("us", "UTC"): timestamp_type}
        return ", ".join(f"`{field.name}` {types[field.type]}" for field in ds.dataset(data / self.folder).schema)


# Only the queries that need a watermark pay for one.
TABLES = {
    "person": Table("person"),
    "auction": Table("auction"),
    "bid": Table("bid"),
    "timed_person": Table("person", ("ts", 4)),
    "timed_auction": Table("auction", ("ts", 4)),
    "timed_bid": Table("bid", ("ts", 4)),
    "expiring_auction": Table("auction", ("expires", 4)),
    "side_input": Table("side_input", is_stream=False),
}


@dataclass(frozen=True)
class Query:
    name: str
    title: str
    #: The columns by which a later row replaces an earlier one. Without any, the query only appends.
    update_key: tuple[str, ...] = ()
    #: A query with these writes partitioned files even when it is timed.
    partition_by: tuple[str, ...] = ()
    #: What the engines must agree on, as DuckDB's SQL over the final rows.
    compared: str = "SELECT * FROM output"


QUERIES = {
    query.name: query
    for query in (
        Query("q0", "pass-through"),
        Query("q1", "currency conversion"),
        Query("q2", "selection"),
        Query("q3", "local sellers"),
        Query("q4", "price by category"),
        Query("q5", "hot items"),
        Query("q6", "price by seller"),
        Query("q7", "highest bid"),
        Query("q8", "new sellers"),
        Query("q9", "winning bids"),
        Query("q10", "log to files", partition_by=("bid_day", "bid_minute")),
        Query("q11", "sessions"),
        Query(
            "q12",
            "processing time",
            update_key=("bidder", "period_start"),
            compared="SELECT bidder, sum(bids) AS bids FROM output GROUP BY bidder",
        ),
        Query("q13", "side input"),
        Query("q14", "calculation"),
        Query("q15", "daily statistics", update_key=("bid_day",)),
        Query("q16", "channel statistics", update_key=("channel", "bid_day")),
        Query("q17", "auction statistics", update_key=("auction", "bid_day")),
        Query("q18", "last bid", update_key=("bidder", "auction")),
        Query("q19", "top ten bids", update_key=("auction", "place")),
        Query("q20", "bids with auctions"),
        Query("q21", "channel ids"),
        Query("q22", "URL folders"),
    )
}


def statements(dialect: str) -> dict[str, str]:
    """The views and queries of `common.sql` and of the dialect's file, by the name in the `-- name:` line of each."""
    found: dict[str, str] = {}
    for file in ("common.sql", f"{dialect}.sql"):
        parts = re.split(r"^-- name: (\w+)\n", Path(__file__).with_name(file).read_text(), flags=re.MULTILINE)
        found |= zip(parts[1::2], map(str.strip, parts[2::2]), strict=True)
    return found


def views(dialect: str) -> list[str]:
    """The statements that define what several queries share."""
    return [
        f"CREATE TEMPORARY VIEW {name} AS {sql}" for name, sql in statements(dialect).items() if name not in QUERIES
    ]
