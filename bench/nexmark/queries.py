"""The queries of examples/nexmark, and what is determined of their results. The tests use this too."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from decimal import Decimal
from pathlib import Path

QUERIES = Path(__file__).resolve().parents[2] / "examples" / "nexmark" / "queries"
SIDE_KEYS = 10_000
# Where rows tie, only these columns are determined.
DETERMINED = {9: [*range(11), 12, 13], 18: [0, 1, 5], 19: [0, 2, 7]}

Rows = Counter[tuple[object, ...]]


def schema(events: int, rate: int) -> str:
    sizes = f'"events": {events}, "events_per_second": {rate}'
    return re.sub(r'"events": \d+, "events_per_second": \d+', sizes, (QUERIES / "schema.sql").read_text())


def text_of(query: int) -> str:
    return (QUERIES / f"q{query}.sql").read_text()


def write_side_input(folder: Path) -> None:
    (folder / "side_input.csv").write_text("".join(f"{i},{i}\n" for i in range(SIDE_KEYS)))


def normal(value: object) -> object:
    """The same for a CSV field and for DuckDB's value."""
    if isinstance(value, datetime):
        return value
    text = "" if value is None else str(value)
    if re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:.]+Z", text):
        return datetime.fromisoformat(text[:-1])
    return round(Decimal(text), 4) if re.fullmatch(r"[\d.]+(e\+?\d+)?", text) else text


def summed(changelog: str) -> Rows:
    header, *lines = csv.reader(io.StringIO(changelog))
    rows: Rows = Counter()
    for line in lines:
        change = line.pop(0) if header[0] == "op" else "+I"
        row = tuple(map(normal, line))
        rows[row] += 1 if change[0] == "+" else -1
        assert rows[row] >= 0, f"{row} is taken back before it is given"
    return +rows


def only(rows: Rows, columns: Iterable[int]) -> Rows:
    return Counter(tuple(row[at] for at in columns) for row in rows.elements())
