"""The names of a model's features or targets, and the reading of one row by those names."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import cython
import numpy as np

from streamreg.errors import no_such_column
from streamreg.kernels.base.limits import MAX_VALUE
from streamreg.kernels.base.values import bad_number

if not cython.compiled:
    from math import fabs

    from cython.cimports.cpython import (
        PyBool_Check,
        PyDict_GET_SIZE,
        PyDict_Next,
        PyFloat_AS_DOUBLE,
        PyFloat_Check,
        PyList_GET_ITEM,
        PyLong_CheckExact,
        PyUnicode_1BYTE_DATA,
        PyUnicode_CheckExact,
        PyUnicode_Compare,
        PyUnicode_GET_LENGTH,
        PyUnicode_IS_COMPACT_ASCII,
    )
    from cython.cimports.libc.string import memcmp

    from streamreg.kernels.base.pointers import Borrowed, prefetch
    from streamreg.kernels.base.row import Row
    from streamreg.kernels.base.values import as_number

if TYPE_CHECKING:
    from collections.abc import Hashable, Iterable, Sequence

    from numpy.typing import NDArray

    from streamreg.table import Floats

LARGEST = MAX_VALUE
ARRAY, DOUBLE = np.ndarray, np.dtype(float)
# A shorter array is quicker to read as a list than as a buffer.
SHORT_ARRAY = 24


def in_entry_order(names: Iterable[Any]) -> list[Any]:
    """Names first seen together are sorted, so that the order of a dict's keys cannot matter."""
    names = list(names)
    try:
        return sorted(names)
    except TypeError:
        return sorted(names, key=lambda name: (type(name).__name__, repr(name)))


