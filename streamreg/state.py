"""One description of an object, its options and its state, for saving, pickling and copying."""

from __future__ import annotations

import copy
import inspect
from typing import Any, Self, TypeVar

_KINDS: dict[str, type[Stateful]] = {}
_OPTION_NAMES: dict[type, tuple[str, ...]] = {}

S = TypeVar("S", bound="Stateful")


class Stateful:
    """A subclass keeps each constructor argument in an attribute of the same name.

    Its state is a tree of dicts, lists, tuples, numbers, text, bytes, arrays, timedeltas and other
    Stateful objects. Saved files name the class, so a new name needs a migration in `persist`.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        _KINDS[kind_of(cls)] = cls

    def _get_options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in option_names(type(self))}

    def _get_state(self) -> dict[str, Any]:
        raise NotImplementedError

    def _set_state(self, state: dict[str, Any]) -> None:
        raise NotImplementedError

    def _clone(self, new_params: Any, include_attributes: bool) -> Self:
        """river's `clone`, which knows nothing of compiled state."""
        if include_attributes and not new_params:
            return copy.deepcopy(self)
        if include_attributes:
            raise ValueError("what was learned cannot be kept under other options")
        return type(self)(**{**self._get_options(), **(new_params or {})})

    def __reduce__(self) -> tuple[Any, ...]:
        return rebuild, (type(self), self._get_options(), self._get_state())


def option_names(cls: type) -> tuple[str, ...]:
    if cls not in _OPTION_NAMES:
        _OPTION_NAMES[cls] = tuple(inspect.signature(cls).parameters)
    return _OPTION_NAMES[cls]


def kind_of(cls: type) -> str:
    ours = cls.__module__.partition(".")[0] == "streamreg"
    return cls.__name__ if ours else f"{cls.__module__}.{cls.__qualname__}"


def class_of(kind: str) -> type[Stateful]:
    """Only a class that is already defined: a file never causes an import."""
    if kind not in _KINDS:
        raise ValueError(f"it holds a {kind}, which is not defined here")
    return _KINDS[kind]


def rebuild(cls: type[S], options: dict[str, Any], state: dict[str, Any]) -> S:
    instance = cls(**options)
    instance._set_state(state)
    return instance
