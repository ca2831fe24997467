"""Submitting to Prism, Flink and Spark: job servers, staging, workers, failures, metrics and cancelling."""

# ruff: noqa: F811
import collections
import contextlib
import os
import re
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from programs import BIN, TIMEOUT, error_of, output_of, run, wait_until
from runner_fixtures import flink, flink_cluster, namespace, prism, runner, shared_namespace  # noqa: F401

from tools.runners import bare_debian
from tools.runners.fetch import fetch
from tools.runners.namespace import Namespace
from tools.runners.servers import QUICK_JVM, RUNNERS

PROGRAM = BIN / "test_submission_program"
PROCESS = "--environmentType=PROCESS"
TEXT = "the river fills the race\nthe race turns the wheel\n" * 50
COUNTS = sorted(f"{word}: {count}" for word, count in collections.Counter(TEXT.split()).items())


def on(server, *command):
    return [*server.prefix, *command, *server.flags]


def written(prefix="out"):
    return sorted(line for file in Path().glob(f"{prefix}-*") for line in file.read_text().splitlines())


def wordcount():
    Path("text").write_text(TEXT)
    return [BIN / "wordcount", "--inputFile=text", "--outputFile=out"]


def script(name, text):
    Path(name).write_text(text)
    Path(name).chmod(0o755)
    return Path(name).absolute()


def is_running(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False


@contextlib.contextmanager
def running(command, until, **options):
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **options) as job:
        watchdog = threading.Timer(TIMEOUT, job.kill)
        watchdog.start()
        try:
            wait_until(lambda: job.poll() is not None or until())
            assert job.poll() is None, job.stderr.read()
            yield job
        finally:
            watchdog.cancel()
            job.kill()


@contextlib.contextmanager
def hanging(command, **options):
    """The job, and the id of the worker in which it hangs."""
    mark = Path("hanging")
    with running([*command, "--lines=hang", PROCESS], lambda: mark.exists() and mark.read_text(), **options) as job:
        yield job, int(mark.read_text())


def check_cancels(job, worker):
    job.send_signal(signal.SIGINT)
    assert job.wait() == 128 + signal.SIGINT, job.stderr.read()
    wait_until(lambda: not is_running(worker))
    assert written() == []


def test_workers_are_processes_that_get_the_secrets_and_report_metrics(runner):
    Path("password").write_text("-from-file\n")
    flags = [
        "--lines=pid,secrets,bad",
        "--passwordFile=/dev/stdin",
        "--key=-from-flag",
        "--onBadRecord=reject",
        PROCESS,
    ]
    # A worker could not read the file again.
    command = ["sh", "-c", 'echo $$; exec "$@" <password', "sh", *on(runner, PROGRAM, *flags)]
    submitter, report = output_of(*command, env=os.environ | {"SUBMISSION_TOKEN": "from-variable"}).splitlines()
    worker, secrets = written()
    assert int(worker) != int(submitter)
    assert secrets == "from-variable-from-file-from-flag"
    assert report == "3 lines of 3 to 7 bytes, 1 bad"


def test_a_failure_is_one_line(runner):
    error = error_of(*on(runner, PROGRAM, "--lines=throw", "--logLevel=off"))
    assert error == "test_submission_program: Act: the wheel is stuck\n"


def test_a_worker_that_builds_another_graph_says_so(runner):
    error = error_of(*on(runner, PROGRAM, "--lines=a", "--inWorker=differ", PROCESS))
    assert "on a worker, the program built another graph" in error


def test_a_worker_that_fails_early_says_why(prism):
    error = error_of(*on(prism, PROGRAM, "--lines=a", "--inWorker=fail", PROCESS))
    assert "ended with code 1 before it ran this pipeline: test_submission_program: this machine has no wheel" in error


@pytest.mark.parametrize("period", ["2s", "1m"], ids=["in five windows", "in none"])
def test_a_sink_that_ignores_windows_writes_each_line_once(prism, period):
    command = [PROGRAM, "--lines=a,b", f"--period={period}"]
    output_of(*on(prism, *command))
    on_prism = written()
    output_of(*command)
    assert on_prism == written() == ["a", "b"]


