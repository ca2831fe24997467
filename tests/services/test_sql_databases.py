"""The SQL table types postgresql, trino and presto: reading, filters and lookups, against real servers."""

import json
import os
import random
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from database_checks import FOLLOW, append, create, declared, quoted, rows, stored
from http_server import HOST
from kafka_checks import Job
from programs import error_of, output_of
from windowed_sql import SQL

pytest_plugins = ["databases"]

ODD = "o'dd\\\"); --"
UUID = "0a0a0a0a-0000-4000-8000-00000000000b"
AS_OF = "FOR SYSTEM_TIME AS OF PROCTIME()"


def plan_of(script, query):
    return output_of(*SQL, f"{script} EXPLAIN {query}")


def check_filters(script, pushed, kept):
    """Each gives the rows for which the engine itself finds it true."""
    conditions = [*pushed, *kept]
    union = " UNION ALL ".join(f"SELECT {n} AS n, id FROM t WHERE {term}" for n, term in enumerate(conditions))
    tests = ", ".join(f"({term}) AS c{n}" for n, term in enumerate(conditions))
    truths = rows(f"{script} SELECT id, {tests} FROM t")
    expected = {term: sorted(row[0] for row in truths if row[1 + n]) for n, term in enumerate(conditions)}
    found = rows(script + union)
    assert {term: sorted(row[1] for row in found if row[0] == n) for n, term in enumerate(conditions)} == expected
    assert len({tuple(ids) for ids in expected.values()}) > 3
    scans = [line for line in plan_of(script, union).splitlines() if "Scan " in line]
    assert {term: " where " in scan for term, scan in zip(conditions, scans, strict=True)} == {
        term: term in pushed for term in conditions
    }


def test_postgres_tests_what_it_means_as_we_do(postgres):
    postgres.sql("""CREATE COLLATION any_case (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
        CREATE TYPE asked_size AS ENUM ('small', 'large')""")
    table = create(
        postgres,
        """id int, s text COLLATE any_case, c char(2), x float8, r float4, d numeric(6, 2), at timestamptz, b bool,
           u uuid, e asked_size, j jsonb, day date""",
        f"""INSERT INTO {{t}} VALUES
            (1, 'a', 'a', 'NaN', 0.1, 1.5, '2024-01-01 00:00+00', true, '{UUID}', 'small', 'null', '0001-01-01 BC'),
            (2, 'A', 'ab', '-0', 2, -1, '2024-01-01 03:00+05:30', false, NULL, 'large', '1', 'infinity'),
            (3, 'B', '', 'Infinity', 'NaN', 0, '2024-01-01 05:00+00', NULL, NULL, NULL, NULL, '2024-01-01'),
            (4, {quoted(ODD)}, NULL, 1, NULL, NULL, NULL, true, NULL, NULL, NULL, NULL),
            (5, 'é', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)""",
        "INSERT INTO {t} (id) VALUES (-6)",
    )
    pushed = ["s = 'a'", "s <> 'a'", "s < 'a'", "NOT (s IN ('a', 'b', 'é'))", f"s = {quoted(ODD)}", "s LIKE 'a%'"]
    pushed += ["x > 5", "x = 0", "NOT (x <= 1)", "r = 0.1e0", "r >= 2", "d >= 1.499", "id > 2.5", "-6 = id"]
    pushed += ["id < 5000000000", "at < '2024-01-01 00:00:00'", "at = '2024-01-01 05:30:00+05:30'", "b", "NOT b"]
    pushed += [f"u = '{UUID}'", "e < 'm'", "e = 'none'", "s IS NULL OR id = 1", "day > DATE '2000-01-01'"]
    kept = [
        "c = 'a'",
        "s > 'é'",
        f"u = '{UUID.upper()}'",
        "u = 'x'",
        "j IS NULL",
        "UPPER(s) = 'A'",
        "id = 1 OR c = 'ab'",
    ]
    check_filters(declared("t", f"{postgres.url()}/{table}"), pushed, kept)


