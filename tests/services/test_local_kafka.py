"""The broker that the other tests and ./run kafka rely on."""

from programs import output_of


def test_both_listeners_serve_the_same_topics(kafka):
    topic = kafka.create_topic(partitions=3)
    output_of("kcat", "-P", "-b", kafka.address, "-t", topic, input="grist\n")
    secure = [f"-X{name}={value}" for name, value in kafka.secure_properties().items()]
    assert output_of("kcat", "-C", "-b", kafka.secure_address, *secure, "-t", topic, "-e") == "grist\n"
