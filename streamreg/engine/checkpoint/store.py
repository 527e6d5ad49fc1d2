"""Opens the store that a folder or a URL names, and takes its lease."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable
from pathlib import Path

from streamreg.engine.checkpoint.folder import StateFolder, file_version
from streamreg.engine.checkpoint.protocol import Checkpoints, CheckpointStore, Document
from streamreg.engine.config.values import Place, StoreUrl
from streamreg.engine.scheduler import Monotonic
from streamreg.errors import StreamregError, UsageError
from streamreg.persist import read_document

log = logging.getLogger("streamreg")

POLL_SECONDS = 0.5


def open_store(
    place: Place, most_bytes: int = 0, clock: Monotonic = time.monotonic
) -> CheckpointStore:
    """`most_bytes` is the room for older checkpoints, which only a writer needs."""
    if isinstance(place, StoreUrl):
        from streamreg.engine.checkpoint.objects import ObjectStore

        return ObjectStore(place, most_bytes, clock)
    return StateFolder(place, most_bytes)


def open_checkpoints(place: Place) -> Checkpoints:
    """Those of a state, or the one that a saved model is."""
    if isinstance(place, StoreUrl) or place.is_dir():
        return open_store(place)
    if not place.exists():
        raise UsageError(f"there is no {place}; expected a saved model or a state folder")
    return _SavedFile(place)


def read_newest(place: Place) -> Document:
    document = open_checkpoints(place).read()
    if document is None:
        raise no_checkpoint(place)
    return document


def no_checkpoint(place: Place) -> UsageError:
    return UsageError(f"{place} holds no checkpoint; expected the --state folder of a run")


def take_lease(
    store: CheckpointStore, place: Place, cure: str, meanwhile: Callable[[], object] = bool
) -> None:
    """Waits while the lease may be that of a process that has died, and refuses a live one's."""
    waiting = False
    while not store.take_lease():
        who = f" ({store.rival})" if store.rival else ""
        if store.rival_is_alive:
            raise StreamregError(f"another streamreg process{who} is using {place}. {cure}")
        if not waiting:
            log.info("Waiting to see whether the last process%s still uses %s", who, place)
        waiting = True
        meanwhile()
        time.sleep(POLL_SECONDS)


class _SavedFile:
    def __init__(self, path: Path) -> None:
        self._path = path

    def version(self) -> object:
        return file_version(self._path)

    def read(self) -> Document:
        return read_document(self._path)