@pytest.mark.parametrize("scheme", ["trino", "presto"])
def test_trino_tests_what_it_means_as_we_do(trino, scheme):
    trino.sql(f"""CREATE TABLE memory.default.asked_{scheme} AS SELECT * FROM (VALUES
        (1, 'a', nan(), 1.5, TIMESTAMP '2024-01-01 03:00:00.000 +05:30', DATE '2024-01-01', CHAR 'a '),
        (2, 'B', 7e0, -1.0, TIMESTAMP '2024-01-01 01:00:00.000 UTC', NULL, NULL),
        (3, {quoted(ODD)}, NULL, NULL, NULL, DATE '1999-01-01', 'ab'),
        (4, 'é', 1e0, 0.0, NULL, NULL, NULL)) AS v (id, s, x, d, at, day, c)""")
    url = trino.url(f"memory/default/asked_{scheme}").replace("trino", scheme, 1)
    pushed = ["s < 'a'", f"s IN ({quoted(ODD)}, 'é')", "d > 0.25", "at < '2024-01-01 00:00:00'", "day IS NULL"]
    check_filters(declared("t", url, splits=1), pushed, ["x > 5", "c = 'a'"])


def test_an_oid_is_compared_as_a_number(postgres):
    table = create(postgres, "id oid", "INSERT INTO {t} VALUES (1), (2), (3), (4294967295)")
    pushed = ["id > -1", "id = -1", "id < 5000000000", "id > 2.5", "id IN (1, 2)"]
    check_filters(declared("t", f"{postgres.url()}/{table}"), pushed, [])


def test_a_server_that_never_finishes_connecting_is_soon_given_up():
    direct = os.environ | {"no_proxy": "*"}
    with socket.create_server((HOST, 0)) as silent:
        location = f"trino://ada@{HOST}:{silent.getsockname()[1]}/a/b/c?tls=verify&timeout=300ms&attempts=5"
        assert "cannot reach Trino" in error_of(*SQL, f"SELECT * FROM '{location}'", env=direct)
        silent.setblocking(False)
        for _ in range(3):
            silent.accept()[0].close()
        with pytest.raises(BlockingIOError):
            silent.accept()


def test_only_the_used_columns_are_asked_for(postgres):
    view = "CREATE VIEW {t}_view AS SELECT id, 1 / (id - 1) AS broken FROM {t}"
    table = create(postgres, "id int", "INSERT INTO {t} VALUES (1), (2)", view)
    location = f"'{postgres.url()}/public/{table}_view'"
    assert rows(f"SELECT SUM(id), COUNT(*) FROM {location}; SELECT COUNT(*) FROM {location}") == [(3, 2), (2,)]
    assert "division by zero" in error_of(*SQL, f"SELECT SUM(broken) FROM {location}")


def test_declared_columns_queries_and_passwords(postgres, monkeypatch):
    table = create(postgres, '"Id" numeric, s text', "INSERT INTO {t} VALUES (1, 'a'), (2, NULL)")
    Path("password").write_text(postgres.password + "\n")
    monkeypatch.setenv("THE_PASSWORD", postgres.password)
    server = f"{postgres.user}@{postgres.host}:{postgres.port}/{postgres.database}"
    script = f"""CREATE EXTERNAL TABLE t (id BIGINT, s VARCHAR NOT NULL) TYPE postgresql
        LOCATION '{server}/{table}' TBLPROPERTIES '{{"password_file": "password"}}';"""
    assert rows(script + "SELECT * FROM t WHERE id = 1") == [(1, "a")]
    assert 'field "s"' in error_of(*SQL, script + "SELECT MAX(s) FROM t")
    query = declared("q", f"postgres://{server}?password_env=THE_PASSWORD", query=f"SELECT count(*) AS n FROM {table}")
    assert rows(query + "SELECT n + 1 FROM q WHERE n > 0") == [(3,)]
    assert 'did you mean "splits"' in error_of(*SQL, f"SELECT * FROM 'postgresql://{server}/t?split=2'")
    assert "needs either a name" in error_of(*SQL, f"SELECT * FROM 'postgresql://{server}'")
    assert "is only read" in error_of(*SQL, query + "INSERT INTO q VALUES (1)")


