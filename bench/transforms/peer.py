"""Fetches Flink, compiles the Java in flink/ and runs it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.harness import BUILD
from tools.jars import fetch, output_of

SOURCES = Path(__file__).parent / "flink"
POM = SOURCES / "pom.xml"
CLASSES = BUILD / "flink" / "classes"
# The collector with the best throughput, and a heap that never has to grow.
JVM = ["-XX:+UseParallelGC", "-Xms6g", "-Xmx6g", "-XX:+UseTransparentHugePages"]
OPENS = [f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in ("java.util", "java.lang")]
# Flink's local cluster opens ports, so it gets a network of its own.
ISOLATED = ["unshare", "--map-root-user", "--net", "sh", "-c", 'PATH=$PATH:/usr/sbin; ip link set lo up && "$@"', "sh"]


@dataclass(frozen=True)
class Run:
    input: str
    parallelism: int
    nanos: float  # For each event.
    checksum: int


def prepare() -> str:
    """Returns Flink's version."""
    output_of(["javac", "-cp", class_path(), "-d", CLASSES, *SOURCES.glob("*.java")])
    return next(fetch(POM).glob("flink-runtime-*.jar")).stem.removeprefix("flink-runtime-")


def class_path() -> str:
    return f"{CLASSES}:{fetch(POM)}/*"


def run(events: int, row: str, inputs: Sequence[str]) -> list[Run]:
    output = output_of([*ISOLATED, "java", *JVM, *OPENS, "-cp", class_path(), "Rows", str(events), row, *inputs])
    return [Run(**json.loads(line)) for line in output.splitlines()]
