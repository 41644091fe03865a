"""Batch reading and writing of Delta tables, with delta-rs as the independent peer."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from delta_peer import actions, append, commit, commit_file, peer_rows
from deltalake import DeltaTable
from pyspark.errors import AnalysisException, PySparkException
from streams import drop_file, rows

NOON = datetime(2024, 1, 31, 12, 0, 0, 500)


@pytest.fixture
def table(tmp_path):
    return tmp_path / "a table"


def load(spark, table, **options):
    return spark.read.format("delta").options(**options).load(str(table))


def save(frame, table, mode="append", **options):
    frame.write.save(str(table), "delta", mode, **options)


def test_delta_rs_reads_every_type(spark, table):
    schema = (
        "a boolean, b tinyint, c float, d decimal(30,2), e string, f binary, g date, h timestamp_ntz, "
        "i array<int>, j struct<x:int>"
    )
    values = (
        True,
        1,
        0.5,
        Decimal("12345678901234567890.12"),
        "é",
        b"\0",
        date(2024, 1, 31),
        NOON,
        [1, None],
        {"x": 1},
    )
    save(spark.createDataFrame([values], schema), table)
    assert peer_rows(table) == [values]
    assert DeltaTable(table).protocol().reader_features == ["timestampNtz"]


PARTITION_VALUES = [
    ("string", "a b/c%3A+é"),
    ("int", -1),
    ("boolean", True),
    ("date", date(2024, 1, 31)),
    ("timestamp", NOON.replace(tzinfo=UTC)),
    ("decimal(5,2)", Decimal("1.50")),
]


@pytest.mark.parametrize(("kind", "value"), PARTITION_VALUES)
def test_partition_values_cross_in_both_directions(spark, tmp_path, kind, value):
    frame = spark.createDataFrame([(value, 1), (None, 2)], f"p {kind}, n long")
    expected, data = rows(frame), frame.toArrow()
    append(tmp_path / "theirs", data, partition_by=["p"])
    assert rows(load(spark, tmp_path / "theirs")) == expected

    spark.conf.set("spark.sql.session.timeZone", "Asia/Tokyo")
    save(frame, tmp_path / "ours", partitionBy="p")
    assert set(peer_rows(tmp_path / "ours")) == {(value, 1), (None, 2)}
    assert rows(load(spark, tmp_path / "ours")) == expected


def test_statistics_bound_each_file(spark, table):
    schema = "n long, d double, s string, t timestamp, m decimal(25,1), nested struct<x:int>, flag boolean"
    huge = Decimal("123456789012345678901234.5")
    values = [(2**62 + 1, 1.0, "z" * 40, NOON, huge, (1,), True), (-1, float("nan"), "a", None, None, None, None)]
    save(spark.createDataFrame(values, schema), table)
    [add] = actions(table, 0, "add")
    shared = {"t": "2024-01-31T12:00:00.000Z", "m": huge, "nested": {"x": 1}}
    assert json.loads(add["stats"], parse_float=Decimal) == {
        "numRecords": 2,
        "minValues": {"n": -1, "s": "a", **shared},
        "maxValues": {"n": 2**62 + 1, "s": "z" * 32 + "\x7f", **shared},
        "nullCount": {"n": 0, "d": 0, "s": 0, "t": 1, "m": 1, "nested": {"x": 1}, "flag": 1},
    }


def test_a_read_follows_the_table_unless_it_travels_in_time(spark, table):
    append(table, {"n": [1, 2]})
    latest = load(spark, table)
    assert rows(latest) == [(1,), (2,)]
    DeltaTable(table).delete("n = 1")
    append(table, {"n": [3]})
    assert rows(latest) == [(2,), (3,)]
    assert rows(load(spark, table, versionAsOf=1)) == [(2,)]
    with pytest.raises(AnalysisException, match=r"DELTA_VERSION_NOT_FOUND.*\[0, 2\]"):
        load(spark, table, versionAsOf=3).collect()


def test_save_modes(spark, table):
    save(spark.range(1), table, "error")
    with pytest.raises(AnalysisException, match="DELTA_PATH_EXISTS"):
        save(spark.range(1, 2), table, "error")
    save(spark.range(2, 3), table, "ignore")
    save(spark.range(3, 4), table)
    assert peer_rows(table) == [(0,), (3,)]
    save(load(spark, table).where("id > 0"), table, "overwrite")
    assert peer_rows(table) == [(3,)]


def test_columns_match_by_name_and_are_cast(spark, table):
    append(table, {"a": [1], "b": ["x"], "s": [{"x": 1, "y": 2.0}]})
    save(spark.sql("SELECT named_struct('Y', 3) AS S, 2 AS A"), table)
    assert peer_rows(table) == [(1, "x", {"x": 1, "y": 2.0}), (2, None, {"x": None, "y": 3.0})]
    with pytest.raises(AnalysisException, match="DELTA_FAILED_TO_MERGE_FIELDS"):
        save(spark.sql("SELECT 'text' AS a"), table)


def test_the_schema_changes_only_on_request(spark, table):
    save(spark.range(1), table)
    wider = spark.sql("SELECT 'x' AS extra, 1L AS id")
    with pytest.raises(AnalysisException, match="DELTA_METADATA_MISMATCH"):
        save(wider, table, "overwrite")
    save(wider, table, mergeSchema=True)
    assert peer_rows(table) == [(0, None), (1, "x")]
    with pytest.raises(AnalysisException, match="DELTA_METADATA_MISMATCH"):
        save(wider, table, partitionBy="extra")
    save(wider.select("extra"), table, "overwrite", overwriteSchema=True)
    assert peer_rows(table) == [("x",)]


def test_not_null_and_append_only_are_enforced(spark, table):
    schema = pa.schema([pa.field("id", pa.int64(), nullable=False)])
    DeltaTable.create(table, schema, configuration={"delta.appendOnly": "true"})
    save(spark.range(1), table)
    with pytest.raises(PySparkException, match="DELTA_NOT_NULL_CONSTRAINT_VIOLATED"):
        save(spark.sql("SELECT CAST(NULL AS BIGINT) AS id"), table)
    with pytest.raises(PySparkException, match="DELTA_CANNOT_MODIFY_APPEND_ONLY"):
        save(spark.range(1), table, "overwrite")
    assert peer_rows(table) == [(0,)]


def test_idempotent_writes(spark, table):
    for value, version in enumerate([1, 1, 0, 5]):
        save(spark.range(value, value + 1), table, txnAppId="job", txnVersion=version)
    assert peer_rows(table) == [(0,), (3,)]


def test_concurrent_appends_all_land(spark, table):
    save(spark.range(0), table)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: save(spark.range(n, n + 1), table), range(24)))
    assert sorted(peer_rows(table)) == [(n,) for n in range(24)]


def test_delta_rs_reads_our_checkpoints(spark, table):
    spark.conf.set("spark.headrace.delta.minCheckpointInterval", "0s")
    for n in range(12):
        frame = spark.sql(f"SELECT {n} AS n, {'NULL' if n % 2 else n} + 0 AS p")
        save(frame, table, "overwrite" if n == 8 else "append", partitionBy="p", txnAppId=f"job{n}", txnVersion=n)
    for version in range(10):
        commit_file(table, version).unlink()
    assert json.loads((table / "_delta_log/_last_checkpoint").read_text())["version"] == 10
    assert set(peer_rows(table)) == set(rows(load(spark, table))) == {(8, 8), (9, None), (10, 10), (11, None)}
    assert DeltaTable(table).transaction_version("job3") == 3


def test_delta_rs_reads_the_files_that_a_stream_carries_between_checkpoints(spark, table, tmp_path):
    spark.conf.set("spark.headrace.delta.minCheckpointInterval", "0s")
    for n in range(32):
        drop_file(tmp_path / f"in/{n}.json", json.dumps({"n": n, "p": n % 3 or None}))
    stream = spark.readStream.schema("n long, p long").option("maxFilesPerTrigger", 1).json(str(tmp_path / "in"))
    writer = stream.writeStream.trigger(availableNow=True).partitionBy("p")
    writer.start(str(table), "delta", checkpointLocation=str(tmp_path / "checkpoint")).awaitTermination()
    for version in range(30):
        commit_file(table, version).unlink()
    assert sorted(peer_rows(table)) == [(n, n % 3 or None) for n in range(32)]


def test_checkpoints_keep_a_distance_in_time(spark, table):
    spark.conf.set("spark.headrace.delta.minCheckpointInterval", "1h")
    for _ in range(11):
        save(spark.range(1), table)
    assert not list(table.glob("_delta_log/*.parquet"))


@pytest.mark.parametrize("parts", [1, 2])
def test_we_read_delta_rs_checkpoints(spark, table, parts):
    for n in range(3):
        append(table, {"n": [n], "p": ["a b"]}, partition_by=["p"])
    DeltaTable(table).create_checkpoint()
    append(table, {"n": [3], "p": ["c"]})
    commit_file(table, 0).unlink()
    if parts == 2:
        [whole] = table.glob("_delta_log/*.checkpoint.parquet")
        state = pq.read_table(whole)
        for number, part in enumerate([state[:2], state[2:]], 1):
            pq.write_table(part, whole.with_suffix(f".{number:010}.{parts:010}.parquet"))
        whole.unlink()
    assert rows(load(spark, table)) == [(0, "a b"), (1, "a b"), (2, "a b"), (3, "c")]


def test_a_damaged_checkpoint_is_passed_over_while_the_commits_last(spark, table):
    append(table, {"n": [1]})
    append(table, {"n": [2]})
    commit_file(table, 1).with_suffix(".checkpoint.parquet").write_text("torn")
    assert rows(load(spark, table)) == [(1,), (2,)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "DELTA_VERSIONS_NOT_CONTIGUOUS"),
        ("", "01.json is damaged"),
        pytest.param('{"commitInfo":' + "[" * 500_000 + "]" * 500_000 + "}", "nested too deeply", id="deep"),
        ('{"add":{"path":1}}', "01.json is damaged"),
        ('{"add":{"path":"a","size":1e100}}', "01.json is damaged"),
    ],
)
def test_a_damaged_log_is_an_error(spark, table, content, message):
    for n in range(3):
        append(table, {"n": [n]})
    commit_file(table, 1).unlink()
    if content is not None:
        commit_file(table, 1).write_text(content)
    with pytest.raises(PySparkException, match=message):
        load(spark, table).collect()


@pytest.mark.parametrize("feature", ["catalogManaged", "fromTheFuture"])
def test_reader_features_that_are_not_built_are_refused_by_name(spark, table, feature):
    append(table, {"id": [1]})
    protocol = {"minReaderVersion": 3, "minWriterVersion": 7, "readerFeatures": [feature], "writerFeatures": [feature]}
    commit(table, 1, {"protocol": protocol})
    with pytest.raises(PySparkException, match=f"DELTA_UNSUPPORTED_FEATURES_FOR_READ.*{feature}"):
        load(spark, table).collect()


def test_writer_features_stop_only_writes(spark, table):
    append(table, {"id": [1]})
    commit(table, 1, {"protocol": {"minReaderVersion": 1, "minWriterVersion": 7, "writerFeatures": ["rowTracking"]}})
    assert rows(load(spark, table)) == [(1,)]
    with pytest.raises(PySparkException, match=r"DELTA_UNSUPPORTED_FEATURES_FOR_WRITE.*rowTracking"):
        save(spark.range(1), table)


def test_mistakes_are_named(spark, tmp_path, table):
    with pytest.raises(AnalysisException, match="PATH_NOT_FOUND"):
        load(spark, table).collect()
    with pytest.raises(AnalysisException, match="DELTA_TABLE_NOT_FOUND"):
        load(spark, tmp_path).collect()
    save(spark.range(1), table)
    with pytest.raises(AnalysisException, match="DELTA_INVALID_FORMAT"):
        spark.range(1).write.mode("overwrite").parquet(str(table))
    with pytest.raises(PySparkException, match="replaceOn"):
        save(spark.range(1), table, "overwrite", replaceOn="id = 0")
