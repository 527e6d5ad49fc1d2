"""A run's events, examples of its rejects, and when it last learned. All of it is bounded."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any, Self

import msgspec

from streamreg.engine.journal.timeline import Timeline
from streamreg.sources.source import Reject, Traits

EVENTS_OF_A_KIND = 50
EXAMPLES_OF_A_REASON = 5
MOST_REASONS = 50
LONGEST_TEXT = 400


class Event(msgspec.Struct, frozen=True):
    """`facts` are those of a `Drift` or a `LevelChange`. The other kinds have a `text`."""

    time: float
    """Epoch seconds."""
    kind: str
    text: str = ""
    facts: dict[str, Any] = {}


class Example(msgspec.Struct, frozen=True):
    """A rejected record, where it stands in its source, and what is wrong with it."""

    time: float
    place: str
    detail: str
    record: str


class Learned(msgspec.Struct, frozen=True):
    """When a row was last learned, and the run's other counts at that row."""

    time: float | None = None
    rejected: int = 0
    unlabelled: int = 0
    ignored: int = 0


class Journal:
    """Each attribute is replaced and never changed in place, so any thread may read it."""

    def __init__(self) -> None:
        self.events: tuple[Event, ...] = ()
        """The oldest first."""
        self.examples: dict[str, tuple[Example, ...]] = {}
        """By reason, the newest first."""
        self.learned = Learned()
        self.timeline = Timeline()
        self.noted = 0
        """How many events this process has added."""

    def note(self, kind: str, text: str = "", facts: Any = None) -> None:
        """Add an event. Each kind has its own room, so that a flood of one hides no other."""
        alike = [place for place, event in enumerate(self.events) if event.kind == kind]
        dropped = alike[: 1 - EVENTS_OF_A_KIND]
        kept = (event for place, event in enumerate(self.events) if place not in dropped)
        self.events = (*kept, Event(time.time(), kind, as_text(text), facts or {}))
        self.noted += 1

    def add_rejects(self, rejects: Sequence[Reject], traits: Traits) -> None:
        by_reason: dict[str, list[Reject]] = {}
        for reject in rejects:
            by_reason.setdefault(reject.reason, []).append(reject)
        examples, now = dict(self.examples), time.time()
        for reason, alike in by_reason.items():
            latest = reversed(alike[-EXAMPLES_OF_A_REASON:])
            new = [_example(reject, traits, now) for reject in latest]
            # A restart reads some records again.
            places = {example.place for example in new}
            old = (example for example in examples.pop(reason, ()) if example.place not in places)
            examples[reason] = (*new, *old)[:EXAMPLES_OF_A_REASON]
        self.examples = dict(list(examples.items())[-MOST_REASONS:])

    def get_state(self, with_records: bool) -> dict[str, Any]:
        examples = self.examples if with_records else {}
        plain = {"events": list(self.events), "examples": examples, "learned": self.learned}
        return {"timeline": self.timeline.get_state(), **msgspec.to_builtins(plain)}

    @classmethod
    def of(cls, checkpoint: dict[str, Any]) -> Self:
        """The checkpoint's own, or an empty one if it has none."""
        journal = cls()
        if state := checkpoint["run"].get("journal"):
            journal.events = msgspec.convert(state["events"], tuple[Event, ...])
            journal.examples = msgspec.convert(state["examples"], dict[str, tuple[Example, ...]])
            journal.learned = msgspec.convert(state["learned"], Learned)
            journal.timeline.set_state(state["timeline"])
        return journal


def carry_over(newest: dict[str, Any], restored: dict[str, Any], text: str) -> dict[str, Any]:
    """The checkpoint `restored`, with what has happened up to `newest`, and then a rollback."""
    journal = Journal.of(newest)
    journal.learned = Journal.of(restored).learned
    journal.note("rollback", text)
    return restored | {"run": restored["run"] | {"journal": journal.get_state(with_records=True)}}


def as_text(text: str) -> str:
    """Short, and valid Unicode, which the name of a file need not be."""
    short = text if len(text) <= LONGEST_TEXT else text[:LONGEST_TEXT] + "…"
    return short.encode(errors="replace").decode()


def _example(reject: Reject, traits: Traits, now: float) -> Example:
    record = reject.raw[: 4 * LONGEST_TEXT + 1].decode(errors="replace").rstrip("\r\n")
    return Example(now, *map(as_text, (traits.place(reject), reject.detail, record)))
