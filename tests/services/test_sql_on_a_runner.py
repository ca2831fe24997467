"""Append-only SQL gives the embedded engine's rows on Prism, over more data than the model suite has."""

import json
import re
from pathlib import Path

import pytest
from programs import BIN, ROOT, output_of
from runner_fixtures import job_server

NEXMARK = ROOT / "examples/nexmark/queries"
QUERIES = {name: (NEXMARK / f"{name}.sql").read_text() for name in ("q3", "q5", "q7", "q8", "q11", "q20")} | {
    # Each key has a timer for every row.
    "over": """SELECT auction, price, SUM(price) OVER (PARTITION BY MOD(auction, 3) ORDER BY dateTime
               RANGE BETWEEN INTERVAL '1' SECOND PRECEDING AND CURRENT ROW) AS total FROM bid""",
}


def rows(query, name, follow, prefix=(), flags=()):
    properties = json.dumps({"events": 20_000, "events_per_second": 1000, "follow": follow})
    schema = re.sub(
        r"TYPE nexmark .*;", f"TYPE nexmark TBLPROPERTIES '{properties}';", (NEXMARK / "schema.sql").read_text()
    )
    output_of(*prefix, BIN / "millrace", "sql", *flags, input=f"{schema} INSERT INTO '{name}.jsonl'\n{query}")
    return [line for file in sorted(Path().glob(f"{name}*")) for line in file.read_text().splitlines()]


@pytest.mark.parametrize("follow", [False, True], ids=["finite", "endless"])
@pytest.mark.parametrize("name", QUERIES)
def test_same_rows(name, follow):
    prism = job_server("prism")
    expected = rows(QUERIES[name], "embedded", follow)
    assert expected
    assert sorted(rows(QUERIES[name], "remote", follow, prism.prefix, prism.flags)) == sorted(expected)


def test_a_sorted_result_is_written_in_order():
    prism = job_server("prism")
    query = "SELECT price, bidder, auction FROM bid ORDER BY 1 DESC, 2, 3"
    assert rows(query, "remote", False, prism.prefix, prism.flags) == rows(query, "embedded", False)
