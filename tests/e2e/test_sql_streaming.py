"""Endless queries add up to the finite query's answer, through appends, SIGKILL, SIGTERM, drains and restarts."""

import csv
import random
import signal
import subprocess
from collections import Counter
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

import pytest
from programs import TIMEOUT, error_of, output_of, wait_until
from windowed_sql import SQL, START, FollowedFile, prompt_files


def seconds(count):
    return f"INTERVAL '{count}' SECOND"


def counted_by(column, query, value="COUNT(*)"):
    window = f"({column}, {seconds(30)})"
    return f"WITH x AS ({query}) SELECT TUMBLE_START{window} z, {value} n FROM x GROUP BY TUMBLE{window}"


def interval_join(kind=""):
    return f"""SELECT a.ts, b.ts bts, a.k, a.v, b.v w FROM a {kind} JOIN b
        ON a.k = b.k AND b.ts BETWEEN a.ts - {seconds(3)} AND a.ts + {seconds(20)}"""


def top(limit, window, source="a", function="ROW_NUMBER"):
    return f"SELECT * FROM (SELECT *, {function}() OVER ({window}) r FROM {source}) WHERE r <= {limit}"


TUMBLED = f"TABLE(TUMBLE(TABLE a, DESCRIPTOR(ts), {seconds(10)}))"
COUNTS = f"(SELECT window_start s, window_end e, k, COUNT(*) c FROM {TUMBLED} GROUP BY 1, 2, 3)"
SESSIONS = f"""SELECT SESSION_START(ts, {seconds(4)}) s, SESSION_END(ts, {seconds(4)}) e, k, COUNT(*) c
    FROM a GROUP BY k, SESSION(ts, {seconds(4)})"""
NEAR = f"SELECT 1 FROM b WHERE a.k = b.k AND b.ts BETWEEN a.ts AND a.ts + {seconds(3)}"

# A drain closes their windows early, so it may only come last.
WINDOWED = {
    "windows of a join's left time": counted_by("ts", interval_join()),
    "windows of a join's right time": counted_by("bts", interval_join()),
    "windows of a left join": counted_by("ts", interval_join("LEFT")),
    "windows of a right join": counted_by("bts", interval_join("RIGHT")),
    "full interval join": interval_join("FULL"),
    "windows of starts": counted_by("s", f"SELECT * FROM {COUNTS}"),
    "windows of ends": counted_by("e", f"SELECT * FROM {COUNTS}"),
    "windows of sessions": counted_by("e", SESSIONS),
    "moved times": counted_by("t", f"SELECT ts + {seconds(40)} t FROM a UNION ALL SELECT ts - {seconds(40)} FROM b"),
    "windows of over": counted_by("ts", "SELECT ts, SUM(v) OVER (PARTITION BY k ORDER BY ts) r FROM a", "SUM(r)"),
    "windows of union": counted_by("ts", "SELECT ts FROM a UNION SELECT ts FROM b"),
    "windows of except": counted_by("ts", "SELECT ts FROM a EXCEPT SELECT ts FROM b"),
    "windows of a lookup": counted_by("ts", "SELECT a.ts FROM a LEFT JOIN d USING (k)"),
    "windows of not in": counted_by("ts", "SELECT ts FROM a WHERE k NOT IN (SELECT k FROM d)"),
    "windows of not exists": counted_by("ts", f"SELECT ts FROM a WHERE NOT EXISTS ({NEAR})"),
    "windows of first rows": counted_by("ts", top(1, "PARTITION BY k, v ORDER BY ts, id")),
    "windows with a constant": counted_by("ts", "SELECT ts FROM a UNION ALL SELECT TIMESTAMP '2024-01-01 00:00:01'"),
    "top windows": top(2, "PARTITION BY s, e ORDER BY c DESC, k", COUNTS),
    "ranked windows": top(2, "PARTITION BY e ORDER BY c DESC", COUNTS, "RANK"),
    "lag of windows": f"SELECT *, c - LAG(c) OVER (PARTITION BY k ORDER BY s) x FROM {COUNTS}",
    "share of a window": f"SELECT *, c * 100 / SUM(c) OVER (PARTITION BY e) x FROM {COUNTS}",
    "previous window": f"""SELECT x.*, y.c p FROM {COUNTS} x LEFT JOIN {COUNTS} y
        ON x.k = y.k AND y.s = x.s - {seconds(10)}""",
    "own window": f"SELECT a.id, w.c FROM a JOIN {COUNTS} w ON a.k = w.k AND a.ts >= w.s AND a.ts < w.e",
    "sorted windows": f"SELECT s, SUM(c) n FROM {COUNTS} GROUP BY s ORDER BY s",
    "groups of windows": f"SELECT k, MAX(c) n, COUNT(DISTINCT c) m FROM {COUNTS} GROUP BY k",
    "hop": f"""SELECT window_start, window_end, COUNT(DISTINCT k) n
        FROM TABLE(HOP(TABLE a, DESCRIPTOR(ts), {seconds(5)}, {seconds(20)})) GROUP BY 1, 2""",
    "filtered windows": f"SELECT window_start, COUNT(*) n FROM {TUMBLED} WHERE v > 1 GROUP BY window_start",
    "rollup": f"SELECT window_start, k, COUNT(*) n FROM {TUMBLED} GROUP BY window_start, ROLLUP(k)",
    "minutes": "SELECT FLOOR(ts TO MINUTE) m, COUNT(DISTINCT v) n, COUNT(DISTINCT k) j, MEDIAN(v) x FROM a GROUP BY 1",
    "sort": "SELECT ts, id FROM a ORDER BY ts, id",
}

