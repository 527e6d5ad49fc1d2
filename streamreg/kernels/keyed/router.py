"""Sends each row to the learner of its key, and keeps notes on every key."""

from __future__ import annotations

from itertools import compress
from typing import TYPE_CHECKING, Any

import cython
import numpy as np

if not cython.compiled:
    from math import inf as INFINITY
    from math import nan as NAN

    from streamreg.kernels.base.clock import Clock
    from streamreg.kernels.base.learner import Learner
    from streamreg.kernels.base.pointers import prefetch
    from streamreg.kernels.base.row import Row
    from streamreg.kernels.base.vectors import doubles, indices
    from streamreg.kernels.exact.factor import Factor
    from streamreg.kernels.exact.rls import Exact
    from streamreg.kernels.keyed.index import KeyIndex

    # The note on a key. The .pxd has these names for the compiler.
    ROWS = 0  # those of positive weight
    SEEN = 1  # the clock at its last row
    ERROR = 2  # Σ w·r², fading
    ERROR_WEIGHT = 3
    NOTE = 4
    # Rows of interleaved keys would each wait for memory, so it is asked for this many rows early.
    AHEAD = 6

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from streamreg.kernels.base.pointers import Doubles
    from streamreg.table import Floats

# A key's error has a half-life of 50 of its own rows.
ERROR_DECAY = 0.5 ** (1.0 / 50)
LEAST_ROWS = 10.0
ROWS_PER_COEFFICIENT = 3.0
PURGES_PER_EXPIRY = 8
# In place of its rows, the note on a key whose window outgrew the memory for all the keys.
NO_ROOM = -1.0
# New keys with windows in time may take this share of it. The rest is for their windows to grow.
OPEN_SHARE = 0.75


def rows_needed(inputs: int) -> float:
    return max(LEAST_ROWS, ROWS_PER_COEFFICIENT * (1 + inputs))


def expect_note(note: Doubles) -> None:
    # A note may lie across two cache lines.
    prefetch(note)
    prefetch(note + (NOTE - 1))


def score(note: Doubles, weight: float, weighted_square: float) -> None:
    note[ERROR] = ERROR_DECAY * note[ERROR] + weighted_square
    note[ERROR_WEIGHT] = ERROR_DECAY * note[ERROR_WEIGHT] + weight


