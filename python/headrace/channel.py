"""The socket to the server that started this process. src/udf/python_worker.h is the other end."""

import json
import os
import select
import signal
import socket
import threading
import traceback
from typing import Any, NamedTuple

SERVER_DESCRIPTOR = 3


class Request(NamedTuple):
    fields: dict[str, Any]
    payload: bytes


class Channel:
    """Requests and their answers, strictly in turn."""

    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self._input = connection.makefile("rb")

    def receive(self) -> Request | None:
        """The next request, or None when there will be no more."""
        line = self._input.readline()
        if not line:
            return None
        fields = json.loads(line)
        return Request(fields, self._input.read(fields["payload_bytes"]))

    def answer(self, error: BaseException | None = None) -> None:
        reply = {}
        if error is not None:
            summary = f"{type(error).__name__}: {error}".partition("\n")[0]
            reply = {"summary": summary, "error": "".join(traceback.format_exception(error))}
        self.connection.sendall(json.dumps(reply, ensure_ascii=False).encode(errors="replace") + b"\n")

    def close(self) -> None:
        self._input.close()
        self.connection.close()


def server_socket() -> socket.socket:
    connection = socket.socket(fileno=SERVER_DESCRIPTOR)
    connection.set_inheritable(False)
    return connection


def die_with_server(connection: socket.socket) -> None:
    """Kill this process when the server's has gone. PySpark would go on calling it for ten minutes."""

    def watch() -> None:
        hangup = select.poll()
        hangup.register(connection, select.POLLHUP)
        hangup.poll()
        os.kill(os.getpid(), signal.SIGKILL)

    threading.Thread(target=watch, name="headrace-lifeline", daemon=True).start()
