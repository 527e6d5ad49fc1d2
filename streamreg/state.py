"""One description of an object, its options and its state, for saving, pickling and copying."""

from __future__ import annotations

import copy
import importlib
import inspect
from numbers import Integral
from typing import Any, ClassVar, Self, TypeVar

_KINDS: dict[str, type[Stateful]] = {}
_OPTION_NAMES: dict[type, tuple[str, ...]] = {}
# These define kinds, and `import streamreg` leaves them until they are needed.
_LATER_MODULES = (
    "features",
    "join",
    "metrics",
    "models.fixed_effects",
    "models.forecast.fleet",
    "models.river_model",
    "training.guards",
)

S = TypeVar("S", bound="Stateful")


class Incompatible(ValueError):
    """A sound description of an object that this release cannot build."""


class Stateful:
    """A subclass keeps each constructor argument in an attribute of the same name.

    Its state is a tree of dicts, lists, tuples, numbers, text, bytes, arrays, timedeltas and other
    Stateful objects. Saved files call the class by its `kind`, which never changes. A change to
    its options or state takes a new `version`, and a step from the old one in `upgrades`.
    """

    _kind: ClassVar[str | None] = None
    _version: ClassVar[int] = 1

    def __init_subclass__(
        cls, kind: str | None = None, version: int | None = None, **options: Any
    ) -> None:
        super().__init_subclass__(**options)
        if cls.__module__.partition(".")[0] != "streamreg":
            kind = kind or f"{cls.__module__}.{cls.__qualname__}"
        cls._kind, cls._version = kind, version or cls._version
        if kind:
            _KINDS[kind] = cls

    def _get_options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in option_names(type(self))}

    def _get_state(self) -> dict[str, Any]:
        raise NotImplementedError

    def _set_state(self, state: dict[str, Any]) -> None:
        raise NotImplementedError

    def _saved_form(self) -> Stateful:
        """What a saved file holds in its place."""
        return self

    def _clone(self, new_params: Any, include_attributes: bool) -> Self:
        """river's `clone`, which knows nothing of compiled state."""
        if include_attributes and not new_params:
            return copy.deepcopy(self)
        if include_attributes:
            raise ValueError("what was learned cannot be kept under other options")
        return type(self)(**{**self._get_options(), **(new_params or {})})

    def __reduce__(self) -> tuple[Any, ...]:
        return rebuild, (type(self), self._get_options(), self._get_state(), self._version)


class Count:
    """For `typed`, a whole number from 0 that no counting will take past 64 bits."""


def typed(value: Any, kind: Any) -> Any:
    """A part of a saved state, if it is of this class, or a `[kind]` list or `{key: kind}` dict."""
    if isinstance(kind, list):
        for item in typed(value, list | tuple):
            typed(item, *kind)
    elif isinstance(kind, dict):
        typed(list(typed(value, dict)), list(kind))
        typed(list(value.values()), list(kind.values()))
    elif kind is Count:
        if not 0 <= typed(value, Integral) < 1 << 60:
            raise ValueError(f"a saved count is {value}")
    elif not isinstance(value, kind):
        raise TypeError(f"a saved {type(value).__name__} is out of place")
    return value


def option_names(cls: type) -> tuple[str, ...]:
    if cls not in _OPTION_NAMES:
        # Not the signature of the class, which may be that of a `__new__`.
        init = cls.__init__  # type: ignore[misc]
        names = () if init is object.__init__ else inspect.signature(init).parameters
        _OPTION_NAMES[cls] = tuple(names)[1:]
    return _OPTION_NAMES[cls]


def kinds() -> dict[str, type[Stateful]]:
    for module in _LATER_MODULES:
        importlib.import_module(f"streamreg.{module}")
    return dict(_KINDS)


def is_kind(value: object, kind: str) -> bool:
    """`isinstance`, without importing the class: until it is defined, nothing can be one."""
    return isinstance(value, _KINDS.get(kind, ()))


def class_of(kind: str) -> type[Stateful]:
    """One of streamreg's classes, or one that is already defined: a file chooses no import."""
    if kind not in _KINDS and kind not in kinds():
        raise Incompatible(f"it holds a {kind}, which is not defined here")
    return _KINDS[kind]


def rebuild(cls: type[S], options: dict[str, Any], state: dict[str, Any], version: int = 1) -> S:
    """Pickles name this function. Those of the first release give no version."""
    if not 1 <= version <= cls._version:
        raise Incompatible(
            f"its {cls.__name__} has version {version}, and the latest one here is {cls._version}"
        )
    if version < cls._version:
        from streamreg.upgrades import upgrade

        # A user's subclass holds the state of the class that it extends.
        lineage = {vars(parent).get("_kind") for parent in cls.__mro__}
        options, state = copy.copy(options), copy.copy(state)
        upgrade(lineage, range(version, cls._version), options, state)
    try:
        instance = cls(**options)
    except (TypeError, ValueError) as error:
        raise Incompatible(f"its {cls.__name__} has an unknown option: {error}") from error
    instance._set_state(state)
    return instance
