"""The millrace program, on pipes and on a terminal."""

import json
import random
import re
import signal
import stat
import subprocess
from contextlib import contextmanager

import pytest
from programs import BIN, TIMEOUT, error_of, output_of, run, wait_until
from terminal import Terminal
from windowed_sql import prompt_files

SQL = (BIN / "millrace", "sql")
COUNTS = "SELECT k, COUNT(*) AS n FROM 'in.csv' GROUP BY k"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.csv").write_text("k,v\na,1\nb,20\na,300\n")
    return tmp_path


def results(lines):
    return [line for line in lines if not re.match("running for |stopped after |done in ", line)]


def append(folder, text):
    with open(folder / "in.csv", "a") as file:
        file.write(text)


@contextmanager
def started(*arguments):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL}
    with subprocess.Popen([*SQL, *arguments], encoding="utf-8", **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def test_a_pipe_gets_csv_or_json_lines():
    query = "SELECT k, SUM(v) AS total FROM 'in.csv' GROUP BY k ORDER BY total"
    assert output_of(*SQL, query) == "k,total\nb,20\na,301\n"
    rows = output_of(*SQL, "--format", "jsonl", query).splitlines()
    assert [json.loads(row) for row in rows] == [{"k": "b", "total": 20}, {"k": "a", "total": 301}]


def test_statements_come_from_an_argument_a_file_or_a_pipe(folder):
    script = (
        "-- Copy it=first.\nINSERT OVERWRITE 'copy.csv' SELECT v FROM 'in.csv';\nSELECT MAX(v) AS v FROM 'copy.csv'"
    )
    (folder / "script.sql").write_text(script)
    assert output_of(*SQL, script) == output_of(*SQL, "-f", "script.sql") == output_of(*SQL, input=script) == "v\n300\n"


def test_a_parameter_is_a_value_and_never_sql():
    query = "SELECT v, :note AS note FROM 'in.csv' WHERE v > :least LIMIT :most"
    given = ("--param", "least=5", "--param=note=x', 007\\, --", "--param", "most=1")
    assert json.loads(output_of(*SQL, *given, "--format=jsonl", query)) == {"v": 20, "note": "x', 007\\, --"}


def test_a_mistake_shows_its_line_and_ends_the_script():
    lines = error_of(*SQL, "SELECT 1 AS n,\n  kk FROM 'in.csv'; SELECT 2").splitlines()
    assert lines[0].startswith("millrace: query:2:3: ")
    assert lines[1:] == ["  kk FROM 'in.csv'; SELECT 2", "  ^"]
    assert "missing.sql" in error_of(*SQL, "-f", "missing.sql")


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["SELECT", "1"], "put quotes around"),
        (["--folow", "SELECT 1"], "--follow"),
        (["--format=xml", "SELECT 1"], "jsonl"),
        (["-f", "x.sql", "SELECT 1"], "not both"),
        (["--param", "x", "SELECT 1"], "NAME=VALUE"),
        (["--stateTtl=0s", "SELECT 1"], "positive"),
    ],
)
def test_wrong_arguments(arguments, advice):
    result = run(*SQL, *arguments)
    assert result.returncode == 2
    assert advice in result.stderr


def test_a_script_that_is_named_without_its_flag_gets_advice():
    assert "give -f errors.sql" in run(*SQL, "errors.sql").stderr


@pytest.mark.parametrize("address", [(), ("0",), ("127.0.0.1:0",)])
def test_an_address_may_follow_ui_after_a_space(address):
    result = run(*SQL, "--ui", *address, "SELECT 41 + 1 AS n")
    assert result.stdout == "n\n42\n"
    assert "the dashboard is at http://127.0.0.1:" in result.stderr


def test_help():
    assert all(flag in output_of(*SQL, "--help") for flag in ("-f FILE", "--maxDelay", "--checkpointDir"))


@pytest.mark.parametrize("query", ["SELECT SUM(k) FROM 'in.csv'", "SELECT * FROM 'in.csv' WHERE k > 1"])
def test_text_in_the_place_of_a_number_gets_advice(query):
    error = error_of(*SQL, query)
    assert "TRY_CAST" in error
    assert "DESCRIBE" in error


def test_explain_names_a_distinct_count():
    assert "COUNT(k)" not in output_of(*SQL, "EXPLAIN SELECT COUNT(DISTINCT k) + 1 AS n FROM 'in.csv'")


