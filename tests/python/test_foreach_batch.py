"""foreachBatch in a worker process. The functions are nested, so that they are pickled whole."""

import os
import socket

import pytest
from pyspark.errors import PySparkException, StreamingQueryException
from pyspark.sql import functions as F
from server import TIMEOUT, Server
from streams import drop_file, rows


@pytest.fixture
def start(spark, tmp_path):
    """Starts a query over two batches, of the lines "a" and "b"."""
    for time, line in enumerate("ab"):
        drop_file(tmp_path / "in" / line, line, modified=time)

    def start(function):
        lines = spark.readStream.option("maxFilesPerTrigger", 1).text(str(tmp_path / "in"))
        writer = lines.writeStream.foreachBatch(function).trigger(availableNow=True)
        return writer.start(checkpointLocation=str(tmp_path / "checkpoint"))

    return start


def test_one_worker_gets_every_batch_in_the_users_session(spark, tmp_path, start):
    spark.createDataFrame([("!",)], "suffix string").createOrReplaceTempView("suffixes")
    out = str(tmp_path / "out")

    def write(batch, batch_id):
        suffix = spark.table("suffixes").first().suffix
        batch.createOrReplaceTempView("batch")
        assert not batch.isStreaming and batch.count() == 1
        result = batch.sparkSession.sql("SELECT value FROM batch")
        columns = {"batch": F.lit(batch_id), "suffix": F.lit(suffix), "worker": F.lit(os.getpid())}
        result.withColumns(columns).write.mode("append").parquet(out)

    start(write).awaitTermination()
    first, second = rows(spark.read.parquet(out))
    assert (first[:3], second[:3]) == (("a", 0, "!"), ("b", 1, "!"))
    assert first[3] == second[3] != os.getpid()


def test_an_exception_arrives_with_its_traceback_and_the_batch_comes_again(tmp_path, start):
    def picky(batch, batch_id):
        if batch_id == 1:
            raise ValueError("no second batch")

    with pytest.raises(
        StreamingQueryException, match=r"(?s)FOREACH_BATCH_USER_FUNCTION_ERROR.*in picky.*no second batch"
    ):
        start(picky).awaitTermination()

    seen = tmp_path / "seen"
    start(lambda batch, batch_id: seen.write_text(f"{batch_id} {batch.first().value}")).awaitTermination()
    assert seen.read_text() == "1 b"


def test_a_dead_worker_fails_the_query(start):
    with pytest.raises(StreamingQueryException, match=r"Python worker exited unexpectedly.*status 7"):
        start(lambda batch, batch_id: os._exit(7)).awaitTermination()


def test_a_function_that_cannot_be_loaded_fails_the_start(start):
    class Unloadable:
        def __reduce__(self):
            return __import__, ("a_module_that_only_the_client_has",)

    with pytest.raises(PySparkException, match="a_module_that_only_the_client_has"):
        start(Unloadable())


def test_stop_ends_a_function_that_never_returns(start):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(TIMEOUT)
        address = listener.getsockname()
        query = start(lambda batch, batch_id: socket.create_connection(address).recv(1))
        worker, _ = listener.accept()
    with worker:
        query.stop()
        assert not query.isActive and query.exception() is None
        worker.settimeout(TIMEOUT)
        assert worker.recv(1) == b""


def test_a_batch_larger_than_memory_is_whole_and_in_order(tmp_path):
    def check(batch, batch_id):
        assert batch.count() == 1_000_000
        assert batch.select("text").toArrow()["text"].to_pylist() == [f"#{n}" for n in range(1_000_000)]
        (tmp_path / "checked").touch()

    with Server("--memory=4m") as small:
        numbers = small.session().readStream.format("rate-micro-batch").option("rowsPerBatch", 1_000_000).load()
        texts = numbers.select("value", F.concat(F.lit("#"), "value").alias("text"))
        texts.writeStream.foreachBatch(check).trigger(once=True).start().awaitTermination()
    assert (tmp_path / "checked").exists()
