"""The progress bar, the status line and the summary, of mr::main and of millrace sql."""

import re
import subprocess
from pathlib import Path

from dashboard import SQL, append, requests
from programs import BIN, run
from terminal import Terminal

PROGRAM = BIN / "test_main_program"
LOG_LINE = r"\S+Z info .*"


def add_line(text):
    with Path("in").open("a") as file:
        file.write(f"{text}\n")


def test_an_endless_job_has_a_status_line_below_its_log():
    add_line("one")
    with Terminal(PROGRAM, "--inputFile=in", "--follow", size=(24, 120), wraps=True) as terminal:
        terminal.wait_for(lambda lines: lines and re.match(r"running for \d+s \| 1 record", lines[-1]))
        add_line("two")
        terminal.wait_for(lambda lines: "| 2 records" in lines[-1] and "watermark" in lines[-1])
        terminal.process.terminate()
        assert terminal.finish() == 0
    lines = terminal.lines()
    (summary,) = [line for line in lines if not re.fullmatch(LOG_LINE, line)]
    assert re.fullmatch(r"stopped after [\d.]+s: 2 records read, [\d.]+/s", summary)
    assert [line.split()[-1] for line in lines if " saw " in line] == ["one", "two"]


def test_a_finite_job_has_a_bar_and_then_a_summary():
    add_line("wait")
    with Terminal(PROGRAM, "--inputFile=in", stdin=subprocess.PIPE, wraps=True) as terminal:
        terminal.wait_for(lambda lines: lines and lines[-1].startswith(f"[{'#' * 24}] 100% read"))
        terminal.process.stdin.close()
        assert terminal.finish() == 0
    (summary,) = [line for line in terminal.lines() if not re.fullmatch(LOG_LINE, line)]
    assert re.fullmatch(r"done in [\d.]+s: 1 record read from 5 B, [\d.]+/s", summary)


def test_what_a_program_prints_by_itself_stays_whole():
    Path("in").touch()
    with Terminal(PROGRAM, "--inputFile=in", "--follow", "--print", size=(24, 100), wraps=True) as terminal:
        terminal.wait_for(lambda lines: lines and lines[-1].startswith("running for"))
        add_line("one")
        # It prints 10,000 characters, which fill rows exactly.
        terminal.wait_for(lambda lines: " " * 99 + "x" in lines)
        terminal.process.terminate()
        assert terminal.finish() == 0
    lines = terminal.lines()
    assert lines[lines.index(" " * 99 + "x") - 99 :][:99] == [""] * 99


def test_results_on_the_terminal_get_no_line_between_them():
    append("a.log", requests(0))
    query = "SELECT path, COUNT(*) AS n FROM 'logs/a.log' GROUP BY path"
    with Terminal(*SQL, "--follow", "--format=csv", query) as printing, Terminal(*SQL, "--follow", query) as table:
        table.wait_for(lambda lines: lines[-2:-1] == ["(1 row)"] and lines[-1].startswith("running for"))
        printing.wait_for(lambda lines: "+I,/,1" in lines)
        append("a.log", requests(1))
        table.wait_for(lambda lines: lines[:-1] == ["path | n", "-----+--", "/    | 2", "(1 row)"])
        printing.wait_for(lambda lines: "+U,/,2" in lines)
        assert b"running" not in printing.received


def test_an_insert_has_a_summary_and_a_quick_query_none():
    append("a.log", requests(0, 1) + "no request\n")
    script = "INSERT INTO 'out.csv' SELECT path FROM 'logs/a.log'; SELECT 7 AS n"
    with Terminal(*SQL, "--onBadRecord=reject", script) as terminal:
        assert terminal.finish() == 0
    assert terminal.lines()[-4:] == ["n", "-", "7", "(1 row)"]
    assert re.fullmatch(r"done in \S+: 2 records read from \d+ B(, \S+/s)?, 1 bad", terminal.lines()[-5])


def test_it_is_quiet_when_piped_or_told_to_be():
    add_line("one")
    assert all(re.fullmatch(LOG_LINE, line) for line in run(PROGRAM, "--inputFile=in").stderr.splitlines())
    for flags, options in [
        ([], {"stdout": subprocess.PIPE}),
        (["--logLevel=warn"], {}),
        ([], {"env": {"TERM": "dumb"}}),
    ]:
        with Terminal(PROGRAM, "--inputFile=in", *flags, **options) as terminal:
            assert terminal.finish() == 0
        assert all(re.fullmatch(LOG_LINE, line) for line in terminal.lines())
