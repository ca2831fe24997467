"""The fixtures `namespace`, `prism`, `flink`, `spark`, `runner` (each of those three in turn) and `flink_cluster`.

A test module imports those that it uses. Each server starts once, on first use, and only with MILLRACE_SERVICES=1. A
program submits to one as `[*server.prefix, PROGRAM, *server.flags]`.
"""

import atexit
import contextlib
import functools
import os
import tempfile
from pathlib import Path

import pytest

from tools.runners.namespace import Namespace
from tools.runners.servers import RUNNERS, FlinkCluster, JobServer

_running = contextlib.ExitStack()
atexit.register(_running.close)


def _new_folder():
    return Path(_running.enter_context(tempfile.TemporaryDirectory(prefix="millrace-runners-")))


@functools.cache
def shared_namespace():
    if os.environ.get("MILLRACE_SERVICES") != "1":
        pytest.skip("starts a job server: ./run test --services")
    return _running.enter_context(Namespace())


@functools.cache
def _job_server(name):
    return _running.enter_context(JobServer(name, shared_namespace(), _new_folder()))


def job_server(name):
    """Running, even if a job has brought it down."""
    server = _job_server(name)
    server.ensure_running()
    return server


@functools.cache
def _flink_cluster():
    cluster = _running.enter_context(FlinkCluster(shared_namespace(), _new_folder()))
    return cluster, _running.enter_context(JobServer("flink", shared_namespace(), _new_folder(), cluster=cluster))


@pytest.fixture
def namespace():
    return shared_namespace()


@pytest.fixture
def prism():
    return job_server("prism")


@pytest.fixture
def flink():
    return job_server("flink")


@pytest.fixture
def spark():
    return job_server("spark")


@pytest.fixture(params=RUNNERS)
def runner(request):
    return job_server(request.param)


@pytest.fixture
def flink_cluster():
    """A FlinkCluster that has both its TaskManagers, and the JobServer for it."""
    cluster, server = _flink_cluster()
    cluster.start_task_managers()
    return cluster, server
