"""What servers on loopback need: ports and a certificate."""

import socket
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from tools import jars

HOST = "127.0.0.1"


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in range(count)]


def free_port() -> int:
    return free_ports(1)[0]


def make_certificate(key: Path, certificate: Path, launcher: Sequence[str] = ()) -> None:
    """A self-signed one for HOST."""
    kind = ["-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc"]
    names = ["-subj", f"/CN={HOST}", "-addext", f"subjectAltName=IP:{HOST}"]
    jars.output_of([*launcher, "openssl", "req", *kind, *names, "-keyout", key, "-out", certificate])
