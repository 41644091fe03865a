"""The examples of chained operators, run as their docstrings say."""

import subprocess
from datetime import datetime
from pathlib import Path

from server import HEADRACE, TIMEOUT
from streams import rows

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
