"""Jobs that real Spark begins and Headrace finishes.

Running this file with an archive's name makes a sample with the installed PySpark, which needs Java. For each of RUNS
the sample has Spark's checkpoint and output before the last of ARRIVALS, and the rows that Spark ended with.
"""

import json
import os
import shutil
import sys
import tarfile
import tempfile
import time
from pathlib import Path

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

ARRIVALS = [
    [("a", 101, 1), ("b", 104, 2), (None, 105, None), ("é", 20, -7), ("a", 102, 3)],
    [("a", 108, 4), ("b", 104, 2), ("b", 150, 5)],
    [("a", 112, 8), ("c", 113, 16), ("a", 101, 1), ("d", 140, None)],
    [("a", 110, 32), ("b", 104, 2), ("c", 115, 64), ("late", 30, 0), ("d", 145, 9), ("z", 900, 0)],
]
# No result depends on the order of rows.
AGGREGATES = [
    "count(*), count(v), count_if(v > 2), sum(v), try_sum(v), sum(v / 2), avg(v), min(v), max(k), max(t)",
    "sum(CAST(v AS DECIMAL(6,2))), sum(CAST(v AS DECIMAL(9,2))), sum(CAST(-v AS DECIMAL(30,3)))",
    "avg(CAST(v AS DECIMAL(6,2))), avg(CAST(v AS DECIMAL(20,2)))",
    "CAST(sum(make_dt_interval(v)) AS STRING), CAST(avg(make_ym_interval(v)) AS STRING)",
    "max_by(t, v), min_by(array(v), t), first(k), last(k, true), any_value(k)",
    "bool_and(v < 9), bool_or(v = 3), bit_and(v), bit_or(v), bit_xor(v), sum(v) FILTER (WHERE v > 2)",
    "stddev(v), var_pop(v), skewness(v), kurtosis(v), covar_samp(v, v * v), corr(v, v * v)",
    "regr_count(v, v), regr_avgx(v, v * v), regr_avgy(v, v * v), regr_sxx(v, v * v), regr_syy(v, v * v)",
    "regr_sxy(v, v * v), regr_slope(v, v * v), regr_intercept(v, v * v), regr_r2(v, v * v)",
    "sort_array(collect_list(v)), sort_array(collect_set(struct(k, v))), sort_array(collect_set(binary(k))), mode(k)",
    "median(v), percentile(CAST(v AS DOUBLE), 0.3), percentile(CAST(v AS DECIMAL(9,2)), 0.7), median(bigint(v))",
    "percentile_approx(v, 0.5), approx_count_distinct(v), approx_count_distinct(k, 0.2)",
]
TYPES = [
    "v > 2 AS flag",
    "tinyint(v) AS tiny",
    "smallint(v) AS small",
    "float(v / 4) AS single",
    "CAST(-v AS DECIMAL(12,1)) AS narrow",
    "CAST(-v * 1e20 AS DECIMAL(38,4)) AS wide",
    "binary(k) AS bytes",
    "date(t) AS day",
    "CAST(t AS TIMESTAMP_NTZ) AS local",
    "array(array(smallint(v), NULL), NULL) AS nested",
    "array(named_struct('k', k, 'd', CAST(v AS DECIMAL(25,2)))) AS records",
    "map('v', v, 'none', NULL) AS `entries 😀`",
]


def marked(events):
    return events.withWatermark("t", "1 minute")


def by_minute(events):
    return marked(events).groupBy("k", F.window("t", "1 minute"))


def aggregates(events):
    columns = [F.expr(f"struct({calls})").alias(f"list{index}") for index, calls in enumerate(AGGREGATES)]
    return by_minute(events).agg(*columns)


def totals(events):
    return by_minute(events).agg(F.sum("v").alias("plain"), F.sum(F.col("v") * 100).alias("scaled"))


def reordered(events):
    """Spark merges the projection into the aggregation, and so stores the second sum first."""
    return totals(events).select("scaled", "k", "plain")


def reused(events):
    """It does not merge this one, which would compute a sum twice."""
    return totals(events).select("scaled", "k", "plain", (F.col("plain") + 1).alias("more"))


def sessions(events):
    grouped = marked(events).groupBy(F.session_window("t", "5 seconds"), "k")
    return grouped.agg(F.sum("v").alias("total"), F.sort_array(F.collect_list("v")).alias("every"))


def dedup(events):
    return marked(events).dropDuplicates(["v", "t", "k"])


def dedup_and_limit(events):
    return marked(events).dropDuplicatesWithinWatermark(["k", "v"]).select("k", "v").limit(20)


def join(events):
    later = events.toDF("j", "u", "w").withWatermark("u", "1 minute")
    pairs = F.expr("k = j AND u > t AND u < t + INTERVAL 20 SECONDS")
    return marked(events).selectExpr("*", *TYPES).join(later, pairs, "leftOuter")


