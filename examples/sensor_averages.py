"""Averages sensor readings over ten-minute windows of event time, into a Delta table.

This is stock PySpark, as written for spark-submit:

    headrace run examples/sensor_averages.py [FOLDER]

It feeds itself three batches of readings. FOLDER, which must be new or empty, keeps the input, the checkpoint and
the table; without it they go to a temporary folder.
"""

import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

SCHEMA = "eventTimestamp timestamp, sensor string, temperature double, pressure double"


def at(hour, minute):
    return datetime(2025, 3, 1, hour, minute, tzinfo=UTC)


ARRIVALS = [
    [
        (at(12, 1), "boiler", 70.0, 2.0),
        (at(12, 4), "boiler", 72.0, 2.5),
        (at(12, 6), "turbine", 40.0, 8.0),
        (at(12, 13), "boiler", 75.0, 2.5),
    ],
    [
        (at(12, 15), "turbine", 42.0, 8.5),
        # Late, but within the watermark: it counts in the window of 12:00, whose average rises from 71 to 74.
        (at(12, 8), "boiler", 80.0, 3.0),
    ],
    # This moves the watermark to 12:21, which closes the first two windows. Its own stays open.
    [(at(12, 31), "boiler", 71.0, 2.0)],
]


def run(spark, folder):
    readings, table = folder / "readings", str(folder / "averages")
    readings.mkdir(parents=True)

    query = (
        spark.readStream.schema(SCHEMA)
        .parquet(str(readings))
        .withWatermark("eventTimestamp", "10 minutes")
        .groupBy(F.window("eventTimestamp", "10 minutes"), "sensor")
        .agg(
            F.avg("temperature").alias("temperature"),
            F.avg("pressure").alias("pressure"),
            F.count("*").alias("readings"),
        )
        .writeStream.format("delta")
        .outputMode("append")
        .option("checkpointLocation", str(folder / "checkpoint"))
        .start(table)
    )
    for rows in ARRIVALS:
        spark.createDataFrame(rows, SCHEMA).coalesce(1).write.mode("append").parquet(str(readings))
        query.processAllAvailable()
    query.stop()

    spark.read.format("delta").load(table).orderBy("window.start", "sensor").show(truncate=False)


def main():
    spark = (
        SparkSession.builder.master("local[*]")
        .appName("sensor-averages")
        .config("spark.jars.packages", "io.delta:delta-spark_4.1_2.13:4.1.0")
        .config("spark.sql.extensions", "io.delta.sql.DeltaSparkSessionExtension")
        .config("spark.sql.catalog.spark_catalog", "org.apache.spark.sql.delta.catalog.DeltaCatalog")
        .config("spark.sql.session.timeZone", "UTC")
        .getOrCreate()
    )
    spark.sparkContext.setLogLevel("WARN")
    with tempfile.TemporaryDirectory() as scratch:
        run(spark, Path(sys.argv[1] if len(sys.argv) > 1 else scratch).resolve())
    spark.stop()


if __name__ == "__main__":
    main()
