"""Files and Kafka on a Flink cluster of two TaskManagers, against the embedded engine."""

import json
import os
import random
import signal
import sys
from pathlib import Path

import pytest
from kafka_checks import Job
from programs import BIN, ROOT, TIMEOUT, error_of, files_under, output_of
from runner_fixtures import flink_cluster, shared_namespace  # noqa: F401

from tools.runners.servers import Server

# ruff: noqa: F811

LONG = pytest.mark.skipif(os.environ.get("MILLRACE_LONG") != "1", reason="takes long: ./run test --long")
KILLS = [pytest.param(False, id="whole"), pytest.param(True, id="killed", marks=LONG)]
PARTITIONS = 4
PRODUCE = """
import json, sys, confluent_kafka
producer = confluent_kafka.Producer({"bootstrap.servers": sys.argv[1], "enable.idempotence": True})
for partition, millis, value in json.load(sys.stdin):
    producer.produce("views", value, partition=partition, timestamp=millis)
sys.exit(producer.flush(60))
"""


def on(server, *command):
    return [*server.prefix, *command, *server.flags, "--parallelism=2", "--environmentType=PROCESS"]


def lines_under(folder):
    return {name: sorted(contents.splitlines()) for name, contents in files_under(folder).items()}


def newest_job(cluster):
    return max(cluster.rest("/jobs/overview")["jobs"], key=lambda job: job["start-time"])


def failures_of_newest_job(cluster):
    return cluster.rest(f"/jobs/{newest_job(cluster)['jid']}/exceptions")["exceptionHistory"]["entries"]


def check_finite_job(flink_cluster, is_killed, command):
    """`command` gives the program that writes into a folder."""
    cluster, server = flink_cluster
    output_of(*command("expected"))
    with Job(*on(server, *command("found"))) as job:
        if is_killed:
            # A worker has begun when it has made the folder.
            job.await_while_running(Path("found").exists, pause=0.001)
            cluster.task_managers[0].kill()
            cluster.task_managers[0].start()
        assert job.wait(TIMEOUT) == 0
    assert bool(failures_of_newest_job(cluster)) == is_killed
    assert lines_under("found") == lines_under("expected")
    assert all(files_under("found").values())


@pytest.mark.parametrize("is_killed", KILLS)
def test_word_count(flink_cluster, is_killed):
    chance = random.Random(1)
    words = ["".join(chance.choices("abcdéж", k=chance.randint(1, 7))) for _ in range(5000)]
    lines = [" ".join(chance.choices(words, k=10)) + "\r\n" for _ in range(1000)]
    # Large enough to be cut into several ranges.
    Path("text").write_text("".join(chance.choices(lines, k=200_000)), encoding="utf-8-sig")
    check_finite_job(
        flink_cluster, is_killed, lambda to: [BIN / "wordcount", "--inputFile=text", f"--outputFile={to}/n"]
    )


@pytest.mark.parametrize("is_killed", KILLS)
def test_sql_filter(flink_cluster, is_killed):
    Path("numbers").write_text("".join(f"{number * 1001}\n" for number in range(-400_000, 400_000)))
    program = [BIN / "sql_filter", "--inputFile=numbers"]
    check_finite_job(flink_cluster, is_killed, lambda to: [*program, f"--outputFile={to}/odd"])


def test_sql_from_csv_to_json(flink_cluster):
    Path("in.csv").write_text("id,note\n" + "".join(f'{n},"line\n{n % 7}"\n' for n in range(500_000)))
    insert = "INSERT INTO '{}/out.jsonl' SELECT note, COUNT(*) AS n, SUM(id) AS total FROM 'in.csv' GROUP BY note"
    check_finite_job(flink_cluster, False, lambda to: [BIN / "millrace", "sql", insert.format(to)])


def test_a_result_cannot_go_to_the_terminal(flink_cluster):
    _, server = flink_cluster
    Path("in.csv").write_text("n\n1\n")
    for form in ("table", "csv"):
        error = error_of(*on(server, BIN / "millrace", "sql", f"--format={form}", "SELECT n FROM 'in.csv'"))
        assert "INSERT INTO" in error
    assert "n,BIGINT" in output_of(*on(server, BIN / "millrace", "sql", "DESCRIBE SELECT n FROM 'in.csv'"))


@pytest.fixture
def kafka_beside_flink(tmp_path):
    """The address of a broker in the cluster's namespace."""
    namespace = shared_namespace()
    port = namespace.new_port()
    topics = ["views", "expected", "found", f"--partitions={PARTITIONS}"]
    python = ["env", f"PYTHONPATH={ROOT}", f"TMPDIR={tmp_path}", sys.executable]
    broker = Server(namespace, [*python, "-m", "tools.kafka", f"--port={port}", *topics], tmp_path / "kafka.log")
    broker.start()
    try:
        broker.wait_for(lambda: "is listening" in broker.log.read_text())
        yield f"127.0.0.1:{port}"
    finally:
        broker.kill()


def test_windowed_count_from_kafka_to_kafka_outlives_a_task_manager(kafka_beside_flink, flink_cluster):
    cluster, server = flink_cluster
    chance = random.Random(1)

    def produce(minute):
        """Ten views a second, in windows of ten seconds. The last window stays open."""
        start = 1_700_000_040_000 + minute * 60_000
        views = [(n % PARTITIONS, start + n * 100, json.dumps({"page": chance.choice("abc")})) for n in range(600)]
        output_of(*server.prefix, sys.executable, "-c", PRODUCE, kafka_beside_flink, input=json.dumps(views))

    def counts(topic):
        """A set, since the cluster writes at least once."""
        read = ["kcat", "-Ceq", "-b", kafka_beside_flink, "-t", topic, "-f%k %s\n", "-Xfetch.wait.max.ms=10"]
        return set(output_of(*server.prefix, *read).splitlines())

    def checkpoints():
        return cluster.rest(f"/jobs/{newest_job(cluster)['jid']}/checkpoints")["counts"]

    program = [BIN / "kafka_windowed_count", f"--servers={kafka_beside_flink}", "--window=10s", "--maxDelay=1s"]
    produce(0)
    with Job(*on(server, *program, "--outputTopic=found", "--jobName=cluster")) as job:
        job.await_while_running(lambda: len(counts("found")) >= 5 * 3, pause=0.5)
        before = checkpoints()["completed"]
        job.await_while_running(lambda: checkpoints()["completed"] > before + 1, pause=0.5)
        produce(1)
        cluster.task_managers[0].kill()
        cluster.task_managers[0].start()
        produce(2)
        job.await_while_running(lambda: len(counts("found")) >= 17 * 3, pause=0.5)
        assert checkpoints()["restored"] > 0
        assert "at least once" in job.log()
        # Flink cannot drain the job, and a second signal cancels it.
        job.send_signal(signal.SIGINT)
        job.send_signal(signal.SIGTERM)
        job.wait(TIMEOUT)
    with Job(*server.prefix, *program, "--outputTopic=expected", directory="embedded") as job:
        job.await_while_running(lambda: len(counts("expected")) >= 17 * 3, pause=0.2)
    assert counts("found") == counts("expected")
