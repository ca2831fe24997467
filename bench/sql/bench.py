"""Queries over files through `millrace sql`, beside DuckDB, ClickHouse, Polars and Flink SQL.

Our times are of the whole process. The peers' leave out their start-up.
"""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from bench import harness
from bench.harness import BIN, BUILD, CORES, Command, Contender, Targets
from bench.sql.peers import PEERS
from bench.sql.queries import BY_MINUTE, MINUTE_INPUTS, QUERIES
from bench.transforms.peer import ISOLATED, JVM, OPENS
from tools.jars import fetch, output_of

ROWS = int(os.environ.get("MILLRACE_BENCH_ROWS", "5000000"))
FLINK = Path(__file__).parent / "flink"


def data(name: str) -> Path:
    """It is read once, or the first program to run might have to wait for the disk."""
    path = harness.generated(f"sql-{ROWS}-{name}", [BIN / "bench_sql_data", name, str(ROWS)])
    with path.open("rb") as file:
        while file.read(1 << 20):
            pass
    return path


def sql(text: str, files: Sequence[Path], *options: str) -> Command:
    return [BIN / "millrace", "sql", *options, text.format(*(f"'{file}'" for file in files))]


def printing(command: Command) -> Contender:
    return Contender("Millrace", ["sh", "-c", 'exec "$@" > out.csv', "sh", *command])


def peer(name: str, row: str, files: Sequence[Path]) -> Contender:
    return Contender(name, [sys.executable, "-m", "bench.sql.peers", name, row, *files], times_itself=True)


def title_of(job: str, file: Path) -> str:
    return f"{job}: {file.name.split('-')[-1]}, {file.stat().st_size // 10**6} MB"


def by_minute(row: str, runs: int, targets: Targets) -> None:
    files = [data(MINUTE_INPUTS[row])]
    followed = [sys.executable, "-m", "bench.sql.follow", *sql(BY_MINUTE, files, "--follow", "--maxDelay=5s")]
    ours = [printing(sql(BY_MINUTE, files)), Contender("Millrace, following", followed, times_itself=True)]
    costs = harness.compare([*ours, *(peer(name, row, files) for name in PEERS)], runs)
    harness.print_costs(title_of("Count and sum by minute and path", files[0]), costs)
    finite, endless = (costs[contender.name].wall for contender in ours)
    targets.at_least(f"{row}: speed over the fastest peer", min(costs[name].wall for name in PEERS) / finite, 2, "x")
    targets.at_least(f"{row}: speed when following", 100 * finite / endless, 80, "%")


def flink(targets: Targets) -> None:
    """It is run once, and times the second of two jobs."""
    file, classes, jars = data(MINUTE_INPUTS["json"]), BUILD / "flink" / "sql-classes", fetch(FLINK / "pom.xml")
    output_of(["javac", "-cp", f"{jars}/*", "-d", classes, FLINK / "ByMinute.java"])
    java: Command = [*ISOLATED, "java", *JVM, *OPENS, "-cp", f"{classes}:{jars}/*", "ByMinute", file, str(CORES)]
    costs = harness.compare([printing(sql(BY_MINUTE, [file])), Contender("Flink SQL", java, times_itself=True)], 1)
    harness.print_costs(title_of("The same beside Flink SQL, warm", file), costs)
    targets.at_least("json: speed over Flink SQL", costs["Flink SQL"].wall / costs["Millrace"].wall, 20, "x")


def beside_duckdb(row: str, runs: int, targets: Targets) -> None:
    query = QUERIES[row]
    files = [data(name) for name in query.inputs]
    inserting = Contender("Millrace", sql(f"INSERT OVERWRITE '{query.output}' {query.text}", files))
    ours = inserting if query.is_insert else printing(sql(query.text, files))
    costs = harness.compare([ours, peer("DuckDB", row, files)], runs, in_order=query.is_ordered)
    harness.print_costs(title_of(query.title, files[0]), costs)
    targets.at_least(f"{row}: speed over DuckDB", costs["DuckDB"].wall / costs["Millrace"].wall, 1, "x")


def start_up(runs: int, targets: Targets) -> None:
    costs = harness.compare([printing(sql("SELECT 1", []))], 10 * runs)
    targets.at_most("SELECT 1", 1000 * costs["Millrace"].wall, 20, " ms")


if __name__ == "__main__":
    arguments = harness.argument_parser(__doc__, [*MINUTE_INPUTS, "flink", *QUERIES, "start"], runs=3).parse_args()
    harness.print_heading(f"SQL over {ROWS:,} rows", arguments.runs)
    figures = Targets()
    for part in arguments.only:
        if part in MINUTE_INPUTS:
            by_minute(part, arguments.runs, figures)
        elif part in QUERIES:
            beside_duckdb(part, arguments.runs, figures)
        elif part == "flink":
            flink(figures)
        else:
            start_up(arguments.runs, figures)
    figures.print()
