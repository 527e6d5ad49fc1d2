"""The state folder: checkpoints as files, with a lock on one of them as the lease."""

from __future__ import annotations

import fcntl
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import FileIO
from pathlib import Path

from streamreg.engine.checkpoint.history import Entry, Stamp, next_stamp, thinned
from streamreg.engine.checkpoint.protocol import (
    CURRENT,
    Document,
    LeaseLost,
    StoreFailure,
    first_sound,
    new_holder,
    not_a_folder,
)
from streamreg.persist import DamagedFile, IncompatibleFile, read_document, write_document

PREVIOUS = "checkpoint.previous"
KEPT, LOCK = "kept", "lock"
_LEADER = "leader."

_LEADER_CHECK_SECONDS = 1.0
# Of the room that they and the free space make up, older checkpoints take no more than this.
_SHARE_OF_DISK = 0.25


def read_checkpoint(folder: Path) -> tuple[Path, Document] | None:
    """The newest sound checkpoint and its file, or None if none was ever written."""
    return first_sound(folder, [folder / CURRENT, folder / PREVIOUS], _stamped)


def file_version(path: Path) -> object:
    try:
        found = path.stat()
    except FileNotFoundError:
        return None
    return found.st_ino, found.st_mtime_ns, found.st_size


class StateFolder:
    """A `CheckpointStore`. A checkpoint is renamed as it ages, so keeping it costs no copy.

    A network file system may give the lock of a client that was cut off to another. So the leader
    also leaves a file with its name, and looks that it is still there. That file is empty, so that
    a run can start on a full disk.
    """

    rival_is_alive = True

    def __init__(self, path: Path, most_bytes: int = 0) -> None:
        self.path, self._most_bytes = path, most_bytes
        self.rival: str | None = None
        self._mark = path / (_LEADER + new_holder())
        self._lock: FileIO | None = None
        self._checked_at = 0.0
        self._entries: list[Entry] | None = None

    def version(self) -> object:
        return file_version(self.path / CURRENT)

    def read(self) -> Document | None:
        found = read_checkpoint(self.path)
        return found[1] if found else None

    def history(self) -> list[Entry]:
        entries = []
        for path in *(self.path / KEPT).glob("*"), self.path / PREVIOUS, self.path / CURRENT:
            with suppress(FileNotFoundError, NotADirectoryError, DamagedFile):
                older = path.parent != self.path
                if stamp := Stamp.parse(path.name) if older else _stamp_in(path):
                    name = f"{KEPT}/{path.name}" if older else path.name
                    entries.append(Entry(stamp, path.stat().st_size, name))
        return sorted(entries, key=lambda e: (e.name == CURRENT, e.name == PREVIOUS, e.stamp))

    def read_entry(self, entry: Entry) -> Document:
        return read_document(self.path / entry.name)

    def take_lease(self) -> bool:
        if self.path.exists() and not self.path.is_dir():
            raise not_a_folder(self.path)
        self.path.mkdir(parents=True, exist_ok=True)
        self.rival = self._leader() or self.rival
        lock = (self.path / LOCK).open("a+b", buffering=0)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            lock.close()
            return False
        self._lock = lock
        for left in *self._marks(), *self.path.glob(f".{CURRENT}.*.tmp"):
            left.unlink()
        self._mark.touch()
        return True

    def doubt(self) -> str | None:
        if time.monotonic() > self._checked_at + _LEADER_CHECK_SECONDS:
            try:
                self._check_leader()
            except OSError as error:
                return f"cannot read {self.path}: {error.strerror}"
        return None

    def write(self, document: Document, rollback: bool = False) -> None:
        with self._explained():
            if self._entries is None:
                self._entries = self.history()
            stamp, path = next_stamp(document, self._entries, rollback), self.path / CURRENT
            write_document(path, document | {"stamp": str(stamp)}, self._make_way, verify=False)
            self._entries.append(Entry(stamp, path.stat().st_size, CURRENT))
            if rollback:
                # Or damage to the new checkpoint would bring back what was rolled back.
                self._rename(PREVIOUS)
            else:
                self._thin(self._entries)

    def read_rewind(self, name: str) -> Document | None:
        try:
            return read_document(self.path / name)
        except (FileNotFoundError, DamagedFile):
            return None

    def write_rewind(self, name: str, document: Document) -> None:
        with self._explained():
            write_document(self.path / name, document, self._check_leader, verify=False)

    def close(self) -> None:
        if self._lock:
            with self._lock, suppress(OSError):
                self._mark.unlink()
            self._lock = None

    def _leader(self) -> str | None:
        return next((mark.name.removeprefix(_LEADER) for mark in self._marks()), None)

    def _marks(self) -> Iterator[Path]:
        return self.path.glob(f"{_LEADER}*-*-{'[0-9a-f]' * 8}")

    def _check_leader(self) -> None:
        now = time.monotonic()
        try:
            # A network file system answers `exists` from its cache, but not `open`.
            self._mark.open("rb").close()
        except FileNotFoundError:
            leader = self._leader()
            fate = f"taken over by {leader}" if leader else "deleted, or used by another process"
            raise LeaseLost(f"{self.path} was {fate}, so this one has stopped") from None
        self._checked_at = now

    def _make_way(self) -> None:
        """A damaged file has no entry, so it never takes the place of a sound one."""
        self._check_leader()
        if any(entry.name == CURRENT for entry in self._entries or ()):
            self._rename(PREVIOUS)
            self._rename(CURRENT, PREVIOUS)

    def _rename(self, name: str, new_name: str | None = None) -> None:
        """With no `new_name` it goes among the older ones."""
        assert self._entries is not None
        for i, entry in enumerate(self._entries):
            if entry.name == name:
                target = self.path / (new := new_name or f"{KEPT}/{entry.stamp}")
                target.parent.mkdir(exist_ok=True)
                with suppress(FileNotFoundError):
                    (self.path / name).replace(target)
                self._entries[i] = entry._replace(name=new)

    def _thin(self, entries: list[Entry]) -> None:
        room = shutil.disk_usage(self.path).free + sum(entry.size for entry in entries)
        self._entries = thinned(entries, min(self._most_bytes, int(room * _SHARE_OF_DISK)))
        for entry in set(entries) - set(self._entries):
            (self.path / entry.name).unlink(missing_ok=True)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._entries = None
            raise StoreFailure(
                f"cannot write a checkpoint in {self.path}: {error.strerror}. "
                "The last one is intact; make room on that disk, or mend it."
            ) from error


def _stamped(path: Path) -> Document:
    """A checkpoint of format 1 has no stamp, and its file's time stands in."""
    document = read_document(path)
    return {"stamp": str(Stamp.at(path.stat().st_mtime, document))} | document


def _stamp_in(path: Path) -> Stamp | None:
    with suppress(IncompatibleFile):
        stamp = Stamp.parse(read_document(path, only=["stamp"]).get("stamp"))
        return stamp or Stamp.parse(_stamped(path)["stamp"])
    return Stamp.at(path.stat().st_mtime, {})
