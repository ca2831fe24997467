"""Nexmark's queries through `millrace sql`, beside Flink SQL. docs/performance.md has the method."""

import argparse
import json
import os
import re
import statistics
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import astuple
from pathlib import Path

from bench import harness
from bench.harness import BIN, BUILD, CORES, Contender, Cost, Targets
from bench.nexmark import chart, queries
from bench.nexmark.peer import BACK_ENDS, Flink
from tools.jars import output_of

GENERATOR = "generator"
TEXTS = {
    # No bid passes, but every field of every bid is made.
    GENERATOR: "SELECT * FROM bid WHERE price < 0;",
    **{f"q{number}": queries.text_of(number) for number in range(23)},
}
EVENT_SECONDS = 100
NOT_ON_FLINK = "q6"  # Its OVER takes no updating input.
BY_THE_CLOCK = "q12"
PROBE = "q4"

Figures = dict[str, tuple[Cost, int]]  # With the number of rows that the changelog leaves.


def rate_of(events: int) -> int:
    return max(events // EVENT_SECONDS, 1)


def millrace(statement: str, events: int, folder: Path, *options: str) -> list[str | Path]:
    script = queries.schema(events, rate_of(events)).replace("'side_input.csv'", f"'{folder}/side_input.csv'")
    return [BIN / "millrace", "sql", *options, f"{script}\n{statement}"]


def time_ours(name: str, arguments: argparse.Namespace, folder: Path) -> tuple[Cost, int]:
    options = ["--checkpointDir=job", f"--checkpointInterval={arguments.checkpoint_seconds}s"]
    command = millrace(f"INSERT INTO discard\n{TEXTS[name]}", arguments.events, folder, *options)
    logged = Contender(name, ["sh", "-c", '"$@" 2>log || { cat log >&2; false; }', "sh", *command])
    costs = []
    for _ in range(arguments.runs):
        with tempfile.TemporaryDirectory(dir=folder) as place:
            costs.append(harness.measure(logged, Path(place)))
            (rows,) = re.findall(r"which leave (\d+)", Path(place, "log").read_text())
    return harness.median(costs), int(rows)


def check_rows(name: str, flink: Flink, back_end: str, events: int, folder: Path) -> None:
    theirs = queries.summed(flink.changelog(TEXTS[name], events, rate_of(events), back_end))
    if name in (GENERATOR, BY_THE_CLOCK):
        return
    ours = queries.summed(output_of(millrace(TEXTS[name], events, folder, "--format=csv")))
    if columns := queries.DETERMINED.get(int(name[1:])):
        ours, theirs = queries.only(ours, columns), queries.only(theirs, columns)
    if ours != theirs or not ours:
        sys.exit(f"{name}: only we give {list(ours - theirs)[:3]}, and only Flink gives {list(theirs - ours)[:3]}")
    print(f"{name}: the same {ours.total():,} rows from {events:,} events", file=sys.stderr)


def faster_back_end(flink: Flink, events: int) -> str:
    # The first round only warms the JVM up.
    seconds = {end: flink.run(TEXTS[PROBE], events, rate_of(events), end)[0].wall for end in 2 * BACK_ENDS}
    print(f"{PROBE} over {events:,} events, in seconds: {seconds}", file=sys.stderr)
    return min(seconds, key=seconds.__getitem__)


def conditions(arguments: argparse.Namespace) -> dict[str, int]:
    return {"events": arguments.events, "cores": CORES, "checkpoint_seconds": arguments.checkpoint_seconds}


def time_flink(names: Sequence[str], arguments: argparse.Namespace, folder: Path) -> tuple[str, Figures]:
    """Saves the figures after each query, with those of other queries that the file has from a like run."""
    events, figures = arguments.events, {}
    with Flink(folder, arguments.heap, arguments.checkpoint_seconds) as flink:
        back_end = arguments.back_end or faster_back_end(flink, events // 5)
        title = f"Flink {flink.version} ({back_end})"
        saved = {"title": title, "conditions": conditions(arguments)}
        earlier = json.loads(arguments.save.read_text()) if arguments.save.exists() else {}
        kept = earlier["queries"] if saved.items() <= earlier.items() else {}
        for name in names:
            if arguments.check_events:
                check_rows(name, flink, back_end, arguments.check_events, folder)
            if arguments.check_only:
                continue
            flink.run(TEXTS[name], events // 5, rate_of(events // 5), back_end)
            cost, rows = figures[name] = flink.run(TEXTS[name], events, rate_of(events), back_end)
            print(f"{name}: Flink took {cost.wall:.1f} s", file=sys.stderr)
            kept[name] = [*astuple(cost), rows]
            arguments.save.write_text(json.dumps(saved | {"queries": kept}, indent=1))
    return title, figures


def load_flink(arguments: argparse.Namespace) -> tuple[str, Figures]:
    saved = json.loads(arguments.reuse.read_text())
    if saved["conditions"] != conditions(arguments):
        sys.exit(f"{arguments.reuse} is of {saved['conditions']}, and this run is of {conditions(arguments)}")
    return saved["title"], {name: (Cost(*figures[:3]), figures[3]) for name, figures in saved["queries"].items()}


def cells(cost: Cost) -> list[str]:
    return [f"{cost.wall:.2f}", f"{cost.cpu:.2f}", f"{cost.peak_mib:.0f}"]


def times(ratios: Sequence[float]) -> list[str]:
    return [f"{ratio:.1f}x" for ratio in ratios]


def report(ours: Figures, peer: str, theirs: Figures, svg: Path) -> None:
    header = ["Query", "Rows", "Wall s", "CPU s", "Peak MiB"]
    table = {name: [name, f"{rows:,}", *cells(cost)] for name, (cost, rows) in ours.items()}
    ratios = {}
    for name in (name for name in ours if name in theirs):
        (cost, rows), (their_cost, their_rows) = ours[name], theirs[name]
        if rows != their_rows and name != BY_THE_CLOCK:
            sys.exit(f"{name}: we leave {rows:,} rows, and Flink {their_rows:,}")
        ratios[name] = [b / a for a, b in zip(astuple(cost), astuple(their_cost), strict=True)]
        table[name] += [*cells(their_cost), *times(ratios[name])]
    if ratios:
        header += ["Flink wall s", "Flink CPU s", "Flink MiB", "Speed", "Less CPU", "Less memory"]
    ratios.pop(GENERATOR, None)
    means = [statistics.geometric_mean(column) for column in zip(*ratios.values(), strict=True)]
    lines = [line + [""] * (len(header) - len(line)) for line in table.values()]
    if means:
        lines.append(["Geometric mean", *[""] * 7, *times(means)])
    harness.print_table(f"Beside {peer}" if theirs else "Millrace alone", header, lines)
    if means:
        judge(ratios, means)
        speeds = {name: ratio[0] for name, ratio in ratios.items()} | {"Geometric mean": means[0]}
        svg.write_text(chart.bars(f"Nexmark: Millrace's speed as a multiple of that of {peer}", speeds))


def judge(ratios: Mapping[str, Sequence[float]], means: Sequence[float]) -> None:
    targets = Targets()
    slowest, largest = (min(ratios, key=lambda name: ratios[name][at]) for at in (0, 2))
    targets.at_least("Speed over Flink, geometric mean", means[0], 10, "x")
    targets.at_least(f"Speed over Flink, worst query ({slowest})", ratios[slowest][0], 4, "x")
    targets.at_most("Share of Flink's memory, geometric mean", 100 / means[2], 25, "%")
    targets.at_most(f"Share of Flink's memory, worst query ({largest})", 100 / ratios[largest][2], 25, "%")
    targets.print()


def parse_arguments() -> argparse.Namespace:
    parser = harness.argument_parser(__doc__, list(TEXTS), runs=3)
    half_of_memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 31 << 10
    add = parser.add_argument
    add("--events", type=int, default=10_000_000, help=f"over {EVENT_SECONDS} s of event time (default: 10,000,000)")
    add("--checkpoint-seconds", type=int, default=10, help="the interval of both engines (default: 10)")
    add("--check-events", type=int, default=100_000, help="compare rows over this many; 0 is off (default: 100,000)")
    add("--back-end", choices=BACK_ENDS, help=f"Flink's (default: the faster on {PROBE})")
    add("--heap", type=int, default=half_of_memory, help="Flink's, in MiB (default: half of the memory)")
    add("--save", type=Path, default=BUILD / "nexmark-flink.json", help="where Flink's figures go")
    add("--chart", type=Path, default=BUILD / "nexmark.svg", help="where the chart goes")
    mode = parser.add_mutually_exclusive_group().add_argument
    mode("--ours-only", action="store_true", help="leave Flink out")
    mode("--reuse", type=Path, metavar="JSON", help="take Flink's figures from a saved file")
    mode("--check-only", action="store_true", help="compare the rows, and time nothing")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    with tempfile.TemporaryDirectory(dir=BUILD) as place:
        folder = Path(place)
        queries.write_side_input(folder)
        # Ours go first, while this process is small: Linux starts a child's peak memory at its parent's.
        ours = {} if arguments.check_only else {name: time_ours(name, arguments, folder) for name in arguments.only}
        peer: tuple[str, Figures] = ("", {})
        if arguments.reuse:
            peer = load_flink(arguments)
        elif not arguments.ours_only:
            peer = time_flink([name for name in arguments.only if name != NOT_ON_FLINK], arguments, folder)
    if ours:
        harness.print_heading(f"Nexmark over {arguments.events:,} events", arguments.runs)
        report(ours, *peer, arguments.chart)


if __name__ == "__main__":
    main()
