"""Runs random streaming queries on Headrace and on real Spark, and compares what each step gives.

Spark's answers are kept under $HEADRACE_CACHE, and Spark is started only if one is missing.
"""

import argparse
import gc
import hashlib
import json
import multiprocessing
import os
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pyspark

sys.path.insert(0, str(Path(__file__).parents[1] / "conformance/streaming"))

from answers import Answer, differences, encode
from driver import Modes
from random_streaming_queries import RandomQuery, generate
from run import Timeout, explain, observe

from tools.servers import headrace_server, spark_server

CLIENTS = 3
SPARK_ATTEMPTS = 3
TIMEOUT_SECONDS = 180
# The queries are tiny, so Spark's time goes to compiling code and to starting `chmod` for every file that it writes.
QUICK_SPARK = {
    "spark.driver.extraJavaOptions": (
        "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m -XX:+UseSerialGC -Xms2g"
        " -Djdk.lang.Process.launchMechanism=VFORK"
    ),
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    "spark.sql.files.minPartitionNum": "1",
    "spark.sql.streaming.pollingDelay": "50ms",
    "spark.log.level": "OFF",
}
QUICK_SPARK_SESSION = {
    "spark.sql.artifact.isolation.enabled": "false",
    "spark.sql.artifact.isolation.alwaysApplyClassloader": "false",
}


def answer_of(query: RandomQuery, url: str, conf: dict[str, str]) -> Answer:
    # PySpark's finalizers can deadlock if they run in the middle of a call, so collect only between queries.
    gc.collect()
    gc.disable()
    try:
        return observe(query.case(), Modes(restart=query.restart, conf=conf), url, TIMEOUT_SECONDS)
    finally:
        gc.enable()


def cache_entry(query: RandomQuery) -> Path:
    digest = hashlib.sha256(f"{pyspark.__version__}\n{query}".encode()).hexdigest()
    return Path(os.environ["HEADRACE_CACHE"]) / "differential-streaming" / f"{digest}.json"


def ask_spark(query: RandomQuery, url: str) -> Answer:
    """On a busy machine Spark gives up on its Python workers. Such an error has no condition, and is no answer."""
    for _ in range(SPARK_ATTEMPTS):
        answer = answer_of(query, url, QUICK_SPARK_SESSION)
        if "error" not in answer or answer["error"]["condition"]:
            return answer
    raise RuntimeError(f"Spark failed with {answer['error']['class']}")


def spark_answer(query: RandomQuery, spark_url: str | None) -> Answer:
    entry = cache_entry(query)
    if not entry.exists():
        answer = ask_spark(query, spark_url)
        entry.parent.mkdir(parents=True, exist_ok=True)
        staged = entry.with_suffix(f".{os.getpid()}")
        staged.write_text(encode(answer), encoding="utf-8")
        staged.rename(entry)
    return json.loads(entry.read_text(encoding="utf-8"))


def compare(query: RandomQuery, headrace_url: str, spark_url: str | None) -> tuple[str, list[str]]:
    """The outcome, and a line for each difference."""
    try:
        expected = spark_answer(query, spark_url)
        problems = list(differences(expected, answer_of(query, headrace_url, {})))
    except (Exception, Timeout) as error:
        return "broken", explain(error)
    return "differing" if problems else "refused" if "error" in expected else "equal", problems


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=300, help="how many queries (default 300)")
    parser.add_argument("--query", type=int, action="append", metavar="NUMBER", help="only this query (repeatable)")
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    queries = {number: generate(arguments.seed, number) for number in arguments.query or range(arguments.count)}
    outcomes: Counter[str] = Counter()
    with ExitStack() as stack:
        needs_spark = not all(cache_entry(query).exists() for query in queries.values())
        spark_url = stack.enter_context(spark_server("3g", QUICK_SPARK)).url if needs_spark else None
        headrace_url = stack.enter_context(headrace_server()).url
        clients = stack.enter_context(ProcessPoolExecutor(CLIENTS, multiprocessing.get_context("spawn")))
        results = clients.map(partial(compare, headrace_url=headrace_url, spark_url=spark_url), queries.values())
        for (number, query), (outcome, problems) in zip(queries.items(), results, strict=True):
            outcomes[outcome] += 1
            if problems:
                print(f"\n{outcome.upper()}: --seed {arguments.seed} --query {number}", query, sep="\n")
                print(*problems, sep="\n", flush=True)
    print(
        f"{len(queries)} queries: {outcomes['equal']} ran with equal answers, {outcomes['refused']} were refused "
        f"by both, {outcomes['differing']} differ, {outcomes['broken']} could not be compared"
    )
    return 1 if outcomes["differing"] or outcomes["broken"] else 0


if __name__ == "__main__":
    sys.exit(main())
