"""DatabaseIO::read on a real Trino, and on a mock for what only Presto or a secured server does."""

import base64
import json
import os
import signal
import ssl
import subprocess
from decimal import Decimal

import pytest
from database_reads import command, ids_of, resume, rows_of, stop_half_way, written
from faulty_proxy import FAULTS, FaultyProxy, HoldingTcpProxy
from http_server import HOST, HttpServer, Reply
from programs import BIN, TIMEOUT, error_of, output_of, run, wait_until

from tools.loopback import make_certificate

pytest_plugins = ["databases"]

# Each value in SQL, and as it is exported.
VALUES = [
    ("true", True),
    ("TINYINT '-128'", -128),
    ("SMALLINT '32767'", 32767),
    ("-2147483648", -(2**31)),
    ("9223372036854775807", 2**63 - 1),
    ("REAL '0.1'", Decimal("0.1")),
    ("0.1e0 + 0.2e0", Decimal("0.30000000000000004")),
    ("ARRAY[nan(), -infinity(), 4.9e-324, NULL]", ["NaN", "-Infinity", Decimal("5e-324"), None]),
    (f"DECIMAL '-{'9' * 38}'", 1 - 10**38),
    ("DECIMAL '0.000000010'", Decimal("0.000000010")),
    ("'a \"b\"\\ ü 😀' || chr(10) || chr(0)", 'a "b"\\ ü 😀\n\0'),
    ("CAST('null' AS char(5))", "null "),
    ("X'00ff27'", base64.b64encode(b"\0\xff'").decode()),
    ("JSON '{\"a\": [1, null]}'", '{"a":[1,null]}'),
    ("ARRAY[DATE '0001-01-01', DATE '-0043-03-15', DATE '12345-01-01']", ["0001-01-01", "-0043-03-15", "+12345-01-01"]),
    ("TIME '13:05:09.123456789'", "13:05:09.123456789"),
    ("TIME '13:05:09.123456789012'", "13:05:09.123456789012"),
    ("TIME '13:05:09+05:30'", "13:05:09+05:30"),
    ("TIMESTAMP '1969-12-31 23:59:59.999999'", "1969-12-31T23:59:59.999999Z"),
    ("TIMESTAMP '2024-01-31 13:05:09.123456789'", "2024-01-31 13:05:09.123456789"),
    # The second 02:30 of that night.
    ("TIMESTAMP '2024-10-27 01:30:00 UTC' AT TIME ZONE 'Europe/Oslo'", "2024-10-27T01:30:00Z"),
    ("ARRAY[TIMESTAMP '2024-01-31 13:05:09 Europe/Oslo']", ["2024-01-31 13:05:09 Europe/Oslo"]),
    ("INTERVAL '14' MONTH", "1-2"),
    ("INTERVAL '-25' HOUR", "-1 01:00:00.000"),
    ("UUID 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
    ("IPADDRESS '2001:db8::1'", "2001:db8::1"),
    ("ARRAY[ARRAY[1], ARRAY[], NULL]", [[1], [], None]),
    ("MAP(ARRAY[DATE '2024-01-31'], ARRAY[MAP(ARRAY[7], ARRAY[X'00'])])", {"2024-01-31": {"7": "AA=="}}),
    ("MAP(ARRAY[X'ff'], ARRAY[CAST(NULL AS real)])", {"/w==": None}),
    ("ROW(1, INTERVAL '1' DAY, ROW(1.50))", {"f0": 1, "f1": "1 00:00:00.000", "f2": {"f0": Decimal("1.50")}}),
    (
        'CAST(ROW(1, ARRAY[ROW(\'x\')]) AS ROW("a, (""b" int, time array(row("Date" varchar))))',
        {'a, ("b': 1, "time": [{"Date": "x"}]},
    ),
]


@pytest.fixture(scope="module")
def orders(trino):
    """The rows of tpch.tiny.orders by key, as the protocol has them."""
    return sorted(trino.sql("SELECT * FROM tpch.tiny.orders"))


def values_of(text):
    return sorted(list(json.loads(line).values()) for line in text.splitlines())


def test_the_api(trino):
    environment = os.environ | {"MILLRACE_TEST_TRINO": trino.url()}
    assert " 2 passed" in output_of(BIN / "test_database_read", "--test-suite=trino", env=environment)


def test_every_type(trino):
    columns = ", ".join(f"IF(id = 0, {sql}) c{i}" for i, (sql, _) in enumerate(VALUES))
    trino.sql(f"CREATE VIEW memory.default.every AS SELECT id, {columns} FROM (VALUES 0, 1) t(id)")
    done = run(*command(trino.url(), "memory.default.every"))
    assert "divided only if" in done.stderr
    full, nulls = sorted(rows_of(done.stdout), key=lambda row: row["id"])
    for i, (sql, exported) in enumerate(VALUES):
        assert repr((full[f"c{i}"], nulls[f"c{i}"])) == repr((exported, None)), sql


@pytest.mark.parametrize(("kind", "splits"), [("trino", 0), ("presto", 3), ("trino", 16)])
def test_each_row_once(trino, orders, kind, splits):
    url = trino.url().replace("trino", kind)
    done = run(*command(url, "orders", f"--splits={splits}", "--logLevel=debug"))
    assert values_of(done.stdout) == orders, done.stderr
    # NULL has a range of its own.
    assert f"reading {splits + 1} ranges" in done.stderr


def test_tables_that_cannot_be_divided(trino):
    trino.sql("CREATE TABLE memory.default.empty (id bigint)")
    trino.sql("CREATE TABLE memory.default.reals AS SELECT * FROM (VALUES 1e0, 2e0) t(id)")
    assert output_of(*command(trino.url("memory/default"), "empty", "--splits=3")) == ""
    done = run(*command(trino.url("memory"), "default.reals"))
    assert ids_of(done.stdout) == [1, 2]
    assert "has no column to divide it by" in done.stderr


def test_faults_on_the_way(trino, orders):
    with FaultyProxy(f"{trino.host}:{trino.port}", rate=0.4, most_in_a_row=2) as proxy:
        assert values_of(output_of(*command(trino.url(port=proxy.port), "orders", "--splits=3"))) == orders
    assert len(proxy.injected) >= len(FAULTS) - 1


def test_a_checkpointed_job_resumes(trino):
    rows = "SELECT id, rpad('', 2000, 'x') pad FROM UNNEST(shuffle(sequence(1, 10000))) t(id)"
    trino.sql(f"CREATE VIEW memory.default.shuffled AS {rows}")
    with HoldingTcpProxy(f"{trino.host}:{trino.port}") as proxy:
        export = command(trino.url(port=proxy.port), "memory.default.shuffled", "--splits=1")
        stop_half_way(export, "out", proxy)
        done = resume(export, "out")
    assert "resum" in done.stderr
    assert ids_of(written("out")) == list(range(1, 10001)), done.stderr


def test_a_cancelled_job_cancels_its_query(trino):
    query = "SELECT state, error_code FROM system.runtime.queries WHERE query LIKE 'SELECT \"%sf100\"%'"
    with subprocess.Popen(
        command(trino.url("tpch/sf100"), "lineitem", "--splits=1"), stdout=subprocess.PIPE
    ) as process:
        process.stdout.read(1)
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=TIMEOUT)
    assert process.returncode == 128 + signal.SIGINT
    wait_until(lambda: trino.sql(query) == [["FAILED", "USER_CANCELED"]])


