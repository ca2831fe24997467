"""Generated queries that nest correlated subqueries and outer joins give DuckDB's answers."""

import json
import os
import random
import re
from collections import Counter

import duckdb
import pytest
from programs import BIN, output_of

SEEDS = 2000 if os.environ.get("MILLRACE_LONG") else 12
QUERIES_PER_SEED = 10
COMPARISONS = ["=", "=", "=", "<>", "<", ">="]
AGGREGATES = ["COUNT(*)", "COUNT({})", "SUM({})", "MIN({})", "MAX({})", "COUNT(DISTINCT {})"]


class Maker:
    """Every table and subquery has the columns a and b. `outer` lists the names of the tables that are in scope."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.names = 0

    def pick(self, choices):
        return self.random.choice(choices)

    def name(self):
        self.names += 1
        return f"n{self.names}"

    def view(self, name):
        values = ["0", "1", "1", "2", "2", "3", "NULL"]
        rows = ", ".join(f"({self.pick(values)}, {self.pick(values)})" for _ in range(self.pick([1, 4, 7])))
        columns = "CAST(a AS BIGINT) AS a, CAST(b AS BIGINT) AS b"
        return f"CREATE VIEW {name} AS SELECT {columns} FROM (VALUES {rows}) AS t(a, b);"

    def column(self, tables):
        return f"{self.pick(tables)}.{self.pick('ab')}"

    def value(self, own, outer, depth):
        forms = ["{own}", "{own}", "{own} + {any}", "COALESCE({own}, 1)", *["{scalar}"] * min(depth, 1)]
        return self.fill(self.pick(forms), own, outer, depth)

    def condition(self, own, outer, depth):
        forms = ["{own} {compare} {outer}"] * 4 + ["{own} {compare} 1", "{any} IS NULL", "{outer} > 0"]
        forms += ["{own} IS NOT DISTINCT FROM {outer}", "{own} + 1 = {outer}"]
        forms += ["{condition} AND {condition}", "({condition} OR {own} {compare} {any})"]
        if depth > 0:
            forms += ["{not} EXISTS ({query})", "{any} {not} IN ({list})", "{own} {compare} {scalar}"] * 2
            forms += ["{own} < ANY ({list})", "{own} >= ALL ({list})"]
        return self.fill(self.pick(forms), own, outer, depth)

    def query(self, outer, depth):
        own = [self.name()]
        source = f"{self.table(outer, depth)} AS {own[0]}"
        if self.pick([True, False, False]):
            name = self.name()
            if depth > 0 and self.pick([True, False]):
                source += f" {self.pick(['', 'LEFT'])} JOIN LATERAL ({self.query(outer + own, depth - 1)})"
                source += f" AS {name} ON TRUE"
            else:
                kind = self.pick(["", "LEFT", "RIGHT", "FULL"])
                source += f" {kind} JOIN {self.table(outer, depth)} AS {name} ON {self.condition([name], own, 0)}"
            own.append(name)
        plain = "SELECT {value} AS a, {value} AS b {from}"
        forms = [plain] * 3 + [
            "SELECT DISTINCT {own} AS a, {own} AS b {from}",
            "SELECT {aggregate} AS a, {aggregate} AS b {from}",
            "SELECT {aggregate} AS a, {aggregate} AS b {from} HAVING COUNT(*) {compare} 1",
            f"SELECT {own[0]}.a AS a, {{aggregate}} AS b {{from}} GROUP BY {own[0]}.a",
            "SELECT {own} AS a, {own} AS b {from} ORDER BY 1 NULLS LAST, 2 DESC NULLS LAST LIMIT 2 {offset}",
            "SELECT {own} AS a, SUM({own}) OVER (PARTITION BY {own}) AS b {from}",
            "SELECT {own} AS a, {own} AS b {from} {set} SELECT * FROM ({sibling}) AS other",
        ]
        rest = f"FROM {source}" + self.pick(["", *[" WHERE {condition}"] * 4])
        return self.fill(self.pick(forms).replace("{from}", rest), own, outer, depth)

    def table(self, outer, depth):
        return (
            f"({self.query(outer, depth - 1)})" if depth > 0 and self.pick([True, False, False]) else self.pick("xyz")
        )

    def scalar(self, outer, depth):
        name = self.name()
        rest = f"FROM {self.table(outer, depth)} AS {name} WHERE {{condition}}"
        forms = ["SELECT {aggregate} {rest}", "SELECT 2 * {aggregate} + {outer} {rest}"]
        forms += ["SELECT {aggregate} {rest} HAVING COUNT(*) < 2", "SELECT {own} {rest} ORDER BY 1 NULLS LAST LIMIT 1"]
        return self.fill(f"({self.pick(forms).replace('{rest}', rest)})", [name], outer, depth)

    def fill(self, form, own, outer, depth):
        pieces = {
            "own": lambda: self.column(own),
            "outer": lambda: self.column(outer or own),
            "any": lambda: self.column(own + outer),
            "compare": lambda: self.pick(COMPARISONS),
            "not": lambda: self.pick(["", "NOT"]),
            "offset": lambda: self.pick(["", "OFFSET 1"]),
            "set": lambda: self.pick(["UNION", "UNION ALL", "INTERSECT", "EXCEPT"]),
            "aggregate": lambda: self.pick(AGGREGATES).format(self.column(own)),
            "value": lambda: self.value(own, outer, depth),
            "condition": lambda: self.condition(own, outer, depth),
            "scalar": lambda: self.scalar(own + outer, depth - 1),
            "query": lambda: self.query(own + outer, depth - 1),
            "list": lambda: f"SELECT item.a FROM ({self.query(own + outer, depth - 1)}) AS item",
            "sibling": lambda: self.query(outer, max(depth - 1, 0)),
        }
        return re.sub(r"\{(\w+)\}", lambda found: pieces[found[1]](), form)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_subqueries_give_the_answer_of_duckdb(seed):
    maker = Maker(seed)
    views = "".join(maker.view(name) for name in "xyz")
    compared = 0
    with duckdb.connect(config={"threads": 1}) as duck:
        duck.execute(views)
        while compared < QUERIES_PER_SEED:
            query = maker.query([], maker.pick([1, 1, 2, 2, 3]))
            try:
                expected = duck.execute(query).fetchall()
            except duckdb.NotImplementedException:
                continue
            output = output_of(BIN / "millrace", "sql", "--format=jsonl", views + query)
            rows = [(row.get("a"), row.get("b")) for row in map(json.loads, output.splitlines())]
            assert Counter(rows) == Counter(expected), views + query
            compared += 1
