"""Going back: an older checkpoint is written again as the newest, and nothing is deleted."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from datetime import datetime
from itertools import pairwise

from streamreg.engine.checkpoint.history import Entry
from streamreg.engine.checkpoint.protocol import CheckpointStore
from streamreg.engine.checkpoint.store import no_checkpoint, open_store, take_lease
from streamreg.engine.config.values import Place
from streamreg.engine.journal import carry_over
from streamreg.errors import UsageError
from streamreg.persist import DamagedFile

Choice = Callable[[Sequence[Entry]], Entry]


def history_of(store: CheckpointStore, place: Place) -> list[Entry]:
    if not (entries := store.history()):
        raise no_checkpoint(place)
    return entries


def roll_back(place: Place, choose: Choice) -> tuple[Entry, Entry]:
    """Returns the checkpoint that was the newest, and the one that was chosen in its place."""
    with closing(open_store(place)) as store:
        choose(history_of(store, place))  # a slip is refused before any wait for the lease
        take_lease(store, place, "Stop it and every standby, and then roll back.")
        entries = history_of(store, place)
        newest, chosen = entries[-1], choose(entries)
        try:
            document = store.read_entry(chosen)
        except DamagedFile as error:
            raise DamagedFile(f"{error} Nothing was changed; choose an earlier time.") from None
        if chosen == newest and _is_resumed(store, newest):
            raise UsageError(
                f"the newest checkpoint, of {spelled_time(newest)}, is from before that time, "
                "so there is nothing to roll back. Times without a zone are UTC."
            )
        latest = document
        with suppress(DamagedFile):
            latest = store.read_entry(newest)
        what = (
            f"It went back to the checkpoint of {spelled_time(chosen)}, "
            f"from {newest.stamp.rows:,} rows to {chosen.stamp.rows:,}"
        )
        store.write(carry_over(latest, document, what), rollback=True)
    return newest, chosen


def as_it_was_at(time: datetime) -> Choice:
    def choose(entries: Sequence[Entry]) -> Entry:
        earlier = [entry for entry in entries if entry.stamp.written <= time]
        if not earlier:
            raise UsageError(
                f"no checkpoint is that old; the oldest is of {spelled_time(entries[0])}. Choose "
                "that or a later time, or learn from the start with a new --state."
            )
        return earlier[-1]

    return choose


def before_last_rollback(entries: Sequence[Entry]) -> Entry:
    undone = [entry for entry, following in pairwise(entries) if following.stamp.rollback]
    if not undone:
        raise UsageError("no rollback is among the kept checkpoints; choose one with --to TIME")
    return undone[-1]


def spelled_time(entry: Entry) -> str:
    """As `--to` takes it."""
    return entry.stamp.written.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _is_resumed(store: CheckpointStore, entry: Entry) -> bool:
    """The newest sound checkpoint is not, if two damaged ones have followed it."""
    with suppress(DamagedFile):
        return (store.read() or {}).get("stamp") == str(entry.stamp)
    return False
