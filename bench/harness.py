"""What the benchmarks share: timing whole programs in turns, checking that they agree, and printing tables.

This process stays small and imports no peer, since Linux starts a child's peak memory at its parent's.
"""

import argparse
import hashlib
import json
import os
import platform
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
BIN = BUILD / "bin"
DATA = BUILD / "bench-data"
CORES = len(os.sched_getaffinity(0))

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Cost:
    wall: float  # Seconds.
    cpu: float  # Seconds, user and system, on all threads.
    peak_mib: float


@dataclass(frozen=True)
class Contender:
    """A program that writes its result, as lines in any order, into files in its working folder."""

    name: str
    command: Command
    times_itself: bool = False  # It calls time_job(), to leave its start-up out.


def argument_parser(description: str | None, parts: Sequence[str], runs: int = 5) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts, help="the parts to run")
    parser.add_argument("--runs", type=int, default=runs, help=f"timed runs of each program (default: {runs})")
    return parser


def parse_arguments(description: str | None, parts: Sequence[str]) -> argparse.Namespace:
    return argument_parser(description, parts).parse_args()


def generated(name: str, command: Command) -> Path:
    """A file holding the command's output. It is made again when the command or its program changes."""
    path, stamp = DATA / name, DATA / f"{name}.stamp"
    recipe = hashlib.sha256(Path(command[0]).read_bytes() + repr(command[1:]).encode()).hexdigest()
    if not (path.exists() and stamp.exists() and stamp.read_text() == recipe):
        print(f"generating {path}", file=sys.stderr)
        DATA.mkdir(parents=True, exist_ok=True)
        stamp.unlink(missing_ok=True)
        with path.open("wb") as file:
            subprocess.run(command, stdout=file, check=True)
            os.fsync(file.fileno())  # Or the disk would be busy during the first timings.
        stamp.write_text(recipe)
    return path


def time_job(job: Callable[[], object]) -> None:
    """For a contender that times itself: runs the job and reports its cost to the harness."""
    wall, cpu = time.perf_counter(), time.process_time()
    job()
    print(json.dumps([time.perf_counter() - wall, time.process_time() - cpu]))


def measure(contender: Contender, folder: Path) -> Cost:
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        process = subprocess.Popen(contender.command, cwd=folder, stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        wall, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != 0:
            errors.seek(0)
            sys.exit(f"{shlex.join(map(str, contender.command))} failed:\n{errors.read().decode()}")
        if contender.times_itself:
            output.seek(0)
            wall, cpu = json.loads(output.readlines()[-1])
    return Cost(wall, cpu, usage.ru_maxrss / 1024)


def digest_of_lines(folder: Path, *, in_order: bool = False) -> int:
    """The same for the same lines: in any order and spread over any files, unless `in_order`."""
    digest = 0
    for path in filter(Path.is_file, folder.iterdir()):
        with path.open("rb") as file:
            digest += sum(map(hash, enumerate(file) if in_order else file))
    return digest


def compare(
    contenders: Sequence[Contender],
    runs: int,
    *,
    same_result: bool = True,
    in_order: bool = False,
    digest_of: Callable[[Path], int] | None = None,
) -> dict[str, Cost]:
    """Each contender's median cost. They take turns, so that a slow spell of the machine falls on all alike."""
    costs: dict[str, list[Cost]] = {contender.name: [] for contender in contenders}
    expected = None
    for _ in range(runs):
        for contender in contenders:
            with tempfile.TemporaryDirectory(dir=BUILD) as folder:
                costs[contender.name].append(measure(contender, Path(folder)))
                digest = digest_of(Path(folder)) if digest_of else digest_of_lines(Path(folder), in_order=in_order)
            if not digest:
                sys.exit(f"{contender.name} wrote nothing")
            expected = expected or digest
            if same_result and digest != expected:
                sys.exit(f"the result of {contender.name} differs from that of {contenders[0].name}")
    return {name: median(samples) for name, samples in costs.items()}


def median(costs: Sequence[Cost]) -> Cost:
    return Cost(
        statistics.median(cost.wall for cost in costs),
        statistics.median(cost.cpu for cost in costs),
        statistics.median(cost.peak_mib for cost in costs),
    )


def print_heading(title: str, runs: int) -> None:
    models = [line for line in Path("/proc/cpuinfo").read_text().splitlines() if line.startswith("model name")]
    processor = models[0].partition(":")[2].strip() if models else platform.machine()
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    system = platform.freedesktop_os_release()["PRETTY_NAME"]
    print(f"# {title}\n\n{CORES} cores of {processor}, {memory:.0f} GiB, {system}. Medians of {runs} runs.\n")


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """A Markdown table that also lines up on a terminal."""
    table = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    table.insert(1, ["-" * width for width in widths])
    print(f"## {title}\n")
    for row in table:
        print("|", " | ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)), "|")
    print(flush=True)


def print_costs(title: str, costs: dict[str, Cost]) -> None:
    """One row for each contender, with its time as a multiple of the first one's."""
    first = next(iter(costs.values()))
    rows = (
        [name, f"{cost.wall:.3f}", f"{cost.cpu:.2f}", f"{cost.peak_mib:.0f}", f"{cost.wall / first.wall:.2f}x"]
        for name, cost in costs.items()
    )
    print_table(title, ["Program", "Wall s", "CPU s", "Peak MiB", "Relative time"], rows)


class Targets:
    """Figures beside what they should be."""

    def __init__(self) -> None:
        self._rows: list[list[str]] = []

    def at_least(self, name: str, value: float, target: float, unit: str) -> None:
        self._add(name, f"{value:.2f}{unit}", f"at least {target:g}{unit}", value >= target)

    def at_most(self, name: str, value: float, target: float, unit: str) -> None:
        self._add(name, f"{value:.2f}{unit}", f"at most {target:g}{unit}", value <= target)

    def print(self) -> None:
        print_table("Targets", ["Figure", "Measured", "Target", "Met"], self._rows)

    def _add(self, name: str, measured: str, target: str, met: bool) -> None:
        self._rows.append([name, measured, target, "yes" if met else "NO"])
