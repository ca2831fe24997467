"""Word count beside its peers, and the engine's scaling, start-up, latency and compile time."""

import json
import os
import select
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from bench import harness
from bench.harness import BIN, BUILD, CORES, Contender, Targets
from bench.wordcount.peers import METHODS, PEERS

TEXT_BYTES = 270_000_000
LANGUAGES = {"en": "English", "ru": "Russian"}


def text(language: str, size: int = TEXT_BYTES) -> Path:
    return harness.generated(f"zipf-{language}-{size}.txt", [BIN / "bench_wordcount_zipf_text", language, str(size)])


def millrace(name: str, file: Path, *options: str, program: str = "wordcount") -> Contender:
    return Contender(name, [BIN / program, f"--inputFile={file}", "--outputFile=counts", *options])


def own_programs(file: Path) -> list[Contender]:
    own_lambda = "bench_wordcount_own_lambda"
    return [
        millrace("Millrace", file),
        millrace("Millrace, a lambda calling mr::Tokenizer", file, program=own_lambda),
        millrace("Millrace, a lambda with a byte loop", file, "--byteLoop", program=own_lambda),
        Contender("Hand-written C++", [BIN / "bench_wordcount_loop", file, str(CORES), "counts"]),
    ]


def lambdas(runs: int, targets: Targets) -> None:
    for language, name in LANGUAGES.items():
        contenders = own_programs(text(language))
        costs = harness.compare(contenders, runs)
        harness.print_costs(f"{name}, {TEXT_BYTES // 10**6} MB: ways to write it", costs)
        ratio = costs[contenders[1].name].wall / costs["Millrace"].wall
        targets.at_most(f"{name}: time with a lambda calling mr::Tokenizer", ratio, 1.2, "x")


def beside_peers(runs: int, targets: Targets) -> None:
    for language, name in LANGUAGES.items():
        file = text(language)
        script = [sys.executable, "-m", "bench.wordcount.peers"]
        peers = [
            Contender(f"{peer}, {method}", [*script, peer, method, file], times_itself=True)
            for method in METHODS
            for peer in PEERS
        ]
        costs = harness.compare([millrace("Millrace", file), *peers], runs)
        harness.print_costs(f"{name}, {TEXT_BYTES // 10**6} MB: peers", costs)
        for method in METHODS:
            fastest = min(costs[f"{peer}, {method}"].wall for peer in PEERS)
            targets.at_least(f"{name}: speed over the fastest peer, {method}", fastest / costs["Millrace"].wall, 5, "x")


def threads(runs: int, targets: Targets) -> None:
    for language, name in LANGUAGES.items():
        options = ["--threads=1", "--threads=2"]
        costs = harness.compare([millrace(option, text(language), option) for option in options], runs)
        harness.print_costs(f"{name}: threads", costs)
        one, two = costs.values()
        targets.at_least(f"{name}: speed of 2 threads over 1", one.wall / two.wall, 1.8, "x")


def size(runs: int, targets: Targets) -> None:
    file = text("en")
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        # Copies keep the vocabulary the same, and take no more disk or page cache.
        for copy in range(10):
            os.link(file, Path(folder, f"{copy}.txt"))
        contenders = [millrace("Once", file), millrace("Ten times", Path(folder, "*.txt"))]
        costs = harness.compare(contenders, runs, same_result=False)
    harness.print_costs("English: size of the input", costs)
    once, ten = costs.values()
    targets.at_most("Time for ten times the input", ten.wall / once.wall, 11, "x")
    targets.at_most("Memory for ten times the input", ten.peak_mib / once.peak_mib, 1.1, "x")


def start_up(runs: int, targets: Targets) -> None:
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        file = Path(folder, "line.txt")
        file.write_text("one line to count\n")
        costs = harness.compare([millrace("Millrace", file)], 10 * runs)
    targets.at_most("A one-line input, whole process", costs["Millrace"].wall * 1000, 20, " ms")


def cpu_seconds(pid: int) -> float:
    return sum(int(stat.read_text().split()[0]) for stat in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def follow(runs: int, targets: Targets) -> None:
    """Each request appended to a log is a minute after the last one, so log_stats closes a window and prints it."""
    idle_seconds = 3
    latencies = []
    with tempfile.TemporaryDirectory(dir=BUILD) as folder, Path(folder, "access.log").open("wb", buffering=0) as log:
        command = [str(BIN / "log_stats"), "--inputFile=access.log", "--follow", "--maxDelay=0s", "--logLevel=error"]
        job = subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, bufsize=0)
        assert job.stdout
        try:
            for minute in range(200 * runs + 2):
                when = datetime(2024, 1, 1, 0, 0, 30, tzinfo=UTC) + timedelta(minutes=minute)
                line = f'192.0.2.1 - - [{when:%d/%b/%Y:%H:%M:%S %z}] "GET / HTTP/1.1" 200 1\n'.encode()
                time.sleep(0.003)  # The job must be asleep when the line comes.
                start = time.perf_counter()
                log.write(line)
                if minute == 0:
                    continue
                ready = select.select([job.stdout], [], [], 10)[0]
                if not ready or not job.stdout.read(4096).endswith(b" 200 1\n"):
                    sys.exit("log_stats did not print the minute that had closed")
                if minute > 1:  # The first includes start-up.
                    latencies.append((time.perf_counter() - start) * 1000)
            time.sleep(0.5)
            before = cpu_seconds(job.pid)
            time.sleep(idle_seconds)
            idle = cpu_seconds(job.pid) - before
        finally:
            job.terminate()
            job.communicate()
    targets.at_most("Following: append to output, p99", statistics.quantiles(latencies, n=100)[98], 10, " ms")
    targets.at_most("Following: CPU use while idle", round(100 * idle / idle_seconds, 2), 0, "%")


def compile_time(runs: int, targets: Targets) -> None:
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    entry = next(entry for entry in entries if entry["file"].endswith("examples/wordcount/main.cpp"))
    command = shlex.split(entry["command"])
    command[command.index("-o") + 1] = "main.o"
    costs = harness.compare([Contender("Compiler", command)], min(runs, 3), same_result=False)
    targets.at_most("Compiling examples/wordcount, optimised", costs["Compiler"].wall, 8, " s")


PARTS = {
    "peers": beside_peers,
    "lambdas": lambdas,
    "threads": threads,
    "size": size,
    "start-up": start_up,
    "follow": follow,
    "compile": compile_time,
}

if __name__ == "__main__":
    arguments = harness.parse_arguments(__doc__, list(PARTS))
    harness.print_heading("Word count", arguments.runs)
    results = Targets()
    for part in arguments.only:
        PARTS[part](arguments.runs, results)
    results.print()
