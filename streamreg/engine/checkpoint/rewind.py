"""A way back to just before a file's last line, if that had no line end when it was learned.

Most such lines are whole, so they are learned and checkpointed. But a writer may go on to make
`2,2` into `2,25`, and a model cannot unlearn a row. Standard input cannot be looked at
beforehand, but is sent again from its start, so there such a line is always learned anew.
"""

from __future__ import annotations

import logging
from typing import Any

from streamreg.engine.checkpoint.protocol import REWINDS, CheckpointStore, Document
from streamreg.engine.checkpoint.saved import from_document, positions_in
from streamreg.engine.config.settings import Settings
from streamreg.engine.config.sources import file_options
from streamreg.sources.source import Batch, Position

log = logging.getLogger("streamreg")

Bookmarks = dict[str, dict[str, Any]]

_STDIN = "stdin"


def keep_rewind(
    store: CheckpointStore, side: int, before: Document, batch: Batch, after: Position
) -> None:
    """`before` is a checkpoint that lacks only the open last line of `batch`."""
    file = batch.parts.labels[batch.parts.codes[-1]]
    checksum = after.identity["files"][file]["checksum"]
    store.write_rewind(REWINDS[side], before | {"open_line": {"file": file, "checksum": checksum}})


def checkpoint_to_resume(store: CheckpointStore, settings: Settings) -> Document | None:
    """The newest checkpoint, unless it has learned a line that was finished afterwards."""
    current = store.read()
    for name in REWINDS:
        # After one step back, the other applies only if its line came earlier still.
        if current and (before := store.read_rewind(name)):
            line = before.pop("open_line")
            if _was_finished(line, _bookmarks(before), _bookmarks(current), settings):
                current, file = before, line["file"]
                # Until the pipe has sent that line again, the newer checkpoint must stand.
                if file != _STDIN:
                    log.info(
                        "The last line of %s has been finished since it was learned; redoing it",
                        file,
                    )
                    store.write(before)
    return current


def _was_finished(
    line: dict[str, Any], then: Bookmarks, now: Bookmarks, settings: Settings
) -> bool:
    from streamreg.sources.files.resume import last_line_has_grown

    file, read_since = line["file"], {name for name in now if now[name] != then.get(name)}
    named = {_STDIN if name == "-" else name for name in (*settings.sources, *settings.labels)}
    return (
        now.get(file, {}).get("checksum") == line["checksum"]
        and read_since | {file} <= named
        and (
            file == _STDIN or last_line_has_grown(file, file_options(settings).encoding, now[file])
        )
    )


def _bookmarks(checkpoint: Document) -> Bookmarks:
    positions = filter(None, positions_in(from_document(checkpoint).position))
    return {name: mark for p in positions for name, mark in p.identity.get("files", {}).items()}
