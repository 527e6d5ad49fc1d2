"""Questions to a cluster, through kafka-python."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, suppress
from typing import Any
from uuid import UUID

from kafka import KafkaAdminClient, errors
from kafka.admin import ConfigResource
from kafka.protocol.consumer import IsolationLevel, ListOffsetsRequest, OffsetForLeaderEpochRequest
from kafka.structs import OffsetAndMetadata, TopicPartition

from streamreg.sources.kafka.address import part_name, split_part
from streamreg.sources.kafka.clients.kafka_python_config import Options, explained, reaching
from streamreg.sources.kafka.clients.kafka_python_fixes import Network, answers_to, open_consumer
from streamreg.sources.kafka.clients.protocol import (
    Connection,
    Mark,
    Topic,
    by_leader,
    known_epoch,
    topic_id,
)

_ListedPartition = ListOffsetsRequest.ListOffsetsTopic.ListOffsetsPartition
_EpochPartition = OffsetForLeaderEpochRequest.OffsetForLeaderTopic.OffsetForLeaderPartition
_ANY_EPOCH = _A_CONSUMER = -1


class KafkaPythonInspector:
    """The client's own look-ups of offsets fail for all partitions if one leader is silent, and
    go on asking a former leader for minutes. So these are sent to each leader directly."""

    def __init__(self, connection: Connection, options: Options, group: str | None) -> None:
        self._connection = connection
        self._timeout_ms = connection.timeout * 1000
        patient = reaching(connection, options)
        patient["request_timeout_ms"] = max(1000, self._timeout_ms)
        with explained(connection), ExitStack() as opened:
            self._admin = opened.enter_context(KafkaAdminClient(**patient, kafka_client=Network))
            if group is not None:
                # Unlike the admin client, a consumer follows a group's coordinator when it moves.
                self._committer = open_consumer(**patient, group_id=group)
                opened.callback(self._committer.close, autocommit=False, timeout_ms=0)
            self._opened = opened.pop_all()

    def cluster_id(self) -> str | None:
        with explained(self._connection):
            found: str | None = self._admin.describe_cluster().get("cluster_id")
            return found

    def topic_names(self) -> list[str]:
        with explained(self._connection):
            return list(self._admin.list_topics())

    def topics(self, names: Sequence[str]) -> dict[str, Topic]:
        found = {}
        for topic in self._describe(names):
            uuid = UUID(str(topic.get("topic_id") or UUID(int=0)))
            found[topic["name"]] = Topic(topic_id(uuid.bytes), len(topic["partitions"]))
        return found

    def _describe(self, names: Collection[str]) -> Iterator[Any]:
        with explained(self._connection):
            for topic in self._admin.describe_topics(list(names)):
                error = errors.for_code(topic["error_code"])
                if error is errors.NoError:
                    yield topic
                elif error is not errors.UnknownTopicOrPartitionError:
                    raise error(topic["name"])

    def offsets(self, parts: Collection[str], milliseconds: int) -> dict[str, Mark]:
        def question(part: str) -> Any:
            return _ListedPartition(
                partition_index=split_part(part)[1],
                current_leader_epoch=_ANY_EPOCH,
                timestamp=milliseconds,
            )

        def request(topics: Any) -> Any:
            committed = IsolationLevel.READ_COMMITTED
            return ListOffsetsRequest(isolation_level=committed, topics=topics, min_version=2)

        return {
            part_name(topic.name, at.partition_index): Mark(at.offset, known_epoch(at.leader_epoch))
            for topic, at in self._ask_leaders(parts, question, request)
        }

    def surviving(self, marks: dict[str, Mark]) -> dict[str, int | None]:
        def question(part: str) -> Any:
            return _EpochPartition(
                partition=split_part(part)[1],
                current_leader_epoch=_ANY_EPOCH,
                leader_epoch=marks[part].epoch,
            )

        def request(topics: Any) -> Any:
            return OffsetForLeaderEpochRequest(replica_id=_A_CONSUMER, topics=topics)

        return {
            part_name(topic.topic, at.partition): at.end_offset if at.end_offset >= 0 else None
            for topic, at in self._ask_leaders(marks, question, request)
        }

    def _ask_leaders(
        self, parts: Collection[str], question: Callable[[str], Any], request: Callable[[Any], Any]
    ) -> Iterator[tuple[Any, Any]]:
        """The topic and the partition of each answer that is no error."""
        leaders = {
            part_name(topic["name"], partition["partition_index"]): partition["leader_id"]
            for topic in self._describe({split_part(part)[0] for part in parts})
            for partition in topic["partitions"]
        }
        requests = {}
        for leader, led in by_leader(parts, leaders).items():
            by_topic: dict[str, list[Any]] = {}
            for part in led:
                by_topic.setdefault(split_part(part)[0], []).append(question(part))
            requests[leader] = request(list(by_topic.items()))
        with explained(self._connection):
            for answer in answers_to(self._admin, requests):
                for topic in answer.topics:
                    for partition in topic.partitions:
                        error = errors.for_code(partition.error_code)
                        if error is errors.NoError:
                            yield topic, partition
                        elif issubclass(error, errors.AuthorizationError):
                            raise error

    def size_limit(self, topic: str) -> int | None:
        with suppress(errors.KafkaError, KeyError):
            asked = [ConfigResource("topic", topic, ["max.message.bytes"])]
            told = self._admin.describe_configs(asked, config_filter="all")
            return int(told["topic"][topic]["max.message.bytes"]["value"])
        return None

    def commit(self, offsets: dict[str, int]) -> None:
        marks = {
            TopicPartition(*split_part(part)): OffsetAndMetadata(offset, "", -1)
            for part, offset in offsets.items()
        }
        with explained(self._connection):
            self._committer.commit(marks, timeout_ms=self._timeout_ms)

    def has_commits(self, parts: Collection[str]) -> bool:
        asked = (TopicPartition(*split_part(part)) for part in parts)
        with explained(self._connection):
            found = (self._committer.committed(at, timeout_ms=self._timeout_ms) for at in asked)
            return any(offset is not None for offset in found)

    def close(self) -> None:
        self._opened.close()
