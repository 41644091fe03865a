"""librdkafka's mock cluster, on loopback ports of this process. Unlike the real broker, it has several and can err."""

import ctypes
import sys
from contextlib import contextmanager
from pathlib import Path

PRODUCE, FETCH, OFFSET_FOR_LEADER_EPOCH = 0, 1, 23


class MockCluster:
    """It has enough of a broker's methods for a Topic to be made, sent to and read."""

    def __init__(self, library, handle):
        self._library, self._handle = library, handle
        self.address = library.rd_kafka_mock_cluster_bootstraps(handle).decode()

    def create_topic(self, name, partitions, config):
        assert self._library.rd_kafka_mock_topic_create(self._handle, name.encode(), partitions, 2) == 0
        self.elect(name, 1)

    def elect(self, topic, broker):
        """Gives the first partition a leader, with a new epoch."""
        assert self._library.rd_kafka_mock_partition_set_leader(self._handle, topic.encode(), 0, broker) == 0

    def fail(self, request, code, times):
        codes = (ctypes.c_int * times)(*[code] * times)
        self._library.rd_kafka_mock_push_request_errors_array(self._handle, request, ctypes.c_size_t(times), codes)

    def mend(self, request):
        self._library.rd_kafka_mock_clear_request_errors(self._handle, request)


@contextmanager
def mock_cluster():
    """Of the brokers 1 and 2."""
    library = ctypes.CDLL(str(Path(sys.prefix, "lib", "librdkafka.so")))
    library.rd_kafka_new.restype = library.rd_kafka_mock_cluster_new.restype = ctypes.c_void_p
    library.rd_kafka_mock_cluster_bootstraps.restype = ctypes.c_char_p
    owner = ctypes.c_void_p(library.rd_kafka_new(0, None, None, ctypes.c_size_t(0)))
    handle = ctypes.c_void_p(library.rd_kafka_mock_cluster_new(owner, 2))
    try:
        yield MockCluster(library, handle)
    finally:
        library.rd_kafka_mock_cluster_destroy(handle)
        library.rd_kafka_destroy(owner)
