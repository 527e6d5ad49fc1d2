"""Tells a state that was lost from one that is new, by the offsets that its runs committed."""

from __future__ import annotations

import logging

from streamreg.engine.checkpoint.resume import named_group
from streamreg.engine.config.settings import Settings
from streamreg.engine.config.sources import reads_topics
from streamreg.errors import StreamregError

log = logging.getLogger("streamreg")


def refuse_lost_state(settings: Settings) -> None:
    """For a run whose state holds no checkpoint. Offsets are committed only after one."""
    group = named_group(settings)
    if group is None or settings.start_over or not reads_topics(settings):
        return
    from streamreg.sources.kafka.clients.protocol import KafkaFailure
    from streamreg.sources.kafka.commits import has_commits

    try:
        lost = has_commits(
            settings.sources,
            group,
            client=settings.client,
            config_file=settings.kafka_config,
            partitions=settings.partitions,
        )
    except KafkaFailure as error:
        # A user who may not read the group's offsets has not committed any either.
        log.warning("cannot tell whether %s is new or was lost: %s", settings.state, error)
        return
    if lost:
        raise StreamregError(
            f"{settings.state} holds no checkpoint, but the offsets of the group {group} show that "
            f"a run named {settings.name} had one. Its state is lost, or --state is wrong. Restore "
            "it, or pass --start-over once to learn anew from what the topics still have."
        )
