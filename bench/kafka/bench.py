"""Kafka beside a bare librdkafka loop, Flink and Kafka Streams. The broker shares the machine's cores."""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from confluent_kafka import Consumer, TopicPartition

from bench import harness
from bench.harness import BIN, BUILD, CORES, Command, Contender, Cost
from bench.transforms.peer import ISOLATED, OPENS
from tools import jars
from tools.kafka.broker import POM, Broker

SOURCES = Path(__file__).parent
# Name, folder, and the jar that tells its version.
PEERS = [("Flink", "flink", "flink-runtime-"), ("Kafka Streams", "streams", "kafka-streams-")]
# The collector with the best throughput. Memory is compared too, so the heap grows only as far as the JVM sees fit.
PEER_JVM = ["-XX:+UseParallelGC", "-Xmx1g", *OPENS]
# Those of Kafka's own start script.
BROKER_JVM = ["-Xms1g", "-Xmx1g", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20", "-XX:MaxInlineLevel=15"]
PARTITIONS = 4
FIRST_MINUTE = 28_000_000
MINUTES, WARM_UP_MINUTES = 20, 6
RATE = 50_000
PATIENCE = 600  # Seconds.


@dataclass(frozen=True)
class Bench:
    broker: Broker
    arguments: argparse.Namespace
    targets: harness.Targets
    peers: dict[str, Command]

    def fill(self, topic: str, first_minute: int, minutes: int) -> list[bytes]:
        """Returns the results that the events must give."""
        sizes = map(str, (first_minute, minutes, self.arguments.events // MINUTES))
        return jars.output_of([BIN / "bench_kafka_fill", self.broker.address, topic, *sizes]).encode().splitlines()

    def job(self, name: str, source: str, *options: str) -> Command:
        return [
            BIN / "bench_kafka_job",
            f"--job={name}",
            f"--servers={self.broker.address}",
            f"--from={source}",
            *options,
        ]

    @contextmanager
    def topics(self, count: int, partitions: int) -> Iterator[list[str]]:
        names = [self.broker.create_topic(partitions=partitions) for _ in range(count)]
        yield names
        for deletion in self.broker.admin.delete_topics(names).values():
            deletion.result()


class Running:
    """An endless job, whose cost is read from /proc. It is killed at the end of a `with` block."""

    def __init__(self, command: Command) -> None:
        self._folder = tempfile.TemporaryDirectory(dir=BUILD)
        self._log = Path(self._folder.name, "log")
        with self._log.open("w") as log:
            self._process = subprocess.Popen(command, cwd=self._folder.name, stdout=log, stderr=log)

    def __enter__(self) -> "Running":
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()
        self._folder.cleanup()

    def check(self, deadline: float) -> None:
        if self._process.poll() is not None or time.perf_counter() > deadline:
            sys.exit(f"{self._process.args!r} did not give its results:\n{self._log.read_text()[-4000:]}")

    def cpu(self) -> float:
        fields = Path(f"/proc/{self._process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def peak_mib(self) -> float:
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def read(bench: Bench) -> None:
    with bench.topics(1, PARTITIONS) as (topic,):
        bench.fill(topic, FIRST_MINUTE, MINUTES)
        loops = [
            Contender(f"librdkafka, {queue} queue", [BIN / "bench_kafka_loop", bench.broker.address, topic, queue])
            for queue in ("long", "short")
        ]
        costs = harness.compare([Contender("Millrace", bench.job("read", topic)), *loops], bench.arguments.runs)
    floor = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    harness.print_costs(f"Reading {bench.arguments.events:,} messages; a peak below {floor} MiB does not show", costs)
    best = min(costs[loop.name].wall for loop in loops)
    bench.targets.at_least("Reading, beside the faster loop", 100 * best / costs["Millrace"].wall, 90, "%")


def aggregate_once(bench: Bench, name: str, command_for: Callable[[str, str], Command]) -> Cost:
    """From the moment that a job which has warmed up can see the events, until its last result is committed."""
    with bench.topics(2, PARTITIONS) as (views, totals):
        consumer = Consumer(
            {
                "bootstrap.servers": bench.broker.address,
                "group.id": "bench",
                "enable.auto.commit": False,
                "queued.min.messages": 10**6,
                "fetch.wait.max.ms": 50,
                "log_level": 0,
            }
        )
        consumer.assign([TopicPartition(totals, partition, 0) for partition in range(PARTITIONS)])

        def await_results(job: Running, expected: list[bytes]) -> Cost:
            start, cpu = time.perf_counter(), job.cpu()
            found: list[bytes] = []
            while len(found) < len(expected):
                job.check(start + PATIENCE)
                found += (each.value() for each in consumer.consume(10_000, 0.02) if not each.key().startswith(b"end"))
            cost = Cost(time.perf_counter() - start, job.cpu() - cpu, job.peak_mib())
            if sorted(found) != sorted(expected):
                sys.exit(f"the results of {name} are wrong")
            return cost

        warm_up = bench.fill(views, FIRST_MINUTE, WARM_UP_MINUTES)
        with Running(command_for(views, totals)) as job:
            await_results(job, warm_up)
            cost = await_results(job, bench.fill(views, FIRST_MINUTE + WARM_UP_MINUTES, MINUTES))
        consumer.close()
    return cost


def aggregate(bench: Bench) -> None:
    def ours(views: str, totals: str) -> Command:
        return bench.job("aggregate", views, f"--to={totals}")

    def theirs(command: Command) -> Callable[[str, str], Command]:
        return lambda views, totals: [*command, bench.broker.address, views, totals, str(CORES)]

    millrace = harness.median([aggregate_once(bench, "Millrace", ours) for _ in range(bench.arguments.runs)])
    costs = {name: aggregate_once(bench, name, theirs(command)) for name, command in bench.peers.items()}
    events = bench.arguments.events
    harness.print_table(
        f"{events:,} JSON events into one-minute totals of 10,000 keys, exactly once; one run of each JVM",
        ["Program", "Wall s", "CPU s", "Events for each CPU s", "Peak MiB"],
        (
            [name, f"{cost.wall:.2f}", f"{cost.cpu:.2f}", f"{events / cost.cpu:,.0f}", f"{cost.peak_mib:.0f}"]
            for name, cost in {"Millrace": millrace, **costs}.items()
        ),
    )
    for name, cost in costs.items():
        bench.targets.at_least(f"Events for each CPU-second, over {name}", cost.cpu / millrace.cpu, 10, "x")
        bench.targets.at_least(f"Memory of {name} over ours", cost.peak_mib / millrace.peak_mib, 10, "x")


def latency(bench: Bench) -> None:
    seconds = bench.arguments.seconds
    warm_up = 1 + seconds // 2

    def delays(source: str, copy: str) -> list[float]:
        sizes = map(str, (RATE, warm_up, seconds))
        output = jars.output_of([BIN / "bench_kafka_latency", bench.broker.address, source, copy, *sizes])
        return list(map(float, output.split()))

    def through_job(*options: str) -> list[float]:
        with bench.topics(2, 1) as (source, copy), Running(bench.job("copy", source, f"--to={copy}", *options)) as job:
            return [*delays(source, copy), 100 * job.cpu() / (warm_up + seconds)]

    with bench.topics(1, 1) as (topic,):
        rows = {"The broker alone, one topic": [*delays(topic, topic), 0]}
    rows["Exactly once, checkpoints each 1s"] = through_job()
    rows["Exactly once, checkpoints each 100ms"] = through_job("--checkpointInterval=100ms")
    rows["At least once"] = through_job("--atLeastOnce")
    harness.print_table(
        f"Copying {RATE:,} messages a second for {seconds} s: milliseconds from produce to consume",
        ["Path", "Median", "p99", "Highest", "Job's CPU, % of a core"],
        ([name, *(f"{figure:.1f}" for figure in figures)] for name, figures in rows.items()),
    )
    bench.targets.at_most("p99, at least once", rows["At least once"][1], 10, " ms")


def compile_peer(name: str, folder: str, jar: str) -> tuple[str, Command]:
    libraries, classes = jars.fetch(SOURCES / folder / "pom.xml"), BUILD / "kafka-peers" / folder
    class_path = f"{classes}:{libraries}/*"
    jars.output_of(
        ["javac", "-cp", class_path, "-d", classes, SOURCES / "View.java", SOURCES / folder / "Aggregate.java"]
    )
    version = next(libraries.glob(f"{jar}[0-9]*.jar")).stem.removeprefix(jar)
    return f"{name} {version}", ["java", *PEER_JVM, "-cp", class_path, "Aggregate"]


def isolate(poms: Sequence[Path]) -> None:
    """Starts over in a network that has only loopback, since Flink opens ports. Maven needs the real one."""
    for pom in poms:
        jars.fetch(pom)
    if "MILLRACE_ISOLATED" not in os.environ:
        command = [*ISOLATED, sys.executable, "-m", "bench.kafka.bench", *sys.argv[1:]]
        os.execvpe(command[0], command, os.environ | {"MILLRACE_ISOLATED": "1"})


def main() -> None:
    parts = {part.__name__: part for part in (read, aggregate, latency)}
    parser = harness.argument_parser(__doc__, list(parts), runs=3)
    parser.add_argument("--events", type=int, default=10_000_000, help="to read and to aggregate (default: 10 million)")
    parser.add_argument("--seconds", type=int, default=8, help="of each measurement of latency (default: 8)")
    parser.add_argument("--no-jvm-peers", action="store_true", help="leave out Flink and Kafka Streams")
    arguments = parser.parse_args()
    peers = PEERS if "aggregate" in arguments.only and not arguments.no_jvm_peers else []
    if peers:
        isolate([POM, *(SOURCES / folder / "pom.xml" for _, folder, _ in peers)])
    commands = dict(compile_peer(*peer) for peer in peers)

    harness.print_heading("Kafka", arguments.runs)
    settings = {"log.segment.delete.delay.ms": 0}
    with (
        tempfile.TemporaryDirectory(dir=BUILD) as folder,
        Broker(Path(folder), settings=settings, jvm=BROKER_JVM) as broker,
    ):
        bench = Bench(broker, arguments, harness.Targets(), commands)
        for name in arguments.only:
            parts[name](bench)
    bench.targets.print()


if __name__ == "__main__":
    main()
