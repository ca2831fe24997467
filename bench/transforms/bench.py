"""Each transform beside a hand-written loop, and the main ones beside Flink."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path

from bench import harness
from bench.harness import BIN, CORES, Targets
from bench.transforms import peer
from tools.jars import output_of

EVENTS = 10_000_000
INPUTS = [f"{keys}/{spread}" for keys in (100, 100_000, 10_000_000) for spread in ("uniform", "skewed")]
# These programs have parts of their own.
OWN_PARTS = {"yahoo", "long_windows"}
KEYED = ["100/uniform", "100000/uniform", "10000000/skewed"]
# The program, the inputs and the events of each row that Flink runs too: as many as it gets through in a few seconds.
FLINK_ROWS = {
    "Map, Filter": ("core", ["100000/uniform"], 40_000_000),
    "Sum": ("aggregations", KEYED, 5_000_000),
    "FixedWindows 10s": ("windows", KEYED[:2], 5_000_000),
    "SlidingWindows 10s by 2s": ("windows", KEYED[:2], 2_000_000),
    "Sessions 2s": ("windows", KEYED[:2], 2_000_000),
    "Stateful count": ("state", KEYED, 5_000_000),
    "Yahoo": ("yahoo", ["100/uniform"], 10_000_000),
}


@dataclass(frozen=True)
class Timing:
    """Nanoseconds for each event: of the loop, and of the pipeline on one thread and on all."""

    row: str
    input: str
    loop: float
    one: float
    all: float
    runs: int
    checksum: int


def timings(program: str, events: int, runs: int, *wanted: str) -> list[Timing]:
    output = output_of([BIN / f"bench_transforms_{program}", str(events), str(runs), *wanted])
    return [Timing(**json.loads(line)) for line in output.splitlines()]


def keys_of(name: str) -> str:
    keys, spread = name.split("/")
    return f"{int(keys):,} {spread}"


def verdict(met: bool) -> str:
    return "yes" if met else "NO"


def loops(runs: int, targets: Targets) -> None:
    programs = sorted({source.stem for source in Path(__file__).parent.glob("*.cpp")} - OWN_PARTS)
    found = [timing for program in programs for timing in timings(program, EVENTS, runs)]
    names = list(dict.fromkeys(timing.row for timing in found))
    found.sort(key=lambda timing: (names.index(timing.row), INPUTS.index(timing.input)))
    harness.print_table(
        f"Beside a loop on one thread: {EVENTS:,} events, ns for each",
        ["Transform", "Keys", "Runs", "Loop", "1 thread", f"{CORES} threads", "1 thread / loop", "At most 2x"],
        (
            [
                *(t.row, keys_of(t.input), str(t.runs)),
                *(f"{nanos:.2f}" for nanos in (t.loop, t.one, t.all)),
                *(f"{t.one / t.loop:.2f}x", verdict(t.one <= 2 * t.loop)),
            ]
            for t in found
        ),
    )
    within = sum(timing.one <= 2 * timing.loop for timing in found)
    targets.at_least("Rows within 2x of their loop", 100 * within / len(found), 100, "%")
    targets.at_most("Time over the loop's, worst row", max(timing.one / timing.loop for timing in found), 2, "x")


def flink(runs: int, targets: Targets) -> None:
    version = peer.prepare()
    table, ratios = [], []
    for row, (program, inputs, events) in FLINK_ROWS.items():
        theirs = peer.run(events, row, inputs)
        for ours in timings(program, events, runs, *(f"{row}/{name}" for name in inputs)):
            jobs = [job for job in theirs if job.input == ours.input]
            if any(job.checksum != ours.checksum for job in jobs):
                sys.exit(f"{row}/{ours.input}: Flink's result differs from ours")
            best = min(jobs, key=lambda job: job.nanos)
            ratios.append(best.nanos / ours.all)
            figures = [str(best.parallelism), f"{best.nanos:.1f}", f"{ours.all:.2f}", f"{ratios[-1]:.1f}x"]
            table.append([row, keys_of(ours.input), f"{events:,}", *figures, verdict(ratios[-1] >= 10)])
    harness.print_table(
        f"Beside Flink {version}, the better of two warm runs, on {CORES} cores: ns for each event",
        ["Transform", "Keys", "Events", "Flink's parallelism", "Flink", "Millrace", "Speed over Flink", "At least 10x"],
        table,
    )
    targets.at_least("Speed over Flink, worst row", min(ratios), 10, "x")


def yahoo(runs: int, targets: Targets) -> None:
    (timing,) = timings("yahoo", EVENTS, runs)
    costs = {"Loop": timing.loop, "Millrace, 1 thread": timing.one, f"Millrace, {CORES} threads": timing.all}
    harness.print_table(
        f"Yahoo Streaming Benchmark: {EVENTS:,} events of 72 bytes, {timing.runs} runs",
        ["Program", "Million events/s"],
        ([name, f"{1000 / nanos:.0f}"] for name, nanos in costs.items()),
    )
    targets.at_least("Yahoo: events/s on one thread", 1000 / timing.one, 60, "M")
    targets.at_least(f"Yahoo: events/s for each of {CORES} threads", 1000 / timing.all / CORES, 60, "M")
    targets.at_most("Yahoo: time over the loop's", timing.one / timing.loop, 2, "x")


def sliding(runs: int, targets: Targets) -> None:
    """Both sizes of input span the same time and give as many results, so their difference has no output in it."""
    sizes = (2 * EVENTS, 6 * EVENTS)
    few, many = (timings("long_windows", events, runs) for events in sizes)
    added = [(b.one * sizes[1] - a.one * sizes[0]) / (sizes[1] - sizes[0]) for a, b in zip(few, many, strict=True)]
    harness.print_table(
        "Counts of 100 keys over two hours, on one thread: ns for each event",
        ["Windows", *(f"{events:,} events" for events in sizes), "Each added event"],
        ([a.row, f"{a.one:.2f}", f"{b.one:.2f}", f"{nanos:.2f}"] for a, b, nanos in zip(few, many, added, strict=True)),
    )
    targets.at_most("An hour sliding by a second over a fixed hour, output aside", added[1] / added[0], 2, "x")


PARTS = {"loops": loops, "flink": flink, "yahoo": yahoo, "sliding": sliding}

if __name__ == "__main__":
    arguments = harness.parse_arguments(__doc__, list(PARTS))
    harness.print_heading("Transforms", arguments.runs)
    print("A row is not run again once it has taken a second.\n")
    results = Targets()
    for part in arguments.only:
        PARTS[part](arguments.runs, results)
    results.print()
