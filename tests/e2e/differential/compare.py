"""Runs a batch of queries over one set of tables in both engines, and judges each pair of answers."""

import json
import math
import subprocess
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from random import Random

import duckdb
from programs import BIN, TIMEOUT

from differential.queries import Generator
from differential.tables import make_tables

BATCH_SIZE = 250
# This seed joins three copies of a large join without a key, which takes us minutes.
TOO_LARGE = 72936
# Threads, then experiments.
WAYS = [
    ["2"],
    ["1"],
    ["2", "batch_size=3"],
    ["1", "force_coders", "no_fast_paths"],
    ["1", "batch_size=5"],
    ["4", "force_coders", "restore_state", "batch_size=7"],
]
READERS = {
    "BOOLEAN": {"true": True, "false": False}.get,
    "DECIMAL": Decimal,
    "DOUBLE": float,
    "VARCHAR": str,
    "DATE": date.fromisoformat,
    "TIMESTAMP": lambda text: datetime.fromisoformat(text.removesuffix("Z")),
    "ARRAY": json.loads,
}


@dataclass
class Outcome:
    """`verdict` is agree, empty (they agree on no rows), both fail, skip or differ."""

    verdict: str
    report: str = ""


def read_answer(line):
    """Rows, or an error's text."""
    answer = json.loads(line)
    if "error" in answer:
        return answer["error"]
    readers = [READERS.get(name.split("(")[0].split("<")[0], int) for name in answer["types"]]
    return [
        [None if text == "NULL" else read(text) for read, text in zip(readers, row.split("|"), strict=True)]
        for row in answer["rows"]
    ]


def ask_millrace(tables, queries, way):
    commands = [f"TABLE {table.name} {table.estimate} {table.query(0)}" for table in tables] + queries
    process = subprocess.run(
        [BIN / "test_query_runner", *way], input="\0".join(commands).encode(), capture_output=True, timeout=TIMEOUT
    )
    lines = process.stdout.splitlines()
    assert process.returncode == 0, f"{way} {queries[len(lines) :][:1]}\n{process.stderr.decode()}"
    return [read_answer(line) for line in lines]


class Reference:
    def __init__(self, tables):
        self.tables = tables
        self.connect()

    def connect(self):
        settings = {"threads": 1, "autoinstall_known_extensions": False}
        self.connection = duckdb.connect(config=settings | {"default_null_order": "NULLS_LAST_ON_ASC_FIRST_ON_DESC"})
        for table in self.tables:
            self.connection.execute(f"CREATE TABLE {table.name} AS {table.query(1)}")

    def ask(self, query):
        try:
            return self.connection.execute(query).fetchall()
        except (duckdb.InternalException, duckdb.FatalException) as error:
            self.connect()
            return str(error)
        except duckdb.Error as error:
            return str(error)

    def ask_without_optimizer(self, query):
        self.ask("PRAGMA disable_optimizer")
        answer = self.ask(query)
        self.ask("PRAGMA enable_optimizer")
        return answer


def comparable(value, kind):
    if value is None:
        return (0,)
    if kind == "array":
        return (1, [comparable(item, "int") for item in value])
    return (2,) if value != value else (1, float(value) if kind == "approx" else value)


def same_rows(ours, theirs, query):
    def arranged(rows):
        columns = sorted(range(len(query.kinds)), key=lambda i: query.kinds[i] == "approx")
        rows = [[comparable(row[i], query.kinds[i]) for i in columns] for row in rows]
        return rows if query.is_ordered else sorted(rows, key=place)

    def place(row):
        return row[:exact], list(map(coarse, row[exact:])), row[exact:]

    def coarse(cell):
        return float(f"{round(cell[1], 4):.5g}") if len(cell) == 2 else math.inf, cell[0]

    def close(a, b):
        # A quotient or an average of decimals may have only 6 digits after the point.
        return a == b or (len(a) == len(b) == 2 and math.isclose(a[1], b[1], rel_tol=1e-9, abs_tol=1e-6))

    exact = sum(kind != "approx" for kind in query.kinds)
    return len(ours) == len(theirs) and all(
        a[:exact] == b[:exact] and all(map(close, a[exact:], b[exact:]))
        for a, b in zip(arranged(ours), arranged(theirs), strict=True)
    )


def judge(ours, query, reference):
    """`query` is in DuckDB's dialect."""
    theirs = reference.ask(query.text)
    we_failed, they_failed = isinstance(ours, str), isinstance(theirs, str)
    if not we_failed and not they_failed and same_rows(ours, theirs, query):
        return Outcome("agree" if ours else "empty")
    report = f"DuckDB's text: {query.text}\nours: {str(ours)[:1000]}\nDuckDB's: {str(theirs)[:1000]}"
    if they_failed and not theirs.startswith(("Out of Range", "Conversion", "Invalid Input")):
        return Outcome("skip", report)
    # DuckDB casts LAG's default to the type of its value, where we take their common type. It also negates the least
    # BIGINT, if that is a constant, into a wider type.
    narrows_default = they_failed and "to type DECIMAL" in theirs and "LAG(" in query.text
    widens_constant = we_failed and "--9223372036854775808: overflow" in ours
    if we_failed != they_failed and (narrows_default or widens_constant):
        return Outcome("skip", report)
    if we_failed:
        return Outcome("both fail" if they_failed else "differ", report)
    # DuckDB's optimizer has faults of its own. Such a query counts neither way.
    second = reference.ask_without_optimizer(query.text)
    return Outcome("skip" if not isinstance(second, str) and same_rows(ours, second, query) else "differ", report)


def run_batch(batch):
    tables = make_tables(Random(batch))
    seeds = list(range(batch * BATCH_SIZE, (batch + 1) * BATCH_SIZE))
    if TOO_LARGE in seeds:
        seeds.remove(TOO_LARGE)
        yield Outcome("skip")
    texts = [Generator(seed, 0).statement().text for seed in seeds]
    way = WAYS[batch % len(WAYS)]
    reference = Reference(tables)
    for seed, text, ours in zip(seeds, texts, ask_millrace(tables, texts, way), strict=True):
        outcome = judge(ours, Generator(seed, 1).statement(), reference)
        yield Outcome(outcome.verdict, f"seed {seed}, threads and experiments {way}: {text}\n{outcome.report}")
