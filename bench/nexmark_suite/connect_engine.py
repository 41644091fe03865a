"""Runs Nexmark's queries on a Spark Connect server: Headrace, or Spark itself."""

import argparse
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import pyarrow as pa
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession
from pyspark.sql.streaming.query import StreamingQuery

from bench.compare import connect
from bench.nexmark_suite.engine import HEAP, JVM_OPTIONS, PARALLELISM, Engine, QueryFailedError, Timing
from bench.nexmark_suite.outputs import written
from bench.nexmark_suite.queries import TABLES, Query, statements, views
from tools.servers import headrace_server, spark_server

SPARK_CONF = {
    "spark.driver.extraJavaOptions": " ".join(JVM_OPTIONS),
    # By default Spark sorts the input of collect_set and collect_list once it has seen 128 groups.
    "spark.sql.objectHashAggregate.sortBased.fallbackThreshold": "1000000",
}


def _declare_tables(spark: SparkSession, data: Path) -> None:
    for name, table in TABLES.items():
        reader = spark.readStream.option("maxFilesPerTrigger", 1) if table.is_stream else spark.read
        frame = reader.schema(table.columns(data, "TIMESTAMP")).parquet(str(data / table.folder))
        if table.watermark:
            column, seconds = table.watermark
            frame = frame.withWatermark(column, f"{seconds} seconds")
        frame.createTempView(name)
    for view in views("spark"):
        spark.sql(view)


class ConnectEngine:
    def __init__(self, url: str) -> None:
        self._url = url
        self._sessions: dict[Path, SparkSession] = {}
        self._texts = statements("spark")

    def output(self, query: Query, data: Path, scratch: Path) -> pa.Table:
        spark = self._session(data)
        if not query.update_key:
            self._run(spark, query, scratch, "parquet")
            return written(scratch / "output").to_table()
        # A file sink takes no updates.
        self._run(spark, query, scratch, "memory")
        updates = spark.table(query.name).toArrow()
        spark.catalog.dropTempView(query.name)
        return updates

    def time(self, query: Query, data: Path, scratch: Path) -> Timing:
        spark = self._session(data)
        started = time.perf_counter()
        stream = self._run(spark, query, scratch, "parquet" if query.partition_by else "noop")
        seconds = time.perf_counter() - started
        if query.partition_by:
            return Timing(seconds, written(scratch / "output").count_rows())
        return Timing(seconds, sum(batch.sink.numOutputRows for batch in stream.recentProgress))

    def close(self) -> None:
        for spark in self._sessions.values():
            spark.stop()

    def _session(self, data: Path) -> SparkSession:
        if data not in self._sessions:
            self._sessions[data] = connect(self._url, argparse.Namespace(partitions=PARALLELISM, state_store="heap"))
            _declare_tables(self._sessions[data], data)
        return self._sessions[data]

    def _run(self, spark: SparkSession, query: Query, scratch: Path, sink: str) -> StreamingQuery:
        try:
            stream = (
                spark.sql(self._texts[query.name])
                .writeStream.trigger(availableNow=True)
                .start(
                    path=str(scratch / "output") if sink == "parquet" else None,
                    format=sink,
                    outputMode="update" if query.update_key else "append",
                    partitionBy=list(query.partition_by) or None,
                    queryName=query.name,
                    checkpointLocation=str(scratch / "checkpoint"),
                )
            )
            stream.awaitTermination()
        except PySparkException as error:
            raise QueryFailedError(str(error)) from error
        return stream


@contextmanager
def headrace_engine() -> Iterator[Engine]:
    with headrace_server(f"--memory={HEAP}") as server, closing(ConnectEngine(server.url)) as engine:
        yield engine


@contextmanager
def spark_engine() -> Iterator[Engine]:
    with spark_server(HEAP, SPARK_CONF) as server, closing(ConnectEngine(server.url)) as engine:
        yield engine
