"""Cuts a JSON record down to a topic's size limit, past which it would stop every restart."""

from __future__ import annotations

from itertools import islice
from typing import Any

from msgspec import json

# A list or an object with fewer members is cut inside its largest one, so that it keeps its shape.
_MANY_MEMBERS = 32
# Names, ids and times are no longer than this, and are left whole.
_SHORT_BYTES = 64


def truncated(record: bytes, room: int) -> bytes:
    """`record` with the ends of its longest members cut off, and `"truncated": true`."""
    document = json.decode(record) | {"truncated": True}
    while (excess := len(record := json.encode(document)) - room) > 0:
        if not _shorten_largest(document, excess):
            break
    return record


def _shorten_largest(container: Any, excess: int) -> bool:
    places = container if isinstance(container, dict) else range(len(container))
    sizes = {place: len(json.encode(container[place])) for place in places}
    place = max(sizes, key=sizes.__getitem__)
    member, size = container[place], sizes[place]
    if size <= _SHORT_BYTES or not isinstance(member, str | list | dict):
        return False
    few = not isinstance(member, str) and len(member) < _MANY_MEMBERS
    if few and _shorten_largest(member, excess):
        return True
    # At most half at a time, so that members of one size lose alike.
    kept = len(member) * max(size - excess, size // 2) // size
    if isinstance(member, dict):
        container[place] = dict(islice(member.items(), kept))
    else:
        # Base64 stays readable if it is cut at a multiple of four.
        container[place] = member[: kept - kept % 4 if isinstance(member, str) else kept]
    return True