def derived_keys(events):
    """Spark stores the tag, but neither the literal nor the second k, and never computes the count."""
    tagged = marked(events.withColumn("tag", F.lit("x")))
    grouped = tagged.groupBy(
        "tag", "k", F.lit(7.5).alias("fixed"), F.col("k").alias("again"), F.window("t", "1 minute")
    )
    return grouped.agg(F.count("v").alias("unread"), F.sum("v").alias("total")).drop("unread")


def union(events):
    return events.union(events.where("v > 2"))


def histogram(events):
    return by_minute(events).agg(F.expr("histogram_numeric(v, 2)").alias("bins"))


STORE = "spark.sql.streaming.stateStore."
ROCKSDB = {STORE + "providerClass": "org.apache.spark.sql.execution.streaming.state.RocksDBStateStoreProvider"}
CHANGELOGS = {**ROCKSDB, STORE + "rocksdb.changelogCheckpointing.enabled": "true"}
UNIQUE_IDS = {STORE + "checkpointFormatVersion": "2"}
# By name: the job, and Spark's settings.
RUNS = {
    "aggregates": (aggregates, {}),
    "sessions": (sessions, ROCKSDB),
    "dedup": (dedup, CHANGELOGS),
    "dedup_and_limit": (dedup_and_limit, {STORE + "compression.codec": "zstd"}),
    "join": (join, {STORE + "compression.codec": "snappy"}),
    "reordered": (reordered, {STORE + "compression.codec": "lzf"}),
}
RUNS_OF_SPARK_4 = {
    "reused": (reused, {"spark.sql.streaming.aggregation.stateFormatVersion": "1"}),
    "derived_keys": (derived_keys, {}),
    "union": (union, {}),
    "join_with_ids": (join, CHANGELOGS | UNIQUE_IDS),
    "join_in_one_store": (join, CHANGELOGS | {"spark.sql.streaming.join.stateFormatVersion": "3"}),
    "totals_with_ids": (totals, ROCKSDB | UNIQUE_IDS),
    "histogram": (histogram, {}),
}
RUNS_BY_VERSION = {
    "3.5": RUNS,
    "4.0": RUNS | {"join_with_ids": RUNS_OF_SPARK_4["join_with_ids"]},
    "4.1": RUNS | RUNS_OF_SPARK_4,
}


def arrive(folder, step):
    path = folder / "in put" / f"{step}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    staged = path.with_name(".staged")
    staged.write_text("".join(json.dumps(dict(zip("ktv", row, strict=True))) + "\n" for row in ARRIVALS[step]))
    os.utime(staged, (1_700_000_000 + step,) * 2)
    staged.rename(path)


def writer(spark, job, folder, checkpoint, **options):
    events = spark.readStream.schema("k string, t long, v int").options(**options).json(str(folder / "in put"))
    stream = job(events.withColumn("t", F.timestamp_seconds("t"))).writeStream
    return stream.format("parquet").options(path=str(folder / "out"), checkpointLocation=str(folder / checkpoint))


def result(spark, folder):
    """The output's rows as JSON text, which is the same in every client."""
    rows = spark.read.parquet(str(folder / "out")).select(F.to_json(F.struct("*"))).collect()
    return sorted(text for (text,) in rows)


def await_snapshots(checkpoint):
    """Spark writes them in the background."""
    while not all(
        any(store.glob("*.snapshot")) or any(store.glob("*.zip"))
        for store in {file.parent for kind in ("delta", "changelog") for file in checkpoint.rglob(f"*.{kind}")}
    ):
        time.sleep(0.1)


def record(spark, job, folder, sample):
    for steps, deltas_for_snapshot in (([0, 1], 1), ([2], 100), ([3], 100)):
        if steps == [3]:
            # Hadoop's hidden checksums would no longer match once a test has moved the paths in the logs.
            shutil.copytree(folder, sample, ignore=shutil.ignore_patterns(".*"))
        spark.conf.set(STORE + "minDeltasForSnapshot", deltas_for_snapshot)
        query = None
        for step in steps:
            arrive(folder, step)
            query = query or writer(spark, job, folder, "spark").start()
            query.processAllAvailable()
        await_snapshots(folder / "spark")
        query.stop()
    (sample / "recorded.json").write_text(json.dumps({"folder": str(folder), "rows": result(spark, folder)}))


def make_sample(archive):
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    settings = {"spark.ui.enabled": "false", "spark.sql.shuffle.partitions": "2", "spark.sql.session.timeZone": "UTC"}
    settings |= {STORE + "maintenanceInterval": "500ms", "spark.sql.ansi.enabled": "false"}
    spark = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(archive, "w:xz") as tar:
        for name, (job, conf) in RUNS_BY_VERSION[spark.version[:3]].items():
            for key, value in conf.items():
                spark.conf.set(key, value)
            record(spark, job, Path(scratch, name), Path(scratch, "sample", name))
            tar.add(Path(scratch, "sample", name), name)
            for key in conf:
                spark.conf.unset(key)


if __name__ == "__main__":
    make_sample(sys.argv[1])
