"""DatabaseIO::read on a real PostgreSQL, through examples/table_export."""

import base64
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path

import pytest
from database_reads import command, ids_of, resume, rows_of, stop_half_way, written
from faulty_proxy import FaultyTcpProxy, HoldingTcpProxy
from programs import BIN, TIMEOUT, error_of, output_of, run, wait_until

from tools.databases.postgres import TLS_USER
from tools.loopback import free_port

pytest_plugins = ["databases"]

WIDE_ROWS = 20_000
OURS = "FROM pg_stat_activity WHERE application_name = 'millrace'"

# A column's type, then each of its values in SQL and as it is exported.
EXACT = [
    ("bool", ("true", True), ("false", False)),
    ("int2", ("-32768", -32768), ("32767", 32767)),
    ("int4", ("-2147483648", -(2**31))),
    ("int8", ("-9223372036854775808", -(2**63)), ("9223372036854775807", 2**63 - 1)),
    ("oid", ("4294967295", 2**32 - 1)),
    ("float4", ("0.1", Decimal("0.1")), ("NaN", "NaN"), ("-Infinity", "-Infinity"), ("1e-45", Decimal("1e-45"))),
    ("float8", ("0.30000000000000004", Decimal("0.30000000000000004")), ("Infinity", "Infinity")),
    ("numeric(38,0)", ("-" + "9" * 38, 1 - 10**38), ("10000", 10000), ("0", 0)),
    ("numeric(38,38)", ("." + "9" * 38, Decimal("0." + "9" * 38)), ("1e-38", Decimal("1e-38"))),
    ("numeric(12,5)", ("-0.00001", Decimal("-0.00001")), ("1000000.1", Decimal("1000000.10000"))),
    ("numeric(2,-3)", ("12345", 12000)),
    ("bytea", (r"\x00ff27", base64.b64encode(b"\0\xff'").decode()), ("", "")),
    ("date", ("2024-02-29", "2024-02-29"), ("0044-03-15 BC", "-0043-03-15"), ("infinity", "infinity")),
    ("date", ("5874897-12-31", "+5874897-12-31"), ("-infinity", "-infinity")),
    ("time", ("13:05:09.000001", "13:05:09.000001"), ("24:00", "24:00:00")),
    ("timestamp", ("1969-12-31 23:59:59.999999", "1969-12-31T23:59:59.999999Z"), ("infinity", "infinity")),
    ("timestamptz", ("2024-01-31 13:05+01", "2024-01-31T12:05:00Z"), ("-infinity", "-infinity")),
    ("positive", ("7", 7)),
    ("price", ("1.5", Decimal("1.50"))),
    ("int4[]", ("{1,NULL,3}", [1, None, 3]), ("{}", []), ("[5:6]={1,2}", [1, 2])),
    ("float8[][]", ("{{1.5,NaN},{NULL,2}}", [[Decimal("1.5"), "NaN"], [None, 2]]), ("{}", [])),
    ("text[]", ('{"a,b","NULL",""}', ["a,b", "NULL", ""])),
    ("price[]", ("{1.5}", [Decimal("1.50")])),
    ("mood[]", ("{glad}", ["glad"])),
    ("inet[]", ("{10.0.0.1,::1/64}", ["10.0.0.1", "::1/64"])),
    ("box[]", ("{(1,1),(0,0);(2,2),(0,0)}", ["(1,1),(0,0)", "(2,2),(0,0)"])),
    ("timestamptz[]", ("{2024-01-31Z}", ["2024-01-31T00:00:00Z"])),
]
# These are exported as psql prints them.
AS_TEXT = [
    ("text", 'a "quoted"\\ \t\n\x01 ü 😀', ""),
    ("varchar(5)", "abc"),
    ("char(5)", "ab"),
    ("name", "n"),
    ('"char"', "c"),
    ("numeric", "1" + "0" * 100 + ".0100", "NaN", "-Infinity"),
    ("numeric(50,2)", "1.5"),
    ("interval", "1 year 2 mons -3 days 04:05:06.789"),
    ("timetz", "13:05:09+05:30"),
    ("uuid", "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11"),
    ("json", '{"a":  1e400, "a": null}', "null"),
    ("jsonb", '{"b": [1.10], "a": "é"}'),
    ("xml", "<a>b</a>"),
    ("mood", "sad"),
    ("inet", "10.0.0.1", "10.0.0.1/8", "::ffff:1.2.3.4"),
    ("cidr", "10.0.0.0/8"),
    ("macaddr", "08:00:2b:01:02:03"),
    ("bit(3)", "101"),
    ("varbit", "1"),
    ("money", "12.34"),
    ("point", "(1.5,2)"),
    ("int4range", "[1,5]"),
    ("tstzrange", "[2024-01-31Z,)"),
    ("tsvector", "a:1 b"),
    ("int2vector", "1 2"),
    ("couple", "(,)", '(1,"x y")'),
]


