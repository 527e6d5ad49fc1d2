"""The SASL settings of a client: Java's in librdkafka's names, and which logins can work.

No message here shows a value from the file.
"""

from __future__ import annotations

import re

from streamreg.errors import UsageError
from streamreg.sources.kafka.properties_syntax import unescape

PASSWORD_MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")
OAUTH = "OAUTHBEARER"
KERBEROS = "GSSAPI"
TOKEN_URL = "sasl.oauthbearer.token.endpoint.url"

_JAAS = "sasl.jaas.config"
_JAAS_OPTION = re.compile(r"""(\w+)\s*=\s*(?:(["'])((?:\\.|(?!\2)[^\\])*)\2|([^\s;"']+))""")
_OAUTH_OPTIONS = {
    "clientId": "sasl.oauthbearer.client.id",
    "clientSecret": "sasl.oauthbearer.client.secret",
    "scope": "sasl.oauthbearer.scope",
}
_HANDLERS = ("sasl.login.callback.handler.class", "sasl.client.callback.handler.class")
_KAFKAS_OWN = "org.apache.kafka."
_CURE = f"Use {', '.join(PASSWORD_MECHANISMS)}, a client certificate, or {OAUTH} with {TOKEN_URL}"


def translate_login(properties: dict[str, str]) -> None:
    jaas = properties.pop(_JAAS, None)
    if properties.get("sasl.mechanism") == "AWS_MSK_IAM" or any(
        "amazon.msk" in properties.get(name, "") for name in _HANDLERS
    ):
        raise UsageError(f"Amazon MSK's IAM login is not supported. {_CURE}")
    if jaas is None:
        return
    options = {
        name: unescape(quoted) or bare for name, _, quoted, bare in _JAAS_OPTION.findall(jaas)
    }
    module = jaas.partition(" ")[0]
    if module.endswith("OAuthBearerLoginModule"):
        _translate_oauth(properties, options)
    elif module.endswith("Krb5LoginModule"):
        raise UsageError(
            f"Kerberos is not read from {_JAAS}. It needs librdkafka's sasl.kerberos.* settings, "
            "and a confluent-kafka that was built with it"
        )
    elif options.keys() >= {"username", "password"}:
        properties["sasl.username"] = options["username"]
        properties["sasl.password"] = options["password"]
    else:
        raise UsageError(f"{_JAAS} has no username and password. {_CURE}")


def _translate_oauth(properties: dict[str, str], options: dict[str, str]) -> None:
    for name in _HANDLERS:
        if not properties.pop(name, _KAFKAS_OWN).startswith(_KAFKAS_OWN):
            raise UsageError(f"{name} names Java code, which streamreg cannot run. {_CURE}")
    properties |= {ours: options[name] for name, ours in _OAUTH_OPTIONS.items() if name in options}
    extensions = [f"{name}={value}" for name, value in options.items()]
    extensions = [e.removeprefix("extension_") for e in extensions if e.startswith("extension_")]
    if extensions:
        properties["sasl.oauthbearer.extensions"] = ",".join(extensions)


def check_login(properties: dict[str, str]) -> None:
    mechanism = properties.get("sasl.mechanism")
    if mechanism is None:
        raise UsageError(f"sasl.mechanism is not set. {_CURE}")
    if mechanism == OAUTH:
        _check_oauth(properties)
    elif mechanism in PASSWORD_MECHANISMS:
        if not (properties.get("sasl.username") and properties.get("sasl.password")):
            raise UsageError(
                f"{mechanism} needs a login; set sasl.username and sasl.password, or {_JAAS}"
            )
    elif mechanism != KERBEROS:
        raise UsageError(f"sasl.mechanism is not one that a client here has. {_CURE}")


def _check_oauth(properties: dict[str, str]) -> None:
    """Without a way to a token, librdkafka would wait in silence for the program to bring one."""
    if TOKEN_URL in properties:
        properties.setdefault("sasl.oauthbearer.method", "oidc")
    fetches = properties.get("sasl.oauthbearer.method", "").lower() == "oidc"
    if not (fetches or properties.get("enable.sasl.oauthbearer.unsecure.jwt") == "true"):
        raise UsageError(
            f"{OAUTH} works only with a token server; set {TOKEN_URL}, sasl.oauthbearer.client.id "
            "and sasl.oauthbearer.client.secret. A token from a callback, as Amazon MSK's IAM and "
            "Google Cloud use, is not supported"
        )
    if not properties.get(TOKEN_URL, "http:").lower().startswith(("http:", "https:")):
        raise UsageError(f"{TOKEN_URL} is not an HTTP URL; a token in a file is not supported")
