"""Proxies on loopback that fail now and then, by a seed. Each runs inside a `with` block, at `url` or `address`."""

import math
import random
import select
import socket
import socketserver
import threading
from collections import Counter
from contextlib import closing
from http.client import HTTPConnection

from http_server import HOST, HttpServer, Reply, Serving

# The server never sees the request in the first three, and has acted on it in the others.
FAULTS = ("429", "503", "request_lost", "reply_lost", "reply_cut")


def forward(upstream, request):
    """The Reply of the server at HOST:PORT. It sees the client's own Host header."""
    with closing(HTTPConnection(upstream, timeout=120)) as connection:
        connection.putrequest(request.method, request.target, skip_host=True, skip_accept_encoding=True)
        for name, value in request.headers.items():
            connection.putheader(name, value)
        connection.endheaders(request.body)
        response = connection.getresponse()
        headers = {name.title(): value for name, value in response.getheaders()}
        for name in ("Connection", "Transfer-Encoding"):
            headers.pop(name, None)
        if "Location" in headers:
            headers["Location"] = headers["Location"].replace(upstream, request.headers["Host"])
        return Reply(response.status, response.read(), headers)


class FaultyProxy(HttpServer):
    """Gives a share `rate` of the requests for `upstream` one of `faults`, and never over `most_in_a_row` running.

    `injected` counts them by kind.
    """

    def __init__(self, upstream, *, seed=1, rate=0.25, faults=FAULTS, most_in_a_row=3):
        super().__init__(self._answer)
        self.injected = Counter()
        self._upstream, self._rate, self._faults, self._most = upstream, rate, faults, most_in_a_row
        self._random, self._lock, self._in_a_row = random.Random(seed), threading.Lock(), 0

    def _answer(self, request):
        with self._lock:
            is_due = self._random.random() < self._rate and self._in_a_row < self._most
            self._in_a_row = self._in_a_row + 1 if is_due else 0
            fault, share = self._random.choice(self._faults) if is_due else None, self._random.random()
            self.injected.update([fault] if fault else [])
        if fault in ("429", "503"):
            return Reply(int(fault), "try again later", {"Retry-After": "0"})
        if fault == "request_lost":
            return None
        reply = forward(self._upstream, request)
        if fault == "reply_lost" or (fault == "reply_cut" and not reply.body):
            return None
        if fault == "reply_cut":
            reply.cut_at = int(len(reply.body) * share)
        return reply


class FaultyTcpProxy(Serving):
    """Passes bytes to and from `upstream`, and closes a share `rate` of the connections, at most `most_cuts` in all.

    Each of those ends once a number of bytes from the range `after` has passed, both ways together. `cuts` counts them.
    """

    def __init__(self, upstream, *, seed=1, rate=0.5, after=(0, 1 << 20), most_cuts=float("inf")):
        self.cuts = 0
        chance, lock = random.Random(seed), threading.Lock()
        host, port = upstream.rsplit(":", 1)

        def relay(client, *_):
            with lock:
                left = chance.randint(*after) if chance.random() < rate else float("inf")
            with socket.create_connection((host, int(port))) as server:
                for end in (client, server):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                while True:
                    source = select.select([client, server], [], [])[0][0]
                    if not (data := source.recv(1 << 16)):
                        return
                    with lock:
                        is_cut = len(data) > left and self.cuts < most_cuts
                        self.cuts += is_cut
                    (server if source is client else client).sendall(data[: max(left, 0)] if is_cut else data)
                    if is_cut:
                        return
                    left -= len(data)

        super().__init__(socketserver.ThreadingTCPServer((HOST, 0), relay))


class HoldingTcpProxy(Serving):
    """Passes bytes to and from `upstream`, but stops answering a connection that has been given `most`."""

    def __init__(self, upstream):
        self.most = math.inf
        host, port = upstream.rsplit(":", 1)

        def relay(client, *_):
            with socket.create_connection((host, int(port))) as server:
                given = 0
                while True:
                    source = select.select([client, server] if given < self.most else [client], [], [])[0][0]
                    if not (data := source.recv(1 << 16)):
                        return
                    (server if source is client else client).sendall(data)
                    given += len(data) if source is server else 0

        super().__init__(socketserver.ThreadingTCPServer((HOST, 0), relay))
