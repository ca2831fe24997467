"""A network that has only `lo`, for servers that listen on every interface."""

import ipaddress
import os
import subprocess
import sys
from pathlib import Path

# What it starts does not outlive this process, however that ends.
TIED = ("setpriv", "--pdeathsig", "KILL")


class Namespace:
    """Exists inside a `with` block. Put `prefix` before any command to run it there; files are the same."""

    def __enter__(self) -> "Namespace":
        is_root = os.geteuid() == 0
        hold = "PATH=$PATH:/usr/sbin; ip link set lo up && echo ready && read line"
        command = ["unshare", "--net", *([] if is_root else ["--map-root-user"]), "sh", "-c", hold]
        self._holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)
        assert self._holder.stdout
        if not self._holder.stdout.readline():
            raise RuntimeError("cannot make a network namespace")
        as_user = [] if is_root else ["--user", "--preserve-credentials"]
        self.prefix = ["nsenter", f"--target={self._holder.pid}", "--net", *as_user]
        self._last_port = 20000
        return self

    def __exit__(self, *_: object) -> None:
        self._holder.communicate()

    def new_port(self) -> int:
        """One that has not been handed out, below those that the kernel picks."""
        self._last_port += 1
        return self._last_port

    def listeners(self) -> set[tuple[str, int]]:
        """The addresses and ports on which something listens. An IPv4 address is given as such."""
        found = set()
        for table in Path(f"/proc/{self._holder.pid}/net").glob("tcp*"):
            for line in table.read_text().splitlines()[1:]:
                _, local, _, state, *_ = line.split()
                digits, port = local.split(":")
                words = (int(digits[at : at + 8], 16).to_bytes(4, sys.byteorder) for at in range(0, len(digits), 8))
                address = ipaddress.ip_address(b"".join(words))
                if state == "0A":
                    found.add((str(getattr(address, "ipv4_mapped", None) or address), int(port, 16)))
        return found
