"""examples/table_export from a real Trino and a real PostgreSQL to a bucket, against what other clients read."""

# ruff: noqa: F811
import base64
import json
import re
import struct
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, datetime, time
from decimal import Decimal
from pathlib import Path

import pytest
from dataflow_stand_in import IMAGE, PROJECT, REGION, Dataflow
from faulty_proxy import FaultyProxy, FaultyTcpProxy, forward
from http_server import HttpServer, Reply
from object_stores import gcs  # noqa: F401
from programs import BIN, error_of, output_of, run

from tools.runners.fetch import fetch

pytest_plugins = ["databases"]

ROWS = 6000
# A column's type, and its value in row n. `r` is a hash of n, and `t` a time between 1811 and 2128.
COLUMNS = {
    "flag": ("boolean", "n % 3 = 0"),
    "small": ("smallint", "r % 32768"),
    "whole": ("integer", "r >> 32"),
    "large": ("bigint", "r"),
    "single": ("real", "r / 7e12"),
    "double": ("double precision", "r * 10::float8 ^ (n % 500 - 250)"),
    "price": ("numeric(12, 2)", "r % 1000000000000 / 100.0"),
    "wide": ("numeric(38, 19)", "r + abs(r % 1000003) * 1e-19"),
    "any_size": ("numeric", "r::numeric * r * r * 1e-7"),
    "words": ("text", r"""repeat(E'"\\\n\t\x01 é😀', n % 4) || substr(md5(n::text), 1, n % 9)"""),
    "short": ("varchar(8)", "substr(md5(n::text), 1, n % 9)"),
    "padded": ("char(6)", "n"),
    "bytes": ("bytea", "decode(substr(md5(n::text), 1, n % 17 * 2), 'hex')"),
    "day": ("date", "t"),
    "clock": ("time", "t"),
    "local": ("timestamp", "t"),
    "moment": ("timestamptz", "t"),
    "span": ("interval", "make_interval(n % 5, n % 13, 0, -n % 40, secs => n / 8.0)"),
    "uid": ("uuid", "md5(n::text)"),
    "document": ("json", "json_build_object('n', r, 'list', ARRAY[1.10, NULL])"),
    "binary_document": ("jsonb", "jsonb_build_array(r, 'é')"),
    "address": ("inet", "'10.0.0.0'::inet + n"),
    "numbers": ("bigint[]", "(ARRAY[r, NULL, n])[:n % 4]"),
    'A "quoted", name': ("text[]", "ARRAY['a,b', NULL, 'NULL', n::text]"),
}
# These are exported as their text.
AS_TEXT = ("any_size", "document", "binary_document")


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def moment(text):
    value = datetime.fromisoformat(text)
    return value if value.tzinfo else value.replace(tzinfo=UTC)


# For values that have more than one spelling.
READERS = {"clock": time.fromisoformat, "local": moment, "moment": moment}
READERS |= {"single": struct.Struct("f").pack, "double": struct.Struct("d").pack}


def rows_in(lines, readers):
    """In the order of their first columns. Numbers are exact, and equal no value of another type."""
    parsed = (json.loads(line, parse_int=Decimal, parse_float=Decimal) for line in lines)
    rows = [{k: readers[k](v) if k in readers and v is not None else v for k, v in row.items()} for row in parsed]
    return sorted([(name, value, type(value)) for name, value in row.items()] for row in rows)


@dataclass
class Table:
    scheme: str
    address: str
    flags: list
    name: str
    rows: list
    readers: dict

    def command(self, output, *more, address=None, table=None):
        where = [f"--host={self.scheme}{address or self.address}", f"--table={table or self.name}"]
        return [BIN / "table_export", *where, *self.flags, f"--output={output}/export/rows", *more]

    def export(self, bucket, *more, via=None, **changes):
        """The rows in the bucket afterwards, and the log."""
        done = run(*self.command(bucket.url, *more, **changes), env=bucket.environment(via))
        assert done.returncode == 0, done.stderr
        files = bucket.contents()
        assert files
        assert list(files) == [f"export/rows-{shard:05}-of-{len(files):05}.jsonl" for shard in range(len(files))]
        return rows_in(b"".join(files.values()).splitlines(), self.readers), done.stderr


