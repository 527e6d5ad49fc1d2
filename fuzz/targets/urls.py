"""Kafka URLs and `--http` addresses, against `urllib` and `ipaddress`. Nothing is contacted."""

from contextlib import suppress
from ipaddress import IPv6Address
from urllib.parse import urlsplit

from streamreg.engine.config import values
from streamreg.errors import UsageError
from streamreg.sources.kafka.address import parse_url

SEEDS = [b"kafka://a.b,c:9093/rides,fares/", b"KAFKA://[::1]:1/t", b"[::1]:80", b"a.b:8000"]


def check_address(address: str) -> None:
    parts = urlsplit(f"//{address}")
    assert parts.hostname and parts.port is not None, address
    if address.startswith("["):
        IPv6Address(parts.hostname)
    else:
        parts.hostname.encode("idna")


def check(data: bytes) -> None:
    text = data.decode(errors="surrogateescape")
    with suppress(UsageError):
        found = parse_url(text)
        assert "@" not in text
        assert parse_url(f"kafka://{found.servers}/{','.join(found.topics)}") == found
        for broker in found.brokers:
            check_address(broker)
    try:
        address = values.address(text)
    except ValueError as error:
        assert "PORT" in str(error)
        return
    if address:
        assert values.address(str(address)) == address
        check_address(str(address))
