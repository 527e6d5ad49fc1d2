"""Who may ask: whoever has the token or, if there is none, programs on this machine."""

from __future__ import annotations

import base64
import hashlib
import hmac
import ipaddress
from functools import lru_cache
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from streamreg.web.answers import HttpError

# Probes cannot keep secrets. Without the token these tell them only yes or no.
_OPEN_PATHS = ("/healthz", "/livez", "/readyz")


def is_loopback(host: str) -> bool:
    """Names are not looked up: what they point to is in another's hands."""
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class Guard:
    """Lets a request through to `app`, with `scope["trusted"]`, or refuses it unread."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app = app
        self._digest = None if token is None else _digest(token.encode())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(scope)
        scope["trusted"] = refusal is None
        is_open = self._digest is not None and scope["path"] in _OPEN_PATHS
        await (self._app if refusal is None or is_open else refusal)(scope, receive, send)

    def _refusal(self, scope: Scope) -> Response | None:
        if self._digest is None:
            # Any web page can reach this port, and read the answers if it points its own name here.
            for name, value in scope["headers"]:
                if name in (b"host", b"origin") and not _names_loopback(name, value):
                    return HttpError(
                        403,
                        "the Host or Origin is not localhost, 127.0.0.1 or [::1]. To be reached "
                        "under another name, start streamreg with STREAMREG_HTTP_TOKEN.",
                    ).answer()
            return None
        headers = Headers(scope=scope)
        if hmac.compare_digest(_digest(_offered(headers.get("authorization", ""))), self._digest):
            return None
        answer = HttpError(
            401,
            "the token is missing or wrong. Send `Authorization: Bearer TOKEN`; in a browser, "
            "give it as the password, with any user name.",
        ).answer()
        # "Basic" makes a browser ask for a login. An open dashboard has a form of its own for that.
        scheme = "Bearer" if "x-requested-with" in headers else "Basic"
        answer.headers["www-authenticate"] = f'{scheme} realm="streamreg"'
        return answer


def _digest(token: bytes) -> bytes:
    # Digests are of one length, so the time of a comparison does not give away the token's.
    return hashlib.sha256(token).digest()


def _offered(authorization: str) -> bytes:
    scheme, _, credentials = authorization.partition(" ")
    try:
        if scheme.lower() == "basic":
            return base64.b64decode(credentials).partition(b":")[2]
    except ValueError:
        return b""
    return credentials.strip().encode() if scheme.lower() == "bearer" else b""


@lru_cache(maxsize=16)
def _names_loopback(header: bytes, value: bytes) -> bool:
    url = "//" * (header == b"host") + value.decode("latin-1")
    try:
        return is_loopback(urlsplit(url).hostname or "")
    except ValueError:
        return False
