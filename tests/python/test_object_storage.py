"""Files, tables, the warehouse and checkpoints on S3."""

import io
import json
import random
import subprocess
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake
from object_storage import server_on
from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql import functions as F
from server import HEADRACE
from streams import batch_sizes, drain, drop_file, output, rows

from tools.s3_server import BUCKET, short_pages


@pytest.mark.parametrize("format", ["parquet", "json", "csv", "delta"])
def test_writes_appends_and_overwrites(s3_spark, s3_folder, format):
    def write(numbers, mode):
        frame = s3_spark.createDataFrame([(n, f"a/b &<é+%{n % 2}") for n in numbers], "n long, part string")
        frame.write.format(format).mode(mode).partitionBy("part").save(s3_folder / "out")

    def read():
        reader = s3_spark.read.format(format)
        return rows((reader if format == "delta" else reader.schema("n long, part string")).load(s3_folder / "out"))

    write([1, 2], "error")
    write([3], "append")
    assert read() == [(1, "a/b &<é+%1"), (2, "a/b &<é+%0"), (3, "a/b &<é+%1")]
    with pytest.raises(AnalysisException, match=f"[Pp]ath {s3_folder / 'out'} "):
        write([4], "error")
    write([4], "overwrite")
    assert read() == [(4, "a/b &<é+%0")]
    assert not [name for name in s3_folder.names() if "_temporary" in name or "trial" in name]


def test_reads_what_others_wrote_by_either_scheme(s3_spark, s3_folder):
    names = ["a b.txt", " c .txt", "d+e%20.txt", "é&amp;<.txt", "f?g#h.txt"]
    for name in [*names, "_hidden", "below/not-a-partition.txt"]:
        s3_folder.put(f"in/{name}", name.encode())
    s3_folder.put("in/empty.txt", b"")
    s3_folder.put("in-sibling/x.txt", b"x")
    for path in (s3_folder / "in", (s3_folder / "in/").replace("s3a:", "s3:"), s3_folder / "in/below/..//"):
        assert sorted(row.value for row in s3_spark.read.text(path).collect()) == sorted(names)
    found = s3_spark.read.text(s3_folder / "in/a*").select(F.input_file_name(), "_metadata.file_path")
    assert rows(found) == [(s3_folder / "in/a%20b.txt",) * 2]


def test_keys_may_hold_what_xml_and_urls_cannot(s3_spark, s3_folder):
    names = [f"a{odd}b/c{odd}d.txt" for odd in ["\r", "\n", "\x01", " ", "+", "%2B", "&amp;", "<", "é"]]
    for name in names:
        s3_folder.put(f"in/{name}", name.encode().hex().encode())
    read = s3_spark.read.option("recursiveFileLookup", True).text(s3_folder / "in")
    assert sorted(bytes.fromhex(row.value).decode() for row in read.collect()) == sorted(names)
    s3_spark.sql("SELECT 'new'").write.mode("overwrite").text(s3_folder / "in")
    assert not set(names) & set(s3_folder.names("in/"))


def test_pattern_gives_only_the_partitions_below_it(s3_spark, s3_folder):
    s3_folder.put("year=2025/day=1/x.json", b'{"n": 1}')
    assert [row.asDict() for row in s3_spark.read.json(s3_folder / "year=*").collect()] == [{"n": 1, "day": 1}]


def test_names_what_is_missing(s3_spark, s3_folder):
    with pytest.raises(AnalysisException, match=f"Path does not exist: {s3_folder / 'nothing'}"):
        s3_spark.read.json(s3_folder / "nothing").collect()
    with pytest.raises(PySparkException, match=r"s3a://no-such-bucket/.*NoSuchBucket"):
        s3_spark.read.json("s3a://no-such-bucket/x").collect()


def test_listing_follows_pages_and_asks_for_no_file_by_itself(s3, s3_spark, s3_folder):
    for n in range(11):
        s3_folder.put(f"in/p={n % 4}/{n}.json", json.dumps({"n": n}).encode())
    s3.proxy.inject(short_pages(2), "^LIST")
    found = s3_spark.read.schema("n long").json(s3_folder / "in").collect()
    assert sorted(map(tuple, found)) == [(n, n % 4) for n in range(11)]
    assert any("continuation-token" in request.query for request in s3.proxy.requests())
    assert not [request for request in s3.proxy.requests() if request.kind == "HEAD" and ".json" in request.target]


