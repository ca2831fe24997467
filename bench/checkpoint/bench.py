"""What checkpoints cost: throughput, the pause with large state, the time to restart, and acknowledged pushes."""

import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench import harness
from bench.harness import BIN, BUILD, Contender, Targets
from tools.jars import output_of

JOB = BIN / "bench_checkpoint_job"
LARGE_KEYS = 10_000_000
PAUSES = 10
PUSHED = 100_000_000
# Shape, keys, and events for about four seconds of work.
FLAT_OUT = [("windows", 100_000, 1_000_000_000), ("state", 100_000, 500_000_000), ("state", 1_000_000, 300_000_000)]


def throughput(runs: int, targets: Targets) -> None:
    for shape, keys, events in FLAT_OUT:
        command = [str(JOB), f"--shape={shape}", f"--keys={keys}", f"--events={events}"]
        without, each_second = "No checkpoints", "A checkpoint each second"
        contenders = [Contender(without, command), Contender(each_second, [*command, "--checkpointInterval=1s"])]
        costs = harness.compare(contenders, runs)
        title = f"{shape}, {keys:,} keys that all change"
        harness.print_costs(title, costs)
        targets.at_most(f"Throughput lost: {title}", 100 * (1 - costs[without].wall / costs[each_second].wall), 5, "%")


@contextmanager
def large_job(folder: str) -> Iterator[Iterator[str]]:
    """The lines of its log. It is stopped at a checkpoint afterwards."""
    command = [str(JOB), "--shape=large", f"--keys={LARGE_KEYS}", f"--checkpointDir={folder}", "--logLevel=debug"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as job:
        assert job.stderr
        try:
            yield job.stderr
        finally:
            job.terminate()
            log = job.stderr.read()
    if job.returncode != 0:
        raise SystemExit(log)


def large_state(runs: int, targets: Targets) -> None:
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        with large_job(folder) as log:
            next(line for line in log if line.endswith("filled\n"))
            pauses = (float(found[1]) for line in log if (found := re.search(r"paused for ([\d.]+) ms", line)))
            # The first ones still have the filling to write.
            steady = [next(pauses) for _ in range(3 + PAUSES)][3:]
        size = sum(path.stat().st_size for path in Path(folder).iterdir())
        restarts = []
        for _ in range(runs):
            start = time.perf_counter()
            with large_job(folder) as log:
                next(line for line in log if line.endswith("working\n"))
                restarts.append(time.perf_counter() - start)
    name = f"{size / 1e9:.2f} GB saved, 1% changing each second"
    targets.at_most(f"{name}: median pause", statistics.median(steady), 20, " ms")
    targets.at_most(f"{name}: longest of {PAUSES} pauses", max(steady), 20, " ms")
    targets.at_most(f"{name}: restart, to the first record", statistics.median(restarts), 3, " s")


def pushes(runs: int, _targets: Targets) -> None:
    rounds = []
    for _ in range(runs):
        with tempfile.TemporaryDirectory(dir=BUILD) as folder:
            lines = output_of([BIN / "bench_checkpoint_push", folder, str(PUSHED)]).splitlines()
            rounds.append(dict(line.split("\t") for line in lines))
    harness.print_table(
        "One thread pushes pairs of integers into a sum for each of 1,000 keys",
        ["Push", "Million elements/s"],
        ([way, f"{statistics.median(float(rates[way]) for rates in rounds):.1f}"] for way in rounds[0]),
    )


PARTS = {"throughput": throughput, "large": large_state, "push": pushes}

if __name__ == "__main__":
    arguments = harness.parse_arguments(__doc__, list(PARTS))
    harness.print_heading("Checkpoints", arguments.runs)
    figures = Targets()
    for part in arguments.only:
        PARTS[part](arguments.runs, figures)
    figures.print()
