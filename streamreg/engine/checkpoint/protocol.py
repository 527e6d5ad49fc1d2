"""What any store of checkpoints does, and how it fails."""

from __future__ import annotations

import logging
import os
import secrets
import socket
from collections.abc import Callable, Iterable
from typing import Any, Protocol

from streamreg.engine.checkpoint.history import Entry
from streamreg.errors import StreamregError, UsageError
from streamreg.persist import DamagedFile

log = logging.getLogger("streamreg")

CURRENT = "checkpoint"
REWINDS = ("checkpoint.rewind", "checkpoint.rewind.labels")
"""The state before the open last line of a file of rows, and of a file of labels."""

Document = dict[str, Any]


class StoreFailure(StreamregError):
    """The store did not do as it was asked. The checkpoints in it are as they were."""


class LeaseLost(StreamregError):
    """Another process writes the store now."""


class Checkpoints(Protocol):
    """What any number of processes may read, also while it is written."""

    def version(self) -> object:
        """It differs after each new checkpoint, and costs far less than `read`."""

    def read(self) -> Document | None:
        """The newest sound checkpoint, or None if none was ever written."""


class CheckpointStore(Checkpoints, Protocol):
    """Only the holder of its lease writes it.

    A write is whole and durable, or raises `StoreFailure` or `LeaseLost`.
    """

    @property
    def rival(self) -> str | None:
        """The process that was found to hold the lease, if any was."""

    @property
    def rival_is_alive(self) -> bool:
        """Whether it has been seen to use the lease, so that waiting for a lapse is in vain."""

    def history(self) -> list[Entry]:
        """Every checkpoint, the oldest first."""

    def read_entry(self, entry: Entry) -> Document: ...

    def take_lease(self) -> bool:
        """One try. The lease is then kept up until `close`."""

    def doubt(self) -> str | None:
        """Why another process may have the lease by now. Raises `LeaseLost` if one has."""

    def write(self, document: Document, rollback: bool = False) -> None:
        """Older checkpoints are thinned then, except at a `rollback`."""

    def read_rewind(self, name: str) -> Document | None:
        """`name` is one of `REWINDS`."""

    def write_rewind(self, name: str, document: Document) -> None: ...

    def close(self) -> None: ...


def not_a_folder(state: object) -> UsageError:
    return UsageError(f"--state {state} is a file; expected a folder. Did you mean --init?")


def new_holder() -> str:
    """A name for this process that tells an operator where it runs. Containers repeat pids."""
    return f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(4)}"


def first_sound(
    store: object, candidates: Iterable[object], read: Callable[[Any], Document]
) -> tuple[Any, Document] | None:
    """The first of `candidates` that exists and is not damaged, and what it holds."""
    damage = []
    for candidate in candidates:
        try:
            document = read(candidate)
        except FileNotFoundError:
            continue
        except DamagedFile as error:
            damage.append(str(error))
            continue
        if damage:
            log.error("%s Falling back to %s.", damage[0], candidate)
        return candidate, document
    if damage:
        raise DamagedFile(
            f"{store} holds no sound checkpoint among its newest. {damage[0]} Go back to an older "
            "one with `streamreg rollback`, restore a backup, or delete it to learn from the start."
        )
    return None
