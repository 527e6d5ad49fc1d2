"""What every answer has in common."""

from __future__ import annotations

from typing import Any

import msgspec
from starlette.responses import Response

HEADERS = {
    "cache-control": "no-store",
    "x-content-type-options": "nosniff",
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "connect-src 'self'; img-src 'self'; base-uri 'none'; frame-ancestors 'none'",
}
# Data may load nothing at all. It is also quicker to send, as each header is checked every time.
_OF_JSON = HEADERS | {
    "content-security-policy": "default-src 'none'; frame-ancestors 'none'",
    "content-type": "application/json",
}
_JSON_HEADERS = [(name.encode(), value.encode()) for name, value in _OF_JSON.items()]


class HttpError(Exception):
    """A request that is answered with `status` and `{"error": message, **more}`."""

    def __init__(self, status: int, message: str, **more: Any) -> None:
        super().__init__(message)
        self.status = status
        self.more = more

    def answer(self) -> Response:
        return json_answer({"error": str(self), **self.more}, self.status)


class _Json(Response):
    def init_headers(self, headers: object = None) -> None:
        self.raw_headers = [*_JSON_HEADERS, (b"content-length", b"%d" % len(self.body))]


def json_answer(document: object, status: int = 200) -> Response:
    """NaN and infinity become null."""
    return _Json(msgspec.json.encode(document), status)


def failure() -> Response:
    return HttpError(500, "streamreg failed to answer; its log has the cause").answer()
