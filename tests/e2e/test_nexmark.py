"""The Nexmark queries over endless events, against DuckDB over the same events."""

import os
import re
from collections import Counter

import duckdb
import pytest
from programs import BIN, output_of

from bench.nexmark.queries import DETERMINED, normal, only, schema, summed, text_of, write_side_input

LONG = os.environ.get("MILLRACE_LONG") == "1"
# Over a minute of event time either way, so that windows close on the way.
EVENTS, RATE = (1_000_000, 10_000) if LONG else (40_000, 500)
SCHEMA = schema(EVENTS, RATE)

TIMES = {"person": ["dateTime"], "auction": ["dateTime", "expires"], "bid": ["dateTime"]}
DIALECT = """
SET TimeZone = 'UTC';
SET integer_division = true;
CREATE MACRO date_format(t, pattern) AS
  CASE pattern WHEN 'yyyy-MM-dd' THEN strftime(t, '%Y-%m-%d') WHEN 'HH:mm' THEN strftime(t, '%H:%M') END;
CREATE MACRO split_index(text, separator, number) AS split_part(text, separator, number + 1);
CREATE MACRO java_extract(text, pattern, number) AS
  CASE WHEN regexp_matches(text, pattern) THEN regexp_extract(text, pattern, number) END;
"""
REWRITES = {
    r"TABLE\(TUMBLE\(TABLE (\w+), .*SECOND\)\)": r"""(
        SELECT *, time_bucket(INTERVAL 10 SECOND, dateTime) AS window_start,
               window_start + INTERVAL 10 SECOND AS window_end FROM \1)""",
    r"TABLE\(HOP\(TABLE (\w+), .*SECOND\)\)": r"""(
        SELECT *, time_bucket(INTERVAL 2 SECOND, dateTime) - to_seconds(2 * back) AS window_start,
               window_start + INTERVAL 10 SECOND AS window_end FROM \1, range(5) AS steps(back))""",
    r", PROCTIME\(\) AS p_time| FOR SYSTEM_TIME AS OF B.p_time": "",
    "REGEXP_EXTRACT": "java_extract",
}
SESSIONS = """
SELECT bidder, count(*), min(dateTime), max(dateTime) + INTERVAL 10 SECOND
FROM (
  SELECT *, count(*) FILTER (dateTime - before >= INTERVAL 10 SECOND) OVER (PARTITION BY bidder ORDER BY dateTime) AS n
  FROM (SELECT *, lag(dateTime) OVER (PARTITION BY bidder ORDER BY dateTime) AS before FROM bid))
GROUP BY bidder, n
"""
# Where rows tie, the columns that are not determined must be those of some bid.
OF_A_BID = {
    9: ("auction, bidder, price, dateTime, extra", range(10, 15)),
    18: ("*", range(7)),
    19: ("*", range(7)),
}


class Events:
    def __init__(self, folder):
        self.folder = folder
        write_side_input(folder)
        self.database = duckdb.connect()
        self.database.execute(DIALECT)
        self.database.execute("CREATE TABLE side_input AS SELECT i AS key, i::VARCHAR AS value FROM range(10000) t(i)")
        for view in TIMES:
            path = folder / f"{view}.json"
            path.write_text(self.sql(f"SELECT * FROM {view}", "--format=jsonl"))
            times = ", ".join(f"{name}::TIMESTAMP AS {name}" for name in TIMES[view])
            self.database.execute(f"CREATE TABLE {view} AS SELECT * REPLACE ({times}) FROM read_json('{path}')")

    def sql(self, query, *options):
        return output_of(BIN / "millrace", "sql", "--reset", *options, f"{SCHEMA}\n{query}", cwd=self.folder)

    def ask(self, query):
        for pattern, replacement in REWRITES.items():
            query = re.sub(pattern, replacement, query)
        rows = Counter(tuple(map(normal, row)) for row in self.database.execute(query).fetchall())
        assert rows
        return rows

    def expected(self, query):
        return self.ask(SESSIONS if query == 11 else text_of(query))


@pytest.fixture(scope="module")
def events(tmp_path_factory):
    return Events(tmp_path_factory.mktemp("nexmark"))


@pytest.mark.parametrize("query", [number for number in range(23) if number != 12])
def test_sql_query_equals_duckdbs(events, query):
    changelog = events.sql(text_of(query), "--format=csv", "--experiments=batch_size=200")
    assert changelog.startswith("op,") == (query in (4, 6, 9, 15, 16, 17, 18, 19))
    got = summed(changelog)
    expected = events.expected(query)
    if query in DETERMINED:
        selected, columns = OF_A_BID[query]
        assert set(only(got, columns)) <= set(events.ask(f"SELECT {selected} FROM bid"))
        got, expected = only(got, DETERMINED[query]), only(expected, DETERMINED[query])
    assert got == expected


def test_windows_by_the_clock_count_each_bid_once(events):
    totals = Counter()
    for bidder, count, start, end in summed(events.sql(text_of(12), "--format=csv")).elements():
        assert (end - start).total_seconds() == 10
        totals[bidder] += count
    assert Counter(totals.items()) == events.ask("SELECT bidder, count(*) FROM bid GROUP BY bidder")


@pytest.mark.parametrize(
    ("query", "selected"),
    [
        (1, "auction, bidder, price * 1000, dateTime, extra"),
        (2, "*"),
        (3, "*"),
        (5, "*"),
        (7, "auction, bidder, price, dateTime, extra"),
        (8, "*"),
        (11, "*"),
    ],
)
def test_cpp_query_equals_duckdbs(events, query, selected):
    options = [f"--query={query}", f"--events={EVENTS}", f"--eventsPerSecond={RATE}", "--outputFile=-"]
    reference = SESSIONS if query == 11 else text_of(query).replace(";", "")
    got = summed(output_of(BIN / "nexmark", *options, cwd=events.folder))
    assert got == events.ask(f"SELECT {selected} FROM ({reference})")
