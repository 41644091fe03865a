"""The file source."""

import json
import shutil

import pytest
from pyspark.errors import AnalysisException, PySparkException, StreamingQueryException
from streams import batch_sizes, drain, drop_file, forget_commit, output, rows

DAY = 24 * 3600
START = 20_000 * DAY


def numbers(spark, folder, **options):
    return spark.readStream.schema("n long").options(**options).parquet(str(folder / "in"))


def add(folder, *sizes, first=0):
    """Files of these many rows, whose names run against their times."""
    for index, size in enumerate(sizes, first):
        drop_file(folder / "in" / f"{999 - index} +%.parquet", {"n": [index] * size}, modified=START + index)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [15]),
        ({"maxFilesPerTrigger": 3}, [7, 8]),
        ({"maxFilesPerTrigger": 3, "latestFirst": True}, [14, 1]),
        ({"maxBytesPerTrigger": 1}, [1, 2, 4, 8]),
    ],
)
def test_limits_take_files_by_time(spark, tmp_path, options, expected):
    add(tmp_path, 1, 2, 4, 8)
    assert batch_sizes(drain(numbers(spark, tmp_path, **options), tmp_path)) == expected


def test_a_running_query_finds_new_files(spark, tmp_path):
    (tmp_path / "in").mkdir()
    query = numbers(spark, tmp_path).writeStream.format("memory").queryName("seen").start()
    for index in range(3):
        add(tmp_path, 1, first=index)
        query.processAllAvailable()
        assert rows(spark.table("seen")) == [(n,) for n in range(index + 1)]


@pytest.mark.parametrize(("path", "restarts"), [("in", False), ("in", True), ("in/*.parquet", False)])
def test_a_name_is_free_again_once_its_file_is_too_old(spark, tmp_path, path, restarts):
    (tmp_path / "in").mkdir()
    stream = spark.readStream.schema("n long").parquet(str(tmp_path / path))
    writer = stream.writeStream.option("checkpointLocation", str(tmp_path / "checkpoint"))
    query = writer.start(str(tmp_path / "out"))
    names, days = ["a", "a", "b", "a", "c", "late", "a", "a", "d", "e"], [0, 1, 7, 2, 8, 0, 9, 11, 30, 31]
    for n, (name, day) in enumerate(zip(names, days, strict=True)):
        if restarts:
            query.stop()
            query = writer.start(str(tmp_path / "out"))
        drop_file(tmp_path / f"in/{name}.parquet", {"n": [n]}, modified=START + day * DAY)
        query.processAllAvailable()
        if name == "a":  # the others stay, and grow old in place
            (tmp_path / "in/a.parquet").unlink()
    query.stop()
    assert sorted(output(spark, tmp_path)) == [(0,), (2,), (4,), (6,), (8,), (9,)]


def test_each_file_is_read_once_across_restarts_and_compactions(spark, tmp_path):
    for first in (0, 15, 30):
        add(tmp_path, *[1] * 15, first=first)
        drain(numbers(spark, tmp_path, maxFilesPerTrigger=1), tmp_path)
    assert sorted(output(spark, tmp_path)) == [(n,) for n in range(45)]
    header, *lines = (tmp_path / "checkpoint/sources/0/39.compact").read_text().split("\n")
    assert (header, len(lines)) == ("v1", 40)
    assert json.loads(lines[0]) == {
        "path": f"file://{tmp_path}/in/999%20+%25.parquet",
        "timestamp": START * 1000,
        "batchId": 0,
    }


def test_an_orphaned_log_entry_is_reused(spark, tmp_path):
    add(tmp_path, 1, 2)
    drain(numbers(spark, tmp_path, maxFilesPerTrigger=1), tmp_path, "noop")
    forget_commit(tmp_path, 1)
    (tmp_path / "checkpoint/offsets/1").unlink()
    add(tmp_path, 4, first=2)
    assert batch_sizes(drain(numbers(spark, tmp_path), tmp_path, "noop")) == [2, 4]


def test_a_file_far_older_than_the_newest_is_ignored(spark, tmp_path):
    add(tmp_path, 1)
    drain(numbers(spark, tmp_path), tmp_path)
    drop_file(tmp_path / "in/old.parquet", {"n": [8]}, modified=START - 8 * DAY)
    drop_file(tmp_path / "in/recent.parquet", {"n": [6]}, modified=START - 6 * DAY)
    drain(numbers(spark, tmp_path), tmp_path)
    assert output(spark, tmp_path) == [(0,), (6,)]


@pytest.mark.parametrize(
    ("content", "condition"),
    [(b"half a file", "NO_HINT"), ({"n": ["text"]}, "PARQUET_COLUMN_DATA_TYPE_MISMATCH")],
)
def test_a_bad_file_stops_the_query_and_loses_nothing_once_mended(spark, tmp_path, content, condition):
    add(tmp_path, 1)
    drop_file(tmp_path / "in/bad.parquet", content, modified=START + 1)
    add(tmp_path, 1, first=2)
    with pytest.raises(StreamingQueryException, match=rf"{condition}.*bad\.parquet"):
        drain(numbers(spark, tmp_path, maxFilesPerTrigger=1), tmp_path)
    assert output(spark, tmp_path) == [(0,)]
    drop_file(tmp_path / "in/bad.parquet", {"n": [1]})
    drain(numbers(spark, tmp_path, maxFilesPerTrigger=1), tmp_path)
    assert output(spark, tmp_path) == [(0,), (1,), (2,)]


