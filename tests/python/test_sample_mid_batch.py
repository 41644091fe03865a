"""A stream that an earlier release left inside a Delta table's snapshot, with a batch published but not committed.

Running this file with the name of a new archive makes a sample. Never change one that has been released.
"""

import re
import sys
import tarfile
import tempfile
from pathlib import Path

import pytest
from pyspark.errors import StreamingQueryException
from pyspark.sql import functions as F
from server import Server

SAMPLE = Path(__file__).parent.parent / "samples/mid_batch_v1.tar.xz"
FILES = [[30, 31], [10, 11], [50, 51], [20, 21], [40, 41]]
# By name: the sink's format, whether the snapshot is read by event time, and the rows that pass the limit.
STREAMS = {
    "by_file": ("delta", False, [10, 11, 20, 21, 30, 31, 50, 51]),
    "by_time": ("parquet", True, [10, 11, 20, 21, 30, 31, 40, 41]),
}


def run(spark, folder, name, failing_from=None):
    sink, is_ordered, _ = STREAMS[name]
    rows = spark.readStream.options(maxFilesPerTrigger=1, withEventTimeOrder=is_ordered)
    rows = rows.load(str(folder / "input"), "delta").withWatermark("t", "1 hour").limit(8)
    number = F.when(F.col("n") == F.lit(failing_from), F.raise_error("stop here")).otherwise(F.col("n"))
    writer = rows.select(number.alias("n")).writeStream.trigger(availableNow=True)
    writer.start(str(folder / name), sink, checkpointLocation=str(folder / f"{name}.checkpoint")).awaitTermination()


@pytest.mark.parametrize("name", STREAMS)
def test_it_goes_on_without_a_loss_or_a_repeat(spark, tmp_path, name):
    with tarfile.open(SAMPLE) as archive:
        archive.extractall(tmp_path, filter="data")
    for entry in tmp_path.glob("*/_spark_metadata/*"):  # a file sink's log has absolute paths
        entry.write_text(re.sub('file://[^"]*/', f"{entry.parent.parent.as_uri()}/", entry.read_text()))
    logged = [len(list((tmp_path / f"{name}.checkpoint" / log).iterdir())) for log in ("offsets", "commits")]
    assert logged == [2, 1]
    run(spark, tmp_path, name)
    sink, _, expected = STREAMS[name]
    assert sorted(row.n for row in spark.read.load(str(tmp_path / name), sink).collect()) == expected


def make_sample(spark, folder):
    for numbers in FILES:
        rows = spark.createDataFrame([(n,) for n in numbers], "n int").withColumn("t", F.timestamp_seconds("n"))
        rows.coalesce(1).write.save(str(folder / "input"), "delta", "append")
    for name, in_third_batch in [("by_file", 50), ("by_time", 30)]:
        with pytest.raises(StreamingQueryException, match="stop here"):
            run(spark, folder, name, in_third_batch)
        for entry in ("offsets/2", "commits/1"):
            (folder / f"{name}.checkpoint" / entry).unlink()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Server() as server, tarfile.open(sys.argv[1], "x:xz") as archive:
        make_sample(server.session(), Path(folder))
        archive.add(folder, ".")
