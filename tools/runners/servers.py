"""Beam's job servers and a Flink cluster, each in a Namespace and running inside a `with` block."""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from tools.jars import output_of
from tools.runners.fetch import fetch
from tools.runners.namespace import TIED, Namespace

HOST = "127.0.0.1"
RUNNERS = ("prism", "flink", "spark")
# Starts quickly and stays small, at the cost of top speed.
QUICK_JVM = ("-Xmx1g", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData")
OPENED = ("java.lang", "java.lang.invoke", "java.nio", "java.util", "sun.nio.ch")
PATIENCE = 180  # Seconds.


def java(
    runner: str, main_class: str, folder: Path, jvm: Sequence[str], *, own_classes: Path | None = None
) -> list[str | Path]:
    class_path = f"{fetch(runner)}/*" + (f":{own_classes}" if own_classes else "")
    settings = [f"-Djava.io.tmpdir={folder}", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
    opens = [f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in OPENED]
    return ["java", *settings, *jvm, *opens, "-cp", class_path, main_class]


def compile_java(runner: str, source: Path, folder: Path) -> Path:
    """Returns a jar of its classes."""
    classes, jar = folder / source.stem, folder / f"{source.stem}.jar"
    output_of(["javac", "-proc:none", "-cp", fetch(runner) / "*", "-d", classes, source])
    output_of(["jar", "cf", jar, "-C", classes, "."])
    return jar


class Server:
    """One process, with the workers that it starts. All that they print goes to `log`."""

    def __init__(self, namespace: Namespace, command: Sequence[str | Path], log: Path) -> None:
        self.namespace, self.log, self._command = namespace, log, command
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        """Returns at once."""
        if self._process and self._process.poll() is None:
            return
        with self.log.open("a") as log:
            self._process = subprocess.Popen(
                [*self.namespace.prefix, *TIED, *self._command],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.log.parent,
                start_new_session=True,
            )

    def kill(self) -> None:
        if self._process:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
            self._process = None

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """Meanwhile the kernel accepts connections for it, and it says nothing."""
        if not self._process:
            raise RuntimeError("the server is not running")
        os.killpg(self._process.pid, signal.SIGSTOP)
        try:
            os.waitid(os.P_PID, self._process.pid, os.WSTOPPED)
            yield
        finally:
            os.killpg(self._process.pid, signal.SIGCONT)

    def wait_for(self, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + PATIENCE
        while not condition():
            if not self._process or self._process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"the server did not come up:\n{self.log.read_text()[-4000:]}")
            time.sleep(0.1)

    def wait_for_port(self, port: int) -> None:
        self.wait_for(lambda: any(port == listening for _, listening in self.namespace.listeners()))


class JobServer(Server):
    """For one of RUNNERS. A program that runs with `prefix` before it and `flags` after it submits its job here.

    Flink and Spark run inside it, unless a `cluster` is given.
    """

    def __init__(
        self,
        runner: str,
        namespace: Namespace,
        folder: Path,
        *,
        cluster: "FlinkCluster | None" = None,
        jvm: Sequence[str] = QUICK_JVM,
    ) -> None:
        self.runner, self.prefix, self._port = runner, namespace.prefix, namespace.new_port()
        self.endpoint = f"{HOST}:{self._port}"
        self.flags = [f"--runner={runner.title()}Runner", f"--jobEndpoint={self.endpoint}"]
        common = ["--job-host", HOST, "--job-port", str(self._port), "--artifact-port", "0", "--expansion-port", "-1"]
        common += ["--artifacts-dir", str(folder / f"staged-{self._port}")]
        command: list[str | Path]
        if runner == "prism":
            command = [fetch(runner), "--job_port", str(self._port), "--serve_http=false"]
        elif runner == "flink":
            self.flags.append(f"--flinkMaster={cluster.address if cluster else '[local]'}")
            classes = None
            if cluster:
                classes = compile_java(runner, Path(__file__).with_name("NothingToUpload.java"), folder)
                self.flags.append("--runnerOptions=pipeline_resources_detector_factory_class=NothingToUpload")
            driver = java(
                runner, "org.apache.beam.runners.flink.FlinkJobServerDriver", folder, jvm, own_classes=classes
            )
            command = [*driver, *common]
        else:
            jvm = [*jvm, "-Dspark.ui.enabled=false"]
            driver = java(runner, "org.apache.beam.runners.spark.SparkJobServerDriver", folder, jvm)
            command = ["env", f"SPARK_LOCAL_IP={HOST}", *driver, *common, "--spark-master-url", "local[2]"]
        super().__init__(namespace, command, folder / f"{runner}-{self._port}.log")

    def __enter__(self) -> Self:
        self.ensure_running()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def ensure_running(self) -> None:
        self.start()
        self.wait_for_port(self._port)


class FlinkCluster:
    """A JobManager and two `task_managers`, with checkpoints in `folder`. `settings` go into its config.yaml."""

    def __init__(
        self,
        namespace: Namespace,
        folder: Path,
        *,
        slots: int = 1,
        settings: Mapping[str, object] | None = None,
        jvm: Sequence[str] = QUICK_JVM,
    ) -> None:
        self._namespace, self._port = namespace, namespace.new_port()
        self.address = f"{HOST}:{self._port}"
        hosts = ("jobmanager.rpc.address", "jobmanager.bind-host", "taskmanager.host", "taskmanager.bind-host")
        # Flink's shell scripts would work these out.
        sizes = {
            "taskmanager.memory.framework.heap.size": "128m",
            "taskmanager.memory.framework.off-heap.size": "128m",
            "taskmanager.memory.task.heap.size": "768m",
            "taskmanager.memory.task.off-heap.size": "0m",
            "taskmanager.memory.managed.size": "256m",
            "taskmanager.memory.network.min": "64m",
            "taskmanager.memory.network.max": "64m",
            "jobmanager.memory.heap.size": "512m",
            "jobmanager.memory.off-heap.size": "128m",
        } | {
            f"{process}.memory.{part}": "256m"
            for process in ("jobmanager", "taskmanager")
            for part in ("jvm-metaspace.size", "jvm-overhead.min", "jvm-overhead.max")
        }
        config = {
            **dict.fromkeys((*hosts, "rest.address", "rest.bind-address"), HOST),
            **sizes,
            "jobmanager.rpc.port": namespace.new_port(),
            "rest.port": self._port,
            "taskmanager.numberOfTaskSlots": slots,
            "taskmanager.cpu.cores": slots,
            "classloader.resolve-order": "parent-first",
            "state.checkpoints.dir": (folder / "checkpoints").absolute().as_uri(),
            # A killed TaskManager is missed within seconds.
            "heartbeat.interval": "1s",
            # Beam cannot choose one for a finite job.
            "restart-strategy.type": "fixed-delay",
            "restart-strategy.fixed-delay.attempts": 4,
            "restart-strategy.fixed-delay.delay": "2s",
            # A task that waits for its worker must be interrupted more than once.
            "task.cancellation.interval": "500ms",
            **(settings or {}),
        }
        (folder / "config.yaml").write_text("".join(f"{name}: {value}\n" for name, value in config.items()))

        def server(main_class: str, name: str) -> Server:
            command = java("flink", f"org.apache.flink.runtime.{main_class}", folder, jvm)
            return Server(namespace, [*command, "--configDir", folder.absolute()], folder / f"{name}.log")

        self.job_manager = server("entrypoint.StandaloneSessionClusterEntrypoint", "job-manager")
        self.task_managers = [server("taskexecutor.TaskManagerRunner", f"task-manager-{n}") for n in range(2)]

    def __enter__(self) -> Self:
        try:
            self.job_manager.start()
            # A TaskManager that comes too early waits long before it tries again.
            self.job_manager.wait_for_port(self._port)
            self.start_task_managers()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for server in (*self.task_managers, self.job_manager):
            server.kill()

    def start_task_managers(self) -> None:
        """Starts those that are not running, as after task_managers[n].kill(), and waits until the cluster has two."""
        for server in self.task_managers:
            server.start()
        self.task_managers[-1].wait_for(lambda: self.rest("/overview")["taskmanagers"] >= len(self.task_managers))

    def rest(self, path: str) -> Any:
        """The JSON that Flink's REST API gives for a path such as /jobs/overview."""
        get = "import sys, http.client as h; c = h.HTTPConnection(sys.argv[1]); c.request('GET', sys.argv[2])"
        script = f"{get}; sys.stdout.buffer.write(c.getresponse().read())"
        command = [*self._namespace.prefix, sys.executable, "-S", "-c", script, self.address, path]
        return json.loads(subprocess.check_output(command))
