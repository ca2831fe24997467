"""What comes with the program: its version, man page, completions and systemd unit."""

import os
import re
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from programs import BIN, BUILD, ROOT, TIMEOUT, output_of, run, wait_until
from terminal import Terminal

MILLRACE = BIN / "millrace"
SHARE = ROOT / "cli/share"


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def commands():
    return re.findall(r"^  ([a-z]+) ", output_of(MILLRACE, "--help"), re.MULTILINE)


def flags_of(command):
    flags = re.findall(r"^  (--\w+)", output_of(MILLRACE, command, "--help"), re.MULTILINE)
    assert "--format" in flags
    return set(flags)


def test_version_is_the_projects():
    version = re.search(r"project\(millrace VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
    assert output_of(MILLRACE, "--version") == f"millrace {version}\n"


@needs("groff")
def test_man_page_has_all_of_the_help():
    page = run("groff", "-man", "-Tascii", "-ww", "-P-cbou", "-rLL=1000n", BUILD / "cli/millrace.1")
    assert page.stderr == ""
    text = " ".join(page.stdout.split())
    assert {"sql", "inspect"} <= set(commands())
    for command in commands():
        for line in output_of(MILLRACE, command, "--help").splitlines():
            assert " ".join(line.removeprefix("Usage:").removesuffix(":").split()) in text


@pytest.fixture(params=["bash", pytest.param("zsh", marks=needs("zsh"))])
def shell(request):
    """Completes one word, or lists all that it could become."""
    Path("functions").mkdir()
    shutil.copy(SHARE / "millrace.zsh", "functions/_millrace")
    Path("inputrc").write_text("set page-completions off\nset completion-query-items 0\nset show-all-if-ambiguous on\n")
    command, setup = {
        "bash": (["bash", "--norc"], f"source {shlex.quote(str(SHARE / 'millrace.bash'))}"),
        "zsh": (
            ["zsh", "-f"],
            "fpath+=$PWD/functions; autoload compinit; compinit -uD; LISTMAX=999; unsetopt listambiguous",
        ),
    }[request.param]
    environment = {"PATH": f"{BIN}:{os.environ['PATH']}", "HOME": os.getcwd(), "INPUTRC": "inputrc", "TERM": "dumb"}
    with Terminal(*command, size=(500, 300), env=environment) as terminal:
        terminal.type(f"{setup}; echo RE''ADY\n")
        terminal.wait_for(lambda _: b"READY" in terminal.received)

        def complete(typed):
            """Returns the line as it became, and all that was shown."""
            terminal.received = b""
            terminal.type(f"{typed}\t\x05'>'\x01echo '<''='\n")
            terminal.wait_for(lambda _: re.search(rb"<=.*>\r\n", terminal.received))
            shown = terminal.received.decode()
            return re.search(r"<=(.*?) ?>\r\n", shown)[1], shown

        yield complete


def test_completion(shell):
    Path("some_job").mkdir()
    Path("query.sql").touch()
    for typed, completed in {
        "ins": "inspect",
        "sql --fol": "sql --follow",
        "sql --checkpointD": "sql --checkpointDir",
        "sql --follow --format=j": "sql --follow --format=jsonl",
        "inspect --format=j": "inspect --format=json",
        "sql --file=que": "sql --file=query.sql",
        "sql -f que": "sql -f query.sql",
        "inspect some_": "inspect some_job",
    }.items():
        # zsh takes its own suffix back at the next key.
        assert shell(f"millrace {typed}")[0].rstrip("/=") == f"millrace {completed}"
    for command in commands():
        assert flags_of(command) <= set(re.findall(r"--\w+", shell(f"millrace {command} --")[1]))


def block_of_the_manual(language):
    return re.search(rf"```{language}\n(.*?)```", (ROOT / "docs/deploying.md").read_text(), re.DOTALL)[1]


@needs("systemd-analyze")
def test_systemd_accepts_the_unit():
    Path("errors.service").write_text(block_of_the_manual("ini").replace("/usr/bin/millrace", str(MILLRACE)))
    verdict = run("systemd-analyze", "verify", "./errors.service")
    assert verdict.returncode == 0
    assert "errors.service" not in verdict.stderr + verdict.stdout


def test_the_units_command_stops_at_a_checkpoint_on_its_signal():
    unit = dict(re.findall(r"^(\w+)=(.*)", block_of_the_manual("ini"), re.MULTILINE))
    Path("errors.sql").write_text(block_of_the_manual("sql").replace("/var/log/nginx/", ""))
    Path("access.log").write_text('::1 - - [01/May/2024:10:00:00 +0000] "GET /a HTTP/1.1" 500 7 "-" "-"\n')
    command = [MILLRACE, *shlex.split(unit["ExecStart"].replace("/etc/millrace/", ""))[1:]]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as job:
        try:
            wait_until(lambda: Path("job/checkpoint").exists() or job.poll() is not None)
            job.send_signal(signal.Signals[unit["KillSignal"]])
            log = job.communicate(timeout=TIMEOUT)[1]
        finally:
            job.kill()
    assert job.returncode == 0, log
    assert "stopped at a checkpoint" in log
