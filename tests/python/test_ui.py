"""The web UI in a browser, and the API, metrics and logs behind it."""

import json
import os
import re
import subprocess

import browser as chromium
import pytest
from events import Events
from pyspark.errors import StreamingQueryException
from pyspark.sql import functions as F
from server import HEADRACE, TIMEOUT
from web import UiServer, eventually, request

MARKUP = """<img src=x onerror="document.title='ran'">\\"""


@pytest.fixture
def served(tmp_path):
    with UiServer(tmp_path, "--log-format=json") as server:
        yield server


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not chromium.is_installed():
        pytest.skip("chromium and chromedriver are not on PATH")
    with chromium.Browser(tmp_path_factory.mktemp("profile")) as running:
        yield running


def start_counts(server, events, name="counts"):
    """Three rows, then the watermark's move, then one that is late."""
    query = events.writer(events.counts(server.session())).queryName(name).start()
    for rows in [[("a", 1), ("b", 2), ("c", 100)], [("c", 101)], [("a", 3)]]:
        events.add(*rows)
        query.processAllAvailable()
    return query


def fail(server, events, name, message):
    events.add(("a", 1))
    spark = server.session()
    query = events.writer(events.stream(spark).select(F.raise_error(F.lit(message)))).queryName(name).start()
    with pytest.raises(StreamingQueryException):
        query.awaitTermination()
    spark.stop()


def test_the_api_describes_a_query(served, events):
    query = start_counts(served, events)
    detail = served.api(f"queries/{query.runId}")
    assert (detail["totals"]["inputRows"], detail["totals"]["lateRows"], detail["levels"]["stateRows"]) == (5, 1, 1)
    assert sum(point["inputRows"] for point in detail["history"]) == 5
    assert detail["progress"]["batchId"] == query.lastProgress.batchId
    assert detail["plan"][-1]["rows"] == 5
    assert detail["plan"][0]["rows"] == detail["totals"]["outputRows"] == 4
    assert sum(served.api(f"queries/{query.runId}/partitions")["rows"]) == 1
    assert request(f"{served.ui}/api/v1/queries/unknown")[0] == 404


def test_the_api_refuses_bad_counts_and_ended_queries(served, events):
    query = start_counts(served, events)
    route = f"{served.ui}/api/v1/queries/{query.runId}/partitions"
    assert [request(route, "PUT", body)[0] for body in ({"count": 0}, {"count": "7"}, [], {"count": 7})] == [
        400,
        400,
        400,
        200,
    ]
    query.stop()
    assert request(route, "PUT", {"count": 8})[0] == 409


def test_the_input_that_holds_the_watermark_back_is_named(served, browser, tmp_path):
    spark, inputs = served.session(), {}
    for name, second in (("fast", 1000), ("slow", 50)):
        (tmp_path / name).mkdir()
        inputs[name] = Events(tmp_path / name)
        inputs[name].add(("a", second))
    fast, slow = (events.stream(spark).withWatermark("t", "5 seconds") for events in inputs.values())
    query = inputs["fast"].writer(fast.union(slow)).start()
    query.processAllAvailable()
    browser.open(f"{served.ui}/#/queries/{query.runId}")
    browser.wait_for("tr:has(.holding)", "slow/events")
    assert len(browser.texts(".holding")) == 1


def test_metrics_and_health(served, events):
    query = start_counts(served, events, MARKUP)
    samples = dict(line.rsplit(" ", 1) for line in request(f"{served.ui}/metrics")[1].splitlines() if line[0] != "#")
    labels = f'id="{query.id}",name={json.dumps(MARKUP)}'
    wanted = {"active": "1", "input_rows_total": "5", "late_rows_total": "1", "state_rows": "1"}
    assert {name: samples[f"headrace_query_{name}{{{labels}}}"] for name in wanted} == wanted
    assert samples[f'headrace_query_backlog{{{labels},source="0",unit="files"}}'] == "0"
    assert samples[f'headrace_query_batch_duration_seconds_bucket{{{labels},le="+Inf"}}'] == str(
        query.lastProgress.batchId + 1
    )
    assert [request(f"{served.ui}/{route}")[0] for route in ("healthz", "readyz")] == [200, 200]


