"""Each kind of windowed query, and the check that an endless input gives the rows that a finite file does.

An input is anything with a `table_type`, a `location` and an `add(lines)` that appends JSON records to it.
"""

import json
import random
import subprocess
from datetime import datetime, timedelta

from programs import BIN, output_of, wait_until

SQL = (BIN / "millrace", "sql")
START = datetime(2024, 1, 1)
TEN = "INTERVAL '10' SECOND"


def windows(function, sizes=TEN):
    return f"TABLE({function}(TABLE events, DESCRIPTOR(ts), {sizes}))"


QUERIES = {
    "tumble": f"SELECT TUMBLE_START(ts, {TEN}) AS w, k, SUM(v) AS s FROM events GROUP BY TUMBLE(ts, {TEN}), k",
    "hop": f"""SELECT window_start, COUNT(DISTINCT k) AS n, MAX(v) AS top
        FROM {windows("HOP", "INTERVAL '5' SECOND, INTERVAL '15' SECOND")} GROUP BY window_start, window_end""",
    "session": """SELECT k, SESSION_START(ts, INTERVAL '2' SECOND) AS w, COUNT(*) AS n
        FROM events GROUP BY k, SESSION(ts, INTERVAL '2' SECOND)""",
    "window join": f"""SELECT a.id AS a, b.id AS b FROM {windows("TUMBLE")} a JOIN {windows("TUMBLE")} b
        ON a.v = b.v AND a.window_start = b.window_start AND a.window_end = b.window_end AND a.id < b.id""",
    "interval join": """SELECT a.id AS a, b.id AS b FROM events a LEFT JOIN events b
        ON a.v = b.v AND b.ts BETWEEN a.ts + INTERVAL '1' SECOND AND a.ts + INTERVAL '6' SECOND""",
    "lookup join": "SELECT id, name FROM events JOIN (VALUES (1, 'one'), (2, 'two')) AS names(n, name) ON k = n",
    "window top-n": f"""SELECT id, place FROM (SELECT *, ROW_NUMBER() OVER (
        PARTITION BY window_start, window_end ORDER BY v DESC, id) AS place
        FROM {windows("TUMBLE")}) WHERE place <= 3""",
    "over": f"""SELECT id, SUM(v) OVER (PARTITION BY k ORDER BY ts RANGE {TEN} PRECEDING) AS s,
        LAG(v) OVER (PARTITION BY k ORDER BY ts) AS earlier FROM events""",
    "sort": "SELECT id, ts FROM events ORDER BY ts",
}


def records():
    """Up to 3 seconds out of order. Those at the end, whose id is negative, only close the windows."""
    generator = random.Random(1)
    times = [n * 100 + generator.randrange(3000) for n in range(1200)]
    rows = [(n, millis, generator.randrange(8), generator.randrange(60)) for n, millis in enumerate(times)]
    return [
        json.dumps({"id": n, "ts": (START + timedelta(milliseconds=millis)).isoformat(), "k": k, "v": v})
        for n, millis, k, v in [*rows, (-1, 300_000, 0, 0), (-2, 301_000, 0, 0)]
    ]


def definitions(table_type, location):
    return f"""
        CREATE EXTERNAL TABLE given (id BIGINT, ts TIMESTAMP, k BIGINT, v BIGINT,
          WATERMARK FOR ts AS ts - INTERVAL '3' SECOND) TYPE {table_type} LOCATION '{location}';
        CREATE VIEW events AS SELECT * FROM given WHERE id >= 0;"""


def prompt_files(name, location):
    """A table whose endless output shows at once."""
    return (
        f"""CREATE EXTERNAL TABLE {name} TYPE text LOCATION '{location}' TBLPROPERTIES '{{"roll_interval": "10ms"}}';"""
    )


class FollowedFile:
    table_type = "text"

    def __init__(self, path):
        self.location = path

    def add(self, lines):
        with open(self.location, "a") as file:
            file.writelines(line + "\n" for line in lines)


def check_like_a_finite_file(query, source, folder, kills):
    """Feeds `source` in parts, with a SIGKILL and a restart after each but the last."""
    lines = records()
    finite = FollowedFile(folder / "finite.jsonl")
    finite.add(lines)
    expected = output_of(*SQL, "--format=jsonl", definitions("text", finite.location) + query).splitlines()
    assert len(expected) > 20

    def written():
        return [line for path in (folder / "out").glob("[!.]*") for line in path.read_text().splitlines()]

    script = definitions(source.table_type, source.location) + prompt_files("results", "out/part.jsonl")
    script += f"INSERT INTO results {query}"
    size = len(lines) // (kills + 1) + 1
    for part in range(kills + 1):
        enough = len(expected) if part == kills else len(expected) * (2 * part + 1) // (2 * kills + 2)
        source.add(lines[part * size : (part + 1) * size])
        with subprocess.Popen([*SQL, "--follow", "--checkpointInterval=20ms", script], cwd=folder) as job:
            try:
                wait_until(lambda enough=enough, job=job: len(written()) >= enough or job.poll() is not None)
                assert job.poll() is None
            finally:
                job.kill()
    assert sorted(written()) == sorted(expected)
