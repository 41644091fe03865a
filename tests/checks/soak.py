"""Runs six kinds of query over a steady input, with random SIGKILLs, and compares their results with plain Python's.

A kill resets what a process has leaked, so the middle half of the time has none. In it, memory, descriptors, threads
and the checkpoints' size must stay flat.
"""

import argparse
import contextlib
import itertools
import json
import random
import statistics
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from tests.checks.process_usage import descriptors, status_number
from tools.servers import headrace_server

COLUMNS = ["id", "second", "key", "value"]
SCHEMA = ", ".join(f"{name} long" for name in COLUMNS)
SECONDS_PER_FILE, EVENTS_PER_FILE, KEYS = 0.5, 200, 500
# In event time, of which each file covers ten seconds.
DISORDER, WINDOW, GAP, REACH = 20, 60, 15, 5
CLOSING_KEY = -1
# A measure may grow to this many times its earlier peak, plus this much.
ALLOWED = {"memory in MB": (1.1, 4), "descriptors": (1.2, 20), "threads": (1, 8), "checkpoints in KB": (1.5, 256)}


class Input:
    """Files of events, none of them late. A few events come twice."""

    def __init__(self, folder, rng):
        self.folder, self.rng, self.events, self.files = folder, rng, [], 0
        folder.mkdir()

    def add_file(self):
        rng, now = self.rng, 1000 + 10 * self.files
        events = [
            (len(self.events) + n, now - rng.randrange(DISORDER), rng.randrange(KEYS), rng.randrange(100))
            for n in range(EVENTS_PER_FILE)
        ]
        events += rng.sample(events, 5)
        self.events += events
        self.write(events)

    def close_every_window(self):
        self.write([(-1, 1000 + 10 * self.files + 86_400, CLOSING_KEY, 0)])

    def write(self, events):
        staged = self.folder / ".staged"
        staged.write_text("\n".join(json.dumps(dict(zip(COLUMNS, event, strict=True))) for event in events))
        staged.rename(self.folder / f"{self.files:08}.json")
        self.files += 1


def queries(spark, folder):
    """By name: the frame, the sink's format and the output mode."""

    def timed(frame):
        return frame.withColumn("t", F.timestamp_seconds("second")).withWatermark("t", f"{DISORDER + 10} seconds")

    def files():
        return spark.readStream.schema(SCHEMA).json(str(folder / "input"))

    copied = timed(spark.readStream.option("startingVersion", 0).load(str(folder / "copy"), "delta"))
    windows = copied.groupBy("key", F.window("t", f"{WINDOW} seconds")).agg(F.sum("value").alias("total"))
    sessions = timed(files()).groupBy("key", F.session_window("t", f"{GAP} seconds").alias("window")).count()
    start = F.unix_seconds("window.start").alias("start")
    near = F.expr(f"a.key = b.key AND b.t > a.t AND b.t <= a.t + INTERVAL {REACH} SECONDS")
    pairs = timed(files()).alias("a").join(timed(files()).alias("b"), near)
    return {
        "copy": (files(), "delta", "append"),
        "windows": (windows.select("key", start, "total"), "parquet", "append"),
        "sessions": (sessions.select("key", start, "count"), "delta", "append"),
        "unique": (timed(files()).dropDuplicatesWithinWatermark(["id"]).select("key", "id"), "parquet", "append"),
        "pairs": (pairs.select("a.key", "a.id", F.col("b.id").alias("later")), "delta", "append"),
        "totals": (files().groupBy("key").agg(F.sum("value").alias("total")), "delta", "complete"),
    }


