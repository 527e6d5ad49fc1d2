"""What must be known of a part before it is read: where it begins, and that its log is whole."""

from __future__ import annotations

from collections.abc import Collection

from streamreg.sources.kafka.bookmark import Bookmark
from streamreg.sources.kafka.clients.protocol import EARLIEST, LATEST, Inspector, Mark
from streamreg.sources.kafka.watch import Extents


def admit(
    parts: Collection[str],
    refused: Collection[str],
    bookmark: Bookmark,
    extents: Extents,
    inspector: Inspector,
) -> dict[str, Mark]:
    """Where to read each of the parts whose leaders answer. The others must be tried again.

    `refused` are those that a reader could not go on with. Raises `Gap` if records are gone.
    """
    parts = [part for part in parts if part in extents.end]
    _begin([part for part in parts if part in bookmark.starts], bookmark, extents, inspector)
    # Within one epoch a log only grows, so there is something to ask only after an election.
    doubted = {
        part: mark
        for part in parts
        if (mark := bookmark.marks.get(part))
        and mark.offset > 0
        and extents.end[part].epoch not in (None, mark.epoch)
    }
    surviving = inspector.surviving(doubted) if doubted else {}
    admitted = {}
    for part in parts:
        if part in bookmark.starts or (part in doubted and part not in surviving):
            continue
        first, end, offset = extents.first[part], extents.end[part], bookmark.offsets[part]
        cut = None
        if part in doubted:
            kept = surviving[part]
            if kept is None and doubted[part].offset >= first:
                cut = offset
            elif kept is not None and kept < doubted[part].offset:
                cut = kept
        elif part in refused and offset >= first:
            cut = offset
        bookmark.confine(part, first, end, cut)
        admitted[part] = Mark(bookmark.offsets[part], end.epoch)
    return admitted


def _begin(parts: list[str], bookmark: Bookmark, extents: Extents, inspector: Inspector) -> None:
    for start in {bookmark.starts[part] for part in parts}:
        due = [part for part in parts if bookmark.starts.get(part) == start]
        if start == EARLIEST:
            offsets = {part: extents.first[part] for part in due}
        elif start == LATEST:
            offsets = {part: extents.end[part].offset for part in due}
        else:
            offsets = {part: mark.offset for part, mark in inspector.offsets(due, start).items()}
        for part, offset in offsets.items():
            end = extents.end[part].offset
            bookmark.offsets[part] = offset if 0 <= offset < end else end
            del bookmark.starts[part]
