"""Text tables through `millrace sql`: pipes, followed files and restarts."""

import gzip
import os
import signal
import subprocess
import time

import pytest
from programs import BIN, TIMEOUT, error_of, output_of

SQL = (BIN / "millrace", "sql")


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def wait_for(condition):
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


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
                wait_for(lambda rows=expected: len(written()) >= len(rows) or process.poll() is not None)
            finally:
                process.send_signal(ending)
        assert written() == expected
    (rejects,) = (tmp_path / "job" / "rejects").iterdir()
    assert "inferred from a sample" in rejects.read_text()


def test_following_needs_a_line_or_declared_columns(tmp_path):
    (tmp_path / "new.log").touch()
    assert "no lines yet" in error_of(*SQL, "--follow", "SELECT * FROM 'new.log'")
