"""Which records a run keeps out of its fit, as `--range`, `--where` and `--skip` say."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamreg.kernels.text.record_cells import to_label, to_number

_DECIMAL = re.compile(r"-?\d*\.\d+", re.ASCII)
_BOOLEANS = {"true": "1", "false": "0"}

FAILS, HOLDS, NO_FIELD = range(3)
"""What a condition makes of a cell."""


class Range(NamedTuple):
    """Both ends are inside it."""

    column: str
    low: float
    high: float
    text: str
    """The ends as they were typed."""

    @classmethod
    def parse(cls, text: str) -> Range:
        """
        >>> Range.parse("km=0:500")[:3], Range.parse("t=:1970-01-01T00:01")[:3]
        (('km', 0.0, 500.0), ('t', -inf, 60.0))
        """
        column, _, ends = text.rpartition("=")
        # A time of day has colons of its own.
        for colon in re.finditer(":", ends if column and ends != ":" else ""):
            with suppress(ValueError):
                low = _bound(ends[: colon.start()], -math.inf)
                if low <= (high := _bound(ends[colon.end() :], math.inf)):
                    return cls(column.strip(), low, high, ends)
        raise ValueError("COLUMN=LOW:HIGH with LOW up to HIGH, such as km=0:500 or km=0:")

    def __str__(self) -> str:
        return f"{self.column}={self.text}"


class Condition(NamedTuple):
    column: str
    value: str
    equal: bool

    @classmethod
    def parse(cls, text: str) -> Condition:
        name, equals, value = text.partition("=")
        if not (equals and (column := name.removesuffix("!").strip())) or value.startswith("="):
            raise ValueError("COLUMN=VALUE or COLUMN!=VALUE")
        return cls(column, value, not name.endswith("!"))

    def __str__(self) -> str:
        return f"{self.column}{'' if self.equal else '!'}={self.value}"


class Skip(NamedTuple):
    """The offsets of a partition, or the lines of a file, from `first` to `last`."""

    part: str
    first: int
    last: int

    @classmethod
    def parse(cls, text: str) -> Skip:
        """
        >>> Skip.parse("rides/0@17"), print(Skip.parse("a.csv@5-9"))
        a.csv@5-9
        (Skip(part='rides/0', first=17, last=17), None)
        """
        match = re.fullmatch(r"(.+)@(\d{1,18})(?:[-:](\d{1,18}))?", text, re.ASCII)
        if not match or int(match[2]) > int(match[3] or match[2]):
            raise ValueError("TOPIC/PARTITION@OFFSET or FILE@LINE, or a span such as rides/0@17-40")
        return cls(match[1], int(match[2]), int(match[3] or match[2]))

    def __str__(self) -> str:
        return f"{self.part}@{self.first}" + (f"-{self.last}" if self.last > self.first else "")


@dataclass(frozen=True)
class Selection:
    """It belongs to a run, and not to its model: no saved file has it, and no request meets it."""

    ranges: tuple[Range, ...] = ()
    conditions: tuple[Condition, ...] = ()
    skips: tuple[Skip, ...] = ()
    id: str | None = None
    """The tag by which each row is learned once."""
    by_key: bool = False
    """Whether, with no `id`, the key of a change event is its id."""
    updates: bool = False
    """Whether the updates that have an id are read, as they may bring a row's target."""
    on_spark: bool = False
    """Its tasks share no memory of ids, so a record that needs one stops the run."""

    @property
    def ranged(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(each.column for each in self.ranges))

    @property
    def compared(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(each.column for each in self.conditions))

    @property
    def columns(self) -> tuple[str, ...]:
        return *self.ranged, *self.compared

    def of_columns(self, wanted: Callable[[str], bool]) -> Selection:
        return replace(
            self,
            ranges=tuple(each for each in self.ranges if wanted(each.column)),
            conditions=tuple(each for each in self.conditions if wanted(each.column)),
        )

    def verdicts(self, column: str, cells: Sequence[Any]) -> NDArray[np.int8]:
        """For each of a column's cells, whether its conditions hold."""
        known = _Verdicts([each for each in self.conditions if each.column == column])
        try:
            return np.fromiter(map(known.__getitem__, cells), np.int8, len(cells))
        except TypeError:  # an object or an array, which equals no value
            return self.verdicts(column, ["\0" if type(c) in (dict, list) else c for c in cells])


class _Verdicts(dict[Any, int]):
    """Judges each distinct cell once. It must be one of the `=` values, and none of the others."""

    def __init__(self, conditions: Sequence[Condition]) -> None:
        self[msgspec.UNSET] = NO_FIELD
        self._wanted = {_plain(each.value) for each in conditions if each.equal}
        self._unwanted = {_plain(each.value) for each in conditions if not each.equal}

    def __missing__(self, cell: Any) -> int:
        value = _plain(cell)
        holds = value not in self._unwanted and (value in self._wanted or not self._wanted)
        return self.setdefault(cell, HOLDS if holds else FAILS)


def _plain(cell: Any) -> str | None:
    """One spelling for a value, however a file or a record writes it."""
    label = to_label(cell, True)
    if label is not None and _DECIMAL.fullmatch(label):
        return to_label(float(label), True)
    return label and _BOOLEANS.get(label.lower(), label)


def _bound(text: str, if_empty: float) -> float:
    if not (text := text.strip()):
        return if_empty
    try:
        return float(text)
    except ValueError:
        return to_number(datetime.fromisoformat(text))
