"""What fixed effects keep for each key: its weight and the means of its rows."""

from __future__ import annotations

import weakref
import zlib
from typing import TYPE_CHECKING, Any

import cython
import numpy as np

from streamreg.kernels.base.signals import hold_signals

if not cython.compiled:
    from math import copysign, exp2

    from streamreg.kernels.base.clock import Clock
    from streamreg.kernels.base.pointers import prefetch
    from streamreg.kernels.base.vectors import clear, doubles
    from streamreg.kernels.exact.factor import Factor
    from streamreg.kernels.keyed.index import KeyIndex
    from streamreg.kernels.keyed.store import expect_record

    # Where the first parts of a record start. The .pxd has these names for the compiler.
    WEIGHT, ROWS, MEANS = 0, 1, 2

if TYPE_CHECKING:
    from collections.abc import Sequence

    from numpy.typing import NDArray

    from streamreg.kernels.base.pointers import Doubles
    from streamreg.table import Floats

# As in a `Factor`, rows that weigh less than this are forgotten.
TINY = 1e-200
# As a share of a mean, its low-order part is about 2⁻⁵³ at most.
CARRY_UNIT, MOST_CARRY = 2.0**-67, 32767.0
# Pages that are never written take no memory, so the records grow in long steps up to this many.
MANY_KEYS = 1 << 20
# About what a key takes in the index.
INDEX_BYTES = 100
# The keys are dealt into this many groups, unless the model is wider than this.
GROUPS, WIDEST_GROUPED = 24, 200


def triangle(size: int) -> int:
    return size * (size + 1) // 2


def pairs_of(columns: Any) -> Any:
    """Where the triangle of only these columns lies in that of all."""
    first, second = np.sort(columns[np.array(np.tril_indices(len(columns)))], axis=0)
    return second * (second + 1) // 2 + first


