"""An exact model with fewer features or another half-life, which keeps what it has learned.

The state of some columns is a part of the state of all, so dropping a feature gives the batch fit
of the others. Under a new half-life every row keeps the weight that it has, and fades from there.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamreg.kernels.base.clock import Clock
from streamreg.kernels.exact.factor import Factor
from streamreg.kernels.exact.rls import Exact
from streamreg.kernels.exact.segments import mark_of
from streamreg.kernels.exact.window import Window
from streamreg.models.exact.least_squares import LeastSquares, Span
from streamreg.models.exact.marks import AT, state_of
from streamreg.models.per_key import PerKey

# A window's row has its key, its tick and its weight, and then its values.
_TICK = 1


def reshaped(
    model: LeastSquares | PerKey,
    features: Sequence[Any],
    marker: str | None,
    half_life: Span,
    present: float | None,
) -> Any:
    """A copy of `model` with only these `features`, and then the `marker`.

    That is a feature which is 1 in all the rows so far. `present` is the time from which they fade,
    if they have no times and the half-life is a duration.
    """
    pooled = model.pooled if isinstance(model, PerKey) else model
    slots = [pooled._features.slots[name] for name in features]
    change = _Change(slots, marker is not None, present)
    result = pooled.clone({"half_life": half_life, "feature_names": None})
    state = pooled._get_state()
    state["features"] |= {"names": [*features, *[marker] * change.marks], "fixed": False}
    state["binary"] = bytes([*(state["binary"][slot] for slot in slots), *[1] * change.marks])
    state["learner"] = change.state_of(pooled._learner, result._learner.clock)
    result._set_state(state)
    result._learner.restart_fit(result._learner.solver)
    return _with_keys(model, result, change) if isinstance(model, PerKey) else result


def _with_keys(model: PerKey, pooled: LeastSquares, change: _Change) -> PerKey:
    options: dict[str, Any] = model._get_options() | {"model": pooled}
    keys, result = model._get_state()["keys"], PerKey(**options)
    result.pooled._set_state(pooled._get_state())
    result._follow_width()
    old, new = model._router.store, result._router.store
    new.set_count(len(keys["keys"]))
    for slot in range(len(keys["keys"])):
        learner = new.take(slot)
        learner.set_state(change.state_of(old.take(slot), learner.clock))
        learner.restart_fit(learner.solver)
        new.put(slot)
    result._set_state({"pooled": pooled._get_state(), "keys": keys | {"learners": new.get_state()}})
    return result


@dataclass(frozen=True)
class _Change:
    slots: list[int]
    marks: bool
    present: float | None

    def state_of(self, learner: Exact, like: Clock) -> dict[str, Any]:
        """What `learner` would save if it had been changed, to a clock with the spans of `like`."""
        state, clock, marker = learner.get_state(), self._clock(learner, like), len(self.slots)
        columns = [*self.slots, *[-1] * self.marks, *range(learner.features, learner.state.size)]
        # Ages in half-lives stay as they are, and with them the weights.
        stretch = clock.half_life / (learner.clock.half_life or np.inf)

        def ticks(before: Any) -> Any:
            return clock.tick() - stretch * (learner.state.tick - before)

        def changed(factor: Factor) -> Factor:
            result = factor.select(columns)
            result.tick = ticks(factor.tick)
            if self.marks and result.weight > 0:
                result.arrays()[0][marker] = 1.0
            return result

        total = changed(learner.state)
        if clock.half_life and not learner.clock.half_life:
            _start_fading(total)
        if "segments" in state:
            marks = state["segments"]["marks"]
            marks[:] = [mark_of(changed(state_of(mark, learner)), mark[AT]) for mark in marks]
        if state["window"] is not None:
            rows = Window(learner.state, learner.clock)
            rows.set_state(state["window"])
            state["window"] = rows.rearranged(total, columns).get_state()
            for part in map(state["window"]["ring"].get, ("rows", "late")):
                part[:, _TICK] = ticks(part[:, _TICK])
                part[:, marker - total.size :][:, : self.marks] = 1.0
        state |= {"features": marker + self.marks, "clock": clock.get_state(), "ridge": None}
        return state | {"state": total.get_state()}

    def _clock(self, learner: Exact, like: Clock) -> Clock:
        state, clock = learner.clock.get_state(), like.restarted()
        first = 1 + learner.targets
        for entry in state["waiting"]:
            values = [*entry[1][first:], *[0.0] * learner.features]
            entry[1] = [*entry[1][:first], *(values[j] for j in self.slots), *[1.0] * self.marks]
        if clock.needs_time != learner.clock.needs_time:
            state = clock.get_state() | {"rows": state["rows"], "leap": [True, 0, 0.0]}
            if clock.needs_time:
                state["times"] = [self.present, self.present, 0.0]
        clock.set_state(state)
        return clock


def _start_fading(factor: Factor) -> None:
    """No row has faded yet, so the moments under squared decay factors are the plain ones."""
    _, _, _, pivots, upper = factor.arrays()
    factor.start_fading()
    assert factor.squared is not None
    root, size = np.sqrt(pivots)[:, None] * upper, factor.size
    factor.squared.write(factor.weight, np.zeros(size), np.zeros((size, size)), root)
