"""What a saved model has learned from, so that a merge counts no row twice."""

from __future__ import annotations

import hashlib
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from streamreg.models.protocol import Model
from streamreg.sources.source import Position


def fingerprint(model: Model) -> str:
    """Equal for two copies of a model, and in practice for no others."""
    return hashlib.sha256(repr((model.n, model.intercept, model.weights)).encode()).hexdigest()[:16]


def overlap(one: Position | None, other: Position | None) -> list[str]:
    """The partitions and files that both have read from."""
    ours, theirs = _sources(one), _sources(other)
    same = {name for key, name in ours.items() if key in theirs}
    return sorted(same or _grown(ours, theirs))


def _grown(*sides: dict[tuple[Any, ...], str]) -> set[str]:
    """The files that begin with what each side has read, as a log does that grew in between."""
    from streamreg.sources.files.resume import begins_with

    # A file's key is its size and its checksum.
    files = [[(Path(n).resolve(), key) for key, n in s.items() if len(key) == 2] for s in sides]
    shared = set.intersection(*({path for path, _ in side} for side in files))
    intact = ({p for p, key in side if p in shared and begins_with(p, *key)} for side in files)
    return set(map(str, set.intersection(*intact)))


def files_read(position: Position | None) -> dict[str, dict[str, Any]]:
    """The bookmark of each file that has been read. A merge forgets the line at which it ended."""
    known = position.identity.get("files", {}) if position else {}
    return {
        name: known.get(name) or {"size": key[0], "checksum": key[1], "line": sys.maxsize}
        for key, name in _sources(position).items()
        if len(key) == 2
    }


def joined(positions: Iterable[Position | None]) -> Position | None:
    """A position that lets `overlap` see all that went into a model."""
    known = [position for position in positions if position is not None]
    offsets: dict[str, int] = {}
    for position in known:
        offsets |= {part: max(n, offsets.get(part, 0)) for part, n in position.offsets.items()}
    sources = {key: name for position in known for key, name in _sources(position).items()}
    merged = [[*key, name] for key, name in sources.items()]
    return Position(offsets, {"merged": merged}) if known else None


def _sources(position: Position | None) -> dict[tuple[Any, ...], str]:
    """What has been read, under keys that are equal for the same data whatever its address."""
    if position is None:
        return {}
    identity = position.identity
    if "merged" in identity:
        return {tuple(key): name for *key, name in identity["merged"]}
    if "files" in identity:
        files = identity["files"].items()
        return {(mark["size"], mark["checksum"]): name for name, mark in files if mark["size"]}
    cluster, ids = identity.get("cluster"), identity.get("topics", {})
    read = [part for part, offset in position.offsets.items() if offset]
    return {(cluster, ids.get(part.rpartition("/")[0]), part): part for part in read}
