"""Tailing a backlog beside the finite read and beside rsyslog's imfile."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from bench import harness
from bench.harness import BIN, Contender, Cost

LINE = "2024-01-31T12:00:00.000Z INFO request served method=GET path=/api/items status=200 id=%09.0f"

# Large batches, no queue between reading and writing, no flush for each batch, and the line as it is.
RSYSLOG = """
global(workDirectory="{folder}")
module(load="imfile" mode="inotify")
template(name="line" type="string" string="%rawmsg%\\n")
ruleset(name="copy" queue.type="Direct") {{
  action(type="omfile" file="{folder}/out" template="line" ioBufferSize="1m" flushOnTXEnd="off"
         asyncWriting="on" flushInterval="1")
}}
input(type="imfile" file="{file}" tag="log" ruleset="copy" maxSubmitAtOnce="4096")
"""


def log_of(lines: int) -> Path:
    return harness.generated(f"tail/{lines}.log", [shutil.which("seq") or "seq", "-f", LINE, str(lines)])


def millrace(name: str, file: Path, *options: str) -> Contender:
    return Contender(name, [BIN / "bench_tail_copy", file, *options])


def backlog(runs: int, targets: harness.Targets) -> None:
    file = log_of(5_000_000)
    for job, options in (("Searching", ["--search"]), ("Copying", [])):
        contenders = [millrace("finite", file, *options), millrace("tail", file, "--follow", *options)]
        costs = harness.compare(contenders, runs)
        harness.print_costs(f"{job} {file.stat().st_size // 10**6} MB", costs)
        targets.at_least(f"{job}: tail beside finite", 100 * costs["finite"].wall / costs["tail"].wall, 80, "%")
        targets.at_most(f"{job}: peak memory of the tail", costs["tail"].peak_mib * 2**20 / 10**6, 30, " MB")


def run_rsyslog(program: str, file: Path) -> Cost:
    with tempfile.TemporaryDirectory(dir=harness.BUILD) as name:
        folder = Path(name)
        (folder / "conf").write_text(RSYSLOG.format(folder=folder, file=file))
        out = folder / "out"
        start = time.perf_counter()
        process = subprocess.Popen([program, "-n", "-f", folder / "conf", "-i", folder / "pid"])
        while not out.exists() or out.stat().st_size < file.stat().st_size:
            if process.poll() is not None or time.perf_counter() > start + 60:
                process.kill()
                sys.exit("rsyslog did not copy the file")
            time.sleep(0.01)
        wall = time.perf_counter() - start
        process.terminate()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        subprocess.run(["cmp", file, out], check=True)
    return Cost(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def rsyslog(runs: int, targets: harness.Targets) -> None:
    program = shutil.which("rsyslogd", path=os.environ["PATH"] + ":/usr/sbin")
    if not program:
        print("rsyslogd is not installed\n")
        return
    lines = 1_000_000
    file = log_of(lines)
    costs = harness.compare([millrace("Millrace", file, "--follow")], runs)
    costs["rsyslog"] = harness.median([run_rsyslog(program, file) for _ in range(runs)])
    harness.print_costs(f"Copying {lines:,} lines", costs)
    targets.at_least("Lines per CPU-second beside rsyslog", costs["rsyslog"].cpu / costs["Millrace"].cpu, 5, "x")


PARTS = {"backlog": backlog, "rsyslog": rsyslog}

if __name__ == "__main__":
    arguments = harness.parse_arguments(__doc__, list(PARTS))
    harness.print_heading("Tailing", arguments.runs)
    (harness.DATA / "tail").mkdir(parents=True, exist_ok=True)
    figures = harness.Targets()
    for part in arguments.only:
        PARTS[part](arguments.runs, figures)
    figures.print()
