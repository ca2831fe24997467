"""Avro against fastavro, with Apicurio Registry. A stand-in gives the answers of a registry in trouble."""

import base64
import io
import json
import random
import signal
import subprocess
import tarfile
import threading
import urllib.request
from contextlib import contextmanager
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import fastavro
import pytest
from confluent_kafka import Consumer, TopicPartition
from kafka_checks import await_true
from programs import TIMEOUT, error_of, output_of
from test_kafka_read import Follower, command, results, send
from test_sql_kafka import SQL, rows, table

from tools import jars
from tools.kafka.broker import SMALL_JVM
from tools.loopback import HOST, free_port


def record(name, /, **fields):
    return {"type": "record", "name": name, "fields": [{"name": field, "type": type} for field, type in fields.items()]}


def logical(type, name, /, **details):
    return {"type": type, "logicalType": name, **details}


ITEM = record("shop.Item", weight="float", name="string")
# The program's Order, in another order and with other types where those convert.
FIELDS = {
    "counts": {"type": "map", "values": ["int", "null"]},
    "items": {"type": "array", "items": ITEM},
    "at": logical("long", "timestamp-micros"),
    "opens": logical("int", "time-millis"),
    "day": logical("int", "date"),
    "price": logical("fixed", "decimal", name="Price", size=16, precision=38, scale=2),
    "size": {"type": "enum", "name": "Size", "symbols": ["large", "small"]},
    "token": "bytes",
    "note": ["null", "string"],
    "score": "double",
    "paid": "boolean",
    "id": "long",
}
TREE = record("Tree", sizes={"type": "map", "values": "double"}, children={"type": "array", "items": "Tree"})
WIDER = record("shop.Order", tree=["null", TREE], **FIELDS)


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", HOST)


def ask(url, body=None):
    data = json.dumps(body).encode() if body else None
    request = urllib.request.Request(url, data, {"Content-Type": "application/vnd.schemaregistry.v1+json"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=TIMEOUT) as answer:
        return json.load(answer)


@pytest.fixture(scope="module")
def registry(kafka_of_session, tmp_path_factory):
    folder = tmp_path_factory.mktemp("registry")
    (archive,) = jars.fetch(Path(__file__).with_name("registry") / "pom.xml").glob("*.tar.gz")
    with tarfile.open(archive) as files:
        files.extractall(folder)
    port, (jar,) = free_port(), folder.glob("*-runner.jar")
    url = f"http://{HOST}:{port}/apis/ccompat/v6"
    settings = [f"-Dquarkus.http.host={HOST}", f"-Dquarkus.http.port={port}", "-Dquarkus.oidc.enabled=false"]
    words = ["setpriv", "--pdeathsig", "KILL", "java", *SMALL_JVM, *settings, "-jar", jar]

    def answers():
        assert server.poll() is None, (folder / "log").read_text()
        try:
            return ask(f"{url}/subjects") == []
        except OSError:
            return False

    with (folder / "log").open("w") as log, subprocess.Popen(words, cwd=folder, stdout=log, stderr=log) as server:
        try:
            await_true(answers, pause=0.2)
            yield url
        finally:
            server.kill()


def register(registry, subject, schema, **more):
    return ask(f"{registry}/subjects/{subject}/versions", {"schema": json.dumps(schema), **more})["id"]


def framed(schema_id, schema, value):
    body = io.BytesIO()
    fastavro.schemaless_writer(body, schema, value)
    return b"\0" + schema_id.to_bytes(4) + body.getvalue()


def orders(count):
    chance = random.Random(3)

    def number(bits):
        width = chance.randrange(1, bits)
        return chance.randrange(-(2**width), 2**width)

    def text():
        return "".join(chance.choices('aé"\n😀', k=chance.choice([0, 3, 200])))

    return [
        {
            "id": number(64),
            "paid": chance.random() < 0.5,
            "score": chance.gauss(0, 1e9),
            "note": chance.choice([None, text()]),
            "token": chance.randbytes(chance.randrange(5)),
            "size": chance.choice(["small", "large"]),
            "price": Decimal(f"{number(90)}e-2"),
            "day": date(1970, 1, 1) + timedelta(number(16)),
            "opens": time(chance.randrange(24), 30, 59, chance.randrange(1000) * 1000),
            "at": datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=number(53)),
            "items": [{"name": text(), "weight": number(8) / 4} for _ in range(chance.randrange(3))],
            "counts": {text(): chance.choice([None, number(32)]) for _ in range(chance.randrange(3))},
        }
        for _ in range(count)
    ]


