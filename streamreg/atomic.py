"""Makes every public call of a model, step or metric atomic, for threads and for Ctrl-C."""

from __future__ import annotations

import copy
from collections.abc import Callable
from functools import wraps
from types import FunctionType
from typing import Any, Self, TypeVar

from streamreg.kernels.base.lock import Lock, locking
from streamreg.state import Stateful

F = TypeVar("F", bound=Callable[..., Any])

# The methods that change their object. Signal handlers wait until one has returned.
CHANGES = frozenset(
    {
        "forecast_learn_many",
        "learn_many",
        "merge",
        "predict_advance_many",
        "predict_learn_many",
        "reconfigure",
        "record",
        "transform_many",
        "update_many",
    }
)
# Holding signals costs more than a row, so these call the lock's `begin_change` only if they must.
ROW_CHANGES = frozenset({"learn_one", "update"})


class Atomic(Stateful):
    """Puts each public method and property of streamreg's subclasses under the object's lock.

    Compiled row methods take it themselves. An object that is made of others sets
    `self._call_lock = Lock(*parts)`. A user's own methods are left as they are, since they may run
    for ever: each call that they make to ours is atomic.
    """

    _call_lock: Lock

    def __new__(cls, *args: Any, **options: Any) -> Self:
        # Not left to `__init__`, which a subclass need not call.
        self = super().__new__(cls)
        self._call_lock = Lock()
        return self

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.__module__.partition(".")[0] != "streamreg":
            if not vars(cls).keys().isdisjoint({"__reduce__", "__reduce_ex__"}):
                # So that `copy` goes by the subclass's own description.
                cls.__deepcopy__ = vars(cls).get("__deepcopy__")  # type: ignore[assignment, method-assign]
            return
        for name, member in list(vars(cls).items()):
            if name.startswith("_") and name not in ("__repr__", "__str__"):
                continue
            if isinstance(member, FunctionType):
                setattr(cls, name, _atomic(name, member))
            elif isinstance(member, property) and member.fget is not None:
                setattr(cls, name, member.getter(_atomic(name, member.fget)))

    def __reduce__(self) -> tuple[Any, ...]:
        # pickle reads a pipeline's parts after this has returned, and then runs out the iterator.
        held = self._call_lock.held_until_exhausted
        return self._call_lock.run(lambda: (*Stateful.__reduce__(self), None, held()))

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        def duplicate() -> Any:
            build, parts = Stateful.__reduce__(self)
            return build(*copy.deepcopy(parts, memo))

        return self._call_lock.run(duplicate)  # type: ignore[no-any-return]


def reading(method: F) -> F:
    """Puts a method that changes nothing under the lock, where `Atomic` does not."""
    return wraps(method)(locking(method, False, False))  # type: ignore[return-value]


def _atomic(name: str, method: Callable[..., Any]) -> Callable[..., Any]:
    locked = locking(method, name in CHANGES | ROW_CHANGES, name in CHANGES)
    if name != "merge":
        return wraps(method)(locked)

    @wraps(method)
    def merge(self: Atomic, other: object) -> Any:
        return Lock(self, other).run(locked, self, other)

    return merge
