"""Checkpoints in an object store. Each is an object of its own, which is never overwritten.

A checkpoint counts once the lease names it. So a former leader may still upload one, but it can
never make it the newest, and its successor deletes it.
"""

from __future__ import annotations

import io
import logging
import secrets
import time
from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import replace

from streamreg.engine.checkpoint.bucket import Bucket
from streamreg.engine.checkpoint.history import ALWAYS_KEPT, Entry, Stamp, next_stamp, thinned
from streamreg.engine.checkpoint.lease import Lease, LeaseRecord
from streamreg.engine.checkpoint.protocol import (
    CURRENT,
    Document,
    StoreFailure,
    first_sound,
    not_a_folder,
)
from streamreg.engine.config.values import StoreUrl
from streamreg.engine.scheduler import Monotonic
from streamreg.persist import DamagedFile, decode_document, encode_document

log = logging.getLogger("streamreg")

FOLDER = "checkpoints"
SLOW_SECONDS = 5.0

_REWIND = "rewind-"
# Where a store that has no checkpoints of its own may hold one: a state folder was copied to it,
# or its URL is that of a saved model.
_BROUGHT = (CURRENT, "")


class ObjectStore:
    """A `CheckpointStore`. The name of an object ends with the term of the leader that wrote it."""

    def __init__(self, url: StoreUrl, most_bytes: int = 0, clock: Monotonic = time.monotonic):
        self._url, self._most_bytes, self._clock = url, most_bytes, clock
        self._bucket = Bucket(url)
        self._lease = Lease(self._bucket, self._recover, clock)
        self._damaged: set[str] = set()
        self._is_tidy = self._was_slow = self._could_not_delete = False

    @property
    def rival(self) -> str | None:
        return self._lease.rival

    @property
    def rival_is_alive(self) -> bool:
        return self._lease.rival_is_alive

    def version(self) -> object:
        return list(self._record().checkpoints)[-1:] or list(map(self._bucket.version, _BROUGHT))

    def read(self) -> Document | None:
        entries = self.history()
        # Damage to a rollback's checkpoint must not bring back what was rolled back.
        newest = entries[-1 if entries and entries[-1].stamp.rollback else -ALWAYS_KEPT :]
        names = [entry.name for entry in reversed(newest)]
        names = names or [name for name in _BROUGHT if self._bucket.version(name)]
        found = first_sound(self._url, names, self._read)
        if found and self._lease.held:
            self._damaged = set(names[: names.index(found[0])])
        return found[1] if found else None

    def history(self) -> list[Entry]:
        return _entries(self._record().checkpoints)

    def read_entry(self, entry: Entry) -> Document:
        return self._read(entry.name)

    def take_lease(self) -> bool:
        if self.rival is None and not self.history():
            # A login that is confined to the folder may not look at the name above it.
            with suppress(StoreFailure):
                if self._bucket.version(""):
                    raise not_a_folder(self._url)
        return self._lease.take()

    def doubt(self) -> str | None:
        return self._lease.doubt()

    def write(self, document: Document, rollback: bool = False) -> None:
        entries = [entry for entry in self.history() if entry.name not in self._damaged]
        stamp = next_stamp(document, entries, rollback)
        began = self._clock()
        name, size = self._upload(str(stamp), document | {"stamp": str(stamp)})
        entries.append(Entry(stamp, size, name))
        entries = entries if rollback else thinned(entries, self._most_bytes)
        kept = {entry.name: entry.size for entry in entries}
        self._commit(lambda record: replace(record, checkpoints=kept))
        seconds = self._clock() - began
        if seconds > SLOW_SECONDS and not self._was_slow:
            log.warning(
                "%s is slow: a checkpoint of %s bytes took %.0f s, and learning waited for it. "
                "Nothing is lost; a longer --checkpoint-every makes it wait less often",
                *(self._url, f"{size:,}", seconds),
            )
        self._was_slow = seconds > SLOW_SECONDS

    def read_rewind(self, name: str) -> Document | None:
        with suppress(KeyError, DamagedFile):
            return self._read(self._record().rewinds[name])
        return None

    def write_rewind(self, name: str, document: Document) -> None:
        uploaded, _ = self._upload(_REWIND + secrets.token_hex(4), document)
        self._commit(lambda record: replace(record, rewinds=record.rewinds | {name: uploaded}))

    def close(self) -> None:
        self._lease.close()

    def _record(self) -> LeaseRecord:
        return self._lease.record if self._lease.held else self._lease.look()[0]

    def _recover(self) -> LeaseRecord:
        """If only the lease is gone, each checkpoint is still a model with its own position."""
        sizes = self._bucket.sizes(FOLDER)
        entries = sorted(_entries(sizes), key=lambda entry: (_term(entry.name), entry.stamp))
        term = max((_term(name) or 0 for name in sizes), default=0)
        return LeaseRecord(term=term, checkpoints={entry.name: entry.size for entry in entries})

    def _read(self, name: str) -> Document:
        owner = f"{self._url}/{name}".rstrip("/")
        try:
            return decode_document(io.BytesIO(self._bucket.get(name)), owner)
        except FileNotFoundError:
            raise DamagedFile(f"{owner} has been deleted.") from None

    def _upload(self, label: str, document: Document) -> tuple[str, int]:
        name, content = f"{FOLDER}/{label}.{self._lease.record.term}", encode_document(document)
        try:
            self._bucket.put(name, whole := b"".join(content))
        except StoreFailure as error:
            raise self._unwritten(error) from None
        return name, len(whole)

    def _commit(self, change: Callable[[LeaseRecord], LeaseRecord]) -> None:
        before = _names(self._lease.record)
        try:
            self._lease.update(change)
        except StoreFailure as error:
            raise self._unwritten(error) from None
        try:
            self._delete_unnamed(before)
        except StoreFailure as error:
            self._is_tidy = False
            if not self._could_not_delete:
                log.warning("old checkpoints are piling up: %s", error)
            self._could_not_delete = True

    def _delete_unnamed(self, named_before: set[str]) -> None:
        """What a later leader wrote is not ours to delete, even if we do not know of it yet."""
        record = self._lease.record
        names = named_before if self._is_tidy else set(self._bucket.sizes(FOLDER))
        ours = {name for name in names if 0 < (_term(name) or 0) <= record.term}
        if unnamed := ours - _names(record):
            self._bucket.delete(unnamed)
        self._is_tidy, self._could_not_delete = True, False

    def _unwritten(self, error: StoreFailure) -> StoreFailure:
        self._is_tidy = False
        return StoreFailure(f"{error} The last checkpoint is intact.")


def _names(record: LeaseRecord) -> set[str]:
    return {*record.checkpoints, *record.rewinds.values()}


def _label(name: str) -> str:
    return name.removeprefix(f"{FOLDER}/").rpartition(".")[0]


def _term(name: str) -> int | None:
    """None for an object that streamreg did not name."""
    label, term = _label(name), name.rpartition(".")[2]
    is_ours = term.isdecimal() and (label.startswith(_REWIND) or Stamp.parse(label))
    return int(term) if is_ours else None


def _entries(sizes: dict[str, int]) -> list[Entry]:
    stamps = {name: Stamp.parse(_label(name)) for name in sizes if _term(name)}
    return [Entry(stamp, sizes[name], name) for name, stamp in stamps.items() if stamp]
