"""Fetches Flink, compiles the Java in flink/ and runs it."""

import json
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.harness import BUILD, Command

SOURCES = Path(__file__).parent / "flink"
HOME = BUILD / "flink"
CLASS_PATH = f"{HOME}/classes:{HOME}/lib/*"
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


def output_of(command: Command) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def prepare() -> str:
    """Returns Flink's version."""
    pom, fetched = SOURCES / "pom.xml", HOME / "pom.xml"
    if not (fetched.exists() and fetched.read_text() == pom.read_text()):
        print("fetching Flink's jars with Maven", file=sys.stderr)
        shutil.rmtree(HOME, ignore_errors=True)
        output_of(["mvn", "-q", "-B", "-f", pom, "dependency:copy-dependencies", f"-DoutputDirectory={HOME}/lib"])
        shutil.copy(pom, fetched)
    output_of(["javac", "-cp", CLASS_PATH, "-d", HOME / "classes", *SOURCES.glob("*.java")])
    return next(HOME.glob("lib/flink-runtime-*.jar")).stem.removeprefix("flink-runtime-")


def run(events: int, row: str, inputs: Sequence[str]) -> list[Run]:
    output = output_of([*ISOLATED, "java", *JVM, *OPENS, "-cp", CLASS_PATH, "Rows", str(events), row, *inputs])
    return [Run(**json.loads(line)) for line in output.splitlines()]
