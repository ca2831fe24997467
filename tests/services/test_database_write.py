"""Writing to a real PostgreSQL."""

import json
import os
import random
import re
import shutil
import signal
import threading
import time
from pathlib import Path

import pytest
from database_checks import FOLLOW, CommitLoser, append, create, declared, quoted, stored
from faulty_proxy import FaultyTcpProxy
from kafka_checks import Job
from programs import BIN, TIMEOUT, error_of, files_under, output_of, run
from runner_fixtures import prism  # noqa: F401
from test_kafka_read import producer_of, send
from windowed_sql import SQL

pytest_plugins = ["databases"]

LONG = bool(os.environ.get("MILLRACE_LONG"))
KILLS, RESTARTS = (40, 3) if LONG else (5, 0)
SEED = int(os.environ.get("MILLRACE_SEED", "10"))
TEXTS = ["", "\\N", "\\.", "a\tb\nc\rd\\", "'); DROP TABLE x; --", '{"a,b"}', "NULL", " é😀 ", "\b\v\x01"]


def place(postgres, table, port=None, query=""):
    return f"'{postgres.url(port)}/{table}{query}'"


def rejects():
    return [json.loads(line) for path in Path().glob("**/rejects/*.jsonl") for line in path.read_text().splitlines()]


def test_a_copy_of_a_table_has_the_same_values(postgres):
    postgres.sql("CREATE TYPE written_mood AS ENUM ('sad', 'ok')")
    columns = """b bool, i2 int2, i8 int8, f4 float4, f8 float8, d numeric(38, 10), n numeric, t text, c char(3),
        y bytea, day date, clock time, ts timestamp, tz timestamptz, span interval, u uuid, j json, jb jsonb,
        e written_mood, ints int[], grid int[][], texts text[], ys bytea[], js jsonb[], moments timestamptz[]"""
    values = r"""
        (true, -32768, -9223372036854775808, 0.1, 5e-324, -1234567890123456789012345678.0123456789, 1e-60, 'a', 'b',
         '\x005c0a', '0044-03-15 BC', '23:59:59.999999', '0001-01-01 00:00:00.000001 BC', '2024-03-31 02:30+05:30',
         '1 mon -2 days 3 s', gen_random_uuid(), '{"a":  "\u0000\n"}', '[1.50, "\\"]', 'ok', '{1,NULL}',
         '{{1,2},{3,4}}', ARRAY['NULL', NULL, '', 'a"b\c,{}', E'\t\n'], ARRAY['\x00'::bytea], ARRAY['[1]'::jsonb],
         '{"0100-01-01 00:00+00 BC",infinity}'),
        (false, 0, 0, 'NaN', '-Infinity', 0, 'NaN', '', '', '', 'infinity', '00:00', '-infinity',
         '20000-01-01 00:00+00', '0', NULL, 'null', '"x"', 'sad', '{}', '{}', '{}', '{}', '{}', '{}')"""
    source = create(postgres, columns, f"INSERT INTO {{t}} VALUES {values}", "INSERT INTO {t} DEFAULT VALUES")
    copy = create(postgres, columns)
    output_of(*SQL, f"INSERT INTO {place(postgres, copy)} SELECT * FROM {place(postgres, source)}")
    original, copied = (postgres.sql(f"SELECT r::text FROM {name} AS r ORDER BY b") for name in (source, copy))
    assert copied == original


@pytest.mark.parametrize("upsert", [False, True])
def test_names_and_texts_stay_what_they_are(postgres, upsert):
    table, key = f'odd "{upsert}"; --.{{0}}', "k'\"); {1}"
    name, key_name = ('"' + text.replace('"', '""') + '"' for text in (table, key))
    postgres.sql(f'CREATE TABLE {name} ({key_name} text PRIMARY KEY, "select" jsonb, "Id" serial, n int DEFAULT 7)')
    append("in.jsonl", [{"text": text} for text in TEXTS])
    script = declared("t", postgres.url(), table=name, upsert=upsert)
    script += f"""INSERT INTO t ({key_name}, "select") SELECT text, MAP['x', ARRAY[text]] FROM 'in.jsonl'"""
    for _ in range(1 + upsert):
        output_of(*SQL, script)
    found = stored(postgres, f'SELECT {key_name}, "select", n FROM {name}')
    assert sorted(found, key=str) == sorted(((text, {"x": [text]}, 7) for text in TEXTS), key=str)


