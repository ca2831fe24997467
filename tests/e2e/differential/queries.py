"""Random queries whose results SQL determines. Two generators with one seed write the same query in two dialects."""

import re
from dataclasses import dataclass, field, replace
from random import Random

from differential import forms
from differential.tables import COLUMNS, VALUES, typed

SCALARS, RISKY, AGGREGATES, POSITIONAL, RANKS = map(
    forms.parse, [forms.SCALARS, forms.RISKY, forms.AGGREGATES, forms.POSITIONAL, forms.RANKS]
)
# The kinds that can be ordered, the common ones more often.
ORDERED = ["int"] * 6 + ["text"] * 3 + ["dec", "dbl", "bool", "date", "ts", "big", "wild"]
LITERALS = {"int": "{}", "dec": "{}", "dbl": "{}", "bool": "{}", "date": "DATE {}", "ts": "TIMESTAMP {}"}


@dataclass
class Scope:
    """What an expression may use. Columns are pairs of a text and a kind."""

    columns: list
    outer: list = field(default_factory=list)
    # How many levels of subqueries it may have.
    nesting: int = 0

    def plain(self):
        return Scope(self.columns)


@dataclass
class Query:
    text: str
    kinds: list
    is_ordered: bool = False


class Generator:
    def __init__(self, seed, dialect):
        self.random = Random(seed)
        self.pick = self.random.choice
        self.dialect = dialect
        self.names = 0
        self.tables = [(name, list(COLUMNS.items())) for name in ("t1", "t1", "t1", "t2", "t2", "t2", "t3")]

    def chance(self, probability):
        return self.random.random() < probability

    def some(self, least, most, make):
        return [make() for _ in range(self.random.randint(least, most))]

    def name(self, prefix):
        self.names += 1
        return f"{prefix}{self.names}"

    def kind_in(self, scope):
        """Mostly one of which there is a column."""
        present = {kind for _, kind in scope.columns}
        return self.pick([kind for kind in ORDERED if kind in present] * 5 + ["int", "text", "bool"])

    # Expressions

    def literal(self, kind):
        if self.chance(0.08):
            return typed("NULL", kind, self.dialect)
        value = self.pick(VALUES[kind])
        return LITERALS[kind].format(value) if kind in LITERALS else typed(value, kind, self.dialect)

    def leaf(self, kind, scope):
        columns = scope.outer if scope.outer and self.chance(0.2) else scope.columns
        suitable = [text for text, its_kind in columns if its_kind == kind]
        return self.pick(suitable) if suitable and self.chance(0.85) else self.literal(kind)

    def expand(self, table, kind, scope, depth):
        """A form of `table` with its arguments, or None if it has none of this kind."""
        generic = table["T"] if kind in ORDERED else []
        options = table[kind] if table[kind] and (not generic or self.chance(0.8)) else generic
        if not options:
            return None
        form = self.pick(options)
        same = kind if form.result == "T" else self.kind_in(scope)

        def argument(name):
            if name in forms.CHOICES:
                return self.pick(forms.CHOICES[name])
            wanted = same if name == "T" else self.pick(["int", "dec", "dbl"]) if name == "num" else name
            return self.expression(wanted, scope, depth)

        return form.texts[self.dialect].format(*map(argument, form.arguments))

    def expression(self, kind, scope, depth):
        if scope.nesting > 0 and kind in ORDERED and self.chance(0.25 if kind == "bool" else 0.06):
            return self.subquery(kind, scope)
        if kind != "approx" and (depth <= 0 or self.chance(0.05 if kind == "bool" else 0.35)):
            return self.leaf(kind, scope)
        # Some of DuckDB's texts repeat an argument, which subqueries would make slow.
        inner = scope if kind == "bool" or self.chance(0.3) else replace(scope, nesting=0)
        return self.expand(SCALARS, kind, inner, depth - 1) or self.leaf(kind, scope)

    def link(self, left, right):
        """A comparison of two columns, as in a join."""
        kind = self.kind_in(Scope([column for column in left if column[1] in {its for _, its in right}]))
        sides = [self.expression(kind, Scope(side), int(self.chance(0.15))) for side in (left, right)]
        self.random.shuffle(sides)
        return f"({sides[0]} {self.pick(['='] * 7 + ['<', '>=', '<>', 'IS NOT DISTINCT FROM'])} {sides[1]})"

    def subquery(self, kind, scope):
        # An expression that is grouped by is no column that a subquery could use.
        outer = [column for column in scope.columns + scope.outer if re.fullmatch(r"\w+\.\w+", column[0])]
        around = Scope([], outer if self.chance(0.7) else [], scope.nesting - 1)
        if kind == "bool" and self.chance(0.4):
            return f"({self.pick(forms.CHOICES['not'])}EXISTS ({self.query(['int'], around).text}))"
        if kind == "bool" and self.chance(0.9):
            compared = self.kind_in(scope)
            test = self.pick(["IN", "IN", "NOT IN", f"{self.pick(forms.CHOICES['cmp'])} {self.pick(['ANY', 'ALL'])}"])
            return f"({self.expression(compared, scope.plain(), 1)} {test} ({self.query([compared], around).text}))"
        if self.chance(0.3):
            return f"({self.select([kind], around)} ORDER BY 1{self.direction()} LIMIT 1)"
        source, inner = self.filtered_source(around)
        return f"(SELECT {self.first_aggregate(kind, inner)} {source})"

    def first_aggregate(self, kind, scope):
        """The aggregates of a SELECT can have only one ORDER BY among them."""
        if kind == "array" or (kind == "text" and self.chance(0.4)):
            value = self.expression("int" if kind == "array" else kind, scope.plain(), 0)
            start = f"ARRAY_AGG({value}" if kind == "array" else f"STRING_AGG({value}, '-'"
            return f"{start} ORDER BY COALESCE({value}, NULL){self.direction()})"
        return self.aggregate(kind, scope)

    def aggregate(self, kind, scope, over=""):
        text = self.expand(AGGREGATES, kind, scope.plain(), 1)
        only = f" FILTER (WHERE {self.expression('bool', scope.plain(), 1)})" if self.chance(0.2) else ""
        return text.replace("@", only + over) if text else self.literal(kind)

    def direction(self):
        return self.pick(["", "", " DESC"]) + self.pick(["", "", " NULLS FIRST", " NULLS LAST"])

    def frame(self, unit, offset):
        def bound(place):
            return f"{offset(abs(place))} {'PRECEDING' if place < 0 else 'FOLLOWING'}" if place else "CURRENT ROW"

        start, end = sorted(self.pick([-3, -2, -1, 0, 0, 1, 2] if offset else [0]) for _ in range(2))
        first = "UNBOUNDED PRECEDING" if self.chance(0.3) else bound(start)
        return f" {unit} BETWEEN {first} AND {'UNBOUNDED FOLLOWING' if self.chance(0.2) else bound(end)}"

    def analytic(self, kind, columns, may_need_positions):
        """Of rows that are equal in all of `columns`, any may come first. So only one call in a SELECT may ask."""
        scope = Scope(columns)
        keys = self.random.sample(columns, len(columns))
        partition = f"PARTITION BY {self.pick(columns)[0]} " if self.chance(0.6) else ""
        order = [text + self.direction() for text, _ in keys]
        if may_need_positions and self.chance(0.6):
            over = f" OVER ({partition}ORDER BY {', '.join(order)}{{}})"
            text = self.expand(POSITIONAL, kind, scope, 0) if self.chance(0.6) else None
            if text is None:
                return self.aggregate(kind, scope, over.format(self.frame("ROWS", str)))
            return text.replace("@", over.format(self.frame("ROWS", str) if "_VALUE(" in text else ""))
        if RANKS[kind] and self.chance(0.3):
            return self.expand(RANKS, kind, scope, 0).replace("@", f" OVER ({partition}ORDER BY {order[0]})")
        offset = {"int": str, "dec": str, "dbl": str, "ts": "INTERVAL '{}' DAY".format}.get(keys[0][1])
        ending = self.pick(["", f"ORDER BY {order[0]}", f"ORDER BY {order[0]}{self.frame('RANGE', offset)}"])
        return self.aggregate(kind, scope, f" OVER ({partition}{ending})")

    # Relations

    def relation(self, around):
        alias = self.name("r")
        if around.nesting > 0 and self.chance(0.25):
            query = self.query(self.output_kinds(), replace(around, nesting=around.nesting - 1))
            text, columns = f"({query.text}) AS {alias}", numbered(query.kinds)
        elif self.chance(0.04):
            columns = numbered(self.output_kinds())
            rows = self.some(1, 4, lambda: "(" + ", ".join(self.literal(kind) for _, kind in columns) + ")")
            text = f"(VALUES {', '.join(rows)}) AS {alias}({', '.join(name for name, _ in columns)})"
        else:
            table, columns = self.pick(self.tables)
            text = f"{table} AS {alias}"
        return text, [(f"{alias}.{name}", kind) for name, kind in columns]

    def join(self, left, nesting):
        """What follows the columns `left` in FROM, and the columns that it adds."""
        alias = self.name("r")
        if self.chance(0.12):
            items = self.expression("array", Scope(left), 1)
            if self.chance(0.5):
                return f" CROSS JOIN UNNEST({items}) AS {alias}(x)", [(f"{alias}.x", "int")]
            text = f"UNNEST({items}) WITH ORDINALITY AS {alias}(x, y)"
            text = self.pick([f" CROSS JOIN {text}", f" LEFT JOIN {text} ON TRUE"])
            return text, [(f"{alias}.x", "int"), (f"{alias}.y", "int")]
        if nesting > 0 and self.chance(0.1):
            query = self.query(self.output_kinds(), Scope([], left, nesting - 1))
            text = f"LATERAL ({query.text}) AS {alias}"
            text = self.pick([f" CROSS JOIN {text}", f" LEFT JOIN {text} ON TRUE"])
            return text, [(f"{alias}.{name}", kind) for name, kind in numbered(query.kinds)]
        text, right = self.relation(Scope([], [], nesting))
        kind = self.pick(["", "", "", "LEFT ", "LEFT ", "RIGHT ", "FULL ", "CROSS "])
        if kind == "CROSS ":
            return f" CROSS JOIN {text}", right
        names = [
            name
            for name in ("i", "k", "s", "c0")
            if all(sum(c.endswith(f".{name}") for c, _ in side) == 1 for side in (left, right))
        ]
        if names and self.chance(0.12):
            name = self.pick(names)
            return f" {kind}JOIN {text} USING ({name})", right
        terms = [self.link(left, right) for _ in range(self.pick([0, 1, 1, 1, 1, 1, 2]))]
        if not terms or self.chance(0.3):
            terms.append(
                self.expression("bool", Scope(self.pick([left, right, left + right]), [], 0 if kind else nesting), 1)
            )
        return f" {kind}JOIN {text} ON {self.pick([' AND '] * 6 + [' OR ']).join(terms)}", right

    def filtered_source(self, around):
        joins = self.pick([0, 0, 0, 1] if around.outer or around.nesting == 0 else [0, 0, 0, 0, 1, 1, 1, 2, 3])
        text, columns = self.relation(around if joins == 0 else replace(around, outer=[]))
        for _ in range(joins):
            more, added = self.join(columns, around.nesting)
            text, columns = text + more, columns + added
        scope = replace(around, columns=columns)
        # Most single conditions keep few rows.
        terms = (
            [f"({' OR '.join(self.some(1, 3, lambda: self.expression('bool', scope, 2)))})"] if self.chance(0.4) else []
        )
        if around.outer and self.chance(0.85):
            terms.append(self.link(columns, around.outer))
        if joins > 0 and self.chance(0.15):
            terms.append(self.link(columns, columns))
        return f"FROM {text}" + (" WHERE " + " AND ".join(terms) if terms else ""), scope

    def output_kinds(self):
        return ["int", *self.some(0, 3, lambda: self.pick(ORDERED))]

    def grouped(self, kinds, scope):
        """The outputs, and the clauses after WHERE."""
        keys = []
        for kind in self.some(0, 2, lambda: self.pick([self.kind_in(scope), *(k for k in kinds if k in ORDERED)])):
            key = self.expression(kind, scope.plain(), int(self.chance(0.25)))
            if re.search(r"r\d+\.", key):
                keys.append((key, kind))
        totals = [(self.first_aggregate(kinds[0], scope), kinds[0])]
        totals += [(self.aggregate(kind, scope), kind) for kind in [*kinds[1:], "int"]]
        after = Scope(keys + totals, scope.outer, scope.nesting)
        outputs = [
            text if kind == "approx" else self.expression(kind, after, self.pick([0, 0, 1])) for text, kind in totals
        ]
        if not keys:
            outputs[0] = totals[0][0]
        clauses = " GROUP BY " + ", ".join(text for text, _ in keys) if keys else ""
        if self.chance(0.2):
            clauses += f" HAVING COUNT(*) >= {self.pick([0, 1, 2])} {self.pick(['AND', 'OR'])} "
            clauses += self.expression("bool", after, 1)
        return outputs[:-1], clauses

    def select(self, kinds, around):
        source, scope = self.filtered_source(around)
        if self.chance(0.05) and all(kind in ORDERED for kind in kinds):
            outputs = [self.expression(kind, scope.plain(), 0) for kind in kinds]
            order = ", ".join(f"COALESCE({text}, NULL){self.direction()}" for text in outputs)
            rank = f"{self.pick(['ROW_NUMBER', 'ROW_NUMBER', 'RANK', 'DENSE_RANK'])}()"
            key = self.expression(self.kind_in(scope), scope.plain(), 0)
            bound = self.pick(["= 1", "<= 2", "< 4", "> 1"])
            source += f" QUALIFY {rank} OVER (PARTITION BY {key} ORDER BY {order}) {bound}"
        elif self.chance(0.3):
            outputs, clauses = self.grouped(kinds, scope)
            source += clauses
        elif self.chance(0.2):
            ordered = [column for column in scope.columns if column[1] in ORDERED]
            columns = self.random.sample(ordered, min(len(ordered), 4))
            special = self.random.randrange(len(kinds))
            outputs = [
                self.analytic(kind, columns, i == special)
                if i == special or self.chance(0.25)
                else self.expression(kind, Scope(columns), 0)
                for i, kind in enumerate(kinds)
            ]
        else:
            outputs = [self.expression(kind, scope, self.pick([0, 0, 1, 2, 3])) for kind in kinds]
        distinct = "DISTINCT " if "approx" not in kinds and self.chance(0.12) else ""
        return f"SELECT {distinct}{', '.join(f'{text} AS c{i}' for i, text in enumerate(outputs))} {source}"

    def query(self, kinds, around):
        is_exact = all(kind in ORDERED for kind in kinds)
        text = self.select(kinds, around)
        while is_exact and self.chance(0.12):
            operator = self.pick(["UNION", "EXCEPT", "INTERSECT" if len(kinds) <= 2 else "UNION"]) + self.pick(
                ["", " ALL"]
            )
            text += f" {operator} {self.select(kinds, replace(around, nesting=0))}"
        if not is_exact or self.chance(0.8):
            return Query(text, kinds)
        keys = self.random.sample(range(len(kinds)), len(kinds))
        text += " ORDER BY " + ", ".join(self.pick([f"c{i}", str(i + 1)]) + self.direction() for i in keys)
        if self.chance(0.7):
            text += f" LIMIT {self.pick([0, 1, 1, 2, 2, 3, 5, 10])}" + self.pick(["", "", " OFFSET 1", " OFFSET 4"])
        return Query(text, kinds, is_ordered=True)

    def statement(self):
        if self.chance(0.15):
            return self.about_functions()
        definitions = []
        while self.chance(0.12):
            name, query = self.name("w"), self.query(self.output_kinds(), Scope([], [], 1))
            definitions.append(f"{name} AS ({query.text})")
            self.tables += [(name, numbered(query.kinds))] * 6
        kinds = self.some(1, 4, lambda: self.pick([*ORDERED, "approx", "array"]))
        query = self.query(kinds, Scope([], [], self.pick([0, 1, 1, 1, 2])))
        return replace(query, text=f"WITH {', '.join(definitions)} {query.text}") if definitions else query

    def about_functions(self):
        scope = Scope(list(COLUMNS.items()))
        if self.chance(0.12):
            kind = self.pick(["big", "big", "dec"])
            return Query(
                f"SELECT {self.expand(RISKY, kind, scope, 0)} FROM t1 WHERE id = {self.pick(range(8))}", [kind]
            )
        kinds = self.some(6, 6, lambda: self.pick([*ORDERED, "bool", "bool", "text", "text", "ts", "approx", "array"]))
        outputs = [self.expand(SCALARS, kind, scope, self.pick([0, 0, 1, 2])) for kind in kinds]
        return Query(f"SELECT id, {', '.join(outputs)} FROM t1", ["int", *kinds])


def numbered(kinds):
    return [(f"c{i}", kind) for i, kind in enumerate(kinds)]
