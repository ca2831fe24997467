"""The SQL table type kafka, against a real broker."""

import json
import random
import subprocess
from pathlib import Path

import pytest
from kafka_checks import Job, committed
from programs import TIMEOUT, error_of, files_under, output_of, run, wait_until
from test_kafka_read import producer_of, send
from windowed_sql import QUERIES, SQL, check_like_a_finite_file

from tools.kafka.broker import PASSWORD

FOLLOW = ("--follow", "--checkpointInterval=20ms")


def table(kafka, topic, columns="", name="t", **properties):
    columns = f"({columns})" if columns else ""
    location = f"LOCATION '{kafka.address}/{topic}' TBLPROPERTIES '{json.dumps(properties)}'"
    return f"CREATE EXTERNAL TABLE {name} {columns} TYPE kafka {location};\n"


def rows(script):
    return [tuple(json.loads(line).values()) for line in output_of(*SQL, "--format=jsonl", script).splitlines()]


def topic_of(kafka, messages, partitions=1):
    topic = kafka.create_topic(partitions=partitions)
    send(kafka, topic, messages)
    return topic


@pytest.mark.parametrize(
    ("messages", "columns", "expected"),
    [
        (['{"n": 1, "at": {"city": "Oslo"}}', None, '{\n "n": 2\n}'], "n + 1, at.city", [(2, "Oslo"), (3, None)]),
        (['1,"a,b"', "2,c\r\n"], "column1 + 1, column2", [(2, "a,b"), (3, "c")]),
        (["one line", "and\nanother"], "line", [("one line",), ("and\nanother",)]),
        (['::1 - - [01/May/2024:10:00:00 +0000] "GET /a HTTP/1.1" 404 7'], "path, status", [("/a", 404)]),
    ],
    ids=["json", "csv", "lines", "access"],
)
def test_format_and_columns_are_inferred(kafka, messages, columns, expected):
    assert rows(f"SELECT {columns} FROM 'kafka://{kafka.address}/{topic_of(kafka, messages)}'") == expected


def test_only_wanted_columns_are_decoded_and_tombstones_are_counted(kafka):
    topic = topic_of(kafka, ['{"n": 1, "m": 2}', None, '{"n": 3, "m": "many"}'])
    script = table(kafka, topic, "N BIGINT, m BIGINT")
    done = run(*SQL, script + "SELECT SUM(n) AS s FROM t")
    assert done.stdout == "s\n4\n"
    assert "tombstones skipped: 1" in done.stderr
    assert f'{topic}[0] at offset 2: field "m"' in run(*SQL, script + "SELECT m FROM t").stderr


def test_columns_of_the_message_and_beams_nested_layout(kafka):
    source, copy = kafka.create_topic(partitions=2), kafka.create_topic()
    producer = producer_of(kafka)
    headers = [("h", b"1"), ("g", None), ("h", b"2")]
    producer.produce(source, '{"a": 1, "b": "x"}', key="k", partition=1, timestamp=5000, headers=headers)
    assert producer.flush(TIMEOUT) == 0
    assert rows(f"SELECT * FROM 'kafka://{kafka.address}/{source}?metadata'") == [
        (1, "x", "k", "1970-01-01T00:00:05Z", source, 1, 0, {"g": None, "h": "2"})
    ]
    flat = table(kafka, source, "_offset BIGINT, a INT, _key VARCHAR, b VARCHAR")
    assert rows(flat + "SELECT * FROM t") == [(0, 1, "k", "x")]

    nested = """event_timestamp TIMESTAMP, message_key VARBINARY,
        headers ARRAY<ROW<"key" VARCHAR, "values" ARRAY<VARBINARY>>>, payload ROW<a INT, b VARCHAR>"""
    script = table(kafka, source, nested, format="json") + table(kafka, copy, nested, "u", format="csv")
    assert rows(script + "SELECT payload.b FROM t") == [("x",)]
    output_of(*SQL, script + "INSERT INTO u SELECT * FROM t")
    (message,) = committed(kafka, copy)
    assert (message["key"], message["ts"], message["payload"]) == ("k", 5000, "1,x")
    assert message["headers"] == ["g", None, "h", "1", "h", "2"]


