"""Builds a Go program from its module, into the cache that all clones share."""

import shutil
import sys
from pathlib import Path

from tools import jars


def install(package: str) -> Path:
    """The program of a package such as github.com/OWNER/NAME@VERSION."""
    name, _, version = package.rpartition("/")[2].partition("@")
    folder = jars.CACHE.with_name(f"{name}-{version}")
    if not (folder / name).exists():
        if not shutil.which("go"):
            sys.exit(f"{name} is built from source, by a current release of Go; install one. Debian 12's is too old.")
        print(f"building {package}", file=sys.stderr)
        jars.output_of(["env", f"GOBIN={folder}", "go", "install", package])
    return folder / name
