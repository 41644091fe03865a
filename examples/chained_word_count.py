"""Counts each word over ten-minute windows, then sums those counts up by the hour, in one query.

This is stock PySpark, as written for spark-submit:

    headrace run examples/chained_word_count.py [FOLDER]

It feeds itself three batches of text. FOLDER, which must be new or empty, keeps the input, the checkpoint and the
result; without it they go to a temporary folder.
"""

import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

SCHEMA = "timestamp timestamp, line string"


def at(hour: int, minute: int) -> datetime:
    return datetime(2025, 3, 1, hour, minute, tzinfo=UTC)


ARRIVALS = [
    [(at(12, 2), "cat dog"), (at(12, 3), "dog dog"), (at(12, 14), "owl cat")],
    # The line of 12:07 is late, but within the watermark, so it counts.
    [(at(12, 7), "dog"), (at(12, 41), "dog owl")],
    # The window of 12:00 has closed, so its owl is dropped. The other line moves the watermark past the hour.
    [(at(12, 5), "owl"), (at(13, 15), "cat")],
]


def run(spark: SparkSession, folder: Path) -> None:
    lines, result = folder / "lines", str(folder / "hourly")
    lines.mkdir(parents=True)

    words = (
        spark.readStream.schema(SCHEMA)
        .parquet(str(lines))
        .select("timestamp", F.explode(F.split("line", " ")).alias("word"))
        .withWatermark("timestamp", "10 minutes")
    )
    counts = words.groupBy(F.window("timestamp", "10 minutes"), "word").count()
    hourly = counts.groupBy(F.window(F.window_time("window"), "1 hour"), "word").agg(
        F.sum("count").alias("total"), F.max("count").alias("peak")
    )

    query = hourly.writeStream.format("parquet").option("checkpointLocation", str(folder / "checkpoint")).start(result)
    for rows in ARRIVALS:
        spark.createDataFrame(rows, SCHEMA).coalesce(1).write.mode("append").parquet(str(lines))
        query.processAllAvailable()
    query.stop()

    spark.read.parquet(result).orderBy("window.start", "word").show(truncate=False)


def main() -> None:
    spark = SparkSession.builder.appName("chained-word-count").config("spark.sql.session.timeZone", "UTC").getOrCreate()
    spark.sparkContext.setLogLevel("WARN")
    with tempfile.TemporaryDirectory() as scratch:
        run(spark, Path(sys.argv[1] if len(sys.argv) > 1 else scratch).resolve())
    spark.stop()


if __name__ == "__main__":
    main()