def test_large_file_goes_up_in_parts_and_comes_down_in_ranges(s3, s3_spark, s3_folder):
    noise = s3_spark.range(0, 1_200_000, numPartitions=1).select("id", *[F.xxhash64("id", F.lit(n)) for n in (1, 2)])
    noise = noise.toDF("id", "a", "b")
    noise.coalesce(1).write.format("delta").save(s3_folder / "t")
    assert sum("partNumber" in request.query for request in s3.proxy.requests()) >= 2
    files = [s3_folder.get(f"t/{name}") for name in s3_folder.names("t/") if name.endswith(".parquet")]
    assert sum(pq.read_table(io.BytesIO(content)).num_rows for content in files) == 1_200_000

    s3.proxy.reset()
    digest = [F.sum("id"), F.bit_xor("a"), F.bit_xor("b")]
    assert s3_spark.read.format("delta").load(s3_folder / "t").agg(*digest).first() == noise.agg(*digest).first()
    reads = [request for request in s3.proxy.requests() if request.target.endswith(".parquet")]
    assert all("range" in request.headers for request in reads)
    assert len(reads) < 60


def test_reading_one_column_leaves_the_others(s3, s3_spark, s3_folder):
    rng = random.Random(1)
    table = pa.table({"n": range(4000), "blob": [rng.randbytes(4000) for _ in range(4000)]})
    content = io.BytesIO()
    pq.write_table(table, content)
    s3_folder.put("wide.parquet", content.getvalue())
    assert s3_spark.read.parquet(s3_folder / "wide.parquet").agg(F.sum("n")).first()[0] == sum(range(4000))
    ranges = [request.headers["range"][6:].split("-") for request in s3.proxy.requests() if request.kind == "GET"]
    assert sum(int(last) - int(first) for first, last in ranges) < len(content.getvalue()) / 8


def test_the_columns_of_a_row_group_come_in_a_few_requests(s3, s3_spark, s3_folder):
    noise = np.random.default_rng(1).integers(0, 2**40, (60, 100_000))
    table = pa.table({f"c{n}": column for n, column in enumerate(noise)})
    content = io.BytesIO()
    pq.write_table(table, content, row_group_size=60_000, compression="none", use_dictionary=["c0", "c7"])
    s3_folder.put("wide.parquet", content.getvalue())
    frame = s3_spark.read.parquet(s3_folder / "wide.parquet")
    for chosen, most_requests in ((range(60), 10), ([59, 0, 7, 8], 12)):
        s3.proxy.reset()
        sums = frame.agg(*[F.sum(f"c{n}") for n in chosen]).first()
        assert list(sums) == [noise[n].sum() for n in chosen]
        assert sum(request.kind == "GET" for request in s3.proxy.requests()) <= most_requests


def test_large_text_is_read_whole(s3_spark, s3_folder):
    s3_folder.put("big.csv", "".join(f"{n},{'x' * 40}\n" for n in range(400_000)).encode())
    frame = s3_spark.read.schema("n long, s string").csv(s3_folder / "big.csv")
    assert tuple(frame.agg(F.count("*"), F.sum("n")).first()) == (400_000, sum(range(400_000)))


def test_delta_tables_are_shared_with_delta_rs(s3, s3_spark, s3_folder):
    for n in range(0, 12, 2):
        write_deltalake(s3_folder / "t", pa.table({"id": [n]}), mode="append", storage_options=s3.storage_options)
        s3_spark.range(n + 1, n + 2).write.format("delta").mode("append").save(s3_folder / "t")
    assert s3_folder.peer_rows("t") == rows(s3_spark.sql(f"SELECT * FROM delta.`{s3_folder / 't'}`"))
    assert sorted(s3_folder.peer_rows("t")) == [(n,) for n in range(12)]
    assert rows(s3_spark.read.format("delta").load(s3_folder / "t", versionAsOf=1)) == [(0,), (1,)]
    drain(s3_spark.readStream.format("delta").load(s3_folder / "t"), s3_folder, "delta")
    assert s3_folder.peer_rows("out") == s3_folder.peer_rows("t")