def test_literals_take_their_columns_types(postgres):
    table = create(postgres, "n int, day date, at timestamptz, span interval, s text DEFAULT 'own'")
    insert = "(n, day, at, span) VALUES (NULL, '2024-05-01', '2024-05-01 12:00:00+02:00', INTERVAL '-25' HOUR);"
    insert += f"INSERT INTO {place(postgres, table)} (n, span) VALUES (2, INTERVAL '-14' MONTH);"
    script = f"INSERT INTO {place(postgres, table)} {insert}"
    script += declared("t", f"{postgres.url()}/{table}", "s VARCHAR, N INT") + "INSERT INTO t (n) VALUES (1)"
    output_of(*SQL, script)
    assert postgres.sql(f"SELECT n, day, at, span, s FROM {table} ORDER BY n").split("\n") == [
        "1||||own",
        "2|||-1 years -2 mons|own",
        "|2024-05-01|2024-05-01 10:00:00+00|-1 days -01:00:00|own",
    ]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELECT n AS id, n AS cuont FROM 'in.csv'", 'has no column "cuont"; did you mean "count"'),
        ("SELECT n AS id, n / 2e0 AS count FROM 'in.csv'", "is bigint, which cannot take"),
        ("SELECT n AS id, CAST(n AS VARCHAR) AS count FROM 'in.csv'", 'for the column "count"'),
        ("SELECT n AS count FROM 'in.csv'", "is NOT NULL and has no default"),
        ("SELECT MAX(n) AS id, n AS count FROM 'in.csv' GROUP BY n", 'replaced by ("count"), and table'),
        ("SELECT COUNT(*) AS id FROM 'in.csv' GROUP BY n", "declare a PRIMARY KEY"),
        ("SELECT COUNT(*) AS id FROM 'in.csv'", "select a constant"),
    ],
)
def test_mistakes_are_refused_at_the_start(postgres, query, message):
    Path("in.csv").write_text("n\n1\n")
    table = create(postgres, "id int PRIMARY KEY, count bigint")
    assert message in error_of(*SQL, "--follow", f"INSERT INTO {place(postgres, table)} {query}")
    assert not stored(postgres, f"SELECT * FROM {table}")


def test_a_missing_table_is_named(postgres):
    assert '"nowhere" does not exist' in error_of(*SQL, f"INSERT INTO {place(postgres, 'nowhere')} SELECT 1 AS n")


def test_a_finite_job_writes_all_or_nothing(postgres):
    table = create(postgres, "id int PRIMARY KEY, s text CHECK (s <> 'bad')")
    good = [{"id": n, "s": "x" * 200} for n in range(12_000)]
    append("in.jsonl", [*good, {"id": -1, "s": "bad"}])
    insert = f"INSERT INTO {place(postgres, table)} SELECT * FROM 'in.jsonl'"
    message = error_of(*SQL, insert)
    assert '{"id":"-1","s":"bad"}' in message
    assert "violates check constraint" in message
    assert stored(postgres, f"SELECT count(*) FROM {table}") == [(0,)]

    append("in.jsonl", [{"id": 5, "s": "again"}, {"id": -2, "s": "a\0b"}, {"id": 2**40, "s": "far"}, {"id": -3}])
    run(*SQL, "--onBadRecord=reject", insert)
    assert stored(postgres, f"SELECT count(*), min(id) FROM {table}") == [(12_001, -3)]
    reasons = " ".join(reject["reason"] for reject in rejects())
    assert len(rejects()) == 4
    assert all(cause in reasons for cause in ("check constraint", "duplicate key", "holds a NUL", "out of range"))


@pytest.mark.parametrize("fault", ["before", "after", "zombie"])
@pytest.mark.parametrize("is_endless", [False, True])
def test_a_lost_commit_repeats_nothing(postgres, fault, is_endless):
    # The index makes a second try wait for a transaction that is still open.
    table = create(postgres, "id int UNIQUE" if fault == "zombie" else "id int")
    append("in.jsonl", [{"id": n} for n in range(100)])
    with CommitLoser(postgres, [fault]) as proxy:
        insert = f"INSERT INTO {place(postgres, table, proxy.port)} SELECT * FROM 'in.jsonl'"
        if is_endless:
            with Job(*SQL, *FOLLOW, insert) as job:
                job.await_while_running(lambda: stored(postgres, f"SELECT * FROM {table}"))
                job.end_with(signal.SIGTERM)
        else:
            output_of(*SQL, insert)
        assert not proxy.faults
    assert stored(postgres, f"SELECT * FROM {table} ORDER BY id") == [(n,) for n in range(100)]