class KeyMeans:
    """A record for each key of `index`: its weight, its rows and the means of `size` columns.

    Under a half-life there follow the tick to which the record has decayed, and the weight and
    offset of the key's `SquaredMoments`. Last comes the triangle of the key's scatter, for as long
    as those of all the keys take under `scatter_bytes`.
    After that the keys share the triangles in `groups`, each of which has its tick in front.
    A row of `carries` has the low-order part of each mean in 16 bits, and then the key's group.

    `load` makes `key` a `Factor` with the weight and means of one key, and `store` keeps a change.
    """

    def __init__(self, size: int, clock: Clock, scatter_bytes: float) -> None:
        self.size, self.clock, self.scatter_bytes = size, clock, scatter_bytes
        self.fading = clock.half_life > 0
        self.fading_from = MEANS + size
        self.scatter_from = self.fading_from + (2 + size if self.fading else 0)
        self.index = KeyIndex()
        self.key = Factor(size)
        self.loaded, self.faded = -1, 1.0
        self.with_scatter = False
        self.hold_groups(np.zeros((GROUPS if size <= WIDEST_GROUPED else 0, 1 + triangle(size))))
        self.make_room(0, 0)

    def hold_groups(self, groups: Floats) -> None:
        self.group_data: Floats = groups
        self.groups = groups

    def width_for(self, count: int) -> int:
        fits = 8.0 * triangle(self.size) * count < self.scatter_bytes
        return self.scatter_from + (triangle(self.size) if fits else 0)

    def make_room(self, count: int, kept: int) -> None:
        """Move the first `kept` records to new arrays that have room for `count`."""
        room, width = 16, self.width_for(count)
        while room < count:
            room *= 16 if room < MANY_KEYS and room * width < 4 * MANY_KEYS else 2
        records, carries = np.zeros((room, width)), np.zeros((room, self.size + 1), np.int16)
        if kept:
            records[:kept], carries[:kept] = self.record_data[:kept, :width], self.carry_data[:kept]
        if kept and self.with_scatter and width == self.scatter_from:
            self.hold_groups(self.by_group(kept))
        self.width, self.with_scatter = width, width > self.scatter_from
        self.record_data: Floats = records
        self.carry_data: NDArray[np.int16] = carries
        self.records, self.carries = doubles(records.reshape(-1)), carries
        self.lent: Any = None

    def most_keys(self, size: int, most_bytes: int) -> int:
        """How many keys of `size` columns fit in this memory."""
        numbers = MEANS + size + (2 + size if self.fading else 0)
        numbers += triangle(size) if self.scatter_bytes > most_bytes else 0
        return most_bytes // (8 * numbers + 2 * size + INDEX_BYTES)

    def admit(self, labels: Any, codes: Any, room: int) -> Any:
        """`KeyIndex.find`, with a blank record for each key that it adds."""
        before = len(self.index.keys)
        try:
            slots = self.index.find(labels, codes, room)
            count = len(self.index.keys)
            if count > len(self.record_data) or self.width_for(count) != self.width:
                self.make_room(count, before)
            # By its text, so that a key has the same group in every model that may be merged.
            for slot in range(before, count):
                text = str(self.index.keys[slot]).encode(errors="replace")
                self.carries[slot, self.size] = zlib.crc32(text) % GROUPS
        except BaseException:
            self.index = KeyIndex(self.index.keys[:before])
            raise
        return slots

    def expect(self, slot: int) -> None:
        """Hear that this key will soon be loaded."""
        expect_record(self.records + slot * self.width, self.width)
        prefetch(cython.address(self.carries[slot, 0]))

    def load(self, slot: int, tick: float) -> bool:
        """False if the key has no weight at this tick."""
        record = self.records + slot * self.width
        self.loaded, self.record = slot, record
        if self.fading:
            self.faded = exp2(min(record[self.fading_from] - tick, 0.0) / self.clock.half_life)
            self.faded = self.faded if self.faded * record[WEIGHT] >= TINY else 0.0
        self.key.weight = self.faded * record[WEIGHT]
        low = cython.address(self.carries[slot, 0])
        mean, carry = self.key.mean, self.key.carry
        for k in range(self.size):
            mean[k] = record[MEANS + k]
            carry[k] = record[MEANS + k] * (CARRY_UNIT * low[k])
        return self.key.weight > 0

    def squared(self) -> Doubles:
        """The loaded key's squared weight, as it was last stored, and its offset."""
        return self.record + (self.fading_from + 1)

    def store(self, tick: float, rows: float, weight: float, scatter: Doubles) -> None:
        """Keep `key`, whose scatter gains `weight` times the square of its entries.

        If these rows were another model's, `scatter` is their own.
        """
        record = self.record
        record[WEIGHT] = self.key.weight
        record[ROWS] += rows
        low = cython.address(self.carries[self.loaded, 0])
        mean, carry, entries = self.key.mean, self.key.carry, self.key.entries
        for k in range(self.size):
            record[MEANS + k] = mean[k]
            units = carry[k] / (mean[k] if mean[k] != 0 else 1.0) * (1 / CARRY_UNIT)
            units = max(-MOST_CARRY, min(units, MOST_CARRY))
            low[k] = cython.cast(cython.short, units + copysign(0.5, units))
        if self.fading:
            record[self.fading_from] = tick
        cell, faded = record + self.scatter_from, self.faded
        shares = not self.with_scatter and self.groups.shape[0] > 0
        if shares:
            cell = cython.address(self.groups[low[self.size], 0])
            faded = exp2(min(cell[0] - tick, 0.0) / self.clock.half_life) if self.fading else 1.0
            cell[0] = tick
            cell += 1
        for k in range(self.size if self.with_scatter or shares else 0):
            scaled = weight * entries[k]
            for i in range(k + 1):
                cell[i] = faded * cell[i] + scaled * entries[i]
            cell += k + 1
        for k in range(self.width - self.scatter_from if scatter else 0):
            record[self.scatter_from + k] += scatter[k]

    def forget(self) -> None:
        self.reclaim()
        clear(self.records, len(self.index.keys) * self.width)
        for group in range(self.groups.shape[0]):
            clear(cython.address(self.groups[group, 0]), self.groups.shape[1])

    def by_group(self, count: int) -> Floats:
        """`groups` as of the clock's tick, with any scatters that the first `count` keys have."""
        tick, groups = self.clock.tick(), self.group_data.copy()
        groups *= self.decays(tick - groups[:, :1])
        groups[:, 0] = tick
        if self.with_scatter and len(groups):
            records = self.record_data[:count]
            ages = tick - records[:, self.fading_from] if self.fading else np.zeros(count)
            for group in range(GROUPS):
                own = np.flatnonzero(self.carry_data[:count, self.size] == group)
                groups[group, 1:] += self.decays(ages[own]) @ records[own, self.scatter_from :]
        return groups

    def decays(self, ages: Floats) -> Floats:
        return np.exp2(-np.maximum(ages, 0.0) / (self.clock.half_life or np.inf))

    def group_of_each(self) -> NDArray[np.int16]:
        return self.carry_data[: len(self.index.keys), self.size]

    def add_groups(self, other: KeyMeans) -> None:
        """Take in the scatters of another model's keys, unless `store` will, key by key."""
        if not self.with_scatter:
            groups, theirs = self.by_group(0), other.by_group(len(other.index.keys))
            groups[:, 1:] += theirs[:, 1:] * self.decays(groups[:, :1] - theirs[:, :1])
            self.hold_groups(groups)

    def select(self, columns: Sequence[int]) -> KeyMeans:
        """The same keys with these columns in this order. Column −1 is one that was always zero."""
        count, chosen = len(self.index.keys), KeyMeans(len(columns), self.clock, self.scatter_bytes)
        chosen.index = self.index
        chosen.make_room(count, 0)
        places = np.flatnonzero(np.array(columns) >= 0)
        sources = np.array(columns, dtype=np.intp)[places]
        cells = chosen.cells(places)
        old_cells = self.cells(sources)[: len(cells)]
        # Some keys at a time, or it would take a third copy of the records.
        for start in range(0, count, 4096):
            keys = slice(start, min(start + 4096, count))
            chosen.record_data[keys, cells] = self.record_data[keys, old_cells]
            chosen.carry_data[keys, places] = self.carry_data[keys, sources]
        chosen.group_of_each()[:] = self.group_of_each()
        if not chosen.with_scatter and len(chosen.group_data):
            groups = self.by_group(count)
            chosen.group_data[:, 0] = groups[:, 0]
            chosen.group_data[:, 1 + pairs_of(places)] = groups[:, 1 + pairs_of(sources)]
        return chosen

    def cells(self, columns: Any) -> Any:
        """Where the numbers of only these columns lie in a record."""
        parts = [[WEIGHT, ROWS], MEANS + columns]
        if self.fading:
            parts += [[self.fading_from, self.fading_from + 1], self.fading_from + 2 + columns]
        if self.with_scatter:
            parts.append(self.scatter_from + pairs_of(columns))
        return np.concatenate(parts)

    def in_use(self) -> Floats:
        return self.record_data[: len(self.index.keys)]

    def read(self, slots: Any, tick: float) -> dict[str, Floats]:
        """The parts of some records, and the factor by which each has still to decay."""
        records = self.in_use()[slots]
        means = records[:, MEANS : self.fading_from]
        parts = {"weight": records[:, WEIGHT], "rows": records[:, ROWS], "means": means}
        parts |= {
            "scatter": records[:, self.scatter_from :],
            "decay": np.broadcast_to(1.0, len(records)),
        }
        if self.fading:
            parts["decay"] = self.decays(tick - records[:, self.fading_from])
            parts["decay"][parts["decay"] * parts["weight"] < TINY] = 0.0
            parts["weight2"] = records[:, self.fading_from + 1]
            parts["offsets"] = records[:, self.fading_from + 2 : self.scatter_from]
        return parts

    def carries_of(self, slots: NDArray[np.intp]) -> Floats:
        return (
            self.record_data[slots, MEANS : self.fading_from]
            * CARRY_UNIT
            * self.carry_data[slots, : self.size]
        )

    def get_state(self) -> dict[str, Any]:
        """A copy would add to the memory that a save takes, so `reclaim` makes it if need be."""
        self.reclaim()
        records, carries = self.in_use(), self.carry_data[: len(self.index.keys)]
        self.lent = weakref.ref(records), weakref.ref(carries)
        keys, groups = list(self.index.keys), self.group_data.copy()
        return {"keys": keys, "records": records, "carries": carries, "groups": groups}

    def reclaim(self) -> None:
        """Before a change, leave the arrays to whoever still holds the last state."""
        if self.lent is None:
            return
        if self.lent[0]() is not None or self.lent[1]() is not None:
            hold_signals()
            self.make_room(len(self.index.keys), len(self.index.keys))
        self.lent = None

    def set_state(self, state: dict[str, Any]) -> None:
        index, records, carries = KeyIndex(state["keys"]), state["records"], state["carries"]
        count = len(index.keys)
        shapes = np.shape(records), np.shape(carries)
        if (
            shapes != ((count, self.width_for(count)), (count, self.size + 1))
            or index.has_repeats()
        ):
            raise ValueError("the keys do not match their means")
        groups, known = np.array(state["groups"], dtype=float, order="C"), carries[:, self.size]
        if groups.shape != self.group_data.shape or not np.isin(known, range(GROUPS)).all():
            raise ValueError("the keys do not match their groups")
        self.index, self.record_data, self.carry_data = index, records, carries
        self.with_scatter = False
        self.hold_groups(groups)
        self.make_room(count, count)
