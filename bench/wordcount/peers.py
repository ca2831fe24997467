"""peers.py PEER METHOD FILE: word count in another engine, written to ./counts. Start-up is left out of its time.

The method `regex` is the plain one: find the words of each line, count them. The method `two-pass` is the fastest that
we found: cut lines with the engine's quickest splitter, count the pieces, and find words only in the distinct pieces.
"""

import sys
from collections.abc import Callable
from pathlib import Path

from bench.harness import CORES, time_job

Job = Callable[[], object]
WORD = r"\p{L}+"
OUTPUT = "counts"


def duckdb_job(file: str, two_pass: bool) -> Job:
    import duckdb

    lines = """read_csv($file, columns = {'line': 'VARCHAR'}, header = false, delim = '\x01', quote = '', escape = '',
                        auto_detect = false)"""
    if two_pass:
        counts = f"""SELECT word, sum(n) AS n FROM (
                       SELECT unnest(regexp_extract_all(piece, $word)) AS word, n FROM (
                         SELECT piece, count(*) AS n FROM (SELECT unnest(string_split(line, ' ')) AS piece FROM {lines})
                         GROUP BY piece))
                     GROUP BY word"""
    else:
        counts = f"""SELECT word, count(*) AS n
                     FROM (SELECT unnest(regexp_extract_all(line, $word)) AS word FROM {lines}) GROUP BY word"""
    query = f"COPY (SELECT word || ': ' || n FROM ({counts})) TO '{OUTPUT}' (FORMAT csv, HEADER false, QUOTE '')"
    database = duckdb.connect(config={"threads": CORES, "preserve_insertion_order": False})
    return lambda: database.execute(query, {"file": file, "word": WORD})


def clickhouse_job(file: str, two_pass: bool) -> Job:
    import chdb.session

    lines = "file({file:String}, LineAsString)"
    word = f"$${WORD}$$"
    if two_pass:
        counts = f"""SELECT arrayJoin(extractAll(piece, {word})) AS word, sum(pieces) AS n
                     FROM (SELECT arrayJoin(tokens(line)) AS piece, count() AS pieces FROM {lines} GROUP BY piece)
                     GROUP BY word"""
    else:
        counts = f"SELECT arrayJoin(extractAll(line, {word})) AS word, count() AS n FROM {lines} GROUP BY word"
    query = f"SELECT concat(word, ': ', toString(n)) FROM ({counts})"
    session = chdb.session.Session()
    session.query(f"SET max_threads = {CORES}")
    return lambda: Path(OUTPUT).write_bytes(session.query(query, "TSVRaw", params={"file": file}).bytes())


def polars_job(file: str, two_pass: bool) -> Job:
    import polars as pl

    lines = pl.scan_lines(file, name="text")
    words = pl.col("text").str.extract_all(WORD)
    if two_pass:
        pieces = lines.select(pl.col("text").str.split(" ")).explode("text").group_by("text").agg(n=pl.len())
        counts = pieces.with_columns(words).explode("text").group_by("text").agg(pl.col("n").sum())
    else:
        counts = lines.select(words).explode("text").group_by("text").agg(n=pl.len())
    result = counts.drop_nulls().select(pl.format("{}: {}", "text", "n"))
    return lambda: result.sink_csv(OUTPUT, include_header=False, quote_style="never", maintain_order=False)


PEERS = {"ClickHouse": clickhouse_job, "DuckDB": duckdb_job, "Polars": polars_job}
METHODS = ("regex", "two-pass")

if __name__ == "__main__":
    peer, method, file = sys.argv[1:]
    time_job(PEERS[peer](file, method == "two-pass"))
