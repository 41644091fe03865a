"""Starts Headrace and real Spark on the loopback address, for benchmarks and checks."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
STARTUP_SECONDS = 120

# Spark's quickest way to write a checkpoint on a local disk.
SPARK_AT_ITS_BEST = {
    "spark.sql.streaming.checkpoint.fileChecksum.enabled": "false",
    "spark.sql.streaming.checkpointFileManagerClass": (
        "org.apache.spark.sql.execution.streaming.checkpointing.FileSystemBasedCheckpointFileManager"
    ),
}


@dataclass(frozen=True)
class Server:
    url: str
    process: subprocess.Popen[bytes]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def serving(command: list[str], port: int, environment: dict[str, str]) -> Iterator[Server]:
    """Runs a server until the block ends. The block begins once its port takes connections."""
    process = subprocess.Popen(
        command, env={**os.environ, **environment}, stdout=subprocess.DEVNULL, start_new_session=True
    )
    try:
        deadline = time.monotonic() + STARTUP_SECONDS
        while True:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{command[0]} did not start")
            time.sleep(0.001)
        yield Server(f"sc://127.0.0.1:{port}", process)
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGTERM)
        process.wait()


@contextmanager
def headrace_server(*arguments: str) -> Iterator[Server]:
    port = free_port()
    with serving([str(ROOT / "build/bin/headrace"), "serve", f"--port={port}", *arguments], port, {}) as server:
        yield server


@contextmanager
def spark_server(heap: str = "8g", conf: Mapping[str, str] | None = None) -> Iterator[Server]:
    """Needs a JDK, 17 or later."""
    port = free_port()
    conf = {**SPARK_AT_ITS_BEST, **(conf or {})}
    settings = [word for key, value in conf.items() for word in ("--conf", f"{key}={value}")]
    command = [str(ROOT / "tools/spark-server"), str(port), *settings]
    with serving(command, port, {"HEAP": heap, "PYTHON": sys.executable}) as server:
        yield server
