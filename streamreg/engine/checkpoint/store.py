"""Where checkpoints are kept: what any store does, and the state folder."""

from __future__ import annotations

import fcntl
import logging
from pathlib import Path
from typing import Any, Protocol

from streamreg.errors import StreamregError, UsageError
from streamreg.persist import DamagedFile, read_document, write_document

log = logging.getLogger("streamreg")

CURRENT = "checkpoint"
PREVIOUS = "checkpoint.previous"
REWINDS = ("checkpoint.rewind", "checkpoint.rewind.labels")
"""The state before the open last line of a file of rows, and of a file of labels."""

Document = dict[str, Any]


class CheckpointFailed(StreamregError):
    """A checkpoint could not be written. The earlier ones are as they were."""


class CheckpointStore(Protocol):
    """It has one writer at a time. A write is whole and durable, or raises `CheckpointFailed`."""

    def read(self) -> Document | None:
        """The newest sound checkpoint, or None if none was ever written."""

    def write(self, document: Document) -> None: ...

    def read_rewind(self, name: str) -> Document | None:
        """`name` is one of `REWINDS`."""

    def write_rewind(self, name: str, document: Document) -> None: ...


def read_checkpoint(folder: Path) -> tuple[Path, Document] | None:
    """The newest sound checkpoint and its file, or None if none was ever written."""
    damage = []
    for path in (folder / CURRENT, folder / PREVIOUS):
        try:
            document = read_document(path)
        except FileNotFoundError:
            continue
        except DamagedFile as error:
            damage.append(str(error))
            continue
        if damage:
            log.error("%s Falling back to %s.", damage[0], path)
        return path, document
    if damage:
        raise StreamregError(
            f"{folder} holds no sound checkpoint. {damage[0]} "
            "Restore the folder from a backup, or delete it to learn from the start."
        )
    return None


class StateFolder:
    """The current checkpoint and the one before. This process alone writes it, until `close`."""

    def __init__(self, path: Path) -> None:
        if path.exists() and not path.is_dir():
            raise UsageError(f"--state {path} is a file; expected a folder. Did you mean --init?")
        path.mkdir(parents=True, exist_ok=True)
        self.path = path
        self._current_is_sound = True
        self._lock = (path / "lock").open("a+b", buffering=0)
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._lock.close()
            raise StreamregError(
                f"another streamreg process is using {path}. "
                "Stop it, or give this one a different --state folder."
            ) from None
        for unfinished in path.glob(f".{CURRENT}.*.tmp"):
            unfinished.unlink()

    def read(self) -> Document | None:
        found = read_checkpoint(self.path)
        if found is None:
            return None
        self._current_is_sound = found[0].name == CURRENT
        return found[1]

    def write(self, document: Document) -> None:
        # A damaged file must not take the place of the sound one that we fell back to.
        previous = self.path / PREVIOUS if self._current_is_sound else None
        self._write(CURRENT, document, previous)
        self._current_is_sound = True

    def read_rewind(self, name: str) -> Document | None:
        try:
            return read_document(self.path / name)
        except (FileNotFoundError, DamagedFile):
            return None

    def write_rewind(self, name: str, document: Document) -> None:
        self._write(name, document, None)

    def _write(self, name: str, document: Document, previous: Path | None) -> None:
        try:
            write_document(self.path / name, document, keep_previous_as=previous, verify=False)
        except OSError as error:
            raise CheckpointFailed(
                f"cannot write a checkpoint in {self.path}: {error.strerror}. "
                "The last one is intact; make room on that disk, or mend it."
            ) from error

    def close(self) -> None:
        self._lock.close()
