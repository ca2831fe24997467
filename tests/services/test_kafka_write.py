"""KafkaIO.write against a real broker."""

import json
import random
import re
import shutil
import signal
import time
from contextlib import suppress
from pathlib import Path

import pytest
from kafka_checks import Job, await_true, committed, end_offset, frozen
from programs import BIN, TIMEOUT, error_of, output_of

PROGRAM = BIN / "test_kafka_write_program"
BOTH_GUARANTEES = pytest.mark.parametrize("guarantee", [[], ["--atLeastOnce"]], ids=["exactly once", "at least once"])


def add(*lines):
    with open("input.jsonl", "a") as file:
        file.writelines(json.dumps(line if isinstance(line, dict) else {"value": line}) + "\n" for line in lines)


def checkpoint_holds(text, directory="job"):
    with suppress(FileNotFoundError):
        return text.encode() in Path(directory, "checkpoint").read_bytes()


class Output:
    """A new topic, and jobs that write input.jsonl to it."""

    def __init__(self, kafka, properties=None, *, servers=None, **settings):
        self.kafka = kafka
        self.topic = kafka.create_topic(**settings)
        Path(self.topic).write_text("".join(f"{name}={value}\n" for name, value in (properties or {}).items()))
        self.command = [PROGRAM, f"--servers={servers or kafka.address}", f"--topic={self.topic}"]
        self.command += [f"--properties={self.topic}"]
        add()

    def follow(self, *flags, directory="job"):
        return Job(*self.command, "--follow", "--checkpointInterval=50ms", *flags, directory=directory)

    def values(self):
        return [message["payload"] for message in committed(self.kafka, self.topic)]

    def await_value(self, job, value):
        job.await_while_running(lambda: value in self.values())

    def has_open_transaction(self):
        return end_offset(self.kafka, self.topic, stable=False) > end_offset(self.kafka, self.topic, stable=True)

    def crash_before_commit(self, job, *lines):
        """Kills the job once its checkpoint holds output that the broker has not heard of."""
        with frozen(self.kafka):
            add(*lines)
            job.await_while_running(lambda: checkpoint_holds(lines[-1]))
            job.kill()


@BOTH_GUARANTEES
def test_all_parts_of_a_message_arrive_over_sasl_and_tls(kafka, guarantee):
    out = Output(kafka, kafka.secure_properties(), servers=kafka.secure_address)
    headers = [{"name": "trace", "value": "7"}, {"name": "trace", "value": ""}, {"name": "none"}]
    add({"key": "k", "value": "v", "millis": 1234, "headers": headers}, {"key": "gone"}, {"key": "", "value": ""}, "é")
    began = time.time() * 1000
    output_of(*out.command, *guarantee)
    found = committed(kafka, out.topic)
    assert [(each["key"], each["payload"]) for each in found] == [("k", "v"), ("gone", None), ("", ""), (None, "é")]
    assert found[0]["headers"] == ["trace", "7", "trace", "", "none", None]
    assert found[0]["ts"] == 1234
    assert began <= found[1]["ts"] <= time.time() * 1000


def test_a_missing_topic_is_named_and_not_made(kafka):
    add("a")
    assert 'has no topic "nowhere"' in error_of(PROGRAM, f"--servers={kafka.address}", "--topic=nowhere")
    assert "nowhere" not in kafka.admin.list_topics().topics


def test_keys_land_where_the_java_producer_puts_them(kafka):
    from tools.kafka.broker import java

    chance = random.Random(11)
    keys = ["", *("".join(chance.choices("abcdéя字0123", k=chance.randrange(1, 30))) for _ in range(300))]
    out = Output(kafka, partitions=7)
    add(*({"key": key, "value": "ours"} for key in keys))
    output_of(*out.command)
    producer = java("org.apache.kafka.tools.ConsoleProducer", "--bootstrap-server", kafka.address, "--topic", out.topic)
    output_of(*producer, "--property", "parse.key=true", input="".join(f"{key}\tjava\n" for key in keys))
    places = {"ours": {}, "java": {}}
    for message in committed(kafka, out.topic):
        places[message["payload"]][message["key"]] = message["partition"]
    assert places["ours"] == places["java"]
    assert set(places["ours"]) == set(keys)
    assert set(places["ours"].values()) == set(range(7))


