"""Triggers, progress reports, the query's handle and its checkpoint, through the stock client."""

import json
import shutil
import threading

import pytest
from events import Events, batches
from pyspark.errors import PySparkException, StreamingQueryException
from pyspark.sql import functions as F
from server import Server, checkpoint_command


def test_progress_has_sparks_fields_and_counts(spark, events):
    events.add(("a", 101), ("a", 103), ("b", 120))
    events.add(("a", 121))
    events.add(("a", 102), ("a", 104), ("b", 122))
    query = events.run(events.counts(spark, maxFilesPerTrigger=1))
    first, second, third, closing = batches(query)

    assert (first["id"], first["runId"], first["batchId"]) == (str(query.id), str(query.runId), 0)
    assert first["eventTime"] == {
        "min": "1970-01-01T00:01:41.000Z",
        "avg": "1970-01-01T00:01:48.000Z",
        "max": "1970-01-01T00:02:00.000Z",
        "watermark": "1970-01-01T00:00:00.000Z",
    }
    assert closing["eventTime"] == {"watermark": "1970-01-01T00:01:57.000Z"}
    assert set(first["durationMs"]) == {
        *("triggerExecution", "latestOffset", "walCommit", "getBatch", "queryPlanning", "addBatch", "commitOffsets")
    }
    counters = ("numRowsTotal", "numRowsUpdated", "numRowsRemoved", "numRowsDroppedByWatermark")
    state = [[batch["stateOperators"][0][name] for name in counters] for batch in (first, second, third, closing)]
    assert state == [[2, 2, 0, 0], [2, 1, 1, 0], [2, 1, 0, 1], [2, 0, 0, 0]]
    assert first["stateOperators"][0]["memoryUsedBytes"] > 0
    assert first["stateOperators"][0]["numShufflePartitions"] == 200
    assert [report.numInputRows for report in query.recentProgress[:4]] == [3, 1, 3, 0]
    assert [batch["sink"]["numOutputRows"] for batch in (first, second, third, closing)] == [2, 1, 1, 0]
    source = query.recentProgress[1].sources[0]
    assert (source.startOffset, source.endOffset) == ('{"logOffset":0}', '{"logOffset":1}')


def test_a_query_keeps_its_id_and_its_frozen_settings_across_restarts(spark, events):
    events.add(("a", 101))
    spark.conf.set("spark.sql.shuffle.partitions", 3)
    first = events.run(events.counts(spark))
    events.add(("a", 102))
    spark.conf.set("spark.sql.shuffle.partitions", 9)
    second = events.run(events.counts(spark))
    assert first.id == second.id
    assert first.runId != second.runId
    assert batches(second)[0]["batchId"] == batches(first)[-1]["batchId"] + 1
    assert batches(second)[0]["stateOperators"][0]["numShufflePartitions"] == 3


def test_the_handle_and_the_manager(spark, events):
    events.add(("a", 101))
    query = events.writer(events.counts(spark)).queryName("counts").start()
    query.processAllAvailable()
    assert query.isActive
    assert query.name == "counts"
    assert query.status["isDataAvailable"] is False
    assert [active.id for active in spark.streams.active] == [query.id]
    assert spark.streams.get(query.id).runId == query.runId
    assert query.awaitTermination(1) is False

    query.stop()
    assert not query.isActive
    assert query.exception() is None
    assert query.status["message"] == "Stopped"
    assert spark.streams.awaitAnyTermination(1) is True
    spark.streams.resetTerminated()
    assert spark.streams.awaitAnyTermination(1) is False
    assert spark.streams.active == []


def test_explain_shows_the_stateful_operator(spark, events, capsys):
    events.add(("a", 101))
    events.run(events.counts(spark)).explain(extended=True)
    assert "StreamingAggregate" in capsys.readouterr().out.partition("== Physical Plan ==")[2]


def test_a_failure_reaches_every_way_of_waiting(spark, events):
    events.add(("not a number", 101))
    query = events.writer(events.stream(spark).select(F.col("k").cast("int"))).start()
    for wait in (query.processAllAvailable, query.awaitTermination, spark.streams.awaitAnyTermination):
        with pytest.raises(StreamingQueryException, match="CAST_INVALID_INPUT") as failure:
            wait()
        assert failure.value.getCondition() == "STREAM_FAILED"
    assert "not a number" in str(query.exception())


