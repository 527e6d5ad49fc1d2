"""The options of Spark's Kafka connector."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from pathlib import Path

from streamreg.errors import UsageError
from streamreg.sources.kafka.address import split_part
from streamreg.sources.kafka.clients.protocol import Connection
from streamreg.sources.kafka.login import PASSWORD_MECHANISMS
from streamreg.sources.kafka.properties import Properties

_SAME_IN_JAVA = ("security.protocol", "sasl.mechanism", "ssl.key.password", "client.rack")
_PEM_IN_JAVA = {
    "ssl.ca": ("ssl.truststore", "certificates"),
    "ssl.certificate": ("ssl.keystore", "certificate.chain"),
    "ssl.key": ("ssl.keystore", "key"),
}


def reading_options(connection: Connection, offsets: dict[str, int], most: int) -> dict[str, str]:
    """Read committed records from exactly `offsets`, at most about `most` in a micro-batch."""
    topics: dict[str, dict[int, int]] = defaultdict(dict)
    for part, offset in offsets.items():
        topic, partition = split_part(part)
        topics[topic][partition] = offset
    client = java_properties(connection.properties) | {
        "bootstrap.servers": connection.servers,
        "isolation.level": "read_committed",
        "allow.auto.create.topics": "false",
        "max.poll.records": "10000",
    }
    return {f"kafka.{name}": value for name, value in client.items()} | {
        "assign": json.dumps({topic: list(starts) for topic, starts in topics.items()}),
        "startingOffsets": json.dumps(topics),
        "failOnDataLoss": "true",
        "maxOffsetsPerTrigger": str(most),
    }


def java_properties(properties: Properties) -> dict[str, str]:
    """TLS and SASL in Java's spelling. Certificates go as text, so executors need no files."""
    java = {name: properties[name] for name in _SAME_IN_JAVA if name in properties}
    if check := properties.get("ssl.endpoint.identification.algorithm"):
        java["ssl.endpoint.identification.algorithm"] = "" if check == "none" else check
    for name, (store, content) in _PEM_IN_JAVA.items():
        location, text = properties.get(f"{name}.location", "probe"), properties.get(f"{name}.pem")
        if location != "probe":
            text = Path(location).read_text()
        if text:
            java |= {f"{store}.type": "PEM", f"{store}.{content}": text}
    if mechanism := properties.get("sasl.mechanism"):
        if mechanism not in PASSWORD_MECHANISMS:
            others = " or ".join(PASSWORD_MECHANISMS)
            raise UsageError(f"{mechanism} does not work with --spark; use {others}")
        module = "plain.PlainLoginModule" if mechanism == "PLAIN" else "scram.ScramLoginModule"
        user = _quoted(properties.get("sasl.username", ""))
        password = _quoted(properties.get("sasl.password", ""))
        java["sasl.jaas.config"] = (
            f"org.apache.kafka.common.security.{module} required "
            f"username={user} password={password};"
        )
    return java


def hint(failure: str) -> str:
    if not re.search("PBE|PEM keystore", failure):
        return ""
    return (
        ". Spark's Java client reads few kinds of encrypted key; convert yours with "
        "`openssl pkcs8 -topk8 -v1 PBE-SHA1-3DES -in KEY -out NEW_KEY`"
    )


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
