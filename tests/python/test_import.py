"""`headrace checkpoint import`, on checkpoints that real Spark wrote. spark_jobs.py makes the samples."""

import json
import shutil
import tarfile
from pathlib import Path

import pytest
import spark_jobs
from pyspark.errors import PySparkException
from pyspark.sql import functions as F
from server import checkpoint_command
from streams import contents

SAMPLES = Path(__file__).parent.parent / "samples"
RUNS = spark_jobs.RUNS_BY_VERSION
ORDER = "spark.headrace.import.aggregateOrder"
TESTED_APART = {"reused", "join_in_one_store", "histogram"}


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    for version in RUNS:
        with tarfile.open(SAMPLES / f"spark_{version}.tar.xz") as archive:
            archive.extractall(folder / version, filter="data")
    return folder


def rounded(rows):
    return sorted((json.loads(row, parse_float=lambda text: f"{float(text):.9g}") for row in rows), key=repr)


class Job:
    """A sample, moved to a folder of its own, with the last of its input waiting."""

    def __init__(self, spark, sample, folder):
        self.spark, self.folder, self.query = spark, folder, RUNS[sample.parent.name][sample.name][0]
        self.original, self.imported = folder / "spark", folder / "imported"
        shutil.copytree(sample, folder)
        recorded = json.loads((folder / "recorded.json").read_text())
        self.expected = rounded(recorded["rows"])
        for log in [*folder.glob("spark/sources/*/*"), *folder.glob("out/_spark_metadata/*")]:
            log.write_text(log.read_text().replace(recorded["folder"], str(folder)))
        spark_jobs.arrive(folder, len(spark_jobs.ARRIVALS) - 1)
        spark.conf.set("spark.sql.ansi.enabled", False)

    def convert(self):
        return checkpoint_command("import", self.original, self.imported)

    def refusal(self):
        done = self.convert()
        assert done.returncode == 1, done
        assert not self.imported.exists()
        return done.stderr

    def run(self, query=None, checkpoint="imported", **options):
        writer = spark_jobs.writer(self.spark, query or self.query, self.folder, checkpoint, **options)
        running = writer.trigger(availableNow=True).start()
        running.awaitTermination()
        return running

    def finish(self, **options):
        if not self.imported.exists():
            done = self.convert()
            assert done.returncode == 0, done.stderr
        query = self.run(**options)
        assert rounded(spark_jobs.result(self.spark, self.folder)) == self.expected
        return query

    def last_batch(self):
        return max(int(path.name) for path in self.original.glob("commits/*"))


@pytest.fixture
def job(spark, samples, tmp_path):
    return lambda name, version="4.1": Job(spark, samples / version / name, tmp_path / "job")


@pytest.mark.parametrize(
    ("version", "name"),
    [(version, name) for version, names in RUNS.items() for name in names if name not in TESTED_APART],
)
def test_a_job_ends_as_it_did_on_spark(job, version, name):
    moved = job(name, version)
    before = contents(moved.original)
    query = moved.finish()
    assert contents(moved.original) == before
    assert query.id == json.loads((moved.original / "metadata").read_text())["id"]
    assert query.recentProgress[0].batchId == moved.last_batch() + 1
    assert not (moved.imported / "import").exists()
    assert checkpoint_command("verify", moved.imported).returncode == 0


def test_a_job_may_gain_an_idle_timeout_as_it_moves(job):
    job("aggregates").finish(**{"headrace.idleTimeout": "1 hour"})


@pytest.mark.parametrize("name", ["aggregates", "dedup", "join_with_ids"])
def test_changes_alone_give_the_same_state_as_a_snapshot(job, name):
    moved = job(name)
    snapshots = [*moved.original.rglob("*.snapshot"), *moved.original.rglob("*.zip")]
    assert snapshots
    for snapshot in snapshots:
        snapshot.unlink()
    moved.finish()