@pytest.fixture(scope="module")
def every_type(postgres_of_session):
    server = postgres_of_session
    server.start()
    values = [
        f"CASE WHEN n % 29 <> {place} THEN {value} END::{kind} AS {quoted(name)}"
        for place, (name, (kind, value)) in enumerate(COLUMNS.items())
    ]
    server.sql(f"""
        CREATE SCHEMA export;
        CREATE TABLE export.every_type AS SELECT n, {", ".join(values)} FROM generate_series(1, {ROWS}) n,
            hashint8extended(n, 0) r, date_trunc('microseconds', to_timestamp(r % 5000000000000000 / 1e6)) t;
        CREATE TABLE export.nothing (LIKE export.every_type)""")
    names = ", ".join(f"{quoted(name)}{'::text' if name in AS_TEXT else ''}" for name in COLUMNS)
    lines = server.sql(f"SELECT to_json(t) FROM (SELECT n, {names} FROM export.every_type) t").split("\n")
    rows = rows_in(lines, READERS | {"bytes": lambda text: bytes.fromhex(text[2:])})
    assert len(rows) == ROWS
    flags = [f"--username={server.user}", f"--password={server.password}", f"--catalog={server.database}"]
    address, readers = f"{server.host}:{server.port}", READERS | {"bytes": base64.b64decode}
    return Table("postgresql://", address, [*flags, "--schema=export"], "every_type", rows, readers)


@pytest.fixture(scope="module")
def orders(trino):
    trino.sql("CREATE TABLE memory.default.nothing AS SELECT * FROM tpch.tiny.orders WITH NO DATA")
    names = [name for name, *_ in trino.sql("DESCRIBE tpch.tiny.orders")]
    lines = [json.dumps(dict(zip(names, row, strict=True))) for row in trino.sql("SELECT * FROM tpch.tiny.orders")]
    assert len(lines) == 15000
    flags = [f"--username={trino.user}", "--catalog=tpch", "--schema=tiny"]
    return Table("", f"{trino.host}:{trino.port}", flags, "orders", rows_in(lines, {}), {})


@pytest.fixture(params=["every_type", "orders"])
def table(request):
    if request.param == "every_type":
        request.getfixturevalue("postgres")
    return request.getfixturevalue(request.param)


def on_prism():
    """Millrace starts it, and keeps it to the loopback address."""
    return ["--runner=PrismRunner", f"--jobServer={fetch('prism')}", "--environmentType=PROCESS"]


def empty(table):
    return "nothing" if table.scheme else "memory.default.nothing"


@pytest.mark.parametrize(("splits", "flags"), [(1, []), (3, []), (16, ["--numWorkers=2"])])
def test_each_row_once_with_exact_values(table, gcs, splits, flags):
    rows, log = table.export(gcs, *flags, f"--{'splits' if flags else 'numWorkers'}={splits}", "--logLevel=debug")
    assert rows == table.rows
    # Ranges of a column that can be NULL have one more, for those rows.
    assert int(re.search(r"reading (\d+) range", log)[1]) == splits + (splits > 1 and not table.scheme)


def test_prestos_headers(orders, gcs):
    with HttpServer(lambda request: forward(orders.address, request)) as front:
        presto = Table(**vars(orders) | {"scheme": "presto://", "address": front.address})
        assert presto.export(gcs, "--numWorkers=3")[0] == orders.rows
    assert {name.split("-")[1] for r in front.requests for name in r.headers if name.startswith("X-")} == {"Presto"}


def test_an_empty_table_replaces_an_earlier_export(table, gcs):
    for splits in (1, 3, 16):
        gcs.put("export/rows-00007-of-00009.jsonl", '{"stale":true}\n')
        assert table.export(gcs, f"--numWorkers={splits}", table=empty(table))[0] == []


def test_on_a_portable_runner(table, gcs):
    assert table.export(gcs, "--numWorkers=3", *on_prism())[0] == table.rows
    assert table.export(gcs, "--numWorkers=3", *on_prism(), table=empty(table))[0] == []


