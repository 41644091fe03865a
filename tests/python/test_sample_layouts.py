"""The stored state of every aggregate, key type and form of operator goes on as if this release had stored it.

Running this file with the name of a new archive makes a sample. Never change one that has been released: a new layout
of state gets a sample of its own.
"""

import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

import pandas as pd
from pyspark.sql import Row
from pyspark.sql import functions as F
from pyspark.sql.streaming import StatefulProcessor
from server import Server

SAMPLE = Path(__file__).parent.parent / "samples/layouts_v1.tar.xz"
BATCHES = 3  # in the sample, and again after it
ROWS_PER_BATCH = 1500
TYPED = {
    "i": "int(v)",
    "d": "v / 4",
    "f": "float(v / 4)",
    "m": "CAST(v / 4 AS DECIMAL(9, 2))",
    "wide": "CAST(v / 4 AS DECIMAL(30, 2))",
    "b": "v % 2 = 0",
    "s": "string(v)",
    "bytes": "binary(string(v))",
    "day": "date_from_unix_date(int(v))",
    "span": "make_dt_interval(0, 0, 0, v)",
    "months": "make_ym_interval(0, int(v))",
    "list": "array(v, NULL)",
    "pair": "struct(v, string(v) AS text)",
}
AGGREGATES = [
    *(f"{name}({column})" for name in ("min", "max", "first", "last") for column in TYPED),
    *(
        f"{name}({column})"
        for name in ("sum", "avg", "try_sum")
        for column in ("i", "d", "m", "wide", "span", "months")
    ),
    *(f"{name}(b)" for name in ("count_if", "bool_and", "bool_or")),
    *(f"{name}(i)" for name in ("bit_and", "bit_or", "bit_xor", "variance", "skewness", "kurtosis")),
    *(f"{name}(d, i % 7)" for name in ("corr", "regr_count", "regr_avgx", "regr_slope", "min_by", "max_by")),
    *(f"hash(sort_array(collect_set({column})))" for column in ("i", "d", "s", "pair")),
    *(f"mode({column}, true)" for column in ("i % 7", "left(s, 2)")),
    *(f"kll_sketch_get_n_{kind}(kll_sketch_agg_{kind}({c}))" for kind, c in [("bigint", "v"), ("float", "f")]),
    "kll_sketch_agg_double(d, 8)",
    "hash(collect_list(s))",
    "hash(listagg(s, ','))",
    "hash(listagg(s) WITHIN GROUP (ORDER BY d DESC))",
    "percentile(d, 0.3, i % 3)",
    "percentile_disc(0.3) WITHIN GROUP (ORDER BY i)",
    "percentile_approx(d, array(0.1, 0.9), 20)",
    "approx_count_distinct(s)",
    "schema_of_variant_agg(parse_json(concat('{\"f', v DIV 1000, '\":1}')))",
    "histogram_numeric(i, 5)",
    "approx_top_k(left(s, 2), 3, 200)",
    "approx_top_k_estimate(approx_top_k_accumulate(i % 7))",
    "count_min_sketch(i, 0.1d, 0.9d, 1)",
    "bitmap_count(bitmap_construct_agg(v))",
    "hll_sketch_agg(s, 8)",
    "theta_sketch_agg(s, 5)",
]
# These take what the first aggregation of a chain gives them.
SKETCHES = {
    "hll_sketch_agg(s, 8)": ["hll_union_agg({})"],
    "theta_sketch_agg(i % 500, 5)": ["theta_union_agg({})", "theta_intersection_agg({})"],
    "bitmap_construct_agg(v % 2000)": ["bitmap_count(bitmap_or_agg({}))", "bitmap_count(bitmap_and_agg({}))"],
    "approx_top_k_accumulate(i % 7)": ["approx_top_k_estimate(approx_top_k_combine({}))"],
    "kll_sketch_agg_bigint(v, 8)": ["kll_merge_agg_bigint({})"],
}


def keeper():
    class Keeper(StatefulProcessor):
        def init(self, handle):
            self.handle = handle
            self.total = handle.getValueState("total", "n long")
            self.brief = handle.getListState("brief", "n long", ttlDurationMs=1)

        def handleInputRows(self, key, rows, timerValues):
            total = (self.total.get() or (0,))[0] + sum(row.v for row in rows)
            yield Row(held=repr((key, total, list(self.brief.get()), list(self.handle.listTimers()))))
            self.total.update((total,))
            self.brief.appendValue((total,))
            self.handle.registerTimer(10**13 + total)  # in three centuries

    return Keeper()


