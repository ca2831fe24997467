"""A job that serves its dashboard on a free port of the loopback address."""

import http.client
import json
import re
import subprocess
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from programs import BIN, TIMEOUT, wait_until

SQL = (BIN / "millrace", "sql")
# An input is left out only after it has been quiet for the delay, so this one gives a test a minute to see it stalled.
BY_MINUTE = (
    *SQL,
    "--follow",
    "--maxDelay=1m",
    """INSERT INTO 'out/hits.csv'
       SELECT TUMBLE_START(ts, INTERVAL '1' MINUTE) AS start, path, COUNT(*) AS hits
       FROM 'logs/*.log' GROUP BY TUMBLE(ts, INTERVAL '1' MINUTE), path""",
)
NOON = datetime(2024, 5, 1, 12, tzinfo=UTC).timestamp()


def append(name, text):
    Path("logs").mkdir(exist_ok=True)
    with Path("logs", name).open("ab") as file:
        file.write(text if isinstance(text, bytes) else text.encode())


def requests(*seconds):
    """Lines of an access log, that long after noon."""
    times = (datetime.fromtimestamp(NOON + second, UTC) for second in seconds)
    return "".join(f'::1 - - [{time:%d/%b/%Y:%H:%M:%S} +0000] "GET / HTTP/1.1" 200 7\n' for time in times)


class Dashboard:
    def __init__(self, *command, ui="--ui=127.0.0.1:0", **options):
        self._log = tempfile.NamedTemporaryFile()  # noqa: SIM115
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": self._log}
        self.process = subprocess.Popen([*command, ui], **streams | options)

    def __enter__(self):
        wait_until(lambda: "dashboard is at" in self.log() or self.process.poll() is not None)
        found = re.search(r"the dashboard is at (http://127\.0\.0\.1:(\d+)/)", self.log())
        assert found, self.log()
        self.url, self.port = found[1], int(found[2])
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()
        self._log.close()

    def log(self):
        return Path(self._log.name).read_text()

    def ask(self, path, method="GET", **options):
        """The response, with its body as `text`."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=TIMEOUT)
        connection.request(method, path, **options)
        response = connection.getresponse()
        response.text = response.read().decode()
        connection.close()
        return response

    def status(self, condition=lambda status: True):
        """The page's data, once the condition holds for it."""
        seen = []

        def holds():
            seen[:] = [json.loads(self.ask("/status.json").text)]
            return condition(seen[0])

        try:
            wait_until(holds)
        except AssertionError as error:
            error.add_note(str(seen))
            raise
        return seen[0]
