"""millrace inspect, on jobs that run, have stopped, are old or are damaged."""

import json
import os
import re
import shutil
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from programs import BIN, ROOT, TIMEOUT, error_of, files_under, output_of, run, wait_until

MILLRACE = BIN / "millrace"
INSPECT = (MILLRACE, "inspect")
SCRIPT = """
CREATE EXTERNAL TABLE t (ts TIMESTAMP, k VARCHAR, n BIGINT, WATERMARK FOR ts AS ts - INTERVAL '5' SECOND)
  TYPE text LOCATION 'in-*.jsonl';
INSERT INTO 'out/sums.csv' SELECT window_start, k, SUM(n) AS n
  FROM TABLE(TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' MINUTE)) GROUP BY window_start, window_end, k
"""


def report(*options, folder="job"):
    return json.loads(run(*INSPECT, "--format=json", *options, folder).stdout)


def line(time, key="k", n=1):
    return json.dumps({"ts": f"2024-05-01T10:{time}Z", "k": key, "n": n}) + "\n"


def append(text):
    with open("in-1.jsonl", "ab") as file:
        file.write(text if isinstance(text, bytes) else text.encode())


def await_all_read():
    size = os.path.getsize("in-1.jsonl")
    wait_until(lambda: Path("job/checkpoint").exists() and [p["offset"] for p in report()["positions"]] == [size])


@contextmanager
def job():
    """With enough open keys for a file of state. It is stopped afterwards."""
    append("".join(line("02:30", f"key {number}") for number in range(20_000)))
    command = [MILLRACE, "sql", "--follow", "--checkpointDir=job", "--checkpointInterval=5ms", "--logLevel=off", SCRIPT]
    with subprocess.Popen(command) as process:
        try:
            await_all_read()
            yield process
            process.send_signal(signal.SIGTERM)
            assert process.wait(TIMEOUT) == 0
        finally:
            process.kill()


def test_a_running_job():
    with job() as process:
        append("".join(line("02:31", n=f"bad {number}") for number in range(5)) + line("00:01") + line("01:02"))
        append(b"\x1b[2J\xff\n")
        wait_until(lambda: sum(group["count"] for group in report()["rejects"]) == 8)
        await_all_read()
        found = report("--examples=2")
        table = output_of(*INSPECT, "job/")
    assert found["process"] == process.pid
    assert found["problems"] == []
    assert [position["input"] for position in found["positions"]] == ["in-1.jsonl"]
    largest = max(found["transforms"], key=lambda transform: transform["state_bytes"])
    assert largest["watermark"].startswith("2024-05-01T10:02:25")
    assert 20_000 * len("key 123") < largest["state_bytes"] < found["checkpoint"]["bytes"]
    assert [(group["kind"], group["count"]) for group in found["rejects"]] == [("bad", 5), ("late", 2), ("bad", 1)]
    assert [example["origin"] for example in found["rejects"][0]["examples"]] == [
        f"in-1.jsonl:{n}" for n in (20001, 20002)
    ]

    assert found["rejects"][0]["reason"].startswith('field "n": "..."')

    assert f"in use by process {process.pid}" in table
    assert re.search(rf"\| in-1.jsonl +\| at byte {os.path.getsize('in-1.jsonl')}\n", table)
    assert re.search(r"\| [\d.]+ [kM]B +\| 2024-05-01T10:02:25", table)
    assert r"\x1b[2J\xff" in table
    assert "\x1b" not in table
    assert report()["process"] is None


def test_checkpoints_that_are_replaced_meanwhile_are_no_damage():
    with job():
        for _ in range(15):
            append("".join(line("02:30", f"key {number}") for number in range(0, 20_000, 4)))
            assert report("--verify")["problems"] == []


