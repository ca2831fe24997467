"""One PostgreSQL server on loopback, for the tests and the benchmarks."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

from tools import jars
from tools.loopback import HOST, free_port, make_certificate

USER, PASSWORD, DATABASE = "miller", "wheel & 'water'", "mill"
# Has the same password, and is let in only over TLS.
TLS_USER = "guarded"
PATIENCE = 120  # Seconds.

SETTINGS = {
    "listen_addresses": HOST,
    "fsync": "off",
    "full_page_writes": "off",
    "max_connections": 100,
    "ssl": "on",
    "jit": "off",
    # Not what a client would assume.
    "timezone": "Asia/Kolkata",
    "datestyle": "SQL, DMY",
}
ACCESS = f"""
local all all trust
hostnossl all {TLS_USER} {HOST}/32 reject
host all all {HOST}/32 scram-sha-256
"""


def program(name: str) -> Path:
    """Debian keeps the server's programs off the path."""
    installed = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    found = installed[-1] if installed else shutil.which(name)
    if not found:
        raise RuntimeError(f"PostgreSQL's {name} is missing")
    return Path(found)


class Postgres:
    """Runs inside a `with` block, in a temporary folder of its own, which also holds its Unix socket.

    USER owns DATABASE and is a superuser. TCP needs PASSWORD, and offers TLS under the self-signed `certificate`.
    """

    def __init__(self, settings: Mapping[str, object] | None = None) -> None:
        self.host, self.port = HOST, free_port()
        self.user, self.password, self.database = USER, PASSWORD, DATABASE
        self.folder = Path(tempfile.mkdtemp(prefix="millrace-postgres-"))
        self.certificate = self.folder / "data" / "server.crt"
        self.log = self.folder / "server.log"
        self._settings = {**SETTINGS, "port": self.port, "unix_socket_directories": self.folder, **(settings or {})}
        self._process: subprocess.Popen[bytes] | None = None
        # It refuses to run as root, and does not outlive this process.
        self._launcher = ["setpriv", "--pdeathsig", "QUIT"]
        if os.geteuid() == 0:
            shutil.chown(self.folder, "postgres")
            self._launcher += ["--reuid", "postgres", "--regid", "postgres", "--clear-groups"]
        self._launcher += ["env", "--chdir", str(self.folder)]

    def __enter__(self) -> "Postgres":
        try:
            self._create()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        shutil.rmtree(self.folder)

    def url(self, port: int | None = None) -> str:
        """With the password. `port` may be that of a proxy."""
        escaped = "".join(c if c.isalnum() else f"%{ord(c):02X}" for c in PASSWORD)
        return f"postgresql://{USER}:{escaped}@{HOST}:{port or self.port}/{DATABASE}"

    def psql(self, database: str = DATABASE) -> list[str | Path]:
        """A command that runs its standard input, and prints rows with | between their values."""
        where = f"host={self.folder} port={self.port} user={USER} dbname={database} client_encoding=UTF8"
        style = "options='-c timezone=UTC -c datestyle=ISO'"
        return [program("psql"), "-XqAt", "-v", "ON_ERROR_STOP=1", f"{where} {style}"]

    def sql(self, script: str, database: str = DATABASE) -> str:
        """What psql prints for it, without the last line end."""
        done = subprocess.run(self.psql(database), input=script, capture_output=True, encoding="utf-8", check=False)
        if done.returncode != 0:
            raise RuntimeError(done.stderr)
        return done.stdout.removesuffix("\n")

    def start(self) -> None:
        """Returns once it serves. After stop(), it comes back with the same data at the same address."""
        if self._process:
            return
        options = [f"--{name}={value}" for name, value in self._settings.items()]
        command = [*self._launcher, str(program("postgres")), "-D", "data", *options]
        with self.log.open("a") as log:
            self._process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
            )
        probe = [str(program("pg_isready")), "-q", "-h", str(self.folder), "-p", str(self.port), "-U", USER]
        deadline = time.monotonic() + PATIENCE
        while subprocess.run([*probe, "-d", "postgres"], check=False).returncode != 0:
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"PostgreSQL did not start:\n{self.log.read_text()[-4000:]}")
            time.sleep(0.05)

    def stop(self, how: signal.Signals = signal.SIGQUIT) -> None:
        """By default as in a crash. SIGINT shuts it down in good order."""
        if self._process:
            self._process.send_signal(how)
            self._process.wait()
            self._process = None

    def _create(self) -> None:
        options = ["--no-sync", "--auth=trust", "--encoding=UTF8", "--locale=C.UTF-8", f"--username={USER}"]
        jars.output_of([*self._launcher, program("initdb"), *options, "data"])
        (self.folder / "data" / "pg_hba.conf").write_text(ACCESS)
        make_certificate(self.certificate.with_suffix(".key"), self.certificate, self._launcher)
        self.start()
        password = f"PASSWORD $${PASSWORD}$$"
        roles = f"ALTER ROLE {USER} {password}; CREATE ROLE {TLS_USER} LOGIN {password} IN ROLE pg_read_all_data;"
        self.sql(f"{roles} CREATE DATABASE {DATABASE};", "postgres")
