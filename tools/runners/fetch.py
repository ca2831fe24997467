"""Fetches a job server, or Beam's protocol files, into a cache that all clones share, and prints the path."""

import argparse
import shutil
import sys
from pathlib import Path

from tools import jars

PRISM = "github.com/apache/beam/sdks/v2/go/cmd/prism@v2.77.0"
NAMES = ("prism", "flink", "spark", "protocol")


def fetch(name: str) -> Path:
    """The path that --jobServer takes."""
    if name != "prism":
        return jars.fetch(Path(__file__).with_name(name) / "pom.xml")
    folder = jars.CACHE.with_name("prism-" + PRISM.rpartition("@")[2])
    if not (folder / "prism").exists():
        if not shutil.which("go"):
            sys.exit("Prism is built from source, by a current release of Go; install one. Debian 12's is too old.")
        print(f"building {PRISM}", file=sys.stderr)
        jars.output_of(["env", f"GOBIN={folder}", "go", "install", PRISM])
    return folder / "prism"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=NAMES)
    print(fetch(parser.parse_args().name))
