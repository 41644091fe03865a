"""Times the streaming workloads on Headrace and on Spark at its best, and fails on a missed target."""

import argparse
import statistics
import sys
import tempfile
import time
from pathlib import Path

import pyarrow.dataset as ds
from compare import Result, agree, connect, run_stream
from inputs import materialize
from pyspark.sql import SparkSession
from reporting import report, write_chart
from workloads import THROUGHPUT_WORKLOADS, WORKLOADS

from tools.servers import headrace_server, spark_server

# How many times faster than Spark: the throughput workloads' geometric mean, and each of them; `latency` in all, and
# its 99th-percentile batch.
MEAN_TARGET, LEAST_TARGET = 12, 6
LATENCY_TARGET, SLOW_BATCH_TARGET = 30, 20
STARTUP_TARGET_MS = 200
STARTUP_RUNS = 9


def startup_ms() -> float:
    """From launch until the port takes a connection."""
    times = []
    for _ in range(STARTUP_RUNS):
        launched = time.perf_counter()
        with headrace_server():
            times.append(1000 * (time.perf_counter() - launched))
    return statistics.median(times)


def measure(spark: SparkSession, name: str, folders: list[Path], runs: int) -> list[Result]:
    """Timed runs, quickest first, after one that warms up."""
    results = [run_stream(spark, WORKLOADS[name], folders) for _ in range(runs + 1)][1:]
    spark.stop()
    return sorted(results, key=lambda result: result.seconds)


def compare(name: str, urls: list[str], arguments: argparse.Namespace) -> tuple[float, bool]:
    """How many times faster Headrace is, and whether it has met the workload's targets."""
    folders = [materialize(source, arguments.data, arguments.scale) for source in WORKLOADS[name].inputs]
    rows = sum(ds.dataset(folder).count_rows() for folder in folders)
    is_throughput = name in THROUGHPUT_WORKLOADS
    # Each workload gets the quicker of Spark's two state stores.
    settings = argparse.Namespace(partitions=2, state_store="heap" if is_throughput else "rocksdb")
    runs = [measure(connect(url, settings), name, folders, arguments.runs) for url in urls]
    ours, theirs = (results[(len(results) - 1) // 2] for results in runs)
    is_equal = all(agree(theirs.digest, result.digest) for results in runs for result in results)
    ratio, target = theirs.seconds / ours.seconds, LEAST_TARGET if is_throughput else LATENCY_TARGET
    passed = report(
        f"{name:9} {rows:>11,} rows  Headrace {ours.seconds:6.2f} s  Spark {theirs.seconds:6.2f} s"
        f"  {ratio:5.1f}x, target {target}x  output {'equal' if is_equal else 'DIFFERS'}",
        is_equal and ratio >= target,
    )
    if not is_throughput:
        passed &= report(
            f"{name:9} median batch {ours.batch_p50_ms:.0f} ms against {theirs.batch_p50_ms:.0f} ms;"
            f" 99th percentile {ours.batch_p99_ms} ms against {theirs.batch_p99_ms} ms, target {SLOW_BATCH_TARGET}x",
            theirs.batch_p99_ms >= SLOW_BATCH_TARGET * ours.batch_p99_ms,
        )
    return ratio, passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--scale", type=float, default=1, help="multiplies the rows in each file")
    parser.add_argument("--chart", type=Path, help="an SVG file to draw the ratios in")
    parser.add_argument("--runs", type=int, default=3, help="timed runs, of which the median counts")
    parser.add_argument("--data", type=Path, default=Path(tempfile.gettempdir(), "headrace-bench"))
    arguments = parser.parse_args()

    startup = startup_ms()
    passed = [report(f"startup   {startup:.0f} ms, target {STARTUP_TARGET_MS} ms", startup <= STARTUP_TARGET_MS)]
    ratios = {}
    with headrace_server() as ours, spark_server() as theirs:
        for name in arguments.only:
            ratios[name], has_met_targets = compare(name, [ours.url, theirs.url], arguments)
            passed.append(has_met_targets)
    if ratios.keys() >= set(THROUGHPUT_WORKLOADS):
        mean = statistics.geometric_mean(ratios[name] for name in THROUGHPUT_WORKLOADS)
        passed.append(report(f"throughput's geometric mean {mean:.1f}x, target {MEAN_TARGET}x", mean >= MEAN_TARGET))
    if arguments.chart:
        write_chart(arguments.chart, "Times faster than Spark", ratios)
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
