"""Whether a consumer group has been used on some topics before."""

from __future__ import annotations

import os
from collections.abc import Collection, Sequence
from contextlib import closing
from dataclasses import replace

from streamreg.sources.kafka.address import parse_urls
from streamreg.sources.kafka.clients.choice import choose_client
from streamreg.sources.kafka.clients.protocol import connection_to, patiently
from streamreg.sources.kafka.fetcher import parts_of

# A cluster elects the coordinators of its groups only when the first one is asked for.
_COORDINATOR_SECONDS = 30.0


def has_commits(
    urls: Sequence[str],
    group: str,
    *,
    client: str,
    config_file: str | os.PathLike[str] | None,
    partitions: Collection[int] | None,
) -> bool:
    address = parse_urls(urls)
    connection = connection_to(address, config_file)
    with closing(choose_client(client, connection).inspector(group)) as inspector:
        topics = patiently(connection, lambda: inspector.topics(address.topics))
        parts = parts_of(partitions, topics)
        patient = replace(connection, timeout=max(connection.timeout, _COORDINATOR_SECONDS))
        return bool(parts) and patiently(patient, lambda: inspector.has_commits(parts))
