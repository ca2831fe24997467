"""Runs an Apache Kafka broker on loopback until Ctrl-C. Its data ends with it."""

import argparse
import signal
import socket
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from tools.kafka.broker import Broker
from tools.loopback import HOST


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run kafka", description=__doc__)
    parser.add_argument("topics", nargs="*", metavar="TOPIC", help="topics to create")
    parser.add_argument("--port", type=int, default=9092, help="default: 9092")
    parser.add_argument("--partitions", type=int, default=4, help="of each new topic (default: 4)")
    arguments = parser.parse_args()
    try:
        socket.create_server((HOST, arguments.port)).close()
    except (OSError, OverflowError) as error:
        sys.exit(f"cannot listen on {HOST}:{arguments.port}; choose another with --port: {error}")

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        suppress(KeyboardInterrupt),
        tempfile.TemporaryDirectory(prefix="millrace-kafka-") as folder,
        Broker(Path(folder), port=arguments.port, settings={"num.partitions": arguments.partitions}) as broker,
    ):
        for topic in dict.fromkeys(arguments.topics):
            broker.create_topic(topic, partitions=arguments.partitions)
        print(f"Kafka is listening on {broker.address}. Ctrl-C stops it and removes its data.", flush=True)
        broker.wait()
        sys.exit(f"the broker has ended:\n{broker.log.read_text()[-4000:]}")


if __name__ == "__main__":
    main()