def test_a_planned_file_that_has_gone_is_an_error_unless_ignored(spark, tmp_path):
    add(tmp_path, 1, 2)
    drain(numbers(spark, tmp_path), tmp_path, "noop")
    forget_commit(tmp_path, 0)
    next((tmp_path / "in").glob("999*")).unlink()
    with pytest.raises(StreamingQueryException, match="FILE_NOT_EXIST"):
        drain(numbers(spark, tmp_path), tmp_path, "noop")
    assert batch_sizes(drain(numbers(spark, tmp_path, ignoreMissingFiles=True), tmp_path, "noop")) == [2]


def test_a_lost_source_log_is_an_error_and_not_a_fresh_start(spark, tmp_path):
    add(tmp_path, 1)
    drain(numbers(spark, tmp_path), tmp_path)
    shutil.rmtree(tmp_path / "checkpoint/sources")
    with pytest.raises(PySparkException, match="batch 0 is missing"):
        drain(numbers(spark, tmp_path), tmp_path)


def test_bad_requests_are_refused_before_the_query_starts(spark, tmp_path):
    with pytest.raises(AnalysisException, match="PATH_NOT_FOUND"):
        drain(numbers(spark, tmp_path), tmp_path)
    add(tmp_path, 1)
    with pytest.raises(PySparkException, match="Schema must be specified"):
        drain(spark.readStream.parquet(str(tmp_path / "in")), tmp_path)
    for name, value in [("maxFilesPerTrigger", 0), ("maxFileAge", "soon"), ("cleanSource", "shred")]:
        with pytest.raises(PySparkException, match=name):
            drain(numbers(spark, tmp_path, **{name: value}), tmp_path)


def test_json_in_partition_folders(spark, tmp_path):
    drop_file(tmp_path / "in/site=7/a.json", '{"n":1}\n{"n":2}')
    drop_file(tmp_path / "in/site=8/a.json", '{"n":3}')
    drain(spark.readStream.json(str(tmp_path / "in"), "n int"), tmp_path)
    assert output(spark, tmp_path) == [(1, 7), (2, 7), (3, 8)]


def test_one_querys_sink_is_anothers_source(spark, tmp_path):
    for first in (0, 12):
        add(tmp_path, *[1] * 12, first=first)
        drain(numbers(spark, tmp_path, maxFilesPerTrigger=1), tmp_path)
        drop_file(tmp_path / f"out/uncommitted-{first}.parquet", {"n": [-1]})
        drain(spark.readStream.schema("n long").parquet(str(tmp_path / "out")), tmp_path / "second")
    assert sorted(output(spark, tmp_path / "second")) == [(n,) for n in range(24)]


@pytest.mark.parametrize("mode", ["delete", "archive"])
def test_clean_source_takes_only_files_that_no_restart_needs(spark, tmp_path, mode):
    for number in (1, 2, 3):
        drop_file(tmp_path / "in" / str(number), str(number), modified=number)
    reader = spark.readStream.options(cleanSource=mode, sourceArchiveDir=str(tmp_path / "old"), maxFilesPerTrigger=1)
    drain(reader.text(str(tmp_path / "in")), tmp_path)
    assert output(spark, tmp_path) == [("1",), ("2",), ("3",)]
    assert [path.name for path in (tmp_path / "in").iterdir()] == ["3"]
    archived = sorted(path.name for path in (tmp_path / f"old{tmp_path}/in").glob("*"))
    assert archived == (["1", "2"] if mode == "archive" else [])


def test_an_archive_inside_the_source_is_refused(spark, tmp_path):
    reader = spark.readStream.options(cleanSource="archive", sourceArchiveDir=str(tmp_path / "old"))
    with pytest.raises(PySparkException, match="sourceArchiveDir"):
        drain(reader.text(str(tmp_path)), tmp_path)


@pytest.mark.parametrize("pattern", ["", "/*"])
def test_new_files_are_found_in_a_large_folder(spark, tmp_path, pattern):
    def fill(folder):
        folder.mkdir()
        for number in range(1200):
            (folder / str(number)).touch()

    def arrives(path):
        drop_file(path, path.name)
        query.processAllAvailable()
        return (path.name,) in rows(spark.table("seen"))

    folder = tmp_path / "in"
    fill(folder)
    stream = spark.readStream.option("recursiveFileLookup", True).text(f"{folder}{pattern}")
    query = stream.writeStream.start(format="memory", queryName="seen")
    assert all(arrives(folder / name) for name in ["a", "b", "c", "sub/d", "sub/e"])
    fill(tmp_path / "other")
    folder.rename(tmp_path / "moved")
    (tmp_path / "other").rename(folder)
    assert all(arrives(folder / name) for name in ["f", "g"])
    assert spark.table("seen").count() == 7
    query.stop()


@pytest.mark.parametrize(
    ("format_name", "condition", "counted"),
    [
        ("json", "k > 6", 5),
        ("json", "k > 6.5", 5),
        ("json", "k % 2 = 0", 12),
        ("json", "k > 6 OR s = 'n1'", 6),
        ("json", "k > 6 OR k % 2 = 0", 12),
        ("json", "k IS NULL", 2),
        ("json", "s LIKE '%1'", 2),
        ("json", "NOT k IN (1, 2)", 10),
        ("csv", "k > 6", 3),
        ("csv", "k % 2 = 0", 10),
        ("csv", "k IS NULL", 1),
    ],
)
def test_input_rows_leave_out_what_sparks_parsers_drop(spark, tmp_path, format_name, condition, counted):
    """The counts are Spark's. A JSON record that lacks the field is not dropped until later."""
    lines = {
        "json": [*(json.dumps({"k": k, "s": f"n{k}"}) for k in range(10)), '{"s": "none"}', "{bad"],
        "csv": [*(f"{k},n{k}" for k in range(10)), ",none"],
    }
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a").write_text("\n".join(lines[format_name]))
    stream = spark.readStream.load(str(tmp_path / "in"), format_name, "k int, s string")
    assert batch_sizes(drain(stream.where(condition), tmp_path)) == [counted]
