"""The examples, run as their docstrings say."""

import json
import shutil
import subprocess
from datetime import datetime
from pathlib import Path

from delta_peer import peer_rows
from server import HEADRACE, TIMEOUT
from streams import drop_file, rows

EXAMPLES = Path(__file__).parents[2] / "examples"


def run_example(name, folder):
    command = [HEADRACE, "run", EXAMPLES / name, folder]
    return subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, text=True, check=True, timeout=TIMEOUT).stdout


def at(hour, minute):
    return datetime(2025, 3, 1, hour, minute)


def test_chained_word_count(spark, tmp_path):
    shown = run_example("chained_word_count.py", tmp_path)
    assert "|{2025-03-01 12:00:00, 2025-03-01 13:00:00}|dog |5    |4   |" in shown
    hour = (at(12, 0), at(13, 0))
    assert rows(spark.read.parquet(str(tmp_path / "hourly"))) == [
        (hour, "cat", 2, 1),
        (hour, "dog", 5, 4),
        (hour, "owl", 2, 1),
    ]


def test_impressions_and_clicks(spark, tmp_path):
    shown = run_example("impressions_and_clicks.py", tmp_path)
    assert "|maps          |2025-03-01 12:10:00|NULL     |NULL               |" in shown
    assert rows(spark.read.parquet(str(tmp_path / "joined"))) == [
        ("boots", at(12, 0), "boots", at(12, 2)),
        ("boots", at(12, 0), "boots", at(12, 58)),
        ("hats", at(12, 5), "hats", at(12, 55)),
        ("maps", at(12, 10), None, None),
        ("ropes", at(14, 0), "ropes", at(14, 0)),
    ]


def test_upsert_totals(tmp_path):
    assert "|     ada|     3| 2050|" in run_example("upsert_totals.py", tmp_path)
    assert peer_rows(tmp_path / "totals") == [("ada", 3, 2050), ("bo", 2, 750), ("cy", 1, 9900)]


def test_change_feed_replica(tmp_path):
    assert "|  1|example.com|team|" in run_example("change_feed_replica.py", tmp_path)
    assert peer_rows(tmp_path / "replica") == [
        (1, "example.com", "team"),
        (3, "example.com", "pro"),
        (4, "example.net", "free"),
    ]


def test_the_fraud_detector_in_python_and_against_the_installed_library(tmp_path):
    batches = [
        [("a", "00:00", 0.5), ("b", "00:05", 0.25), ("c", "00:06", 900)],
        [("a", "00:30", 800), ("c", "00:40", 0.75)],
        [("c", "01:45", 700), ("d", "02:00", 20)],
    ]
    for number, payments in enumerate(batches):
        lines = [json.dumps({"card": c, "time": f"2025-03-01T12:{t}Z", "amount": a}) for c, t, a in payments]
        drop_file(tmp_path / "payments" / f"{number}.json", "\n".join(lines), modified=number + 1)

    def run(*command):
        return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, timeout=5 * TIMEOUT).stdout

    source = shutil.copytree(EXAMPLES / "fraud_detector", tmp_path / "source")
    run("cmake", "--install", Path(HEADRACE).parents[1], "--prefix", tmp_path / "installed")
    # CMake takes the compiler and its flags from the environment, where a run under sanitizers puts its own.
    run("cmake", "-S", source, "-B", tmp_path / "build", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={tmp_path}/installed")
    run("cmake", "--build", tmp_path / "build")
    expected = "batch 1: a fraud 800.00\nbatch 3: b cleared 0.25\nbatch 3: c cleared 0.75\n"
    assert run(tmp_path / "build/fraud_detector", tmp_path / "payments", tmp_path / "native") == expected
    assert run(HEADRACE, "run", source / "fraud_detector.py", tmp_path / "payments", tmp_path / "python") == expected
