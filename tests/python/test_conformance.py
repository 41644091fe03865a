"""The streaming conformance suite, whose answers were recorded from Spark, in each way of running it."""

import subprocess
import sys
from pathlib import Path

import pytest

SUITE = Path(__file__).parent.parent / "conformance/streaming"
GROUPS = sorted(path.stem for path in SUITE.glob("cases/*.py"))
DELTA = ["--source", "delta", "--sink", "delta"]


def run_suite(server, *arguments):
    command = [sys.executable, SUITE / "run.py", "--remote", server.url, *arguments]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize(
    "mode", [[], ["--restart"], ["--repartition", "--check-partitions"]], ids=["plain", "restart", "repartition"]
)
@pytest.mark.parametrize("group", GROUPS)
def test_group(server, group, mode):
    run_suite(server, "--group", group, *mode)


def test_windows_from_delta_to_delta(server):
    run_suite(server, "--group", "window", *DELTA)


def test_every_operator_recovers_from_snapshots(server):
    groups = [word for group in ("window", "session", "dedup", "join") for word in ("--group", group)]
    run_suite(server, *groups, "--restart", "--conf", "spark.sql.streaming.stateStore.minDeltasForSnapshot=1")
