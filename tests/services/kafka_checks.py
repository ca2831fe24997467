"""Jobs in the background, and a view of topics through clients that are not ours."""

import json
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

from programs import TIMEOUT, output_of


def await_true(condition, pause=0.01):
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(pause)


def committed(kafka, topic):
    """What kcat, reading committed messages, makes of each."""
    options = ["-Xisolation.level=read_committed", "-Xfetch.wait.max.ms=10"]
    return [
        json.loads(line) for line in output_of("kcat", "-CeqJ", "-b", kafka.address, "-t", topic, *options).splitlines()
    ]


def end_offset(kafka, topic, *, stable):
    """Of the first partition. The stable one stops where an open transaction begins."""
    from confluent_kafka import IsolationLevel, TopicPartition
    from confluent_kafka.admin import OffsetSpec

    level = IsolationLevel.READ_COMMITTED if stable else IsolationLevel.READ_UNCOMMITTED
    (answer,) = kafka.admin.list_offsets(
        {TopicPartition(topic, 0): OffsetSpec.latest()}, isolation_level=level
    ).values()
    return answer.result(TIMEOUT).offset


@contextmanager
def frozen(process):
    """For a job or the broker."""
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


class Job(subprocess.Popen):
    """Killed at the end of its `with` block."""

    def __init__(self, *command, directory="job", stdout=None):
        self.log_file = Path(f"{directory}.log")
        with self.log_file.open("w") as log:
            words = [*command, f"--checkpointDir={directory}"]
            super().__init__(words, stdin=subprocess.DEVNULL, stdout=stdout, stderr=log)

    def __exit__(self, *error):
        self.kill()
        if error[0]:
            print(self.log())
        super().__exit__(*error)

    def log(self):
        return self.log_file.read_text()

    def await_while_running(self, condition, pause=0.01):
        def holds():
            assert self.poll() is None
            return condition()

        await_true(holds, pause)

    def end_with(self, number):
        self.send_signal(number)
        assert self.wait(TIMEOUT) == 0
