"""gs:// and s3:// paths, against fake-gcs-server and moto."""

import functools
import gzip
import json
import random
import re
import signal
import ssl
import subprocess
import threading
import time
from pathlib import Path

import pytest
from faulty_proxy import FAULTS, FaultyProxy, FaultyTcpProxy, forward
from http_server import HttpServer, Reply
from object_stores import GcsBucket, S3Bucket, cloud_environment, gcs, s3  # noqa: F401
from programs import BIN, TIMEOUT, error_of, output_of, wait_until

from tools.loopback import make_certificate

SQL = (BIN / "millrace", "sql", "--format=csv")
COPY = BIN / "test_cloud_program"
MIB = 1 << 20


@pytest.fixture(params=[GcsBucket, S3Bucket], ids=["gs", "s3"])
def bucket(request):
    return request.param()


@functools.cache
def text_of(mebibytes):
    chance = random.Random(mebibytes)
    return b"".join(b"%07d %s\n" % (i, chance.randbytes(500).hex().encode()) for i in range(mebibytes * 1040))


def sql(bucket, text, *options, via=None, run=output_of):
    return run(*SQL, *options, text, env=bucket.environment(via))


def copy(bucket, source, target, *options, via=None, run=output_of):
    return run(COPY, f"--input={source}", f"--output={target}", *options, env=bucket.environment(via))


def in_front_of(bucket, change):
    """A proxy whose answers are change(request, passing_on), where calling `passing_on` gives the store's own."""
    return HttpServer(lambda request: change(request, lambda: forward(bucket.address, request)))


def sorted_lines(parts):
    return sorted(b"".join(parts).splitlines())


def assert_no_upload_is_left(bucket):
    assert bucket.scheme == "gs" or bucket.unfinished_uploads() == []


def test_sql_infers_the_columns_of_objects(bucket):
    bucket.put("sales/1.csv", "city,amount\nOslo,3\nBern,4\n")
    bucket.put("sales/2.csv.gz", gzip.compress(b"city,amount\nOslo,5\n"))
    bucket.put("sales/empty.csv", "")
    bucket.put("events.jsonl", '{"user": {"id": 7}}\n')
    bucket.put("access.log", '10.0.0.1 - - [17/May/2015:10:05:03 +0000] "GET /a HTTP/1.1" 404 12 "-" "curl"\n')
    script = f"""SELECT city, SUM(amount) AS n FROM '{bucket.url}/sales/*' GROUP BY city ORDER BY city;
                 SELECT e."user".id + 1 AS id FROM '{bucket.url}/events.jsonl' AS e;
                 SELECT status FROM '{bucket.url}/access.log'"""
    assert sql(bucket, script).split() == ["city,n", "Bern,4", "Oslo,8", "id", "8", "status", "404"]


def test_insert_replaces_an_object_only_when_told_to(bucket):
    target = f"'{bucket.url}/out/a b+é%.csv'"
    sql(bucket, f"INSERT INTO {target} SELECT 1 AS n")
    assert "INSERT OVERWRITE" in sql(bucket, f"INSERT INTO {target} SELECT 2 AS n", run=error_of)
    assert bucket.contents() == {"out/a b+é%.csv": b"n\n1\n"}
    assert sql(bucket, f"INSERT OVERWRITE {target} SELECT n + 2 AS n FROM {target}; SELECT * FROM {target}") == "n\n3\n"
    assert bucket.names() == ["out/a b+é%.csv"]


