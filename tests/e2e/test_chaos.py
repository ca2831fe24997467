"""Exactly-once output of a real process that is killed, stopped and reset while logrotate turns its input over."""

import contextlib
import gzip
import json
import os
import random
import shutil
import signal
import subprocess
import time
from collections import Counter, defaultdict
from datetime import datetime
from pathlib import Path

import pytest
from programs import BIN, TIMEOUT, error_of, files_under, output_of

PROGRAM = BIN / "test_chaos_program"
LOGROTATE = shutil.which("logrotate", path=os.environ["PATH"] + ":/usr/sbin")
ROTATIONS = {
    "create": ["create"],
    "compress": ["create", "compress"],
    "delaycompress": ["create", "compress", "delaycompress"],
    "copytruncate": ["copytruncate"],
}
PATTERNS = {"live file": "logs/*.log", "all files": "logs/app.log*"}
KILLS = (200 if os.environ.get("MILLRACE_LONG") else 16) // (len(ROTATIONS) * len(PATTERNS))
SEED = int(os.environ.get("MILLRACE_SEED", "5"))
WINDOW = 1000
SESSION_GAP = 20
LOG = Path("logs/app.log")


def text_of(path):
    contents = path.read_bytes()
    return (gzip.decompress(contents) if path.suffix == ".gz" else contents).decode()


def lines_in(pattern):
    """Of the files that are not hidden."""
    paths = [path for path in Path().glob(pattern) if not path.name.startswith(".")]
    return sorted(line for path in paths for line in text_of(path).splitlines())


def hidden_files():
    return list(Path("out").rglob(".*"))


def await_true(condition):
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


class Application:
    """Writes `NUMBER KEY` lines, and a few that cannot be parsed."""

    def __init__(self, chance):
        self.chance = chance
        self.count = 0
        self.unwritten = ""
        LOG.parent.mkdir()
        LOG.touch()

    def write(self, lines, whole=True):
        for _ in range(lines):
            self.count += 1
            is_bad = self.chance.random() < 0.01
            self.unwritten += f"bad {self.count}\n" if is_bad else f"{self.count} k{self.chance.randrange(12)}\n"
        cut = len(self.unwritten) - (0 if whole else self.chance.randrange(5))
        with LOG.open("a") as log:
            log.write(self.unwritten[:cut])
        self.unwritten = self.unwritten[cut:]


class Job:
    def __init__(self, process):
        self.process = process

    @staticmethod
    def log():
        return Path("job.log").read_text()

    def await_start(self):
        await_true(lambda: "resuming" in self.log() or "afresh" in self.log() or self.process.poll() is not None)

    def end_with(self, number):
        self.await_start()
        self.process.send_signal(number)
        assert self.process.wait(TIMEOUT) == 0, self.log()

    def kill(self):
        self.process.kill()
        assert self.process.wait() == -signal.SIGKILL, self.log()


@contextlib.contextmanager
def started(*flags, pattern="logs/*.log"):
    command = [PROGRAM, f"--inputFile={pattern}", "--checkpointDir=job", *flags]
    with open("job.log", "w") as log, subprocess.Popen(command, stdin=subprocess.PIPE, stderr=log) as process:
        try:
            yield Job(process)
        finally:
            process.kill()


