"""Kafka, windowed files and PostgreSQL's appends on real runners.

Each job starts a job server of its own, which it keeps to loopback, so that it can reach the session's other servers.
"""

import json
import os
import signal
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from confluent_kafka import KafkaException
from database_checks import create, declared, stored
from kafka_checks import Job
from programs import TIMEOUT, output_of
from test_kafka_read import MINUTE, command, group_offsets, send
from test_sql_kafka import table
from windowed_sql import SQL

from tools.runners.fetch import fetch
from tools.runners.servers import QUICK_JVM

pytest_plugins = ["databases"]

LONG = pytest.mark.skipif(os.environ.get("MILLRACE_LONG") != "1", reason="takes long: ./run test --long")
PARTITIONS = 3


@pytest.fixture(autouse=True)
def small_job_servers(monkeypatch, tmp_path):
    monkeypatch.setenv("JDK_JAVA_OPTIONS", " ".join(QUICK_JVM))
    monkeypatch.setenv("TMPDIR", str(tmp_path))


def on(runner):
    return [f"--runner={runner}", f"--jobServer={fetch(runner)}", "--parallelism=2"]


@contextmanager
def endless(*words, **options):
    with Job(*words, **options) as job:
        yield job
        # These runners cannot drain, and a second signal cancels.
        job.send_signal(signal.SIGINT)
        job.send_signal(signal.SIGTERM)
        job.wait(TIMEOUT)


def send_seconds(kafka, topic, start, end):
    """One message a second, whose value is that second."""
    send(kafka, topic, [(second % PARTITIONS, str(second), 1000 * (second + 1) - 1) for second in range(start, end)])


def windows_in(folder):
    return {file.name: sorted(map(int, file.read_text().split())) for file in Path(folder).glob("w-*")}


def minutes(start, end):
    """The files of those windows, with their seconds."""
    name = "w-1970-01-01T00:{:02}:00.000Z-1970-01-01T00:{:02}:00.000Z-pane-0-last-00000-of-00001"
    return {name.format(minute, minute + 1): list(range(minute * 60, minute * 60 + 60)) for minute in range(start, end)}


def await_commit(job, kafka, topic, seconds):
    def offsets():
        # A new broker refuses until it has a coordinator for the group.
        with suppress(KafkaException):
            return group_offsets(kafka, f"millrace-{topic}", topic)

    job.await_while_running(lambda: offsets() == dict.fromkeys(range(PARTITIONS), seconds // PARTITIONS), pause=0.1)


def into_windows(kafka, topic, folder):
    return command(kafka, topic, "--task=window_files", "--follow", f"--output={folder}/w-", f"--jobName={topic}")


def test_a_bounded_read_gives_the_embedded_engines_records(kafka):
    topic = kafka.create_topic(partitions=PARTITIONS)
    send_seconds(kafka, topic, 0, 6000)

    def records(name, *flags):
        output_of(*command(kafka, topic, f"--output={name}", *flags))
        return sorted(line for file in Path().glob(f"{name}-*") for line in file.read_text().splitlines())

    everything = records("all", *on("prism"), "--environmentType=PROCESS")
    assert len(everything) == 6000
    assert everything == records("embedded")
    # The third partition has nothing in this range.
    some = records("some", *on("prism"), f"--fromMillis={MINUTE}", f"--untilMillis={MINUTE + 2000}")
    assert sorted(json.loads(line)["value"] for line in some) == ["60", "61"]


@pytest.mark.parametrize("runner", ["prism", pytest.param("flink", marks=LONG)])
def test_an_endless_read_fills_the_files_of_windows_and_commits_its_offsets(kafka, runner):
    topic = kafka.create_topic(partitions=PARTITIONS)
    send_seconds(kafka, topic, 0, 150)
    with endless(*into_windows(kafka, topic, "out"), *on(runner), "--environmentType=PROCESS") as job:
        await_commit(job, kafka, topic, 150)
        job.await_while_running(lambda: len(windows_in("out")) >= 2)
        assert windows_in("out") == minutes(0, 2)
        # The window is whole before any partition goes past it, so nothing is late however slowly they are filled.
        for start, end in ((150, 180), (180, 186)):
            send_seconds(kafka, topic, start, end)
            await_commit(job, kafka, topic, end)
        job.await_while_running(lambda: len(windows_in("out")) >= 3)
    assert windows_in("out") == minutes(0, 3)


@LONG
def test_flink_resumes_from_a_kept_checkpoint(kafka):
    def checkpoints():
        return {
            int(path.parent.name.removeprefix("chk-")): path for path in Path("job").glob("flink/*/chk-*/_metadata")
        }

    topic = kafka.create_topic(partitions=PARTITIONS)
    send_seconds(kafka, topic, 0, 90)
    with endless(*into_windows(kafka, topic, "out"), *on("flink")) as job:
        await_commit(job, kafka, topic, 90)
        job.await_while_running(lambda: windows_in("out") and checkpoints())
        # The next one may have begun before the file was written.
        wanted = max(checkpoints(), default=0) + 2
        job.await_while_running(lambda: max(checkpoints(), default=0) >= wanted, pause=0.1)
    _, metadata = max(checkpoints().items())
    kept = Path("job").rename("it's kept") / metadata.parent.relative_to("job")

    send_seconds(kafka, topic, 90, 210)
    # A job that began anew would skip every message. Half of the second window is only in the checkpoint.
    resume = ["--fromLatest", f"--runnerOptions=savepoint_path={kept.absolute()}"]
    with endless(*into_windows(kafka, topic, "out"), *on("flink"), *resume, directory="resumed") as job:
        job.await_while_running(lambda: len(windows_in("out")) >= 3)
        await_commit(job, kafka, topic, 210)
    assert windows_in("out") == minutes(0, 3)


def test_finite_input_is_appended_at_least_once(postgres):
    name = create(postgres, "n int CHECK (n <> 7), s text", "INSERT INTO {t} VALUES (-1, 'old')")
    Path("in.csv").write_text("n,s\n" + "".join(f"{n},a\t{n}\n" for n in range(5000)))
    script = declared("t", f"{postgres.url()}/{name}", at_least_once=True) + "INSERT INTO t SELECT * FROM 'in.csv'"
    output_of(*SQL, *on("prism"), "--environmentType=PROCESS", "--onBadRecord=reject", "--checkpointDir=job", script)
    expected = [(-1, "old")] + [(n, f"a\t{n}") for n in range(5000) if n != 7]
    assert stored(postgres, f"SELECT * FROM {name} ORDER BY n") == expected
    (reject,) = (line for file in Path("job").rglob("*.jsonl") for line in file.read_text().splitlines())
    assert "check constraint" in reject


def test_endless_input_is_appended_at_least_once(kafka, postgres):
    def found():
        return {n for (n,) in stored(postgres, f"SELECT n FROM {name}")}

    name, topic = create(postgres, "n int"), kafka.create_topic()
    script = table(kafka, topic, "n INT", "source", format="csv")
    script += declared("t", f"{postgres.url()}/{name}", at_least_once=True) + "INSERT INTO t SELECT * FROM source"
    send(kafka, topic, ["1", "2"])
    with endless(*SQL, *on("prism"), "--follow", script) as job:
        job.await_while_running(lambda: len(found()) >= 2, pause=0.1)
        # The worker's connection is lost between two bundles.
        others = "backend_type = 'client backend' AND pid <> pg_backend_pid()"
        assert "t" in postgres.sql(f"SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE {others}")
        send(kafka, topic, ["3"])
        job.await_while_running(lambda: 3 in found(), pause=0.1)
    assert found() == {1, 2, 3}
