"""peers.py PEER ROW FILE...: a row of the benchmark in another engine. Start-up is left out of its time.

Each infers the schema of CSV and JSON. None knows access logs, so they cut those at spaces, and read a time only once
for each group, which is the fastest way that we found.
"""

import sys
from collections.abc import Callable
from pathlib import Path

from bench.harness import CORES, time_job
from bench.sql.queries import QUERIES

Job = Callable[[], object]
ISO = "%Y-%m-%dT%H:%M:%SZ"
LOG_MINUTE = "%d/%b/%Y:%H:%M"


def duckdb_by_minute(row: str) -> str:
    if row != "log":
        return """SELECT date_trunc('minute', ts) AS "minute", path, count(*) AS hits, sum(bytes) AS total
                  FROM {0} GROUP BY ALL"""
    names = ["host", "ident", "user", "time", "zone", "request", "status", "bytes", "referer", "agent"]
    columns = ", ".join(f"'{name}': '{'BIGINT' if name == 'bytes' else 'VARCHAR'}'" for name in names)
    return f"""SELECT strptime(m, '{LOG_MINUTE}') AS "minute", path, hits, total FROM (
                 SELECT time[2:18] AS m, split_part(request, ' ', 2) AS path, count(*) AS hits, sum(bytes) AS total
                 FROM read_csv({{0}}, delim = ' ', header = false, auto_detect = false, columns = {{{{{columns}}}}})
                 GROUP BY ALL)"""


def duckdb_job(row: str, files: list[str]) -> Job:
    import duckdb

    query = QUERIES.get(row)
    sources = [f"'{file}'" for file in files]
    if row != "log" and (not query or query.is_insert):
        # As a TIMESTAMP WITH TIME ZONE, which it would infer, a time is several times slower to cut and to write.
        sources = [f"read_csv({s}, types = {{'ts': 'TIMESTAMP'}})" if s.endswith(".csv'") else s for s in sources]
    text = (query.text if query else duckdb_by_minute(row)).format(*sources)
    output = query.output if query else "out.csv"
    ordered = bool(query and query.is_ordered)
    database = duckdb.connect(config={"threads": CORES, "preserve_insertion_order": ordered})
    form = "csv" if output.endswith(".csv") else "json"
    return lambda: database.execute(f"COPY ({text}) TO '{output}' (FORMAT {form}, TIMESTAMPFORMAT '{ISO}')")


def clickhouse_job(row: str, files: list[str]) -> Job:
    import chdb.session

    if row == "log":
        minute = "parseDateTime(m, '%d/%b/%Y:%H:%i', 'UTC')"
        groups = """SELECT substring(words[4], 2, 17) AS m, words[7] AS path, count() AS hits,
                           sum(toInt64(words[10])) AS total
                    FROM (SELECT splitByChar(' ', line, 10) AS words FROM file({file:String}, LineAsString))
                    GROUP BY m, path"""
    else:
        minute = "m"
        groups = f"""SELECT toStartOfMinute(ts) AS m, path, count() AS hits, sum(bytes) AS total
                     FROM file({{file:String}}, {"CSVWithNames" if row == "csv" else "JSONEachRow"}) GROUP BY m, path"""
    query = f"SELECT formatDateTime({minute}, '%FT%TZ', 'UTC') AS minute, path, hits, total FROM ({groups})"
    session = chdb.session.Session()
    session.query(
        f"""SET max_threads = {CORES}, date_time_input_format = 'best_effort',
                format_custom_field_delimiter = ',', format_custom_escaping_rule = 'Raw'"""
    )
    return lambda: Path("out.csv").write_bytes(
        session.query(query, "CustomSeparatedWithNames", params={"file": files[0]}).bytes()
    )


def polars_job(row: str, files: list[str]) -> Job:
    import polars as pl

    def job() -> None:
        if row == "log":
            words = pl.scan_csv(files[0], separator=" ", has_header=False)
            path = pl.nth(5).str.split_exact(" ", 1).struct.field("field_1")
            rows = words.select(minute=pl.nth(3).str.slice(1, 17), path=path, bytes=pl.nth(7))
        else:
            scan = pl.scan_csv(files[0]) if row == "csv" else pl.scan_ndjson(files[0])
            rows = scan.select("path", "bytes", minute=pl.col("ts").str.slice(0, 16))
        groups = rows.group_by("minute", "path").agg(hits=pl.len(), total=pl.col("bytes").sum())
        minute = pl.col("minute").str.to_datetime(LOG_MINUTE if row == "log" else "%Y-%m-%dT%H:%M")
        groups.with_columns(minute).sink_csv("out.csv", datetime_format=ISO, maintain_order=False)

    return job


PEERS = {"DuckDB": duckdb_job, "ClickHouse": clickhouse_job, "Polars": polars_job}

if __name__ == "__main__":
    time_job(PEERS[sys.argv[1]](sys.argv[2], sys.argv[3:]))