def test_a_processing_time_trigger_fires_once_in_each_interval(spark, events):
    for second in range(4):
        events.add(("a", second))
    query = events.writer(events.stream(spark, maxFilesPerTrigger=1)).trigger(processingTime="50 milliseconds").start()
    query.processAllAvailable()
    query.stop()
    logs = [(events.checkpoint / f"offsets/{batch}").read_text().splitlines()[1] for batch in range(4)]
    assert len({json.loads(log)["batchTimestampMs"] // 50 for log in logs}) == 4


def test_stop_does_not_wait_for_the_next_trigger(spark, events):
    query = events.writer(events.stream(spark)).trigger(processingTime="1000 days").start()
    query.stop()
    assert query.awaitTermination(1) is True


def test_a_checkpoint_in_use_is_refused_and_its_query_goes_on(spark, events, tmp_path):
    events.add(("a", 101))
    query = events.writer(events.counts(spark)).start()
    with Server(cwd=tmp_path) as other, pytest.raises(PySparkException, match="is in use by another query"):
        events.writer(events.counts(other.session())).start()
    with pytest.raises(PySparkException, match="is in use by another query"):
        events.writer(events.counts(spark)).start()
    events.add(("b", 102))
    query.processAllAvailable()
    assert batches(query)[-1]["stateOperators"][0]["numRowsTotal"] == 2


@pytest.mark.parametrize("name", ["offsets/1", "commits/1", "layout", "metadata", "state/changelogs/0-0.changelog"])
def test_a_damaged_checkpoint_file_is_named_and_can_be_put_back(spark, events, name):
    events.add(("a", 101))
    events.run(events.counts(spark))
    events.add(("b", 102))
    path = events.checkpoint / name
    good = path.read_bytes()
    path.write_bytes(good[: len(good) // 2])
    with pytest.raises(PySparkException, match=f"{name} is damaged"):
        events.run(events.counts(spark))
    path.write_bytes(good)
    assert batches(events.run(events.counts(spark)))[0]["stateOperators"][0]["numRowsTotal"] == 2


def test_a_changed_state_schema_says_what_changed(spark, events):
    events.add(("a", 101))
    events.run(events.stream(spark).groupBy("k").count())
    with pytest.raises(StreamingQueryException, match=r"key of stateStoreSave was \(string\) .* is now \(int\)"):
        events.run(events.stream(spark).groupBy(F.length("k")).count())


def test_old_batches_and_their_state_files_are_cleaned_up(spark, events):
    spark.conf.set("spark.sql.streaming.minBatchesToRetain", 3)
    spark.conf.set("spark.sql.streaming.stateStore.minDeltasForSnapshot", 2)
    for second in range(12):  # a run for each batch, as a scheduled job would have
        events.add(("a", second))
        query = events.run(events.stream(spark).groupBy("k").count())
    assert batches(query)[-1]["batchId"] == 11
    assert len(list(events.checkpoint.glob("commits/*"))) <= 4
    assert len(list(events.checkpoint.glob("state/changelogs/*"))) <= 6


def test_state_beyond_the_memory_limit_gives_the_same_totals(tmp_path):
    keys = 100_000
    with Server("--memory=1m", cwd=tmp_path) as server:
        spark = server.session()
        for _ in range(3):
            spark.range(keys).write.mode("append").parquet(str(tmp_path / "in"))
        stream = spark.readStream.schema("id long").option("maxFilesPerTrigger", 1).parquet(str(tmp_path / "in"))
        writer = stream.groupBy("id").count().where("count = 3").writeStream.outputMode("update")
        query = writer.format("memory").queryName("thrice").trigger(availableNow=True).start()
        query.awaitTermination()
        assert spark.table("thrice").agg(F.count("*"), F.sum("id")).first() == (keys, sum(range(keys)))
        assert batches(query)[-1]["stateOperators"][0]["numRowsTotal"] == keys


def test_queries_run_side_by_side(server):
    def total(results, rows):
        spark = server.session()
        stream = spark.readStream.format("rate-micro-batch").option("rowsPerBatch", rows).load()
        writer = stream.groupBy(F.col("value") % 7).agg(F.sum("value").alias("s")).writeStream.outputMode("complete")
        writer.format("memory").queryName("sums").trigger(once=True).start().awaitTermination()
        results[rows] = spark.table("sums").agg(F.sum("s")).first()[0]

    results, sizes = {}, [300_000, 400_000, 500_000, 600_000]
    threads = [threading.Thread(target=total, args=(results, rows)) for rows in sizes]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == {rows: sum(range(rows)) for rows in sizes}


def collected(spark, frame, events, mode="append"):
    """Runs the frame to the end of its input, and returns the rows of this run."""
    output = events.checkpoint.with_name("output")

    def keep(batch, _):
        batch.write.mode("overwrite" if mode == "complete" else "append").parquet(str(output))

    shutil.rmtree(output, ignore_errors=True)
    writer = frame.writeStream.outputMode(mode).option("checkpointLocation", str(events.checkpoint))
    writer.foreachBatch(keep).trigger(availableNow=True).start().awaitTermination()
    return sorted(spark.read.parquet(str(output)).collect())


def test_a_limit_below_an_aggregate_counts_over_all_batches(spark, events):
    for _ in range(3):
        events.add(("a", 1), ("a", 2), ("a", 3))
    counts = events.stream(spark, maxFilesPerTrigger=1).limit(4).groupBy("k").count()
    assert collected(spark, counts, events, "complete") == [("a", 4)]


def test_a_window_over_another_column_does_not_close_a_group(spark, events):
    events.add(("a", 100), ("a", 200))
    events.add(("a", 201))
    stream = events.stream(spark, maxFilesPerTrigger=1).withColumn("u", F.timestamp_seconds(F.lit(5)))
    counts = stream.withWatermark("t", "0 seconds").groupBy(F.window("u", "10 seconds"), "t").count()
    assert collected(spark, counts.select(F.col("t").cast("long")), events) == [(100,), (200,), (201,)]


def test_a_join_keeps_its_rows_when_it_gains_watermarks(spark, events):
    def pairs(watermarked):
        sides = [events.stream(spark).where(F.col("k") == side).toDF(side, f"{side}_at") for side in "lr"]
        if watermarked:
            sides = [side.withWatermark(side.columns[1], "1 second") for side in sides]
        on = F.expr("length(l) = length(r) AND r_at BETWEEN l_at AND l_at + INTERVAL 20 SECONDS")
        return sides[0].join(sides[1], on).select("l", "r")

    events.add(("l", 100))
    assert collected(spark, pairs(False), events) == []
    events.add(("r", 105))
    assert collected(spark, pairs(True), events) == [("l", "r")]
    events.add(("l", 500), ("r", 600))
    assert batches(events.run(pairs(True), "append"))[-1]["stateOperators"][0]["numRowsTotal"] == 2


def test_operators_follow_their_sources_when_branches_are_swapped(spark, events, tmp_path):
    (tmp_path / "other").mkdir()
    others = Events(tmp_path / "other")
    first, second = (each.stream(spark).select("k").dropDuplicates() for each in (events, others))
    events.add(("a", 1))
    others.add(("b", 1))
    assert collected(spark, first.union(second), events) == [("a",), ("b",)]
    events.add(("a", 2), ("b", 2))
    assert collected(spark, second.union(first), events) == [("b",)]


def test_a_semi_join_on_one_hot_key_emits_each_left_row_once(spark, events):
    events.add(*[(side, 100) for side in "lr" * 50_000])
    events.add(("l", 100), ("r", 100))
    stream = events.stream(spark, maxFilesPerTrigger=1)
    left, right = (stream.where(F.col("k") == side).withWatermark("t", "1 hour") for side in "lr")
    query = events.run(left.join(right, "t", "leftSemi"), "append")
    assert [batch["sink"]["numOutputRows"] for batch in batches(query)] == [50_000, 1]


def test_a_restart_runs_the_batch_without_data_that_a_crash_prevented(spark, events):
    events.add(("a", 101), ("a", 130))
    events.run(events.counts(spark), "append")
    for log in ("offsets", "commits"):
        (events.checkpoint / log / "1").unlink()
    assert [batch["sink"]["numOutputRows"] for batch in batches(events.run(events.counts(spark), "append"))] == [1]


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("sources/0/0", lambda path: path.write_text("v1"), "batch 0 names no file"),
        ("offsets/1", lambda path: path.write_text("v01" + path.read_text()[2:]), "begin with the line v1"),
        ("commits/1", lambda path: path.write_text(path.read_text().replace('"1-0"', '"0-0"')), "checksum"),
        ("offsets/1", lambda path: path.unlink(), "offsets/1 is damaged: it is missing"),
    ],
)
def test_a_log_entry_that_is_well_formed_but_wrong_is_refused(spark, events, name, spoil, message):
    events.add(("a", 101))
    events.add(("a", 102))
    counts = events.stream(spark, maxFilesPerTrigger=1).groupBy("k").count()
    events.run(counts)
    spoil(events.checkpoint / name)
    with pytest.raises(StreamingQueryException, match=message):
        events.run(counts)


@pytest.mark.parametrize("name", ["offsets/1", "commits/1", "sources/0/1"])
def test_a_log_entry_of_a_later_version_is_refused_by_name(spark, events, name):
    events.add(("a", 101))
    events.add(("a", 102))
    counts = events.stream(spark, maxFilesPerTrigger=1).groupBy("k").count()
    events.run(counts)
    entry = events.checkpoint / name
    entry.write_text(entry.read_text().replace("v1", "v2", 1))
    with pytest.raises(StreamingQueryException, match=f"HEADRACE_UNKNOWN_FORMAT.*{name} has format version 2"):
        events.run(counts)
    verified = checkpoint_command("verify", events.checkpoint)
    assert f"{name} has format version 2" in verified.stdout + verified.stderr


def test_a_changelog_lost_under_a_running_query_ends_it(spark, events):
    spark.conf.set("spark.sql.streaming.stateStore.minDeltasForSnapshot", 2)
    events.add(("a", 1))
    query = events.writer(events.stream(spark).groupBy("k").count()).start()
    query.processAllAvailable()
    (events.checkpoint / "state/changelogs/0-0.changelog").unlink()
    with pytest.raises(StreamingQueryException, match=r"0-0\.changelog"):
        for second in range(10_000):  # until the snapshot, in the background, has needed it
            events.add(("a", second))
            query.processAllAvailable()
