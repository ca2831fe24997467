"""One Apache Kafka broker on loopback, for ./run kafka, the tests and the benchmarks."""

import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient, NewTopic

from tools import jars
from tools.loopback import HOST, free_ports, make_certificate

POM = Path(__file__).with_name("pom.xml")
# Starts quickly and stays small, at the cost of top speed.
SMALL_JVM = ("-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData")
PATIENCE = 180  # Seconds.
USER, PASSWORD = "miller", "wheel-and-water"

SETTINGS = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "group.initial.rebalance.delay.ms": 0,
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.state.log.num.partitions": 1,
    "log.cleaner.dedupe.buffer.size": 4 << 20,
    "log.index.size.max.bytes": 1 << 20,
    # Records may carry any event time, and retention goes by it.
    "log.retention.ms": -1,
    # The only voter need not wait for others, and a killed broker's successor waits out its session.
    "controller.quorum.election.timeout.ms": 200,
    "controller.quorum.fetch.timeout.ms": 500,
    "broker.heartbeat.interval.ms": 300,
    "broker.session.timeout.ms": 5000,
}


def java(main_class: str, *arguments: str | Path, jvm: Sequence[str] = SMALL_JVM) -> list[str | Path]:
    """The command that runs one of Kafka's classes, such as org.apache.kafka.tools.ConsoleProducer."""
    class_path = jars.fetch(POM) / "*"
    return ["java", *jvm, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", class_path, main_class, *arguments]


class Broker:
    """Keeps its data and its log in `folder`, and runs inside a `with` block.

    With `secure` it has a second listener, at `secure_address`, for SASL over TLS: USER and PASSWORD by PLAIN,
    under the self-signed `certificate`.
    """

    def __init__(
        self,
        folder: Path,
        *,
        port: int | None = None,
        secure: bool = False,
        settings: Mapping[str, object] | None = None,
        jvm: Sequence[str] = SMALL_JVM,
    ) -> None:
        plain_port, secure_port, controller_port = free_ports(3)
        self.address = f"{HOST}:{port or plain_port}"
        self.secure_address = f"{HOST}:{secure_port}"
        self.certificate = folder / "certificate.pem"
        self.log = folder / "broker.log"
        self._folder, self._jvm = folder, jvm
        self._properties = folder / "server.properties"
        self._process: subprocess.Popen[bytes] | None = None
        self._topics = 0

        listeners = f"PLAINTEXT://{self.address}" + (f",SASL_SSL://{self.secure_address}" if secure else "")
        properties = {
            **SETTINGS,
            "listeners": f"{listeners},CONTROLLER://{HOST}:{controller_port}",
            "advertised.listeners": listeners,
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT",
            "controller.quorum.voters": f"1@{HOST}:{controller_port}",
            "log.dirs": folder / "data",
            **(self._make_secure() if secure else {}),
            **(settings or {}),
        }
        self._properties.write_text("".join(f"{name}={value}\n" for name, value in properties.items()))
        options = ["--cluster-id", "bWlsbHJhY2UtYnJva2VyMQ", "--config", str(self._properties)]
        jars.output_of(java("kafka.tools.StorageTool", "format", *options))

    def __enter__(self) -> "Broker":
        try:
            self.start()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def send_signal(self, number: signal.Signals) -> None:
        assert self._process
        self._process.send_signal(number)

    @cached_property
    def admin(self) -> Any:
        """confluent_kafka's AdminClient."""
        return AdminClient({"bootstrap.servers": self.address, "log_level": 0, "reconnect.backoff.max.ms": 200})

    def start(self) -> None:
        """Returns once it serves. After stop(), it comes back with the same data at the same addresses."""
        if self._process:
            return
        # It does not outlive this process, however that ends.
        command = ["setpriv", "--pdeathsig", "KILL", *java("kafka.Kafka", self._properties, jvm=self._jvm)]
        with self.log.open("a") as log:
            self._process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
            )
        self._wait_for("start", self._has_all_leaders)

    def stop(self, how: signal.Signals = signal.SIGKILL) -> None:
        if self._process:
            self._process.send_signal(how)
            self._process.wait()
            self._process = None

    def restart(self, how: signal.Signals = signal.SIGKILL) -> None:
        self.stop(how)
        self.start()

    def wait(self) -> None:
        """Until the broker ends by itself."""
        assert self._process
        self._process.wait()

    def create_topic(
        self, name: str | None = None, *, partitions: int = 1, config: Mapping[str, str] | None = None
    ) -> str:
        """Returns its name, by default a new one, once every partition has its leader."""
        self._topics += 1
        topic = name or f"topic-{self._topics}"
        self.admin.create_topics([NewTopic(topic, partitions, 1, config=dict(config or {}))])[topic].result(PATIENCE)
        self._wait_for(f"create {topic}", lambda: self._has_all_leaders(topic))
        return topic

    def secure_properties(self) -> dict[str, str]:
        """What librdkafka needs for `secure_address`."""
        return {
            "security.protocol": "SASL_SSL",
            "ssl.ca.location": str(self.certificate),
            "sasl.mechanism": "PLAIN",
            "sasl.username": USER,
            "sasl.password": PASSWORD,
        }

    def _make_secure(self) -> dict[str, object]:
        key, store = self._folder / "key.pem", self._folder / "keystore.pem"
        make_certificate(key, self.certificate)
        store.write_text(key.read_text() + self.certificate.read_text())
        module = "org.apache.kafka.common.security.plain.PlainLoginModule"
        return {
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": store,
            "sasl.enabled.mechanisms": "PLAIN",
            "listener.name.sasl_ssl.plain.sasl.jaas.config": f'{module} required user_{USER}="{PASSWORD}";',
        }

    def _has_all_leaders(self, including: str | None = None) -> bool:
        try:
            cluster = self.admin.list_topics(timeout=1)
        except KafkaException:
            return False
        leaders = (partition.leader for topic in cluster.topics.values() for partition in topic.partitions.values())
        return bool(cluster.brokers) and including in (None, *cluster.topics) and -1 not in leaders

    def _wait_for(self, what: str, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + PATIENCE
        while not condition():
            if not self._process or self._process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"the broker did not {what}:\n{self.log.read_text()[-4000:]}")
            time.sleep(0.02)