@pytest.mark.parametrize("has_vectors", [False, True])
def test_delta_tables_are_changed_compacted_and_vacuumed(s3_spark, s3_folder, has_vectors):
    table = f"delta.`{s3_folder / 't'}`"
    properties = f"delta.enableChangeDataFeed = true, delta.enableDeletionVectors = {has_vectors}"
    s3_spark.conf.set("spark.databricks.delta.retentionDurationCheck.enabled", "false")
    for statement in [
        f"CREATE TABLE {table} (k INT, v INT) USING delta TBLPROPERTIES ({properties})",
        f"INSERT INTO {table} VALUES (1, 1), (2, 2), (3, 3)",
        f"DELETE FROM {table} WHERE k = 1",
        f"MERGE INTO {table} t USING (VALUES (2, 20), (4, 40) s(k, v)) ON t.k = s.k "
        "WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *",
        f"UPDATE {table} SET v = 0",
        f"RESTORE TABLE {table} TO VERSION AS OF 3",
    ]:
        s3_spark.sql(statement)
    changes = s3_spark.read.format("delta").load(
        s3_folder / "t", readChangeFeed=True, startingVersion=2, endingVersion=2
    )
    assert rows(changes.select("k", "_change_type")) == [(1, "delete")]
    s3_spark.sql(f"OPTIMIZE {table}")
    s3_spark.sql(f"VACUUM {table} RETAIN 0 HOURS")
    assert rows(s3_spark.table(table)) == s3_folder.peer_rows("t") == [(2, 20), (3, 3), (4, 40)]
    assert len([name for name in s3_folder.names("t/") if name.endswith((".parquet", ".bin"))]) == 1


def test_warehouse_outlives_its_server(s3, s3_folder, tmp_path):
    with server_on(s3, "--warehouse", s3_folder / "w", cwd=tmp_path) as server:
        spark = server.session()
        spark.sql("CREATE DATABASE d")
        spark.sql(f"CREATE DATABASE on_disk LOCATION '{tmp_path / 'on_disk'}'")
        spark.sql("CREATE TABLE d.empty (n INT) USING parquet")
        spark.sql("CREATE TABLE d.a USING delta AS SELECT 1 AS n")
        spark.sql("CREATE TABLE d.p USING parquet PARTITIONED BY (k) AS SELECT 2 AS n, 'x' AS k")
        spark.sql("ALTER TABLE d.a RENAME TO d.b")
        spark.sql("ALTER TABLE d.p PARTITION (k = 'x') RENAME TO PARTITION (k = 'y')")
        server.restart()
        spark = server.session()
        assert [table.name for table in spark.catalog.listTables("d")] == ["b", "empty", "p"]
        assert [rows(spark.table(f"d.{name}")) for name in ("b", "empty", "p")] == [[(1,)], [], [(2, "y")]]
        assert ("Location", s3_folder / "w/d.db/b", "") in rows(spark.sql("DESCRIBE EXTENDED d.b"))
        assert s3_folder.names("w/d.db/a/") == []
        spark.sql("DROP TABLE d.b")
        for name in "ab":
            spark.sql(f"CREATE TABLE d.{name} USING delta AS SELECT 3 AS n")
            assert rows(spark.table(f"d.{name}")) == [(3,)]
        spark.sql("DROP DATABASE d CASCADE")
        assert [name for name in s3_folder.names("w/d.db/") if name and not name.endswith("/")] == []
        assert [database.name for database in spark.catalog.listDatabases()] == ["default", "on_disk"]


def test_file_stream_resumes_into_a_file_sink(s3_spark, s3_folder, tmp_path):
    numbers = s3_spark.readStream.schema("n long").option("maxFilesPerTrigger", 2)
    for n in range(3):
        s3_folder.put(f"in/{n} +%.json", b'{"n": %d}' % n)
    query = drain(numbers.json(s3_folder / "in"), s3_folder)
    assert batch_sizes(query) == [2, 1]
    assert query.lastProgress.sources[0].description == f"FileStreamSource[{s3_folder / 'in'}]"
    s3_folder.put("in/3.json", b'{"n": 3}')
    assert batch_sizes(drain(numbers.json(s3_folder / "in"), s3_folder)) == [1]
    assert output(s3_spark, s3_folder) == [(0,), (1,), (2,), (3,)]

    s3_folder.put("out/not-in-the-log.parquet", b"half a file")
    follower = s3_spark.readStream.schema("n long").parquet(s3_folder / "out")
    drain(follower, tmp_path)
    assert output(s3_spark, tmp_path) == [(0,), (1,), (2,), (3,)]


def test_idle_file_stream_only_lists(s3, s3_spark, s3_folder):
    s3_folder.put("in/a.txt", b"a")
    query = s3_spark.readStream.text(s3_folder / "in").writeStream.format("noop").start()
    query.processAllAvailable()
    s3.proxy.reset()
    query.processAllAvailable()
    query.stop()
    assert {(request.kind, request.query.get("prefix")) for request in s3.proxy.requests()} == {
        ("LIST", f"{s3_folder.prefix}in/")
    }


