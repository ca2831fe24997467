"""Word count and a JSON aggregate on one Flink cluster, beside Beam's Java and Python SDKs."""

import sys
import tempfile
from pathlib import Path

from bench import harness
from bench.harness import BIN, BUILD, Command, Contender, Targets
from tools.runners.namespace import Namespace
from tools.runners.servers import FlinkCluster, JobServer, compile_java, java

SLOTS = 2
JVM = ("-Xms1500m", "-Xmx1500m", "-XX:+UseParallelGC")
REQUESTS = BIN / "bench_formats_requests"
# For each job: its title, the size of its input, and our program.
JOBS: dict[str, tuple[str, int, Command]] = {
    "words": ("Word count", 100_000_000, [BIN / "wordcount", "--outputFile=out"]),
    "json": ("JSON Lines, bytes by path", 5_000_000, [REQUESTS, "--json", "--job=total"]),
}
OURS, JAVA, PYTHON = SDKS = ("Millrace", "Java", "Python")
SPEED_TARGETS = {JAVA: 2, PYTHON: 5}
WARM_UP_SCALE = 0.02


def data(job: str, scale: float) -> Path:
    size = int(JOBS[job][1] * scale)
    if job == "words":
        return harness.generated(f"zipf-en-{size}.txt", [BIN / "bench_wordcount_zipf_text", "en", str(size)])
    return harness.generated(f"requests-{size}.jsonl", [REQUESTS, "--json", f"--count={size}"])


def contenders(job: str, file: Path, cluster: FlinkCluster, server: JobServer, jar: Path) -> dict[str, Contender]:
    """Ours is timed as a whole process. The peers leave out the start of their JVM or interpreter."""
    ours = [*JOBS[job][2], f"--inputFile={file}", *server.flags, f"--parallelism={SLOTS}", "--environmentType=PROCESS"]
    in_java = [*java("flink", "Jobs", jar.parent, JVM, own_classes=jar), job, file, cluster.address, str(SLOTS), jar]
    in_python: Command = [
        sys.executable,
        "-m",
        "bench.portable.peer",
        job,
        file,
        server.endpoint,
        cluster.address,
        str(SLOTS),
    ]
    commands: dict[str, Command] = {OURS: ours, JAVA: in_java, PYTHON: in_python}
    return {sdk: Contender(sdk, [*server.prefix, *commands[sdk]], times_itself=sdk != OURS) for sdk in SDKS}


def main() -> None:
    parser = harness.argument_parser(__doc__, list(JOBS), runs=1)
    parser.add_argument("--peers", nargs="*", choices=list(SPEED_TARGETS), default=list(SPEED_TARGETS))
    parser.add_argument("--scale", type=float, default=1, help="of the inputs (default: 1)")
    arguments = parser.parse_args()
    sdks = [OURS, *arguments.peers]
    harness.print_heading(f"On a Flink cluster of {SLOTS} TaskManagers", arguments.runs)
    targets = Targets()
    with (
        tempfile.TemporaryDirectory(dir=BUILD) as folder,
        Namespace() as namespace,
        FlinkCluster(namespace, Path(folder), jvm=JVM) as cluster,
        JobServer("flink", namespace, Path(folder), cluster=cluster) as server,
    ):
        jar = compile_java("flink", Path(__file__).with_name("Jobs.java"), Path(folder))

        def compare(job: str, scale: float, runs: int) -> dict[str, float]:
            each = contenders(job, data(job, scale), cluster, server, jar)
            return {sdk: cost.wall for sdk, cost in harness.compare([each[sdk] for sdk in sdks], runs).items()}

        for job in arguments.only:
            # It warms the cluster's JVMs. On a warm cluster, its time is nearly all that of starting a job.
            small = compare(job, arguments.scale * WARM_UP_SCALE, 1)
            walls = compare(job, arguments.scale, arguments.runs)
            title = f"{JOBS[job][0]}, {data(job, arguments.scale).stat().st_size // 10**6} MB"
            rows = ([sdk, f"{walls[sdk]:.2f}", f"{walls[sdk] / walls[OURS]:.2f}x", f"{small[sdk]:.2f}"] for sdk in sdks)
            harness.print_table(title, ["SDK", "Wall s", "Relative time", f"Warm-up on {WARM_UP_SCALE:.0%}, s"], rows)
            for sdk in arguments.peers:
                targets.at_least(f"{job}: speed over {sdk}", walls[sdk] / walls[OURS], SPEED_TARGETS[sdk], "x")
    targets.print()


if __name__ == "__main__":
    main()