def test_an_interrupt_cancels(prism):
    with hanging(on(prism, PROGRAM, "--key=hunter2")) as (job, worker):
        assert b"hunter2" not in Path(f"/proc/{worker}/cmdline").read_bytes()
        check_cancels(job, worker)


def test_an_interrupt_cancels_on_a_flink_cluster(flink_cluster):
    cluster, server = flink_cluster
    with hanging(on(server, PROGRAM, "--jobName=interrupted")) as (job, worker):
        check_cancels(job, worker)
    jobs = cluster.rest("/jobs/overview")["jobs"]
    assert [job["state"] for job in jobs if job["name"].startswith("interrupted")] == ["CANCELED"]


def test_an_endless_job_on_flink_takes_checkpoints_and_is_cancelled_only_on_request(flink):
    def checkpoints():
        return list(Path("job/flink").glob("*/chk-*/_metadata"))

    with running(on(flink, PROGRAM, "--endless", "--checkpointDir=job"), checkpoints) as job:
        job.send_signal(signal.SIGINT)
        assert any("this runner cannot drain a job, so it runs on" in line for line in job.stderr)
        job.send_signal(signal.SIGTERM)
        assert job.wait() == 128 + signal.SIGTERM
    assert checkpoints()


def test_a_worker_serves_one_pipeline_and_runs_nothing_after_it(prism):
    submitter = output_of("sh", "-c", 'echo $$; exec "$@"', "sh", *on(prism, PROGRAM, "two", PROCESS)).strip()
    assert Path("runs").read_text() == f"1 {submitter}\n2 {submitter}\nend\n"


def test_a_script_from_standard_input_runs_each_statement_once(prism):
    Path("a.csv").write_text("n\n1\n2\n")
    tables = "".join(f"CREATE EXTERNAL TABLE {name} (n BIGINT) TYPE text LOCATION '{name}';" for name in ("b", "c"))
    statements = f"{tables} INSERT INTO b SELECT n + 10 FROM 'a.csv'; INSERT INTO c SELECT n * 2 FROM b"
    assert output_of(*on(prism, BIN / "millrace", "sql", PROCESS), input=statements) == ""
    assert (written("b"), written("c")) == (["11", "12"], ["22", "24"])


RECORDING_PROXY = """
import select, socket, sys
with socket.create_server(("127.0.0.1", int(sys.argv[1]))) as listener:
    client, server = listener.accept()[0], socket.create_connection(("127.0.0.1", int(sys.argv[2])))
    while data := (source := select.select([client, server], [], [])[0][0]).recv(1 << 16):
        (server if source is client else client).sendall(data)
        sys.stdout.buffer.write(data)
"""


def test_no_secret_is_in_the_pipeline_or_the_options(prism, namespace):
    # Files are staged past the proxy, at the address that Prism gives.
    port = namespace.new_port()
    proxy = [*prism.prefix, sys.executable, "-c", RECORDING_PROXY, str(port), prism.endpoint.rpartition(":")[2]]
    with open("heard", "wb") as heard, subprocess.Popen(proxy, stdout=heard) as process:
        try:
            wait_until(lambda: ("127.0.0.1", port) in namespace.listeners())
            flags = ["--runner=PortableRunner", f"--jobEndpoint=127.0.0.1:{port}", "--lines=secrets", "--key=hunter2"]
            output_of(*prism.prefix, PROGRAM, *flags, PROCESS, env=os.environ | {"SUBMISSION_TOKEN": "sesame"})
            process.wait(TIMEOUT)
        finally:
            process.kill()
    assert written() == ["sesamehunter2"]
    sent = Path("heard").read_bytes()
    assert b"beam:option:job_name:v1" in sent
    assert b"beam:env:process:v1" in sent
    assert not re.search(b"hunter2|sesame", sent)


