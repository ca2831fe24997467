"""The example service, as its clients and its operator see it."""

import http.client
import itertools
import json
import re
import signal
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from programs import BIN, TIMEOUT, run, wait_until

COMMAND = [BIN / "embedded_service", "--port=0"]


class Service:
    def __init__(self, process):
        self.process = process
        self.log = Path("log")
        wait_until(lambda: "listening on" in self.log.read_text() or process.poll() is not None)
        self.port = int(re.search(r"listening on port (\d+)", self.log.read_text())[1])

    def ask(self, method, path, body=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=TIMEOUT)
        try:
            connection.request(method, path, body)
            response = connection.getresponse()
            return response.status, response.read().decode()
        finally:
            connection.close()

    def order(self, number, product="tea", cents=1):
        return self.ask("POST", "/orders", json.dumps({"id": number, "product": product, "cents": cents}))[0]

    def stats(self):
        return self.ask("GET", "/stats")[1]

    def end(self, how):
        self.process.send_signal(how)
        return self.process.wait(TIMEOUT)


@contextmanager
def service():
    with open("log", "w") as log, subprocess.Popen(COMMAND, stderr=log) as process:
        try:
            yield Service(process)
        finally:
            process.kill()


def kept_ids():
    lines = [line for path in Path("orders").glob("order-*.jsonl") for line in path.read_text().splitlines()]
    return Counter(json.loads(line)["id"] for line in lines)


def order_until_it_ends(shop, numbers, how):
    """Returns the orders that were acknowledged, and the exit code. The signal comes while others are under way."""
    acknowledged = []

    def client():
        try:
            while shop.order(number := next(numbers)) == 201:
                acknowledged.append(number)
        except (OSError, http.client.HTTPException):
            pass

    with ThreadPoolExecutor(8) as pool:
        clients = [pool.submit(client) for _ in range(8)]
        try:
            wait_until(lambda: len(acknowledged) >= 60)
        finally:
            code = shop.end(how)
    assert [each.exception() for each in clients if each.exception()] == []
    return acknowledged, code


def test_both_pipelines_answer():
    with service() as shop:
        assert [shop.order(1, "tea", 450), shop.order(2, "jam", 300), shop.order(3, "tea", 50)] == [201] * 3
        status, text = shop.ask("POST", "/orders", '{"id": "four", "product": "tea", "cents": 1}')
        assert status == 400
        assert "four" in text
        assert shop.ask("GET", "/other")[0] == 404
        wanted = {"sold 500 cents of tea", "sold 300 cents of jam", "answered 3 times with 201"}
        wait_until(lambda: wanted <= set(shop.stats().splitlines()))
        assert shop.end(signal.SIGTERM) == 0
        assert "[orders] starting afresh" in shop.log.read_text()
    assert kept_ids() == {1: 1, 2: 1, 3: 1}


def test_no_acknowledged_order_is_lost_or_repeated_by_kills():
    numbers = itertools.count()
    acknowledged = []
    for _ in range(4):
        with service() as shop:
            acknowledged += order_until_it_ends(shop, numbers, signal.SIGKILL)[0]
    with service() as shop:
        # The first makes the sum of tea come again, and the second shows that it has.
        assert shop.order(-1, cents=0) == 201
        assert shop.order(-2, "jam") == 201
        wait_until(lambda: "jam" in shop.stats())
        sold = int(re.search(r"sold (\d+) cents of tea", shop.stats())[1])
        assert shop.end(signal.SIGTERM) == 0
    kept = kept_ids()
    assert set(acknowledged) <= set(kept)
    assert set(kept.values()) == {1}
    assert sold == len(kept) - 2


def test_a_drain_keeps_exactly_what_it_acknowledges():
    with service() as shop:
        acknowledged, code = order_until_it_ends(shop, itertools.count(), signal.SIGTERM)
    assert code == 0
    assert kept_ids() == Counter(acknowledged)


def test_a_job_that_fails_ends_the_service():
    with service() as first:
        assert first.order(1) == 201
        second = run(*COMMAND)
    assert second.returncode == 1
    assert "another job is using" in second.stderr
