"""Text tables through `millrace sql`: pipes, followed files and restarts."""

import gzip
import os
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from programs import BIN, TIMEOUT, error_of, output_of, run, wait_until

SQL = (BIN / "millrace", "sql")


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("rows", [1, 100_000])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_what_was_sampled_of_standard_input_is_read_too(rows, pack, tmp_path):
    data = pack(("n,note\n" + "".join(f"{n},row {n}\n" for n in range(rows))).encode())
    query = "SELECT COUNT(*) AS c, SUM(n) AS s FROM '-'"
    expected = f"c,s\n{rows},{rows * (rows - 1) // 2}\n"
    assert output_of(*SQL, query, input=data, encoding=None).decode() == expected
    (tmp_path / "in").write_bytes(data)
    with (tmp_path / "in").open() as file:
        assert output_of(*SQL, query, stdin=file) == expected


def test_standard_input_can_be_described_and_then_read_once():
    described = output_of(*SQL, "DESCRIBE '-'; SELECT x.n + y.n AS s FROM '-' AS x, '-' AS y", input='{"n":2}\n')
    assert "BIGINT" in described
    assert described.endswith("s\n4\n")
    twice = "INSERT INTO 'a.csv' SELECT * FROM '-'; INSERT INTO 'b.csv' SELECT * FROM '-'"
    assert "can be read only once" in error_of(*SQL, twice, input="n\n1\n")


def test_empty_standard_input_has_no_rows():
    assert output_of(*SQL, "SELECT COUNT(*) AS c FROM '-'") == "c\n0\n"


@pytest.mark.parametrize("options", [[], ["--follow"]])
def test_a_slow_pipe_gives_rows_as_they_come(options):
    command = [*SQL, *options, "SELECT n + 1 AS m FROM '-'"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1) as process:
        process.stdin.write("n,note\n1,a\n")
        assert [process.stdout.readline(), process.stdout.readline()] == ["m\n", "2\n"]
        process.stdin.write("5,b\n")
        assert process.stdout.readline() == "6\n"
        process.stdin.close()
        assert process.wait(TIMEOUT) == 0


def test_a_named_pipe_is_a_table():
    reading, writing = os.pipe()
    os.write(writing, b"a;b\n1,5;x\n")
    os.close(writing)
    assert output_of(*SQL, f"SELECT * FROM '/dev/fd/{reading}'", pass_fds=[reading]) == "a,b\n1.5,x\n"
    os.close(reading)


def test_a_resumed_job_keeps_its_columns_and_writes_each_row_once(tmp_path):
    script = """CREATE EXTERNAL TABLE copy TYPE text LOCATION 'out.csv' TBLPROPERTIES '{"roll_interval": "50ms"}';
                INSERT INTO copy SELECT n FROM 'in.jsonl'"""

    def written():
        return [line for file in sorted(tmp_path.glob("out-*.csv")) for line in file.read_text().split()[1:]]

    # Inferred again, the column would be text, and would take the "x".
    for lines, expected, ending in (
        ('{"n":1}\n{"n":2}\n', ["1", "2"], signal.SIGKILL),
        ('{"n":"x"}\n{"n":3}\n', ["1", "2", "3"], signal.SIGINT),
    ):
        with (tmp_path / "in.jsonl").open("a") as file:
            file.write(lines)
        with subprocess.Popen([*SQL, "--follow", "--checkpointDir=job", script]) as process:
            try:
                wait_until(lambda rows=expected: len(written()) >= len(rows) or process.poll() is not None)
            finally:
                process.send_signal(ending)
        assert written() == expected
    (rejects,) = (tmp_path / "job" / "rejects").iterdir()
    assert "inferred from a sample" in rejects.read_text()


@contextmanager
def following(script):
    """The job, whose log is the file `log`."""
    with open("log", "w") as log, subprocess.Popen([*SQL, "--follow", script], stderr=log) as process:
        try:
            yield process
        finally:
            process.kill()


def await_log(process, words):
    wait_until(lambda: words in Path("log").read_text() or process.poll() is not None)
    assert process.poll() is None, Path("log").read_text()


