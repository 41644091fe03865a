"""Runs 10,000 batches, and checks that the checkpoint's size and number of files level off."""

import sys
import tempfile
import time
from pathlib import Path

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from tools.servers import headrace_server

BATCHES, ROWS_PER_BATCH, STAGES = 10_000, 10, 5
MOST_FILES, MOST_BYTES = 1000, 2_000_000


def run_until(spark, checkpoint, batch):
    stream = spark.readStream.format("rate-micro-batch").option("rowsPerBatch", ROWS_PER_BATCH).load()
    counts = stream.groupBy(F.col("value") % 100).count()
    query = counts.writeStream.format("noop").outputMode("update").option("checkpointLocation", checkpoint).start()
    while query.isActive and (query.lastProgress is None or query.lastProgress.batchId < batch):
        time.sleep(0.1)
    query.stop()
    query.awaitTermination()
    return query.lastProgress.batchId + 1


def main():
    passed = True
    with headrace_server() as server, tempfile.TemporaryDirectory() as checkpoint:
        spark = SparkSession.builder.remote(server.url).create()
        # Spark's own defaults. Setting them lifts the floors in time, which these batches would outrun.
        spark.conf.set("spark.sql.streaming.minBatchesToRetain", 100)
        spark.conf.set("spark.sql.streaming.stateStore.minDeltasForSnapshot", 10)
        for stage in range(1, STAGES + 1):
            batches = run_until(spark, checkpoint, BATCHES * stage // STAGES)
            sizes = [path.stat().st_size for path in Path(checkpoint).rglob("*") if path.is_file()]
            total = spark.read.format("statestore").load(checkpoint).agg(F.sum("value.count")).first()[0]
            held = len(sizes) < MOST_FILES and sum(sizes) < MOST_BYTES and total == batches * ROWS_PER_BATCH
            print(f"{batches:6} batches: {len(sizes)} files, {sum(sizes):,} bytes  {'ok' if held else 'FAILED'}")
            passed &= held
        spark.stop()
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