@pytest.fixture(scope="module")
def wide(postgres_of_session):
    """Much more than a reader holds in memory."""
    postgres_of_session.start()
    postgres_of_session.sql(
        f"CREATE TABLE wide AS SELECT id, 0 AS version, repeat('x', 1900) AS pad "
        f"FROM generate_series(1, {WIDE_ROWS}) id;"
        "CREATE TABLE elsewhere (n int); CREATE VIEW wide_view AS TABLE wide;"
    )
    return list(range(1, WIDE_ROWS + 1))


@contextmanager
def stalled(arguments):
    """Starts an export that cannot get rid of its output. Gives a function that lets it end."""
    # More threads would open more than four sessions, and hold more rows.
    arguments = [*arguments, "--threads=2"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0) as process:
        first = process.stdout.read(1)

        def finish():
            rest, errors = process.communicate(timeout=TIMEOUT)
            return subprocess.CompletedProcess(arguments, process.returncode, (first + rest).decode(), errors.decode())

        try:
            yield finish
        finally:
            process.kill()


def test_the_api(postgres):
    postgres.sql("CREATE DATABASE api")
    environment = os.environ | {"MILLRACE_TEST_POSTGRES": f"{postgres.url()}?database=api&tls=off"}
    Path("services").write_text("[api]\nkeepalives_count=7\n")
    environment |= {"PGSERVICEFILE": "services", "PGSERVICE": "api"}
    assert " 8 passed" in output_of(BIN / "test_database_read", "--test-suite=postgres", env=environment)


def test_every_type(postgres):
    columns = [(kind, [sql for sql, _ in values]) for kind, *values in EXACT] + [(k, list(v)) for k, *v in AS_TEXT]
    height = 1 + max(len(values) for _, values in columns)
    table = [
        [str(row), *(f"$v${values[row]}$v$" if row < len(values) else "NULL" for _, values in columns)]
        for row in range(height)
    ]
    postgres.sql(
        "CREATE SCHEMA kinds; SET search_path = kinds;"
        "CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE TYPE couple AS (a int, b text);"
        "CREATE DOMAIN positive AS int CHECK (VALUE > 0); CREATE DOMAIN amount AS numeric(6,2);"
        "CREATE DOMAIN price AS amount;"
        f"CREATE TABLE every (id int, {', '.join(f'c{i} {kind}' for i, (kind, _) in enumerate(columns))});"
        f"INSERT INTO every VALUES {', '.join('(' + ', '.join(row) + ')' for row in table)}"
    )
    rows = sorted(rows_of(output_of(*command(postgres.url(), "every", "--schema=kinds"))), key=lambda row: row["id"])
    for i, (kind, values) in enumerate(columns):
        if i < len(EXACT):
            expected = [exported for _, exported in EXACT[i][1:]]
        else:
            expected = [postgres.sql(f"SELECT c{i} FROM kinds.every WHERE id = {row}") for row in range(len(values))]
        assert repr([row[f"c{i}"] for row in rows]) == repr(expected + [None] * (height - len(values))), kind


def test_decimals_of_every_size(postgres):
    scales = range(0, 39, 3)
    values = ", ".join(
        f"((id % 3 - 1) * substr(digits, 1, 1 + id % 38)::numeric * 1e-{s})::numeric(38,{s}) s{s}" for s in scales
    )
    digits = "translate(md5(id::text) || md5(id::text), 'abcdef', '000009') digits"
    postgres.sql(
        f"CREATE TABLE decimals AS SELECT id, {values} FROM generate_series(1, 600) id, LATERAL (SELECT {digits}) d"
    )
    lines = output_of(*command(postgres.url(), "decimals")).splitlines()
    assert lines == postgres.sql("SELECT to_json(d) FROM decimals d").splitlines()


@pytest.fixture(scope="module")
def shapes(postgres_of_session):
    postgres_of_session.start()
    postgres_of_session.sql("""
        CREATE TABLE "Plain ""one"".x" AS SELECT generate_series(1, 5000) id;
        CREATE TABLE parted (id int) PARTITION BY RANGE (id);
        CREATE TABLE parted_small PARTITION OF parted FOR VALUES FROM (1) TO (500);
        CREATE TABLE parted_large PARTITION OF parted DEFAULT;
        INSERT INTO parted SELECT generate_series(1, 5000);
        CREATE VIEW skewed AS SELECT 1 AS constant, CASE WHEN id > 4000 THEN id::int8 * id * id END AS n, id::float8
            FROM parted;
        CREATE VIEW no_column AS SELECT id::float8, true AS flag FROM parted;
        CREATE TABLE empty (id int);
        CREATE VIEW empty_view AS TABLE empty""")


