"""Flink SQL in one JVM, which runs one query after another."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

from bench.harness import BUILD, CORES, ROOT, Cost
from bench.nexmark import queries
from bench.transforms.peer import ISOLATED, JVM, OPENS
from tools.jars import fetch, output_of

SOURCES = Path(__file__).parent / "flink"
CLASSES = BUILD / "flink" / "nexmark-classes"
BACK_ENDS = ("hashmap", "rocksdb")
SETTINGS = {
    "parallelism.default": CORES,
    "pipeline.object-reuse": "true",
    "table.local-time-zone": "UTC",
    "table.exec.mini-batch.enabled": "true",
    "table.exec.mini-batch.allow-latency": "2s",
    "table.exec.mini-batch.size": 50_000,
    "table.optimizer.agg-phase-strategy": "TWO_PHASE",
    "table.optimizer.distinct-agg.split.enabled": "true",
    "taskmanager.memory.managed.size": "2g",
    "execution.checkpointing.incremental": "true",
    "restart-strategy.type": "none",
}


def in_flinks_dialect(script: str) -> str:
    """On one line. Only the quoting differs."""
    return " ".join(re.sub(r"\bdateTime\b", "`dateTime`", re.sub("--.*", "", script)).replace('"', "`").split())


class Flink:
    """Works in `folder`, inside a `with` block."""

    def __init__(self, folder: Path, heap_mib: int, checkpoint_seconds: int) -> None:
        jars = [fetch(ROOT / "bench" / "sql" / "flink" / "pom.xml"), fetch(SOURCES / "pom.xml")]
        self.version = next(jars[0].glob("flink-runtime-*.jar")).stem.removeprefix("flink-runtime-")
        path = ":".join([str(CLASSES), str(SOURCES), *(f"{each}/*" for each in jars)])
        shared = ROOT / "bench" / "transforms" / "flink"
        output_of(["javac", "-cp", path, "-sourcepath", shared, "-d", CLASSES, *SOURCES.glob("*.java")])
        heap = [f"-Xms{heap_mib}m", f"-Xmx{heap_mib}m", "-XX:+AlwaysPreTouch"]
        java = ["java", *JVM, *heap, *OPENS, f"-Djava.io.tmpdir={folder}", "-cp", path, "Nexmark", str(heap_mib)]
        self._folder, self._interval = folder, f"{checkpoint_seconds}s"
        with (folder / "flink.log").open("w") as log:
            self._process = subprocess.Popen(
                [*ISOLATED, *java], cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, text=True
            )

    def __enter__(self) -> "Flink":
        return self

    def __exit__(self, *_: object) -> None:
        self._process.communicate()

    def run(self, query: str, events: int, rate: int, back_end: str, keep_rows: bool = False) -> tuple[Cost, int]:
        """Also gives the number of rows that the changelog leaves."""
        checkpoints = self._folder / "flink-checkpoints"
        settings = SETTINGS | {
            "state.backend.type": back_end,
            "execution.checkpointing.interval": self._interval,
            "execution.checkpointing.dir": checkpoints.as_uri(),
            "keep-rows": str(keep_rows).lower(),
        }
        tables = (SOURCES / "schema.sql").read_text().format(events=events, rate=rate, keys=queries.SIDE_KEYS)
        views = "".join(re.findall("CREATE VIEW[^;]*;", queries.schema(events, rate)))
        assert self._process.stdin
        assert self._process.stdout
        print(*(f"{name}={value}" for name, value in settings.items()), file=self._process.stdin)
        print(in_flinks_dialect(tables + views + query), file=self._process.stdin, flush=True)
        answer = self._process.stdout.readline()
        if not answer:
            sys.exit(f"Flink failed on {query}\n{(self._folder / 'flink.log').read_text()}")
        shutil.rmtree(checkpoints, ignore_errors=True)
        wall, cpu, peak_mib, rows = json.loads(answer)
        return Cost(wall, cpu, peak_mib), rows

    def changelog(self, query: str, events: int, rate: int, back_end: str) -> str:
        self.run(query, events, rate, back_end, keep_rows=True)
        return (self._folder / "changelog.csv").read_text()
