"""Many clients on one server: scheduler pools, and queries that outlive their sessions."""

import shutil
import signal
from pathlib import Path

import pytest
from pyspark.errors import PySparkException, StreamingQueryException
from pyspark.sql import functions as F
from server import Server
from streams import rows

SAMPLE = Path(__file__).parent.parent / "samples/detached_v1"


@pytest.fixture
def own(tmp_path):
    with Server("--warehouse", tmp_path / "warehouse", cwd=tmp_path) as running:
        yield running


def detach(events, frame, name="copy"):
    writer = frame.writeStream.queryName(name).option("headrace.detached", True)
    return writer.option("checkpointLocation", str(events.checkpoint)).format("delta")


def names(spark):
    return [query.name for query in spark.streams.active]


def test_a_query_stops_with_its_session_unless_it_is_detached(own, events, tmp_path):
    first = own.session()
    detach(events, events.stream(first)).toTable("copied")
    events.stream(first).writeStream.format("noop").queryName("attached").start()
    second = own.session()
    assert (sorted(names(first)), names(second)) == (["attached", "copy"], ["copy"])
    first.stop()
    with pytest.raises(PySparkException, match="HEADRACE_STREAM_NOT_FOUND"):
        second.sql("ALTER STREAM attached SET PARTITIONS 2")
    events.add(("a", 1))
    second.streams.active[0].processAllAvailable()
    assert second.table("copied").count() == 1
    with pytest.raises(PySparkException, match="is running already"):
        detach(events, events.stream(second), "other").toTable("copied")


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_detached_query_resumes_with_its_settings_until_it_is_stopped(own, events, ending):
    spark = own.session()
    spark.conf.set("spark.sql.session.timeZone", "Asia/Tokyo")
    shout = F.udf(lambda text: text.upper())
    started = detach(events, events.stream(spark).select(shout("k"), F.hour("t")).toDF("k", "hour")).toTable("copied")
    events.add(("a", 0))
    started.processAllAvailable()
    own.stop(ending)
    events.add(("b", 3600))
    own.start()
    spark = own.session()
    resumed = spark.streams.get(started.id)
    resumed.processAllAvailable()
    assert rows(spark.table("copied")) == [("A", 9), ("B", 10)]
    resumed.stop()
    own.restart()
    assert names(own.session()) == []


def test_a_detached_batch_function_resumes(own, events):
    def write(batch, _):
        batch.select("k").write.saveAsTable("copied", "delta", "append")

    events.add(("a", 0))
    detach(events, events.stream(own.session())).foreachBatch(write).start().processAllAvailable()
    own.restart()
    events.add(("b", 0))
    spark = own.session()
    spark.streams.active[0].processAllAvailable()
    assert rows(spark.table("copied")) == [("a",), ("b",)]


def test_a_failed_query_resumes_and_a_finished_one_does_not(own, events, tmp_path):
    spark, records = own.session(), tmp_path / "warehouse/_detached"
    events.add(("a", 0))
    failed = detach(events, events.stream(spark).select(F.col("k").cast("int"))).toTable("numbers")
    with pytest.raises(StreamingQueryException):
        failed.awaitTermination()
    assert (names(spark), len(list(records.iterdir()))) == ([], 1)
    own.session().streams.get(failed.id).stop()
    assert not list(records.iterdir())
    detach(events, events.stream(spark)).trigger(availableNow=True).toTable("copied").awaitTermination()
    assert not list(records.iterdir())


def test_what_cannot_be_resumed_is_refused_at_the_start(own, events):
    spark = own.session()
    events.stream(spark).createTempView("mine")
    with pytest.raises(PySparkException, match=r"HEADRACE_CANNOT_DETACH.*temporary views"):
        detach(events, spark.table("mine")).toTable("copied")
    with pytest.raises(PySparkException, match=r"HEADRACE_CANNOT_DETACH.*checkpointLocation"):
        events.stream(spark).writeStream.option("headrace.detached", True).format("noop").start()


def test_the_stored_sample_resumes_beside_a_damaged_record_and_a_later_one(tmp_path):
    shutil.copytree(SAMPLE, tmp_path / "warehouse/_detached")
    (tmp_path / "warehouse/_detached/0.json").write_text("{")
    (tmp_path / "warehouse/_detached/1.json").write_text('{"formatVersion": 2}')
    with (tmp_path / "log").open("w") as log, Server("--warehouse", "warehouse", cwd=tmp_path, log=log) as server:
        assert names(server.session()) == ["ticks"]
    logged = (tmp_path / "log").read_text()
    assert "0.json is damaged" in logged
    assert "1.json has format version 2" in logged


@pytest.mark.parametrize(
    ("pool", "message"),
    [
        ("<weight>0</weight>", "weight of the pool 'p' is '0'"),
        ("<schedulingMode>x</schedulingMode>", "FAIR or FIFO"),
        ("<", "not XML"),
    ],
)
def test_a_bad_pool_is_named(spark, tmp_path, pool, message):
    (tmp_path / "pools.xml").write_text(f'<allocations><pool name="p">{pool}</pool></allocations>')
    spark.conf.set("spark.scheduler.allocation.file", str(tmp_path / "pools.xml"))
    spark.conf.set("spark.scheduler.pool", "p")
    assert spark.range(3).count() == 3
    spark.conf.set("spark.scheduler.mode", "FAIR")
    with pytest.raises(PySparkException, match=message):
        spark.range(3).count()