@pytest.mark.parametrize("is_published", [True, False])
def test_an_unfinished_batch_comes_out_once_whatever_the_partitions(job, spark, is_published):
    moved = job("dedup")
    last = moved.last_batch()
    assert (moved.folder / f"out/_spark_metadata/{last}").read_text().count("\n") > 0
    (moved.original / f"commits/{last}").unlink()
    if not is_published:
        (moved.folder / f"out/_spark_metadata/{last}").unlink()
    assert f"repeats the unfinished batch {last}" in moved.convert().stdout
    spark.conf.set("spark.sql.streaming.stateStore.partitions", 7)
    reports = moved.finish().recentProgress
    assert [(each.batchId, each.stateOperators[0].numShufflePartitions) for each in reports[:2]] == [
        (last, 2),
        (last + 1, 7),
    ]


def test_a_first_batch_that_never_committed_is_run(job):
    moved = job("dedup")
    shutil.rmtree(moved.folder / "out")
    for path in [*moved.original.glob("commits/*"), *moved.original.glob("offsets/[1-9]")]:
        path.unlink()
    moved.finish()


def test_a_query_on_sparks_own_checkpoint_names_the_command(job):
    moved = job("reordered")
    with pytest.raises(PySparkException, match=f"headrace checkpoint import {moved.original} NEW_CHECKPOINT"):
        moved.run(checkpoint="spark")


def test_another_job_is_refused_and_loses_nothing(job):
    def grouped(*keys):
        return lambda events: spark_jobs.marked(events).groupBy(*keys).agg(F.sum("v"), F.sum(-F.col("v")))

    moved = job("reordered")
    assert "stateStoreSave: 6 rows" in moved.convert().stdout
    for query, difference in [
        (spark_jobs.dedup, r"state of \(stateStoreSave\), but the job's stateful operators are \(dedupe\)"),
        (grouped(F.window("t", "1 minute")), r"has the key \(k string, window struct"),
        (grouped("k", F.window("t", "2 minutes")), "windows of 60000000 microseconds, but the job's have 120000000"),
        (lambda events: spark_jobs.by_minute(events).count(), r"\(sum bigint, sum bigint\), .* \(count bigint\)"),
        (lambda events: spark_jobs.reordered(events.union(events)), "offsets for 1 sources"),
    ]:
        with pytest.raises(PySparkException, match=f"HEADRACE_IMPORT_MISMATCH.*{difference}"):
            moved.run(query)
    moved.finish()


def test_an_order_of_aggregates_that_cannot_be_told_is_asked_for(job, spark):
    moved = job("reused")
    with pytest.raises(PySparkException, match=f"HEADRACE_IMPORT_AMBIGUOUS.*{ORDER}"):
        moved.finish()
    spark.conf.set(ORDER, "written")
    moved.finish()


def test_an_aggregate_that_cannot_be_converted_is_named(job):
    with pytest.raises(PySparkException, match="Spark's state of the aggregate histogram_numeric is not supported"):
        job("histogram").finish()


def test_reads_of_one_stream_that_stopped_apart_are_refused(job):
    moved = job("union")
    offsets = moved.original / f"offsets/{moved.last_batch()}"
    offsets.write_text(offsets.read_text().removesuffix('{"logOffset":2}') + '{"logOffset":1}')
    with pytest.raises(PySparkException, match="stopped at different places"):
        moved.finish()


def test_a_format_that_cannot_be_converted_is_named(job):
    assert "join.stateFormatVersion=3" in job("join_in_one_store").refusal()