def test_null_keys_are_spread(kafka):
    out = Output(kafka, {"sticky.partitioning.linger.ms": 0}, partitions=4)
    add(*map(str, range(200)))
    output_of(*out.command)
    assert {message["partition"] for message in committed(kafka, out.topic)} == set(range(4))


def test_a_crash_between_checkpoint_and_commit_and_restoring_that_checkpoint_twice(kafka):
    out = Output(kafka)
    add("first")
    with out.follow() as job:
        out.await_value(job, "first")
        out.crash_before_commit(job, "second", "third")
    assert out.values() == ["first"]
    shutil.copytree("job", "copy")
    # The second time is as after a crash between the commit and the checkpoint that records it.
    for directory in ("job", "copy"):
        with out.follow(directory=directory) as job:
            out.await_value(job, "third")
            job.await_while_running(lambda: not checkpoint_holds("third", directory))  # noqa: B023
            job.end_with(signal.SIGTERM)
        assert out.values() == ["first", "second", "third"]


def test_an_older_copy_of_the_job_directory_repeats_nothing_unasked(kafka):
    from confluent_kafka import ConsumerGroupTopicPartitions, TopicPartition

    out = Output(kafka)
    add("first")
    with out.follow() as job:
        out.await_value(job, "first")
        job.end_with(signal.SIGTERM)
    shutil.copytree("job", "older")
    with out.follow() as job:
        # A marker may show later than its messages, but not later than the next transaction's.
        for value in ("second", "third"):
            add(value)
            out.await_value(job, value)
        for _ in range(2):
            with out.follow(directory="older") as old:
                assert old.wait(TIMEOUT) == 1
            assert "an older copy of the job directory" in old.log()
        # It has not been fenced.
        add("fourth")
        out.await_value(job, "fourth")
        job.end_with(signal.SIGTERM)
    later = ["second", "third", "fourth"]
    assert out.values() == ["first", *later]

    group = re.search('consumer group "(.*)"', old.log())[1]

    def is_marker_settled():
        place = ConsumerGroupTopicPartitions(group, [TopicPartition(out.topic, 0)])
        answer = kafka.admin.list_consumer_group_offsets([place], require_stable=True)[group]
        return not answer.exception(TIMEOUT) and not answer.result().topic_partitions[0].error

    await_true(is_marker_settled)
    kafka.admin.delete_consumer_groups([group])[group].result(TIMEOUT)
    with out.follow(directory="older") as old:
        old.await_while_running(lambda: out.values().count("fourth") == 2)
    assert out.values() == ["first", *later, *later]


def test_nothing_is_skipped_after_the_job_directory_is_deleted(kafka):
    out = Output(kafka)
    add("first")
    with out.follow() as job:
        out.await_value(job, "first")
    shutil.rmtree("job")
    with out.follow() as job:
        job.await_while_running(lambda: len(out.values()) == 2)
        out.crash_before_commit(job, "second")
    with out.follow() as job:
        out.await_value(job, "second")
    assert out.values() == ["first", "first", "second"]


def test_nothing_is_skipped_when_the_marker_has_expired(kafka):
    def groups():
        return {group.group_id for group in kafka.admin.list_consumer_groups().result(TIMEOUT).valid}

    out = Output(kafka, {"transactional.id": "expiring"})
    add("first")
    with out.follow() as job:
        out.await_value(job, "first")
        job.await_while_running(lambda: not checkpoint_holds("first"))
        out.crash_before_commit(job, "second")
    ours = [group for group in groups() if group.startswith("expiring:")]
    assert len(ours) == 2
    for deletion in kafka.admin.delete_consumer_groups(ours).values():
        deletion.result(TIMEOUT)
    with out.follow() as job:
        out.await_value(job, "second")
        assert "no marker" in job.log()
    assert out.values() == ["first", "second"]