OUTLIVE_A_DRAIN = {
    "aggregate": "SELECT k, COUNT(*) n, SUM(v) s, MAX(id) m FROM a GROUP BY k",
    "distinct counts": "SELECT k, COUNT(DISTINCT v) n, COUNT(DISTINCT id % 70) m FROM a GROUP BY k",
    "scalar subquery": "SELECT id FROM a WHERE v > (SELECT AVG(v) FROM b)",
    "not in": "SELECT id FROM a WHERE v NOT IN (SELECT v FROM b WHERE id < 8 AND v > 2)",
    "join": "SELECT a.id, b.id j FROM a JOIN b ON a.id = b.id AND b.ts >= a.ts",
    "left join": "SELECT a.id, b.id j FROM a LEFT JOIN b ON a.id = b.id AND b.ts <= a.ts",
    "lookup join": "SELECT id, n FROM a LEFT JOIN d USING (k)",
    "kept lookup table": "SELECT d.k, COUNT(a.id) n FROM d LEFT JOIN a USING (k) GROUP BY 1",
    "top-n": top(3, "PARTITION BY k ORDER BY v DESC, id DESC"),
    "top groups": "SELECT k, COUNT(*) c FROM a GROUP BY k ORDER BY c DESC, k LIMIT 2 OFFSET 1",
    "updating over": "SELECT id, LEAD(v) OVER (PARTITION BY k ORDER BY ts, id) n FROM a",
    "running over": "SELECT id, SUM(v) OVER w s, LAG(id) OVER w l FROM a WINDOW w AS (PARTITION BY k ORDER BY ts, id)",
    "rows frame": "SELECT id, SUM(v) OVER (ORDER BY ts, id ROWS 30 PRECEDING) m FROM a",
    "range frame": f"SELECT id, COUNT(*) OVER (PARTITION BY k ORDER BY ts RANGE {seconds(20)} PRECEDING) n FROM a",
}

# Where each part of a table ends, so that now one is ahead and now the other.
ENDS = {"a": [0, 40, 80, 120, 200], "b": [0, 10, 120, 135, 200]}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("d.csv").write_text("k,n\na,1\nb,2\nz,3\n")
    for table in ENDS:
        FollowedFile(f"{table}.csv").add(["ts,k,v,id"])


def append(part):
    """Rows are up to 4 seconds out of order, but none is earlier than a row of the part before."""
    for table, ends in ENDS.items():
        generator = random.Random(f"{table}{part}")
        FollowedFile(f"{table}.csv").add(
            f"{START + timedelta(seconds=n + 5 * part + generator.randrange(5))},"
            f"{generator.choice([*'abcd', ''])},{generator.choice([*'1234', ''])},{n}"
            for n in range(ends[part], ends[part + 1])
        )


def tables(has_watermarks=True):
    columns = "ts TIMESTAMP, k VARCHAR, v BIGINT, id BIGINT"
    columns += f", WATERMARK FOR ts AS ts - {seconds(5)}" if has_watermarks else ""
    endless = "".join(f"CREATE EXTERNAL TABLE {name} ({columns}) TYPE text LOCATION '{name}.csv';" for name in ENDS)
    return endless + """CREATE EXTERNAL TABLE d LOCATION 'd.csv' TBLPROPERTIES '{"follow": false}';"""


def written(name):
    """What the files of an INSERT add up to."""
    rows = Counter()
    for path in Path().glob(f"{name}-*"):
        lines = list(csv.reader(path.read_text().splitlines()))
        for row in lines[1:]:
            is_change = lines[0][0] == "op"
            rows[tuple(row[is_change:])] += -1 if is_change and row[0].startswith("-") else 1
    return rows


def answer(query):
    rows = Counter(map(tuple, csv.reader(output_of(*SQL, tables() + query).splitlines()[1:])))
    assert rows
    return rows