def expected_of(lines):
    events = sorted((int(number), key) for number, key in map(str.split, lines) if number != "bad")
    numbers = defaultdict(list)
    for number, key in events:
        numbers[key].append(number)
    sessions, tallies = [], []
    for key, own in numbers.items():
        starts = [i for i in range(len(own)) if i == 0 or own[i] - own[i - 1] >= SESSION_GAP]
        sessions += [f"{key} {sum(own[a:b])}" for a, b in zip(starts, [*starts[1:], None], strict=True)]
        tallies += [f"{key} #{i + 1}" for i in range(len(own))] + [f"{key} sum {sum(own)}"]
    counts = Counter((number // WINDOW, key) for number, key in events)
    return {
        "lines": lines,
        "counts": [f"{window} {key} {count}" for (window, key), count in counts.items()],
        "sessions": sessions,
        "tallies": tallies,
        "rejects": [line for line in lines if line.startswith("bad")],
    }


def committed():
    def window_of(path):
        return round(datetime.fromisoformat(path.name[:24]).timestamp() * 1000) // WINDOW

    windows = Path("out/counts").glob("[!.]*")
    return {
        "counts": [f"{window_of(path)} {line}" for path in windows for line in text_of(path).splitlines()],
        "rejects": [json.loads(line)["record"] for line in lines_in("job/rejects/*")],
    } | {name: lines_in(f"out/{name}/*") for name in ("lines", "sessions", "tallies")}


def check_output(application):
    reached_the_files = lines_in("logs/*")
    assert len(reached_the_files) == application.count
    found = committed()
    for name, lines in expected_of(reached_the_files).items():
        wanted, got = Counter(lines), Counter(found[name])
        lost, extra = list(wanted - got), list(got - wanted)
        assert not lost + extra, f"{name}: {len(lost)} lost, as {lost[:5]}; {len(extra)} extra, as {extra[:5]}"
    assert not hidden_files()


@pytest.mark.skipif(not LOGROTATE, reason="logrotate is not installed")
@pytest.mark.parametrize("rotation", ROTATIONS)
@pytest.mark.parametrize("named", PATTERNS)
def test_every_line_counts_once_through_kills_and_rotations(rotation, named):
    chance = random.Random(f"{SEED} {rotation} {named}")
    application = Application(chance)
    settings = "\n".join(["rotate 1000", *ROTATIONS[rotation]])
    Path("logrotate.conf").write_text(f'"{LOG.resolve()}" {{\n{settings}\n}}\n')
    # logrotate refuses what others could write to.
    Path("logrotate.conf").chmod(0o600)
    LOG.parent.chmod(0o700)

    def rotate():
        application.write(1)
        output_of(LOGROTATE, "--force", "--state=logrotate.state", "logrotate.conf")

    def act(times, pause):
        for _ in range(times):
            application.write(chance.randrange(1, 300), whole=chance.random() < 0.7)
            if chance.random() < 0.1:
                rotate()
            time.sleep(chance.uniform(0, pause))

    def restarted():
        threads = f"--threads={chance.choice([1, 2, 3, 8])}"
        return started(threads, "--checkpointInterval=10ms", "--rollInterval=300ms", pattern=PATTERNS[named])

    # Logs that are rotated away before a job has ever seen them are not its input.
    application.write(1500)
    with restarted() as job:
        await_true(lambda: lines_in("out/counts/*"))
        rotate()
        job.kill()
    seen = {}
    for _ in range(KILLS):
        with restarted() as job:
            if chance.random() < 0.8:
                job.await_start()
                act(chance.randrange(20), pause=0.03)
            time.sleep(chance.uniform(0, 0.03))
            job.kill()
        seen = {name: text for name, text in files_under("out").items() if "/." not in name} | seen
        act(chance.randrange(6), pause=0)
    rotate()
    application.write(10)
    with restarted() as job:
        job.end_with(signal.SIGUSR1)
    check_output(application)
    assert seen.items() <= files_under("out").items()


def test_sigterm_puts_the_open_file_in_place_and_a_restart_carries_on():
    application = Application(random.Random(SEED))
    for threads in (1, 3, 2):
        application.write(700)
        with started(f"--threads={threads}") as job:
            await_true(lambda: len(lines_in("job/rejects/*")) == len(expected_of(lines_in("logs/*"))["rejects"]))
            job.end_with(signal.SIGTERM)
            assert ("resuming" in job.log()) == (threads != 1)
        assert lines_in("out/lines/*") == lines_in("logs/*")
    with started() as job:
        job.end_with(signal.SIGUSR1)
    check_output(application)


@pytest.mark.parametrize("how", ["drain", "reset", "delete"])
def test_a_later_run_leaves_earlier_output_alone(how):
    application = Application(random.Random(SEED))
    application.write(500)
    with started() as job:
        job.end_with(signal.SIGUSR1)
    earlier, first_lines = files_under("out"), lines_in("logs/*")

    application.write(100)
    if how == "delete":
        shutil.rmtree("job")
    with started(*["--reset"] * (how == "reset")) as job:
        job.end_with(signal.SIGUSR1)
    assert earlier.items() < files_under("out").items()
    lines = lines_in("logs/*") + (first_lines if how != "drain" else [])
    assert lines_in("out/lines/*") == sorted(lines)
    assert sum(int(line.split()[1]) for line in lines_in("out/counts/*")) == sum("bad" not in line for line in lines)


def test_a_second_copy_is_refused_and_does_no_harm():
    application = Application(random.Random(SEED))
    application.write(500)
    with started() as job:
        await_true(lambda: lines_in("job/rejects/*"))
        for flags in ([], ["--reset"]):
            error = error_of(PROGRAM, "--inputFile=logs/*.log", "--checkpointDir=job", *flags)
            assert "another job is using job" in error
        job.end_with(signal.SIGUSR1)
    check_output(application)


@pytest.mark.parametrize("log", ["out/lines/part.log", "out/counts/1970-01-01.log"])
def test_a_job_reads_a_log_among_its_output_but_not_the_output(log):
    Path(log).parent.mkdir(parents=True)
    Path(log).write_text("1 a\n1001 a\n")
    with started("--checkpointInterval=10ms", pattern="out/*/{.,}*") as job:
        await_true(lambda: lines_in("out/counts/*-pane-*"))
        job.end_with(signal.SIGTERM)
    with started(pattern="out/*/{.,}*") as job:
        job.end_with(signal.SIGUSR1)
    assert lines_in("out/lines/part-*") == ["1 a", "1001 a"]


def test_a_finite_job_removes_what_a_killed_run_left_but_not_what_a_live_one_has():
    def staged():
        return [path for path in hidden_files() if path.suffix == ".tmp" and path.exists() and path.stat().st_size]

    Path("in").write_text("other\n")
    finish = [PROGRAM, "--inputFile=in", "--finite"]
    with started("--finite", pattern="-") as job:
        job.process.stdin.write(b"a line\n" * 400_000)
        job.process.stdin.flush()
        await_true(staged)
        output_of(*finish)
        assert staged()
        job.kill()
    output_of(*finish)
    assert files_under("out") == {"lines/part-00000-of-00001": b"other\n"}
