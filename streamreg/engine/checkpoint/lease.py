"""The lease of an object store: one small object that names the leader and the checkpoints.

It is only ever replaced on condition that it is as the writer last saw it. A takeover changes it,
so no write of a former leader can succeed afterwards, whatever its clock says. Clocks only decide
when to take over and when to fall silent, and each process uses its own.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from streamreg.engine.checkpoint.bucket import Bucket, Conflict, Version
from streamreg.engine.checkpoint.protocol import LeaseLost, StoreFailure, new_holder
from streamreg.engine.scheduler import Monotonic
from streamreg.errors import StreamregError

LEASE = "lease"

RENEW_SECONDS = 2.0
TRUST_SECONDS = 7.0
"""A leader publishes for so long after it began a renewal that succeeded."""
LAPSE_SECONDS = 8.0
"""Another takes a lease that it has seen unchanged for so long."""

_RETRY_SECONDS = 0.5
_FORMAT = 1


class LeaseRecord(msgspec.Struct, frozen=True, kw_only=True):
    format: int = _FORMAT
    holder: str | None = None
    term: int = 0
    """It rises with each new holder."""
    writes: int = 0
    """So that no two records are equal: a version may be only a hash of the content."""
    checkpoints: dict[str, int] = {}
    """The size of each, by its name, the oldest first."""
    rewinds: dict[str, str] = {}


class Lease:
    """`recover` gives the record to begin with where there is none."""

    def __init__(
        self, bucket: Bucket, recover: Callable[[], LeaseRecord], clock: Monotonic = time.monotonic
    ) -> None:
        self._bucket, self._recover, self._clock = bucket, recover, clock
        self._holder = new_holder()
        self.record = LeaseRecord()
        """As this process last wrote it."""
        self.held = False
        self.rival: str | None = None
        self.rival_is_alive = False
        self._version: Version | None = None
        self._seen: tuple[Version | None, float] | None = None
        self._renewed_at = 0.0
        self._failure: str | None = None
        self._lost: str | None = None
        self._writing, self._closed = threading.Lock(), threading.Event()

    def look(self) -> tuple[LeaseRecord, Version | None]:
        found = self._bucket.get_small(LEASE)
        if found is None:
            return self._recover(), None
        try:
            record = msgspec.json.decode(found[0], type=LeaseRecord)
        except ValueError:
            record = None
        if record is None or record.format != _FORMAT or not record.term:
            raise StreamregError(
                f"{self._bucket.url}/{LEASE} is damaged, or from a later release. Upgrade, or stop "
                "every run and delete that one object, which is then made anew."
            )
        return record, found[1]

    def take(self) -> bool:
        self.held = False
        try:
            record, version = self.look()
        except StoreFailure:
            # The leader could not renew either, and gets its time anew.
            self._seen = None
            raise
        if record.holder not in (None, self._holder) and not self._has_lapsed(record, version):
            return False
        began = self._clock()
        try:
            self._put(replace(record, holder=self._holder, term=record.term + 1), version)
        except Conflict:
            return False
        self.held, self._renewed_at = True, began
        self._check_conditions_hold()
        threading.Thread(target=self._keep_up, name="streamreg-lease", daemon=True).start()
        return True

    def doubt(self) -> str | None:
        if self._lost:
            raise LeaseLost(self._lost)
        if self._clock() < self._renewed_at + TRUST_SECONDS:
            return None
        return self._failure or f"the lease on {self._bucket.url} was not renewed in time."

    def update(self, change: Callable[[LeaseRecord], LeaseRecord] = replace) -> None:
        """Renew the lease, and with it make a `change`, which may be applied twice."""
        with self._writing:
            while self.held:
                began = self._clock()
                try:
                    self._put(change(self.record), self._version)
                except Conflict:
                    self._catch_up()
                else:
                    self._renewed_at, self._failure = began, None
                    return
        raise LeaseLost(self._lost or f"the lease on {self._bucket.url} is not held")

    def close(self) -> None:
        """Give the lease up, so that a successor need not wait for it to lapse."""
        self._closed.set()
        if self.held and not self._failure:
            with suppress(StreamregError):
                self.update(lambda record: replace(record, holder=None))
        self.held = False

    def _has_lapsed(self, record: LeaseRecord, version: Version | None) -> bool:
        self.rival = record.holder
        if self._seen is None or self._seen[0] != version:
            self.rival_is_alive = self._seen is not None
            self._seen = version, self._clock()
        return self._clock() >= self._seen[1] + LAPSE_SECONDS

    def _put(self, record: LeaseRecord, version: Version | None) -> None:
        record = replace(record, writes=record.writes + 1)
        self._version = self._bucket.swap(LEASE, msgspec.json.encode(record), version)
        self.record = record

    def _catch_up(self) -> None:
        """A write whose answer was lost may have succeeded, and then the lease is still ours."""
        record, version = self.look()
        if version == self._version:
            raise StoreFailure(f"{self._bucket.url} refused a sound write. Check the store.")
        if record.holder == self._holder:
            self.record, self._version = record, version
        else:
            fate = f"taken over by {record.holder or 'another process'}" if version else "deleted"
            self._lost = f"the lease on {self._bucket.url} was {fate}, so this one has stopped"
            self.held = False

    def _check_conditions_hold(self) -> None:
        """Some servers that speak S3 ignore the conditions, and would let two processes lead."""
        stale = self._version
        self.update()
        for version in stale, None:
            with suppress(Conflict):
                self._put(self.record, version)
                raise StreamregError(
                    f"{self._bucket.url} ignores conditional writes, so it cannot keep a second "
                    "process from spoiling the state. Upgrade that store, or use a folder."
                )

    def _keep_up(self) -> None:
        while self.held and not self._closed.wait(_RETRY_SECONDS):
            if self._clock() >= self._renewed_at + RENEW_SECONDS:
                try:
                    self.update()
                except StreamregError as error:
                    self._failure = str(error)
