"""Holds up job servers in a network namespace until Ctrl-C, and prints how to submit to each."""

import argparse
import shlex
import signal
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

from tools.runners.namespace import Namespace
from tools.runners.servers import RUNNERS, FlinkCluster, JobServer


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m tools.runners", description=__doc__)
    parser.add_argument("names", nargs="+", choices=[*RUNNERS, "flink-cluster"])
    arguments = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="millrace-runners-")))
        namespace = stack.enter_context(Namespace())
        for name in arguments.names:
            cluster = stack.enter_context(FlinkCluster(namespace, folder)) if name == "flink-cluster" else None
            server = stack.enter_context(JobServer(name.removesuffix("-cluster"), namespace, folder, cluster=cluster))
            print(shlex.join([*server.prefix, "PROGRAM", *server.flags]), flush=True)
        print(f"The logs are in {folder}. Ctrl-C stops the servers.", flush=True)
        signal.pause()


if __name__ == "__main__":
    main()