def test_patterns_match_as_on_a_disk_over_many_pages(bucket):
    names = [
        "a1.txt",
        "a2.txt",
        "a[1].txt",
        "b é+&<.txt",
        ".hidden",
        "d/a3.txt",
        "d/e/a4.txt",
        "d/.f/a5.txt",
        "x/a.log",
    ]
    for name in names:
        bucket.put(f"in/{name}", name + "\n")
        Path("in", name).parent.mkdir(parents=True, exist_ok=True)
        Path("in", name).write_text(name + "\n")
    bucket.put("in/d/", "")

    def with_small_pages(request, passing_on):
        request.target = re.sub(r"(maxResults|max-keys)=1000", r"\1=2", request.target)
        return passing_on()

    with in_front_of(bucket, with_small_pages) as proxy:
        for pattern in ["*", "a?.txt", "a[1].txt", "a[2-9].txt", "**/a*.txt", "*/a*", "{d,x,y}/*", "**", "b*"]:
            expected = copy(bucket, f"in/{pattern}", "-")
            assert copy(bucket, f"{bucket.url}/in/{pattern}", "-", via=proxy.url) == expected != "", pattern
        assert any(re.search("pageToken|continuation-token", request.target) for request in proxy.requests)


def test_a_small_object_costs_one_request(bucket):
    for number in range(30):
        name, text = f"in/{number:02}", b"%d\n" % number
        bucket.put(*((name, text) if number % 15 < 7 else (name + ".gz", gzip.compress(text))))
    with FaultyProxy(bucket.address, rate=0) as proxy:
        lines = copy(bucket, f"{bucket.url}/in/*", "-", via=proxy.url).split()
        assert sorted(map(int, lines)) == list(range(30))
        assert len(proxy.requests) <= 33


def test_a_large_object_is_copied_in_parts_through_every_fault(bucket):
    bucket.put("in", text_of(35))
    with FaultyProxy(bucket.address, seed=3, rate=0.35) as proxy:
        copy(bucket, f"{bucket.url}/in", f"{bucket.url}/out", via=proxy.url)
        assert set(proxy.injected) == set(FAULTS)
    assert bucket.names() == ["in", "out-00000-of-00001"]
    assert bucket.get("out-00000-of-00001") == text_of(35)
    copy(bucket, f"{bucket.url}/out-*", "back")
    assert Path("back-00000-of-00001").read_bytes() == text_of(35)


@pytest.mark.parametrize("options", [(), ("--checkpointInterval=1h",)], ids=["streamed", "staged"])
def test_every_answer_may_be_lost_once(bucket, options):
    Path("in").write_bytes(text_of(17))
    seen = set()

    def losing_first_answers(request, passing_on):
        reply, key = passing_on(), (request.method, request.target, request.headers["Content-Range"])
        is_new = key not in seen
        seen.add(key)
        return None if is_new else reply

    with in_front_of(bucket, losing_first_answers) as proxy:
        copy(bucket, "in", f"{bucket.url}/out", *options, via=proxy.url)
    assert bucket.contents() == {"out-00000-of-00001": text_of(17)}


def test_connections_may_break_at_any_byte(bucket):
    bucket.put("in", text_of(6))
    with FaultyTcpProxy(bucket.address, rate=1, after=(0, 2 * MIB), most_cuts=6) as proxy:
        copy(bucket, f"{bucket.url}/in", f"{bucket.url}/out", via=proxy.url)
        assert proxy.cuts == 6
    assert bucket.contents() == {"in": text_of(6), "out-00000-of-00001": text_of(6)}


def test_a_resumable_upload_goes_on_from_what_the_service_has_kept(gcs):  # noqa: F811
    """fake-gcs-server keeps no part of a part, so this follows the protocol in its place."""
    Path("in").write_bytes(text_of(17))
    kept, ranges = bytearray(), []

    def as_documented(request, passing_on):
        if "uploadType=resumable" not in request.target:
            return passing_on()
        if request.method == "POST":
            return Reply(200, headers={"Location": f"http://{request.headers['Host']}{request.target}&upload_id=1"})
        ranges.append(request.headers["Content-Range"])
        first, total = re.fullmatch(r"bytes (\d+|\*)[-\d]*/(.*)", ranges[-1]).groups()
        assert first in ("*", str(len(kept)))
        kept.extend(request.body[: 6 * MIB])
        if len(ranges) == 1:
            return Reply(503)
        if total != str(len(kept)):
            return Reply(308, headers={"Range": f"bytes=0-{len(kept) - 1}"})
        gcs.put("out-00000-of-00001", bytes(kept))
        return Reply(200, json.dumps({"crc32c": request.headers["X-Goog-Hash"].removeprefix("crc32c=")}))

    with in_front_of(gcs, as_documented) as proxy:
        copy(gcs, "in", f"{gcs.url}/out", "--checkpointInterval=1h", via=proxy.url)
    assert gcs.contents() == {"out-00000-of-00001": text_of(17)}
    assert ranges[1:3] == ["bytes */*", f"bytes {6 * MIB}-{16 * MIB - 1}/*"]


