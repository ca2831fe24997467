"""What --ui costs while a page and Prometheus both poll it every second.

Each job reads its file several times over, so that it lasts some seconds.
"""

import os
import shutil
import sys
from pathlib import Path

from bench import harness
from bench.harness import BIN, DATA, Command, Contender, Targets
from bench.sql.bench import data, sql
from bench.sql.queries import BY_MINUTE
from bench.wordcount.bench import TEXT_BYTES, text

COPIES = int(os.environ.get("MILLRACE_BENCH_COPIES", "10"))


def repeated(file: Path) -> Path:
    """A pattern that matches links to the file."""
    folder = DATA / "repeated" / file.name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for copy in range(COPIES):
        (folder / f"{copy}{file.suffix}").hardlink_to(file)
    return folder / f"*{file.suffix}"


def word_count() -> Command:
    size = int(os.environ.get("MILLRACE_BENCH_BYTES", TEXT_BYTES))
    return [BIN / "wordcount", f"--inputFile={repeated(text('en', size))}", "--outputFile=counts"]


def aggregate() -> Command:
    return sql(BY_MINUTE, [repeated(data("requests.csv"))])


def main() -> None:
    jobs = {"wordcount": word_count, "sql": aggregate}
    arguments = harness.argument_parser(__doc__, list(jobs), runs=7).parse_args()
    harness.print_heading("The dashboard's cost", arguments.runs)
    targets = Targets()
    for name in arguments.only:
        command = [sys.executable, "-m", "bench.monitor.polled", *jobs[name]()]
        flags = {"Without --ui": [], "With --ui, polled": ["--ui=127.0.0.1:0"]}
        contenders = [Contender(title, [*command, *more], times_itself=True) for title, more in flags.items()]
        costs = harness.compare(contenders, arguments.runs)
        harness.print_costs(f"{name}, {COPIES} times its file", costs)
        without, polled = costs.values()
        targets.at_most(f"{name}: throughput lost", 100 * (1 - without.wall / polled.wall), 2, "%")
    targets.print()


if __name__ == "__main__":
    main()