class Router(Learner):
    """A learner whose rows go, in turn, to the slots given to `follow`.

    It predicts NaN where the pooled model must answer: for slot −1, and for a key with too few
    rows. A key whose last row has left the window of `clock` counts as gone, although its slot
    is only freed by `purge`, once the clock has passed the next of eight marks in each window.

    The learners may take `most_bytes`. If a row takes windows in time past that, its key gives up
    its learner, and the pooled model serves it until it expires.
    """

    def __init__(self, store: Any, clock: Clock, min_rows: int | None, most_bytes: int) -> None:
        Learner.__init__(self)
        self.store = store
        self.clock = clock
        self.min_rows = -1 if min_rows is None else max(1, min_rows)
        self.always_scores = True
        self.crowded = False  # whether windows have cost a key its room; its owner resets this
        self.index = KeyIndex()
        self.overflow = self.expired = 0
        self.too_old_rows: list[int] | None = None  # as in `Exact`, by the window of each key
        self.most_bytes = most_bytes
        self.started = 0  # how many of the first slots have had a row
        self.next_purge = self.emptied = -np.inf
        self.hold(np.zeros((0, NOTE)))

    def hold(self, notes: Floats) -> None:
        self.note_data: Floats = notes if len(notes) else np.zeros((1, NOTE))
        self.notes = doubles(self.note_data.reshape(-1))

    def resize(self, features: int, targets: int) -> None:
        self.features, self.targets = features, targets
        if features != self.store.features or targets != self.store.targets:
            self.store.resize(features, targets)

    def admit(self, labels: Any, codes: Any, room: int) -> Any:
        """`KeyIndex.find`, with a blank learner for each key that it adds."""
        before = len(self.index.keys)
        try:
            slots = self.index.find(labels, codes, room)
            count = len(self.index.keys)
            self.store.set_count(count)
        except BaseException:
            self.drop_keys(before)
            raise
        if count > len(self.note_data):
            grown = np.empty((2 * count, NOTE))
            grown[:before] = self.note_data[:before]
            self.hold(grown)
        self.note_data[before:count] = 0.0
        self.note_data[before:count, SEEN] = np.inf
        return slots

    def drop_keys(self, first: int) -> None:
        if first < len(self.index.keys):
            self.index = KeyIndex(self.index.keys[:first])
            self.store.set_count(first)
            self.started = min(self.started, first)

    def drop_unstarted(self) -> None:
        """Drop the new keys of a block whose room was taken by earlier rows of that block."""
        if self.store.row_bytes:
            self.drop_keys(self.started)

    def live(self) -> NDArray[np.bool_]:
        has_room: NDArray[np.bool_] = self.note_data[: len(self.index.keys), ROWS] != NO_ROOM
        return self.unexpired() & has_room

    def unexpired(self) -> NDArray[np.bool_]:
        horizon = self.clock.horizon() if self.clock.forgets else -np.inf
        return self.note_data[: len(self.index.keys), SEEN] > horizon

    def slot_of(self, key: Any) -> int:
        slot = self.index.slot_of(key)
        gone = slot < 0 or self.is_stale(slot) or self.notes[slot * NOTE + ROWS] == NO_ROOM
        return -1 if gone else slot

    def purge(self) -> bool:
        """Free the slots of the keys that were gone at the last mark. True if any has moved."""
        if not self.clock.forgets:
            return False
        mark = self.mark_before(self.clock.key())
        if mark < self.next_purge:
            return False
        self.next_purge = np.nextafter(mark, np.inf)
        stays = self.note_data[: len(self.index.keys), SEEN] > mark
        kept = np.flatnonzero(stays)
        if len(kept) < len(stays):
            self.expired += len(stays) - len(kept)
            self.store.keep(kept)
            self.hold(self.note_data[kept])
            self.index = KeyIndex(compress(self.index.keys, stays))
            self.started = len(kept)
        return len(kept) < len(stays)

    def mark_before(self, now: Any) -> Any:
        """Marks are fixed, so which keys find room does not depend on when `purge` was called."""
        gap = self.clock.window / PURGES_PER_EXPIRY
        return (now - self.clock.window) // gap * gap

    def rows_past_marks(self, rows: int, t: Any) -> list[int]:
        """Which of the next rows are the first after a mark, and so may find more room."""
        if not self.clock.forgets:
            return []
        later = self.clock.rows + np.arange(1, rows + 1)
        if self.clock.window_in_time:
            later = self.clock.duplicate().presents(t)
        before = np.append(self.clock.key(), later)[:rows]
        return (np.flatnonzero(np.diff(self.mark_before(before))) + 1).tolist()

    def remember(self, slots: NDArray[np.intp] | None) -> Any:
        """What `go_back` needs to undo new keys, new features and rows learned in these slots.

        With None it can undo anything, even a purge, but costs a copy of every learner.
        """
        sizes = len(self.index.keys), self.features, self.targets
        if slots is None:
            return sizes, None, self.get_state(), None, None
        touched = np.unique(slots[slots >= 0])
        states = [self.store.take(slot).get_state() for slot in touched.tolist()]
        return sizes, touched, states, self.note_data[touched], self.totals()

    def go_back(self, remembered: Any) -> None:
        (count, features, targets), touched, states, notes, totals = remembered
        self.drop_keys(count)
        self.resize(features, targets)
        if touched is None:
            self.set_state(states)
            return
        for slot, state in zip(touched.tolist(), states, strict=True):
            self.store.take(slot).set_state(state)
            self.store.put(slot)
        self.note_data[touched] = notes
        self.set_totals(totals)

    def totals(self) -> list[Any]:
        return [self.overflow, self.expired, self.next_purge, self.clock.get_state()]

    def set_totals(self, totals: list[Any]) -> None:
        self.overflow, self.expired, self.next_purge, clock = totals
        self.clock.set_state(clock)
        self.emptied = -np.inf

    def follow(self, route: NDArray[np.intp]) -> None:
        self.route_data = np.append(route, np.full(AHEAD, -1))
        self.route = indices(self.route_data)
        self.cursor = 0

    def next_slot(self) -> int:
        coming = self.route[self.cursor + AHEAD]
        if coming >= 0:
            self.store.expect(coming)
            expect_note(self.notes + coming * NOTE)
        self.cursor += 1
        return self.route[self.cursor - 1]

    def predict(self, row: Row) -> None:
        if not self.predict_at(self.next_slot(), row):
            self.decline(row)

    def learn(self, row: Row) -> None:
        self.learn_at(self.next_slot(), row, self.always_scores)

    def predict_learn(self, row: Row) -> None:
        if not self.learn_at(self.next_slot(), row, True):
            self.decline(row)

    def decline(self, row: Row) -> None:
        for k in range(self.targets):
            row.predictions[k] = NAN

    def predict_at(self, slot: int, row: Row) -> bool:
        """False if the key has no prediction of its own."""
        if slot < 0 or self.is_stale(slot):
            return False
        learner = self.store.take(slot)
        if not self.is_ready(self.notes[slot * NOTE + ROWS], learner, row):
            return False
        learner.predict(row)
        return True

    def learn_at(self, slot: int, row: Row, predicts: bool) -> bool:
        """True if the key first made a prediction of its own."""
        self.rows += 1
        if slot < 0 or not self.starts(slot):
            self.overflow += 1
            self.count_row(-1, row)
            return False
        note = self.notes + slot * NOTE
        if self.is_stale(slot):
            self.restart(slot)
            note[SEEN] = INFINITY
            self.expired += 1
        if note[ROWS] == NO_ROOM:
            self.overflow += 1
            self.count_row(slot, row)
            return False
        learner = self.store.take(slot)
        own = predicts and self.is_ready(note[ROWS], learner, row)
        if own:
            learner.predict_learn(row)
            squares = 0.0
            for k in range(self.targets):
                error = row.targets[k] - row.predictions[k]
                squares += error * error
            score(note, row.w, row.w * squares / self.targets)
        else:
            learner.learn(row)
        self.store.put(slot)
        if self.store.row_bytes and cython.cast(Exact, learner).was_too_old:
            self.store.too_old += 1
            if self.too_old_rows is not None:
                self.too_old_rows.append(self.rows - 1)
        else:
            note[ROWS] += row.w > 0
        self.count_row(slot, row)
        if self.is_overfull():
            self.make_room(slot)
        return own

    def restart(self, slot: int) -> None:
        self.store.clear(slot)
        note = self.notes + slot * NOTE
        note[ROWS] = note[ERROR] = note[ERROR_WEIGHT] = 0.0

    def count_row(self, slot: int, row: Row) -> None:
        """Move the clock, and note that the key has been seen."""
        clock = self.clock
        if clock.needs_time and not clock.expects(row.t):
            self.hear(slot, row)
            return
        clock.advance(row.t)
        if slot >= 0:
            self.notes[slot * NOTE + SEEN] = max(clock.key(), clock.row_key)

    def hear(self, slot: int, row: Row) -> None:
        """A key whose row waits counts as seen now, and at the row's own time if that is true."""
        clock, notes = self.clock, self.notes
        provisional, horizon, passed = not clock.established, clock.horizon(), -INFINITY
        own = [self.index.keys[slot]] if slot >= 0 else []
        seen = notes[slot * NOTE + SEEN] if slot >= 0 else INFINITY
        released = clock.hear(row.t, own)
        if provisional:
            # The first row's time may have been the stray.
            horizon = self.next_purge = -INFINITY
            for other in range(len(self.index.keys)):
                if notes[other * NOTE + SEEN] < INFINITY:
                    notes[other * NOTE + SEEN] = min(notes[other * NOTE + SEEN], clock.now)
        if slot >= 0:
            notes[slot * NOTE + SEEN] = clock.now
        for time, keys in released:
            clock.advance(time)
            other = self.index.slot_of(keys[0]) if keys else -1
            if keys is not own:
                passed = max(passed, min(time, row.t))
                seen = max(seen, time) if other == slot else seen
            if other >= 0 and notes[other * NOTE + SEEN] > horizon:
                notes[other * NOTE + SEEN] = max(notes[other * NOTE + SEEN], time)
        if seen <= passed - clock.window and not provisional:
            # This row has shown that its key had expired before it came.
            self.restart(slot)
            self.expired += 1
            predicted = row.predictions[0]  # which a Huber learner overwrites
            self.store.take(slot).learn(row)
            row.predictions[0] = predicted
            self.store.put(slot)
            notes[slot * NOTE + ROWS] = row.w > 0

    def starts(self, slot: int) -> bool:
        """False for a new key of a block if the windows have taken its room since it was found."""
        if self.store.row_bytes == 0 or slot < self.started:
            return True
        if slot > self.started or slot >= self.room_for_keys(self.store.key_bytes):
            self.crowded = True
            return False
        self.started += 1
        return True

    def room_for_keys(self, key_bytes: int) -> int:
        """How many keys of this size there may be."""
        if self.store.row_bytes == 0:
            return self.most_bytes // key_bytes
        spare = OPEN_SHARE * self.most_bytes - self.store.window_rows * self.store.row_bytes
        return cython.cast(cython.Py_ssize_t, max(0.0, spare) / key_bytes)  # type: ignore[no-any-return]

    def is_overfull(self) -> bool:
        store = self.store
        held = self.started * store.key_bytes + store.window_rows * store.row_bytes
        return bool(store.row_bytes > 0 and held > self.most_bytes)

    def make_room(self, slot: int) -> None:
        """Empty the windows of expired keys, and if that is not enough this key's own."""
        mark = self.mark_before(self.clock.key()) if self.clock.forgets else -INFINITY
        if mark > self.emptied:
            self.emptied = mark
            for other in range(self.started):
                if self.notes[other * NOTE + SEEN] <= mark:
                    self.store.clear(other)
        if self.is_overfull():
            self.restart(slot)
            self.notes[slot * NOTE + ROWS] = NO_ROOM
            self.overflow += 1
            self.crowded = True

    def is_stale(self, slot: int) -> bool:
        return self.clock.forgets and self.notes[slot * NOTE + SEEN] <= self.clock.horizon()

    def is_ready(self, rows: float, learner: Learner, row: Row) -> bool:
        """By default, after three rows for each coefficient that the key's own rows call for."""
        if isinstance(learner, Exact):
            return self.is_ready_in(rows, cython.cast(Exact, learner).state)
        inputs = 0
        for j in range(row.size if self.inputs_decide(rows) else 0):
            inputs += row.values[j] != 0
        return self.suffice(rows, inputs)

    def is_ready_in(self, rows: float, state: Factor) -> bool:
        inputs = 0
        for j in range(state.size - self.targets if self.inputs_decide(rows) else 0):
            inputs += state.spread[j] > 0
        return self.suffice(rows, inputs)

    def inputs_decide(self, rows: float) -> bool:
        return self.min_rows <= 0 and LEAST_ROWS <= rows < rows_needed(self.features)

    def suffice(self, rows: float, inputs: int) -> bool:
        return rows >= (self.min_rows if self.min_rows > 0 else rows_needed(inputs))

    def errors(self) -> tuple[Floats, Floats]:
        """For each slot its recent RMSE, which is NaN if it has none, and its rows."""
        notes = self.note_data[: len(self.index.keys)]
        weights = np.where(self.live() & (notes[:, ERROR_WEIGHT] > 0), notes[:, ERROR_WEIGHT], NAN)
        return np.sqrt(notes[:, ERROR] / weights), notes[:, ROWS]

    def merge(self, other: Router, columns: list[int]) -> None:
        """Take in the exact learners of `other`, whose column `columns[j]` is column j here."""
        keys = other.index.keys
        slots = self.admit(keys, np.arange(len(keys)), len(self.index.keys) + len(keys)).tolist()
        for theirs, ours in enumerate(slots):
            learner: Any = self.store.take(ours)
            learner.merge(other.store.take(theirs), columns)
            self.store.put(ours)
        self.note_data[slots] += other.note_data[: len(slots)]
        self.note_data[slots, SEEN] = 0.0

    def get_state(self) -> dict[str, Any]:
        return {
            "keys": list(self.index.keys),
            "notes": self.note_data[: len(self.index.keys)].copy(),
            "learners": self.store.get_state(),
            "totals": self.totals(),
        }

    def set_state(self, state: dict[str, Any]) -> None:
        index = KeyIndex(state["keys"])
        count = self.store.set_state(state["learners"])
        distinct = count == len(index.keys) and not index.has_repeats()
        if state["notes"].shape != (count, NOTE) or not distinct:
            raise ValueError("the keys do not match their states")
        if not np.isfinite(state["notes"][:, ROWS]).all():
            raise ValueError("a key's count of rows is not a number")
        self.index, self.started = index, count
        self.hold(np.array(state["notes"], dtype=float, order="C"))
        self.set_totals(state["totals"])
