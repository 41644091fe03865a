"""The sensor pipeline ends with the same table however often its server is killed."""

import contextlib
import os
import random
import time
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable, QueryBuilder
from pyspark.sql import functions as F
from server import TIMEOUT, Server

KILLS = 50
FILES_PER_KILL = 4
START = datetime(2025, 1, 1, tzinfo=UTC)
SCHEMA = "eventTimestamp timestamp, sensor int, temperature double, pressure double"
# Each gains a file at its own step of a batch, so a kill that follows one lands at or soon after that step.
STEPS = [
    "checkpoint/sources/0",
    "checkpoint/offsets",
    "checkpoint/state/changelogs",
    "table",
    "table/_delta_log",
    "checkpoint/commits",
    "checkpoint/state/files",
]


def write_readings(folder, number):
    """Ten minutes of readings, some out of order and one hopelessly late. Quarters add up exactly in any order."""
    rng = random.Random(number)
    seconds = [number * 600 + rng.randrange(-300, 600) for _ in range(200)]
    if 6 <= number < KILLS * FILES_PER_KILL:
        seconds.append((number - 6) * 600)
    table = pa.table(
        {
            "eventTimestamp": [START + timedelta(seconds=second) for second in seconds],
            "sensor": pa.array([rng.randrange(8) for _ in seconds], pa.int32()),
            "temperature": [rng.randrange(200, 400) / 4 for _ in seconds],
            "pressure": [rng.randrange(4000, 4100) / 4 for _ in seconds],
        }
    )
    staged = folder.parent / "staged"
    pq.write_table(table, staged)
    os.utime(staged, (1_700_000_000 + number,) * 2)
    staged.rename(folder / f"{number}.parquet")


def start(server, readings, folder, dumps=False, **trigger):
    spark = server.session()
    spark.conf.set("spark.sql.streaming.stateStore.minDeltasForSnapshot", 2)
    spark.conf.set("spark.sql.streaming.minBatchesToRetain", 5)
    if dumps:
        spark.conf.set("spark.headrace.state.maxChangelogBytes", "2k")
    writer = (
        spark.readStream.schema(SCHEMA)
        .option("maxFilesPerTrigger", 1)
        .parquet(str(readings))
        .withWatermark("eventTimestamp", "10 minutes")
        .groupBy(F.window("eventTimestamp", "10 minutes"), "sensor")
        .agg(F.avg("temperature").alias("temperature"), F.avg("pressure").alias("pressure"), F.count("*").alias("n"))
        .writeStream.format("delta")
        .option("checkpointLocation", str(folder / "checkpoint"))
    )
    return (writer.trigger(**trigger) if trigger else writer).start(str(folder / "table"))


def names(folder):
    with contextlib.suppress(FileNotFoundError):
        return {name for name in os.listdir(folder) if not name.startswith(".")}
    return set()


def last_batch(folder, log):
    return max(map(int, names(folder / "checkpoint" / log)), default=-1)


def rows_of(folder):
    rows = QueryBuilder().register("t", DeltaTable(folder / "table")).execute("SELECT * FROM t").read_all()
    return sorted(pa.table(rows).to_pylist(), key=lambda row: (row["window"]["start"], row["sensor"]))


def test_fifty_kills_change_nothing(tmp_path):
    readings, disturbed, undisturbed = tmp_path / "readings", tmp_path / "disturbed", tmp_path / "undisturbed"
    readings.mkdir()
    rng = random.Random(2025)
    kills_inside_a_batch, state_files = 0, set()
    with Server(cwd=tmp_path) as server:
        for kill in range(KILLS):
            for number in range(kill * FILES_PER_KILL, (kill + 1) * FILES_PER_KILL):
                write_readings(readings, number)
            step, count = disturbed / rng.choice(STEPS), rng.randint(1, 3)
            before, seen = names(step), set()
            last_commit = last_batch(disturbed, "commits") + FILES_PER_KILL
            query = start(server, readings, disturbed, dumps=kill < KILLS // 2)
            deadline = time.monotonic() + TIMEOUT
            while len(seen) < count and last_batch(disturbed, "commits") < last_commit:
                seen |= names(step) - before
                assert time.monotonic() < deadline, query.exception()
            server.restart()
            kills_inside_a_batch += last_batch(disturbed, "offsets") > last_batch(disturbed, "commits")
            state_files |= names(disturbed / "checkpoint/state/files")

        write_readings(readings, KILLS * FILES_PER_KILL + 10)
        for folder in (disturbed, undisturbed):
            start(server, readings, folder, availableNow=True).awaitTermination()

    expected = rows_of(undisturbed)
    assert sum(row["n"] for row in expected) == KILLS * FILES_PER_KILL * 200
    assert rows_of(disturbed) == expected
    assert kills_inside_a_batch > 0
    assert any(name.endswith(".dump") for name in state_files)
    print(f"{kills_inside_a_batch} of {KILLS} kills left a batch unfinished")