def expected_rows(events):
    windows, totals, sessions, pairs, by_key = Counter(), Counter(), [], [], defaultdict(list)
    for id, second, key, value in events:
        windows[key, second // WINDOW * WINDOW] += value
        totals[key] += value
        by_key[key].append((second, id))
    for key, times in by_key.items():
        times.sort()
        for index, (second, id) in enumerate(times):
            if index == 0 or second > times[index - 1][0] + GAP:
                sessions.append([key, second, 0])
            sessions[-1][2] += 1
            pairs += [(key, id, other) for later, other in times[index:] if second < later <= second + REACH]
    return {
        "copy": events,
        "windows": [(*window, total) for window, total in windows.items()],
        "sessions": map(tuple, sessions),
        "unique": {(key, id) for id, _, key, _ in events},
        "pairs": pairs,
        "totals": totals.items(),
    }


@contextlib.contextmanager
def running(folder):
    """A server with all the queries started. The block's end kills it."""
    with headrace_server("--no-ui", "--log-level=error") as server:
        spark = SparkSession.builder.remote(server.url).create()
        spark.client.set_retry_policies([])
        spark.conf.set("spark.sql.streaming.minBatchesToRetain", 20)
        spark.createDataFrame([], SCHEMA).write.save(str(folder / "copy"), "delta", mode="ignore")
        started = []
        for name, (frame, format, mode) in queries(spark, folder).items():
            dumps = name == "totals"  # its snapshots are due for their size, and the others' go through RocksDB
            spark.conf.set("spark.headrace.state.maxChangelogBytes", "32k" if dumps else "1g")
            spark.conf.set("spark.sql.streaming.stateStore.minDeltasForSnapshot", 100 if dumps else 5)
            writer = frame.writeStream.option("checkpointLocation", str(folder / "checkpoints" / name))
            started.append(writer.start(str(folder / name), format, mode))
        try:
            yield server.process, spark, started
            for query in started:
                assert query.isActive, query.exception()
        finally:
            server.process.kill()
            server.process.wait()
            spark.release_session_on_close = False
            spark.stop()


def checkpoint_bytes(folder):
    """Without the file sources' logs, which name every file that was ever read."""
    total = 0
    for parent, folders, names in (folder / "checkpoints").walk():
        folders[:] = [name for name in folders if name != "sources"]
        for name in names:
            with contextlib.suppress(FileNotFoundError):
                total += (parent / name).stat().st_size
    return total


def run_with_kills(folder, source, seconds):
    """Returns the number of kills. Half of them closely follow a new file, and so land in its batches."""
    deadline, kills, rng = time.monotonic() + seconds, 0, source.rng
    while time.monotonic() < deadline:
        with running(folder):
            for _ in range(rng.randrange(8)):
                source.add_file()
                time.sleep(SECONDS_PER_FILE)
            source.add_file()
            time.sleep(rng.uniform(0, rng.choice([0.05, SECONDS_PER_FILE])))
        kills += 1
    return kills


def stays_flat(folder, source, seconds):
    deadline, samples = time.monotonic() + seconds, []
    with running(folder) as (process, _, _):
        while time.monotonic() < deadline:
            source.add_file()
            time.sleep(SECONDS_PER_FILE)
            # Without the program's own pages, which the kernel may drop and so hide a rise.
            memory, threads = status_number(process.pid, "RssAnon") >> 10, status_number(process.pid, "Threads")
            samples.append((memory, descriptors(process.pid), threads, checkpoint_bytes(folder) >> 10))
    is_flat, half = True, len(samples) // 2
    for (name, (factor, slack)), values in zip(ALLOWED.items(), zip(*samples, strict=True), strict=True):
        early, late = max(values[:half]), max(values[half:])
        held = late <= early * factor + slack
        fifths = [statistics.median_low(part) for part in itertools.batched(values, len(values) // 5 + 1)]
        verdict = "ok" if held else "FAILED"
        print(f"{name}: a peak of {early}, then of {late}; medians by fifths {fifths}  {verdict}", flush=True)
        is_flat &= held
    return is_flat


def ends_exactly(folder, source):
    source.close_every_window()
    is_exact, expected = True, expected_rows(source.events)
    with running(folder) as (_, spark, started):
        for query in started:  # the copy comes before the query that reads it
            query.processAllAvailable()
        for name, (_, format, _) in queries(spark, folder).items():
            table = spark.read.load(str(folder / name), format).where(F.col("key") != CLOSING_KEY).toArrow()
            held = Counter(zip(*table.to_pydict().values(), strict=True)) == Counter(list(expected[name]))
            print(f"{name}: {table.num_rows:,} rows  {'ok' if held else 'FAILED'}")
            is_exact &= held
    return is_exact


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    quarter = options.minutes * 60 / 4
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        source = Input(folder / "input", random.Random(options.seed))
        kills = run_with_kills(folder, source, quarter)
        is_flat = stays_flat(folder, source, 2 * quarter)
        kills += 1 + run_with_kills(folder, source, quarter)
        print(f"{source.files} files, {kills} kills")
        assert any(folder.glob("checkpoints/totals/state/files/*.dump"))
        return 0 if ends_exactly(folder, source) and is_flat else 1


if __name__ == "__main__":
    sys.exit(main())