def check_lookups(script, joins):
    """Each gives the rows of the join that reads the table once."""
    for join in joins:
        query = f"{script} SELECT f.n, d.* FROM 'facts.jsonl' AS f {join}"
        expected = sorted(rows(query.format("")), key=str)
        assert expected
        assert sorted(rows(query.format(AS_OF)), key=str) == expected, join


def test_a_lookup_gives_what_a_join_does(postgres):
    table = create(
        postgres,
        "id int2, s text, c char(3), u uuid, d numeric(5, 1), v int",
        """INSERT INTO {t} SELECT n % 3000, 'k' || n % 7, n % 5, md5((n % 9)::text)::uuid, n / 2.0, n
           FROM generate_series(1, 4000) AS n""",
        f"INSERT INTO {{t}} (id, s, u, v) VALUES (NULL, {quoted(ODD)}, '{UUID}', 0), (1, NULL, NULL, NULL)",
    )
    chance = random.Random(3)
    facts = [{"n": n, "id": chance.randrange(3500), "s": f"k{chance.randrange(8)}"} for n in range(5000)]
    odd = [ODD, "a\0b", None, UUID, UUID.upper(), "1", "1  "]
    append("facts.jsonl", [*facts, *({"n": -n, "id": 2**40 if n else None, "s": s} for n, s in enumerate(odd))])
    script = declared("t", f"{postgres.url()}/{table}", cache_size="1KB")
    script += "CREATE VIEW w AS SELECT id, COALESCE(v, -1) AS v FROM t WHERE id <> 2;"
    check_lookups(
        script.replace("{", "{{").replace("}", "}}"),
        [
            "JOIN t {} AS d ON d.id = f.id",
            "LEFT JOIN t {} AS d ON f.id = d.id AND d.s = f.s AND d.v > 100",
            "LEFT JOIN t {} AS d ON d.d = f.id AND d.v < 2 * f.n",
            "JOIN t {} AS d ON d.s = f.s AND d.v < 2",
            "JOIN t {} AS d ON d.c = f.s",
            "JOIN t {} AS d ON d.u = f.s",
            "LEFT JOIN w {} AS d USING (id)",
        ],
    )
    plan = plan_of(script, f"SELECT d.s FROM 'facts.jsonl' AS f JOIN t {AS_OF} AS d ON d.id = f.id AND d.v > 1")
    assert 'where "v" > 1: id, s' in plan
    assert "cached for 10s" in plan


def test_characters_that_the_database_lacks_match_nothing(postgres):
    postgres.sql("CREATE DATABASE latin ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0")
    postgres.sql(
        """CREATE TABLE t (id int, s text, c char(2));
        INSERT INTO t VALUES (1, 'a', 'a'), (2, 'é', 'é'), (3, 'b', 'b'), (4, NULL, NULL)""",
        "latin",
    )
    script = declared("t", postgres.url().removesuffix(postgres.database) + "latin/t")
    check_filters(script, ["s = 'a'"], ["s = '€'", "s IN ('é', '😀')", "s <> '€'"])
    append("in.jsonl", [{"n": n, "s": s, "c": s + " "} for n, s in enumerate("aé€", 1)])
    for key in ("t.s = i.s", "t.c = i.c", "t.s = i.s AND t.id = i.n"):
        found = rows(f"{script} SELECT n, id FROM 'in.jsonl' i LEFT JOIN t {AS_OF} ON {key} ORDER BY n")
        assert found == [(1, 1), (2, 2), (3, None)]


def test_a_lookup_in_trino(trino):
    append("facts.jsonl", [{"n": n, "id": n % 30, "s": ["PERU", ODD, "CHINA"][n % 3]} for n in range(100)])
    joins = ["LEFT JOIN t {} AS d ON d.nationkey = f.id", "JOIN t {} AS d ON d.name = f.s AND d.regionkey = f.id - 2"]
    check_lookups(f"CREATE EXTERNAL TABLE t LOCATION '{trino.url('tpch/tiny/nation')}?splits=1';", joins)


