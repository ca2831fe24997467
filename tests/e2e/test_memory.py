"""--memoryLimit, as the system sees it."""

import os
import re
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest
from programs import BIN, TIMEOUT, files_under, output_of

PROGRAM = BIN / "test_memory_program"
MIB = 1 << 20
LIMIT = 64 * MIB
VALUE_SIZE = 100
ROWS = 10 * LIMIT // VALUE_SIZE


def status_bytes(text, name):
    return 1024 * int(re.search(rf"{name}:\s*(\d+) kB", text)[1])


@pytest.mark.parametrize(
    "flags",
    [
        ["--job=group", "--keys=1000000"],
        ["--job=group", "--keys=1000", "--hotPercent=90"],
        ["--job=group", "--keys=100000", "--hotPercent=50", "--checkpointInterval=200ms"],
        ["--job=bag", "--keys=100000", "--hotPercent=50"],
        ["--job=fan-out", "--keys=100000"],
        ["--job=count", f"--keys={ROWS}"],
    ],
    ids=" ".join,
)
def test_state_far_over_the_limit(flags):
    output = output_of(PROGRAM, f"--rows={ROWS}", f"--memoryLimit={LIMIT}", *flags)
    assert f"values: {ROWS}\n" in output
    assert status_bytes(output, "VmHWM") < 1.3 * LIMIT
    assert not any(files_under(".").values())


def test_a_killed_job_leaves_no_spill_file():
    command = [PROGRAM, "--job=group", f"--rows={100 * ROWS}", "--keys=1000", f"--memoryLimit={LIMIT}"]
    with subprocess.Popen([*command, "--logLevel=info"], stderr=subprocess.PIPE, encoding="utf-8") as job:
        try:
            assert any("spilling state to" in line for line in job.stderr)
        finally:
            job.kill()
    assert not any(files_under(".").values())


@pytest.mark.parametrize("limit", ["1GiB", "1MiB"], ids=["in memory", "spilling"])
def test_an_endless_job_stays_flat(limit):
    seconds = 600 if os.environ.get("MILLRACE_LONG") else 12
    rate = 10_000
    command = [PROGRAM, "--job=endless", f"--rows={rate}", f"--memoryLimit={limit}", "--checkpointDir=job"]
    memory, disk = [], []
    with open("out", "w") as out, subprocess.Popen(command, stdout=out) as job:
        try:
            for _ in range(4 * seconds):
                time.sleep(0.25)
                memory.append(status_bytes(Path(f"/proc/{job.pid}/status").read_text(), "VmRSS"))
                disk.append(sum(1 for _ in Path("job").glob("*")))
            job.send_signal(signal.SIGUSR1)
            assert job.wait(TIMEOUT) == 0
        finally:
            job.kill()

    # The first third warms up.
    third = len(memory) // 3
    assert max(memory[2 * third :]) < 1.1 * max(memory[third : 2 * third]) + 4 * MIB
    assert max(disk[2 * third :]) <= 2 * max(disk[third : 2 * third])
    totals = Counter()
    for name, count in re.findall(r"^(windows|sessions|state): (\d+)$", Path("out").read_text(), re.MULTILINE):
        totals[name] += int(count)
    assert totals["windows"] == totals["sessions"] == totals["state"] > rate * seconds / 2
