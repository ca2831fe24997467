"""How a program built on mr::main ends: exit codes, signals and closed pipes."""

import contextlib
import os
import re
import signal
import subprocess
import threading
from pathlib import Path

import pytest
from programs import BIN, TIMEOUT, error_of, files_under, output_of, run

PROGRAM = BIN / "test_main_program"


def command(lines, *flags):
    Path("in").write_text("".join(f"{line}\n" for line in lines))
    return [PROGRAM, "--inputFile=in", *flags]


@contextlib.contextmanager
def started(lines, *flags):
    with subprocess.Popen(command(lines, *flags), stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as job:
        watchdog = threading.Timer(TIMEOUT, job.kill)
        watchdog.start()
        try:
            yield job
        finally:
            watchdog.cancel()
            job.kill()


def await_log(job, text):
    assert any(text in line for line in job.stderr), f"the job ended without logging {text!r}"


def written():
    return sorted(line for contents in files_under("out").values() for line in contents.decode().splitlines())


def test_a_finished_job_logs_to_stderr_and_reports_its_metrics():
    result = run(*command(["a\x1b[2J", "b", "b"]))
    assert (result.returncode, result.stdout) == (0, "")
    assert re.search(r"^\d{4}-\d\d-\d\dT[\d:.]{12}Z info \[Inspect\] saw a\\x1b\[2J$", result.stderr, re.MULTILINE)
    assert result.stderr.endswith(" info 3 lines\n")
    assert written() == ["a\x1b[2J: 1", "b: 2"]


def test_the_log_level_holds_outside_the_job_too():
    assert run(*command(["a"], "--logLevel=warn")).stderr == ""
    assert " debug building\n" in run(*command(["a"], "--logLevel=debug")).stderr


def test_help_runs_nothing():
    assert "--inputFile=TEXT" in output_of(*command(["a"], "--help"))
    assert not written()


@pytest.mark.parametrize("flag", ["--folow", "--threads=x", "--experiments=nonsense"])
def test_a_wrong_option_exits_with_2(flag):
    result = run(*command(["a"], flag))
    assert (result.returncode, result.stdout) == (2, "")
    assert re.fullmatch(r"test_main_program: .* \(see --help\)\n", result.stderr)


def test_a_failure_is_one_line():
    error = error_of(*command(["a", "throw"], "--logLevel=off"))
    assert re.fullmatch(r"test_main_program: Inspect: .*two\\nlines.*\n", error)
    assert not files_under("out")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_an_endless_job_and_sigusr1_drains_it(number):
    with started(["a", "a", "b"], "--follow") as job:
        await_log(job, "saw b")
        job.send_signal(number)
        assert job.wait() == 0
    assert not written()
    with started(["a", "a", "b"], "--follow") as job:
        await_log(job, "resuming")
        job.send_signal(signal.SIGUSR1)
        assert job.wait() == 0
    assert written() == ["a: 2", "b: 1"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_cancels_a_finite_job(number):
    with started(["a", "wait"]) as job:
        await_log(job, "waiting in the input")
        job.send_signal(number)
        await_log(job, "stopping")
        job.stdin.close()
        assert job.wait() == 128 + number
    assert not files_under("out")


@pytest.mark.parametrize("third", [False, True])
def test_a_second_signal_cancels_and_a_third_kills(third):
    with started(["a", "wait at the end"], "--follow") as job:
        await_log(job, "saw wait")
        job.send_signal(signal.SIGUSR1)
        await_log(job, "waiting at the end")
        job.send_signal(signal.SIGINT)
        await_log(job, "stopping")
        job.send_signal(signal.SIGTERM)
        await_log(job, "cancelling")
        if third:
            job.send_signal(signal.SIGINT)
        else:
            job.stdin.close()
        assert job.wait() == (-signal.SIGINT if third else 128 + signal.SIGTERM)
    assert third or not files_under("out")


@pytest.mark.parametrize("flags", [["--echo"], ["--echo", "--follow"], ["--print", "--follow"]], ids=" ".join)
def test_a_closed_pipe_ends_the_job_quietly(flags):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as closed:
        result = run(*command(["a"], "--logLevel=warn", *flags), stdout=closed)
    assert (result.returncode, result.stderr) == (128 + signal.SIGPIPE, "")
    assert not files_under("out")
