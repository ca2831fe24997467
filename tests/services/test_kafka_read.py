"""KafkaIO.read against a real broker."""

import json
import random
import signal
import socket
import time
from collections import Counter
from pathlib import Path

import pytest
from confluent_kafka import ConsumerGroupTopicPartitions, Producer, TopicPartition
from confluent_kafka.admin import NewPartitions
from kafka_checks import Job, await_true, frozen
from programs import BIN, TIMEOUT, error_of, output_of

from tools.kafka.broker import HOST, PASSWORD, java

PROGRAM = BIN / "test_kafka_read_program"
MINUTE = 60_000
CODECS = ["none", "gzip", "snappy", "lz4", "zstd"]


def producer_of(kafka, transactions=None):
    producer = Producer(
        {"bootstrap.servers": kafka.address, "log_level": 0, "enable.idempotence": True}
        | ({"transactional.id": transactions} if transactions else {})
    )
    if transactions:
        producer.init_transactions(TIMEOUT)
    return producer


def send(kafka, topic, messages, producer=None):
    """Each is a value, or (partition, value, timestamp)."""
    producer = producer_of(kafka) if producer is None else producer
    producer.list_topics(topic, TIMEOUT)
    for message in messages:
        partition, value, timestamp = message if isinstance(message, tuple) else (0, message, 0)
        producer.produce(topic, value, partition=partition, timestamp=timestamp)
    assert producer.flush(TIMEOUT) == 0


def command(kafka, topic, *flags):
    return [PROGRAM, f"--servers={kafka.address}", f"--topic={topic}", *flags]


def results(*words):
    return [json.loads(line) for line in output_of(*words).splitlines()]


def values(*words):
    return [record["value"] for record in results(*words)]


class Follower(Job):
    """An endless job. Its output is added to that of the jobs before it."""

    def __init__(self, *words):
        with open("output", "a") as output:
            super().__init__(*words, "--follow", "--checkpointInterval=50ms", stdout=output)

    def results(self):
        return [json.loads(line) for line in Path("output").read_text().split("\n")[:-1]]

    def await_results(self, count):
        self.await_while_running(lambda: len(self.results()) >= count)
        return self.results()

    def await_values(self, count):
        return sorted(record["value"] for record in self.await_results(count))


def group_offsets(kafka, group, topic):
    (answer,) = kafka.admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(group)]).values()
    return {each.partition: each.offset for each in answer.result(TIMEOUT).topic_partitions if each.topic == topic}


def test_java_client_and_kcat_with_every_codec(kafka):
    topic = kafka.create_topic()
    expected = []
    for codec in CODECS:
        for client in ["java", "kcat"]:
            # Alike enough for a client to find compression worth while.
            lines = [(f"{client}-{n}", f"{codec} é {n} " + "x" * 100) for n in range(200)]
            if client == "java":
                words = java("org.apache.kafka.tools.ConsoleProducer", "--bootstrap-server", kafka.address)
                words += ["--topic", topic, "--compression-codec", codec, "--property", "parse.key=true"]
                words.insert(1, "-Dfile.encoding=UTF-8")
            else:
                words = ["kcat", "-P", "-b", kafka.address, "-t", topic, f"-Xcompression.codec={codec}", "-K\t"]
            output_of(*words, input="".join(f"{key}\t{value}\n" for key, value in lines))
            expected += lines
    assert [(record["key"], record["value"]) for record in results(*command(kafka, topic))] == expected


def test_null_keys_and_tombstones(kafka):
    topic = kafka.create_topic()
    producer = producer_of(kafka)
    pairs = [(None, "v"), ("", ""), ("k", None), (None, None)]
    for key, value in pairs:
        producer.produce(topic, value, key, headers=[("h", None)])
    send(kafka, topic, [], producer)
    records = results(*command(kafka, topic))
    assert [(record["key"], record["value"]) for record in records] == pairs
    assert all(record["headers"] == [{"name": "h", "value": None}] for record in records)


