"""Headrace from Python. `headrace.session()` gives a SparkSession on a private server."""

from headrace.private_server import session

__all__ = ["session"]