def test_a_finite_job_outlasts_cut_connections(postgres):
    table = create(postgres, "id int, s text")
    append("in.jsonl", [{"id": n, "s": "x" * 1000} for n in range(12_000)])
    address = f"{postgres.host}:{postgres.port}"
    with FaultyTcpProxy(address, rate=1, after=(1 << 20, 11 << 20), most_cuts=2) as proxy:
        output_of(*SQL, f"INSERT INTO {place(postgres, table, proxy.port)} SELECT * FROM 'in.jsonl'")
        assert proxy.cuts == 2
    assert stored(postgres, f"SELECT count(*), count(DISTINCT id) AS ids FROM {table}") == [(12_000, 12_000)]


def test_a_finite_job_is_not_ended_for_idling(postgres):
    setting = "idle_in_transaction_session_timeout"
    table = create(postgres, f"id int, allowed text DEFAULT current_setting('{setting}')")
    insert = f"INSERT INTO {place(postgres, table)} SELECT 1 AS id"
    output_of(*SQL, insert, env=os.environ | {"PGOPTIONS": f"-c {setting}=1h"})
    assert stored(postgres, f"SELECT allowed FROM {table}") == [("0",)]


def test_writes_of_one_job_that_wait_for_each_other_fail(postgres):
    postgres.sql("CREATE TABLE twice (id int PRIMARY KEY, name text, price numeric, grid int[], sizes jsonb)")
    append("items.jsonl", [{"id": 1}])
    message = error_of(BIN / "test_database_write_program", f"--database={postgres.url()}", "--mode=twice")
    assert "waits for a row that another write of this job has changed" in message
    assert stored(postgres, "SELECT * FROM twice") == []


def test_an_endless_job_updates_deletes_and_sets_refused_rows_aside(postgres):
    postgres.sql("CREATE DOMAIN written_small AS int NOT NULL CHECK (VALUE < 100)")
    table = create(postgres, "id serial PRIMARY KEY, k text UNIQUE, total written_small")
    script = declared("t", "in.jsonl", "k VARCHAR, v INT")
    script += f"INSERT INTO {place(postgres, table)} SELECT k, SUM(v) AS total FROM t GROUP BY k HAVING SUM(v) > 0"
    Path("in.jsonl").touch()
    with Job(*SQL, *FOLLOW, script) as job:
        for changes, expected in [
            ([("a", 1), ("b", 2), (None, 3)], [("a", 1), ("b", 2), (None, 3)]),
            ([("a", -1), ("b", 500), (None, 4)], [("b", 2), (None, 7)]),
            ([("a", 5), ("b", -502), (None, -7)], [("a", 5)]),
        ]:
            append("in.jsonl", [{"k": k, "v": v} for k, v in changes])
            job.await_while_running(lambda: stored(postgres, f"SELECT k, total FROM {table} ORDER BY k") == expected)  # noqa: B023
        job.end_with(signal.SIGTERM)
    assert [reject["element"] for reject in rejects()] == ['{"k":"b","total":"502"}']


def test_an_error_that_may_be_the_tables_stops_the_job_until_rows_are_rejected(postgres):
    function = "BEGIN IF NEW.id = 2 THEN PERFORM FROM missing; END IF; RETURN NEW; END"
    table = create(
        postgres,
        "id int",
        f"CREATE FUNCTION {{t}}_check() RETURNS trigger LANGUAGE plpgsql AS '{function}'",
        "CREATE TRIGGER broken BEFORE INSERT ON {t} FOR EACH ROW EXECUTE FUNCTION {t}_check()",
    )
    append("in.jsonl", [{"id": n} for n in (1, 2, 3)])
    command = [*SQL, *FOLLOW, f"INSERT INTO {place(postgres, table)} SELECT * FROM 'in.jsonl'"]
    with Job(*command) as job:
        assert job.wait(TIMEOUT) == 1
        assert '{"id":"2"}' in job.log()
        assert '"missing" does not exist' in job.log()
    with Job(*command, "--onBadRecord=reject") as job:
        job.await_while_running(lambda: stored(postgres, f"SELECT * FROM {table} ORDER BY id") == [(1,), (3,)])
    assert [reject["element"] for reject in rejects()] == ['{"id":"2"}']


def test_a_newer_run_fences_the_older(postgres):
    table = create(postgres, "id int")
    append("in.jsonl", [{"id": 1}])
    command = [*SQL, *FOLLOW, f"INSERT INTO {place(postgres, table)} SELECT * FROM 'in.jsonl'"]

    def has(*ids):
        return lambda: stored(postgres, f"SELECT * FROM {table} ORDER BY id") == [(n,) for n in ids]

    with Job(*command, directory="old") as old:
        old.await_while_running(has(1))
        with Job(*command, directory="new") as new:
            new.await_while_running(has(1, 1))
            append("in.jsonl", [{"id": 2}])
            assert old.wait(TIMEOUT) == 1
            assert "fenced" in old.log()
            new.await_while_running(has(1, 1, 2))


