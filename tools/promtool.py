"""Finds Prometheus' promtool, or takes it out of Debian's package, whose installation would start a server."""

import shutil
import sys
import tempfile
from pathlib import Path

from tools import jars


def find() -> Path:
    if installed := shutil.which("promtool"):
        return Path(installed)
    program = jars.CACHE.with_name("promtool")
    if not program.exists():
        print("fetching promtool", file=sys.stderr)
        program.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=program.parent) as folder:
            jars.output_of(["env", f"--chdir={folder}", "apt-get", "download", "prometheus"])
            jars.output_of(["dpkg-deb", "--extract", next(Path(folder).glob("*.deb")), folder])
            Path(folder, "usr/bin/promtool").rename(program)
    return program
