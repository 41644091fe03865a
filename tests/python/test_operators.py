"""What the conformance suite cannot show about stateful operators: warnings, scale, and changes around a query."""

import delta_peer
import pyarrow as pa
import pytest
from pyspark.sql import functions as F
from server import Server
from streams import drain, drop_file, output, rows


def events(spark, folder, key="k", time="t"):
    """A stream of the files that add_events() puts in `folder`, with a watermark."""
    frame = spark.readStream.schema("k string, t timestamp").parquet(str(folder))
    return frame.toDF(key, time).withWatermark(time, "0 seconds")


def add_events(path, seconds):
    times = pa.array([second * 1_000_000 for second in seconds], pa.timestamp("us", "UTC"))
    drop_file(path, {"k": ["hot"] * len(times), "t": times})


def test_a_static_delta_table_is_read_again_when_it_has_a_new_version(spark, tmp_path):
    labels = tmp_path / "labels"
    delta_peer.append(labels, {"item": [1], "label": ["pen"]})
    drop_file(tmp_path / "in/0.parquet", {"item": [1, 2], "sale": [10, 20]})
    sales = spark.readStream.schema("item long, sale long").parquet(str(tmp_path / "in"))
    joined = sales.join(spark.read.format("delta").load(str(labels)), "item", "left")
    query = joined.writeStream.start(str(tmp_path / "out"), "parquet", checkpointLocation=str(tmp_path / "checkpoint"))
    query.processAllAvailable()

    delta_peer.append(labels, {"item": [2], "label": ["ink"]})
    drop_file(tmp_path / "in/1.parquet", {"item": [1, 2], "sale": [11, 21]})
    query.processAllAvailable()
    query.stop()
    assert output(spark, tmp_path) == [(1, 10, "pen"), (1, 11, "pen"), (2, 20, None), (2, 21, "ink")]


def joined_on(condition):
    return lambda left, right: left.join(right, F.expr(condition))


@pytest.fixture
def warnings_of(tmp_path, capfd):
    """Runs a query on a server of its own, and returns the lines of its standard error that speak of eviction."""

    def run(query, mode):
        add_events(tmp_path / "in/0.parquet", [1])
        with Server(cwd=tmp_path) as server:
            spark = server.session()
            frame = query(events(spark, tmp_path / "in"), events(spark, tmp_path / "in", "rk", "rt"))
            drain(frame, tmp_path, "noop", mode)
        return [line for line in capfd.readouterr().err.splitlines() if "evicted" in line]

    return run


@pytest.mark.parametrize(
    ("query", "mode", "operator", "cure"),
    [
        (lambda left, _: left.groupBy("k").count(), "update", "stateStoreSave", "group by a window"),
        (lambda left, _: left.dropDuplicates(["k"]), "append", "dedupe", "use dropDuplicatesWithinWatermark"),
        (
            lambda left, _: left.groupBy("k", F.session_window("t", "5 seconds")).count(),
            "complete",
            "sessionWindowStateStoreSaveExec",
            "use append mode",
        ),
        (joined_on("k = rk AND rt >= t"), "append", "symmetricHashJoin", "event times both ways"),
    ],
    ids=["aggregate", "dedup", "session", "join"],
)
def test_state_that_can_never_be_evicted_is_warned_of(warnings_of, query, mode, operator, cure):
    [warning] = warnings_of(query, mode)
    assert f"({operator}) can never be evicted" in warning
    assert cure in warning


@pytest.mark.parametrize(
    "query",
    [
        lambda left, _: left.groupBy("k", F.window("t", "5 seconds")).count(),
        lambda left, _: left.dropDuplicatesWithinWatermark(["k"]),
        lambda left, _: left.groupBy("k", F.session_window("t", "5 seconds")).count(),
        joined_on("k = rk AND rt BETWEEN t AND t + INTERVAL 5 SECONDS"),
    ],
    ids=["aggregate", "dedup", "session", "join"],
)
def test_state_that_can_be_evicted_is_not_warned_of(warnings_of, query):
    assert warnings_of(query, "append") == []


