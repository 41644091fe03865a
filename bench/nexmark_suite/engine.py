"""What the benchmark asks of an engine."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import pyarrow as pa

from bench.nexmark_suite.queries import Query

# Spark and Headrace take every core that the process may use.
PARALLELISM = len(os.sched_getaffinity(0))
HEAP = "12g"
# The collector with the highest throughput. Nothing here measures pauses.
JVM_OPTIONS = ("-XX:+UseParallelGC", f"-Xms{HEAP}")


class QueryFailedError(Exception):
    """The engine refused a query or failed in it, and can still run others."""


@dataclass(frozen=True)
class Timing:
    #: From the query's text to the end of its job.
    seconds: float
    emitted_rows: int


class Engine(Protocol):
    """Each call runs a query over all the input in `data`, with checkpoints, and keeps its files in `scratch`."""

    def output(self, query: Query, data: Path, scratch: Path) -> pa.Table:
        """Every row emitted, with the updates of a key in order."""

    def time(self, query: Query, data: Path, scratch: Path) -> Timing:
        """The rows are counted and discarded, unless the query is one that writes files."""