def test_a_finite_job_has_its_place_in_each_file():
    for name in "ab":
        Path(f"{name}.txt").write_text("some words\n" * 1_000_000)
    stop_soon = ["--checkpointDir=job", "--checkpointInterval=1h", "--threads=1", "--experiments=stop_after_steps=2"]
    run(MILLRACE, "sql", *stop_soon, "SELECT COUNT(*) FROM '*.txt' WHERE REGEXP_REPLACE(line, '(.)', '$1$1') <> ''")
    first, second = report()["positions"]
    assert 0 < first["offset"] < 11_000_000
    assert (first["input"], first["words"]) == ("a.txt", f"at byte {first['offset']} of 11000000")
    assert (second["input"], second["words"]) == ("b.txt", "not begun")


def test_stored_checkpoints_of_version_1():
    shutil.copytree(ROOT / "tests/e2e/stored_sql/version-1/job", "job")
    found = report("--verify")
    assert (found["checkpoint"]["job_id"], found["problems"]) == ("d4d21f689e6ab2a6", [])
    assert any(position["input"] == "Nexmark" and position["offset"] > 0 for position in found["positions"])

    shutil.copy(ROOT / "tests/checkpoint/stored/version-1", "job/checkpoint")
    assert {"Fixed", "Sliding", "Sessions"} <= {each["name"] for each in report()["transforms"] if each["state_bytes"]}


def flip_a_byte(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


@pytest.fixture(scope="module")
def stopped_job(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("stopped"))
        with job():
            append("not JSON\n")
            await_all_read()
        return Path("job").resolve()


@pytest.mark.parametrize(
    ("files", "damage", "problem"),
    [
        ("checkpoint", flip_a_byte, "job/checkpoint: it is damaged"),
        ("checkpoint", lambda path: path.write_bytes(b""), "job/checkpoint: it is damaged"),
        ("checkpoint", lambda path: path.write_bytes(b"millrace checkpoint\n\x63" + bytes(20)), "format version 99"),
        ("checkpoint", lambda path: (path.unlink(), os.mkfifo(path)), "no regular file"),
        ("state-*", Path.unlink, "is missing"),
        ("state-*", lambda path: os.truncate(path, 1), "is cut short"),
        ("state-*", lambda path: path.write_bytes(bytes(path.stat().st_size)), "is damaged at byte"),
        ("rejects/*", lambda path: path.write_text("\0\n{}\n" + path.read_text() + '{"half'), "1 more such line"),
    ],
)
def test_damage_is_named_and_the_rest_is_shown(stopped_job, files, damage, problem):
    shutil.copytree(stopped_job, "job")
    for path in Path("job").glob(files):
        damage(path)
    before = files_under("job")
    table = run(*INSPECT, "--verify", "job")
    assert table.returncode == 1
    assert problem in table.stdout
    found = report("--verify")
    assert [group["examples"][0]["record"] for group in found["rejects"]] == ["not JSON"]
    if files != "checkpoint":
        assert found["transforms"] == report(folder=stopped_job)["transforms"]
    assert files_under("job") == before


def test_rejects_without_a_checkpoint():
    Path("in.jsonl").write_text('{"n": 1}\n' * 20 + "{\n")
    output_of(MILLRACE, "sql", "--checkpointDir=job", "--onBadRecord=reject", "SELECT SUM(n) FROM 'in.jsonl'")
    table = output_of(*INSPECT, "--format", "table", "job")
    assert "Checkpoint: none\n" in table
    assert "in.jsonl:21: {\n" in table


def test_what_is_no_job_directory():
    assert "no such folder" in error_of(*INSPECT, "gone")
    Path("jobs/one/rejects").mkdir(parents=True)
    assert "but these are: jobs/one" in error_of(*INSPECT, "jobs")
    assert "is no job directory" in error_of(*INSPECT, "jobs/one/rejects")
    for arguments in ([], ["a", "b"], ["--format=csv", "jobs/one"], ["--threads=1", "jobs/one"]):
        assert run(*INSPECT, *arguments).returncode == 2