def test_backfill_equals_the_finite_run(kafka):
    topic = kafka.create_topic(partitions=4)
    chance = random.Random(6)
    messages = [
        (partition, chance.choice("abc"), 1000 + n * 30 * MINUTE // size - chance.randrange(900))
        for partition, size in [(0, 90_000), (1, 3000), (3, 7)]
        for n in range(size)
    ]
    send(kafka, topic, [*messages, (1, "last", 32 * MINUTE)])
    counts = Counter((timestamp // MINUTE, word) for _, word, timestamp in messages)
    expected = sorted([minute, word, count] for (minute, word), count in counts.items())
    assert sorted(results(*command(kafka, topic, "--task=windows"))) == [*expected, [32, "last", 1]]
    with Follower(*command(kafka, topic, "--task=windows")) as job:
        assert sorted(job.await_results(len(expected))) == expected
        job.end_with(signal.SIGTERM)
    assert not list(Path("job").glob("rejects/*"))


def test_a_job_that_was_held_up_takes_no_partition_for_idle(kafka):
    topic = kafka.create_topic(partitions=2)
    send(kafka, topic, [(0, "a", 1), (0, "a", 2 * MINUTE)])
    # Requests so small that the first brings only one of the backlogs.
    Path("small").write_text("queued.max.messages.kbytes=1\nmessage.max.bytes=1000\n")
    with Follower(*command(kafka, topic, "--task=windows", "--properties=small")) as job:
        job.await_results(1)
        with frozen(job):
            for minute in range(3, 23):
                send(kafka, topic, [(partition, "b", minute * MINUTE) for partition in [0, 1] for _ in range(500)])
            send(kafka, topic, [(0, "end", 30 * MINUTE)])
            # What is tested is the passing of time: more than an idle partition's word lasts.
            time.sleep(2)
        assert sorted(job.await_results(22))[2:] == [[minute, "b", 1000] for minute in range(3, 23)]


def test_partitions_that_resume_one_after_another_are_not_late(kafka):
    topic = kafka.create_topic(partitions=2)
    producer = producer_of(kafka)
    send(kafka, topic, [(partition, "a", millis) for partition in [0, 1] for millis in [1, 2 * MINUTE]], producer)
    with Follower(*command(kafka, topic, "--task=windows")) as job:
        job.await_results(1)
        # What is tested is the passing of time: enough for both to be idle, and then for the first to be read alone.
        time.sleep(2)
        for partition in [0, 1]:
            send(kafka, topic, [(partition, "b", minute * MINUTE) for minute in [3, 4, 6]], producer)
            time.sleep(0.1)
        assert sorted(job.await_results(4))[2:] == [[3, "b", 2], [4, "b", 2]]


def test_transactions(kafka):
    topic = kafka.create_topic(partitions=2)
    producer = producer_of(kafka, transactions=topic)
    for value, end in [("kept", producer.commit_transaction), ("dropped", producer.abort_transaction)]:
        producer.begin_transaction()
        send(kafka, topic, [(0, value, 2), (1, value, 1)], producer)
        end(TIMEOUT)
    # Each partition ends in aborted records and a marker.
    assert values(*command(kafka, topic)) == ["kept", "kept"]

    producer.begin_transaction()
    send(kafka, topic, [(1, "slow", 2)], producer)
    send(kafka, topic, [(0, "later", 5 * MINUTE)])
    assert sorted(values(*command(kafka, topic))) == ["kept", "kept", "later"]
    with Follower(*command(kafka, topic, "--task=windows")) as job:
        job.await_while_running(lambda: "[1] holds the watermark back, at offset 4: it has an open" in job.log())
        assert job.results() == []
        producer.commit_transaction(TIMEOUT)
        assert sorted(job.await_results(2)) == [[0, "kept", 2], [0, "slow", 1]]


def test_start_and_end_positions(kafka):
    topic = kafka.create_topic(partitions=2)
    send(kafka, topic, [(0, f"{n}", n * 1000) for n in range(1, 6)] + [(1, "old", 500)])
    assert values(*command(kafka, topic, "--fromMillis=2000", "--untilMillis=4500")) == ["2", "3", "4"]
    assert values(*command(kafka, topic, "--fromMillis=9000")) == []

    theirs = ConsumerGroupTopicPartitions("theirs", [TopicPartition(topic, 0, 4)])
    kafka.admin.alter_consumer_group_offsets([theirs])["theirs"].result(TIMEOUT)
    Path("shared").write_text("group.id=theirs\n")
    with Follower(*command(kafka, topic, "--fromGroup=theirs", "--properties=shared", "--jobName=ours")) as job:
        assert job.await_values(2) == ["5", "old"]
        job.await_while_running(lambda: group_offsets(kafka, "millrace-ours", topic) == {0: 5, 1: 1})
    assert group_offsets(kafka, "theirs", topic) == {0: 4}


def test_deleted_records_are_not_skipped_in_silence(kafka):
    topic = kafka.create_topic()
    send(kafka, topic, ["0", "1"])
    with Follower(*command(kafka, topic)) as job:
        job.await_results(2)
        job.end_with(signal.SIGTERM)
    send(kafka, topic, "23456")
    (deleted,) = kafka.admin.delete_records([TopicPartition(topic, 0, 5)]).values()
    deleted.result(TIMEOUT)
    loss = f"offsets 2 to 4 of {topic}[0] were deleted before they were read"
    assert loss in error_of(*command(kafka, topic, "--follow", "--checkpointDir=job"))
    with Follower(*command(kafka, topic, "--skipLost")) as job:
        assert job.await_values(4) == ["0", "1", "5", "6"]
        assert loss in job.log()
    assert values(*command(kafka, topic)) == ["5", "6"]


def test_only_unread_records_are_lost_to_retention(kafka):
    topic = kafka.create_topic()

    def delete_before(partition, offset):
        (deleted,) = kafka.admin.delete_records([TopicPartition(topic, partition, offset)]).values()
        deleted.result(TIMEOUT)

    send(kafka, topic, "01")
    with Follower(*command(kafka, topic)) as job:
        job.await_results(2)
        job.end_with(signal.SIGTERM)
    send(kafka, topic, "2")
    delete_before(0, 2)
    with Follower(*command(kafka, topic)) as job:
        assert job.await_values(3) == ["0", "1", "2"]
        job.end_with(signal.SIGTERM)

    kafka.admin.create_partitions([NewPartitions(topic, 2)])[topic].result(TIMEOUT)
    await_true(lambda: len(kafka.admin.list_topics(topic).topics[topic].partitions) == 2)
    send(kafka, topic, [(1, value, 0) for value in "abc"])
    delete_before(1, 2)
    loss = f"offsets 0 to 1 of {topic}[1] were deleted"
    assert loss in error_of(*command(kafka, topic, "--follow", "--checkpointDir=job"))


def delete_topic(kafka, topic):
    kafka.admin.delete_topics([topic])[topic].result(TIMEOUT)
    await_true(lambda: topic not in kafka.admin.list_topics().topics)


@pytest.mark.parametrize("refill", ["a", "ab", "abc", "abcde"])
def test_a_topic_that_was_made_anew_while_the_job_was_down(kafka, refill):
    topic = kafka.create_topic()
    send(kafka, topic, "012")
    with Follower(*command(kafka, topic)) as job:
        job.await_results(3)
        job.end_with(signal.SIGTERM)
    delete_topic(kafka, topic)
    send(kafka, kafka.create_topic(topic), refill)
    error = error_of(*command(kafka, topic, "--follow", "--checkpointDir=job"))
    assert f"{topic}[0] is to be read from offset 3, but" in error
    with Follower(*command(kafka, topic, "--skipLost")) as job:
        assert job.await_values(3 + len(refill)) == [*"012", *refill]


def test_a_topic_that_is_made_anew_under_a_running_job(kafka):
    topic = kafka.create_topic()
    send(kafka, topic, "01")
    with Follower(*command(kafka, topic, "--skipLost")) as job:
        job.await_results(2)
        delete_topic(kafka, topic)
        job.await_while_running(lambda: f"{topic}[0] is gone" in job.log())
        with frozen(job):
            send(kafka, kafka.create_topic(topic), "abcd")
        assert job.await_values(6) == [*"01abcd"]
        assert "made anew" in job.log()


def test_new_partitions_and_topics_are_read_from_their_start(kafka):
    def grow(count):
        kafka.admin.create_partitions([NewPartitions("grows-a", count)])["grows-a"].result(TIMEOUT)
        await_true(lambda: len(kafka.admin.list_topics("grows-a").topics["grows-a"].partitions) == count)
        send(kafka, "grows-a", [(count - 1, f"partition {count}", 0)])

    send(kafka, kafka.create_topic("grows-a"), ["before"])
    words = command(kafka, "", "--pattern=grows-.", "--fromLatest")
    with Follower(*words) as job:
        job.await_while_running(Path("job/checkpoint").exists)
        grow(2)
        send(kafka, kafka.create_topic("grows-not"), ["no match"])
        send(kafka, kafka.create_topic("grows-b"), ["topic"])
        job.await_results(2)
        job.end_with(signal.SIGTERM)
    grow(3)
    kafka.admin.delete_topics(["grows-b"])["grows-b"].result(TIMEOUT)
    with Follower(*words) as job:
        assert job.await_values(3) == ["partition 2", "partition 3", "topic"]


def test_a_broker_that_goes_away_is_waited_for(kafka):
    topic = kafka.create_topic()
    send(kafka, topic, ["before"])
    with Follower(*command(kafka, topic)) as job:
        job.await_results(1)
        kafka.restart(signal.SIGTERM)
        kafka.admin.create_partitions([NewPartitions(topic, 2)])[topic].result(TIMEOUT)
        await_true(lambda: len(kafka.admin.list_topics(topic).topics[topic].partitions) == 2)
        send(kafka, topic, ["later", (1, "new", 0)])
        assert job.await_values(3) == ["before", "later", "new"]


def test_sasl_over_tls(kafka):
    topic = kafka.create_topic()
    send(kafka, topic, (f"{n}" for n in range(30_000)))

    def secure(**changes):
        properties = kafka.secure_properties() | {name.replace("_", "."): value for name, value in changes.items()}
        Path("secure").write_text("".join(f"{name}={value}\n" for name, value in properties.items()))
        return [PROGRAM, f"--servers={kafka.secure_address}", f"--topic={topic}", "--properties=secure"]

    with Follower(*secure(), "--logLevel=debug") as job:
        job.await_while_running(lambda: '"29999"' in Path("output").read_text())
        job.end_with(signal.SIGTERM)
    assert not any(PASSWORD.encode() in path.read_bytes() for path in Path().glob("job*/**/*") if path.is_file())
    assert PASSWORD not in job.log()

    refusal = error_of(*secure(sasl_password="not-the-password"))
    assert "cannot log in" in refusal
    assert "not-the-password" not in refusal
    assert "certificate verify failed" in error_of(*secure(ssl_ca_location="probe"))


def test_a_missing_topic_is_named(kafka):
    topic = kafka.create_topic()
    assert f'has no topic "{topic}x"; did you mean "{topic}"?' in error_of(*command(kafka, topic + "x", "--follow"))
    assert topic + "x" not in kafka.admin.list_topics().topics


def test_a_wrong_address_is_named():
    with socket.socket() as not_listening:
        not_listening.bind((HOST, 0))
        address = f"{HOST}:{not_listening.getsockname()[1]}"
        error = error_of(PROGRAM, f"--servers={address}", "--topic=any")
    assert f"cannot reach Kafka at {address} within 5s" in error
    assert "Connection refused" in error