@pytest.mark.parametrize(
    ("location", "start"), [("new.csv", None), ("*.csv", None), ("new.csv", ""), ("new.csv", "k,v\na,")]
)
def test_following_waits_for_rows_to_infer_from_also_when_it_resumes(location, start):
    Path("in").mkdir()
    source = Path("in/new.csv")
    if start is not None:
        source.write_text(start)
    script = f"""CREATE EXTERNAL TABLE copy TYPE text LOCATION 'out.csv' TBLPROPERTIES '{{"roll_interval": "1ms"}}';
                 INSERT INTO copy SELECT v + 1 AS w FROM 'in/{location}'"""

    def written():
        return [line for file in sorted(Path().glob("out-*.csv")) for line in file.read_text().split()[1:]]

    for news, text, expected in [
        ("waiting for the first records", "k,v\na,1\n", ["2"]),
        ("resuming", "k,v\nb,5\n", ["2", "6"]),
    ]:
        with following(script) as process:
            await_log(process, news)
            Path("next").write_text(text)
            Path("next").rename(source)
            wait_until(lambda rows=expected: written() == rows or process.poll() is not None)
            process.terminate()
            assert process.wait(TIMEOUT) == 0
        assert written() == expected
        source.unlink()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGUSR1])
def test_a_signal_ends_the_wait_for_rows(number):
    with following("INSERT INTO 'out.csv' SELECT * FROM 'new.log'") as process:
        await_log(process, "waiting for the first records: no file matches new.log yet")
        process.send_signal(number)
        assert process.wait(TIMEOUT) == 0
    assert os.listdir() == ["log"]


@pytest.mark.parametrize(("value", "is_refused"), [("2", True), ("CAST(RAND() * 1e15 AS BIGINT)", False)])
def test_a_job_resumes_only_with_its_own_values(value, is_refused):
    Path("in.csv").write_text("n\n1\n")

    def script(value):
        return f"INSERT INTO 'out.csv' SELECT n FROM 'in.csv' UNION ALL SELECT * FROM (VALUES ({value}), (0))"

    options = ["--follow", "--checkpointDir=job", "--experiments=stop_after_steps=1"]
    output_of(*SQL, *options, script("1" if is_refused else value))
    second = run(*SQL, *options, script(value))
    assert ("has other values" in second.stderr, second.returncode) == (is_refused, int(is_refused))


@pytest.mark.parametrize("location", ["out.csv", "out", "out/"])
def test_only_insert_overwrite_replaces_a_file(location):
    output_of(*SQL, f"INSERT INTO '{location}' SELECT 1 AS n")
    assert "write INSERT OVERWRITE" in error_of(*SQL, f"INSERT INTO '{location}' SELECT 2 AS n")
    assert output_of(*SQL, f"SELECT * FROM '{location}'") == "n\n1\n"
    assert output_of(*SQL, f"INSERT OVERWRITE '{location}' SELECT 3 AS n; SELECT * FROM '{location}'") == "n\n3\n"


def test_endless_input_cannot_overwrite(tmp_path):
    (tmp_path / "in.csv").write_text("n\n1\n")
    assert "use INSERT INTO" in error_of(*SQL, "--follow", "INSERT OVERWRITE 'out.csv' SELECT * FROM 'in.csv'")


def test_a_later_query_keeps_the_dead_letters_of_an_earlier_one(tmp_path):
    (tmp_path / "in.csv").write_text("a,b\nx,1\n2,y\n")
    table = """CREATE EXTERNAL TABLE t (a BIGINT, b BIGINT) TYPE text LOCATION 'in.csv'
               TBLPROPERTIES '{"deadLetterFile": "bad.txt"}';"""
    output_of(*SQL, table + "SELECT a FROM t; SELECT COUNT(*) FROM t; SELECT b FROM t")
    assert {path.name: path.read_text() for path in tmp_path.glob("bad*")} == {"bad.txt": "x,1\n", "bad-2.txt": "2,y\n"}


@pytest.mark.parametrize(
    ("location", "cause"),
    [
        ("ftp://me:secret@host/x.csv", "no file system for ftp://"),
        ("jdbc:mysql://me:secret@host/shop/orders", "no file system for jdbc:mysql://"),
        ("~/x.csv", "~ is not expanded"),
        ("x.parquet", ".parquet files are not written"),
        ("x.XLSX", ".xlsx files are not written"),
    ],
)
def test_a_location_that_would_not_get_what_is_meant_is_refused(location, cause, tmp_path):
    assert cause in error_of(*SQL, f"INSERT INTO '{location}' SELECT 1")
    assert not list(tmp_path.iterdir())


def test_a_changelog_that_is_read_back_prints_as_it_was(tmp_path):
    (tmp_path / "log.csv").write_text("op,k\n+I,+I\n-D,a\n=1+1,a\n")
    assert output_of(*SQL, "SELECT * FROM 'log.csv'") == 'op,k\n+I,"\'+I"\n-D,a\n"\'=1+1",a\n'
