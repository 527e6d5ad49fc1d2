"""How C pointers look to the type checker. The compiler takes their types from the .pxd files."""

from __future__ import annotations

from typing import Any, Protocol


class Doubles(Protocol):
    """A `double *`."""

    def __getitem__(self, index: int, /) -> float: ...
    def __setitem__(self, index: int, value: float, /) -> None: ...
    def __add__(self, offset: int, /) -> Doubles: ...


class Indices(Protocol):
    """A `Py_ssize_t *`."""

    def __getitem__(self, index: int, /) -> int: ...
    def __setitem__(self, index: int, value: int, /) -> None: ...
    def __add__(self, offset: int, /) -> Indices: ...


def prefetch(address: Doubles) -> None:
    """The compiler's hint to start loading a cache line."""


def memcpy(target: Doubles, source: Doubles, size: int) -> None:
    """C's copy of `size` bytes."""


def PyList_GET_ITEM(items: list[Any], index: int) -> Any:
    """An item's address, which is read without touching the item."""


Borrowed = Any  # a `PyObject *` that holds no reference
uint64_t = int
