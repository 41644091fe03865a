"""Starts, kills and restarts `headrace serve` on a free loopback port."""

import os
import shutil
import signal
import subprocess
import sys
import threading

from pyspark.sql import SparkSession
from pyspark.sql.connect.session import SparkSession as ConnectSession

from headrace.launcher import find_executable

HEADRACE = find_executable()
TIMEOUT = 60  # seconds; only a hang takes this long

# An old session's finalizer takes a lock that the client holds while it starts a thread, so it deadlocks if the
# garbage collector runs it on that thread. Every session here is stopped explicitly.
del ConnectSession.__del__


def checkpoint_command(*arguments):
    return subprocess.run([HEADRACE, "checkpoint", *map(str, arguments)], capture_output=True, text=True, check=False)


class Server:
    """A running server. `arguments` go to `headrace serve`; what it prints after its address goes to our output."""

    def __init__(self, *arguments, cwd=None, log=None, launcher=()):
        flags = ["--port=0", "--ui-port=0", "--until-input-ends", *([] if log else ["--log-level=warning"])]
        self._command = [*launcher, HEADRACE, "serve", *flags, *map(str, arguments)]
        self._cwd = cwd
        self._log = log
        self._sessions = []
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.stop()

    def start(self):
        """Start again after kill() or stop(), on another port."""
        self.process = subprocess.Popen(
            self._command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            cwd=self._cwd,
            env={**os.environ, "PYSPARK_PYTHON": sys.executable},
            text=True,
        )
        greeting = self.process.stdout.readline()
        assert greeting, f"the server ended with status {self.process.wait()}"
        self.url = greeting.split()[-1]
        threading.Thread(target=shutil.copyfileobj, args=[self.process.stdout, sys.__stdout__], daemon=True).start()

    def session(self, parameters=""):
        """A new session, in UTC. Its calls fail at once if the server has gone, where PySpark's would retry."""
        spark = SparkSession.builder.remote(self.url + parameters).create()
        spark.client.set_retry_policies([])
        spark.conf.set("spark.sql.session.timeZone", "UTC")
        self._sessions = [session for session in self._sessions if not session.is_stopped] + [spark]
        return spark

    def stop(self, signal_number=signal.SIGTERM):
        """Signal the server, wait for it to end and close its sessions. Returns its exit status."""
        self.process.send_signal(signal_number)
        try:
            return self.process.wait(TIMEOUT)
        finally:
            self.process.kill()
            self.process.stdin.close()
            for spark in self._sessions:
                spark.release_session_on_close = False
                spark.stop()

    def kill(self):
        self.stop(signal.SIGKILL)

    def restart(self):
        """As after a crash."""
        self.kill()
        self.start()