IN_BARE_DEBIAN = """#!/bin/sh
[ "$1" = inside ] || exec unshare --mount "$0" inside "$@"
shift
set -e
mount -t tmpfs none '{root}/tmp'
cp '{boot}' '{root}/tmp'
mkdir -p '{root}{here}'
for folder in /dev /proc '{here}'; do mount --rbind "$folder" "{root}$folder"; done
exec env -i /usr/sbin/chroot '{root}' /tmp/millrace-boot "$@"
"""


def test_a_worker_runs_in_a_bare_debian(prism):
    root = bare_debian.fetch()
    assert not list(root.rglob("libtbb*"))
    command = script("boot", IN_BARE_DEBIAN.format(root=root, boot=BIN / "millrace-boot", here=Path.cwd()))
    output_of(*on(prism, *wordcount(), PROCESS, f"--environmentConfig={command}"))
    assert written() == COUNTS


def test_a_missing_job_server_is_named(namespace):
    flags = ["--runner=PortableRunner", f"--jobEndpoint=127.0.0.1:{namespace.new_port()}"]
    assert "no job server answers at 127.0.0.1:" in error_of(*namespace.prefix, *wordcount(), *flags)
    server = script("server", "#!/bin/sh\necho out of flour\n")
    error = error_of(*namespace.prefix, *wordcount(), "--runner=PrismRunner", f"--jobServer={server}")
    assert error == "wordcount: the job server has ended: out of flour\n"


def test_a_job_server_that_has_accepted_the_connection_is_waited_for(prism):
    with contextlib.ExitStack() as stack:
        with prism.frozen():
            job = stack.enter_context(running(on(prism, PROGRAM, "--lines=a", "--logLevel=info"), lambda: True))
            assert "has accepted the connection" in job.stderr.readline()
        assert job.wait() == 0, job.stderr.read()
    assert written() == ["a"]


@pytest.fixture
def own_namespace():
    shared_namespace()
    with Namespace() as fresh:
        yield fresh


@pytest.mark.parametrize("name", RUNNERS)
def test_a_job_server_that_we_start_listens_on_loopback_only_and_ends_with_us(name, own_namespace):
    command = [*own_namespace.prefix, PROGRAM, f"--runner={name}", f"--jobServer={fetch(name)}"]
    settings = {"JDK_JAVA_OPTIONS": " ".join(QUICK_JVM), "TMPDIR": str(Path.cwd())}
    with hanging(command, env=os.environ | settings) as (job, worker):
        assert {address for address, _ in own_namespace.listeners()} == {"127.0.0.1"}
        job.kill()
        wait_until(lambda: not own_namespace.listeners() and not is_running(worker))


def test_word_count_needs_only_a_runner_and_its_server(own_namespace):
    flags = ["--runner=PrismRunner", f"--jobServer={fetch('prism')}"]
    Path("tmp").mkdir()
    output_of(*own_namespace.prefix, *wordcount(), *flags, env=os.environ | {"TMPDIR": "tmp"})
    assert written() == COUNTS
    assert not own_namespace.listeners()
    assert not list(Path("tmp").iterdir())


BINDS = """
import socket, sys
def attempt(family, host):
    with socket.socket(family) as listener:
        try:
            if host is not None:
                listener.bind((host, 0))
            listener.listen()
        except OSError as error:
            return type(error).__name__
        return listener.getsockname()[0]
v4, v6 = socket.AF_INET, socket.AF_INET6
print(attempt(v4, ""), attempt(v4, None), attempt(v6, "::"), attempt(v6, "::1"), attempt(v4, "192.0.2.1"))
"""


def test_a_job_server_cannot_listen_on_another_address(own_namespace):
    output_of(*own_namespace.prefix, "/usr/sbin/ip", "address", "add", "192.0.2.1/32", "dev", "lo")
    server = script("server", f"#!{sys.executable}{BINDS}")
    assert output_of(*own_namespace.prefix, server) == "0.0.0.0 0.0.0.0 :: ::1 192.0.2.1\n"
    result = run(*own_namespace.prefix, *wordcount(), "--runner=PrismRunner", f"--jobServer={server}")
    assert result.stderr.endswith(": 127.0.0.1 127.0.0.1 ::ffff:127.0.0.1 ::1 PermissionError\n")
