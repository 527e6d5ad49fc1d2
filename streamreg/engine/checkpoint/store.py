"""The state folder: one process at a time, a current checkpoint and the one before it."""

from __future__ import annotations

import fcntl
import logging
from pathlib import Path
from typing import Any

from streamreg.errors import StreamregError, UsageError
from streamreg.persist import DamagedFile, read_document, write_document

log = logging.getLogger("streamreg")

CURRENT = "checkpoint"
PREVIOUS = "checkpoint.previous"
REWIND = "checkpoint.rewind"


class CheckpointFailed(StreamregError):
    """A checkpoint could not be written. The earlier ones are as they were."""


def read_checkpoint(folder: Path) -> tuple[Path, dict[str, Any]] | None:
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
    """A folder that this process alone writes, until `close` or its death."""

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

    def read(self) -> dict[str, Any] | None:
        found = read_checkpoint(self.path)
        if found is None:
            return None
        self._current_is_sound = found[0].name == CURRENT
        return found[1]

    def write(self, document: dict[str, Any]) -> None:
        # A damaged file must not take the place of the sound one that we fell back to.
        previous = self.path / PREVIOUS if self._current_is_sound else None
        self._write(CURRENT, document, previous)
        self._current_is_sound = True

    def read_rewind(self) -> dict[str, Any] | None:
        try:
            return read_document(self.path / REWIND)
        except (FileNotFoundError, DamagedFile):
            return None

    def write_rewind(self, document: dict[str, Any]) -> None:
        self._write(REWIND, document, None)

    def _write(self, name: str, document: dict[str, Any], previous: Path | None) -> None:
        try:
            write_document(self.path / name, document, keep_previous_as=previous, verify=False)
        except OSError as error:
            raise CheckpointFailed(
                f"cannot write a checkpoint in {self.path}: {error.strerror}. "
                "The last one is intact; make room on that disk, or mend it."
            ) from error

    def close(self) -> None:
        self._lock.close()
