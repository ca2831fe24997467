"""--ui's endpoints and guards, and --printGraph."""

import contextlib
import os
import re
import socket
import subprocess
from pathlib import Path

import pytest
from dashboard import BY_MINUTE, SQL, Dashboard, append, requests
from programs import BIN, ROOT, TIMEOUT, output_of, run, wait_until

PROGRAM = BIN / "test_main_program"


@pytest.fixture(scope="module")
def idle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("idle")
    (folder / "in.csv").write_text("n\n1\n")
    with Dashboard(*SQL, "--follow", "SELECT * FROM 'in.csv'", cwd=folder) as job:
        yield job


def connect(job):
    return socket.create_connection(("127.0.0.1", job.port), TIMEOUT)


def answer_to(job, request):
    with connect(job) as connection:
        connection.sendall(request)
        return connection.makefile("rb").read()


def test_the_data_follows_a_job_with_a_stalled_input():
    append("a.log", requests(0, 10, 200))
    append("b.log", requests(5))
    with Dashboard(*BY_MINUTE) as job:
        job.status(lambda status: status["records_read"] == 4)
        append("a.log", b"no \x1b[2J request \xff\n")
        status = job.status(lambda status: status["rejects"] and (status["inputs"][1]["quiet_for"] or 0) > 3)
        assert status["windows"][0]["headline"].startswith("logs/b.log has been quiet for")
        inputs = [(one["name"], one["event_time"][11:19], one["holds_watermark"]) for one in status["inputs"]]
        assert inputs == [("logs/a.log", "12:03:20", False), ("logs/b.log", "12:00:05", True)]
        (reject,) = status["rejects"][0]["latest"]
        assert (reject["origin"], reject["record"]) == ("logs/a.log:4", r"no \x1b[2J request \xff")
        assert (status["history"]["entries"][-1], status["checkpoints"]["bytes"] > 0) == (2, True)
        metrics = job.ask("/metrics").text.splitlines()
        assert {"millrace_job_records_read_total 4", "millrace_job_records_rejected_total 1"} <= set(metrics)

        append("b.log", requests(210))
        status = job.status(lambda status: status["history"]["entries"][-1] == 1)
        assert "quiet" not in status["windows"][0]["headline"]


@pytest.mark.parametrize("flags", [[], ["--follow"]], ids=["finite", "followed"])
def test_each_file_has_its_backlog(flags):
    line = "x" * 999 + "\n"
    for name in ("a.log", "b.log"):
        append(name, line * 30_000)
    # The job goes no faster than this test reads its output, and one thread is at most 8 MiB ahead of that.
    with Dashboard(*SQL, *flags, "--threads=1", "SELECT * FROM 'logs/*.log'", stdout=subprocess.PIPE) as job:

        def is_under_way(status):
            job.process.stdout.read(50_000)
            return status["records_read"] > 0

        status = job.status(is_under_way)
    backlogs = {one["name"]: one["backlog"] for one in status["inputs"]}
    assert backlogs.keys() == {"logs/a.log", "logs/b.log"}
    assert sum(backlogs.values()) == pytest.approx(len(line) * (60_000 - status["records_read"]), abs=1 << 20)


def test_a_stuck_step_is_named_and_delays_no_request():
    Path("in").write_text("wait\n")
    with Dashboard(PROGRAM, "--inputFile=in", stdin=subprocess.PIPE) as job:
        status = job.status(lambda status: status["bottleneck"]["headline"].endswith("and is now in Inspect."))
        assert status["bottleneck"]["level"] == "trouble"
        assert ("lines", 1) in [(metric["name"], metric["value"]) for metric in status["metrics"]]
        job.process.communicate(b"x", TIMEOUT)
        assert job.process.returncode == 0


@pytest.mark.skipif(os.environ.get("MILLRACE_LONG") != "1", reason="takes 30 s: ./run test --long")
def test_a_job_that_stays_stuck_is_not_healthy():
    Path("in").write_text("wait\n")
    with Dashboard(PROGRAM, "--inputFile=in", stdin=subprocess.PIPE) as job:
        wait_until(lambda: job.ask("/healthz").status == 503)
        assert "Inspect" in job.ask("/healthz").text


