"""Where a source stands in its topics, and whether they are still the same topics."""

from __future__ import annotations

import logging
import re
from collections.abc import Collection
from datetime import UTC, datetime
from typing import Any

from streamreg.errors import StreamregError, UsageError
from streamreg.sources.kafka.address import split_part
from streamreg.sources.kafka.client import Topic
from streamreg.sources.source import Position

log = logging.getLogger("streamreg")

MAX_GAPS_KEPT = 100


class Gap(StreamregError):
    """Records that were due to be read are gone."""


class Bookmark:
    """The next offset of each part, with the ids that give those offsets their meaning.

    Parts of topics that are no longer read stay in it, in case those topics come back.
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
        self._accept_gap = accept_gap

    def position(self, offsets: dict[str, int] | None = None) -> Position:
        identity = {"cluster": self._cluster, "topics": dict(self._ids), "gaps": list(self._gaps)}
        return Position({**self.offsets, **(offsets or {})}, identity)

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
            self._ids[name] = topic.id or self._ids.get(name)
        self._cluster = cluster or self._cluster

    def confine(self, parts: Collection[str], first: dict[str, int], end: dict[str, int]) -> None:
        """Any of `parts` whose offset lies outside its log is a gap, and moves into the log."""
        for part in parts:
            offset = self.offsets[part]
            if offset < first[part]:
                self._stop_or_warn(
                    f"retention has deleted offsets {offset} to {first[part] - 1} of {part} "
                    "before they were read",
                    f"from offset {first[part]}",
                )
                self._record(part, "retention", offset, first[part])
                self.offsets[part] = first[part]
            elif offset > end[part]:
                self.truncate(part, end[part])

    def truncate(self, part: str, resume_at: int) -> None:
        """The broker has lost records of `part` that were read already."""
        self._stop_or_warn(
            f"{part} was read up to offset {self.offsets[part]}, but the broker no longer has all "
            "of those records: its log was truncated or replaced",
            f"from offset {resume_at}",
        )
        self._record(part, "truncated", self.offsets[part], resume_at)
        self.offsets[part] = resume_at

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
