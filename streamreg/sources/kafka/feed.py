"""The records of some topics, each exactly once, whatever happens to the cluster."""

from __future__ import annotations

import difflib
import logging
import time
from collections.abc import Collection
from contextlib import ExitStack
from functools import partial

import numpy as np

from streamreg.errors import UsageError
from streamreg.sources.kafka.address import part_name, split_part
from streamreg.sources.kafka.bookmark import Bookmark
from streamreg.sources.kafka.client import (
    EARLIEST,
    LATEST,
    Client,
    Connection,
    Inspector,
    Reader,
    Records,
    Topic,
    Unavailable,
    patiently,
)
from streamreg.sources.kafka.watch import Extents, Watch

log = logging.getLogger("streamreg")

# Both clients read on, unaware, in a topic that was re-created under them. So records are handed
# over only once their topics' ids have been seen at most this long before they were fetched.
_ID_LIFETIME = 0.1
# A broker that is catching up may not know of a topic for a moment.
DELETION_GRACE = 3.0


class Feed:
    """Fetched records are held until `advance`, and only that moves the bookmark past them."""

    def __init__(
        self,
        client: Client,
        connection: Connection,
        names: tuple[str, ...],
        bookmark: Bookmark,
        *,
        start: int,
        until_end: bool,
        group: str | None,
        share: Collection[int] | None,
    ) -> None:
        self._client = client
        self._names = names
        self._bookmark = bookmark
        self._parts_of = partial(parts_of, share)
        self.held: Records | None = None
        self._held_at = self._skipped_at = 0.0
        self._missing_since: float | None = None
        self._upset_at: float | None = None
        self._reader: Reader | None = None
        self._lost: set[str] = set()
        with ExitStack() as on_failure:
            inspector = client.inspector(group)
            on_failure.callback(inspector.close)
            topics, extents = patiently(connection, lambda: self._survey(inspector, connection))
            self._parts = self._parts_of(topics)
            bookmark.identify(topics, patiently(connection, inspector.cluster_id))
            starts = extents.end if start == LATEST else extents.first
            if start not in (EARLIEST, LATEST):
                timed = patiently(connection, lambda: inspector.offsets(self._parts, start))
                starts = {part: min(timed.get(part, end), end) for part, end in extents.end.items()}
            self._place(starts)
            bookmark.confine(self._parts, extents.first, extents.end)
            self._ends = dict(extents.end) if until_end else None
            self._topics = topics
            self._open_reader()
            on_failure.pop_all()
        self._watch = Watch(inspector, topics, extents, self._parts_of)

    def _survey(
        self, inspector: Inspector, connection: Connection
    ) -> tuple[dict[str, Topic], Extents]:
        topics = inspector.topics(self._names)
        for name in self._names:
            if name not in topics:
                nearest = difflib.get_close_matches(name, inspector.topic_names(), n=1)
                hint = f"Did you mean {nearest[0]!r}?" if nearest else "Create it first"
                raise UsageError(f"Kafka at {connection.servers} has no topic {name!r}. {hint}")
        parts = self._parts_of(topics)
        if not parts:
            most = max(topic.partitions for topic in topics.values())
            raise UsageError(f"no chosen partition exists; expected numbers from 0 to {most - 1}")
        return topics, Extents.ask(inspector, parts)

    def _place(self, starts: dict[str, int]) -> None:
        """Give an offset to each part that has none. One added to a known topic is due from 0."""
        offsets = self._bookmark.offsets
        known = {split_part(part)[0] for part in offsets}
        if dropped := sorted(known.difference(self._names)):
            log.warning(
                "The saved position has topics that are not read now: %s", ", ".join(dropped)
            )
        for part in self._parts:
            if part not in offsets:
                offsets[part] = 0 if split_part(part)[0] in known else starts[part]

    def _open_reader(self) -> None:
        self._overshot: dict[str, int] = {}
        self.paused: set[str] = set()
        self._reader = self._client.reader()
        self._reader.add({part: self._bookmark.offsets[part] for part in self._parts})

    def acknowledge(self, offsets: dict[str, int]) -> None:
        if due := {part: offsets[part] for part in self._parts if part in offsets}:
            self._watch.commit(due)

    def lags(self) -> dict[str, int]:
        ends, offsets = self._ends or self._watch.extents.answer.end, self._bookmark.offsets
        return {part: max(0, ends.get(part, 0) - offsets.get(part, 0)) for part in self._parts}

    def lag(self) -> int:
        return sum(self.lags().values())

    def pause(self, parts: set[str]) -> None:
        """Fetch every part but these."""
        if self._reader is not None:
            for changed, paused in (parts - self.paused, True), (self.paused - parts, False):
                if changed:
                    self._reader.pause(changed, paused)
            self.paused = parts

    def exhausted(self) -> bool:
        """Whether no record can follow those that are held, for now or for good."""
        if self._reader is None or self._reader.lost:
            return True
        if self._ends is None:
            return False
        fetched = self._past_non_records({**self._bookmark.offsets, **self._after_held()})
        return all(fetched[part] >= self._ends[part] for part in self._parts)

    @property
    def finished(self) -> bool:
        return self._ends is not None and self._upset_at is None and self.lag() == 0

    def trouble(self) -> str | None:
        if self._missing_since is not None:
            return "a topic is missing"
        error = self._watch.trouble()
        return None if error is None else str(error)

    def fetch(self, timeout: float, keys: bool, timestamps: bool) -> None:
        """Add what has arrived to `held`."""
        if self._reader is None or (self._reader.lost and self.held is None):
            self._recover(timeout)
            return
        try:
            records = self._before_end(self._reader.fetch(timeout, keys, timestamps))
            if records is not None:
                self.held = records if self.held is None else self.held.followed_by(records)
                self._held_at = time.monotonic()
        except BaseException:
            # Ctrl-C may have dropped records that the client has moved past.
            self._close_reader()
            raise
        if self.held is None:
            self._skip_non_records()

    def _before_end(self, records: Records | None) -> Records | None:
        if records is None or self._ends is None:
            return records
        labels, codes = records.parts.labels, records.parts.codes
        due = records.offsets < np.array([self._ends[label] for label in labels])[codes]
        if due.all():
            return records
        self._overshot |= {
            labels[code]: self._ends[labels[code]] for code in np.unique(codes[~due])
        }
        return records.where(due) if due.any() else None

    def confirm(self, timeout: float) -> bool:
        """Whether the held records are known to come from the bookmark's topics."""
        # Asking early keeps a busy stream from waiting for the answer.
        self._watch.topics.since(self._held_at - _ID_LIFETIME / 2, 0)
        if self._watch.topics.since(self._held_at - _ID_LIFETIME, timeout) is None:
            return False
        self.follow_topics()
        if self._missing_since is not None:
            time.sleep(timeout)
            return False
        return self.held is not None

    def advance(self) -> None:
        self._bookmark.offsets.update(self._after_held())
        self.held = None
        if time.monotonic() > self._skipped_at + 1:
            self._skip_non_records()

    def _after_held(self) -> dict[str, int]:
        if self.held is None:
            return {}
        labels = self.held.parts.labels
        last = np.full(len(labels), -1)
        np.maximum.at(last, self.held.parts.codes, self.held.offsets)
        return {labels[code]: int(last[code]) + 1 for code in np.flatnonzero(last >= 0).tolist()}

    def _skip_non_records(self) -> None:
        self._skipped_at = time.monotonic()
        self._bookmark.offsets.update(self._past_non_records(self._bookmark.offsets))

    def _past_non_records(self, offsets: dict[str, int]) -> dict[str, int]:
        """`offsets`, moved over the markers, aborted and compacted records that follow them."""
        ends = self._ends or self._watch.extents.answer.end
        behind = [part for part in self._parts if offsets[part] < ends.get(part, 0)]
        if not behind or self._reader is None:
            return offsets
        reached = self._reader.reached(behind) | self._overshot
        return offsets | {p: max(offsets[p], min(reached.get(p, 0), ends[p])) for p in behind}

    def follow_topics(self) -> None:
        """Act on the watch's last news: a refusal, or a topic that has gone, changed or grown."""
        error = self._watch.trouble()
        if error is not None and not isinstance(error, Unavailable):
            raise error
        topics = self._watch.topics.answer
        if missing := [name for name in self._names if name not in topics]:
            self._missing_since = self._missing_since or time.monotonic()
            if time.monotonic() > self._missing_since + DELETION_GRACE:
                self._bookmark.deleted(missing[0])
            return
        self._missing_since = None
        if topics == self._topics or self._reader is None:
            return
        self._topics = topics
        if any(self._bookmark.has_new_id(name, topic) for name, topic in topics.items()):
            self._close_reader()
        elif self._ends is None:
            added = [part for part in self._parts_of(topics) if part not in self._parts]
            if added:
                log.info("Reading new partitions from their start: %s", ", ".join(added))
                self._parts = [*self._parts, *added]
                self._reader.add({p: self._bookmark.offsets.setdefault(p, 0) for p in added})

    def _close_reader(self) -> None:
        if self._reader is not None:
            self._lost = set(self._reader.lost)
            self._reader.close()
            self._reader, self.held, self._upset_at = None, None, time.monotonic()

    def _recover(self, timeout: float) -> None:
        """Find out why reading cannot go on; then stop or, if gaps are accepted, read again."""
        self._close_reader()
        assert self._upset_at is not None
        topics = self._watch.topics.since(self._upset_at, timeout)
        extents = None if topics is None else self._watch.extents.since(self._upset_at, timeout)
        if topics is None or extents is None:
            return
        parts = self._parts_of(topics)
        if len(topics) < len(self._names) or not extents.end.keys() >= set(parts):
            time.sleep(timeout)
            return
        bookmark = self._bookmark
        before = dict(bookmark.offsets)
        bookmark.identify(topics)
        replaced = before.keys() - bookmark.offsets.keys()
        self._parts, self._topics = parts, topics
        self._place(extents.first)
        bookmark.confine(parts, extents.first, extents.end)
        for part in self._lost - replaced:
            if bookmark.offsets[part] == before[part]:
                bookmark.truncate(part, before[part])
        self._lost = set()
        if self._ends is not None:
            kept = {part: end for part, end in self._ends.items() if part not in replaced}
            self._ends = {p: min(kept.get(p, extents.end[p]), extents.end[p]) for p in parts}
        try:
            self._open_reader()
        except Unavailable:
            self._upset_at = time.monotonic()
        else:
            self._upset_at = None

    def close(self) -> None:
        self._close_reader()
        self._watch.close()


def parts_of(share: Collection[int] | None, topics: dict[str, Topic]) -> list[str]:
    return [
        part_name(name, partition)
        for name, topic in topics.items()
        for partition in range(topic.partitions)
        if share is None or partition in share
    ]
