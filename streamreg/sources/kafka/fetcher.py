"""The records of some topics, each exactly once, whatever happens to the cluster."""

from __future__ import annotations

import logging
import time
from collections.abc import Collection
from contextlib import ExitStack, suppress
from functools import partial

import numpy as np

from streamreg.errors import Gap, UsageError, did_you_mean
from streamreg.sources.kafka.address import part_name, split_part
from streamreg.sources.kafka.admission import admit
from streamreg.sources.kafka.bookmark import Bookmark
from streamreg.sources.kafka.clients.protocol import (
    EARLIEST,
    LATEST,
    Client,
    Connection,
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
# How long a start waits for partitions whose leaders are being elected.
_ELECTION_SECONDS = 1.0
# The least time between two look-ups of the ends, and the longest wait for one.
_RENEWAL_PAUSE = 0.05
_RENEWAL_SECONDS = 1.0


class Fetcher:
    """Fetched records are held until `advance`, and only that moves the bookmark past them.

    A part that has no leader waits, while the others are read.
    """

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
        defer_gap: bool,
    ) -> None:
        self._client = client
        self._names = names
        self._bookmark = bookmark
        self._parts_of = partial(parts_of, share)
        self.held: Records | None = None
        self._held_at = self._skipped_at = self._renewed_at = 0.0
        self._missing_since: float | None = None
        self._upset_at: float | None = None
        self._reader: Reader | None = None
        self._lost: set[str] = set()
        self._reading: set[str] = set()
        self._tried: Extents | None = None
        self._compared: Extents | None = None
        self._returns = 0
        # The leader epoch in which each log was checked, and any later one that has been seen.
        self._checked: dict[str, int] = {}
        self._elected: dict[str, int] = {}
        self._overshot: dict[str, int] = {}
        self._read_by: tuple[float, dict[str, int]] = 0.0, {}
        self._ends: dict[str, int] | None = {} if until_end else None
        self.paused: set[str] = set()
        began = round(time.time() * 1000)
        with ExitStack() as on_failure:
            self._inspector = inspector = client.inspector(group)
            on_failure.callback(inspector.close)
            self._topics = topics = patiently(connection, lambda: self._find_topics(connection))
            self._parts = self._parts_of(topics)
            bookmark.identify(topics, patiently(connection, inspector.cluster_id))
            if dropped := sorted({split_part(part)[0] for part in bookmark.offsets} - set(names)):
                log.warning(
                    "The saved position has topics that are not read now: %s", ", ".join(dropped)
                )
            bookmark.expect(self._parts, start)
            self._reader = client.reader()
            on_failure.callback(self._close_reader)
            extents = self._admit_at_start(connection, defer_gap)
            # By the time that such a part has a leader again, its end may have moved.
            bookmark.starts |= {part: began for part, at in bookmark.starts.items() if at == LATEST}
            on_failure.pop_all()
        self.watch = Watch(inspector, topics, extents, self._parts_of)

    def _find_topics(self, connection: Connection) -> dict[str, Topic]:
        topics = self._inspector.topics(self._names)
        for name in self._names:
            if name not in topics:
                hint = did_you_mean(name, self._inspector.topic_names()) or "Create it first"
                raise UsageError(f"Kafka at {connection.servers} has no topic {name!r}. {hint}")
        if not self._parts_of(topics):
            most = max(topic.partitions for topic in topics.values())
            raise UsageError(f"no chosen partition exists; expected numbers from 0 to {most - 1}")
        return topics

    def _admit_at_start(self, connection: Connection, defer_gap: bool) -> Extents:
        deadline = time.monotonic() + _ELECTION_SECONDS
        while True:
            extents = patiently(connection, lambda: Extents.ask(self._inspector, self._parts))
            try:
                self._admit(extents)
            except Gap:
                if not defer_gap:
                    raise
                # The first fetch meets it again.
                self._tried = None
                return extents
            if not self.waiting() or time.monotonic() > deadline:
                return extents
            time.sleep(0.1)

    def waiting(self) -> list[str]:
        return [part for part in self._parts if part not in self._reading]

    def _admit(self, extents: Extents) -> None:
        """Begin to read those of the waiting parts that `extents` covers."""
        assert self._reader is not None
        self._tried = extents
        with suppress(Unavailable):
            marks = admit(self.waiting(), self._lost, self._bookmark, extents, self._inspector)
            if self._ends is not None:
                ends = {part: extents.end[part].offset for part in marks}
                self._ends |= {p: min(end, self._ends.get(p, end)) for p, end in ends.items()}
            if marks:
                self._lost -= marks.keys()
                self._reading |= marks.keys()
                for part, (_, epoch) in marks.items():
                    if epoch is not None:
                        self._checked[part] = max(epoch, self._elected.pop(part, epoch))
                self._reader.add(marks)

    def _due_ends(self) -> dict[str, int]:
        return self.watch.ends if self._ends is None else self._ends

    def lags(self) -> dict[str, int]:
        ends, offsets = self._due_ends(), self._bookmark.offsets
        return {part: max(0, ends.get(part, 0) - offsets.get(part, 0)) for part in self._parts}

    def lag(self) -> int:
        return sum(self.lags().values())

    def behind(self, patience: float) -> list[str]:
        """The parts that have more records, or may, but for those lost for `patience` seconds."""
        lags, lost = self.lags(), self.watch.lost(patience)
        return [p for p in self._parts if (lags[p] or p not in self._reading) and p not in lost]

    def renew_ends(self) -> None:
        """Look the ends up now, if records have come from beyond them."""
        ends, offsets = self._due_ends(), self._bookmark.offsets
        if any(offsets[part] > ends.get(part, 0) for part in self._reading):
            time.sleep(max(0.0, self._renewed_at + _RENEWAL_PAUSE - time.monotonic()))
            self._renewed_at = time.monotonic()
            self.watch.extents.since(self._renewed_at, _RENEWAL_SECONDS)

    def pause(self, parts: set[str]) -> None:
        """Fetch every part but these."""
        if self._reader is not None:
            parts = parts & self._reading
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
        return all(fetched[part] >= self._ends[part] for part in self._reading)

    @property
    def finished(self) -> bool:
        return self._ends is not None and not self.waiting() and self.lag() == 0

    def trouble(self) -> object | None:
        return self.watch.trouble() if self._missing_since is None else "a topic is missing"

    def fetch(self, timeout: float, extras: Collection[str]) -> None:
        """Add what has arrived to `held`."""
        if self._reader is None or (self.held is None and self._needs_new_reader()):
            self._recover(timeout)
            return
        try:
            extents = self.watch.extents.answer
            if extents is not self._tried and len(self._reading) < len(self._parts):
                self._admit(extents)
            if not self._reading:
                time.sleep(timeout)
                return
            records = self._before_end(self._reader.fetch(timeout, extras))
            if self._saw_election(extents, records) or self._saw_shrinking(extents):
                self._close_reader()
                return
            if records is not None:
                self.held = records if self.held is None else self.held.followed_by(records)
                self._held_at = time.monotonic()
        except BaseException:
            # Ctrl-C may have dropped records that the client has moved past.
            self._close_reader()
            raise
        if self.held is None:
            self._skip_non_records()

    def fetch_again(self) -> None:
        """Drop what is held. The next fetches bring it again, with the extras that they ask for."""
        self._close_reader()

    def _saw_election(self, extents: Extents, records: Records | None) -> bool:
        """A new leader's log is checked before any of its records is handed over. The clients
        check it too, but not every time."""
        assert self._reader is not None
        seen: list[tuple[str, int | None]] = []
        if extents is not self._compared:
            self._compared = extents
            seen += [(part, end.epoch) for part, end in extents.end.items()]
        if records is not None:
            fetched = np.flatnonzero(np.bincount(records.parts.codes)).tolist()
            parts = map(records.parts.labels.__getitem__, fetched)
            seen += [(part, self._reader.epoch(part)) for part in parts]
        elected = {
            part: epoch
            for part, epoch in seen
            if part in self._reading
            and epoch is not None
            and epoch > self._checked.get(part, epoch)
        }
        self._elected |= elected
        return bool(elected)

    def _saw_shrinking(self, extents: Extents) -> bool:
        """Whether a log ends before what had been read of it, with no election. librdkafka says
        nothing of that, which happens if a broker is quickly restored from a copy."""
        moment, offsets = self._read_by
        if extents.asked_at <= moment:
            return False
        self._read_by = time.monotonic(), {p: self._bookmark.offsets[p] for p in self._reading}
        return any(
            end.epoch == self._checked.get(part) and end.offset < offsets.get(part, 0)
            for part, end in extents.end.items()
        )

    def _needs_new_reader(self) -> bool:
        """After an outage, every log is checked as at a start. A cluster that was restored from a
        copy has older epochs, for which librdkafka would wait for ever."""
        assert self._reader is not None
        return bool(self._reader.lost) or self.watch.topics.returns > self._returns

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
        self.watch.topics.since(self._held_at - _ID_LIFETIME / 2, 0)
        if self.watch.topics.since(self._held_at - _ID_LIFETIME, timeout) is None:
            return False
        self.follow_topics()
        if self._missing_since is not None:
            time.sleep(timeout)
            return False
        return self.held is not None

    def advance(self) -> None:
        assert self._reader is not None
        for part, offset in self._after_held().items():
            self._bookmark.move(part, offset, self._reader.epoch(part))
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
        offsets = self._past_non_records(self._bookmark.offsets)
        ends = self.watch.extents.answer.end
        checked = {part: end for part, end in ends.items() if end.epoch == self._checked.get(part)}
        self._bookmark.move_within(offsets, checked)

    def _past_non_records(self, offsets: dict[str, int]) -> dict[str, int]:
        """`offsets`, moved over the markers, aborted and compacted records that follow them."""
        ends = self._due_ends()
        behind = [part for part in self._reading if offsets[part] < ends.get(part, 0)]
        if not behind or self._reader is None:
            return offsets
        reached = self._reader.reached(behind) | self._overshot
        return offsets | {p: max(offsets[p], min(reached.get(p, 0), ends[p])) for p in behind}

    def follow_topics(self) -> None:
        """Act on the watch's last news: a refusal, or a topic that has gone, changed or grown."""
        self.watch.outage()
        topics = self.watch.topics.answer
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
                self._bookmark.expect(added, EARLIEST)

    def _close_reader(self) -> None:
        if self._reader is not None:
            self._lost |= self._reader.lost
            self._reading, self._overshot, self.paused = set(), {}, set()
            self._reader.close()
            self._reader, self.held, self._upset_at = None, None, time.monotonic()

    def _recover(self, timeout: float) -> None:
        """Find out why reading cannot go on; then stop or, if gaps are accepted, read again."""
        self._close_reader()
        assert self._upset_at is not None
        topics = self.watch.topics.since(self._upset_at, timeout)
        extents = None if topics is None else self.watch.extents.since(self._upset_at, timeout)
        if topics is None or extents is None:
            return
        if len(topics) < len(self._names):
            time.sleep(timeout)
            return
        known = set(self._bookmark.offsets)
        self._bookmark.identify(topics)
        if replaced := known - self._bookmark.offsets.keys():
            self._lost -= replaced
            if self._ends is not None:
                self._ends = {part: end for part, end in self._ends.items() if part not in replaced}
        self._parts, self._topics = self._parts_of(topics), topics
        self._bookmark.expect(self._parts, EARLIEST)
        # The next fetch admits the parts.
        self._tried, self._returns = None, self.watch.topics.returns
        with suppress(Unavailable):
            self._reader = self._client.reader()

    def close(self) -> None:
        self._close_reader()
        self.watch.close()


def parts_of(share: Collection[int] | None, topics: dict[str, Topic]) -> list[str]:
    return [
        part_name(name, partition)
        for name, topic in topics.items()
        for partition in range(topic.partitions)
        if share is None or partition in share
    ]
