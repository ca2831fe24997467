"""peers.py WAY URL TABLE: exports a table to ./out as JSON Lines. Start-up is left out of its time.

peers.py digest FOLDER: prints a number that depends on the values in a folder of such files.

DuckDB's postgres extension is not in its Python package, so DuckDB takes its rows from Apache Arrow's ADBC driver.
"""

import json
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from bench.harness import CORES, time_job

COLUMNS = """{id: 'BIGINT', customer: 'INTEGER', total: 'DECIMAL(12, 2)', weight: 'DOUBLE', paid: 'BOOLEAN',
              day: 'DATE', placed: 'TIMESTAMP', status: 'VARCHAR', note: 'VARCHAR'}"""

Job = Callable[[], object]


def polars_connectorx(url: str, query: str) -> Job:
    import connectorx  # noqa: F401
    import polars
    import pyarrow  # noqa: F401

    return lambda: polars.read_database_uri(query, url, partition_on="id", partition_num=CORES).write_ndjson("out")


def polars_adbc(url: str, query: str) -> Job:
    import polars
    from adbc_driver_postgresql import dbapi

    def job() -> None:
        with dbapi.connect(url) as server, server.cursor() as cursor, Path("out").open("wb") as file:
            cursor.execute(query)
            for batch in cursor.fetch_record_batch():
                polars.DataFrame(batch).with_columns(polars.col("total").ext.storage()).write_ndjson(file)

    return job


def duckdb_adbc(url: str, query: str) -> Job:
    import duckdb
    import pyarrow.dataset  # noqa: F401
    from adbc_driver_postgresql import dbapi

    database = duckdb.connect(config={"threads": CORES, "preserve_insertion_order": False})

    def job() -> None:
        with dbapi.connect(url) as server, server.cursor() as cursor:
            cursor.execute(query)
            database.register("batches", cursor.fetch_record_batch())
            database.execute("COPY batches TO 'out' (FORMAT json)")

    return job


def beam_python(url: str, query: str) -> Job:
    import apache_beam as beam
    import psycopg
    from apache_beam.runners.portability.fn_api_runner import FnApiRunner

    def rows_of(sql: str) -> Iterator[dict[str, Any]]:
        with psycopg.connect(url) as server, server.cursor("rows", row_factory=psycopg.rows.dict_row) as cursor:
            cursor.itersize = 10_000
            yield from cursor.execute(sql, binary=True)

    def job() -> None:
        with beam.Pipeline(runner=FnApiRunner()) as pipeline:
            rows = pipeline | beam.Create([query]) | beam.FlatMap(rows_of)
            rows | beam.Map(json.JSONEncoder(default=str).encode) | beam.io.WriteToText("out")

    return job


def digest(folder: str) -> int:
    import duckdb

    query = f"SELECT sum(hash(t)) FROM read_ndjson($files, columns = {COLUMNS}) t"
    return int(duckdb.execute(query, {"files": f"{folder}/out*"}).fetchall()[0][0] or 0)


if __name__ == "__main__":
    if sys.argv[1] == "digest":
        print(digest(sys.argv[2]))
    else:
        ways = {way.__name__: way for way in (polars_connectorx, polars_adbc, duckdb_adbc, beam_python)}
        time_job(ways[sys.argv[1]](sys.argv[2], f"SELECT * FROM {sys.argv[3]}"))