def test_version():
    assert re.fullmatch(r"millrace \d+\.\d+\.\d+\n", output_of(BIN / "millrace", "--version"))


def test_a_changelog_has_an_op_column(folder):
    with started("--follow", "SELECT COUNT(*) AS n FROM 'in.csv' GROUP BY k HAVING k = 'b'") as process:
        assert [process.stdout.readline() for _ in range(2)] == ["op,n\n", "+I,1\n"]
        append(folder, "b,4\n")
        assert [process.stdout.readline()[-3:] for _ in range(2)] == [",1\n", ",2\n"]
        process.send_signal(signal.SIGINT)
        assert process.wait(TIMEOUT) == 0


def test_a_reader_that_leaves_ends_a_query_that_waits_for_input():
    with started("--follow", "SELECT v FROM 'in.csv'") as process:
        assert [process.stdout.readline() for _ in range(4)] == ["v\n", "1\n", "20\n", "300\n"]
        process.stdout.close()
        assert process.wait(TIMEOUT) == 128 + signal.SIGPIPE
        assert process.stderr.read() == ""


def test_a_limit_ends_endless_input():
    assert output_of(*SQL, "--follow", "SELECT v FROM 'in.csv' LIMIT 2") == "v\n1\n20\n"
    with subprocess.Popen(["yes", '{"n": 1}'], stdout=subprocess.PIPE) as endless:
        assert output_of(*SQL, "SELECT n FROM '-' LIMIT 2", stdin=endless.stdout) == "n\n1\n1\n"


def values_in(folder):
    return sorted(int(line) for path in folder.glob("[!.]*") for line in path.read_text().split()[1:])


def test_endless_inserts_run_together_and_resume_under_their_own_name(folder):
    inserts = [
        "INSERT INTO 'few/part.csv' SELECT v FROM 'in.csv' LIMIT 4",
        prompt_files("everything", "all/part.csv") + "INSERT INTO everything SELECT v FROM 'in.csv'",
    ]
    values = [1, 20, 300]
    for separator in ("; ", ";\n-- Spacing and comments are no part of the name.\n", ";\n"):
        with started("--follow", "--checkpointInterval=20ms", separator.join(inserts)) as process:
            values.append(values[-1] + 1)
            append(folder, f"c,{values[-1]}\n")
            wait_until(lambda: values[-1] in values_in(folder / "all"))
            process.terminate()
            assert process.wait(TIMEOUT) == 0
        assert values_in(folder / "all") == values
        assert values_in(folder / "few") == values[:4]
    assert [path.name[:4] for path in (folder / ".millrace").iterdir()] == ["sql-"]


def test_a_sort_that_does_not_fit_in_memory_spills(folder):
    generator = random.Random(1)
    rows = [(generator.randrange(5000), f"row{n:0150}") for n in range(150_000)]
    (folder / "large.csv").write_text("k,text\n" + "".join(f"{k},{text}\n" for k, text in rows))
    result = run(*SQL, "--memoryLimit=16MiB", "SELECT * FROM 'large.csv' ORDER BY k DESC")
    assert "spilling" in result.stderr
    assert result.stdout.splitlines()[1:] == [f"{k},{text}" for k, text in sorted(rows, key=lambda row: -row[0])]


def test_a_terminal_gets_an_aligned_and_harmless_table(folder):
    (folder / "odd.csv").write_text('name,n\n日本語,1\n"a\x1b[2Jb\n\u202e",\ne\u0301,1000\n')
    with Terminal(*SQL, "SELECT name, n FROM 'odd.csv'") as terminal:
        assert terminal.finish() == 0
        assert results(terminal.lines()) == [
            "name              |    n",
            "------------------+-----",
            "日本語            |    1",
            "a\\x1b[2Jb\\n\\u202e | NULL",
            "e\u0301                 | 1000",
            "(3 rows)",
        ]


def test_a_table_shows_endless_rows_as_they_come(folder):
    with Terminal(*SQL, "--follow", "SELECT v FROM 'in.csv'") as terminal:
        terminal.wait_for(lambda lines: "300" in lines)
        append(folder, "c,44\n")
        terminal.wait_for(lambda lines: results(lines) == ["  v", "---", "  1", " 20", "300", " 44"])