def test_retry_after_is_heeded(bucket):
    bucket.put("in", "a\n")
    times = []

    def busy_at_first(_, passing_on):
        times.append(time.monotonic())
        return Reply(429, headers={"Retry-After": "1"}) if len(times) == 1 else passing_on()

    with in_front_of(bucket, busy_at_first) as proxy:
        assert copy(bucket, f"{bucket.url}/in", "-", via=proxy.url) == "a\n"
    assert times[1] - times[0] >= 1


@pytest.mark.parametrize(
    ("source", "mebibytes", "trigger"),
    [
        ("{}/i*", 1, r"^GET .*prefix=i(&|$)"),
        ("{}/in", 2, r"^GET .* bytes=1048576-"),
        ("in", 1, r"^(PUT|POST) (?!.*probe)"),
        ("in", 35, r"^PUT (?!.*probe)"),
    ],
    ids=["listing", "reading", "writing", "writing a part"],
)
def test_a_cancelled_job_waits_for_no_further_try(bucket, source, mebibytes, trigger):
    Path("in").write_bytes(text_of(mebibytes))
    bucket.put("in", text_of(2))
    is_down = threading.Event()

    def go_down(request, passing_on):
        if re.search(trigger, f"{request.method} {request.target} {request.headers.get('Range', '')}".strip()):
            is_down.set()
        return Reply(503, headers={"Retry-After": str(2 * TIMEOUT)}) if is_down.is_set() else passing_on()

    command = [COPY, f"--input={source.format(bucket.url)}", f"--output={bucket.url}/out", "--shards=2"]
    with in_front_of(bucket, go_down) as proxy, subprocess.Popen(command, env=bucket.environment(proxy.url)) as job:
        try:
            wait_until(lambda: is_down.is_set() or job.poll() is not None)
            job.terminate()
            assert job.wait(TIMEOUT) == 128 + signal.SIGTERM
        finally:
            job.kill()
    assert not [name for name in bucket.names() if name.startswith("out")]


def test_an_object_that_is_replaced_while_it_is_read_fails_the_job(bucket):
    bucket.put("in", text_of(2))

    def replacing_after_the_first_range(request, passing_on):
        reply = passing_on()
        if request.headers.get("Range", "").startswith("bytes=0-"):
            bucket.put("in", text_of(2).upper())
        return reply

    with in_front_of(bucket, replacing_after_the_first_range) as proxy:
        error = copy(bucket, f"{bucket.url}/in", "out", via=proxy.url, run=error_of)
    assert f"cannot read {bucket.url}/in: it was replaced or removed while being read" in error


@pytest.mark.parametrize("mebibytes", [0, 2])
def test_a_changed_byte_fails_the_read(bucket, mebibytes):
    Path("in").write_bytes(b"first\n" + text_of(mebibytes))
    copy(bucket, "in", f"{bucket.url}/in")

    def changing_a_byte(_, passing_on):
        reply = passing_on()
        reply.body = reply.body.replace(b"first", b"frost")
        return reply

    with in_front_of(bucket, changing_a_byte) as proxy:
        assert "checksum" in copy(bucket, f"{bucket.url}/in-*", "out", via=proxy.url, run=error_of)


