"""Names for a user's code, which saved files hold in place of the code itself."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from functools import partial
from typing import Any


def name_of(code: Any, options: Mapping[str, Any]) -> str:
    """Its name, and a digest of its options: these may be secret, yet must not change unseen.

    The module is left out, as a script is `__main__` when it runs and has a name when imported.

    >>> name_of(max, {}), name_of(partial(round, ndigits=2), {}) == name_of(round, {"ndigits": 3})
    ('max', False)
    """
    if isinstance(code, partial):
        return name_of(code.func, {"": code.args, **code.keywords, **options})
    name = getattr(code, "__name__", type(code).__name__)
    digest = hashlib.sha256(repr(_plain(options)).encode()).hexdigest()[:8]
    return f"{name}#{digest}" if options else name


def _plain(value: Any) -> Any:
    """What stays the same from one process to the next, as addresses and sets' orders do not."""
    if value is None or isinstance(value, (str, int, float)):
        return value
    if isinstance(value, Mapping):
        return sorted(repr(_plain(item)) for item in value.items())
    if isinstance(value, (set, frozenset)):
        return sorted(repr(_plain(item)) for item in value)
    if isinstance(value, (list, tuple)):
        return [_plain(item) for item in value]
    return getattr(value, "__name__", type(value).__name__)
