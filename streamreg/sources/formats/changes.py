"""Which row of a table each change event is about."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from hashlib import blake2b
from typing import Any

import numpy as np

from streamreg.errors import UsageError
from streamreg.kernels.text.record_cells import to_label
from streamreg.kernels.text.records import UPDATE, Ignored
from streamreg.sources.source import Change, Objects
from streamreg.table import Labels

_ID_BYTES = 12


class KeysNeeded(Exception):
    """There are change events among records that came without their keys."""


def changes_on_spark(part: str) -> UsageError:
    return UsageError(
        f"{part} holds change events, and Spark cannot learn each row of their table only once. "
        "Leave out --spark, or give --id none to learn every insert and snapshot read, even "
        "those of a repeated snapshot, and no update"
    )


def changes_by_field(kinds: Mapping[int, int], cells: Sequence[Any]) -> Objects:
    """`kinds` has the reader's INSERT or UPDATE for each change event, and `cells` the ids."""
    changes = np.full(len(cells), None)
    for row, kind in kinds.items():
        with suppress(ValueError):
            if id := to_label(cells[row], False):
                changes[row] = Change(id, kind == UPDATE)
    return changes


def changes_by_key(
    kinds: Mapping[int, int],
    keys: Sequence[bytes | None],
    parts: Labels,
    faults: dict[int, Exception],
) -> Objects:
    """A table with no primary key sends no keys. Its updates go to the `faults`, as ignored."""
    changes, keys = np.full(len(keys), None), list(keys)
    topics = [f"{part.rpartition('/')[0]}/".encode() for part in parts.labels]
    codes = parts.codes.tolist()
    for row, kind in kinds.items():
        if key := _without_schema(keys[row] or b""):
            # A key may be of any length, and every checkpoint holds its id.
            id = blake2b(topics[codes[row]] + key, digest_size=_ID_BYTES).digest()
            changes[row] = Change(id, kind == UPDATE)
        elif kind == UPDATE:
            faults[row] = Ignored("update")
    return changes


def _without_schema(key: bytes) -> bytes:
    """Kafka Connect's wrapper may change, or go, while the rows stay the same."""
    if key.startswith(b'{"schema"') and (payload := key.partition(b'"payload":')[2]):
        key = payload[:-1].strip()
    return b"" if key == b"null" else key