def test_errors_say_what_is_wrong(trino):
    assert "Table 'tpch.tiny.missing' does not exist" in error_of(*command(trino.url(), "missing"))
    assert "Catalog 'nowhere'" in error_of(*command(trino.url("nowhere/tiny"), "orders"))
    error = error_of(*command(trino.url(), "orders", "--password=hush"))
    assert 'refused the user "miller" or the password' in error
    assert "hush" not in error


class Mock:
    """Gives each statement the columns, and the n-th read the n-th list of pages. A number is an HTTP status."""

    def __init__(self, columns, *reads, next_origin=""):
        self._columns = [{"name": name, "type": kind} for name, kind in columns.items()]
        self._reads, self._pages, self._next_origin = list(reads), [], next_origin

    def __call__(self, request):
        if request.headers["Authorization"] != "Basic " + base64.b64encode(b"ann:secret").decode():
            return Reply(401, "Access Denied: Invalid credentials")
        page = {"id": "1", "columns": self._columns}
        if request.method == "DELETE":
            return Reply(204)
        if request.method == "POST":
            self._pages = [] if request.body.endswith(b"LIMIT 0") else list(self._reads.pop(0))
        elif isinstance(data := self._pages.pop(0), int):
            return Reply(data)
        else:
            page["data"] = data
        if self._pages:
            page["nextUri"] = f"{self._next_origin}/v1/statement/1/{len(self._pages)}"
        return Reply(body=json.dumps(page))