def test_a_changed_byte_fails_the_write(gcs):  # noqa: F811
    def changing_a_byte(request, passing_on):
        request.body = request.body.replace(b"first", b"frost")
        return passing_on()

    for mebibytes in (0, 17):
        Path("in").write_bytes(b"first\n" + text_of(mebibytes))
        with in_front_of(gcs, changing_a_byte) as proxy:
            assert re.search("checksum|CRC32C", copy(gcs, "in", f"{gcs.url}/out", via=proxy.url, run=error_of))
        assert gcs.names() == []


@pytest.mark.parametrize("options", [(), ("--asWorkers",)], ids=["embedded", "workers"])
def test_a_finished_job_leaves_only_its_own_shards(bucket, options):
    bucket.put("in", text_of(6))
    for name in ("out-00000-of-00002", "out-00001-of-00002", "out-of-reach"):
        bucket.put(name, "old\n")
    with FaultyProxy(bucket.address, rate=0.1) as proxy:
        copy(bucket, f"{bucket.url}/in", f"{bucket.url}/out", "--shards=3", *options, via=proxy.url)
    shards = [f"out-0000{shard}-of-00003" for shard in range(3)]
    assert bucket.names() == ["in", *shards, "out-of-reach"]
    assert sorted_lines(map(bucket.get, shards)) == text_of(6).splitlines()


def test_a_failed_job_leaves_the_bucket_as_it_was(bucket):
    # One thread reads at most 8 MiB ahead of the sink, so the first part is on its way before the failure.
    Path("in").write_bytes(text_of(35) + b"fail\n")
    bucket.put("out-00000-of-00001", "old\n")
    with FaultyProxy(bucket.address, rate=0) as proxy:
        assert "told to fail" in copy(bucket, "in", f"{bucket.url}/out", "--threads=1", via=proxy.url, run=error_of)
        assert any(re.search("upload_id|uploadId", request.target) for request in proxy.requests)
    assert bucket.contents() == {"out-00000-of-00001": b"old\n"}
    assert_no_upload_is_left(bucket)


def test_more_unsent_bytes_than_are_held_in_memory(gcs):  # noqa: F811
    Path("in").write_bytes(text_of(35) * 2)
    copy(gcs, "in", f"{gcs.url}/out", "--shards=20")
    assert sorted_lines(gcs.contents().values()) == sorted_lines([text_of(35) * 2])


def test_endless_output_is_exactly_once_however_a_job_is_killed(bucket):
    """Each run is killed at a request: before the store has seen it, or after."""
    script = f"""CREATE EXTERNAL TABLE i (n BIGINT) TYPE text LOCATION 'in.csv';
                 CREATE EXTERNAL TABLE o (n BIGINT) TYPE text LOCATION '{bucket.url}/out'
                 TBLPROPERTIES '{{"roll_interval": "20ms"}}';
                 INSERT INTO o SELECT n FROM i"""
    numbers, job, kills_after = [], None, None

    def killing(request, passing_on):
        if kills_after is None or request.method not in ("PUT", "POST") or "out-at-" not in request.target:
            return passing_on()
        if kills_after:
            passing_on()
        job.kill()
        return None

    def written():
        return sorted(map(int, sorted_lines(bucket.contents("out").values())))

    with in_front_of(bucket, killing) as proxy, open("in.csv", "w", buffering=1) as log:
        for run, kills_after in enumerate([True, False, True, True, None, True, None]):
            numbers.extend(range(run * 100, run * 100 + 100))
            log.writelines(f"{number}\n" for number in numbers[-100:])
            if run:
                Path(f"job{run - 1}").rename(f"job{run}")
            command = [*SQL, "--follow", f"--checkpointDir=job{run}", "--checkpointInterval=20ms", script]
            job = subprocess.Popen(command, env=bucket.environment(proxy.url), stdin=subprocess.DEVNULL)
            try:
                if kills_after is None:
                    wait_until(lambda job=job: job.poll() is not None or len(written()) >= len(numbers))
                    job.terminate()
                assert (job.wait(60) == -9) == (kills_after is not None)
            finally:
                job.kill()
    assert written() == numbers
    assert all(name.startswith("out-at-") for name in bucket.names())
    assert not list(Path(f"job{run}/output").iterdir())


