"""Many states of one kind as a few long arrays, which are far quicker to save than each alone."""

from __future__ import annotations

from typing import Any

import numpy as np


def stacked(states: list[Any]) -> list[Any]:
    """A tree like that of each state, with all their values at each leaf."""
    first, kinds = states[0], set(map(type, states))
    if kinds == {dict} and first and all(state.keys() == first.keys() for state in states):
        return ["dict", {name: stacked([state[name] for state in states]) for name in first}]
    if kinds == {list} and first and all(len(state) == len(first) for state in states):
        return ["list", [stacked(list(column)) for column in zip(*states, strict=True)]]
    if kinds == {np.ndarray} and len({(state.ndim, state.dtype) for state in states}) == 1:
        shapes = np.array([state.shape for state in states], dtype=np.int64)
        return ["arrays", [shapes, np.concatenate([state.ravel() for state in states])]]
    if kinds in ({float}, {int}, {bool}) and (numbers := np.array(states)).dtype != object:
        return ["numbers", numbers]
    return ["each", states]


def unstacked(stack: list[Any]) -> list[Any]:
    kind, content = stack
    if kind == "dict":
        rows = zip(*map(unstacked, content.values()), strict=True)
        return [dict(zip(content, row, strict=True)) for row in rows]
    if kind == "list":
        return [list(row) for row in zip(*map(unstacked, content), strict=True)]
    if kind == "arrays":
        shapes, values = content
        parts = np.split(values, np.cumsum(shapes.prod(axis=1))[:-1])
        return [part.reshape(shape) for part, shape in zip(parts, shapes.tolist(), strict=True)]
    return list(content.tolist() if kind == "numbers" else content)


def bytes_of(state: Any) -> int:
    if isinstance(state, (dict, list)):
        return sum(map(bytes_of, state.values() if isinstance(state, dict) else state))
    return state.nbytes if isinstance(state, np.ndarray) else 8
