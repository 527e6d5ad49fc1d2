"""Picks the client library, and imports only that one."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from streamreg.errors import UsageError
from streamreg.sources.kafka.clients.protocol import Client, Connection, incompatible

log = logging.getLogger("streamreg")

CLIENTS = ("auto", "kafka-python", "confluent")
OLDEST_CONFLUENT = (2, 16)


def choose_client(name: str, connection: Connection) -> Client:
    if name not in CLIENTS:
        raise UsageError(f"--client is {name!r}; expected one of {', '.join(CLIENTS)}")
    if name != "kafka-python":
        obstacle = _obstacle_to_confluent()
        if obstacle is None:
            with _importing("confluent-kafka"):
                from streamreg.sources.kafka.clients import confluent

            return confluent.client(connection)
        if name == "confluent":
            raise UsageError(f"{obstacle}; run pip install --upgrade 'streamreg[fast]'")
        if find_spec("confluent_kafka"):
            log.info("%s, so the slower kafka-python is used", obstacle)
    with _importing("kafka-python"):
        from streamreg.sources.kafka.clients import kafka_python

    return kafka_python.client(connection)


@contextmanager
def _importing(library: str) -> Iterator[None]:
    try:
        yield
    except (ImportError, AttributeError) as error:
        raise incompatible(library, error) from error


def _obstacle_to_confluent() -> str | None:
    if not find_spec("confluent_kafka"):
        return "confluent-kafka is not installed"
    from confluent_kafka import __version__ as version

    if tuple(map(int, re.findall(r"\d+", str(version)))) >= OLDEST_CONFLUENT:
        return None
    return "confluent-kafka {} is older than {}.{}".format(version, *OLDEST_CONFLUENT)