def test_a_second_job_of_the_same_name_fences_the_first_and_neither_skips_or_repeats(kafka):
    out = Output(kafka)
    add("first")
    with out.follow() as first:
        out.await_value(first, "first")
        with out.follow(directory="other") as second:
            second.await_while_running(lambda: len(out.values()) == 2)
            add("second")
            assert first.wait(TIMEOUT) == 1
            assert "fenced: another job" in first.log()
            out.await_value(second, "second")
            second.end_with(signal.SIGTERM)
    assert out.values() == ["first", "first", "second"]
    add("third")
    with out.follow() as first:
        out.await_value(first, "third")
    assert out.values() == ["first", "first", "second", "second", "third"]


# Of three messages, two are sent at once and the third lingers, which keeps the transaction open.
SLOW_TRANSACTIONS = {"transaction.timeout.ms": 3000, "batch.num.messages": 2, "linger.ms": 1000}


def test_output_of_a_transaction_that_timed_out_is_sent_again(kafka):
    out = Output(kafka, SLOW_TRANSACTIONS)
    add("a", "b", "c")
    with out.follow() as job:
        job.await_while_running(out.has_open_transaction)
        with frozen(job):
            await_true(lambda: not out.has_open_transaction())
            assert out.values() == []
        out.await_value(job, "c")
    assert out.values() == ["a", "b", "c"]


def test_a_job_that_was_replaced_while_it_hung_does_not_take_over_again(kafka):
    out = Output(kafka, SLOW_TRANSACTIONS)
    add("a", "b", "c")
    with out.follow() as first:
        first.await_while_running(out.has_open_transaction)
        first.send_signal(signal.SIGSTOP)
        await_true(lambda: not out.has_open_transaction())
        with out.follow(directory="other") as second:
            out.await_value(second, "c")
            first.send_signal(signal.SIGCONT)
            assert first.wait(TIMEOUT) == 1
            assert "fenced: another job" in first.log()
            add("d")
            out.await_value(second, "d")
    assert out.values() == ["a", "b", "c", "d"]


def test_an_outage_longer_than_the_transaction_timeout_is_waited_out(kafka):
    out, plain = Output(kafka, SLOW_TRANSACTIONS), Output(kafka)
    add("a", "b", "c")
    with out.follow() as job, plain.follow("--atLeastOnce", directory="other") as other:
        job.await_while_running(out.has_open_transaction)
        kafka.stop()
        add("d")
        job.await_while_running(lambda: "trying again" in job.log() or "still waiting" in job.log())
        kafka.start()
        out.await_value(job, "d")
        plain.await_value(other, "d")
    assert out.values() == ["a", "b", "c", "d"]
    assert set(plain.values()) == {"a", "b", "c", "d"}


def test_at_least_once_loses_nothing_in_a_crash(kafka):
    out = Output(kafka)
    add("first")
    with out.follow("--atLeastOnce") as job:
        out.await_value(job, "first")
        with frozen(kafka):
            # No more than five requests leave before the broker answers.
            for number in range(8):
                add(f"line {number}")
                job.await_while_running(lambda: checkpoint_holds(f"line {number}"))  # noqa: B023
            job.kill()
    with out.follow("--atLeastOnce") as job:
        out.await_value(job, "line 7")
    assert set(out.values()) == {"first", *(f"line {number}" for number in range(8))}


def test_a_finite_job_that_is_killed_shows_nothing_and_its_rerun_shows_all(kafka):
    out = Output(kafka, SLOW_TRANSACTIONS | {"transaction.timeout.ms": 600_000})
    add("a", "b", "c")
    with Job(*out.command) as job:
        job.await_while_running(out.has_open_transaction)
    assert out.values() == []
    output_of(*out.command)
    assert out.values() == ["a", "b", "c"]