def test_an_updating_table_is_redrawn_in_order_within_the_screen(folder):
    with Terminal(*SQL, "--follow", COUNTS + " ORDER BY n DESC", size=(7, 24)) as terminal:
        terminal.wait_for(lambda lines: results(lines) == ["k | n", "--+--", "a | 2", "b | 1", "(2 rows)"])
        append(folder, "b,0\nb,0\nd,0\n" + "c" * 30 + ",0\n")
        rows = [f"{k:20} | {n}" for k, n in [("b", 3), ("a", 2), ("c" * 19 + "…", 1)]]
        terminal.wait_for(lambda lines: results(lines)[2:] == [*rows, "(4 rows, 1 not shown)"])
        terminal.type("\x03")
        assert terminal.finish() == 0
        assert results(terminal.lines())[-4:-1] == rows


def test_an_updating_table_resumes_from_its_checkpoint(folder):
    for count in (2, 3):
        append(folder, "b,0\n")
        with Terminal(*SQL, "--follow", "--checkpointDir=job", COUNTS) as terminal:
            terminal.wait_for(lambda lines, count=count: results(lines)[-3:] == ["a | 2", f"b | {count}", "(2 rows)"])
            terminal.type("\x03")
            assert terminal.finish() == 0


SLOW = "SELECT SUM(a.n * b.n + c.n) FROM 'numbers.csv' a, 'numbers.csv' b, 'numbers.csv' c;"


@pytest.fixture
def numbers(folder):
    (folder / "numbers.csv").write_text("n\n" + "".join(f"{n}\n" for n in range(10_000)))


@pytest.mark.usefixtures("numbers")
def test_long_work_has_a_progress_bar_that_goes_away():
    with Terminal(*SQL, SLOW) as terminal:
        terminal.wait_for(lambda lines: any("% read" in line for line in lines))
        terminal.type("\x03")
        assert terminal.finish() == 128 + signal.SIGINT
        assert not any("% read" in line for line in terminal.lines())


def answer(terminal, typed, expected, prompt="millrace>"):
    before = len(terminal.lines())
    terminal.type(typed)
    terminal.wait_for(lambda lines: lines[-1] == prompt and any(expected in line for line in lines[before:]))


@pytest.mark.usefixtures("numbers")
def test_the_prompt(folder):
    home = {"HOME": str(folder), "XDG_STATE_HOME": ""}
    with Terminal(*SQL, env=home) as terminal:
        terminal.wait_for(lambda lines: lines[-1:] == ["millrace>"])
        answer(terminal, "SELECT 'é;' ||\n", "...>", prompt="     ...>")
        answer(terminal, "'xy\x7f';\n", "é;x")
        answer(terminal, "SELECT nothing;\n", "^")
        secret = """CREATE EXTERNAL TABLE t TYPE text LOCATION 'x' TBLPROPERTIES '{"password": "hunter2"}';\n"""
        answer(terminal, secret + "SHOW TABLES;\n", "(1 row)")
        terminal.type(SLOW + "\n")
        terminal.wait_for(lambda lines: "% read" in lines[-1])
        terminal.type("\x03")
        terminal.wait_for(lambda lines: lines[-1].endswith("millrace>"))
        followed = """CREATE EXTERNAL TABLE f TYPE text LOCATION 'absent' TBLPROPERTIES '{"follow": true}';"""
        terminal.type(followed + "TABLE f;\n")
        terminal.wait_for(lambda lines: any("waiting for the first records" in line for line in lines))
        terminal.type("\x03")
        terminal.wait_for(lambda lines: lines[-1].endswith("millrace>"))
        answer(terminal, "SELECT half\n", "...>", prompt="     ...>")
        answer(terminal, "\x03", "millrace>")
        answer(terminal, "SELECT 6 * 7;\n", "42")
        terminal.type("\x04")
        assert terminal.finish() == 0

    history = folder / ".local/state/millrace/history"
    assert stat.S_IMODE(history.stat().st_mode) == 0o600
    assert "TABLES" in history.read_text()
    assert "hunter2" not in history.read_text()
    with Terminal(*SQL, env=home) as terminal:
        terminal.wait_for(lambda lines: lines[-1:] == ["millrace>"])
        answer(terminal, "\x1b[A\n", "42")
        terminal.type("quit\n")
        assert terminal.finish() == 0