def as_json(order):
    return json.dumps(order | {"token": base64.b64encode(order["token"]).decode()}, default=str)


def from_json(line):
    order = json.loads(line, parse_float=Decimal)
    return order | {
        "score": float(order["score"]),
        "token": base64.b64decode(order["token"]),
        "day": date.fromisoformat(order["day"]),
        "opens": time.fromisoformat(order["opens"]),
        "at": datetime.fromisoformat(order["at"]),
    }


def read_with_fastavro(kafka, registry, topic, count):
    consumer = Consumer({"bootstrap.servers": kafka.address, "group.id": "none", "enable.auto.commit": False})
    consumer.assign([TopicPartition(topic, 0, 0)])
    messages = [message.value() for message in consumer.consume(count, TIMEOUT)]
    consumer.close()
    (header,) = {message[:5] for message in messages}
    assert header[0] == 0
    schema = json.loads(ask(f"{registry}/schemas/ids/{int.from_bytes(header[1:])}")["schema"])
    return [fastavro.schemaless_reader(io.BytesIO(message[5:]), schema) for message in messages]


def test_each_message_is_read_under_its_own_schema(kafka, registry):
    topic = kafka.create_topic()
    older = record("shop.Order", **{name: type for name, type in FIELDS.items() if name != "note"})
    older_id, wider_id = register(registry, topic, older), register(registry, topic, WIDER)
    tree = {"sizes": {"a": 1.5}, "children": [{"sizes": {}, "children": []}]}
    sent = orders(300)
    send(kafka, topic, [framed(older_id, older, order) for order in sent[:100]])
    send(kafka, topic, [framed(wider_id, WIDER, order | {"tree": tree}) for order in sent[100:]])
    lines = output_of(*command(kafka, topic, "--task=read_avro", f"--registry={registry}")).splitlines()
    assert [from_json(line) for line in lines] == [order | {"note": None} for order in sent[:100]] + sent[100:]


@pytest.mark.parametrize("theirs", [False, True], ids=["a schema of ours", "the latest schema"])
def test_what_is_written_is_read_by_another_implementation(kafka, registry, theirs):
    topic = kafka.create_topic()
    if theirs:
        register(registry, f"{topic}-value", WIDER)
    sent = orders(300)
    words = command(kafka, topic, "--task=write_avro", f"--registry={registry}", *["--latestSchema"] * theirs)
    output_of(*words, input="".join(as_json(order) + "\n" for order in sent))
    extra = {"tree": None} if theirs else {}
    assert read_with_fastavro(kafka, registry, topic, len(sent)) == [order | extra for order in sent]
    assert len(ask(f"{registry}/subjects/{topic}-value/versions")) == 1


def test_elements_that_do_not_fit_the_latest_schema_are_refused(kafka, registry):
    topic = kafka.create_topic()
    register(registry, f"{topic}-value", record("Order", id="long"))
    words = command(kafka, topic, "--task=write_avro", f"--registry={registry}", "--latestSchema")
    assert 'the schema has no field "paid"' in error_of(*words, input="")


