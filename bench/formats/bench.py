"""Reading and writing CSV and JSON Lines, beside DuckDB."""

import sys

from bench import harness
from bench.harness import BIN, Contender

PROGRAM = BIN / "bench_formats_requests"
RECORDS = 3_000_000
FORMATS = {"csv": "CSV", "jsonl": "JSON Lines"}
# For each of DuckDB's jobs: its title, and our ways to do it.
JOBS = {
    "total": ("bytes by path", {"total": "the two fields needed", "total_all_fields": "all eight fields"}),
    "copy": ("read and write again", {"copy": "structs", "copy_rows": "Rows"}),
}


def compare(form: str, runs: int) -> None:
    flag = f"--json={str(form == 'jsonl').lower()}"
    file = harness.generated(f"requests.{form}", [PROGRAM, flag, f"--count={RECORDS}"])
    for job, (title, ways) in JOBS.items():
        contenders = [
            Contender(f"Millrace, {name}", [PROGRAM, flag, f"--job={way}", f"--inputFile={file}"])
            for way, name in ways.items()
        ]
        peer = Contender("DuckDB", [sys.executable, "-m", "bench.formats.peer", job, form, file], times_itself=True)
        costs = harness.compare([*contenders, peer], runs)
        harness.print_costs(f"{FORMATS[form]}, {file.stat().st_size // 10**6} MB: {title}", costs)


if __name__ == "__main__":
    arguments = harness.parse_arguments(__doc__, list(FORMATS))
    harness.print_heading("CSV and JSON Lines", arguments.runs)
    for part in arguments.only:
        compare(part, arguments.runs)
