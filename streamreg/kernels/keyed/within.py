"""Least squares with an intercept for each key, from the rows' deviations within their keys."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np

if not cython.compiled:
    from math import log

    from streamreg.kernels.base.clock import Clock
    from streamreg.kernels.base.row import Row
    from streamreg.kernels.base.vectors import clear, copy, doubles, indices
    from streamreg.kernels.exact.factor import Factor
    from streamreg.kernels.exact.rls import Exact
    from streamreg.kernels.exact.solver import Solver
    from streamreg.kernels.exact.squared import OFFSET, WEIGHT
    from streamreg.kernels.exact.window import bring_up_to_date
    from streamreg.kernels.keyed.means import ROWS, KeyMeans

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from streamreg.kernels.base.pointers import Doubles
    from streamreg.table import Floats

# Rows of interleaved keys would each wait for memory, so it is asked for this many rows early.
AHEAD = 6


def merge_scatters(state: Factor, other: Factor) -> None:
    """`Factor.merge`, but without the scatter between the two means. It changes `other` too."""
    gap, share = np.zeros(state.size), 0.0
    if state.weight > 0 and other.weight > 0:
        ours, theirs, total = state.arrays(), other.arrays(), state.weight + other.weight
        gap = (theirs[0] - ours[0]) + (theirs[1] - ours[1])
        ours[2][:] += state.weight * (other.weight / total) * np.square(gap)
        # As in `Factor.recentre`, the means start from the heavier side.
        if other.weight > state.weight:
            ours[0][:], ours[1][:], share = theirs[0], theirs[1], -state.weight / total
        else:
            theirs[0][:], theirs[1][:], share = ours[0], ours[1], other.weight / total
    state.merge(other)
    state.shift_mean(share, doubles(gap))


class Within(Exact):
    """`state` is what a `Factor` would hold after its first columns, were those the keys' dummies.

    So its means and sums of squares are those of all the rows, and UᵀDU is their scatter about
    their own keys' means. A row z of weight w, whose key has the weight W and the means m, adds
    w·W/(W + w)·(z − m)(z − m)ᵀ to it (West 1979), at O(D²). Likewise `state.squared` is the sum
    of the keys' scatters, and their weights and offsets are in `keys`.

    A row's key is `slot`, or the next of those given to `follow`. Slot −1 is predicted with the
    mean effect. Its rows are not learned, and are counted in `overflow`.
    """

    def __init__(self, clock: Clock, solver: Solver, scatter_bytes: float) -> None:
        Exact.__init__(self, clock, solver)
        self.keys = KeyMeans(1, clock, scatter_bytes)
        self.overflow = self.left = 0
        self.slot = -1

    def resize(self, features: int, targets: int) -> None:
        if features != self.features:
            kept = min(features, self.features)
            keys = self.keys.select([*range(kept), *[-1] * (features - kept), self.features])
            Exact.resize(self, features, targets)
            self.keys = keys

    def follow(self, route: NDArray[np.intp]) -> None:
        self.route_data = np.append(route, np.full(AHEAD, -1))
        self.route, self.left = indices(self.route_data), len(route)

    def next_key(self) -> None:
        if self.left:
            if self.route[AHEAD] >= 0:
                self.keys.expect(self.route[AHEAD])
            self.slot = self.route[0]
            self.route += 1
            self.left -= 1

    def predict(self, row: Row) -> None:
        self.next_key()
        self.predict_here(row)

    def predict_here(self, row: Row) -> None:
        if not self.solved:
            self.solve()
        row.scatter(self.point, self.features)
        if not self.only_numbers and (categories := self.categories()) is not None:
            categories.fill(self.state, self.point)
        known = self.slot >= 0 and self.keys.load(self.slot, self.state.tick)
        row.predictions[0] = self.value_about(self.keys.key if known else self.state)

    def value_about(self, centre: Factor) -> float:
        """At `point`, of the plane with the slopes `coef` through the means of `centre`."""
        point, coef, mean, carry = self.point, self.coef, centre.mean, centre.carry
        fit = carry[self.features]
        for j in range(self.features):
            fit += coef[j] * ((point[j] - mean[j]) - carry[j])
        return mean[self.features] + fit

    def learn(self, row: Row) -> None:
        self.next_key()
        Exact.learn(self, row)

    def predict_learn(self, row: Row) -> None:
        self.next_key()
        self.predict_here(row)
        Exact.learn(self, row)

    def run(self, values: Floats, slots: Any, y: Any, w: Any, predictions: Floats) -> int:
        """`predict_learn` without the GIL, so that a source's thread can read ahead meanwhile.

        It stops at the first row that needs a solve, and returns how many came before.
        """
        if not self.rotations_predict:
            return 0
        self.keys.reclaim()
        self.solved = False
        state, categories, point = self.state, self.categories(), self.point
        source = state if self.ridge is None else self.ridge
        weighted, features, i = w is not None, self.features, 0
        with cython.nogil:
            while i < values.shape[0]:
                clear(point, features)
                for k in range(values.shape[1]):
                    point[slots[k]] = values[i, k]
                point[features], weight = y[i, 0], w[i] if weighted else 1.0
                unseen = categories is not None and categories.meets_unseen(state, point)
                if unseen or weight == 0 or self.route[0] < 0 or source.has_false_pivot(features):
                    break
                self.next_key()
                predictions[i, 0] = self.predict_add(source, weight)
                i += 1
        return i

    def predict_add(self, source: Factor, weight: float) -> float:
        """The rotations that take a row in work out its prediction, unless its key is new."""
        features = self.features
        known = self.keys.load(self.slot, self.state.tick)
        # A key that has all but faded has too little weight to carry them.
        target = features if known and min(self.keys.key.weight, weight) > 1e-100 else 0
        mean, rest = self.keys.key.mean[features], self.keys.key.carry[features]
        if not target:
            source.regress(features, features, self.coef)
            mean = self.value_about(self.keys.key) if known else self.value_about(self.state)
        if self.clock.forgets:
            self.clock.advance(0.0)
            self.state.decay(self.clock.one_step)
            self.state.tick = self.clock.rows
            self.keys.load(self.slot, self.state.tick)
        self.add(weight, 1.0, target)
        self.count_row()
        return mean + (rest + source.explained) if target else mean

    def count_row(self) -> None:
        self.rows += 1
        if self.rows >= self.segments.due:
            self.segments.cut(self.state, self.rows)

    def take(self, weight: float, t: float, target: int) -> None:
        if self.slot < 0:
            self.overflow += 1
            weight = 0.0
        if self.clock.needs_time:
            self.take_in_time(weight, t)
        else:
            self.remember(weight, t, target)
        self.count_row()
        self.solved = False

    def hear(self, weight: float, t: float) -> None:
        """As in `Exact`, but a row waits with its slot in front."""
        own = [self.slot, weight, self.point[self.features]]
        own += [self.point[j] for j in range(self.features)]
        provisional = not self.clock.established
        released = self.clock.hear(t, own)
        if provisional and released:
            self.forget()
        for time, row in released:
            self.remember(self.load(row), time, 0)

    def load(self, waiting_row: list[float]) -> float:
        self.slot = int(waiting_row[0])
        return Exact.load(self, waiting_row[1:])

    def forget(self) -> None:
        Exact.forget(self)
        self.keys.forget()

    def remember(self, weight: float, t: float, target: int) -> None:
        clock, state, decay = self.clock, self.state, 1.0
        if clock.forgets:
            clock.advance(t)
            bring_up_to_date(state, clock)
            decay = clock.decay(state.tick - clock.row_tick)
        if weight * decay > 0:
            self.keys.reclaim()
            self.keys.load(self.slot, state.tick)
            self.add(weight, decay, target)

    def add(self, weight: float, decay: float, target: int) -> None:
        """Take `point` into the loaded key and into the factors."""
        faded = weight * decay
        remaining = self.keys.key.recentre(self.point, cython.NULL, faded)
        weak = self.state.fading and self.state.any_weak(0)
        if self.state.fading:
            moved, delicate = faded / self.keys.key.weight, weak and self.state.is_delicate()
            self.add_squared(
                self.state.squared, self.keys.key.entries, faded * decay, moved, delicate
            )
        self.keys.store(self.state.tick, 1.0, remaining, cython.NULL)
        self.add_within(self.state, weight, decay, remaining, target, weak)
        if self.ridge is not None:
            self.add_within(self.ridge, weight, decay, remaining, target, weak)

    def add_squared(
        self, squared: Any, deviation: Doubles, weight: float, moved: float, delicate: bool
    ) -> None:
        """`SquaredMoments.add`, about the loaded key's own weight and offset."""
        own, faded, values = self.keys.squared(), self.keys.faded, squared.values
        values[WEIGHT] = own[0] * faded * faded
        copy(values + OFFSET, own + 1, squared.size)
        squared.add(deviation, weight, moved, delicate)
        own[0], values[WEIGHT] = values[WEIGHT], 0.0
        for k in range(squared.size):
            own[1 + k] = values[OFFSET + k] if moved < 1 else 0.0
            values[OFFSET + k] = 0.0

    def add_within(
        self, factor: Factor, weight: float, decay: float, remaining: float, target: int, weak: bool
    ) -> None:
        """`Factor.add` of `point`, but its scatter gains the deviation from the key's means."""
        factor.count += decay
        factor.count2 += decay * decay
        factor.met_noise = factor.add_churn(decay)
        if weight != 1.0:
            factor.log_weight += decay * log(weight)
        factor.bulk = min(factor.bulk + weight * decay, factor.weight)
        factor.recentre(self.point, cython.NULL, weight * decay)
        if remaining > 0:
            copy(factor.entries, self.keys.key.entries, factor.size)
            factor.rotate(0, remaining, max(remaining, factor.bulk / factor.count), target, weak)
        if factor.met_noise:
            factor.drop_false_pivots()

    def merge(self, other: Exact, columns: list[int]) -> None:
        """Take in `other`, whose column `columns[j]` is column j here."""
        theirs = cython.cast(Within, other)
        state, keys = other.state.select(columns), theirs.keys.select(columns)
        clock, labels = other.clock.duplicate(), list(keys.index.keys)
        room = len(self.keys.index.keys) + len(labels)
        slots = self.keys.admit(labels, np.arange(len(labels)), room).tolist()
        for entry in clock.waiting:
            weight = theirs.load(entry[1])
            values = [theirs.point[j] if j >= 0 else 0.0 for j in columns]
            slot = slots[theirs.slot] if theirs.slot >= 0 else -1
            entry[1] = [slot, weight, values[self.features], *values[: self.features]]
        if clock.established and not self.clock.established:
            self.forget()
        again = self.clock.merge(clock)
        if clock.established:
            bring_up_to_date(self.state, self.clock)
            bring_up_to_date(state, self.clock)
            merge_scatters(self.state, state)
            self.merge_keys(keys, slots)
        for time, row in again:
            self.take_in_time(self.load(row), time)
        self.rows += other.rows
        self.restart_fit(self.solver)

    def merge_keys(self, other: KeyMeans, slots: list[int]) -> None:
        """Each key's two sets of rows have the scatter between their means as well. O(D²) a key."""
        state, keys, key, theirs = self.state, self.keys, self.keys.key, other.key
        keys.reclaim()
        cython.cast(object, keys).add_groups(other)
        for slot in range(len(slots)):
            if not other.load(slot, state.tick):
                continue
            ours = slots[slot]
            keys.load(ours, state.tick)
            between = key.recentre(theirs.mean, theirs.carry, theirs.weight)
            if keys.fading:
                # Their squared moments stand for their rows, at the offset from their means.
                squared, own, moved = other.squared(), keys.squared(), theirs.weight / key.weight
                for k in range(state.size):
                    self.point[k] = key.entries[k] + squared[1 + k]
                weight = squared[0] * other.faded * other.faded
                self.add_squared(state.squared, self.point, weight, moved, True)
                for k in range(state.size):
                    own[1 + k] += moved * squared[1 + k]
            scatter = other.record + other.scatter_from
            for k in range(other.width - other.scatter_from):
                scatter[k] *= other.faded
            keys.store(state.tick, other.record[ROWS], between, scatter)
            if between > 0:
                copy(state.entries, key.entries, state.size)
                state.rotate(0, between, max(between, state.bulk / state.count), 0, state.fading)
        state.drop_false_pivots()

    def get_state(self) -> dict[str, Any]:
        state = Exact.get_state(self)
        waiting, slots = state["clock"]["waiting"], []
        for entry in waiting:
            slots.append(entry[1][0])
            entry[1] = entry[1][1:]
        return state | {"keys": self.keys.get_state(), "slots": slots, "overflow": self.overflow}

    def set_state(self, state: dict[str, Any]) -> None:
        fading = self.state.squared is not None
        Exact.set_state(self, state)
        if fading != (self.state.squared is not None):
            raise ValueError("the saved state does not forget as its options say")
        keys = KeyMeans(self.state.size, self.clock, self.keys.scatter_bytes)
        keys.set_state(state["keys"])
        for entry, slot in zip(self.clock.waiting, state["slots"], strict=True):
            if not (0 if entry[1][0] > 0 else -1) <= slot < len(keys.index.keys):
                raise ValueError("a waiting row has no key")
            entry[1] = [slot, *entry[1]]
        self.keys, self.overflow = keys, state["overflow"]
