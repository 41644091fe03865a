"""Queries on the workers of a real Ray cluster give what they give in one process."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from delta_peer import peer_rows
from kafka_peer import Topic
from pyspark import TaskContext
from pyspark.errors import PySparkException
from pyspark.sql import Observation
from pyspark.sql import functions as F
from server import HEADRACE, TIMEOUT
from test_conformance import DELTA, run_suite
from test_samples import ARRIVALS, queries
from web import eventually
from workers import ClusterServer

QUERIES = [
    "SELECT k, count(*), sum(v), sort_array(collect_list(id % 3)) FROM facts GROUP BY k",
    "SELECT count(*), max(s), count(DISTINCT k), count(DISTINCT v) FROM facts",
    "SELECT count(*), sum(v) FROM facts WHERE v < 0 UNION ALL SELECT id, v FROM facts WHERE id < 3",
    "SELECT * FROM facts JOIN names USING (k)",
    "SELECT * FROM facts FULL JOIN names USING (k)",
    "SELECT /*+ BROADCAST(names) */ * FROM names LEFT JOIN facts USING (k)",
    "SELECT * FROM names WHERE k NOT IN (SELECT k FROM facts WHERE k > 5) OR k < (SELECT avg(k) FROM names)",
    "SELECT * FROM names a FULL JOIN names b ON a.k > b.k + 20",
    "SELECT id, rank() OVER (PARTITION BY k ORDER BY v), sum(v) OVER (ORDER BY id) FROM facts",
    "SELECT DISTINCT k, v % 2 FROM facts EXCEPT SELECT k, 0 FROM names",
    "SELECT session_window(timestamp_seconds(id), '15 seconds'), k, count(*) FROM facts GROUP BY 1, k",
    "SELECT window(timestamp_seconds(id), '5 minutes', '1 minute'), avg(v) FROM facts GROUP BY 1",
    "SELECT count(DISTINCT u), count(DISTINCT n) FROM (SELECT uuid() u, monotonically_increasing_id() n FROM facts)",
]
IN_ORDER = ["SELECT * FROM facts", "SELECT * FROM facts ORDER BY v DESC, id LIMIT 7 OFFSET 2"]


@pytest.fixture(scope="module")
def cluster(ray, tmp_path_factory):
    with ClusterServer(ray, tmp_path_factory.mktemp("cluster"), 3) as server:
        yield server
        assert server.api("cluster")["lost"] == 0
        assert server.stop() == 0


@pytest.fixture
def spread(cluster):
    """A session whose queries must all run on the workers."""
    before = cluster.fallbacks()
    session = cluster.session()
    yield session
    session.stop()
    assert cluster.fallbacks() == before


def tasks_of(cluster):
    return [worker["tasks"] for worker in cluster.workers().values()]


def with_tables(session, folder):
    if not folder.exists():
        facts = session.range(3000).selectExpr("id", "nullif(id % 13, 12) k", "id * id % 101 v", "string(id) s")
        facts.write.option("maxRecordsPerFile", 500).parquet(str(folder / "facts"))
        session.range(5, 30).selectExpr("id k", "hex(id) name").write.format("delta").save(str(folder / "names"))
    session.read.parquet(str(folder / "facts")).createOrReplaceTempView("facts")
    session.read.format("delta").load(str(folder / "names")).createOrReplaceTempView("names")
    return session


@pytest.mark.parametrize("threshold", ["10m", "-1"], ids=["broadcast", "exchanged"])
def test_batch_queries(cluster, spread, spark, tmp_path, threshold):
    alone, spread = (with_tables(session, tmp_path / "tables") for session in (spark, spread))
    spread.conf.set("spark.sql.autoBroadcastJoinThreshold", threshold)
    before = tasks_of(cluster)
    for text in QUERIES:
        assert sorted(spread.sql(text).collect(), key=repr) == sorted(alone.sql(text).collect(), key=repr), text
    for text in IN_ORDER:
        assert spread.sql(text).collect() == alone.sql(text).collect(), text
    assert all(now - earlier > len(QUERIES) for now, earlier in zip(tasks_of(cluster), before, strict=True))


def test_workers_write_the_files(spread, spark, tmp_path):
    facts = with_tables(spread, tmp_path / "tables").table("facts")
    facts.write.format("delta").partitionBy("k").save(str(tmp_path / "delta"))
    assert len(peer_rows(tmp_path / "delta")) == 3000
    facts.repartition(5, "k").write.json(str(tmp_path / "five"))
    assert len(list(tmp_path.glob("five/*.json"))) == 5
    facts.orderBy(F.desc("id")).write.parquet(str(tmp_path / "sorted"))
    assert [row.id for row in spark.read.parquet(str(tmp_path / "sorted")).collect()] == list(range(3000))[::-1]
    facts.where("v < 0").write.parquet(str(tmp_path / "empty"))
    assert spark.read.parquet(str(tmp_path / "empty")).columns == facts.columns


def test_python_runs_on_the_workers(cluster, spread, tmp_path):
    facts = with_tables(spread, tmp_path / "tables").table("facts")
    processes = {worker["process"] for worker in cluster.workers().values()}
    (module := tmp_path / "shipped.py").write_text("import os\nparent = os.getppid")
    spread.addArtifact(str(module), pyfile=True)
    spread.udf.register("parent", lambda _: __import__("shipped").parent(), "int")
    assert {row[0] for row in spread.sql("SELECT DISTINCT parent(id) FROM facts").collect()} == processes

    def partition(frames):
        yield next(frames)[["id"]].head(1).assign(id=TaskContext.get().partitionId())

    assert sorted(row.id for row in facts.mapInPandas(partition, "id long").collect()) == [0, 1, 2]
    sizes = facts.groupBy("k").applyInPandas(lambda rows: rows[["k"]].head(1).assign(n=len(rows)), "k long, n long")
    assert sorted(sizes.collect(), key=repr) == sorted(
        facts.groupBy("k").agg(F.count("*").alias("n")).collect(), key=repr
    )


def test_errors_and_observations_come_back_once(spread, tmp_path):
    facts = with_tables(spread, tmp_path / "tables").table("facts")
    with pytest.raises(PySparkException, match="DIVIDE_BY_ZERO"):
        facts.selectExpr("1 / (id - 2900)").collect()
    seen = Observation()
    facts.observe(seen, F.count("*").alias("n"), F.max("id").alias("last")).write.format("noop").mode("append").save()
    assert seen.get == {"n": 3000, "last": 2999}


def test_what_workers_cannot_run_is_named_and_runs_in_the_server(cluster):
    text = "WITH RECURSIVE r(n) AS (SELECT id FROM range(1) UNION ALL SELECT n + 1 FROM r WHERE n < 3) SELECT * FROM r"
    assert len(cluster.session().sql(text).collect()) == 4
    assert "a recursive query" in cluster.fallbacks()[-1]


@pytest.mark.parametrize("group", ["window", "join"])
def test_a_part_of_the_conformance_suite(cluster, spread, group):
    run_suite(cluster, "--group", group, "--repartition", *(DELTA if group == "window" else []))


def test_a_checkpoint_moves_between_one_process_and_workers(spread, spark, tmp_path):
    def run(folder, sessions):
        for rows, session in zip(ARRIVALS, sessions, strict=True):
            session.conf.set("spark.sql.streaming.stateStore.minDeltasForSnapshot", 1)
            frame = spark.createDataFrame(rows, "k string, t int, v int").withColumn("t", F.timestamp_seconds("t"))
            frame.write.format("delta").mode("append").save(str(folder / "events"))
            streams = queries(session.readStream.format("delta").load(str(folder / "events")))
            totals = {}
            for name, stream in streams.items():
                writer = stream.writeStream.format("delta").trigger(availableNow=True)
                query = writer.start(str(folder / name), checkpointLocation=str(folder / f"{name}-checkpoint"))
                query.awaitTermination()
                totals[name] = [operator.numRowsTotal for operator in query.lastProgress.stateOperators]
            yield totals
        yield {name: sorted(spark.read.load(str(folder / name), "delta").collect(), key=repr) for name in streams}

    assert list(run(tmp_path / "moved", [spread, spread, spark, spread])) == list(run(tmp_path / "alone", [spark] * 4))
    checkpoint, fork = tmp_path / "moved/join-checkpoint", tmp_path / "fork"
    for command in (["verify", checkpoint], ["rewind", "--to-batch=2", checkpoint, fork], ["verify", fork]):
        subprocess.run([HEADRACE, "checkpoint", *command], check=True)


def test_a_static_side_is_sent_once_for_each_version(spread, events, tmp_path):
    table, calls = str(tmp_path / "names"), tmp_path / "calls"

    def noted(name):
        with open(calls, "a") as file:
            file.write(name)
        return name

    spread.createDataFrame([("a", "A")], "k string, name string").write.format("delta").save(table)
    names = spread.read.format("delta").load(table).withColumn("name", F.udf(noted)("name"))
    joined = events.stream(spread).join(names, "k", "left").select("k", "name")
    query = joined.writeStream.format("memory").queryName("joined").start()
    for step in range(4):
        if step == 3:
            spread.createDataFrame([("b", "B")], "k string, name string").write.save(table, "delta", "append")
        events.add(("a", 1), ("b", 2))
        query.processAllAvailable()
    assert sorted(calls.read_text()) == ["A", "A", "B"]
    assert [row.name for row in spread.table("joined").where("k = 'b'").collect()] == [None, None, None, "B"]


def test_kafka_partitions_are_read_and_written_by_the_workers(cluster, spread, broker, tmp_path):
    source, target = Topic(broker, 6), Topic(broker, 2)
    servers = {"kafka.bootstrap.servers": source.options()["kafka.bootstrap.servers"]}
    stream = source.stream(spread, startingOffsets="earliest")
    parents = stream.select(
        F.udf(lambda value: f"{os.getppid()} {value}")(F.col("value").cast("string")).alias("value")
    )
    writer = parents.writeStream.format("kafka").options(**servers, topic=target.name)
    query = writer.start(checkpointLocation=str(tmp_path))
    for first in (0, 60):
        records = spread.range(first, first + 60).selectExpr("string(id) value", "int(id % 6) partition")
        records.write.format("kafka").options(**servers, topic=source.name).save()
        eventually(lambda: sum(report.numInputRows for report in query.recentProgress) == first + 60)  # noqa: B023
    query.stop()
    copied = target.read(spread).collect()
    processes, values = zip(*(map(int, row.value.split()) for row in copied), strict=True)
    assert sorted(values) == list(range(120))
    assert set(processes) == {worker["process"] for worker in cluster.workers().values()}


JOB = """
import sys
from pyspark.sql import SparkSession, functions as F
import neighbour
spark = SparkSession.builder.getOrCreate()
factor = spark.sparkContext.broadcast(neighbour.FACTOR)
scaled = F.udf(lambda n: n * factor.value, "long")
spark.range(100).select(scaled("id").alias("n")).write.format("delta").save(sys.argv[1])
"""


@pytest.mark.parametrize("mode", ["client", "cluster"])
def test_a_script_runs_here_or_as_a_job_that_outlives_its_submitter(ray, tmp_path, mode):
    (tmp_path / "job.py").write_text(JOB)
    (tmp_path / "neighbour.py").write_text("FACTOR = 3")
    table = tmp_path / "a 'table' $HOME"
    flags = (
        ["--ray", ray.address] if mode == "client" else ["--ray", ray.dashboard, "--deploy-mode=cluster", "--no-wait"]
    )
    subprocess.run([HEADRACE, "run", *flags, "--no-ui", tmp_path / "job.py", table], check=True, timeout=TIMEOUT)
    eventually(Path(table, "_delta_log", f"{0:020}.json").exists)
    assert sorted(peer_rows(table)) == [(3 * n,) for n in range(100)]


def test_a_job_is_followed_to_its_status(ray, tmp_path):
    (tmp_path / "job.py").write_text("for n in range(25): print('line', n)\nraise SystemExit(3)")
    command = [HEADRACE, "run", "--ray", ray.dashboard, "--deploy-mode=cluster", "--no-ui", tmp_path / "job.py"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT)
    assert [line for line in result.stdout.splitlines() if line.startswith("line")] == [f"line {n}" for n in range(25)]
    assert result.returncode == 3


def test_a_cluster_that_cannot_be_used_is_named():
    command = [HEADRACE, "serve", "--port=0", "--no-ui", "--ray=nonsense://cluster"]
    result = subprocess.run(
        command, capture_output=True, text=True, env={**os.environ, "PYSPARK_PYTHON": sys.executable}
    )
    assert (result.returncode, "Ray cannot be used" in result.stderr) == (1, True)
