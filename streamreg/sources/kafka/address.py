"""Reads `kafka://host:port,host:port/topic,topic`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv6Address

from streamreg.errors import UsageError

_SCHEME = "kafka://"
_DEFAULT_PORT = 9092
_BROKER = re.compile(r"((?:[\w-]{1,63}(?:\.|(?=:)|$))+|\[[0-9a-f:.]+\])(?::(\d{1,5}))?", re.ASCII)
_TOPIC = re.compile(r"(?!\.\.?$)[\w.-]{1,249}", re.ASCII)
_EXPECTED = "expected kafka://host:port/topic, with commas between several brokers or topics"


@dataclass(frozen=True)
class Address:
    brokers: tuple[str, ...]
    topics: tuple[str, ...]

    @property
    def servers(self) -> str:
        return ",".join(self.brokers)


def parse_url(url: str) -> Address:
    """The brokers and topics of `url`.

    >>> parse_url("kafka://a,b:9093/rides,fares")
    Address(brokers=('a:9092', 'b:9093'), topics=('rides', 'fares'))
    """
    if "@" in url or "?" in url:
        # Not shown, as it may hold a password.
        raise UsageError(
            "a Kafka URL takes no credentials or settings; "
            "put them in a client.properties file and pass --kafka-config"
        )
    if not url.lower().startswith(_SCHEME):
        raise UsageError(f"{url!r} is not a Kafka URL; {_EXPECTED}")
    hosts, _, path = url[len(_SCHEME) :].partition("/")
    brokers = [_broker(host, url) for host in hosts.split(",")]
    topics = [topic.strip() for topic in path.removesuffix("/").split(",")]
    if topics == [""]:
        raise UsageError(f"{url!r} names no topic; {_EXPECTED}")
    for topic in topics:
        if not _TOPIC.fullmatch(topic):
            raise UsageError(
                f"{topic!r} is not a topic name; expected up to 249 letters, digits or ._-"
            )
    return Address(tuple(dict.fromkeys(brokers)), tuple(dict.fromkeys(topics)))


def _broker(host: str, url: str) -> str:
    match = _BROKER.fullmatch(host.strip().lower())
    if match and 0 < (port := int(match[2] or _DEFAULT_PORT)) < 65_536:
        with suppress(ValueError):
            if match[1].startswith("["):
                IPv6Address(match[1][1:-1])
            return f"{match[1]}:{port}"
    raise UsageError(f"{url!r} has a bad broker address {host!r}; {_EXPECTED}")


def parse_urls(urls: str | Sequence[str]) -> Address:
    """All the topics of some URLs, which must name the same brokers."""
    addresses = [parse_url(url) for url in ([urls] if isinstance(urls, str) else urls)]
    if not addresses:
        raise UsageError(f"no Kafka URL was given; {_EXPECTED}")
    first = addresses[0]
    for other in addresses:
        if set(other.brokers) != set(first.brokers):
            raise UsageError(
                f"one source reads one cluster, but the URLs name {first.servers} and "
                f"{other.servers}; give each the same brokers"
            )
    topics = dict.fromkeys(topic for address in addresses for topic in address.topics)
    return Address(first.brokers, tuple(topics))


def part_name(topic: str, partition: int) -> str:
    return f"{topic}/{partition}"


def split_part(part: str) -> tuple[str, int]:
    topic, _, partition = part.rpartition("/")
    return topic, int(partition)
