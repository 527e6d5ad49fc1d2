"""Reads `client.properties`, in Java's spelling or librdkafka's, into librdkafka's names.

No message here shows a value from the file, since a slip can put a password on any line.
"""

from __future__ import annotations

import logging
import os
import re

from streamreg.errors import UsageError
from streamreg.sources.kafka.config_providers import PACKAGE, filled
from streamreg.sources.kafka.login import check_login, translate_login
from streamreg.sources.kafka.properties_syntax import entries, read_text

log = logging.getLogger("streamreg")

_PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")

# Counting each record once depends on these, and a group may belong to another application.
_OURS = re.compile(
    r"group\..*|.*auto\.(commit|offset|create).*|isolation\.level|enable\.partition\.eof"
    r"|bootstrap\.servers|metadata\.broker\.list|(request\.required\.)?acks|enable\.idempotence"
    r"|transactional\.id|(message\.send\.max\.)?retries|(message|delivery)\.timeout\.ms"
    r"|partition\.assignment\.strategy"
)
_JAVA_ONLY = re.compile(
    r"^\s*(sasl\.jaas\.config|ssl\.truststore\.|ssl\.keystore\.(type|key)|config\.providers)", re.M
)
_CREDENTIAL = re.compile(r"^\s*(sasl\.(?!mechanism)|ssl\.(?!endpoint)|https\.)", re.M)
# The names that a client could know.
_SETTING = re.compile(r"[a-z]+(\.[a-z0-9_]+)+|acks|debug|log_level|partitioner|retries")
_EMPTY_SETTING = re.compile(r"(client|sasl|security|ssl)(\.[a-z]+)+")
_UNDECLARED = (
    "Line %d of %s is taken as it stands, as Java would take it. To fill in ${env:…}, add "
    f"config.providers=env and config.providers.env.class={PACKAGE}EnvVarConfigProvider"
)
_PEM_BLOCK = re.compile(r"(-----BEGIN [A-Z ]+-----)([^-]*)(-----END [A-Z ]+-----)")
_SECRET_NAME = re.compile(r"password|secret|passphrase|key\.pem|\.config$|user\.info|\.url$")
_RENAMED = {
    "sasl.mechanisms": "sasl.mechanism",
    "sasl.oauthbearer.client.credentials.client.id": "sasl.oauthbearer.client.id",
    "sasl.oauthbearer.client.credentials.client.secret": "sasl.oauthbearer.client.secret",
    "ssl.truststore.certificates": "ssl.ca.pem",
    "ssl.keystore.certificate.chain": "ssl.certificate.pem",
    "ssl.keystore.key": "ssl.key.pem",
    "fetch.max.wait.ms": "fetch.wait.max.ms",
}


class Properties(dict[str, str]):
    """A client's settings. Printing them shows only their names."""

    def __repr__(self) -> str:
        return f"Properties({', '.join(self)})"

    def redact(self, text: object) -> str:
        """A client's message, which may quote a setting, without any secret."""
        shown = str(text)
        for name, value in self.items():
            if value and _SECRET_NAME.search(name):
                shown = shown.replace(value, "***")
        return shown


def read_properties(path: str | os.PathLike[str] | None) -> Properties:
    if path is None:
        return Properties()
    try:
        properties = _usable_settings(read_text(path), path)
        for name in properties.keys() & {"security.protocol", "sasl.mechanism"}:
            properties[name] = properties[name].upper()
        translate_login(properties)
        _translate_stores(properties)
        _check(properties)
    except UsageError as error:
        raise UsageError(f"--kafka-config {path}: {error}") from None
    return properties


def _usable_settings(text: str, path: str | os.PathLike[str]) -> Properties:
    # Only Java has escapes: in a librdkafka file a backslash may be part of a password.
    java = bool(_JAVA_ONLY.search(text) or not _CREDENTIAL.search(text))
    found = [(number, name, value.strip()) for number, name, value in entries(text, java)]
    settings = {name: value for _, name, value in found}
    properties, ignored = Properties(), []
    for number, name, value in found:
        if name.startswith("config.providers") or value != settings[name]:
            continue
        if not (_SETTING if value else _EMPTY_SETTING).fullmatch(name):
            # Java would pass over it too. It may be a stray password, so it is not shown.
            ignored.append(f"line {number}")
        elif _OURS.fullmatch(name):
            log.warning("Ignoring %s in %s: streamreg sets that itself", name, path)
        else:
            try:
                properties[_RENAMED.get(name, name)] = value = filled(value, settings).strip()
            except UsageError as error:
                # Java goes on with the variable's text, and a login with that could only fail.
                if name.startswith(("ssl.", "sasl.", "security.")):
                    raise UsageError(f"line {number}: {error}") from None
                ignored.append(f"line {number}")
            if "${env:" in value and "config.providers" not in settings:
                log.warning(_UNDECLARED, number, path)
    if ignored:
        log.warning("Ignoring %s in %s: no usable client setting", ", ".join(ignored), path)
    return properties


def _translate_stores(properties: Properties) -> None:
    for store, names, export, settings in (
        ("truststore", ["ssl.ca.location"], "-nokeys", "ssl.truststore"),
        ("keystore", ["ssl.certificate.location", "ssl.key.location"], "-nodes", "ssl.keystore"),
    ):
        kind = properties.pop(f"{settings}.type", "").upper()
        properties.pop(f"{settings}.password", None)
        location = properties.pop(f"{settings}.location", None)
        if location and kind != "PEM":
            raise UsageError(
                f"{settings}.type is not PEM. If the file is PEM, set that. Convert a JKS or "
                f"PKCS12 store with "
                f"`keytool -importkeystore -srckeystore STORE -destkeystore {store}.p12 "
                f"-deststoretype PKCS12` and `openssl pkcs12 -in {store}.p12 {export} -out "
                f"{store}.pem`, then set {settings}.location={store}.pem and {settings}.type=PEM"
            )
        if location:
            properties.update(dict.fromkeys(names, location))
    for name in ("ssl.ca.pem", "ssl.certificate.pem", "ssl.key.pem"):
        if name in properties:
            # Continued lines have lost their line ends, which OpenSSL needs.
            properties[name] = "".join(
                "\n".join([begin, *re.findall(".{1,64}", re.sub(r"\\n|\s", "", body)), end, ""])
                for begin, body, end in _PEM_BLOCK.findall(properties[name])
            )
    if (check := properties.get("ssl.endpoint.identification.algorithm")) is not None:
        properties["ssl.endpoint.identification.algorithm"] = check.lower() or "none"


def _check(properties: Properties) -> None:
    protocol = properties.get("security.protocol")
    if protocol is None and any(name.startswith(("ssl.", "sasl.")) for name in properties):
        raise UsageError(
            "TLS or SASL is set up but security.protocol is not, so nothing would be secured; "
            "set it to SSL, SASL_SSL or SASL_PLAINTEXT"
        )
    if protocol not in (None, *_PROTOCOLS):
        raise UsageError(
            f"security.protocol is not one of {', '.join(_PROTOCOLS)} (with no quotes)"
        )
    if protocol and protocol.startswith("SASL"):
        check_login(properties)
    for name in ("ssl.ca.location", "ssl.certificate.location", "ssl.key.location"):
        location = properties.get(name)
        if location not in (None, "probe") and not os.access(location, os.R_OK):
            raise UsageError(f"cannot read the PEM file {location}; check its path and permissions")