def test_a_job_directory_that_was_put_back_repeats_nothing_unasked(postgres):
    table = create(postgres, "id int")
    command = [*SQL, *FOLLOW, f"INSERT INTO {place(postgres, table)} SELECT * FROM 'in.jsonl'"]

    def ids():
        return [n for (n,) in stored(postgres, f"SELECT * FROM {table} ORDER BY id")]

    def run_until(*expected, directory="job"):
        with Job(*command, directory=directory) as job:
            job.await_while_running(lambda: ids() == list(expected))
            job.end_with(signal.SIGTERM)

    append("in.jsonl", [{"id": 1}])
    run_until(1)
    shutil.copytree("job", "older")
    append("in.jsonl", [{"id": 2}])
    run_until(1, 2)
    with Job(*command, directory="older") as job:
        assert job.wait(TIMEOUT) == 1
    assert "disagree on what has been committed" in job.log()
    assert ids() == [1, 2]
    postgres.sql(re.search("UPDATE .*'", job.log())[0])
    run_until(1, 2, 2, directory="older")


def test_a_password_is_neither_shown_nor_stored(postgres):
    postgres.sql("CREATE ROLE written_clerk LOGIN PASSWORD 'firstword'; CREATE SCHEMA written AUTHORIZATION miller")
    table = create(postgres, "id int", "GRANT SELECT, INSERT ON {t} TO written_clerk")
    append("in.jsonl", [{"id": 1}])

    def insert(password):
        url = f"postgresql://written_clerk:{password}@{postgres.host}:{postgres.port}/{postgres.database}/{table}"
        return f"INSERT INTO '{url}?marker_table=written.marks' SELECT * FROM 'in.jsonl'"

    assert "firstword" not in output_of(*SQL, f"EXPLAIN {insert('firstword')}")
    for mistaken in ("wrongword", "wrong/word", "1?wrongword"):
        assert "wrong" not in error_of(*SQL, insert(mistaken))
    assert "permission denied" in error_of(*SQL, *FOLLOW, insert("firstword"))
    postgres.sql("GRANT ALL ON SCHEMA written TO written_clerk")
    names = set()
    for count, password in enumerate(["firstword", "secondword"], 1):
        postgres.sql(f"ALTER ROLE written_clerk PASSWORD {quoted(password)}")
        with Job(*SQL, *FOLLOW, insert(password)) as job:
            job.await_while_running(lambda: len(stored(postgres, f"SELECT * FROM {table}")) == count)  # noqa: B023
            job.end_with(signal.SIGTERM)
        assert not any(password.encode() in content for content in files_under(".").values())
        names |= set(stored(postgres, "SELECT job_name FROM written.marks"))
        append("in.jsonl", [{"id": 2}])
    assert len(names) == 1


@pytest.mark.parametrize("mode", ["structs", "rows"])
def test_elements_replace_and_delete_rows_in_order(postgres, mode):
    columns = "sizes jsonb, grid int[], price numeric, name text, id int8 PRIMARY KEY"
    postgres.sql(f"DROP TABLE IF EXISTS stock; CREATE TABLE stock ({columns}); INSERT INTO stock (id) VALUES (1), (2)")
    Path("items.jsonl").write_text("""{"id": 1, "is_sold_out": true}
        {"id": 3, "name": "old"}
        {"id": 4}
        {"id": 3, "name": "new", "price": 1.50, "grid": [[1], [2]], "sizes": {"s": 0.5}, "is_sold_out": false}
        {"id": 4, "is_sold_out": true}
        {"id": 2, "is_sold_out": true}
        {"id": 2, "name": "back"}""")
    output_of(BIN / "test_database_write_program", f"--database={postgres.url()}", f"--mode={mode}")
    assert postgres.sql("SELECT * FROM stock ORDER BY id") == '|||back|2\n{"s": 0.5}|{{1},{2}}|1.50|new|3'