@pytest.mark.parametrize("count", [1, 2, 3])
def test_streams_join_on_several_numbers(spark, tmp_path, count):
    keys, sides = list("abc"[:count]), []
    for side, numbers in (("left", range(100)), ("right", range(149, 49, -1))):
        drop_file(tmp_path / side / "0.parquet", {key: [n + ord(key) for n in numbers] for key in keys})
        sides.append(spark.readStream.schema(" long, ".join(keys) + " long").parquet(str(tmp_path / side)))
    drain(sides[0].join(sides[1], keys), tmp_path)
    assert output(spark, tmp_path) == [tuple(n + ord(key) for key in keys) for n in range(50, 100)]


def test_one_hot_key_in_an_interval_join(spark, tmp_path):
    # Trying every pair would take 10^12 comparisons.
    count = 1_000_000
    left, right = tmp_path / "left", tmp_path / "right"
    for batch, seconds in enumerate([range(1, count // 2 + 1), range(count // 2 + 1, count + 1)]):
        add_events(left / f"{batch}.parquet", reversed(seconds))
        add_events(right / f"{batch}.parquet", seconds)
        join = joined_on("k = rk AND rt BETWEEN t AND t + INTERVAL 2 SECONDS")
        query = drain(join(events(spark, left), events(spark, right, "rk", "rt")), tmp_path)

    lags = spark.read.parquet(str(tmp_path / "out")).groupBy(F.expr("bigint(rt) - bigint(t)")).count()
    assert rows(lags) == [(0, count), (1, count - 1), (2, count - 2)]
    assert query.lastProgress.stateOperators[0].numRowsTotal == 4


@pytest.mark.parametrize("first", ["left", "right"])
def test_one_hot_key_in_a_semi_join_where_every_pair_matches(spark, tmp_path, first):
    count = 1_000_000
    seconds = {"left": range(1, count + 1), "right": range(count + 1, 2 * count + 1)}
    for side in seconds:
        (tmp_path / side).mkdir()
    for side in sorted(seconds, key=lambda side: side != first):
        add_events(tmp_path / side / "0.parquet", seconds[side])
        left = spark.readStream.schema("k string, t timestamp").parquet(str(tmp_path / "left"))
        right = spark.readStream.schema("k string, t timestamp").parquet(str(tmp_path / "right")).toDF("rk", "rt")
        left, right = left.withWatermark("t", "100 days"), right.withWatermark("rt", "100 days")
        drain(left.join(right, F.expr("k = rk AND rt BETWEEN t AND t + INTERVAL 50 DAYS"), "leftSemi"), tmp_path)

    out = spark.read.parquet(str(tmp_path / "out"))
    assert rows(out.agg(F.count("*"), F.count_distinct("t"))) == [(count, count)]


@pytest.mark.parametrize("kind", ["parquet", "delta"])
def test_a_stream_between_tables_resumes_after_a_restart_of_the_server(tmp_path, kind):
    def copy_new_values(spark):
        writer = spark.readStream.table("source").distinct().writeStream.format(kind).trigger(availableNow=True)
        writer.toTable("target", checkpointLocation=str(tmp_path / "checkpoint")).awaitTermination()

    with Server("--warehouse", tmp_path / "warehouse") as server:
        spark = server.session()
        spark.sql(f"CREATE TABLE source (n int) USING {kind}")
        spark.sql("INSERT INTO source VALUES (1), (2), (2)")
        copy_new_values(spark)

        server.restart()
        spark = server.session()
        assert rows(spark.table("target")) == [(1,), (2,)]
        spark.sql("INSERT INTO source VALUES (2), (3)")
        copy_new_values(spark)
        assert rows(spark.table("target")) == [(1,), (2,), (3,)]