def test_start_and_end(kafka):
    topic = topic_of(kafka, [(0, str(n), 1000 * (n + 1)) for n in range(6)])
    for start, end in [({"0": 2}, {f"{topic}[0]": 4}), ("1970-01-01 00:00:03", "1970-01-01T00:00:05Z")]:
        assert rows(table(kafka, topic, "n INT", format="csv", start=start, end=end) + "SELECT * FROM t") == [
            (2,),
            (3,),
        ]


@pytest.mark.parametrize(
    ("properties", "expected"),
    [({}, "a,1.50"), ({"format": "json", "at_least_once": True}, '{"name":"a","price":1.50}')],
)
def test_what_is_inserted_reads_back(kafka, properties, expected):
    topic = kafka.create_topic()
    script = table(kafka, topic, "name VARCHAR, price DECIMAL(5, 2)", **properties)
    assert rows(script + "INSERT INTO t VALUES ('a', 1.5); SELECT * FROM t") == [("a", 1.5)]
    assert [(message["key"], message["payload"]) for message in committed(kafka, topic)] == [(None, expected)]


def test_refusals_say_what_to_do(kafka):
    empty = f"'kafka://{kafka.address}/{kafka.create_topic()}'"
    assert "has no messages yet to infer columns from; declare them" in error_of(*SQL, f"SELECT * FROM {empty}")
    Path("in.csv").write_text("k\n1\n")
    keyless = f"INSERT INTO {empty} SELECT COUNT(*) FROM 'in.csv' GROUP BY k"
    assert "declare the table with a PRIMARY KEY" in error_of(*SQL, "--follow", keyless)
    assert 'did you mean "start"' in error_of(*SQL, table(kafka, "x", strat="latest") + "SELECT * FROM t")
    assert 'needs a "registry"' in error_of(*SQL, table(kafka, "x", format="avro") + "SELECT * FROM t")


def test_secrets_are_neither_shown_nor_stored(kafka):
    source, target = topic_of(kafka, ['{"n": 1}']), kafka.create_topic()

    def script(password, query):
        properties = json.dumps({"properties": kafka.secure_properties() | {"sasl.password": password}})
        place = f"TYPE kafka LOCATION '{kafka.secure_address}/{source}' TBLPROPERTIES '{properties}'"
        return f"CREATE EXTERNAL TABLE t {place}; {query}"

    insert = f"INSERT INTO 'kafka://{kafka.address}/{target}' SELECT * FROM t"
    assert PASSWORD not in output_of(*SQL, script(PASSWORD, f"EXPLAIN {insert}"))
    with subprocess.Popen([*SQL, *FOLLOW, script(PASSWORD, insert)]) as job:
        try:
            while not committed(kafka, target):
                assert job.poll() is None
        finally:
            job.kill()
    assert not any(PASSWORD.encode() in content for content in files_under(".millrace").values())
    refusal = error_of(*SQL, *FOLLOW, script("not-the-one", insert))
    assert "cannot log in" in refusal
    assert "not-the-one" not in refusal
    # That job got its columns from the checkpoint, under the same name, and failed only once it ran.
    assert "CREATE" not in refusal
    assert len(list(Path(".millrace").iterdir())) == 1


