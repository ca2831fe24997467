"""Topic to windowed count to topic, with the job killed at random and the broker restarted under it."""

import json
import os
import random
import signal
import threading
import time
from collections import Counter
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from kafka_checks import Job, committed
from programs import BIN, TIMEOUT

LONG = bool(os.environ.get("MILLRACE_LONG"))
KILLS, RESTARTS = (100, 4) if LONG else (12, 1)
SEED = int(os.environ.get("MILLRACE_SEED", "6"))
PARTITIONS = 3
WINDOW = 1000
START = 1_700_000_000_000
LAST_PAGE = "/closes-all-windows"


@contextmanager
def viewers(kafka, topic, groups):
    """Sends views in order of time, a window's worth every few milliseconds. `groups` gets each page and window."""
    from confluent_kafka import Producer

    settings = {
        "enable.idempotence": True,
        "reconnect.backoff.max.ms": 200,
        "retry.backoff.max.ms": 100,
        "log_level": 0,
    }
    producer = Producer({"bootstrap.servers": kafka.address, **settings})
    chance = random.Random(SEED)
    is_over = threading.Event()
    failures = []

    def send(page, partition, millis):
        value = json.dumps({"page": page})
        producer.produce(topic, value, partition=partition, timestamp=millis, on_delivery=note)

    def note(error, _):
        if error:
            failures.append(error)

    def keep_sending():
        start = START
        while not is_over.wait(0.01):
            for offset in range(0, WINDOW, 100):
                page = f"/{chance.randrange(5)}"
                send(page, chance.randrange(PARTITIONS), start + offset)
                groups.add((page, start))
            start += WINDOW
            producer.poll(0)
        for partition in range(PARTITIONS):
            send(LAST_PAGE, partition, start + 10 * WINDOW)

    thread = threading.Thread(target=keep_sending)
    thread.start()
    try:
        yield
    finally:
        is_over.set()
        thread.join()
    assert producer.flush(TIMEOUT) == 0
    assert not failures


def counts_in(kafka, topic):
    """Of what the topic holds, which may be more than was sent: a broker that was killed can take a batch twice."""
    views = ((json.loads(each["payload"])["page"], each["ts"] // WINDOW * WINDOW) for each in committed(kafka, topic))
    return Counter(view for view in views if view[0] != LAST_PAGE)


def results(kafka, topic):
    found = []
    for message in committed(kafka, topic):
        count = json.loads(message["payload"])
        assert message["key"] == count["page"]
        start = round(datetime.fromisoformat(count["window_start"]).timestamp() * 1000)
        found.append(((count["page"], start), count["views"]))
    return sorted(found)


def test_each_result_is_seen_exactly_once(kafka):
    views, counts = kafka.create_topic(partitions=PARTITIONS), kafka.create_topic(partitions=2)
    command = [BIN / "kafka_windowed_count", f"--servers={kafka.address}", f"--inputTopic={views}"]
    command += [f"--outputTopic={counts}", "--window=1s", "--maxDelay=0s", "--checkpointInterval=20ms"]
    chance = random.Random(SEED)
    restarts = chance.sample(range(1, KILLS), RESTARTS)
    groups = set()

    def saved():
        path = Path("job/checkpoint")
        return path.exists() and path.stat().st_mtime_ns

    with viewers(kafka, views, groups):
        for kill in range(KILLS):
            before = saved()
            with Job(*command) as job:
                # Most kills come once it is at work, and the others while it starts.
                if kill in restarts or chance.random() < 0.8:
                    job.await_while_running(lambda: saved() != before)  # noqa: B023
                time.sleep(chance.uniform(0, 0.3))
                if kill in restarts:
                    kafka.restart([signal.SIGKILL, signal.SIGTERM][restarts.index(kill) % 2])
                    backlog = len(groups)
                    job.await_while_running(lambda: len(committed(kafka, counts)) > backlog, 0.3)  # noqa: B023
                assert job.poll() is None
    assert results(kafka, counts), "the runs that were killed must have done some of the work"
    assert not list(Path("job").glob("rejects/*"))
    expected = counts_in(kafka, views)
    assert set(expected) == groups

    with Job(*command) as job:
        job.await_while_running(lambda: len(committed(kafka, counts)) >= len(expected), 0.1)
        job.end_with(signal.SIGTERM)
    assert results(kafka, counts) == sorted(expected.items())
    assert not list(Path("job").glob("rejects/*"))
