"""peer.py JOB FORMAT FILE: the jobs of requests.cpp in DuckDB, written to ./out. Start-up is left out of its time."""

import sys

import duckdb

from bench.harness import CORES, time_job

COLUMNS = """{time: 'TIMESTAMP', client: 'VARCHAR', method: 'VARCHAR', path: 'VARCHAR', status: 'INTEGER',
              bytes: 'BIGINT', seconds: 'DOUBLE', agent: 'VARCHAR'}"""
SOURCES = {
    "csv": f"read_csv($file, columns = {COLUMNS}, header = true, auto_detect = false)",
    "jsonl": f"read_ndjson($file, columns = {COLUMNS})",
}


def query(job: str, form: str) -> str:
    if job == "total":
        return f"COPY (SELECT path, sum(bytes) FROM {SOURCES[form]} GROUP BY path) TO 'out' (FORMAT csv, HEADER false)"
    output = "csv" if form == "csv" else "json"
    return f"COPY (FROM {SOURCES[form]}) TO 'out' (FORMAT {output}, TIMESTAMPFORMAT '%Y-%m-%dT%H:%M:%SZ')"


if __name__ == "__main__":
    database = duckdb.connect(config={"threads": CORES})
    time_job(lambda: database.execute(query(*sys.argv[1:3]), {"file": sys.argv[3]}))
