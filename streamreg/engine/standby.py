"""Answers from checkpoints, for a process that is not learning."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack

from streamreg.engine.checkpoint.resume import Start
from streamreg.engine.config.settings import Settings
from streamreg.engine.feeds.idle import IdleFeed
from streamreg.engine.loop import Engine
from streamreg.engine.output.sinks import Sinks

Show = Callable[[Engine], None]
"""Has requests answered from this engine."""


def idle_engine(start: Start, feed: IdleFeed) -> Engine:
    """One that is only asked, and never run."""
    no_sinks = Sinks(Settings(target=start.settings.target), feed.traits, None, ExitStack())
    return Engine(feed, start.trainer, None, no_sinks, start)
