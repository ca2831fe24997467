import json
import queue
import random
import re
import shutil
import subprocess
import threading
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

import duckdb
import pytest
from programs import BIN, SHARED_DATA, TIMEOUT, error_of, needs_shared_data, output_of

LOG_STATS = BIN / "log_stats"
START = datetime(2024, 2, 29, 23, 0, tzinfo=UTC)
LOG = Path("access.log")


def request(seconds, status=200, zone=UTC, path="/"):
    time = (START + timedelta(seconds=seconds)).astimezone(zone)
    return f'192.0.2.1 - - [{time:%d/%b/%Y:%H:%M:%S %z}] "GET {path} HTTP/1.1" {status} 512 "-" "curl/7.88.1"\n'


def row(minute, status, requests):
    return f"{START + timedelta(minutes=minute):%Y-%m-%dT%H:%M}:00.000Z {status} {requests}"


def duckdb_rows(log):
    database = duckdb.connect()
    database.execute("SET TimeZone = 'UTC'")
    query = r"""
        SELECT strftime(strptime(regexp_extract(line, '\[(.*?)\]', 1), '%d/%b/%Y:%H:%M:%S %z'),
                        '%Y-%m-%dT%H:%M:00.000Z'),
               regexp_extract(line, ' HTTP/1\.[01]" (\d+)', 1), count(*)
        FROM (SELECT unnest(string_split(content, chr(10))) AS line FROM read_text(?))
        WHERE line <> '' GROUP BY ALL"""
    return sorted(" ".join(map(str, fields)) for fields in database.execute(query, [str(log)]).fetchall())


def finite_rows(log, *options):
    return sorted(output_of(LOG_STATS, f"--inputFile={log}", *options).splitlines())


def rejects():
    files = Path(".millrace/log_stats/rejects").glob("*.jsonl")
    return [json.loads(line) for file in files for line in file.read_text().splitlines()]


def append(*lines):
    with LOG.open("a") as log:
        log.write("".join(lines))


class Follower:
    """log_stats --follow on LOG."""

    def __init__(self, *options):
        LOG.touch()
        command = [LOG_STATS, f"--inputFile={LOG}", "--follow", *options]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        self.rows = queue.Queue()
        threading.Thread(target=self._read, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def _read(self):
        with self.process.stdout as output:
            for line in output:
                self.rows.put(line.rstrip("\n"))
        self.rows.put(None)

    def next_row(self):
        return self.rows.get(timeout=TIMEOUT)

    def take(self, count):
        return sorted(self.next_row() for _ in range(count))

    def drain(self):
        self.process.terminate()
        rest = sorted(iter(self.next_row, None))
        assert self.process.wait(TIMEOUT) == 0
        return rest


@pytest.fixture(params=[pytest.param("real", marks=needs_shared_data), "generated"])
def full_log(request):
    path = Path("full.log")
    if request.param == "real":
        shutil.copyfile(SHARED_DATA / "web/apache_combined.log", path)
    else:
        path.write_text("".join(disordered_requests()))
    return path


def disordered_requests():
    """Two hours over a leap day's midnight, in three time zones, each line up to 59 s behind."""
    draw = random.Random(1)
    zones = [UTC, timezone(timedelta(hours=5, minutes=30)), timezone(timedelta(hours=-8))]
    paths = ["/", "/a[1]", r"/say\" 999 \"", "/" + "x" * 300]
    for i in range(40_000):
        status = draw.choices([200, 304, 404, 500], [80, 12, 7, 1])[0]
        yield request(i * 0.18 - draw.uniform(0, 59), status, draw.choice(zones), draw.choice(paths))


@pytest.mark.parametrize(
    "option", ["--threads=1", "--threads=8", "--experiments=force_coders,restore_state", "--maxDelay=0s"]
)
def test_finite_counts_equal_duckdbs(full_log, option):
    assert finite_rows(full_log, option) == duckdb_rows(full_log)


@pytest.mark.parametrize("option", ["--threads=1", "--threads=8", "--experiments=force_coders,restore_state"])
def test_followed_counts_equal_duckdbs_after_a_drain(full_log, option):
    text = full_log.read_text()
    with Follower(option) as job:
        # Pieces end in the middle of lines.
        for start in range(0, len(text), 100_003):
            append(text[start : start + 100_003])
        first = job.take(1)
        assert sorted(first + job.drain()) == duckdb_rows(full_log)
    assert rejects() == []


def test_each_minute_is_printed_when_the_watermark_passes_it():
    with Follower("--maxDelay=10s") as job:
        append(request(5), request(30, 404), request(69))
        append(request(59))  # Still counts: the watermark is at 0:59.
        append(request(70))
        assert job.take(2) == [row(0, 200, 2), row(0, 404, 1)]
        append(request(61), request(200, 500))
        assert job.take(1) == [row(1, 200, 3)]
        assert job.drain() == [row(3, 500, 1)]


def test_late_and_bad_lines_are_kept_in_rejects():
    late, bad = request(10, 404), "not a request\n"
    with Follower("--maxDelay=10s") as job:
        append(request(5), request(70))
        assert job.take(1) == [row(0, 200, 1)]
        append(late, bad, request(130))
        assert job.take(1) == [row(1, 200, 1)]
        assert job.drain() == [row(2, 200, 1)]
    kept = sorted((reject["kind"], reject["origin"], reject["record"] + "\n") for reject in rejects())
    assert kept == [("bad", "access.log:4", bad), ("late", "access.log:3", late)]


def test_untidy_lines_count():
    cut_off = request(1)[:-8] + "\n"
    common_format = request(2).partition(' "-"')[0] + "\r\n"
    latin1 = request(3).replace("curl", "größe")
    LOG.write_bytes(b"\xef\xbb\xbf" + (request(0) + cut_off + "\n" + common_format + latin1).encode("latin-1"))
    assert finite_rows(LOG) == [row(0, 200, 4)]


@pytest.mark.parametrize(
    ("line", "cause"),
    [("not a request\n", "expected HOST"), (request(1).replace("29/Feb", "30/Feb"), "not a day of the calendar")],
)
def test_a_bad_line_fails_a_finite_job_unless_it_may_be_rejected(line, cause):
    append(request(0), line, request(2))
    message = error_of(LOG_STATS, f"--inputFile={LOG}")
    assert re.search(rf"ParseRequest.*access\.log:2.*{cause}", message)

    assert finite_rows(LOG, "--onBadRecord=reject") == [row(0, 200, 2)]
    assert [reject["record"] + "\n" for reject in rejects()] == [line]