@pytest.mark.parametrize("flags", [[], ["--checkpointInterval=1h"], ["--atLeastOnce"]], ids=str)
def test_large_output_waits_on_disk_or_holds_the_job_back(kafka, flags):
    count = 100_000
    out = Output(kafka, {"compression.type": "lz4"})
    add(*({"value": str(number), "padding": 3000} for number in range(count)))
    # A child of this process would start with our own peak.
    with Job("time", "--format=%M", "--output=peak", *out.command, "--threads=2", *flags) as job:
        assert job.wait(TIMEOUT) == 0
    assert int(Path("peak").read_text()) < 150 << 10, "300 MB were written"
    reader = ["kcat", "-Ceq", "-b", kafka.address, "-t", out.topic, "-Xfetch.wait.max.ms=10", "-f", "%S\n"]
    sizes = output_of(*reader, "-Xqueued.max.messages.kbytes=2000000", "-Xqueued.min.messages=1000000").split()
    assert sizes == [str(3000 + len(str(number))) for number in range(count)]


def reasons():
    lines = (line for path in Path("job/rejects").glob("*.jsonl") for line in path.read_text().splitlines())
    return sorted(json.loads(line)["reason"] for line in lines)


def test_records_that_the_topic_would_refuse_are_bad_records(kafka):
    out = Output(kafka, config={"max.message.bytes": "5000", "cleanup.policy": "compact"})
    tomorrow = int(time.time() + 86400) * 1000
    add({"key": "k", "value": "big", "padding": 5000}, "no key", {"key": "k", "value": "early", "millis": tomorrow})
    add(*({"key": "k", "value": "fits", "padding": 4850} for _ in range(3)))
    assert "input.jsonl:1: as a message it takes 5104 bytes" in error_of(*out.command)
    assert out.values() == []
    output_of(*out.command, "--onBadRecord=reject", "--checkpointDir=job")
    assert [value.strip() for value in out.values()] == ["fits"] * 3
    size, key, timestamp = reasons()
    assert "at most 5000" in size
    assert "compacted" in key
    assert "message.timestamp.after.max.ms" in timestamp


@BOTH_GUARANTEES
def test_a_record_that_only_the_broker_refuses_is_set_aside(kafka, guarantee):
    out = Output(kafka, {"message.max.bytes": 100_000}, config={"max.message.bytes": "5000"})
    add("before", {"value": "big", "padding": 6000}, "after")
    with out.follow("--onBadRecord=fail", *guarantee) as job:
        assert job.wait(TIMEOUT) == 1
        assert "Message size too large" in job.log()
    with out.follow(*guarantee) as job:
        add("later")
        out.await_value(job, "later")
    values = out.values()
    assert (list(dict.fromkeys(values)) if guarantee else values) == ["before", "after", "later"]
    assert {"too large" in reason for reason in reasons()} == {True}
    assert guarantee or len(reasons()) == 1


def test_a_claim_that_was_left_half_made_holds_nothing_up(kafka):
    from confluent_kafka import Consumer, Producer, TopicPartition

    out = Output(kafka)
    add("first")
    output_of(*out.command)
    (name,) = (
        group.group_id
        for group in kafka.admin.list_consumer_groups().result(TIMEOUT).valid
        if f":{out.topic}:" in group.group_id
    )
    dead = Producer({"bootstrap.servers": kafka.address, "transactional.id": name, "transaction.timeout.ms": 900_000})
    dead.init_transactions(TIMEOUT)
    dead.begin_transaction()
    owner = Consumer({"bootstrap.servers": kafka.address, "group.id": name})
    dead.send_offsets_to_transaction([TopicPartition(out.topic, 0, 0)], owner.consumer_group_metadata(), TIMEOUT)
    owner.close()
    output_of(*out.command)
    assert out.values() == ["first", "first"]
