"""Fetches a job server, or Beam's protocol files, into a cache that all clones share, and prints the path."""

import argparse
from pathlib import Path

from tools import go, jars

PRISM = "github.com/apache/beam/sdks/v2/go/cmd/prism@v2.77.0"
NAMES = ("prism", "flink", "spark", "protocol")


def fetch(name: str) -> Path:
    """The path that --jobServer takes."""
    if name != "prism":
        return jars.fetch(Path(__file__).with_name(name) / "pom.xml")
    return go.install(PRISM)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=NAMES)
    print(fetch(parser.parse_args().name))
