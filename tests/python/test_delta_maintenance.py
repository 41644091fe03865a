"""OPTIMIZE, auto compaction, VACUUM and RESTORE."""

import json
import os

import pytest
from delta.connect.tables import DeltaTable
from delta_tables import FEED, VECTORS
from pyspark.errors import PySparkException


def file_count(delta):
    return delta.spark.sql(f"DESCRIBE DETAIL {delta}").first().numFiles


def test_optimize_packs_each_partition_and_changes_no_data(spark, delta):
    delta.create("id int, p int", partition_by="p", values=["(1, 1), (2, 2)", "(3, 1), (4, 2)", "(5, 3)"])
    metrics = DeltaTable.forPath(spark, str(delta.path)).optimize().where("p = 1").executeCompaction().first().metrics
    assert (metrics.numFilesAdded, metrics.numFilesRemoved) == (1, 2)
    delta.run("OPTIMIZE $")
    assert [action["dataChange"] for action in delta.last("add") + delta.last("remove")] == [False] * 3
    assert (file_count(delta), [row[0] for row in delta.peer_rows()]) == (3, [1, 2, 3, 4, 5])
    with pytest.raises(PySparkException, match="DELTA_NON_PARTITION_COLUMN_REFERENCE"):
        delta.run("OPTIMIZE $ WHERE id = 1")
    with pytest.raises(PySparkException, match="DELTA_ZORDERING_ON_PARTITION_COLUMN"):
        delta.run("OPTIMIZE $ ZORDER BY (p)")


def test_expired_commits_go_up_to_a_checkpoint(delta):
    delta.create("id int", "'delta.checkpointInterval' = '2'", values=[f"({n})" for n in range(1, 6)])
    log = delta.path / "_delta_log"
    for version in range(4):
        os.utime(log / f"{version:020}.json", (0, 0))
    delta.run("INSERT INTO $ VALUES (6)")
    assert sorted(int(path.stem) for path in log.glob("*.json")) == [2, 3, 4, 5, 6]
    assert len(delta.run("SELECT * FROM $ VERSION AS OF 4")) == 4
    assert delta.rows() == delta.peer_rows() == [(n,) for n in range(1, 7)]


def test_z_order_narrows_every_column_of_each_file(spark, delta):
    spark.range(128 * 128).selectExpr("id % 128 x", "id DIV 128 y").orderBy("x").write.save(str(delta.path), "delta")
    size = spark.sql(f"DESCRIBE DETAIL {delta}").first().sizeInBytes
    spark.conf.set("spark.databricks.delta.optimize.maxFileSize", int(size / 15.5))
    delta.run("OPTIMIZE $ ZORDER BY (x, y)")
    bounds = [json.loads(add["stats"]) for add in delta.last("add")]
    for column in "xy":
        assert sum(each["minValues"][column] <= 10 <= each["maxValues"][column] for each in bounds) <= 8 < len(bounds)
    assert delta.run("SELECT count(DISTINCT x, y), count(*) FROM $") == [(128 * 128, 128 * 128)]


def test_auto_compaction(spark, delta):
    spark.conf.set("spark.databricks.delta.autoCompact.minNumFiles", 3)
    delta.create("id int", "'delta.autoOptimize.autoCompact' = 'true'", values=["(1)", "(2)"])
    assert file_count(delta) == 2
    delta.run("INSERT INTO $ VALUES (3)")
    assert (file_count(delta), delta.peer_rows()) == (1, [(1,), (2,), (3,)])


def test_vacuum_deletes_only_what_no_kept_version_needs(spark, delta):
    delta.create("id int, _p int", FEED, VECTORS, partition_by="_p", values=["(1, 1), (2, 1), (3, 2)"])
    delta.run("DELETE FROM $ WHERE id IN (1, 3)")
    for name in ("stray", "_checkpoints/offsets"):
        (delta.path / name).parent.mkdir(exist_ok=True)
        (delta.path / name).touch()

    def files():
        found = [path for path in delta.path.rglob("*") if path.is_file() and "_delta_log" not in path.parts]
        return sorted(path.relative_to(delta.path).parts[0][:8] for path in found)

    before = files()
    delta.run("VACUUM $")
    assert files() == before
    for path in delta.path.rglob("*"):
        os.utime(path, (0, 0))
    assert len(delta.run("VACUUM $ DRY RUN")) == 3  # the stray, and a change file for each partition
    delta.run("VACUUM $")
    assert files() == ["_checkpo", "_p=1", "_p=2", "deletion"]
    with pytest.raises(PySparkException, match="DELTA_VACUUM_RETENTION_PERIOD_TOO_SHORT"):
        delta.run("VACUUM $ RETAIN 0 HOURS")
    spark.conf.set("spark.databricks.delta.retentionDurationCheck.enabled", "false")
    DeltaTable.forPath(spark, str(delta.path)).vacuum(0)
    assert (files(), delta.rows()) == (["_checkpo", "_p=1", "deletion"], [(2, 1)])
    with pytest.raises(PySparkException, match="DELTA_RESTORE_MISSING_DATA_FILES"):
        delta.run("RESTORE $ TO VERSION AS OF 1")


def test_restore_brings_back_rows_and_columns(spark, delta):
    delta.create("id int", values=["(1)", "(2)"])
    delta.run("ALTER TABLE $ ADD COLUMN n int")
    delta.run("UPDATE $ SET n = 0 WHERE id = 1")
    result = DeltaTable.forPath(spark, str(delta.path)).restoreToVersion(1).first()
    assert (result.num_removed_files, result.num_restored_files) == (2, 1)
    assert (delta.version(), delta.rows(), delta.peer_rows()) == (5, [(1,)], [(1,)])
