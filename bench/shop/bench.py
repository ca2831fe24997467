"""Many kinds of query over a shop's files, through `millrace sql` and DuckDB.

Our times are of the whole process. DuckDB's leave out its start-up.
"""

import csv
import math
import shutil
import statistics
import subprocess
import sys
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from bench import harness
from bench.harness import BIN, DATA, Contender, Cost
from bench.shop.queries import INPUTS, QUERIES
from bench.sql.bench import printing

FOLDER = DATA / "shop"
DUCK = [sys.executable, "-m", "bench.shop.duck"]


def make_inputs() -> None:
    if not FOLDER.exists():
        unfinished = FOLDER.with_suffix(".new")
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir(parents=True)
        subprocess.run([*DUCK, "make", unfinished], check=True)
        unfinished.rename(FOLDER)
    for path in filter(Path.is_file, FOLDER.rglob("*")):
        with path.open("rb") as file:
            while file.read(1 << 20):
                pass


def value_of(cell: str) -> object:
    """The engines spell times and whole floats differently, and add floats in different orders."""
    with suppress(ValueError):
        return f"{float(cell) * math.pi:.9g}"  # Scaled, or a decimal that ends in 5 could round either way.
    with suppress(ValueError):
        return datetime.fromisoformat(cell.removesuffix("Z"))
    return cell


def digest_of_values(folder: Path) -> int:
    with (folder / "out.csv").open(newline="") as file:
        return sum(hash(tuple(map(value_of, row))) for row in csv.reader(file))


def compare(query: str | tuple[str, str], runs: int) -> list[Cost]:
    paths = {name: f"'{FOLDER / file}'" for name, file in INPUTS.items()}
    ours, theirs = (text.format(**paths) for text in ((query, query) if isinstance(query, str) else query))
    contenders = [printing([BIN / "millrace", "sql", ours]), Contender("DuckDB", [*DUCK, "run", theirs], True)]
    return list(harness.compare(contenders, runs, digest_of=digest_of_values).values())


if __name__ == "__main__":
    arguments = harness.argument_parser(__doc__, list(QUERIES), runs=3).parse_args()
    harness.print_heading("A shop's queries", arguments.runs)
    make_inputs()
    costs = {name: compare(QUERIES[name], arguments.runs) for name in arguments.only}
    speeds = {name: theirs.wall / ours.wall for name, (ours, theirs) in costs.items()}
    rows = (
        [name, *(f"{c.wall:.3f}" for c in both), f"{speeds[name]:.2f}x", *(f"{c.peak_mib:.0f}" for c in both)]
        for name, both in costs.items()
    )
    harness.print_table("Queries", ["Query", "Millrace s", "DuckDB s", "Speed", "Millrace MiB", "DuckDB MiB"], rows)
    targets = harness.Targets()
    targets.at_least("Speed over DuckDB, geometric mean", statistics.geometric_mean(speeds.values()), 2, "x")
    targets.at_least("Speed over DuckDB, worst query", min(speeds.values()), 1, "x")
    targets.print()
