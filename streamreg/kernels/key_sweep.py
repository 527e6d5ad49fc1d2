"""The test-then-train rows of some of a router's keys, without the interpreter's lock."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np

from streamreg.kernels.sweep import can_sweep

if not cython.compiled:
    from math import nan as NAN

    from streamreg.kernels.pointers import prefetch
    from streamreg.kernels.router import AHEAD, NOTE, ROWS, SEEN, Router, expect_note, score
    from streamreg.kernels.shelf import PackedShelf, expect_record
    from streamreg.kernels.sweep import Sweep
    from streamreg.kernels.vectors import doubles

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from streamreg.kernels.pointers import Doubles
    from streamreg.table import Floats

# Runs of 2^5 slots go to one share, so that two threads seldom write to one cache line.
RUN_BITS = 5


def can_sweep_keys(router: Router) -> bool:
    if type(router.shelf) is not PackedShelf or router.clock.forgets:
        return False
    shelf: PackedShelf = router.shelf
    return can_sweep(shelf.work)


class KeySweep(Sweep):
    """Takes the keys of one `share` of a power of 2, which may each run on any thread.

    It holds every array that it points into, whatever happens to the router meanwhile.
    """

    def __init__(self, router: Router, share: int, shares: int) -> None:
        self.router = router
        shelf = cython.cast(PackedShelf, router.shelf)
        Sweep.__init__(self, shelf.work)
        self.packing, self.width = shelf.packing, shelf.width
        self.record_data, self.note_data = shelf.open_records(), router.note_data
        self.records, self.notes = doubles(self.record_data.reshape(-1)), self.router.notes
        self.share, self.share_mask = share, shares - 1
        self.loaded = -1
        self.first_row = router.clock.rows + 1
        self.stopped: Any = np.zeros(shelf.count, dtype=np.uint8)

    def run_keys(
        self,
        values: Floats,
        slots: NDArray[np.intp],
        y: Any,
        w: Any,
        route: NDArray[np.intp],
        predictions: Floats,
    ) -> NDArray[np.intp]:
        """Do what `Router.predict_learn` does, for each key up to a row that would need a solve.

        Returns the rows of this share that are left to the router, in order.
        """
        ours = result = np.empty(route.shape[0] + 1, dtype=np.intp)
        weighted, count, left = w is not None, 0, 0
        with cython.nogil:
            for i in range(route.shape[0]):
                ours[count] = i
                count += (route[i] >> RUN_BITS) & self.share_mask == self.share
            for place in range(count):
                i = ours[min(place + AHEAD, count - 1)]
                prefetch(cython.address(values[i, 0]))
                prefetch(cython.address(values[i, values.shape[1] - 1]))
                coming = route[i]
                if coming >= 0:
                    expect_record(self.records + coming * self.width, self.width)
                    expect_note(self.notes + coming * NOTE)
                i = ours[place]
                slot = route[i]
                for k in range(values.shape[1]):
                    self.point[slots[k]] = values[i, k]
                self.point[self.features] = y[i, 0]
                if slot >= 0 and not (left and self.stopped[slot]):
                    weight = w[i] if weighted else 1.0
                    if self.learn_at(slot, weight, cython.address(predictions[i, 0])):
                        self.notes[slot * NOTE + SEEN] = self.first_row + i
                        continue
                    self.stopped[slot] = True
                ours[left] = i
                left += 1
            self.load(-1)
        return result[:left]

    def learn_at(self, slot: int, weight: float, prediction: Doubles) -> bool:
        """False if the row is not one for a sweep, which has then changed nothing."""
        if slot != self.loaded:
            self.load(slot)
        note = self.notes + slot * NOTE
        own = self.router.is_ready_in(note[ROWS], self.state)
        if weight == 0 or (own and self.needs_solve()):
            return False
        predicted = self.add(weight, self.features if own else 0)
        prediction[0] = predicted if own else NAN
        if own:
            error = self.point[self.features] - predicted
            score(note, weight, weight * (error * error))
        note[ROWS] += 1
        self.records[slot * self.width] += 1
        return True

    def load(self, slot: int) -> None:
        """Put back the key that is in the factors, and take out this one, or for −1 none."""
        if self.loaded >= 0:
            self.packing.pack(self.records + self.loaded * self.width, self.state, self.ridge)
        if slot >= 0:
            self.packing.unpack(self.records + slot * self.width, self.state, self.ridge)
        self.loaded = slot
