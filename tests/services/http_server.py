"""An HTTP server on loopback whose answers come from a Python function."""

import threading
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HOST = "127.0.0.1"


@dataclass
class Request:
    method: str
    target: str  # The path and the query.
    headers: Message
    body: bytes = field(repr=False)


@dataclass
class Reply:
    status: int = 200
    body: bytes | str = b""
    headers: dict = field(default_factory=dict)
    cut_at: int | None = None  # The connection closes after this many bytes of the body.


class Serving:
    """Runs a socketserver on a thread, inside a `with` block."""

    def __init__(self, server):
        server.daemon_threads = True
        server.handle_error = lambda *_: None  # Clients hang up.
        server.socket.listen(128)
        self._server = server
        self.port = server.server_address[1]
        self.address = f"{HOST}:{self.port}"
        self.url = f"http://{self.address}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class HttpServer(Serving):
    """`answer` takes a Request and returns a Reply, or None to close the connection. `requests` lists what came."""

    def __init__(self, answer, tls=None):
        requests = self.requests = []

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def serve(self):
                size = int(self.headers.get("Content-Length", 0))
                request = Request(self.command, self.path, self.headers, self.rfile.read(size))
                self.close_connection = True
                if len(request.body) < size:
                    return
                requests.append(request)
                if not (reply := answer(request)):
                    return
                body = reply.body.encode() if isinstance(reply.body, str) else reply.body
                self.send_response_only(reply.status)
                for name, value in ({"Content-Length": len(body)} | reply.headers).items():
                    self.send_header(name, value)
                self.end_headers()
                if self.command != "HEAD":
                    self.wfile.write(body[: reply.cut_at])
                self.close_connection = reply.cut_at is not None

            do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = serve

            def log_message(self, *_):
                pass

        server = ThreadingHTTPServer((HOST, 0), Handler)
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        super().__init__(server)
        if tls:
            self.url = f"https://{self.address}"