def timed_counter():
    def count(key, frames, state):
        if state.hasTimedOut:
            yield pd.DataFrame({"held": [repr((key, state.get))]})
            state.remove()
        else:
            state.update(((state.getOption or (0,))[0] + sum(map(len, frames)),))
            state.setTimeoutTimestamp(state.getCurrentWatermarkMs() + 20_000)

    return count


def queries(spark):
    """By name: the frame and the output mode."""
    source = spark.readStream.options(rowsPerBatch=ROWS_PER_BATCH, advanceMillisPerBatch=10_000, numPartitions=1)
    rows = source.load(format="rate-micro-batch").selectExpr("timestamp + INTERVAL 1 HOUR AS t", "value AS v")
    typed = {name: F.expr(text) for name, text in TYPED.items()}
    rows = rows.withWatermark("t", "5 seconds")
    many = rows.withColumns(typed).withColumn("k", F.expr("v % 1000 = 0"))  # a large group and a small one
    few = rows.where("v % 250 = 0")
    cycle = few.selectExpr("t", "v % 1750 AS v").withColumns(typed)
    parts = many.groupBy(F.window("t", "10 seconds")).agg(*(F.expr(s).alias(f"c{n}") for n, s in enumerate(SKETCHES)))
    merges = [F.expr(call.format(f"c{n}")) for n, calls in enumerate(SKETCHES.values()) for call in calls]
    left = few.selectExpr("t", "v % 3 AS k", "v", "v + 1 AS unused", "struct(v AS used, 'x' AS unused) AS nested")
    right = few.selectExpr("t AS u", "v % 3 AS j", "v * 2 AS w", "string(v) AS spare")
    crowd = rows.selectExpr("t", "v % 2 AS k", "v")
    near = F.expr("k = j AND u > t AND u <= t + INTERVAL 30 SECONDS")
    return {
        "aggregates": (many.groupBy("k").agg(*map(F.expr, AGGREGATES), F.product(1 + F.col("d") / 1e6)), "complete"),
        "merged_sketches": (parts.groupBy(F.window("window", "30 seconds")).agg(*merges), "append"),
        "keys": (cycle.groupBy(*TYPED).count(), "complete"),
        "no_keys": (few.groupBy().sum("v"), "complete"),
        "event_times": (few.groupBy("t").sum("v"), "append"),
        "sliding": (few.groupBy(F.window("t", "30 seconds", "10 seconds")).sum("v"), "append"),
        "dedup": (few.selectExpr("v % 6000 AS v").dropDuplicates(), "append"),
        "limit": (few.limit(25), "append"),
        "pruned_join": (left.join(right, near).where("v + w > 3000").select("k", "nested.used", "w"), "append"),
        "semi_join": (crowd.join(right.where("w % 3000 = 0"), near, "leftSemi"), "append"),
        "full_join": (crowd.join(right.where("w % 3000 = 0"), near, "fullOuter").select("v", "w"), "append"),
        "processor": (
            cycle.select("b", "v").groupBy("b").transformWithState(keeper(), "held string", "Append", "ProcessingTime"),
            "append",
        ),
        "groups": (
            few.groupBy("t").applyInPandasWithState(
                timed_counter(), "held string", "n long", "append", "EventTimeTimeout"
            ),
            "append",
        ),
    }


def advance(spark, checkpoints, output=None):
    """Runs some batches of each query. With a folder for their output, returns that."""
    spark.conf.set("spark.sql.streaming.noDataMicroBatches.enabled", False)
    results = {}
    for name, (frame, mode) in queries(spark).items():
        writer = frame.select(F.to_json(F.struct("*")).alias("row")).writeStream.outputMode(mode)
        writer = writer.option("checkpointLocation", str(checkpoints / name)).trigger(availableNow=True)
        for _ in range(BATCHES):
            (writer.start(str(output / name), "delta") if output else writer.start(format="noop")).awaitTermination()
        if output:
            results[name] = sorted(spark.read.load(str(output / name), "delta").toArrow()["row"].to_pylist())
    return results


def test_every_layout_resumes(spark, tmp_path):
    with tarfile.open(SAMPLE) as archive:
        archive.extractall(tmp_path / "old", filter="data")
    shutil.copytree(tmp_path / "old", tmp_path / "evolving")
    advance(spark, tmp_path / "new")
    expected = advance(spark, tmp_path / "new", tmp_path / "expected")
    assert all(expected.values())
    assert advance(spark, tmp_path / "old", tmp_path / "resumed") == expected
    # Aggregates are then found by their signatures, so one whose text had changed would start empty.
    spark.conf.set("spark.headrace.state.allowEvolution", True)
    assert advance(spark, tmp_path / "evolving", tmp_path / "evolved") == expected


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Server() as server, tarfile.open(sys.argv[1], "x:xz") as archive:
        advance(server.session(), Path(folder))
        archive.add(folder, ".")
