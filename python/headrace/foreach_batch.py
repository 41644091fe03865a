"""The worker process that runs one query's foreachBatch function."""

from __future__ import annotations

import os
import pickle
import sys
from collections.abc import Callable
from contextlib import closing, suppress
from typing import TYPE_CHECKING
from urllib.parse import quote

from headrace import relay
from headrace.channel import Channel, Request, die_with_server, server_socket

if TYPE_CHECKING:
    from pyspark.sql import DataFrame
    from pyspark.sql.connect.session import SparkSession

type BatchFunction = Callable[[DataFrame, int], object]


def serve_batches(channel: Channel, function: BatchFunction, spark: SparkSession) -> None:
    """Tell the server that the function is ready, and call it for each batch until the query ends."""
    from pyspark.sql.connect.dataframe import DataFrame
    from pyspark.sql.connect.plan import CachedRemoteRelation

    with suppress(ConnectionError):  # the query was stopped in the middle of a batch
        channel.answer()
        while request := channel.receive():
            # Without a session, the relation does not ask the server to drop it. The server does that itself.
            rows = CachedRemoteRelation(request.fields["relation_id"], None)  # type: ignore[arg-type]
            try:
                function(DataFrame(rows, spark), request.fields["batch_id"])
            except BaseException as error:
                channel.answer(error)
            else:
                channel.answer()


def _attach(setup: Request) -> SparkSession:
    """Join the session that started the query, so that its views and settings are the function's too."""
    from pyspark.sql.connect.session import SparkSession

    ours, theirs = f"{sys.version_info.major}.{sys.version_info.minor}", setup.fields["python_version"]
    if ours != theirs:
        raise RuntimeError(
            f"[PYTHON_VERSION_MISMATCH] The worker has Python {ours} and the client has {theirs}. "
            "Start the server with PYSPARK_PYTHON set to an interpreter like the client's."
        )
    url = f"sc://{setup.fields['server_address']}/;session_id={quote(setup.fields['session_id'])}"
    if user := setup.fields["user_id"]:
        url += f";user_id={quote(user)}"
    os.environ.update(SPARK_CONNECT_MODE_ENABLED="1", SPARK_REMOTE=url)
    return SparkSession.builder.remote(url).create()


def main() -> None:
    channel = Channel(server_socket())
    setup = channel.receive()
    if setup is None:
        return
    try:
        if relay.is_ticket(setup.payload):
            relay.hand_over(setup.payload, channel.connection)
            return
        die_with_server(channel.connection)
        spark = _attach(setup)
        function = pickle.loads(setup.payload)
    except BaseException as error:
        channel.answer(error)
        return
    # Closing the client leaves the session, which is the user's, alive.
    with closing(spark.client):
        serve_batches(channel, function, spark)


if __name__ == "__main__":
    main()
