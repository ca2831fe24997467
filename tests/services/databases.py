"""Fixtures that start a real PostgreSQL and a real Trino, each once for the whole run.

A test module takes them with `pytest_plugins = ["databases"]`. A test that uses one is skipped without
MILLRACE_SERVICES=1.
"""

import os

import pytest

from tools.databases import trino as trino_server
from tools.databases.postgres import Postgres


def need_services(what):
    if os.environ.get("MILLRACE_SERVICES") != "1":
        pytest.skip(f"starts {what}: ./run test --services")


@pytest.fixture(scope="session")
def postgres_of_session():
    need_services("PostgreSQL")
    with Postgres() as server:
        yield server


@pytest.fixture
def postgres(postgres_of_session):
    """The session's tools.databases.postgres.Postgres, running, even if the test before left it stopped."""
    postgres_of_session.start()
    return postgres_of_session


@pytest.fixture(scope="session")
def trino(tmp_path_factory):
    """The session's tools.databases.trino.Trino."""
    need_services("Trino")
    if not trino_server.is_available():
        pytest.skip("Trino comes from conda-forge, and micromamba is not installed")
    with trino_server.Trino(tmp_path_factory.mktemp("trino")) as server:
        yield server
