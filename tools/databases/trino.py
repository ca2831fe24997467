"""One Trino server on loopback, from conda-forge's build, for the tests."""

import fcntl
import json
import shutil
import subprocess
import sys
import time
import urllib.request
from pathlib import Path
from typing import Any

from tools import jars
from tools.databases.postgres import PATIENCE
from tools.loopback import HOST, free_port

VERSION = "434"
PREFIX = jars.CACHE.parent / f"trino-{VERSION}"
SERVER = PREFIX / "opt" / "trino-server"
USER = "miller"
CATALOGS = ("tpch", "memory")
# Starts quickly and stays small, at the cost of top speed.
JVM = ("-Xmx1g", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-Xverify:none")


def is_available() -> bool:
    return (PREFIX / "complete").exists() or shutil.which("micromamba") is not None


def fetch() -> None:
    """Installs it, with a JDK of its own, into the cache that all clones share."""
    PREFIX.parent.mkdir(parents=True, exist_ok=True)
    with PREFIX.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if (PREFIX / "complete").exists():
            return
        print(f"fetching Trino {VERSION}", file=sys.stderr)
        shutil.rmtree(PREFIX, ignore_errors=True)
        options = ["--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]
        jars.output_of(["micromamba", "create", *options, "--prefix", PREFIX, f"trino-server={VERSION}"])
        (PREFIX / "complete").touch()


class Trino:
    """Keeps its files in `folder`, and runs inside a `with` block. It has the catalogs tpch and memory, and takes any
    user without a password. It also answers to Presto's headers."""

    def __init__(self, folder: Path) -> None:
        self.host, self.port, self.user = HOST, free_port(), USER
        self.log = folder / "server.log"
        self._folder = folder
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> "Trino":
        try:
            self._start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()

    def url(self, path: str = "tpch/tiny", port: int | None = None) -> str:
        """`port` may be that of a proxy."""
        return f"trino://{USER}@{HOST}:{port or self.port}/{path}"

    def sql(self, statement: str) -> list[list[Any]]:
        """The rows as the protocol has them."""
        headers = {
            "X-Trino-User": USER,
            "X-Trino-Time-Zone": "UTC",
            "X-Trino-Client-Capabilities": "PARAMETRIC_DATETIME",
        }
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        request = urllib.request.Request(f"http://{HOST}:{self.port}/v1/statement", statement.encode(), headers)
        rows: list[list[Any]] = []
        while True:
            with opener.open(request, timeout=PATIENCE) as response:
                page = json.load(response)
            if "error" in page:
                raise RuntimeError(page["error"]["message"])
            rows += page.get("data", [])
            if "nextUri" not in page:
                return rows
            request = urllib.request.Request(page["nextUri"], headers=headers)

    def _start(self) -> None:
        fetch()
        for name in ("plugin", "catalog"):
            (self._folder / name).mkdir()
        for name in CATALOGS:
            (self._folder / "plugin" / name).symlink_to(SERVER / "plugin" / name)
            (self._folder / "catalog" / f"{name}.properties").write_text(f"connector.name={name}\n")
        properties = {
            "coordinator": "true",
            "node-scheduler.include-coordinator": "true",
            "node.environment": "test",
            "node.bind-ip": HOST,
            "node.internal-address": HOST,
            "http-server.http.port": self.port,
            "http-server.log.enabled": "false",
            "discovery.uri": f"http://{HOST}:{self.port}",
            "plugin.dir": self._folder / "plugin",
            "catalog.config-dir": self._folder / "catalog",
            "protocol.v1.alternate-header-name": "Presto",
        }
        (self._folder / "config.properties").write_text("".join(f"{k}={v}\n" for k, v in properties.items()))
        java = [str(PREFIX / "bin" / "java"), *JVM, "-Djdk.attach.allowAttachSelf=true", "-Dconfig=config.properties"]
        # It does not outlive this process, however that ends.
        command = ["setpriv", "--pdeathsig", "KILL", *java, "-cp", f"{SERVER}/lib/*", "io.trino.server.TrinoServer"]
        with self.log.open("a") as log:
            self._process = subprocess.Popen(
                command, cwd=self._folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
            )
        deadline = time.monotonic() + 3 * PATIENCE
        while not self._answers():
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"Trino did not start:\n{self.log.read_text()[-4000:]}")
            time.sleep(0.2)

    def _answers(self) -> bool:
        try:
            return "SERVER STARTED" in self.log.read_text() and bool(self.sql("SELECT name FROM tpch.tiny.region"))
        except (OSError, RuntimeError):
            return False