@pytest.mark.parametrize("options", [(), ("--asWorkers",)], ids=["embedded", "workers"])
def test_windows_of_endless_input_replace_no_object(bucket, options):
    taken = "w1970-01-01T00:00:01.000Z-1970-01-01T00:00:02.000Z-pane-0-last-00000-of-00001"
    bucket.put(taken, "old\n")
    with FaultyProxy(bucket.address, rate=0.2, faults=["reply_lost"]) as proxy:
        copy(bucket, "", f"{bucket.url}/w", "--windows", *options, via=proxy.url)
    found = bucket.contents()
    assert list(found.values()) == [b"0\n", b"old\n", b"1\n", b"2\n"]
    assert found[taken.replace("pane-0", "pane-1")] == b"1\n"


def test_errors_name_what_is_missing(bucket):
    bucket.put("folder/a.csv", "a\n1\n")
    absent = f"{bucket.scheme}://no-such-bucket"
    for statement, cause in {
        f"SELECT * FROM '{bucket.url}/a.csv'": f"cannot read {bucket.url}/a.csv: there is no such object",
        f"SELECT * FROM '{bucket.url}/*.csv'": f"no file matches {bucket.url}/*.csv",
        f"SELECT * FROM '{bucket.url}/folder'": f"for the files in it, write {bucket.url}/folder/*",
        f"SELECT * FROM '{absent}/a.csv'": "the bucket does not exist",
        f"SELECT * FROM '{absent}/*.csv'": "the bucket does not exist",
        f"INSERT INTO '{absent}/a.csv' SELECT 1": "the bucket does not exist",
        f"INSERT INTO '{bucket.scheme}://me:secret@{bucket.name}/a.csv' SELECT 1": "a bucket's name has only",
    }.items():
        error = sql(bucket, statement, run=error_of)
        assert cause in error
        assert "secret" not in error


def test_a_store_that_is_not_there_is_named():
    with HttpServer(lambda _: None) as gone:
        pass
    error = error_of(*SQL, "SELECT * FROM 'gs://bucket/a'", env=cloud_environment(STORAGE_EMULATOR_HOST=gone.address))
    assert f"the request to {gone.url} failed" in error


def test_what_a_bucket_cannot_do_is_refused():
    def refusal(*command):
        return error_of(*command, env=cloud_environment())

    assert "cannot follow gs://b/a.csv" in refusal(*SQL, "--follow", "SELECT * FROM 'gs://b/a.csv'")
    assert "cannot follow s3://b/a" in refusal(COPY, "--input=s3://b/a", "--output=-", "--follow")
    unlinked = refusal(BIN / "test_chaos_program", "--inputFile=gs://b/a", "--finite")
    assert "gs:// paths need millrace::cloud, which this program is not linked with" in unlinked
    done = subprocess.run(
        [*SQL, "--checkpointDir=gs://b/job", "SELECT 1"], env=cloud_environment(), capture_output=True
    )
    assert done.returncode != 0
    assert b"--checkpointDir: it must be a folder on a disk" in done.stderr


def test_tls_is_verified(s3):  # noqa: F811
    make_certificate(Path("key"), Path("ca"))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("ca", "key")
    statement = f"INSERT INTO '{s3.url}/a.csv' SELECT 1 AS n"
    with HttpServer(lambda request: forward(s3.address, request), tls) as proxy:
        assert "certificate" in sql(s3, statement, via=proxy.url, run=error_of)
        assert proxy.requests == []
        output_of(*SQL, statement, env=s3.environment(proxy.url, AWS_CA_BUNDLE="ca"))
    assert s3.contents() == {"a.csv": b"n\n1\n"}


def test_a_redirection_is_not_followed(bucket):
    with (
        HttpServer(lambda _: Reply()) as other,
        HttpServer(lambda _: Reply(307, headers={"Location": other.url})) as store,
    ):
        assert "HTTP 307" in copy(bucket, f"{bucket.url}/in", "-", via=store.url, run=error_of)
    assert other.requests == []