@pytest.mark.parametrize(("splits", "is_portable"), [(1, False), (3, False), (16, False), (3, True)])
def test_through_faulty_proxies(table, gcs, splits, is_portable):
    with ExitStack() as proxies:
        store = proxies.enter_context(FaultyProxy(gcs.address, seed=splits, rate=0.5, most_in_a_row=2))
        if table.scheme:
            source = FaultyTcpProxy(table.address, seed=splits, rate=1, after=(0, 2_000_000 // splits), most_cuts=4)
        else:
            source = FaultyProxy(table.address, seed=splits, rate=0.3, most_in_a_row=2)
        proxies.enter_context(source)
        runner = on_prism() if is_portable else []
        rows, _ = table.export(gcs, f"--numWorkers={splits}", *runner, via=store.url, address=source.address)
    assert rows == table.rows
    assert store.injected
    assert source.cuts if table.scheme else source.injected


def test_dataflow_gets_the_workers_and_no_password(every_type, postgres, gcs):
    where = [f"--project={PROJECT}", f"--region={REGION}", f"--tempLocation={gcs.url}", f"--environmentConfig={IMAGE}"]
    with Dataflow(gcs) as service:
        command = every_type.command(gcs.url, "--runner=DataflowRunner", "--numWorkers=3", *where)
        output_of(*command, env=service.environment())
    (job,) = service.jobs
    assert job.request["environment"]["workerPools"][0]["numWorkers"] == 3
    shown = job.own_files | {"request": json.dumps(job.request).encode()}
    (secret,) = (name for name, data in shown.items() if postgres.password.encode() in data)
    assert secret not in [*gcs.names(), "request"]


def test_a_password_in_the_url_is_shown_nowhere(every_type, postgres, gcs):
    where = [f"--project={PROJECT}", f"--region={REGION}", f"--tempLocation={gcs.url}", f"--environmentConfig={IMAGE}"]
    export = [BIN / "table_export", "--table=export.nothing", f"--output={gcs.url}/rows", "--logLevel=debug"]
    shown = []
    with Dataflow(gcs) as service:
        for more in (["--checkpointDir=job"], ["--printGraph=dot"], ["--runner=DataflowRunner", *where]):
            done = run(*export, f"--host={postgres.url()}", *more, env=service.environment())
            assert done.returncode == 0, done.stderr
            shown += [done.stdout, done.stderr]
        for password in ("wheel", "wheel/1", "wheel?a=b", "wheel#1", "wheel@1"):
            url = f"postgresql://{postgres.user}:{password}@{every_type.address}/{postgres.database}"
            done = run(*export, f"--host={url}", env=service.environment())
            assert done.returncode != 0
            shown.append(done.stderr)
    (job,) = service.jobs
    shown += [json.dumps(job.request), *(data for name, data in job.own_files.items() if not name.endswith("-launch"))]
    shown += [(path.name, path.read_bytes()) for path in Path("job").rglob("*") if path.is_file()]
    assert "wheel" in postgres.url()
    assert "wheel" not in repr(shown)


def test_a_missing_table_or_bucket_is_named(table, gcs):
    gcs.put("export/rows-00000-of-00001.jsonl", "earlier")
    assert re.search(
        "missing.* does not exist", error_of(*table.command(gcs.url, table="missing"), env=gcs.environment())
    )
    assert gcs.contents() == {"export/rows-00000-of-00001.jsonl": b"earlier"}
    for runner in ([], on_prism()):
        error = error_of(*table.command("gs://nowhere", *runner), env=gcs.environment())
        assert re.search("gs://nowhere/.*the bucket does not exist", error)


def test_a_wrong_password_for_postgres(every_type, postgres, gcs):
    command = [word for word in every_type.command(gcs.url) if not str(word).startswith("--password")]
    error = error_of(*command, "--password=hunter2", env=gcs.environment())
    assert f'password authentication failed for user "{postgres.user}"' in error
    assert "hunter2" not in error


def test_a_wrong_password_for_trino(orders, trino, gcs):
    def check_password(request):
        if request.headers["Authorization"] != "Basic " + base64.b64encode(f"{trino.user}:right".encode()).decode():
            return Reply(401, "Access Denied: Invalid credentials", {"WWW-Authenticate": 'Basic realm="Trino"'})
        # Trino itself takes a password only over TLS.
        del request.headers["Authorization"]
        return forward(orders.address, request)

    with HttpServer(check_password) as front:
        error = error_of(*orders.command(gcs.url, "--password=hunter2", address=front.address), env=gcs.environment())
        assert "Invalid credentials" in error
        assert "hunter2" not in error
        assert gcs.names() == []
        assert len(orders.export(gcs, "--password=right", address=front.address, table="region")[0]) == 5


def test_wrong_credentials_for_the_bucket(every_type, postgres, gcs):
    token = Reply(200, json.dumps({"access_token": "revoked", "expires_in": 3600}), {"Metadata-Flavor": "Google"})
    refusal = Reply(401, json.dumps({"error": {"code": 401, "message": "Invalid Credentials"}}))
    with HttpServer(lambda _: token) as metadata, HttpServer(lambda _: refusal) as store:
        environment = gcs.environment(
            STORAGE_EMULATOR_HOST=None,
            CLOUDSDK_API_ENDPOINT_OVERRIDES_STORAGE=store.url,
            GCE_METADATA_HOST=metadata.address,
        )
        error = error_of(*every_type.command(gcs.url), env=environment)
    assert re.search(f"{gcs.url}/export.*Invalid Credentials.*this machine's service account", error)
    assert "revoked" not in error
