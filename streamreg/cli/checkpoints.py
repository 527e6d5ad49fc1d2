"""`checkpoints` and `rollback`: what a state keeps, and going back to one of them."""

from __future__ import annotations

from contextlib import suppress
from datetime import UTC, datetime

import msgspec

from streamreg.engine.checkpoint.rollback import (
    as_it_was_at,
    before_last_rollback,
    history_of,
    roll_back,
    spelled_time,
)
from streamreg.engine.checkpoint.store import open_store
from streamreg.engine.config.values import Place
from streamreg.errors import UsageError
from streamreg.models.summary import aligned
from streamreg.sources.times import TimeReader
from streamreg.spans import duration


def list_checkpoints(state: Place, as_json: bool) -> None:
    entries = history_of(open_store(state), state)
    if as_json:
        for entry in entries:
            _, rows, rollback = entry.stamp
            about = {"time": spelled_time(entry), "rows": rows, "bytes": entry.size}
            line = about | {"rollback": rollback, "path": f"{state}/{entry.name}"}
            print(msgspec.json.encode(line).decode())
        return
    cells = [["time", "rows", "bytes", ""]]
    for entry in entries:
        note = "rollback" * entry.stamp.rollback
        cells.append([spelled_time(entry), f"{entry.stamp.rows:,}", f"{entry.size:,}", note])
    print(aligned(cells))


def rollback(state: Place, to: str | None, undo: bool) -> None:
    if (to is not None) == undo:
        raise UsageError("give either --to TIME or --undo; `streamreg checkpoints` lists the times")
    choice = before_last_rollback if to is None else as_it_was_at(_moment(to))
    newest, chosen = roll_back(state, choice)
    print(
        f"{state} is now as it was at {spelled_time(chosen)}, with {chosen.stamp.rows:,} rows in "
        f"place of {newest.stamp.rows:,}.\nThe next run reads on from there. To undo this: "
        f"streamreg rollback {state} --to {spelled_time(newest)}"
    )


def _moment(text: str) -> datetime:
    with suppress(ValueError):
        return datetime.now(UTC) - duration(text.removesuffix(" ago"))
    with suppress(ValueError, OverflowError, OSError):
        return datetime.fromtimestamp(TimeReader().seconds(text), UTC)
    raise UsageError(
        f"--to is {text!r}; expected a time such as 2027-01-04T09:30:00Z, or how long ago, "
        "such as 90m"
    )
