"""Where the learners of many keys are kept, each in a numbered slot."""

from __future__ import annotations

import weakref
from typing import TYPE_CHECKING, Any

import cython
import numpy as np

from streamreg.kernels.base.signals import hold_signals
from streamreg.kernels.exact.huber import HuberExact, early_bytes
from streamreg.kernels.exact.window import row_bytes, window_bytes
from streamreg.kernels.keyed.stacks import bytes_of, stacked, unstacked

if not cython.compiled:
    from streamreg.kernels.base.learner import Learner
    from streamreg.kernels.base.pointers import prefetch
    from streamreg.kernels.base.vectors import LINE, doubles
    from streamreg.kernels.exact.rls import Exact
    from streamreg.kernels.keyed.packing import HEAD, Packing

if TYPE_CHECKING:
    from collections.abc import Callable

    from numpy.typing import NDArray

    from streamreg.kernels.base.pointers import Doubles
    from streamreg.table import Floats

# In a record, in place of its clock's pace. Most keys of a sparse stream may have only one row.
FIRST_ROW_WAITS = -1.0

SAVED_TOGETHER = 1024
OBJECT_BYTES = 1000
WINDOW_OBJECT_BYTES = 2000
SPARE_BYTES = 1 << 28


class LearnerStore:
    """`make` gives a learner that has learned nothing. `key_bytes` is about what a slot takes.

    Windows in time hold `window_rows` rows between them, and each takes `row_bytes` more. With any
    other learner that is 0. `too_old` counts the rows that were older than their key's window.
    """

    def __init__(self, make: Callable[[], Any]) -> None:
        self.make = make
        self.features = self.targets = -1
        self.row_bytes = self.window_rows = self.too_old = 0

    def take(self, slot: int) -> Learner:
        """The slot's learner, good until the next call. `put` keeps a change to it."""
        raise NotImplementedError

    def put(self, slot: int) -> None:
        pass

    def clear(self, slot: int) -> None:
        raise NotImplementedError

    def expect(self, slot: int) -> None:
        """Hear that this slot will soon be taken."""

    def blank_learner(self, features: int, targets: int) -> Any:
        learner = self.make()
        learner.resize(features, targets)
        return learner


class UnpackedStore(LearnerStore):
    """A learner object for each key, which gains new features when it is next taken."""

    def __init__(self, make: Callable[[], Any]) -> None:
        LearnerStore.__init__(self, make)
        self.learners: list[Any] = []
        self.sizes: dict[tuple[int, int], int] = {}
        self.taken_rows = 0
        blank = make()
        self.windows_in_time = isinstance(blank, Exact) and blank.clock.window_in_time

    def take(self, slot: int) -> Learner:
        learner: Learner = self.learners[slot]
        if learner.features != self.features or learner.targets != self.targets:
            hold_signals()
            learner.resize(self.features, self.targets)
        self.taken_rows = self.rows_of(learner)
        return learner

    def put(self, slot: int) -> None:
        if self.row_bytes:
            self.window_rows += self.rows_of(self.learners[slot]) - self.taken_rows

    def rows_of(self, learner: Any) -> int:
        return cython.cast(Exact, learner).window_rows() if self.row_bytes else 0

    def clear(self, slot: int) -> None:
        hold_signals()
        blank = self.make()
        self.window_rows -= self.rows_of(self.learners[slot])
        self.learners[slot] = blank

    def recount(self) -> None:
        self.window_rows = 0
        for learner in self.learners if self.row_bytes else ():
            self.window_rows += self.rows_of(learner)

    def set_count(self, count: int) -> None:
        """Add empty slots, or drop the last ones."""
        for learner in self.learners[count:]:
            self.window_rows -= self.rows_of(learner)
        del self.learners[count:]
        self.learners.extend([self.make() for _ in range(count - len(self.learners))])

    def keep(self, slots: NDArray[np.intp]) -> None:
        self.learners = [self.learners[slot] for slot in slots.tolist()]
        self.recount()

    def bytes_at(self, features: int, targets: int) -> int:
        # Measured only at some widths, or sparse rows would pay O(features) for each new one.
        features += -features % (1 << max(0, int(features).bit_length() - 5))
        if (features, targets) not in self.sizes:
            self.sizes[features, targets] = self.measure(features, targets)
        return self.sizes[features, targets]

    def measure(self, features: int, targets: int) -> int:
        learner = self.blank_learner(features, targets)
        size = OBJECT_BYTES + bytes_of(learner.get_state()) * 5 // 4
        if isinstance(learner, Exact) and learner.clock.window:
            # The rows of a window in time are counted as they come.
            rows = 0 if learner.clock.window_in_time else int(learner.clock.window)
            size += WINDOW_OBJECT_BYTES + window_bytes(
                features + targets, rows, learner.state.fading
            )
        if isinstance(learner, HuberExact):
            size += early_bytes(features)
        return size

    def resize(self, features: int, targets: int) -> None:
        self.features, self.targets = features, targets
        self.key_bytes = self.bytes_at(features, targets)
        self.row_bytes = row_bytes(features + targets) if self.windows_in_time else 0

    def restart_fits(self, solver: Any) -> None:
        for learner in self.learners:
            learner.restart_fit(solver)

    def get_state(self) -> Any:
        parts = range(0, len(self.learners), SAVED_TOGETHER)
        groups = [self.learners[start : start + SAVED_TOGETHER] for start in parts]
        return [stacked([learner.get_state() for learner in group]) for group in groups]

    def set_state(self, state: Any) -> int:
        self.learners = []
        for group in state:
            for saved in unstacked(group):
                learner = self.make()
                learner.set_state(saved)
                other_targets = learner.rows and learner.targets != self.targets
                if learner.features > self.features or other_targets:
                    raise ValueError("a key's state does not match the pooled one")
                self.learners.append(learner)
        self.recount()
        return len(self.learners)