@pytest.mark.usefixtures("shapes")
@pytest.mark.parametrize("splits", [1, 3, 16])
def test_each_row_once(postgres, splits):
    for table, ranges in (('"Plain ""one"".x"', splits), ("parted", splits), ("skewed", splits + (splits > 1))):
        done = run(*command(postgres.url(), table, f"--splits={splits}", "--logLevel=debug"))
        assert ids_of(done.stdout) == list(range(1, 5001)), done.stderr
        assert f"reading {ranges} ranges" in done.stderr
    for table in ("empty", "empty_view"):
        assert output_of(*command(postgres.url(), table, f"--splits={splits}")) == ""


@pytest.mark.usefixtures("shapes")
def test_says_why_it_reads_one_split(postgres):
    for options, why in ((["--splits=4"], "it has no column to divide it by"), ([], "divided only if")):
        done = run(*command(postgres.url(), "no_column", *options))
        assert ids_of(done.stdout) == list(range(1, 5001))
        assert why in done.stderr


@pytest.mark.parametrize("table", ["wide", "wide_view"])
def test_writers_and_a_lost_session_change_nothing(postgres, wide, table):
    version = int(postgres.sql("SELECT max(version) FROM wide"))
    # With so many, the lost session is sure to be given another after the one that it has buffered.
    with stalled(command(postgres.url(), table, "--splits=64")) as finish:
        postgres.sql(f"UPDATE wide SET id = {WIDE_ROWS + 1} - id, version = version + 1")
        wait_until(lambda: postgres.sql(f"SELECT count(*) {OURS} AND query LIKE 'COPY%'") == "4")
        # The first session is the one that made the snapshot.
        postgres.sql(
            f"SELECT pg_terminate_backend(pid, 60000) FROM (SELECT pid {OURS} ORDER BY backend_start LIMIT 1) s"
        )
        done = finish()
    assert done.returncode == 0, done.stderr
    assert sorted((row["id"], row["version"]) for row in rows_of(done.stdout)) == [(i, version) for i in wide]
    assert "trying again" in done.stderr
    assert "snapshot is gone" not in done.stderr
    postgres.sql("VACUUM FULL wide")


@pytest.mark.parametrize("splits", [1, 16])
def test_a_lost_snapshot_is_replaced_only_if_the_rows_are_the_same(postgres, wide, splits):
    def interrupted_after(change):
        with stalled(command(postgres.url(), "wide", f"--splits={splits}")) as finish:
            sessions = str(min(splits, 4))
            wait_until(lambda: postgres.sql(f"SELECT count(*) {OURS} AND query LIKE 'COPY%'") == sessions)
            # All at once, so that none can join the snapshot of another. Only then does it wait for them.
            postgres.sql(change + "".join(f"; SELECT pg_terminate_backend(pid, {ms}) {OURS}" for ms in (0, 60000)))
            return finish()

    done = interrupted_after("INSERT INTO elsewhere VALUES (1)")
    assert ids_of(done.stdout) == wide, done.stderr
    assert ("the snapshot is gone" in done.stderr) == (splits > 1)

    done = interrupted_after("UPDATE wide SET pad = 'y' WHERE id % 50 = 0")
    assert done.returncode == 1
    assert "cannot go on without losing or repeating rows" in done.stderr
    postgres.sql("UPDATE wide SET pad = repeat('x', 1900) WHERE pad = 'y'; VACUUM FULL wide")


@pytest.mark.parametrize(("splits", "longest"), [(1, 20 << 20), (16, 3 << 20), (16, 3000)])
def test_dropped_connections(postgres, wide, splits, longest):
    with FaultyTcpProxy(f"{postgres.host}:{postgres.port}", rate=1, after=(0, longest), most_cuts=4) as proxy:
        assert ids_of(output_of(*command(postgres.url(proxy.port), "wide", f"--splits={splits}"))) == wide
    assert proxy.cuts == 4


def test_a_checkpointed_job_resumes_or_says_why_not(postgres, wide):
    with HoldingTcpProxy(f"{postgres.host}:{postgres.port}") as proxy:
        export = command(postgres.url(proxy.port), "wide", "--splits=16")
        stop_half_way(export, "same", proxy)
        # A session that is still ending could lend its snapshot.
        wait_until(lambda: postgres.sql(f"SELECT count(*) {OURS}") == "0")
        postgres.sql("INSERT INTO elsewhere VALUES (1)")
        assert "the snapshot is gone" in resume(export, "same").stderr
        assert ids_of(written("same")) == wide

        stop_half_way(export, "changed", proxy)
        saved = b"".join(path.read_bytes() for path in Path("changed-job").rglob("*") if path.is_file())
        assert b"ctid" in saved
        assert b"wheel" not in saved
        postgres.sql("UPDATE wide SET version = version + 1; VACUUM FULL wide")
        done = resume(export, "changed")
    assert done.returncode == 1
    assert "Run the job again with --reset" in done.stderr


