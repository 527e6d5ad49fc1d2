import pytest

from streamreg.errors import UsageError
from streamreg.sources.kafka.address import Address, parse_url, parse_urls


@pytest.mark.parametrize(
    ("url", "brokers", "topics"),
    [
        ("kafka://localhost/rides", ("localhost:9092",), ("rides",)),
        ("KAFKA://A:1,b.c:2/x.y,Z_-,x.y/", ("a:1", "b.c:2"), ("x.y", "Z_-")),
        ("kafka://[::1]:9093/t", ("[::1]:9093",), ("t",)),
    ],
)
def test_a_url_gives_its_brokers_and_topics(url, brokers, topics):
    assert parse_url(url) == Address(brokers, topics)


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("localhost:9092/t", "not a Kafka URL"),
        ("kafka://localhost:9092", "names no topic"),
        ("kafka:///t", "bad broker address"),
        ("kafka://localhost:99999/t", "bad broker address"),
        ("kafka://localhost:port/t", "bad broker address"),
        ("kafka://a..b/t", "bad broker address"),
        (f"kafka://{'g' * 64}/t", "bad broker address"),
        ("kafka://localhost/a/b", "not a topic name"),
        ("kafka://localhost/a,", "not a topic name"),
        ("kafka://localhost/..", "not a topic name"),
        ("kafka://localhost/" + "t" * 250, "not a topic name"),
    ],
)
def test_a_bad_url_is_refused_with_its_cause(url, cause):
    with pytest.raises(UsageError, match=cause):
        parse_url(url)


@pytest.mark.parametrize("url", ["kafka://me:hunter2@localhost/t", "kafka://localhost/t?p=hunter2"])
def test_a_password_in_a_url_is_refused_and_not_shown(url):
    with pytest.raises(UsageError, match="--kafka-config") as raised:
        parse_url(url)
    assert "hunter2" not in str(raised.value)


def test_urls_of_one_cluster_are_joined_and_those_of_two_refused():
    assert parse_urls(["kafka://a,b/x", "kafka://b:9092,a/y,x"]).topics == ("x", "y")
    with pytest.raises(UsageError, match="one cluster"):
        parse_urls(["kafka://a/x", "kafka://b/y"])
