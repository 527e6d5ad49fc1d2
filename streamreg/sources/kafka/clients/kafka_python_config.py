"""Turns a `Connection` into kafka-python's options, and proves that they reach the cluster."""

from __future__ import annotations

import logging
import ssl
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from kafka import errors
from kafka.net.compat import KafkaNetClient
from kafka.protocol.metadata import MetadataRequest

from streamreg.errors import StreamregError, UsageError
from streamreg.sources.kafka.clients.protocol import (
    Connection,
    Unavailable,
    log_unused,
    patiently,
    refusal,
)
from streamreg.sources.kafka.login import PASSWORD_MECHANISMS
from streamreg.sources.kafka.properties import Properties

Options = dict[str, Any]

_TEXTS = {
    "client.id": "client_id",
    "security.protocol": "security_protocol",
    "sasl.mechanism": "sasl_mechanism",
    "sasl.username": "sasl_plain_username",
    "sasl.password": "sasl_plain_password",
}
_TLS = {
    *("ssl.ca.location", "ssl.ca.pem", "ssl.certificate.location", "ssl.certificate.pem"),
    *("ssl.key.location", "ssl.key.pem", "ssl.key.password", "ssl.crl.location"),
    *("ssl.endpoint.identification.algorithm", "enable.ssl.certificate.verification"),
}
_DENIED = (
    errors.AuthorizationError,
    errors.SaslAuthenticationFailedError,
    errors.UnsupportedSaslMechanismError,
)
# At DEBUG these print the client's options and each request, the login among them.
_LEAKING_LOGGERS = ("kafka.admin.client", "kafka.net.connection", "kafka.protocol.parser")


def explain(connection: Connection, error: Exception) -> StreamregError:
    if isinstance(error, _DENIED) or "certificate verify failed" in str(error):
        return refusal(connection, error)
    cause = connection.properties.redact(error)
    if "socket disconnected" in cause and "sasl.mechanism" in connection.properties:
        # The client drops the broker's reason if the connection closes right behind it.
        cause += ", as it is when authentication failed"
    return Unavailable(cause)


@contextmanager
def explained(connection: Connection) -> Iterator[None]:
    try:
        yield
    except errors.KafkaError as error:
        raise explain(connection, error) from None


def reaching(connection: Connection, options: Options) -> Options:
    """`options` with one broker, which has just answered: the client would pick one at random, and
    spend all its time on it if it is frozen."""
    address = patiently(connection, lambda: _greet(connection, options))
    return {**options, "bootstrap_servers": address}


def client_options(connection: Connection) -> Options:
    """What a consumer, a producer and an admin client all take."""
    properties = connection.properties
    log_unused([name for name in properties if name not in (*_TEXTS, *_TLS)], "kafka-python")
    protocol = properties.get("security.protocol", "")
    if protocol.startswith("SASL"):
        if (mechanism := properties["sasl.mechanism"]) not in PASSWORD_MECHANISMS:
            raise UsageError(
                f"{mechanism} does not work with kafka-python; "
                "run pip install 'streamreg[fast]' and pass --client confluent"
            )
        for name in _LEAKING_LOGGERS:
            logging.getLogger(name).addFilter(_above_debug)
    return {
        "bootstrap_servers": connection.servers,
        "client_id": "streamreg",
        "bootstrap_timeout_ms": connection.timeout * 1000,
        "reconnect_backoff_max_ms": 1000,
        # A frozen broker never says that it has stopped leading.
        "metadata_max_age_ms": 3000,
        "ssl_context": _tls_context(properties) if protocol.endswith("SSL") else None,
        **{option: properties[name] for name, option in _TEXTS.items() if name in properties},
    }


def _above_debug(record: logging.LogRecord) -> bool:
    return record.levelno > logging.DEBUG


def _tls_context(properties: Properties) -> ssl.SSLContext:
    authority = properties.get("ssl.ca.location", "probe")
    folder = Path(authority).is_dir()
    try:
        context = ssl.create_default_context(
            cafile=None if folder or authority == "probe" else authority,
            capath=authority if folder else None,
            cadata=properties.get("ssl.ca.pem"),
        )
        # Python 3.13 refuses home-made authorities that Java and librdkafka accept.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if "ssl.crl.location" in properties:
            context.load_verify_locations(properties["ssl.crl.location"])
            context.verify_flags |= ssl.VERIFY_CRL_CHECK_LEAF
        if properties.keys() & {"ssl.certificate.location", "ssl.certificate.pem"}:
            _load_own_certificate(context, properties)
    except (OSError, ValueError) as error:
        raise UsageError(
            f"--kafka-config: cannot load a certificate or key: {error}. "
            "Expected PEM, and ssl.key.password for an encrypted key"
        ) from None
    if properties.get("ssl.endpoint.identification.algorithm") == "none":
        context.check_hostname = False
    if properties.get("enable.ssl.certificate.verification", "").lower() == "false":
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    return context


def _load_own_certificate(context: ssl.SSLContext, properties: Properties) -> None:
    # The ssl module reads these only from files. The folder is its owner's alone.
    with tempfile.TemporaryDirectory() as folder:
        paths = {}
        for name in ("certificate", "key"):
            if f"ssl.{name}.pem" in properties:
                Path(folder, name).write_text(properties[f"ssl.{name}.pem"])
                paths[name] = str(Path(folder, name))
            elif f"ssl.{name}.location" in properties:
                paths[name] = properties[f"ssl.{name}.location"]
        # Without a password, OpenSSL would prompt for one.
        password = properties.get("ssl.key.password", "")
        context.load_cert_chain(paths["certificate"], paths.get("key"), password)


def _greet(connection: Connection, options: Options) -> str:
    """Ask every listed broker at once, and return the address of the first to answer.

    The client's own bootstrap would only log why it failed.
    """
    network = KafkaNetClient(**options)
    try:
        brokers = network.cluster.bootstrap_brokers()
        greetings = [network.send(broker.node_id, MetadataRequest(topics=[])) for broker in brokers]
        deadline = time.monotonic() + connection.timeout
        while time.monotonic() < deadline and not all(greeting.failed() for greeting in greetings):
            network.poll(timeout_ms=20)
            for broker, greeting in zip(brokers, greetings, strict=True):
                if greeting.succeeded():
                    host = f"[{broker.host}]" if ":" in broker.host else broker.host
                    return f"{host}:{broker.port}"
        failures = [greeting.exception for greeting in greetings if greeting.failed()]
    finally:
        network.close()
    if not failures:
        raise Unavailable("no answer")
    if isinstance(failures[0], errors.KafkaProtocolError) and "api_version" not in options:
        # librdkafka's mock cluster garbles its answer to any newer greeting.
        older = {**options, "api_version": (2, 3)}
        address = _greet(connection, older)
        options.update(older)
        return address
    raise explain(connection, next((f for f in failures if isinstance(f, _DENIED)), failures[0]))