def test_a_table_that_is_being_reloaded_does_not_look_empty(postgres, wide):
    postgres.sql("CREATE TABLE reloaded AS TABLE wide")
    export = command(postgres.url(), "reloaded", "--splits=1")
    with stalled(export) as finish, subprocess.Popen(postgres.psql(), stdin=subprocess.PIPE, text=True) as loader:
        loader.stdin.write("BEGIN; TRUNCATE reloaded; INSERT INTO reloaded TABLE wide;\n")
        loader.stdin.flush()
        wait_until(lambda: postgres.sql("SELECT count(*) FROM pg_locks WHERE NOT granted") == "1")
        postgres.sql(f"SELECT pg_terminate_backend(pid, 60000) {OURS}")
        with ThreadPoolExecutor() as pool:
            done = pool.submit(finish)
            wait_until(lambda: postgres.sql(f"SELECT count(*) {OURS} AND wait_event_type = 'Lock'") == "1")
            loader.communicate("COMMIT")
    assert ids_of(done.result().stdout) == wide, done.result().stderr


def test_a_cancelled_job_cancels_its_query(postgres):
    postgres.sql("CREATE VIEW sleepy AS SELECT pg_sleep(600)::text")
    before = postgres.log.read_bytes().count(b"due to user request")
    with subprocess.Popen(command(postgres.url(), "sleepy")) as process:
        wait_until(lambda: postgres.sql(f"SELECT count(*) {OURS} AND wait_event = 'PgSleep'") == "1")
        process.send_signal(signal.SIGINT)
        assert process.wait(TIMEOUT) == 128 + signal.SIGINT
    wait_until(lambda: postgres.sql(f"SELECT count(*) {OURS}") == "0")
    assert postgres.log.read_bytes().count(b"due to user request") == before + 1


def test_fewer_sessions_than_it_wants_will_do(postgres, wide):
    postgres.sql("CREATE ROLE limited LOGIN CONNECTION LIMIT 1; GRANT SELECT (id, version, pad) ON wide TO limited")
    socket = f"postgresql://limited@/{postgres.database}?host={postgres.folder}&port={postgres.port}"
    done = run(*command(socket, "wide", "--logLevel=debug", "--splits=3"))
    assert ids_of(done.stdout) == wide, done.stderr
    assert "too many connections" in done.stderr


def test_errors_say_what_is_wrong(postgres):
    postgres.sql("CREATE VIEW broken AS SELECT 1 / (id - 3) AS id FROM generate_series(1, 5) id")
    address = f"{postgres.host}:{postgres.port}"
    for url, table, words in (
        (f"postgresql://miller:hush@{address}/mill", "broken", 'password authentication failed for user "miller"'),
        (f"postgresql://miller@{address}/mill", "broken", "asks for a password"),
        (f"{postgres.url()}?database=nowhere", "broken", 'database "nowhere" does not exist'),
        (postgres.url(), "missing; SELECT 1", 'relation "missing; SELECT 1" does not exist'),
        (postgres.url(), "broken", "division by zero"),
        (postgres.url(free_port()), "broken", "Connection refused"),
    ):
        error = error_of(*command(url, table))
        assert words in error
        assert "hush" not in error
        assert "wheel" not in error


def test_tls_and_passwords(postgres, tmp_path):
    postgres.sql("CREATE VIEW secured AS SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()")
    (tmp_path / "password").write_bytes(f"\ufeff{postgres.password}\r\n".encode())
    url = f"postgresql://{TLS_USER}@{postgres.host}:{postgres.port}/mill?password_file=password"
    trusted = f"&ca_file={postgres.certificate}"
    for settings in ("", trusted, "&tls=unverified"):
        assert output_of(*command(url + settings, "secured")) == '{"ssl":true}\n'
    assert "certificate verify failed" in error_of(*command(f"{url}&sslmode=require", "secured"))
    assert "does not match host name" in error_of(*command(f"{url}{trusted}&host=localhost", "secured"))
    assert "rejects connection" in error_of(*command(f"{url}&tls=off", "secured"))

    plain = f"postgresql://miller@{postgres.host}:{postgres.port}/mill?password_env=WORD"
    assert output_of(*command(plain, "secured"), env=os.environ | {"WORD": postgres.password}) == '{"ssl":false}\n'
    assert "WORD holds no password" in run(*command(plain, "secured")).stderr