@contextmanager
def stand_in(answers):
    """For each path, the statuses and bodies to give in turn. It wants the password "right"."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            turns = answers.get(self.path, [(404, {"error_code": 40403})])
            status, body = turns.pop(0) if len(turns) > 1 else turns[0]
            is_known = self.headers["Authorization"] == "Basic " + base64.b64encode(b"miller:right").decode()
            self.send_response(status if is_known else 401)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    with HTTPServer((HOST, 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://{HOST}:{server.server_port}"
        finally:
            server.shutdown()


def test_a_job_waits_for_a_registry_that_is_away_and_can_be_stopped_meanwhile(kafka):
    topic = kafka.create_topic()
    schema = record("shop.Order", **FIELDS)
    found = [(200, {"schema": json.dumps(schema)})]
    answers = {"/schemas/ids/1": found, "/schemas/ids/2": [(503, {})]}
    sent = orders(3)
    send(kafka, topic, [framed(1, schema, sent[0])])
    with stand_in(answers) as url:
        words = command(kafka, topic, "--task=read_avro", f"--registry={url}", "--registryPassword=right")
        with Follower(*words) as job:
            job.await_results(1)
            send(kafka, topic, [framed(2, schema, sent[1]), framed(1, schema, sent[2])])
            job.await_while_running(lambda: "(HTTP 503); waiting" in job.log())
            job.end_with(signal.SIGTERM)
        with Follower(*words) as job:
            job.await_while_running(lambda: "(HTTP 503); waiting" in job.log())
            answers["/schemas/ids/2"] = found
            assert [each["id"] for each in job.await_results(3)] == [order["id"] for order in sent]


def test_a_registry_in_trouble(kafka):
    topic = kafka.create_topic()
    schema = record("shop.Order", **FIELDS)
    referring = record("shop.Order", **FIELDS | {"items": {"type": "array", "items": "Item"}})
    references = [{"name": "shop.Item", "subject": "a/b c", "version": 2}]
    answers = {
        "/schemas/ids/1": [(503, {}), (200, {"schema": json.dumps(referring), "references": references})],
        "/subjects/a%2Fb%20c/versions/2?deleted=true": [(200, {"schema": json.dumps(ITEM)})],
        "/schemas/ids/3": [(200, {"schema": "message M {}", "schemaType": "PROTOBUF"})],
    }
    (order,) = orders(1)
    send(kafka, topic, [framed(2, schema, order), b"{}", framed(3, schema, order), framed(1, schema, order)])
    with stand_in(answers) as url:
        words = command(kafka, topic, "--task=read_avro", f"--registry={url}")
        assert "it refuses the credentials" in error_of(*words, "--registryPassword=wrong")
        words.append("--registryPassword=right")
        assert f"{topic}[0] at offset 0: the registry has no schema 2" in error_of(*words)
        assert [each["id"] for each in results(*words, "--onBadRecord=reject")] == [order["id"]]
        rejects = "".join(path.read_text() for path in Path(".millrace").glob("*/rejects/*"))
        assert "does not start with a zero byte" in rejects
        assert "it is PROTOBUF, not Avro" in rejects

        # This is no fault of a record's.
        answers["/schemas/ids/2"] = [(404, {"error_code": 404, "message": "Not Found"})]
        assert "cannot fetch schema 2: Not Found (HTTP 404)" in error_of(*words, "--onBadRecord=reject")
    error = error_of(*command(kafka, topic, "--task=read_avro", "--registry=" + url.replace("//", "//me:hunter2@")))
    assert f"the schema registry at {url}: cannot connect" in error
    assert "hunter2" not in error


def test_sql_infers_columns_from_the_schema_and_writes_keys(kafka, registry):
    source, target = kafka.create_topic(), kafka.create_topic()
    schema, values = record("shop.Order", **FIELDS), orders(20)
    schema_id = register(registry, f"{source}-value", schema)
    send(kafka, source, [framed(schema_id, schema, order) for order in values])
    assert '"registry"' in error_of(*SQL, f"SELECT * FROM 'kafka://{kafka.address}/{source}'")

    script = table(kafka, source, registry=registry)
    columns = "ID BIGINT, price DECIMAL(38, 2), weight FLOAT, paid BOOLEAN, PRIMARY KEY (ID)"
    script += table(kafka, target, columns, "u", registry=registry)
    script += "INSERT INTO u SELECT id, price, items[1].weight, paid FROM t WHERE CARDINALITY(items) > 0;"
    script += "SELECT id, CAST(price AS VARCHAR), weight, paid FROM u"
    expected = [(o["id"], str(o["price"]), o["items"][0]["weight"], o["paid"]) for o in values if o["items"]]
    assert rows(script) == expected
    key_schema = json.loads(ask(f"{registry}/subjects/{target}-key/versions/latest")["schema"])
    assert [field["name"] for field in key_schema["fields"]] == ["ID"]
