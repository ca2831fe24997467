"""Cloud Storage and S3 on loopback: the fixtures `gcs` and `s3`, and the environment that a program needs for them.

A test module imports the fixtures that it uses. Each server starts once, and only with MILLRACE_SERVICES=1.
"""

import atexit
import functools
import itertools
import json
import os
import socket
import subprocess
import sys
import tempfile
from urllib.parse import quote, unquote_plus
from xml.etree import ElementTree

import pytest
from faulty_proxy import forward
from http_server import HOST, HttpServer, Reply, Request
from programs import wait_until

from tools import go
from tools.loopback import free_port

FAKE_GCS_SERVER = "github.com/fsouza/fake-gcs-server@v1.56.1"
AWS_KEY, AWS_SECRET = "AKIDEXAMPLE", "not-a-real-secret"

_numbers = itertools.count(1)


@functools.cache
def _nothing_here():
    return HttpServer(lambda _: Reply(404, "nothing is here")).__enter__()


@functools.cache
def _homes():
    return tempfile.TemporaryDirectory(prefix="millrace-homes-")


def cloud_environment(**settings):
    """The environment for every run that may touch gs:// or s3://.

    It has an empty home, no credentials and no proxy, and each endpoint that `settings` do not name is a local server
    that has nothing. A setting of None is left out.
    """
    nothing = _nothing_here()
    kept = ("PATH", "LANG", "TMPDIR", "TZ", "MILLRACE_", "ASAN_", "TSAN_", "UBSAN_")
    environment = {name: value for name, value in os.environ.items() if name.startswith(kept)} | {
        "HOME": tempfile.mkdtemp(dir=_homes().name),
        "CLOUDSDK_API_ENDPOINT_OVERRIDES_STORAGE": nothing.url,
        "CLOUDSDK_API_ENDPOINT_OVERRIDES_DATAFLOW": nothing.url,
        "CLOUDSDK_AUTH_TOKEN_HOST": nothing.url + "/token",
        "GCE_METADATA_HOST": nothing.address,
        "GCE_METADATA_ROOT": nothing.address,
        "GCE_METADATA_IP": nothing.address,
        "AWS_ENDPOINT_URL": nothing.url,
        "AWS_ENDPOINT_URL_STS": nothing.url,
        "AWS_EC2_METADATA_SERVICE_ENDPOINT": nothing.url,
    }
    return environment | {name: str(value) for name, value in settings.items() if value is not None}


def _start(command_for):
    if os.environ.get("MILLRACE_SERVICES") != "1":
        pytest.skip("starts an object store: ./run test --services")
    port = free_port()
    command = ["setpriv", "--pdeathsig", "KILL", *command_for(str(port))]
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    process = subprocess.Popen(command, env=cloud_environment(), **quiet)
    atexit.register(process.kill)

    def is_up():
        assert process.poll() is None, f"{command} ended"
        with socket.socket() as probe:
            return probe.connect_ex((HOST, port)) == 0

    wait_until(is_up)
    return f"{HOST}:{port}"


@functools.cache
def gcs_address():
    def command(port):
        names = ["-public-host", f"{HOST}:{port}", "-external-url", f"http://{HOST}:{port}"]
        listening = ["-scheme", "http", "-host", HOST, "-port", port]
        return [go.install(FAKE_GCS_SERVER), *listening, *names, "-backend", "memory", "-log-level", "error"]

    return _start(command)


@functools.cache
def s3_address():
    return _start(lambda port: [sys.executable, "-m", "moto.server", "-H", HOST, "-p", port])


class Bucket:
    """A new, empty bucket: `url` is gs://NAME or s3://NAME, and `address` is its server's HOST:PORT."""

    scheme = ""

    def __init__(self, address, name=None):
        self.address, self.name = address, name or f"bucket-{next(_numbers)}"
        self.url = f"{self.scheme}://{self.name}"

    def contents(self, prefix=""):
        """Every object's bytes by its name, hidden ones too."""
        return {name: self.get(name) for name in self.names() if name.startswith(prefix)}

    def _call(self, method, target, body=b"", headers=None):
        body = body.encode() if isinstance(body, str) else body
        headers = {"Host": self.address, "Content-Length": len(body), "Accept-Encoding": "gzip"} | (headers or {})
        reply = forward(self.address, Request(method, target, headers, body))
        assert reply.status < 300, reply
        return reply.body


class GcsBucket(Bucket):
    scheme = "gs"

    def __init__(self):
        super().__init__(gcs_address())
        self._call("POST", "/storage/v1/b", json.dumps({"name": self.name}), {"Content-Type": "application/json"})

    def environment(self, via=None, **settings):
        """`via` is the URL of a proxy in front of the server."""
        return cloud_environment(**{"STORAGE_EMULATOR_HOST": via or f"http://{self.address}"} | settings)

    def put(self, name, data):
        self._call("POST", f"/upload/storage/v1/b/{self.name}/o?uploadType=media&name={quote(name, '')}", data)

    def get(self, name):
        return self._call("GET", f"/download/storage/v1/b/{self.name}/o/{quote(name, '')}?alt=media")

    def names(self):
        listing = json.loads(self._call("GET", f"/storage/v1/b/{self.name}/o?maxResults=100000"))
        return sorted(item["name"] for item in listing.get("items", []))


class S3Bucket(Bucket):
    scheme = "s3"

    def __init__(self, name=None):
        super().__init__(s3_address(), name)
        self._call("PUT", f"/{self.name}")

    def environment(self, via=None, **settings):
        keys = {"AWS_ACCESS_KEY_ID": AWS_KEY, "AWS_SECRET_ACCESS_KEY": AWS_SECRET}
        return cloud_environment(**{"AWS_ENDPOINT_URL": via or f"http://{self.address}"} | keys | settings)

    def put(self, name, data, headers=None):
        self._call("PUT", f"/{self.name}/{quote(name)}", data, headers)

    def get(self, name):
        return self._call("GET", f"/{self.name}/{quote(name)}")

    def names(self):
        return sorted(map(unquote_plus, self._keys("list-type=2&max-keys=100000&encoding-type=url")))

    def unfinished_uploads(self):
        return self._keys("uploads")

    def _keys(self, query):
        listing = ElementTree.fromstring(self._call("GET", f"/{self.name}?{query}"))
        return [key.text for key in listing.iterfind(".//{*}Key")]

    def _call(self, method, target, body=b"", headers=None):
        # The server checks no signature, but takes a request without one for a stranger's.
        signature = f"AWS4-HMAC-SHA256 Credential={AWS_KEY}/20270101/us-east-1/s3/aws4_request, Signature=0"
        return super()._call(method, target, body, {"Authorization": signature} | (headers or {}))


@pytest.fixture
def gcs():
    return GcsBucket()


@pytest.fixture
def s3():
    return S3Bucket()