@pytest.mark.parametrize("on_disk", [False, True])
def test_read_files_are_archived(s3_spark, s3_folder, tmp_path, on_disk):
    for name in "ab":
        s3_folder.put(f"in/{name}+ %.txt", name.encode())
    archive = str(tmp_path) if on_disk else s3_folder / "archive"
    options = {"cleanSource": "archive", "sourceArchiveDir": archive, "maxFilesPerTrigger": 1}
    drain(s3_spark.readStream.options(**options).text(s3_folder / "in"), s3_folder)
    assert s3_folder.names("in/") == ["b+ %.txt"]
    archived = f"{s3_folder.prefix}in/a+ %.txt"
    assert ((tmp_path / archived).read_bytes() if on_disk else s3_folder.get(f"archive/{archived}")) == b"a"


def counts(spark, folder):
    keys = spark.readStream.schema("k long").option("maxFilesPerTrigger", 1).parquet(str(folder))
    return keys.groupBy("k").count()


def test_state_is_restored_from_a_snapshot_and_old_files_go(s3, s3_spark, s3_folder, tmp_path):
    s3_spark.conf.set("spark.sql.streaming.stateStore.minDeltasForSnapshot", 2)
    s3_spark.conf.set("spark.sql.streaming.minBatchesToRetain", 2)
    for run in range(3):
        for n in range(5):
            drop_file(tmp_path / f"{run}-{n}.parquet", {"k": [0, 1]})
        drain(counts(s3_spark, tmp_path), s3_folder, "delta", "complete")
    assert s3_folder.peer_rows("out") == [(0, 15), (1, 15)]
    assert any(request.kind == "GET" and request.target.endswith(".sst") for request in s3.proxy.requests())
    assert s3_folder.names("checkpoint/commits/") == ["13", "14"]
    assert "0-0.changelog" not in s3_folder.names("checkpoint/state/changelogs/")
    assert s3_spark.read.format("statestore").load(s3_folder / "checkpoint").count() == 2
    command = [HEADRACE, "checkpoint", "verify", *s3.arguments, s3_folder / "checkpoint"]
    assert "files checked, 0 faults" in subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_requests_are_few_and_reported(s3, s3_spark, s3_folder, tmp_path):
    s3_spark.conf.set("spark.sql.shuffle.partitions", 200)
    for n in range(6):
        drop_file(tmp_path / f"{n}.parquet", {"k": range(5000)})
    query = drain(counts(s3_spark, tmp_path), s3_folder, "delta", "complete")
    assert query.lastProgress.stateOperators[0].numShufflePartitions == 200
    reported = [json.loads(progress.json)["objectStoreRequests"] for progress in query.recentProgress]

    # The proxy's record, cut after each batch's commit.
    seen = [Counter()]
    for request in s3.proxy.requests():
        seen[-1].update([request.kind.lower(), "total"])
        if request.kind == "PUT" and "/checkpoint/commits/" in request.target:
            seen.append(Counter())
    assert [+Counter(batch) for batch in reported[1:6]] == seen[1:6]
    print("requests of a batch:", reported[5])
    # Beside the data files, of which there is at most one for each thread.
    data_files = [name for name in s3_folder.names("out/") if name.endswith(".parquet") and "/" not in name]
    assert sum(batch["total"] for batch in reported[1:6]) - len(data_files) * 5 / 6 <= 5 * 10


def test_delta_sink_does_not_list_its_log_at_each_checkpoint(s3, s3_spark, s3_folder):
    for batch in range(4):
        s3_folder.put(f"in/{batch}.txt", b"line")
    lines = s3_spark.readStream.option("maxFilesPerTrigger", 1).text(s3_folder / "in")
    drain(lines, s3_folder, "delta", **{"delta.checkpointInterval": 1})
    on_log = [str(request) for request in s3.proxy.requests() if "out/_delta_log" in str(request)]
    checkpoints = [at for at, text in enumerate(on_log) if text.startswith("PUT") and "checkpoint.parquet" in text]
    assert len(checkpoints) == 3
    assert not [text for text in on_log[checkpoints[1] :] if text.startswith("LIST")]


def test_local_stream_reports_no_requests(s3_spark, tmp_path):
    drop_file(tmp_path / "in" / "0.parquet", {"k": [1]})
    query = drain(counts(s3_spark, tmp_path / "in"), tmp_path, "delta", "complete")
    assert "objectStoreRequests" not in json.loads(query.lastProgress.json)


@pytest.mark.parametrize("scheme", ["gs", "abfss", "wasbs", "hdfs", "s3n"])
def test_other_schemes_are_refused_by_name(s3_spark, scheme):
    with pytest.raises(PySparkException, match=f'file system "{scheme}".* is not supported'):
        s3_spark.range(1).write.parquet(f"{scheme}://{BUCKET}/x")
