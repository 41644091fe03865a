"""Joins a stream of ad impressions with a stream of the clicks that follow them within an hour.

This is stock PySpark, as written for spark-submit:

    headrace run examples/impressions_and_clicks.py [FOLDER]

It feeds itself three rounds of events, and resumes the query from its checkpoint for each. FOLDER, which must be new
or empty, keeps the input, the checkpoint and the result; without it they go to a temporary folder.
"""

import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

SCHEMAS = {
    "impressions": "impressionAdId string, impressionTime timestamp",
    "clicks": "clickAdId string, clickTime timestamp",
}
CLICKED_WITHIN_AN_HOUR = """
    clickAdId = impressionAdId AND clickTime >= impressionTime AND clickTime <= impressionTime + INTERVAL 1 HOUR
"""


def at(hour: int, minute: int) -> datetime:
    return datetime(2025, 3, 1, hour, minute, tzinfo=UTC)


ARRIVALS = [
    {
        "impressions": [("boots", at(12, 0)), ("hats", at(12, 5)), ("maps", at(12, 10))],
        "clicks": [("boots", at(12, 2))],
    },
    # The click on maps comes more than an hour after its impression, so it does not match.
    {
        "impressions": [("tents", at(12, 50))],
        "clicks": [("hats", at(12, 55)), ("boots", at(12, 58)), ("maps", at(13, 11))],
    },
    # The watermark reaches 13:40. No click can match maps any more, so it comes out with a null. Tents still waits.
    {"impressions": [("ropes", at(14, 0))], "clicks": [("ropes", at(14, 0))]},
]


def run(spark: SparkSession, folder: Path) -> None:
    result = str(folder / "joined")
    for name in SCHEMAS:
        (folder / name).mkdir(parents=True)

    impressions, clicks = (spark.readStream.schema(SCHEMAS[name]).parquet(str(folder / name)) for name in SCHEMAS)
    joined = impressions.withWatermark("impressionTime", "10 minutes").join(
        clicks.withWatermark("clickTime", "20 minutes"), F.expr(CLICKED_WITHIN_AN_HOUR), "leftOuter"
    )
    writer = joined.writeStream.format("parquet").option("checkpointLocation", str(folder / "checkpoint"))

    for events in ARRIVALS:
        for name, rows in events.items():
            spark.createDataFrame(rows, SCHEMAS[name]).write.mode("append").parquet(str(folder / name))
        writer.trigger(availableNow=True).start(result).awaitTermination()

    spark.read.parquet(result).orderBy("impressionTime", "clickTime").show(truncate=False)


def main() -> None:
    spark = (
        SparkSession.builder.appName("impressions-and-clicks").config("spark.sql.session.timeZone", "UTC").getOrCreate()
    )
    spark.sparkContext.setLogLevel("WARN")
    with tempfile.TemporaryDirectory() as scratch:
        run(spark, Path(sys.argv[1] if len(sys.argv) > 1 else scratch).resolve())
    spark.stop()


if __name__ == "__main__":
    main()
