"""Running the built programs as a user does."""

import os
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
BIN = BUILD / "bin"
SHARED_DATA = Path(os.environ.get("MILLRACE_SHARED_DATA", ROOT.parent / "shared" / "data")).resolve()
TIMEOUT = 120

needs_shared_data = pytest.mark.skipif(not SHARED_DATA.is_dir(), reason="the outside test data is absent")


def run(*command, **options):
    """The finished process, whatever its exit code."""
    defaults = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8", "timeout": TIMEOUT}
    if "input" not in options:
        defaults["stdin"] = subprocess.DEVNULL
    return subprocess.run(command, **defaults | options)


def output_of(*command, **options):
    result = run(*command, **options)
    assert result.returncode == 0, f"{result.stdout}\n{result.stderr}"
    return result.stdout


def error_of(*command, **options):
    """The message of a job that must fail without printing a result."""
    result = run(*command, **options)
    assert result.returncode == 1, result.stderr
    assert not result.stdout
    return result.stderr


def files_under(folder):
    """Every file's contents by its relative name, hidden ones too."""
    return {str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