@pytest.mark.parametrize(
    ("join", "message"),
    [
        (f"f JOIN t {AS_OF} ON t.id > f.id", "needs a term in ON that equates one of its columns (id)"),
        (f"f FULL JOIN t {AS_OF} ON t.id = f.id", "use JOIN or LEFT JOIN"),
        ("f JOIN t FOR SYSTEM_TIME AS OF f.ts ON t.id = f.id", "has only its present rows"),
        (f"(SELECT COUNT(*) AS n FROM f) JOIN t {AS_OF} ON t.id = n", "look it up before the grouping"),
    ],
)
def test_lookups_that_cannot_work_are_refused(postgres, join, message):
    Path("f.jsonl").touch()
    script = declared("f", "f.jsonl", "id INT, ts TIMESTAMP")
    script += declared("t", f"{postgres.url()}/{create(postgres, 'id int, j json')}")
    assert message in error_of(*SQL, "--follow", f"{script} SELECT * FROM {join}")


@pytest.mark.parametrize(("lifetime", "second"), [("0s", "new"), ("1h", "old")])
def test_an_answer_is_kept_for_its_lifetime(postgres, lifetime, second):
    table = create(postgres, "id int, s text", "INSERT INTO {t} VALUES (1, 'old'), (2, 'old')")
    append("f.jsonl", [{"id": 1}])
    script = declared("f", "f.jsonl", "id INT, now AS PROCTIME()")
    script += declared("t", f"{postgres.url()}/{table}", cache_lifetime=lifetime)
    script += "SELECT s FROM f JOIN t FOR SYSTEM_TIME AS OF f.now ON t.id = f.id"
    with Job(*SQL, *FOLLOW, "--format=jsonl", script, stdout=subprocess.PIPE) as job:
        assert json.loads(job.stdout.readline()) == {"s": "old"}
        postgres.sql(f"""UPDATE {table} SET s = 'new';
            SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'millrace'""")
        append("f.jsonl", [{"id": 1}, {"id": 2}])
        assert [json.loads(job.stdout.readline())["s"] for _ in range(2)] == [second, "new"]


def test_rows_that_wait_for_an_answer_survive_a_restart_and_are_not_late(postgres):
    names = create(postgres, "id int, s text", "INSERT INTO {t} VALUES (0, 'even'), (1, 'odd')")
    counts = create(postgres, "s text, n int")
    script = declared("f", "f.jsonl", "id INT, t BIGINT, ts AS TIMESTAMP_SECONDS(t), WATERMARK FOR ts AS ts")
    script += f"""INSERT INTO '{postgres.url()}/{counts}' SELECT s, COUNT(*) AS n
        FROM f JOIN '{postgres.url()}/{names}?cache_lifetime=0s' {AS_OF} AS d ON d.id = f.id
        GROUP BY s, TUMBLE(ts, INTERVAL '10' SECOND)"""
    append("f.jsonl", [{"id": t % 2, "t": t} for t in range(12)])
    waits = "SELECT 1 FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND application_name = 'millrace'"
    with Job(*SQL, *FOLLOW, script) as job, subprocess.Popen(postgres.psql(), stdin=subprocess.PIPE) as locker:
        job.await_while_running(lambda: stored(postgres, f"SELECT * FROM {counts}"))
        locker.stdin.write(f"BEGIN; LOCK {names};\n".encode())
        locker.stdin.flush()
        lock = f"SELECT 1 FROM pg_locks WHERE relation = '{names}'::regclass AND mode = 'AccessExclusiveLock'"
        job.await_while_running(lambda: postgres.sql(lock))
        append("f.jsonl", [{"id": t % 2, "t": t} for t in range(12, 32)])
        job.await_while_running(lambda: postgres.sql(waits))
        job.end_with(signal.SIGTERM)
    with Job(*SQL, *FOLLOW, script) as job:
        job.await_while_running(lambda: len(stored(postgres, f"SELECT * FROM {counts}")) >= 6)
    assert sorted(stored(postgres, f"SELECT * FROM {counts}")) == [("even", 5)] * 3 + [("odd", 5)] * 3
