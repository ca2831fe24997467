"""Small tables with NULLs, duplicates and edge values.

A *kind* is a SQL type and a promise about its values. Sums and products of `int`, `dec` and `dbl` are exact, so they do
not depend on order. `big` and `wild` hold the extremes, and are mostly compared and grouped.
"""

from dataclasses import dataclass


def quoted(*texts):
    return ["'" + text.replace("'", "''") + "'" for text in texts]


TYPES = {"int": "BIGINT", "big": "BIGINT", "dec": "DECIMAL(18, 2)", "dbl": "DOUBLE", "wild": "DOUBLE"}
TYPES |= {"bool": "BOOLEAN", "text": "VARCHAR", "json": "VARCHAR", "date": "DATE", "ts": "TIMESTAMP"}

VALUES = {
    "int": ["0", "1", "1", "2", "2", "3", "3", "4", "5", "7", "10", "-1", "-2", "-7", "100"],
    "big": [str(n) for n in (0, 1, -1, 2, 255, 2**31 - 1, -(2**31), 2**32, 2**53 + 1, 2**63 - 1, 2**63 - 2, -(2**63))],
    "dec": ["0.00", "1.00", "1.50", "2.00", "2.50", "-2.50", "0.05", "-0.01", "0.99", "3.00", "99.95"],
    "dbl": ["0e0", "1e0", "2e0", "1.5e0", "2.5e0", "-2.5e0", "0.25e0", "-1e0", "3e0", "64e0"],
    "wild": quoted("0", "-0.0", "1", "0.1", "-1e308", "1e308", "5e-324", "NaN", "Infinity", "-Infinity"),
    "bool": ["TRUE", "FALSE"],
    "text": quoted(
        *["", " ", "a", "a", "A", "b", "ab", "abc", "aba", " a b ", "a,b,,c", "100%", "a_b", "it's", "12", "-7"],
        *["é", "Éa", "日本語", "a😀b", "Привет", "abababababababab", "ababababababababc", "/a/bb/ccc/dddd/eeeee?x=1"],
    ),
    "date": quoted(
        *["1970-01-01", "1969-12-31", "2000-02-29", "2021-01-03", "2024-01-31", "2024-02-29", "2024-03-31"],
        *["2024-12-30", "1900-03-01"],
    ),
    "ts": quoted(
        *["1970-01-01 00:00:00", "1969-12-31 23:59:59.999999", "2024-01-31 00:00:00", "2024-01-31 13:05:09.25"],
        *["2024-01-31 13:05:59", "2024-02-29 23:59:59", "2024-03-31 01:30:00", "2024-10-27 00:30:00"],
        *["2021-01-03 12:00:00", "1955-06-15 06:07:08.000009"],
    ),
    "array": [f"ARRAY[{items}]" for items in ("", "1", "1, 2", "3, 1, 2", "2, 2, NULL", "NULL", "5, -1, 5, 0")],
    "json": quoted(
        *["{}", "[]", "7", '"a"', '{"a": 1, "b": "x"}', '{"a": {"b": [1, 2, {"c": true}]}}', '[1, "two", null]'],
        *['{"a": null}', '{"b": [], "a": "\\u00e9 \\"q\\""}', ' { "a" : [ 10 , -20 ] } '],
    ),
}

COLUMNS = {"id": "int", "i": "int", "k": "int", "h": "big", "n": "dec", "d": "dbl", "w": "wild", "b": "bool"}
COLUMNS |= {"s": "text", "u": "text", "dt": "date", "ts": "ts", "a": "array", "j": "json"}


def typed(value, kind, dialect):
    """`dialect` is 0 for Millrace and 1 for DuckDB."""
    return f"CAST({value} AS {('ARRAY<BIGINT>', 'BIGINT[]')[dialect] if kind == 'array' else TYPES[kind]})"


@dataclass
class Table:
    name: str
    rows: list
    # What the planner is told of its size, which may be far off.
    estimate: int

    def query(self, dialect):
        rows = self.rows or [["NULL"] * len(COLUMNS)]
        values = ", ".join(
            "("
            + ", ".join(typed(value, kind, dialect) for value, kind in zip(row, COLUMNS.values(), strict=True))
            + ")"
            for row in rows
        )
        return f"SELECT * FROM (VALUES {values}) AS v({', '.join(COLUMNS)}) WHERE {bool(self.rows)}"


def make_table(name, random, sizes):
    pools = []
    for kind in list(COLUMNS.values())[1:]:
        values = VALUES[kind]
        pool = random.sample(values, random.randint(2, len(values)))
        pools.append(pool + ["NULL"] * random.choice([0, 1, 1, 2, len(pool) // 2]))
    rows = []
    for number in range(random.choice(sizes)):
        repeats = rows and random.random() < 0.15
        rows.append([str(number), *(random.choice(rows)[1:] if repeats else map(random.choice, pools))])
    return Table(name, rows, random.choice([0, len(rows), 1, 10**6]))


def make_tables(random):
    return [
        make_table("t1", random, [8, 12, 20]),
        make_table("t2", random, [5, 9, 14]),
        make_table("t3", random, [0, 1, 2, 4]),
    ]