@pytest.mark.parametrize(
    ("columns", "query"),
    [
        ("", "SELECT k, SUM(v) AS s FROM t GROUP BY k HAVING MOD(SUM(v), 3) <> 0"),
        (
            "k BIGINT, s BIGINT, PRIMARY KEY (k)",
            """SELECT a.k, a.s + b.s AS s FROM (SELECT k, SUM(v) AS s FROM t GROUP BY k) a
               JOIN (SELECT k, MAX(v) AS s FROM t GROUP BY k) b ON a.k = b.k WHERE MOD(a.s, 3) <> 0""",
        ),
    ],
    ids=["the result's key", "primary key"],
)
def test_upserts_compact_to_the_finite_answer_across_kills(kafka, columns, query):
    source, target = kafka.create_topic(partitions=2), kafka.create_topic(partitions=3)
    script = table(kafka, source, "k BIGINT, v BIGINT", format="json") + table(
        kafka, target, columns, "u", format="json"
    )
    chance = random.Random(1)

    def compacted():
        latest = {message["key"]: message["payload"] for message in committed(kafka, target)}
        return {key: tuple(json.loads(value).values()) for key, value in latest.items() if value is not None}

    for part in range(3):
        values = [json.dumps({"k": chance.randrange(40), "v": chance.randrange(100)}) for _ in range(600)]
        send(kafka, source, [(n % 2, value, 0) for n, value in enumerate(values)])
        expected = {f'{{"k":{row[0]}}}': row for row in rows(script + query)}
        with Job(*SQL, *FOLLOW, f"{script} INSERT INTO u {query}") as job:
            job.await_while_running(lambda expected=expected: compacted() == expected)
            # The job is killed while it works on these.
            send(kafka, source, values * (part < 2))
    assert any(message["payload"] is None for message in committed(kafka, target))


def test_each_partition_has_its_own_watermark(kafka):
    def message(partition, second):
        return partition, "x", 1000 * second

    # One partition is read to its end long before the other, whose records would then all be late.
    topic = topic_of(kafka, [message(0, 1000), *(message(1, 1 + n // 100) for n in range(20_000)), message(1, 1000)], 2)
    script = table(kafka, topic, "_timestamp TIMESTAMP, WATERMARK FOR _timestamp AS _timestamp - INTERVAL '1' SECOND")
    script += "SELECT COUNT(*) AS n FROM t GROUP BY TUMBLE(_timestamp, INTERVAL '500' SECOND)"
    with Job(*SQL, "--follow", script, stdout=subprocess.PIPE) as job:
        assert [job.stdout.readline(), job.stdout.readline()] == [b"n\n", b"20000\n"]


class Topic:
    table_type = "kafka"
    PARTITIONS = 3

    def __init__(self, kafka):
        self.kafka, self.name = kafka, kafka.create_topic(partitions=self.PARTITIONS)
        self.location = f"{kafka.address}/{self.name}"

    def add(self, lines):
        """The records that only close windows go to every partition."""
        everywhere = range(self.PARTITIONS)
        places = [everywhere if json.loads(line)["id"] < 0 else [n % self.PARTITIONS] for n, line in enumerate(lines)]
        send(self.kafka, self.name, [(at, line, 0) for line, some in zip(lines, places, strict=True) for at in some])


@pytest.mark.parametrize("kind", QUERIES)
def test_a_windowed_query_gives_the_rows_of_a_finite_file(kafka, kind, tmp_path):
    check_like_a_finite_file(QUERIES[kind], Topic(kafka), tmp_path, kills=2)


def test_inspect_names_each_partitions_offset(kafka):
    topic = kafka.create_topic(partitions=2)
    producer = producer_of(kafka)
    for partition in (0, 0, 0, 1):
        producer.produce(topic, '{"n": 1}', partition=partition)
    producer.flush()

    def positions():
        report = run(SQL[0], "inspect", "--format=json", "job").stdout
        return [(at["input"], at["partition"], at["offset"]) for at in json.loads(report or "{}").get("positions", [])]

    script = table(kafka, topic, "n BIGINT") + "SELECT n FROM t"
    with subprocess.Popen([*SQL, *FOLLOW, "--checkpointDir=job", script], stdout=subprocess.DEVNULL) as job:
        try:
            wait_until(lambda: positions() == [(topic, 0, 3), (topic, 1, 1)])
        finally:
            job.kill()
    assert "partition 0, at offset 3" in output_of(SQL[0], "inspect", "job")