class PackedStore(LearnerStore):
    """Exact learners without a window, as the rows of one array, and one learner to work in.

    A record holds only the triangle of U, so it is a third of the size of the objects, lies in
    consecutive cache lines, and is saved as it is. The few clocks that have more than a first row
    waiting do not fit a record, and their states are in `clocks`, by slot.
    """

    def __init__(self, make: Callable[[], Any]) -> None:
        LearnerStore.__init__(self, make)
        self.count = 0
        self.loaded = -1
        self.lent: Any = None
        self.clocks: dict[int, Any] = {}

    def take(self, slot: int) -> Learner:
        work = self.work
        if self.lent is not None:
            self.reclaim()
        if slot != self.loaded:
            record = self.start + slot * self.width
            work.rows = cython.cast(cython.longlong, record[0])
            work.clock.unpack(record + 1)
            self.packing.unpack(record, work.state, work.ridge)
            if self.clocks and slot in self.clocks:
                work.clock.set_state(self.clocks[slot])
            elif record[1] == FIRST_ROW_WAITS:
                self.recall_first_row(record[2])
            work.solved = False
            self.loaded = slot
        return work

    def put(self, slot: int) -> None:
        record = self.start + slot * self.width
        self.store(record)
        if not self.work.clock.fits_record():
            if not self.holds_first_row():
                self.clocks[slot] = self.work.clock.get_state()
                return
            record[1] = FIRST_ROW_WAITS
        if self.clocks:
            self.clocks.pop(slot, None)

    def holds_first_row(self) -> bool:
        """Whether only the first row waits, so that the state's weight and means are that row."""
        clock = self.work.clock
        return not clock.established and len(clock.waiting) == 1 and self.work.state.weight > 0

    def recall_first_row(self, t: float) -> None:
        work, state = self.work, self.work.state
        row = [state.weight]
        for k in range(state.size):
            row.append(state.mean[(work.features + k) % state.size])
        work.clock.established = False
        work.clock.hear(t, row)

    def store(self, record: Doubles) -> None:
        work = self.work
        record[0] = work.rows
        work.clock.pack(record + 1)
        self.packing.pack(record, work.state, work.ridge)

    def expect(self, slot: int) -> None:
        expect_record(self.start + slot * self.width, self.width)

    def clear(self, slot: int) -> None:
        self.reclaim()
        self.records[slot] = self.blank
        self.clocks.pop(slot, None)
        self.loaded = -1

    def set_count(self, count: int) -> None:
        self.reclaim()
        if count > len(self.records):
            # Pages that are never written take no memory.
            spare = max(count, min(16 * count, SPARE_BYTES // self.key_bytes))
            grown = np.zeros((count + spare, self.width))
            grown[: self.count] = self.records[: self.count]
            self.hold(grown)
        # Spare records are all zeros, and a blank one nearly so.
        self.records[count : self.count] = 0.0
        self.records[self.count : count, self.filled] = self.blank[self.filled]
        for slot in range(count, self.count):
            self.clocks.pop(slot, None)
        self.count, self.loaded = count, -1

    def keep(self, slots: NDArray[np.intp]) -> None:
        self.hold(self.records[slots])
        self.count = len(slots)
        if self.clocks:
            moved = enumerate(slots.tolist())
            self.clocks = {new: self.clocks[old] for new, old in moved if old in self.clocks}

    def hold(self, records: Floats) -> None:
        self.records = records if len(records) else np.zeros((1, self.width))
        self.start = doubles(self.records.reshape(-1))
        self.loaded, self.lent = -1, None

    def bytes_at(self, features: int, targets: int) -> int:
        factors = 1 if self.work.ridge is None else 2
        return 8 * (HEAD + factors * self.packing.length_at(features + targets))

    def resize(self, features: int, targets: int) -> None:
        """A new feature was 0 until now, so its part of every record is that of a blank one."""
        columns = np.arange(self.features + self.targets)
        columns[self.features :] += features - self.features
        old = self.records[: self.count] if self.count else None
        old_length = self.packing.length if self.count else 0
        self.lay_out(features, targets)
        if old is not None:
            theirs, ours = self.packing.spots_of(columns)
            self.records[: self.count, :HEAD] = old[:, :HEAD]
            for k in range((self.width - HEAD) // self.packing.length):
                spots = HEAD + k * self.packing.length + ours
                self.records[: self.count, spots] = old[:, HEAD + k * old_length + theirs]

    def lay_out(self, features: int, targets: int) -> None:
        """Start again with blank records."""
        self.features, self.targets = features, targets
        self.work: Exact = self.blank_learner(features, targets)
        self.packing = Packing(self.work.state)
        self.key_bytes = self.bytes_at(features, targets)
        self.width = self.key_bytes // 8
        self.blank = np.zeros(self.width)
        self.store(doubles(self.blank))
        self.filled = np.flatnonzero(self.blank)
        self.hold(np.tile(self.blank, (self.count, 1)))

    def restart_fits(self, solver: Any) -> None:
        """`make` must already give learners with this solver."""
        shared = HEAD + self.packing.length
        old = self.records[: self.count, :shared]
        self.lay_out(self.features, self.targets)
        self.records[: self.count, :shared] = old
        for slot in range(self.count if self.width > shared else 0):
            learner: Any = self.take(slot)
            learner.restart_fit(solver)
            self.put(slot)

    def get_state(self) -> Any:
        """A copy would add to the memory that a save takes, so `reclaim` makes it if need be."""
        view = self.lent and self.lent()
        if view is None:
            view = self.records[: self.count]
            self.lent = weakref.ref(view)
        return {"records": view, "clocks": self.clocks_state()}

    def clocks_state(self) -> Any:
        slots = sorted(self.clocks)
        return [slots, stacked([self.clocks[slot] for slot in slots])] if slots else None

    def reclaim(self) -> None:
        """Leave the records to whoever still holds the last state."""
        if self.lent is not None and self.lent() is not None:
            self.hold(self.records[: self.count].copy())
        self.lent = None

    def set_state(self, state: Any) -> int:
        records = state["records"]
        if np.ndim(records) != 2 or records.shape[1] != self.width:
            raise ValueError("the keys' states do not match the pooled one")
        clocks = {}
        if state["clocks"] is not None:
            slots, stack = state["clocks"]
            clocks = dict(zip(slots, unstacked(stack), strict=True))
        clock = self.work.clock.restarted()
        for saved in clocks.values():
            clock.set_state(saved)
            clock.check_waiting(1 + self.targets, 1 + self.work.state.size)
        self.hold(np.array(records, dtype=float, order="C"))
        self.count, self.clocks = len(records), clocks
        return self.count


def expect_record(record: Doubles, width: int) -> None:
    # Past the first lines of a wide record, the processor sees the pattern for itself.
    for line in range(min(width // LINE + 1, 32)):
        prefetch(record + line * LINE)