def test_the_page_is_the_files_of_the_source_under_a_strict_policy(idle):
    for file in (ROOT / "engine/monitor/page").iterdir():
        response = idle.ask("/" if file.name == "index.html" else f"/{file.name}?x=1")
        assert response.text == file.read_text()
        policy = response.getheader("Content-Security-Policy")
        assert policy.startswith("default-src 'none';")
        assert not re.search(r"unsafe|\*|http|data:", policy)
    assert (idle.ask("/healthz").status, idle.ask("/healthz").text) == (200, "running\n")
    assert answer_to(idle, b"HEAD /healthz HTTP/1.0\r\n\r\n").endswith(b"Content-Length: 8\r\n\r\n")


@pytest.mark.parametrize("path", ["/nothing", "/../in.csv", "/in.csv", "//", "/page/main.js"])
def test_nothing_else_is_served(idle, path):
    assert idle.ask(path).status == 404


@pytest.mark.parametrize("method", ["POST", "PUT", "DELETE", "OPTIONS"])
def test_it_is_read_only(idle, method):
    assert idle.ask("/status.json", method, body="stop").status == 405


def test_a_foreign_host_is_refused(idle):
    for host in ("localhost", "LOCALHOST:9", f"127.0.0.1:{idle.port}", "[::1]:80", "[::1]"):
        assert idle.ask("/metrics", headers={"Host": host}).status == 200, host
    for host in ("other.example", "localhost.other.example", "127.0.0.1.other.example:80", "192.0.2.1", ""):
        response = idle.ask("/metrics", headers={"Host": host})
        assert (response.status, "millrace_" in response.text) == (403, False), host
    for headers in (b"", b"Host: localhost\r\nHost: other.example\r\n"):
        assert answer_to(idle, b"GET / HTTP/1.1\r\n" + headers + b"\r\n").startswith(b"HTTP/1.1 403")


def test_large_and_broken_requests_are_refused(idle):
    assert idle.ask("/", headers={"Cookie": "x" * 20_000}).status == 200
    assert idle.ask("/", headers={"Cookie": "x" * 40_000}).status == 431
    assert answer_to(idle, b"\x16\x03\x01 hello\r\n\r\n").startswith(b"HTTP/1.1 400")


def test_silent_connections_are_closed_and_shut_nobody_out(idle):
    with contextlib.ExitStack() as stack:
        silent = [stack.enter_context(connect(idle)) for _ in range(70)]
        assert idle.ask("/healthz").status == 200
        assert silent[0].recv(1, socket.MSG_PEEK) == b""
        silent[-1].sendall(b"GET / HT")
        assert silent[-1].recv(1) == b""


def test_a_bare_flag_listens_on_loopback_and_takes_no_statement():
    result = run(*SQL, "--ui", "SELECT 1 AS one")
    assert result.stdout == "one\n1\n"
    assert re.search(r"the dashboard is at http://127\.0\.0\.1:7\d{3}/\n", result.stderr)
    assert "http://127.0.0.1:" in run(*SQL, "--ui=:0", "SELECT 1").stderr


def test_an_address_that_cannot_be_used_starts_nothing(idle):
    Path("in").write_text("a\n")
    for address, cause in [(idle.port, "in use"), ("localhost", "not HOST:PORT"), ("127.0.0.1:65536", "not HOST:PORT")]:
        result = run(PROGRAM, "--inputFile=in", f"--ui={address}")
        assert (result.returncode, cause in result.stderr) == (2, True), result.stderr
        assert not Path("out").exists()


def test_the_graph_is_printed_without_running(idle):
    Path("in.csv").write_text("n\n1\n")
    for name, path in [("dot", "/graph.dot"), ("mermaid", "/graph.mmd")]:
        assert output_of(*SQL, "--follow", f"--printGraph={name}", "SELECT * FROM 'in.csv'") == idle.ask(path).text
    assert '("Inspect")' in output_of(PROGRAM, "--inputFile=in.csv", "--printGraph", "mermaid")
    assert not Path("out").exists()
