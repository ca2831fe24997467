"""Fixtures that start real servers. A test that uses one is skipped without MILLRACE_SERVICES=1."""

import os

import pytest


@pytest.fixture(scope="session")
def kafka_of_session(tmp_path_factory):
    if os.environ.get("MILLRACE_SERVICES") != "1":
        pytest.skip("starts Kafka: ./run test --services")
    from tools.kafka.broker import Broker

    settings = {"transaction.abort.timed.out.transaction.cleanup.interval.ms": 500}
    with Broker(tmp_path_factory.mktemp("kafka"), secure=True, settings=settings) as broker:
        yield broker


@pytest.fixture
def kafka(kafka_of_session):
    """The session's tools.kafka.broker.Broker, running, even if the test before left it stopped."""
    kafka_of_session.start()
    return kafka_of_session