@pytest.mark.parametrize(
    ("files", "old", "new", "cause"),
    [
        ("state/0/_metadata/metadata", "stateStoreSave", "applyInPandasWithState", "state of applyInPandasWithState"),
        ("offsets/*", "org.apache.spark.sql.execution", "com.databricks.sql", "state of com.databricks.sql"),
        ("offsets/*", '"unsaferow"', '"avro"', "encodingFormat is avro"),
        (
            "offsets/*",
            '"conf":{',
            '"conf":{"spark.sql.streaming.stateStore.rowChecksum.enabled":"true",',
            "rowChecksum",
        ),
        ("offsets/*", '"lzf"', '"my.Codec"', "compressed with my.Codec"),
        ("offsets/*", '"lzf"', '"lz4"', "not compressed with lz4"),
        ("offsets/*", 'partitions":"2"', 'partitions":"1"', "more than the 1 partitions"),
        ("offsets/*", '"logOffset":2', '"logOffset":3', "the entry of batch 3 is missing"),
        ("offsets/*", '"logOffset":2', '"sourceVersion":3,"reservoirId":"x"', "schemaTrackingLocation"),
        ("offsets/*", "v1\n", "v7\n", "offset log of version v7"),
    ],
)
def test_what_an_edited_checkpoint_says_is_refused_by_name(job, files, old, new, cause):
    moved = job("reordered")
    for path in moved.original.glob(files):
        path.write_text(path.read_text().replace(old, new))
    assert cause in moved.refusal()


def test_logs_may_have_been_saved_by_an_editor(job):
    moved = job("reordered")
    for path in [path for log in ("offsets", "commits", "sources/0") for path in (moved.original / log).iterdir()]:
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    moved.finish()


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("aggregates", "0/0/{version}.delta"),
        ("aggregates", "0/0/_metadata/schema"),
        ("dedup_and_limit", "1/1/{version}.delta"),
        ("join", "0/1/left-keyWithIndexToValue/{version}.delta"),
        ("reordered", "0/1/{version}.delta"),
        ("sessions", "0/0/{version}.zip"),
        ("dedup", "0/1/{version}.changelog"),
    ],
)
def test_a_state_file_that_is_cut_short_or_missing_is_named(job, name, files):
    moved = job(name, "3.5")  # which has no checksums to say so
    path = moved.original / "state" / files.format(version=moved.last_batch() + 1)
    good = path.read_bytes()
    for size in (0, 3, len(good) // 3):
        path.write_bytes(good[:size])
        assert f"{path} is damaged" in moved.refusal()
    path.unlink()
    assert path.name in moved.refusal()


@pytest.mark.parametrize(
    ("version", "name", "files"),
    [("3.5", "aggregates", "{version}.delta"), ("4.1", "reordered", "{version}.delta"), ("3.5", "sessions", "SSTs/*")],
)
def test_an_altered_state_file_is_noticed(job, version, name, files):
    moved = job(name, version)
    for path in moved.original.glob("state/0/*/" + files.format(version=moved.last_batch() + 1)):
        content = bytearray(path.read_bytes())
        content[min(30, len(content) - 1)] ^= 4
        path.write_bytes(content)
    assert "is damaged" in moved.refusal()


def test_an_import_that_is_damaged_or_unfinished_does_not_run(job):
    moved = job("sessions")
    moved.convert()
    for path in (next(moved.imported.glob("import/state/*")), moved.imported / "import/manifest"):
        good = path.read_bytes()
        path.write_bytes(good[:-1]) if path.name != "manifest" else path.unlink()
        assert f"{path} is damaged" in checkpoint_command("verify", moved.imported).stdout
        with pytest.raises(PySparkException, match=f"{path} is damaged"):
            moved.run()
        path.write_bytes(good)
    moved.finish()


def test_the_folders_must_be_sparks_and_a_new_one(job):
    moved = job("reordered")
    moved.convert()
    before = contents(moved.folder)
    for source, target, cause in [
        ("spark", "imported", "is not an empty folder"),
        ("spark", "recorded.json", "is not an empty folder"),
        ("spark", "spark/inside", "must lie outside"),
        ("imported", "new", "is Headrace's already"),
        ("out", "new", "There is no checkpoint of Spark's"),
    ]:
        assert cause in checkpoint_command("import", moved.folder / source, moved.folder / target).stderr
    assert contents(moved.folder) == before
