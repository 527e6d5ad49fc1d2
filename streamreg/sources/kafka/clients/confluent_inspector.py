"""Questions to a cluster, through confluent-kafka."""

from __future__ import annotations

import re
import struct
import time
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import wait
from contextlib import closing, suppress
from typing import Any

from confluent_kafka import (
    OFFSET_INVALID,
    Consumer,
    IsolationLevel,
    KafkaError,
    KafkaException,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import (  # type: ignore[attr-defined]
    ConfigResource,
    OffsetSpec,
    ResourceType,
)

from streamreg.sources.kafka.address import part_name, split_part
from streamreg.sources.kafka.clients.confluent_admin import Admin
from streamreg.sources.kafka.clients.confluent_handles import (
    CONSUMER,
    DENIED,
    HARMLESS,
    LOST,
    Handles,
    assignment,
)
from streamreg.sources.kafka.clients.protocol import (
    EARLIEST,
    LATEST,
    Mark,
    Topic,
    by_leader,
    known_epoch,
    topic_id,
)

# Only the text of librdkafka's error says where a truncated log parts from the one that was read.
_DIVERGENCE = re.compile(r"broker end offset is (\d+)")
_ATTEMPTS = 6
_SIDES = {EARLIEST: OffsetSpec.earliest(), LATEST: OffsetSpec.latest()}  # type: ignore[no-untyped-call]


class ConfluentInspector:
    def __init__(self, handles: Handles, group: str | None) -> None:
        self._handles = handles
        self._timeout = handles.connection.timeout
        milliseconds = max(2000, int(self._timeout * 1000))
        patience: dict[str, object] = {"socket.timeout.ms": milliseconds}
        self._admin = Admin(handles, patience)
        self._has_controller = False
        self._leaders: dict[str, int] = {}
        self._committer: Any = None
        if group is not None:
            # Not the admin client: in librdkafka 2.16, a commit of its that timed out aborts the
            # process when the broker returns.
            fixed = {**CONSUMER, **patience, "session.timeout.ms": milliseconds, "group.id": group}
            try:
                self._committer = handles.open(Consumer, {}, fixed)
            except BaseException:
                self._admin.close()
                raise

    def cluster_id(self) -> str | None:
        with self._handles.explained(self._admin.client):
            found: str | None = self._admin.client.cluster_id(self._timeout)
            return found

    def topic_names(self) -> list[str]:
        with self._handles.explained(self._admin.client):
            return list(self._admin.client.list_topics(timeout=self._timeout).topics)

    def topics(self, names: Sequence[str]) -> dict[str, Topic]:
        with self._handles.explained(self._admin.client):
            # Only a controller tells topic ids, and librdkafka's mock cluster has none.
            listed = {} if self._has_controller else self._list(names, self._timeout)
            return self._describe(names) if self._has_controller else listed

    def _list(self, names: Collection[str], timeout: float) -> dict[str, Topic]:
        """This also renews the leaders that librdkafka knows, which it would keep for minutes."""
        found = {}
        for name in names:
            metadata = self._admin.metadata(name, timeout)
            self._has_controller = metadata.controller_id in metadata.brokers
            topic = metadata.topics[name]
            if topic.error is None:
                found[name] = Topic(None, len(topic.partitions))
                leaders = {part_name(name, p.id): p.leader for p in topic.partitions.values()}
                # A new dict, as another thread may be reading the old one.
                self._leaders = self._leaders | leaders
            elif topic.error.code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                raise KafkaException(topic.error)
        return found

    def _describe(self, names: Sequence[str]) -> dict[str, Topic]:
        found = {}
        asked = TopicCollection(list(names))
        describe = self._admin.client.describe_topics
        for name, answer in self._ask_controller(describe, asked, names[0]):
            try:
                topic = answer.result()
            except KafkaException as error:
                if error.args[0].code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                    raise
            else:
                uuid = topic.topic_id
                halves = uuid.get_most_significant_bits(), uuid.get_least_significant_bits()
                found[name] = Topic(topic_id(struct.pack(">qq", *halves)), len(topic.partitions))
        return found

    def _ask_controller(self, ask: Callable[..., Any], about: object, topic: str) -> Any:
        """Each answer of a KRaft cluster names a random broker as its controller, even one that is
        frozen. So while no answer comes, this draws another and asks that too."""
        attempts: list[Any] = []
        for _ in range(_ATTEMPTS):
            attempts.append(ask(about, request_timeout=self._timeout))
            wait(attempts[-1].values(), self._timeout / _ATTEMPTS)
            for answers in attempts:
                if all(answer.done() for answer in answers.values()):
                    return answers.items()
            with suppress(KafkaException):
                self._admin.metadata(topic, self._timeout / _ATTEMPTS)
        self._admin.wait_for(attempts[0].values())
        return attempts[0].items()

    def offsets(self, parts: Collection[str], milliseconds: int) -> dict[str, Mark]:
        spec = _SIDES.get(milliseconds) or OffsetSpec.for_timestamp(milliseconds)
        found = {}
        answers: dict[TopicPartition, Any] = {}
        with self._handles.explained(self._admin.client):
            self._list({split_part(p)[0] for p in parts if p not in self._leaders}, self._timeout)
            for led in by_leader(parts, self._leaders).values():
                answers |= self._admin.client.list_offsets(
                    {TopicPartition(*split_part(part)): spec for part in led},
                    isolation_level=IsolationLevel.READ_COMMITTED,
                    request_timeout=self._timeout,
                )
            self._admin.wait_for(answers.values())
            for at, answer in answers.items():
                if error := answer.exception():
                    if error.args[0].code() in DENIED:
                        raise error
                elif (told := answer.result()).offset != OFFSET_INVALID:
                    mark = Mark(told.offset, known_epoch(told.leader_epoch))
                    found[part_name(at.topic, at.partition)] = mark
        self._leaders = {p: at for p, at in self._leaders.items() if p in found or p not in parts}
        return found

    def surviving(self, marks: dict[str, Mark]) -> dict[str, int | None]:
        # librdkafka asks this when a consumer seeks, which it can do only once it is fetching.
        # The next news after that gives the answer.
        fixed = {**CONSUMER, "isolation.level": "read_uncommitted", "fetch.wait.max.ms": 10}
        found: dict[str, int | None] = {}
        sought: set[str] = set()
        deadline = time.monotonic() + self._timeout
        with closing(self._handles.open(Consumer, {"fetch.max.bytes": 1 << 16}, fixed)) as probe:
            probe.assign(assignment(marks))
            while len(found) < len(marks) and time.monotonic() < deadline:
                news = probe.poll(0.05)
                if news is None or (news.error() and news.error().code() in HARMLESS):
                    continue
                part = part_name(news.topic(), news.partition())
                if part not in marks or part in found:
                    continue
                if news.error() and news.error().code() in LOST:
                    divergence = _DIVERGENCE.search(news.error().str())
                    if divergence:
                        found[part] = int(divergence[1])
                    elif part in sought or not _seek(probe, part, marks[part]):
                        found[part] = None
                elif part in sought:
                    found[part] = marks[part].offset
                elif not _seek(probe, part, marks[part]):
                    continue
                sought.add(part)
                if part in found:
                    probe.pause([TopicPartition(*split_part(part))])
        return found

    def size_limit(self, topic: str) -> int | None:
        with suppress(KafkaException, KeyError):
            if self._list([topic], self._timeout) and self._has_controller:
                asked = [ConfigResource(ResourceType.TOPIC, topic)]
                describe = self._admin.client.describe_configs
                ((_, answer),) = self._ask_controller(describe, asked, topic)
                return int(answer.result()["max.message.bytes"].value)
        return None

    def commit(self, offsets: dict[str, int]) -> None:
        marks = assignment({part: Mark(offset, None) for part, offset in offsets.items()})
        with self._handles.explained(self._committer):
            for partition in self._committer.commit(offsets=marks, asynchronous=False):
                if partition.error:
                    raise KafkaException(partition.error)

    def has_commits(self, parts: Collection[str]) -> bool:
        asked = [TopicPartition(*split_part(part)) for part in parts]
        with self._handles.explained(self._committer):
            found = self._committer.committed(asked, self._timeout)
            for error in filter(None, (partition.error for partition in found)):
                raise KafkaException(error)
        return any(partition.offset >= 0 for partition in found)

    def close(self) -> None:
        self._admin.close()
        # It closes with the last reference, so this never waits for a commit on another thread.
        self._committer = None


def _seek(consumer: Any, part: str, mark: Mark) -> bool:
    try:
        consumer.seek(*assignment({part: mark}))
    except KafkaException:
        return False
    return True
