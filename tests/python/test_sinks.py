"""The file, memory and noop sinks, and the generated sources."""

import json
from datetime import datetime

import pytest
from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql import functions as F
from streams import batch_sizes, drain, drop_file, forget_commit, output, rows


def counter(spark, **options):
    return spark.readStream.format("rate-micro-batch").options(rowsPerBatch=2, **options).load()


def test_the_file_sink_keeps_sparks_log(spark, tmp_path):
    drain(counter(spark), tmp_path)
    header, line = (tmp_path / "out/_spark_metadata/0").read_text().split("\n")
    [file] = (tmp_path / "out").glob("*.snappy.parquet")
    entry = json.loads(line)
    assert header == "v1"
    assert (entry["path"], entry["size"], entry["action"]) == (file.as_uri(), file.stat().st_size, "add")


def test_a_replayed_batch_is_written_once(spark, tmp_path):
    for _ in range(2):
        drain(counter(spark).select("value"), tmp_path)
    forget_commit(tmp_path, 1)
    drain(counter(spark).select("value"), tmp_path)
    values = [value for (value,) in output(spark, tmp_path)]
    assert values == list(range(len(values)))
    assert len(values) >= 4


def test_readers_trust_the_log_and_not_the_folder(spark, tmp_path):
    drain(counter(spark).select("value"), tmp_path)
    drop_file(tmp_path / "out/part-of-a-crashed-batch.parquet", b"PAR1")
    assert output(spark, tmp_path) == [(0,), (1,)]


def test_an_empty_batch_still_tells_the_schema(spark, tmp_path):
    drain(counter(spark).where("value < 0"), tmp_path)
    assert spark.read.parquet(str(tmp_path / "out")).columns == ["timestamp", "value"]


@pytest.mark.parametrize("format", ["parquet", "json"])
def test_the_file_sink_partitions(spark, tmp_path, format):
    drain(counter(spark).select((F.col("value") + 5).alias("k"), "value"), tmp_path, format, partition_by=["k"])
    assert sorted(path.name for path in (tmp_path / "out").glob("k=*")) == ["k=5", "k=6"]
    assert output(spark, tmp_path, format) == [(0, 5), (1, 6)]


def test_the_file_sink_only_appends(spark, tmp_path):
    with pytest.raises(AnalysisException, match="UNSUPPORTED_DATASOURCE"):
        drain(counter(spark).groupBy().count(), tmp_path, mode="complete")


@pytest.mark.parametrize(("mode", "expected"), [("update", [(1,), (2,)]), ("complete", [(2,)])])
def test_the_memory_sink_accumulates_or_replaces(spark, tmp_path, mode, expected):
    for name in "ab":
        drop_file(tmp_path / name, "line")
    counts = spark.readStream.option("maxFilesPerTrigger", 1).text(str(tmp_path)).groupBy().count()
    counts.writeStream.trigger(availableNow=True).start(None, "memory", mode, queryName="counts").awaitTermination()
    assert rows(spark.table("counts")) == expected


def test_the_noop_sink_computes_every_row(spark, tmp_path):
    assert batch_sizes(drain(counter(spark), tmp_path / "good", "noop")) == [2]
    with pytest.raises(PySparkException, match="DIVIDE_BY_ZERO"):
        drain(counter(spark).selectExpr("1 / value"), tmp_path / "bad", "noop")


def test_rate_micro_batch_advances_its_clock(spark, tmp_path):
    for _ in range(2):
        drain(counter(spark, startTimestamp=60_000, advanceMillisPerBatch=2000), tmp_path)
    first, second = datetime(1970, 1, 1, 0, 1), datetime(1970, 1, 1, 0, 1, 2)
    assert sorted(output(spark, tmp_path)) == [(first, 0), (first, 1), (second, 2), (second, 3)]


def test_rate_counts_from_the_time_that_its_log_keeps(spark, tmp_path):
    started = int(datetime.now().timestamp()) - 10
    drop_file(tmp_path / "checkpoint/sources/0/0", f"v1\n{started * 1000}")
    drain(spark.readStream.format("rate").option("rowsPerSecond", 4).load(), tmp_path)
    generated = sorted(output(spark, tmp_path))
    assert len(generated) >= 40
    assert generated == [(datetime.fromtimestamp(started + n / 4), n) for n in range(len(generated))]