def from_mock(server, settings="", password="secret"):
    return command(f"presto://ann:{password}@{server.address}/hive/web{settings}", "t", "--splits=1")


def test_presto_over_tls(tmp_path):
    make_certificate(tmp_path / "key.pem", tmp_path / "ca.pem")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("ca.pem", "key.pem")
    columns = {"a": "array(row(x bigint, y map(varchar,double)))", "t": "timestamp with time zone"}
    page = [['[ [ 1, {"k" : 1.5} ] ]', "2024-01-31 13:05:09.123 UTC"]]
    with (
        HttpServer(lambda _: Reply(500)) as other,
        HttpServer(Mock(columns, [page], next_origin=other.url), tls) as server,
    ):
        exported = output_of(*from_mock(server, "?ca_file=ca.pem"))
        headers = dict(server.requests[-1].headers)
        assert "certificate" in error_of(*from_mock(server, "?tls=verify"))
        assert "Invalid credentials" in error_of(*from_mock(server, "?ca_file=ca.pem", "wrong"))
    assert exported == '{"a":[{"x":1,"y":{"k":1.5}}],"t":"2024-01-31T13:05:09.123Z"}\n'
    assert [headers[f"X-Presto-{name}"] for name in ("User", "Catalog", "Schema")] == ["ann", "hive", "web"]
    assert not [name for name in headers if "Trino" in name]
    assert not other.requests


def test_a_lost_query_is_run_again_only_if_it_starts_with_the_same_rows():
    rows = [[i, "x" * 1000] for i in range(1000)]
    columns = {"id": "bigint", "pad": "varchar"}
    with HttpServer(Mock(columns, [rows[:500], 502, 504, 410], [rows])) as server:
        assert ids_of(output_of(*from_mock(server))) == list(range(1000))
    with HttpServer(Mock(columns, [rows[:500], 410], [rows[::-1], []])) as server:
        assert "now come in another order" in error_of(*from_mock(server), "--output=out")
    assert server.requests[-1].method == "DELETE"


def test_a_query_is_kept_alive_while_its_rows_wait():
    mock = Mock({"id": "bigint", "pad": "varchar"}, [[[i, "x" * 1000] for i in range(20_000)]] * 2)
    given = {}

    def answer(request):
        if request.method == "POST" or request.target not in given:
            given[request.target] = mock(request)
        return given[request.target]

    with (
        HttpServer(answer) as server,
        subprocess.Popen(from_mock(server, "?timeout=1s"), stdout=subprocess.PIPE) as process,
    ):
        try:
            wait_until(lambda: len(pages := [r.target for r in server.requests if r.method == "GET"]) > len(set(pages)))
            assert ids_of(process.communicate(timeout=TIMEOUT)[0].decode()) == sorted([*range(20_000)] * 2)
        finally:
            process.kill()


def test_no_proxy_gets_what_is_meant_for_loopback():
    with HttpServer(lambda _: Reply(500)) as proxy, HttpServer(Mock({"id": "bigint"}, [[[1]]])) as server:
        environment = os.environ | {"http_proxy": proxy.url, "no_proxy": "", "NO_PROXY": ""}
        assert ids_of(output_of(*from_mock(server), env=environment)) == [1]
    assert not proxy.requests


def test_another_kind_of_server_is_named_as_such():
    for body in ("<html></html>", "{}", '{"id": "1", "data": 7}'):
        with HttpServer(lambda _, body=body: Reply(body=body)) as server:
            assert f"Presto at {HOST}:{server.port} gave an answer that is not" in error_of(*from_mock(server))
