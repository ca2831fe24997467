"""The rows of the benchmark. `{0}` and `{1}` stand for a query's inputs."""

from dataclasses import dataclass

BY_MINUTE = """SELECT TUMBLE_START(ts, INTERVAL '1' MINUTE) AS "minute", path, COUNT(*) AS hits, SUM(bytes) AS total
               FROM {0} GROUP BY TUMBLE(ts, INTERVAL '1' MINUTE), path"""
# Which is also the name of each one's row.
MINUTE_INPUTS = {"json": "requests.jsonl", "csv": "requests.csv", "log": "access.log"}


@dataclass(frozen=True)
class Query:
    """Both Millrace and DuckDB take its text."""

    title: str
    inputs: tuple[str, ...]
    text: str
    output: str = "out.csv"
    is_ordered: bool = False
    is_insert: bool = False  # We then write a file and sync it, rather than print.


QUERIES = {
    "filter": Query(
        "Filter on numbers",
        ("requests.csv",),
        "SELECT user_id, path, bytes FROM {0} WHERE status = 404 AND bytes > 50000",
    ),
    "like": Query(
        "Filter on text",
        ("requests.jsonl",),
        "SELECT user_id, path FROM {0} WHERE agent LIKE '%bot%' AND method = 'POST'",
    ),
    "group": Query(
        "GROUP BY a million keys",
        ("requests.csv",),
        "SELECT user_id, COUNT(*) AS hits, SUM(bytes) AS total FROM {0} GROUP BY user_id",
    ),
    "distinct": Query(
        "COUNT DISTINCT",
        ("requests.csv",),
        "SELECT path, COUNT(DISTINCT user_id) AS users FROM {0} GROUP BY path",
    ),
    "join": Query(
        "Join with a million users",
        ("requests.csv", "users.csv"),
        """SELECT country, COUNT(*) AS hits, SUM(bytes) AS total
           FROM {0} AS r JOIN {1} AS u ON r.user_id = u.id GROUP BY country""",
    ),
    "sort": Query(
        "Sort",
        ("requests.csv",),
        "SELECT bytes, user_id, path FROM {0} ORDER BY bytes, user_id, path",
        is_ordered=True,
    ),
    "wide": Query(
        "Three of 40 columns",
        ("wide.csv",),
        "SELECT c21, SUM(c4) AS a, MAX(c38) AS b FROM {0} GROUP BY c21",
    ),
    "nested": Query(
        "Nested fields",
        ("nested.jsonl",),
        """SELECT t."user".address.country AS country, COUNT(*) AS hits, SUM(t.request.bytes) AS total
           FROM {0} AS t GROUP BY t."user".address.country""",
    ),
    "arrays": Query(
        "Nested arrays",
        ("nested.jsonl",),
        "SELECT tag, COUNT(*) AS hits FROM {0} AS t, UNNEST(t.tags) AS u(tag) GROUP BY tag",
    ),
    "write_csv": Query(
        "JSON Lines to CSV",
        ("requests.jsonl",),
        "SELECT ts, user_id, method, path, status, bytes, seconds FROM {0}",
        is_insert=True,
    ),
    "write_json": Query(
        "CSV to JSON Lines", ("requests.csv",), "SELECT * FROM {0}", output="out.jsonl", is_insert=True
    ),
}
