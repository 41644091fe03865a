"""`headrace serve` and `headrace.session()`."""

import signal
import subprocess
import sys

import pytest
from server import HEADRACE, TIMEOUT, Server
from streams import drop_file, output


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_queries_so_that_they_can_go_on(tmp_path, number):
    with Server("--threads=1", "--memory=256m") as server:
        for line in "ab":
            drop_file(tmp_path / "in" / line, line)
            spark = server.session()
            writer = spark.readStream.text(str(tmp_path / "in")).writeStream
            writer.start(str(tmp_path / "out"), checkpointLocation=str(tmp_path / "checkpoint")).processAllAvailable()
            assert server.stop(number) == 0
            server.start()
        assert output(server.session(), tmp_path) == [("a",), ("b",)]


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["--memory", "lots"], "lots"),
        (["--threads", "0"], "--threads"),
        (["--conf", "no-value"], "KEY=VALUE"),
        (["--conf", "spark.sql.ansi.enabled=perhaps"], "perhaps"),
    ],
)
def test_a_bad_option_is_named(arguments, named):
    result = subprocess.run(
        [HEADRACE, "serve", "--port=0", *arguments], capture_output=True, text=True, timeout=TIMEOUT
    )
    assert result.returncode != 0
    assert named in result.stderr


def test_a_port_in_use_is_named(server):
    port = server.url.rpartition(":")[2]
    result = subprocess.run([HEADRACE, "serve", "--port", port], capture_output=True, text=True, timeout=TIMEOUT)
    assert result.returncode == 1
    assert port in result.stderr.splitlines()[-1]


@pytest.mark.parametrize("ending", ["spark.stop()", "pass", "os._exit(0)"])
def test_a_private_session_takes_its_server_with_it(ending):
    script = f"""if True:
        import os, headrace
        from pyspark.sql import functions as F
        spark = headrace.session({{"my.key": 1}}, threads=1)
        print(spark.conf.get("my.key"), spark.range(4).select(F.sum("id")).first()[0], flush=True)
        {ending}
    """
    # The server shares the script's standard error, which therefore ends only when both have.
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=TIMEOUT)
    assert (result.returncode, result.stdout) == (0, "1 6\n")
