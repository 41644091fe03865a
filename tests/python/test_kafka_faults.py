"""Brokers that answer with errors or change leaders, and the limits of the client."""

import pytest
from confluent_kafka import KafkaError
from kafka_mock import FETCH, OFFSET_FOR_LEADER_EPOCH, PRODUCE, mock_cluster
from kafka_peer import Topic, values
from pyspark.errors import PySparkException, StreamingQueryException
from streams import rows

INCONSISTENT_TOPIC_ID = 103


@pytest.fixture
def cluster():
    with mock_cluster() as running:
        yield running


def write(frame, topic):
    frame.write.format("kafka").options(**{"kafka.bootstrap.servers": topic.broker.address}, topic=topic.name).save()


def follow(spark, topic, **options):
    """A stream that keeps the records' offsets in the table `seen`, and has caught up."""
    query = topic.stream(spark, **options).select("offset").writeStream.format("memory").queryName("seen").start()
    query.processAllAvailable()
    return query


@pytest.mark.parametrize("code", [KafkaError.UNKNOWN, INCONSISTENT_TOPIC_ID, KafkaError.NOT_LEADER_FOR_PARTITION])
def test_a_fetch_that_fails_in_passing_is_tried_again(spark, cluster, code):
    topic = Topic(cluster)
    topic.send([1, 2])
    cluster.fail(FETCH, code, 2)
    assert values(topic.read(spark)) == [1, 2]


def test_errors_do_not_put_off_the_timeout(spark, cluster):
    topic = Topic(cluster)
    topic.send([1])
    cluster.fail(FETCH, KafkaError.UNKNOWN, 600)
    with pytest.raises(PySparkException, match=r"nothing came in .*Unknown broker error"):
        topic.read(spark, **{"kafkaConsumer.pollTimeoutMs": 1000}).collect()


def test_a_stream_follows_a_new_leader(spark, cluster):
    topic = Topic(cluster)
    topic.send([1])
    query = follow(spark, topic)
    cluster.elect(topic.name, 2)
    topic.send([2])
    query.processAllAvailable()
    assert rows(spark.table("seen")) == [(0,), (1,)]


@pytest.mark.parametrize("fails", [True, False])
def test_a_new_leader_that_lacks_what_was_read_is_a_loss(spark, cluster, fails):
    # The mock keeps 5 MiB, so the sixth record drops the first, and with it all of the old leader's epoch.
    # The partition's first and last offsets show no loss.
    topic, record = Topic(cluster), bytes(900_000)
    topic.send([record])
    query = follow(spark, topic, failOnDataLoss=fails)
    cluster.fail(OFFSET_FOR_LEADER_EPOCH, KafkaError.UNKNOWN_LEADER_EPOCH, 1000)
    cluster.elect(topic.name, 2)
    topic.send([record] * 5)
    cluster.mend(OFFSET_FOR_LEADER_EPOCH)
    if fails:
        with pytest.raises(StreamingQueryException, match=r"PARTITION_OFFSET_CHANGED.*new leader"):
            query.processAllAvailable()
    else:
        query.processAllAvailable()
        assert rows(spark.table("seen")) == [(offset,) for offset in range(6)]


def test_a_batch_may_unpack_to_over_100_mb(spark, cluster):
    topic = Topic(cluster)
    topic.send(
        [bytes(101_000_000)], producer=topic.producer(**{"compression.type": "zstd", "message.max.bytes": 10**9})
    )
    assert rows(topic.read(spark).selectExpr("length(value)")) == [(101_000_000,)]


def test_options_may_be_larger_than_librdkafka_takes(spark, cluster):
    topic = Topic(cluster)
    names = """request.timeout.ms metadata.max.age.ms fetch.max.bytes max.partition.fetch.bytes max.request.size
        max.block.ms"""
    options = {f"kafka.{name}": 2**31 - 1 for name in names.split()}
    frame = spark.sql("SELECT '1' AS value")
    frame.write.format("kafka").options(**topic.options(**options), topic=topic.name).save()
    assert values(topic.read(spark, **options)) == [1]


def test_a_write_that_fails_in_passing_is_sent_once(spark, cluster):
    topic = Topic(cluster)
    cluster.fail(PRODUCE, KafkaError.NOT_ENOUGH_REPLICAS, 2)
    write(spark.range(3).selectExpr("string(id) AS value"), topic)
    assert values(topic.read(spark)) == [0, 1, 2]


def test_an_error_that_ends_the_producer_is_named(spark, cluster):
    cluster.fail(PRODUCE, KafkaError.OUT_OF_ORDER_SEQUENCE_NUMBER, 1)
    with pytest.raises(PySparkException, match="out of order sequence number"):
        write(spark.sql("SELECT '1' AS value"), Topic(cluster))