def test_each_log_line_is_json(served, events):
    fail(served, events, "doomed", 'two\n"lines"')
    lines = [json.loads(line) for line in served.log_path.read_text().splitlines()]
    assert [line["level"] for line in lines if 'two\n"lines"' in line["message"]] == ["error"]


def test_a_browser_watches_a_query_and_repartitions_it(served, events, browser):
    browser.open(served.ui)
    browser.wait_for("main", "No query has started")
    query = start_counts(served, events)
    browser.wait_for("td a", "counts")
    browser.click("td a")
    browser.wait_for(".tile", "5 rows in all")
    events.add(("d", 102))
    browser.wait_for(".tile", "6 rows in all")
    assert len(browser.texts(".chart:has(path)")) >= 7

    browser.wait_for("#loads", "in 200 partitions")
    browser.type("#count", "7")
    browser.click("#repartition")
    browser.wait_for("#loads", "in 7 partitions")
    events.add(("e", 103))
    query.processAllAvailable()
    assert query.lastProgress.stateOperators[0].numShufflePartitions == 7
    browser.wait_for("#progress", '"numShufflePartitions": 7')


def test_charts_follow_the_width_of_the_window(served, events, browser):
    browser.open(f"{served.ui}/#/queries/{start_counts(served, events).runId}")
    browser.wait_for("#loads", "1 row and")
    served.stop()  # so that no refresh draws them again
    overhang = """return Math.max(...[...document.querySelectorAll(".chart:has(.grid)")].map(
        (chart) => Math.abs(chart.querySelector(".grid").x2.baseVal.value - chart.clientWidth)))"""
    for width in (700, 1400):
        browser.resize(width, 1000)
        eventually(lambda: browser.run(overhang) == 0)


def test_names_plans_and_errors_are_shown_as_text(served, events, browser):
    fail(served, events, MARKUP, MARKUP)
    browser.open(served.ui)
    browser.wait_for("td a", MARKUP)
    assert not browser.texts("main img")
    browser.click("td a")
    for part in ("h1", "#error", "td code"):
        browser.wait_for(part, MARKUP)
    assert not browser.texts("main img")


def test_the_page_says_when_the_server_has_gone(served, browser):
    browser.open(served.ui)
    browser.wait_for("main", "No query has started")
    served.stop()
    browser.wait_for("#trouble:not([hidden])", "does not answer")


def test_run_shows_its_address_and_a_status_line(tmp_path, browser):
    script = """if True:
        from pyspark.sql import SparkSession
        rows = SparkSession.builder.getOrCreate().readStream.format("rate").load()
        rows.writeStream.format("noop").queryName("ticks\\033[2J").start()
        input()
    """
    (tmp_path / "job.py").write_text(script)
    terminal, inner = os.openpty()
    subprocess.run(["stty", "rows", "24", "columns", "100"], stdin=inner, check=True)
    command = [HEADRACE, "run", "--ui-port=0", "job.py"]
    environment = {**os.environ, "TERM": "xterm"}
    with subprocess.Popen(command, cwd=tmp_path, env=environment, stdin=subprocess.PIPE, stderr=inner) as process:
        os.set_blocking(terminal, False)
        with open(terminal, "rb") as output:
            screen = bytearray()

            def shown(pattern):
                screen.extend(output.read() or b"")
                return re.search(pattern, screen.decode())

            address = eventually(lambda: shown(r"The Headrace UI is at (\S+)\s"))[1]
            eventually(lambda: shown(r"\033\[24;1H.{,6}ticks\?\[2J: running, batch \d+"))
            assert request(address.partition("?")[0])[0] == 401
            browser.open(address)
            browser.wait_for("td a", "ticks")
            process.communicate(b"\n", TIMEOUT)
            eventually(lambda: shown(r"\033\[r"))
    os.close(inner)