class Columns:
    """Gives each name a slot.

    Once `fixed`, a row must have exactly these names. `positional` means that rows are bare
    sequences, whose names are 0, 1, 2 and so on. `binary` is 1 in the slot of each feature that has
    only ever been 0 or 1.
    """

    def __init__(self, role: str, names: Iterable[Hashable] | None = None) -> None:
        self.role = role
        self.names: list[Any] = []
        self.slots: dict[Any, int] = {}
        self.set_binary(b"")
        self.fixed = names is not None
        self.positional = self.takes_scalar = False
        # The keys of the last dict, with their slots: the next one usually has the same order.
        self.last_names: list[Any] = []
        self.last = Row()
        self.items = Row()  # Its slots are room for the addresses of a dict's keys and values.
        if isinstance(names, str):
            raise ValueError(f"{role}_names is the text {names!r}; expected a list of names")
        self.extend([] if names is None else list(names))
        if len(self.slots) < len(self.names):
            raise ValueError(f"{role}_names repeats a name: {self.names}")

    def extend(self, names: list[Any]) -> None:
        for name in names:
            self.slots[name] = len(self.names)
            self.names.append(name)
            self.binary.append(1)
            self.binary_count += 1

    def adopt(self, names: list[Any], named: bool) -> None:
        """Keep the new names of a row or block that has been learned."""
        self.extend(names)
        if names and not named:
            self.fixed = self.positional = True

    def set_binary(self, flags: bytes) -> None:
        if len(flags) != len(self.names):
            raise ValueError("the names do not match the state")
        self.binary = bytearray(flags)
        self.binary_count = len(flags) - flags.count(0)

    def is_needed(self, name: Hashable) -> bool:
        """Whether this is a feature that a frame may not leave out."""
        return name in self.slots and not self.binary[self.slots[name]]

    def note_row(self, row: Row) -> None:
        """Keep `binary` true of a row that has been learned."""
        for k in range(row.size if self.binary_count else 0):
            if row.values[k] != 0 and row.values[k] != 1:
                self.note_other_value(row.slots[k])

    def note_block(self, values: Floats, slots: NDArray[np.intp]) -> None:
        if not self.binary_count:
            return
        watched = np.empty(slots.shape[0], dtype=np.intp)
        count = 0
        for k in range(slots.shape[0]):
            watched[count] = k
            count += self.binary[slots[k]] != 0
        for i in range(values.shape[0]):
            for place in range(count - 1, -1, -1):
                k = watched[place]
                if values[i, k] * (values[i, k] - 1) != 0:
                    self.note_other_value(slots[k])
                    count -= 1
                    watched[place] = watched[count]
            if not count:
                return

    def note_other_value(self, slot: int) -> None:
        self.binary_count -= self.binary[slot] != 0
        self.binary[slot] = 0

    def slots_of(self, names: Sequence[Hashable]) -> NDArray[np.intp]:
        if list(names) == self.names:
            return np.arange(len(names))
        return np.array([self.slots[name] for name in names], dtype=np.intp)

    def read(self, x: Any, row: Row) -> list[tuple[Any, float]] | None:
        """Put the known columns of `x` in `row`, and return the unknown ones with their values."""
        if type(x) is not dict:
            return self.read_other(x, row)
        return None if self.read_familiar(x, row) else self.read_dict(x, row)

    def read_other(self, x: Any, row: Row) -> list[tuple[Any, float]] | None:
        if type(x) is list:
            return self.read_sequence(x, row)
        if type(x) is ARRAY and x.ndim == 1 and (x.dtype is DOUBLE or x.dtype.kind not in "mM"):
            as_buffer = self.fixed and len(x) > SHORT_ARRAY and x.dtype.kind in "fiu"
            if as_buffer and self.read_array(x.astype(float, copy=False), row):
                return None
            return self.read_sequence(x.tolist(), row)
        if type(x) is tuple:
            return self.read_sequence(list(x), row)
        if self.takes_scalar and (isinstance(x, float) or type(x) is int):
            return self.read_sequence([x], row)
        return self.read(self.plain(x), row)

    def plain(self, x: Any) -> dict[Any, Any] | list[Any]:
        if is_named(x):
            named = dict(x.items())
            if len(named) < len(x):
                raise ValueError(f"the row repeats a name among its {self.role}s")
            return named
        dimensions = 0 if isinstance(x, (str, bytes)) else np.ndim(x)
        if dimensions == 1:
            return list(x)
        if dimensions == 0 and self.takes_scalar:
            return [x]
        raise ValueError(
            f"the {self.role}s are a {dimensions}-dimensional {type(x).__name__}; expected a dict, "
            f"a sequence or a 1-D array (the _many methods take blocks)"
        )

    def read_dict(self, x: dict[Any, Any], row: Row) -> list[tuple[Any, float]] | None:
        if len(x) > row.capacity:
            row.reserve(2 * len(x))
        unknown: list[tuple[Any, float]] | None = None
        self.last_names.clear()
        self.last.reserve(row.capacity)
        self.items.reserve(2 * row.capacity)
        known = 0
        in_order = True
        size = len(x)
        for name, value in x.items():
            # A value's __float__ or a name's __eq__ may change the dict, even at the same size.
            if known + (0 if unknown is None else len(unknown)) == size:
                self.check_unchanged(size + 1, size)
            number = value if type(value) is float else as_number(value)
            if not fabs(number) <= LARGEST:
                raise bad_number(value, self.role, name)
            found = self.slots.get(name)
            if found is not None:
                slot = found
                row.values[known] = number
                row.slots[known] = self.last.slots[known] = slot
                self.last_names.append(name)
                in_order &= slot == known
                known += 1
            elif unknown is None:
                unknown = [(name, number)]
            else:
                unknown.append((name, number))
            self.last.in_order = in_order
            self.check_unchanged(len(x), size)
        row.size = known
        row.in_order = in_order
        if self.fixed and (unknown is not None or known != len(self.names)):
            self.check_names(x)
        return unknown

    def read_familiar(self, x: dict[Any, Any], row: Row) -> bool:
        """Read a dict of sound numbers that has the last one's keys in its order, or say no.

        This is most of the cost of a row, so it borrows its references and hashes nothing.
        """
        size, names, slots = PyDict_GET_SIZE(x), self.last_names, self.last.slots
        if size != len(names) or size > row.capacity or (self.fixed and size != len(self.names)):
            return False
        # Keys and values are first only asked for, so that they wait for memory together.
        items = cython.cast(cython.pointer[Borrowed], self.items.slots)
        cursor = 0
        for k in range(size):
            PyDict_Next(x, cython.address(cursor), items + 2 * k, items + 2 * k + 1)
            prefetch(items[2 * k])
            prefetch(items[2 * k + 1])
        values, row_slots, plain = row.values, row.slots, True
        for k in range(size):
            name, value, last = items[2 * k], items[2 * k + 1], PyList_GET_ITEM(names, k)
            if name != last and not same_text(name, last):
                return False
            if PyFloat_Check(value):
                number = PyFloat_AS_DOUBLE(value)
            elif PyLong_CheckExact(value) or PyBool_Check(value):
                number = as_number(cython.cast(object, value))
            else:
                number, plain = 0.0, False
            if not fabs(number) <= LARGEST:
                return False
            values[k], row_slots[k] = number, slots[k]
        row.size = size
        row.in_order = self.last.in_order
        return plain or self.read_held(x, row)

    def read_held(self, x: dict[Any, Any], row: Row) -> bool:
        """Fill `row.values` with the values held, as a `__float__` may take some out of `x`."""
        held = list(x.values())
        self.check_unchanged(len(held), row.size)
        for k in range(len(held)):
            row.values[k] = as_number(held[k])
            self.check_unchanged(len(x), len(held))
            if not fabs(row.values[k]) <= LARGEST:
                return False
        return True

    def read_array(self, x: Floats, row: Row) -> bool:
        """Read a sound array of the right length, or say no."""
        size = x.shape[0]
        row.reserve(size)
        sound: bool = size == len(self.names)
        for k in range(size):
            row.values[k] = x[k]
            row.slots[k] = k
            sound &= fabs(x[k]) <= LARGEST
        row.size, row.in_order = size if sound else 0, True
        return sound

    def read_sequence(self, x: list[Any], row: Row) -> list[tuple[Any, float]] | None:
        size = len(x)
        self.check_positional(size)
        row.reserve(size)
        for k in range(size):
            value = x[k]
            if type(value) is float:
                number = value
            else:
                number = as_number(value)
                self.check_unchanged(len(x), size)
            if not fabs(number) <= LARGEST:
                raise bad_number(value, self.role, self.names[k] if self.names else k)
            row.values[k] = number
            row.slots[k] = k
        row.in_order = True
        row.size = len(self.names)
        if size == row.size:
            return None
        return [(k, row.values[k]) for k in range(size)]

    def check_unchanged(self, size: int, before: int) -> int:
        """Refuse a row that was changed by a value's `__float__`, or by another thread."""
        if size != before:
            raise ValueError(
                f"the row had {before} {self.role}s, and then {size} while it was being read; "
                f"pass a copy if something else changes it"
            )
        return 0

    def check_positional(self, size: int) -> None:
        """Refuse a bare sequence of this length, unless it can only mean one thing."""
        if not self.fixed and len(self.names) > (1 if self.takes_scalar else 0):
            raise ValueError(
                f"this model learned its {self.role}s by name, so a bare array has no certain "
                f"order; pass a dict or a frame, or make the model with {self.role}_names="
            )
        if size != len(self.names) and (self.fixed or self.names):
            raise ValueError(f"the row has {size} {self.role}s; expected {len(self.names)}")

    def check_names(self, given: Iterable[Hashable]) -> None:
        """Refuse any set of names but this one."""
        given = dict.fromkeys(given)
        if self.positional and given.keys() != self.slots.keys():
            raise ValueError(
                f"this model learned from bare arrays of {len(self.names)} {self.role}s, so it has "
                f"no names to match; pass an array, or make the model with {self.role}_names="
            )
        for name in given:
            if name not in self.slots:
                raise no_such_column(f"this model's list of {self.role}s", name, self.names)
        for name in self.names:
            if name not in given:
                raise ValueError(f"{self.role} {name!r} is missing; every row must have it")

    def get_state(self) -> dict[str, Any]:
        return {"names": list(self.names), "fixed": self.fixed, "positional": self.positional}

    def set_state(self, state: dict[str, Any]) -> None:
        self.names, self.slots, self.last_names = [], {}, []
        self.set_binary(b"")
        self.extend(state["names"])
        self.fixed, self.positional = state["fixed"], state["positional"]


def same_text(a: Any, b: Any) -> bool:
    """Whether both are equal strings, as the keys of dicts that are parsed one by one are."""
    if not (PyUnicode_CheckExact(a) and PyUnicode_CheckExact(b)):
        return False
    length = PyUnicode_GET_LENGTH(a)
    if length != PyUnicode_GET_LENGTH(b):
        return False
    if not (PyUnicode_IS_COMPACT_ASCII(a) and PyUnicode_IS_COMPACT_ASCII(b)):
        return not PyUnicode_Compare(a, b)
    ours, theirs = PyUnicode_1BYTE_DATA(a), PyUnicode_1BYTE_DATA(b)
    # A comparison of a fixed size is one instruction. It may take in the zero that ends the text.
    if 0 < length <= 2:
        return not memcmp(ours, theirs, 2)
    if 2 < length <= 7:
        return not (memcmp(ours, theirs, 4) or memcmp(ours + length - 3, theirs + length - 3, 4))
    return not memcmp(ours, theirs, length)


def is_named(x: Any) -> bool:
    """Whether a row carries names, as a mapping or a pandas series does."""
    return isinstance(x, Mapping) or hasattr(x, "items")
