"""A way back to just before a file's last line, if that had no line end when it was learned.

Most such lines are whole, so they are learned and checkpointed. But a writer may go on to make
`2,2` into `2,25`, and a model cannot unlearn a row.
"""

from __future__ import annotations

import logging
from typing import Any

from streamreg.engine.checkpoint.saved import from_document
from streamreg.engine.checkpoint.store import StateFolder
from streamreg.engine.config.settings import Settings
from streamreg.engine.config.sources import file_options
from streamreg.sources.source import Position

log = logging.getLogger("streamreg")


def keep_way_back(folder: StateFolder, before: dict[str, Any], file: str, after: Position) -> None:
    """`before` is a checkpoint that lacks only the open last line of `file`."""
    bookmark = after.identity["files"][file]
    folder.write_rewind(before | {"open_line": {"file": file, "checksum": bookmark["checksum"]}})


def checkpoint_to_resume(folder: StateFolder, settings: Settings) -> dict[str, Any] | None:
    """The newest checkpoint, unless it has learned a line that was finished afterwards."""
    current, before = folder.read(), folder.read_rewind()
    if current is None or before is None:
        return current
    from streamreg.sources.files.resume import last_line_has_grown

    line, then, now = before.pop("open_line"), _bookmarks(before), _bookmarks(current)
    file = line["file"]
    read_since = {name for name in now if now[name] != then.get(name)}
    if (
        now.get(file, {}).get("checksum") != line["checksum"]
        or not read_since | {file} <= set(settings.sources)
        or not last_line_has_grown(file, file_options(settings).encoding, now[file])
    ):
        return current
    log.info("The last line of %s has been finished since it was learned; redoing it", file)
    folder.write(before)
    return before


def _bookmarks(checkpoint: dict[str, Any]) -> dict[str, dict[str, Any]]:
    position = from_document(checkpoint).position
    return position.identity.get("files", {}) if position else {}
