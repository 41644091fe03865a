"""Runs Nexmark's queries on Apache Flink, in one JVM that stays up between jobs. `java/` has that side."""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyspark

from bench.nexmark_suite.engine import HEAP, JVM_OPTIONS, PARALLELISM, Engine, QueryFailedError, Timing
from bench.nexmark_suite.outputs import written
from bench.nexmark_suite.queries import TABLES, Query, statements, views
from tools.maven import fetch_jars

VERSION = "2.3.0"
MODULES = ("clients", "table-api-java", "table-planner-loader", "table-runtime", "connector-files", "parquet")
LOGGER = "org.slf4j:slf4j-simple:1.7.36"
CONNECTORS = ("OrderedParquetSource$Factory", "RecordingSink$Factory")

JOB_SETTINGS = {
    "execution.runtime-mode": "streaming",
    "parallelism.default": str(PARALLELISM),
    "pipeline.object-reuse": "true",
    "state.backend.type": "hashmap",
    "execution.checkpointing.mode": "EXACTLY_ONCE",
    "execution.checkpointing.interval": "30 s",
    "restart-strategy.type": "none",
    "table.local-time-zone": "UTC",
    "table.exec.mini-batch.enabled": "true",
    "table.exec.mini-batch.allow-latency": "2 s",
    "table.exec.mini-batch.size": "50000",
    "table.optimizer.agg-phase-strategy": "TWO_PHASE",
}
FILE_SINK = {"connector": "filesystem", "format": "parquet", "parquet.utc-timezone": "true"}


def _table_declarations(data: Path) -> Iterator[str]:
    for name, table in TABLES.items():
        columns = table.columns(data, "TIMESTAMP(3)")
        if table.watermark:
            column, seconds = table.watermark
            columns += f", WATERMARK FOR {column} AS {column} - INTERVAL '{seconds}' SECOND"
        path = str(data / table.folder).replace("'", "''")
        yield f"CREATE TABLE {name} ({columns}) WITH ('connector' = 'ordered-parquet', 'path' = '{path}')"


class FlinkEngine:
    def __init__(self, runner: subprocess.Popen[str]) -> None:
        self._runner = runner
        self._texts = statements("flink")

    def output(self, query: Query, data: Path, scratch: Path) -> pa.Table:
        sink = FILE_SINK if query.partition_by else {"connector": "recording"}
        self._run(query, data, scratch, {**sink, "path": str(scratch / "output")})
        return written(scratch / "output").to_table()

    def time(self, query: Query, data: Path, scratch: Path) -> Timing:
        if not query.partition_by:
            return self._run(query, data, scratch, {"connector": "recording"})
        timing = self._run(query, data, scratch, {**FILE_SINK, "path": str(scratch / "output")})
        return Timing(timing.seconds, written(scratch / "output").count_rows())

    def _run(self, query: Query, data: Path, scratch: Path, sink: dict[str, str]) -> Timing:
        job = {
            "settings": {**JOB_SETTINGS, "execution.checkpointing.dir": f"file://{scratch}/checkpoint"},
            "declarations": [*_table_declarations(data), *views("flink")],
            "query": self._texts[query.name],
            "sink": sink,
            "partitionBy": query.partition_by,
        }
        assert self._runner.stdin and self._runner.stdout
        print(json.dumps(job), file=self._runner.stdin, flush=True)
        line = self._runner.stdout.readline()
        if not line:
            raise RuntimeError(f"Flink exited with status {self._runner.wait()}")
        reply = json.loads(line)
        if "error" in reply:
            raise QueryFailedError(reply["error"])
        return Timing(reply["seconds"], reply["rows"])


def _compile_runner(classes: Path) -> str:
    """Returns the class path that runs it."""
    flink = fetch_jars("flink", *(f"org.apache.flink:flink-{module}:{VERSION}" for module in MODULES), LOGGER)
    # Flink's Parquet format needs Hadoop, which PySpark has brought along.
    hadoop = Path(pyspark.__file__).with_name("jars").glob("hadoop-client-*.jar")
    class_path = os.pathsep.join(map(str, [classes, *sorted(flink.glob("*.jar")), *sorted(hadoop)]))
    sources = Path(__file__).with_name("java").glob("*.java")
    subprocess.run(["javac", "-proc:none", "-cp", class_path, "-d", classes, *sources], check=True)
    services = classes / "META-INF/services"
    services.mkdir(parents=True)
    (services / "org.apache.flink.table.factories.Factory").write_text("\n".join(CONNECTORS))
    return class_path


@contextmanager
def flink_engine() -> Iterator[Engine]:
    with tempfile.TemporaryDirectory() as scratch:
        command = [
            "java",
            f"-Xmx{HEAP}",
            *JVM_OPTIONS,
            *(f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in ("java.lang", "java.util", "java.nio")),
            f"-Djava.io.tmpdir={scratch}",
            "-Djava.net.preferIPv4Stack=true",
            "-Duser.timezone=UTC",
            "-Dorg.slf4j.simpleLogger.defaultLogLevel=error",
            f"--class-path={_compile_runner(Path(scratch, 'classes'))}",
            "JobRunner",
            str(PARALLELISM),
        ]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as runner:
            try:
                yield FlinkEngine(runner)
            finally:
                runner.kill()
