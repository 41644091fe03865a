"""What an earlier release stored must open, and go on as if this release had stored it.

Running this file with a new folder as its argument makes a sample; further arguments go to the server, such as
--ray. Never change one that has been released.
"""

import shutil
import sys
from pathlib import Path

import pytest
from pyspark.sql import Row
from pyspark.sql import functions as F
from pyspark.sql.streaming import StatefulProcessor
from server import Server

SAMPLES = sorted((Path(__file__).parent.parent / "samples").glob("v*"))
SNAPSHOTS = {"v1": 5, "v1_cluster": 5, "v1_dumps": 10}
# The sample has seen all but the last of these.
ARRIVALS = [
    [("a", 101, 1), ("b", 104, 2), (None, 105, None)],
    [("a", 108, 4), ("b", 104, 2)],
    [("a", 112, 8), ("c", 113, 16)],
    [("a", 110, 32), ("b", 104, 2), ("c", 115, 64), ("z", 900, 0)],
]
AGGREGATES = (
    "count(*), sum(v), sum(v / 2), sum(CAST(v AS DECIMAL(9,2))), avg(v), min(v), max(k), max_by(t, v), stddev(v), "
    "corr(v, v * v), bit_or(v), sort_array(collect_list(v)), sort_array(collect_set(v)), median(v), "
    "percentile_approx(v, 0.5), approx_count_distinct(v)"
)


def processor():
    class Keeper(StatefulProcessor):
        def init(self, handle):
            self.handle = handle
            self.last = handle.getValueState("last", "t timestamp")
            self.all = handle.getListState("all", "v int")
            self.times = handle.getMapState("times", "v int", "t timestamp")

        def handleInputRows(self, key, rows, timerValues):
            for row in rows:
                self.last.update((row.t,))
                self.all.appendValue((row.v,))
                self.times.updateValue((row.v,), (row.t,))
                self.handle.registerTimer(int(row.t.timestamp()) * 1000)
            return []

        def handleExpiredTimer(self, key, timerValues, expiredTimerInfo):
            yield Row(k=key[0], held=repr((self.last.get(), list(self.all.get()), list(self.times.iterator()))))

    return Keeper()


def queries(events):
    later = events.toDF("j", "u", "w").withWatermark("u", "1 minute")
    events = events.withWatermark("t", "1 minute")
    pairs = F.expr("k = j AND u > t AND u < t + INTERVAL 20 SECONDS")
    return {
        "aggregate": events.groupBy(F.window("t", "1 minute"), "k").agg(F.expr(f"struct({AGGREGATES})").alias("all")),
        "sessions": events.groupBy("k", F.session_window("t", "5 seconds")).agg(F.sum("v").alias("total")),
        "dedup_and_limit": events.dropDuplicatesWithinWatermark(["k", "v"]).limit(20),
        "join": events.join(later, pairs, "leftOuter"),
        "processor": events.groupBy("k").transformWithState(
            processor(), "k string, held string", "Append", "EventTime"
        ),
    }


def feed(folder, arrivals, *flags):
    """Appends to the catalog's Delta table, and runs each query into a table of its own. Returns those tables."""
    with Server("--warehouse", folder / "warehouse", *flags) as server:
        spark = server.session()
        spark.conf.set("spark.sql.streaming.stateStore.minDeltasForSnapshot", 2)
        spark.conf.set("spark.sql.streaming.noDataMicroBatches.enabled", arrivals[-1] is ARRIVALS[-1])
        for rows in arrivals:
            frame = spark.createDataFrame(rows, "k string, t int, v int").withColumn("t", F.timestamp_seconds("t"))
            frame.write.format("delta").mode("append").saveAsTable("events")
            streams = queries(spark.readStream.table("events"))
            for name, stream in streams.items():
                writer = stream.writeStream.format("delta").option("checkpointLocation", str(folder / name))
                writer.trigger(availableNow=True).toTable(name).awaitTermination()
        return {name: sorted(spark.table(name).collect(), key=repr) for name in streams}


def remove_changelogs_before_snapshots(checkpoints):
    """As retention does in time. Recovery would fall back on them, and hide a snapshot that no longer opens."""
    for snapshot in checkpoints.glob("*/state/snapshots/*"):
        for changelog in snapshot.parent.parent.glob("changelogs/*"):
            if int(changelog.name.split("-")[0]) < int(snapshot.name.split("-")[0]):
                changelog.unlink()


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.name)
def test_a_sample_resumes(sample, tmp_path):
    shutil.copytree(sample, tmp_path / "old")
    assert len(list(tmp_path.glob("old/*/state/snapshots/*"))) == SNAPSHOTS[sample.name]
    remove_changelogs_before_snapshots(tmp_path / "old")
    feed(tmp_path / "new", ARRIVALS[:-1])
    expected = feed(tmp_path / "new", ARRIVALS[-1:])
    assert {name: len(rows) for name, rows in expected.items()} == {
        "aggregate": 4,
        "sessions": 5,
        "dedup_and_limit": 9,
        "join": 13,
        "processor": 8,
    }
    assert feed(tmp_path / "old", ARRIVALS[-1:]) == expected


if __name__ == "__main__":
    feed(Path(sys.argv[1]).resolve(), ARRIVALS[:-1], *sys.argv[2:])