def command(query, *options, has_watermarks=True):
    """Beside the query, the job copies the ids that it reads, which shows how far its checkpoints have got."""
    script = tables(has_watermarks) + prompt_files("results", "out.csv") + f"INSERT INTO results {query};"
    for name in ENDS:
        script += prompt_files(f"seen_{name}", f"seen_{name}.csv") + f"INSERT INTO seen_{name} SELECT id FROM {name};"
    return [*SQL, "--follow", "--threads=2", "--checkpointInterval=20ms", *options, script]


@contextmanager
def running(arguments, ending):
    with subprocess.Popen(arguments) as job:
        try:
            yield lambda condition: wait_until(lambda: condition() or job.poll() is not None)
            assert job.poll() is None
            job.send_signal(ending)
            assert job.wait(TIMEOUT) == (-ending if ending == signal.SIGKILL else 0)
        finally:
            job.kill()


def run_part(arguments, part, ending):
    with running(arguments, ending) as wait:
        append(part)
        wait(lambda: all(written(f"seen_{name}").total() >= ends[part + 1] for name, ends in ENDS.items()))


def check(query, endings, *options, has_watermarks=True):
    for part, ending in enumerate(endings):
        run_part(command(query, *options, has_watermarks=has_watermarks), part, ending)
    assert written("out") == answer(query)


@pytest.mark.parametrize("kind", WINDOWED)
def test_through_a_kill_and_a_stop(kind):
    check(WINDOWED[kind], [signal.SIGKILL, signal.SIGTERM, signal.SIGKILL, signal.SIGUSR1])


@pytest.mark.parametrize("kind", OUTLIVE_A_DRAIN)
def test_through_a_drain_too(kind):
    check(OUTLIVE_A_DRAIN[kind], [signal.SIGKILL, signal.SIGUSR1, signal.SIGTERM, signal.SIGUSR1])


def test_max_delay_serves_both_sides_of_a_join():
    query = counted_by("ts", interval_join())
    check(query, [signal.SIGTERM] * 3 + [signal.SIGUSR1], "--maxDelay=5s", has_watermarks=False)


@pytest.mark.parametrize("has_watermarks", [False, True])
@pytest.mark.parametrize(
    "query",
    [
        counted_by("ts", "SELECT a.ts FROM a JOIN b USING (id)"),
        counted_by("t", "SELECT TIMESTAMP_MILLIS(a.v) t FROM a JOIN b USING (id)"),
        counted_by("s", SESSIONS),
    ],
)
def test_windows_of_a_time_that_follows_no_watermark_are_refused(query, has_watermarks):
    assert "no longer follows it" in error_of(*command(query, "--maxDelay=5s", has_watermarks=has_watermarks))


@pytest.mark.parametrize("condition", ["id < 3", "id < 3 AND ms IS NOT NULL"])
def test_rows_that_where_drops_move_the_watermark_of_a_computed_time(condition):
    FollowedFile("ms.csv").add(["id,ms", "1,1000", "2,2000", "3,60000"])
    query = f"SELECT COUNT(*) n FROM 'ms.csv' WHERE {condition} GROUP BY TUMBLE(TIMESTAMP_MILLIS(ms), {seconds(10)})"
    with running(command(query, "--maxDelay=1s"), signal.SIGTERM) as wait:
        wait(lambda: written("out"))
    assert written("out") == Counter([("2",)])


@pytest.mark.parametrize(
    "edited",
    [
        "SELECT k, SUM(v) * 2 s FROM a GROUP BY k",
        "SELECT k, SUM(v) s FROM a GROUP BY k HAVING SUM(v) > 30",
    ],
)
def test_an_edit_that_would_break_a_changelog_is_refused(edited):
    query = "SELECT k, SUM(v) s FROM a GROUP BY k"
    run_part(command(query, "--jobName=sums"), 0, signal.SIGTERM)
    assert "way of computing updates" in error_of(*command(edited, "--jobName=sums"))
    run_part(command(query, "--jobName=sums"), 1, signal.SIGTERM)
    assert written("out") == answer(query)


def test_a_job_that_reads_other_columns_is_refused_by_their_names():
    run_part(command("SELECT k FROM a", "--jobName=copy"), 0, signal.SIGTERM)
    assert "reading the columns [v]" in error_of(*command("SELECT v FROM a", "--jobName=copy"))


@pytest.mark.parametrize("name", ["mid.csv", "mid-at-1-00000-of-00001.csv"])
def test_a_table_that_has_no_file_yet_follows_whichever_comes(name):
    arguments = command("SELECT * FROM mid")
    arguments[-1] = "CREATE EXTERNAL TABLE mid (n BIGINT) TYPE text LOCATION 'mid.csv';" + arguments[-1]
    run_part(arguments, 0, signal.SIGTERM)
    for lines, count in (["n", "1"], 1), (["2"], 2):
        FollowedFile(name).add(lines)
        with running(arguments, signal.SIGTERM) as wait:
            wait(lambda count=count: written("out").total() >= count)
    assert written("out") == Counter([("1",), ("2",)])
