"""Where a source stands in its topics, and whether they are still the same topics."""

from __future__ import annotations

import logging
import re
from collections.abc import Collection
from datetime import UTC, datetime
from typing import Any

from streamreg.errors import Gap, UsageError
from streamreg.sources.kafka.address import split_part
from streamreg.sources.kafka.clients.protocol import Mark, Topic
from streamreg.sources.source import Position

log = logging.getLogger("streamreg")

MAX_GAPS_KEPT = 100
_GAPS = {
    "retention": "retention has deleted offsets {offset} to {last} of {part} before they were read",
    "truncated": "{part} was read up to offset {offset}, but the broker no longer has all of those "
    "records: its log was truncated or replaced",
}


class Bookmark:
    """The next offset of each part, with the ids that give those offsets their meaning.

    Parts of topics that are no longer read stay in it, in case those topics come back.

    Beside the ids, a position's identity may hold, for some parts:

    - `epochs`: an offset and a leader epoch in which the log had been read up to it. A later
      leader can say how much of that log it has kept.
    - `starts`: for a part that had no leader when the run began, the time to begin it at.
    - `truncated`: where a log was found to be cut, so that a restart refuses it too.
    """

    def __init__(self, saved: Position, accept_gap: bool) -> None:
        for part, offset in saved.offsets.items():
            if not re.fullmatch(r"[\w.-]+/\d+", part) or type(offset) is not int or offset < 0:
                raise UsageError(
                    f"the saved position has {part!r} at {offset!r}; expected topic/partition and "
                    "an offset. Was it saved from files? Then use --init with a new --state"
                )
        self.offsets = dict(saved.offsets)
        self._cluster: str | None = saved.identity.get("cluster")
        self._ids: dict[str, str | None] = dict(saved.identity.get("topics", {}))
        self._gaps: list[dict[str, Any]] = list(saved.identity.get("gaps", ()))
        self.marks = {part: Mark(*at) for part, at in saved.identity.get("epochs", {}).items()}
        self.starts: dict[str, int] = dict(saved.identity.get("starts", {}))
        self._truncated: dict[str, int] = dict(saved.identity.get("truncated", {}))
        self._accept_gap = accept_gap

    def position(self, offsets: dict[str, int] | None = None) -> Position:
        identity = {"cluster": self._cluster, "topics": dict(self._ids), "gaps": list(self._gaps)}
        # An offset from before an accepted truncation may lie past the bookmark's.
        earlier = {p: min(at, self.offsets.get(p, at)) for p, at in (offsets or {}).items()}
        offsets = self.offsets | earlier
        epochs = {p: [min(at, offsets.get(p, at)), epoch] for p, (at, epoch) in self.marks.items()}
        truncated = {
            part: at
            for part, at in self._truncated.items()
            if at < offsets[part] or offsets[part] == self.offsets[part]
        }
        notes = {"epochs": epochs, "starts": dict(self.starts), "truncated": truncated}
        return Position(offsets, identity | {name: note for name, note in notes.items() if note})

    def expect(self, parts: Collection[str], start: int) -> None:
        """New parts begin at the time `start`, but one added to a known topic is due from 0."""
        known = {split_part(part)[0] for part in (*self.offsets, *self.starts)}
        for part in parts:
            if part in self.offsets or part in self.starts:
                continue
            if split_part(part)[0] in known:
                self.offsets[part] = 0
            else:
                self.starts[part] = start

    def move(self, part: str, offset: int, epoch: int | None) -> None:
        """`epoch` is of a leader whose log had all that lies before `offset`."""
        self.offsets[part] = offset
        if epoch is not None:
            self.marks[part] = Mark(offset, epoch)

    def move_within(self, offsets: dict[str, int], ends: dict[str, Mark]) -> None:
        """Move on to offsets whose epochs are not known. `ends` vouch for what they cover."""
        for part, offset in offsets.items():
            if offset > self.offsets[part]:
                self.offsets[part] = offset
                end, old = ends.get(part), self.marks.get(part, Mark(0, 0))
                if end is not None and end.epoch is not None and end.offset >= old.offset:
                    self.marks[part] = Mark(min(offset, end.offset), max(end.epoch, old.epoch or 0))

    def has_new_id(self, name: str, topic: Topic) -> bool:
        known = self._ids.get(name)
        return bool(known and topic.id and known != topic.id)

    def identify(self, topics: dict[str, Topic], cluster: str | None = None) -> None:
        """Take the ids of `topics`. Offsets in any that has been replaced are a gap, and go."""
        moved = bool(cluster and self._cluster and cluster != self._cluster)
        for name, topic in topics.items():
            parts = [part for part in self.offsets if split_part(part)[0] == name]
            shrunk = any(split_part(part)[1] >= topic.partitions for part in parts)
            same_id = topic.id is not None and topic.id == self._ids.get(name)
            if parts and not same_id and (moved or shrunk or self.has_new_id(name, topic)):
                what = f"topic {name} was deleted and created again"
                if moved:
                    what = f"topic {name} is now in cluster {cluster}, not {self._cluster}"
                self._stop_or_warn(f"{what}, so its offsets mean other records", "from its start")
                for part in parts:
                    self._record(part, "re-created", self.offsets.pop(part), None)
                    self.marks.pop(part, None)
                    self._truncated.pop(part, None)
            self._ids[name] = topic.id or self._ids.get(name)
        self._cluster = cluster or self._cluster

    def confine(self, part: str, first: int, end: Mark, cut: int | None) -> None:
        """An offset that the log no longer leads up to is a gap, and moves into the log.

        `cut` is where to go on if the log is known to have lost records that were read.
        """
        offset = self.offsets[part]
        cuts = [at for at in (cut, self._truncated.get(part)) if at is not None]
        reason, resume_at = None, offset
        if cuts or end.offset < offset:
            reason, resume_at = "truncated", max(first, min(end.offset, offset, *cuts))
            self._truncated[part] = resume_at
        elif offset < first:
            reason, resume_at = "retention", first
        if reason:
            what = _GAPS[reason].format(part=part, offset=offset, last=first - 1)
            self._stop_or_warn(what, f"from offset {resume_at}")
            self._record(part, reason, offset, resume_at)
        self._truncated.pop(part, None)
        self.marks.pop(part, None)
        self.move(part, resume_at, end.epoch)

    def deleted(self, name: str) -> None:
        """Stop, unless gaps are accepted: then the topic's successor is worth waiting for."""
        if not self._accept_gap:
            raise Gap(
                f"topic {name} was deleted. If it is created again, pass --accept-gap "
                "(accept_gap=True) to record the gap and read it from its start"
            )

    def _stop_or_warn(self, what: str, resumption: str) -> None:
        if not self._accept_gap:
            raise Gap(
                f"{what}. Pass --accept-gap (accept_gap=True) to record the gap and go on "
                f"{resumption}, or start again with a new state"
            )
        log.warning("Accepting a gap: %s. Going on %s", what, resumption)

    def _record(self, part: str, reason: str, offset: int, resume_at: int | None) -> None:
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        gap = {"part": part, "reason": reason, "from": offset, "to": resume_at, "time": now}
        self._gaps = [*self._gaps, gap][-MAX_GAPS_KEPT:]