def test_workers_look_up_and_upsert(postgres, prism):  # noqa: F811
    names = create(postgres, "id int, s text", "INSERT INTO {t} VALUES (1, 'one')")
    table = create(postgres, "id int PRIMARY KEY, s text", "INSERT INTO {t} VALUES (1, 'old')")
    Path("in.csv").write_text("id\n1\n2\n")
    # The runner's network has no way to the server.
    settings = f"?host={postgres.folder}&port={postgres.port}&user={postgres.user}"

    def insert(more):
        target, source = (f"postgresql:///{postgres.database}/{name}{settings}" for name in (table, names))
        return f"""INSERT INTO '{target}{more}' SELECT f.id, s FROM 'in.csv' AS f
            LEFT JOIN '{source}' FOR SYSTEM_TIME AS OF PROCTIME() USING (id)"""

    assert "would append its rows twice" in error_of(*prism.prefix, *SQL, *prism.flags, insert(""))
    output_of(*prism.prefix, *SQL, *prism.flags, insert("&upsert"))
    assert stored(postgres, f"SELECT * FROM {table} ORDER BY id") == [(1, "one"), (2, None)]


def test_the_example_adds_each_session(kafka, postgres):
    table = create(postgres, "name text, began timestamptz, ended timestamptz, views bigint")
    topic = kafka.create_topic()
    views = [("ada", 1), ("bob", 2), ("ada", 9), ("ada", 30), ("last", 100)]
    send(kafka, topic, [(0, json.dumps({"name": name}), 1000 * second) for name, second in views])
    options = [f"--servers={kafka.address}", f"--topic={topic}", f"--database={postgres.url()}", f"--table={table}"]
    query = f"SELECT name, extract(epoch FROM began) AS a, extract(epoch FROM ended), views FROM {table} ORDER BY a"
    with Job(BIN / "kafka_sessions_to_postgres", *options, "--gap=10s", "--checkpointInterval=20ms") as job:
        job.await_while_running(lambda: len(stored(postgres, query)) >= 3)
    assert stored(postgres, query) == [("ada", 1, 9, 2), ("bob", 2, 2, 1), ("ada", 30, 30, 1)]


@pytest.mark.parametrize(
    ("columns", "query"),
    [
        (
            "k bigint PRIMARY KEY, n bigint, s bigint",
            "SELECT k, COUNT(*) AS n, SUM(v) AS s FROM t GROUP BY k HAVING MOD(SUM(v), 3) <> 0",
        ),
        ("k bigint, v bigint", "SELECT k, v FROM t"),
    ],
    ids=["updating", "appending"],
)
def test_kafka_to_postgres_is_exact_across_kills(kafka, postgres, columns, query):
    topic, table = kafka.create_topic(partitions=3), create(postgres, columns)
    source = declared("t", f"kafka://{kafka.address}/{topic}", "k BIGINT, v BIGINT", format="json")
    command = [*SQL, *FOLLOW, f"{source} INSERT INTO {place(postgres, table)} {query}"]
    chance = random.Random(SEED)
    restarts = chance.sample(range(1, KILLS), RESTARTS)
    is_over, sent = threading.Event(), []

    def keep_sending():
        producer, values = producer_of(kafka), random.Random(SEED)
        while not is_over.wait(0.01):
            for _ in range(20):
                sent.append((values.randrange(200), len(sent)))
                producer.produce(topic, json.dumps(dict(zip("kv", sent[-1], strict=True))), partition=len(sent) % 3)
        assert producer.flush(TIMEOUT) == 0

    def marker():
        exists = postgres.sql("SELECT to_regclass('millrace_commits')")
        return exists and postgres.sql(f"SELECT block FROM millrace_commits WHERE target = '{table}'")

    sender = threading.Thread(target=keep_sending)
    sender.start()
    try:
        for kill in range(KILLS):
            before = marker()
            with Job(*command) as job:
                # Most kills come once it is at work, and the others while it starts.
                if kill in restarts or chance.random() < 0.8:
                    job.await_while_running(lambda: marker() != before, 0.05)  # noqa: B023
                time.sleep(chance.uniform(0, 0.2))
                if kill in restarts:
                    postgres.stop([signal.SIGQUIT, signal.SIGINT][restarts.index(kill) % 2])
                    postgres.start()
                    before = marker()
                    job.await_while_running(lambda: marker() != before, 0.05)  # noqa: B023
                assert job.poll() is None
    finally:
        is_over.set()
        sender.join()
    assert marker(), "the runs that were killed must have done some of the work"

    # The server works out the answer for itself.
    plain = create(postgres, "k bigint, v bigint", f"INSERT INTO {{t}} VALUES {', '.join(map(str, sent))}")
    expected = sorted(stored(postgres, query.replace("FROM t", f"FROM {plain}")))
    with Job(*command) as job:
        job.await_while_running(lambda: set(stored(postgres, f"SELECT * FROM {table}")) == set(expected), 0.1)
        job.end_with(signal.SIGTERM)
    assert sorted(stored(postgres, f"SELECT * FROM {table}")) == expected
    assert not rejects()
