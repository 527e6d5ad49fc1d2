"""Picks the client library, and imports only that one."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec

from streamreg.errors import UsageError
from streamreg.sources.kafka.clients.protocol import Client, Connection, incompatible

log = logging.getLogger("streamreg")

CLIENTS = ("auto", "kafka-python", "confluent")
OLDEST_CONFLUENT = (2, 16)
"""As in the `fast` extra. Another package may have installed an older one."""


def choose_client(name: str, connection: Connection) -> Client:
    if name not in CLIENTS:
        raise UsageError(f"--client is {name!r}; expected one of {', '.join(CLIENTS)}")
    library, module = "kafka-python", "kafka_python"
    if name != "kafka-python":
        obstacle = _obstacle_to_confluent()
        if obstacle is None:
            library, module = "confluent-kafka", "confluent"
        elif name == "confluent":
            raise UsageError(f"{obstacle}; run pip install --upgrade 'streamreg[fast]'")
        elif find_spec("confluent_kafka"):
            log.info("%s, so kafka-python is used", obstacle)
    try:
        make: Callable[[Connection], Client] = import_module(f"{__package__}.{module}").client
    except (ImportError, AttributeError) as error:
        raise incompatible(library, error) from error
    return make(connection)


def _obstacle_to_confluent() -> str | None:
    if not find_spec("confluent_kafka"):
        return "confluent-kafka is not installed"
    from confluent_kafka import __version__ as version

    if tuple(map(int, re.findall(r"\d+", str(version)))) >= OLDEST_CONFLUENT:
        return None
    return "confluent-kafka {} is older than {}.{}".format(version, *OLDEST_CONFLUENT)
