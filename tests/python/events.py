"""A small stream for tests of streaming queries."""

import itertools
import json
import os
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import functions as F


class Events:
    """A folder of Parquet files with a key and an event time, given in seconds."""

    def __init__(self, folder):
        self.folder, self.checkpoint = folder / "events", folder / "checkpoint"
        self.folder.mkdir()
        self._numbers = itertools.count()

    def add(self, *rows):
        number, staged = next(self._numbers), self.folder.parent / "staged"
        times = [datetime.fromtimestamp(second, UTC) for _, second in rows]
        pq.write_table(pa.table({"k": [key for key, _ in rows], "t": times}), staged)
        os.utime(staged, (1_700_000_000 + number,) * 2)
        staged.rename(self.folder / f"{number}.parquet")

    def stream(self, spark, **options):
        return spark.readStream.schema("k string, t timestamp").options(**options).parquet(str(self.folder))

    def counts(self, spark, **options):
        stream = self.stream(spark, **options).withWatermark("t", "5 seconds")
        return stream.groupBy(F.window("t", "10 seconds"), "k").count()

    def writer(self, frame, mode="update"):
        return frame.writeStream.format("noop").outputMode(mode).option("checkpointLocation", str(self.checkpoint))

    def run(self, frame, mode="update"):
        query = self.writer(frame, mode).trigger(availableNow=True).start()
        query.awaitTermination()
        return query


def batches(query):
    return [json.loads(report.json) for report in query.recentProgress if "addBatch" in report.durationMs]
