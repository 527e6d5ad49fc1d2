"""Where each column may sit in a record, and struct types that decode those places alone."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import msgspec

from streamreg.errors import UsageError
from streamreg.kernels.base.limits import MAX_NESTING
from streamreg.sources.formats.connect import Converter, Path, wrapper_converters
from streamreg.sources.formats.json_schema import JsonSchema
from streamreg.sources.source import KEY, METADATA, TIMESTAMP

_METADATA_PATHS = ((KEY,), (TIMESTAMP,))

# For each envelope, in the kernel's order: where the row is, and then where else to look.
ROOTS: tuple[tuple[Path, ...], ...] = (
    ((),),
    (("payload",), ()),
    (("after",), ()),
    (("payload", "after"), ("payload",), ()),
)
_CHANGE_MARKS = (
    ("op",),
    ("after",),
    ("before",),
    ("source", "connector"),
    ("__op",),
    ("__deleted",),
)

_ENVELOPE_KEYS = ("schema", "payload", *(mark[0] for mark in _CHANGE_MARKS))

# A struct finds each key by a linear search, so a wide one is slow if keys come in another order.
_MAX_STRUCT_KEYS = 128

# A struct cannot match a key that holds one of these.
_ESCAPED = re.compile(r'["\\\x00-\x1f\ud800-\udfff]')


class Layout:
    """The objects ("branches") that lead to some columns, and each column's candidate places.

    A place is a branch and the index of a key in it. In envelope e, column c is at the first of
    `places[starts[e][c] : starts[e][c + 1]]` that the record has. The kernel's own columns
    come before the caller's. The branches inside branch b follow it, up to `ends[b]`. The one after
    the last holds the record's key and timestamp.
    """

    row_paths = tuple(roots[0] for roots in ROOTS)

    def __init__(self, columns: Sequence[Sequence[str]], csv_columns: Sequence[str] = ()) -> None:
        """Each column is given as the names that it goes by."""
        self._branches: dict[Path, dict[str, int]] = {
            (): {name: i for i, name in enumerate(csv_columns)}
        }
        self._flat = bool(csv_columns)
        self._paths: list[Path] = []
        # An object that is itself a column keeps all of its members.
        self._whole: set[Path] = set()
        self.starts: list[list[int]] = []
        for roots in ROOTS:
            body = ("payload",) if roots[0][:1] == ("payload",) else ()
            marks = [("schema",), ("payload",), *(body + mark for mark in _CHANGE_MARKS)]
            candidates = [[] if self._flat else [mark] for mark in marks]
            candidates += [list(self._candidates(names, roots)) for names in columns]
            self._whole.update(*candidates[len(marks) :])
            self.starts.append([len(self._paths)])
            for paths in candidates:
                self._paths += paths
                self.starts[-1].append(len(self._paths))

        # msgspec looks for a key from the last one that it found, so the rare ones go last.
        for path in sorted(self._paths, key=lambda path: path[0] in _ENVELOPE_KEYS):
            for depth in range(len(path) if path not in _METADATA_PATHS else 0):
                keys = self._branches.setdefault(path[:depth], {})
                keys.setdefault(path[depth], len(keys))
        self._branches = dict(sorted(self._branches.items()))
        self._numbers = {branch: i for i, branch in enumerate(self._branches)}
        self.places = [self._place(path) for path in self._paths] or [(0, 0)]
        self.parents = [(0, 0), *map(self._slot, list(self._branches)[1:])]
        self.ends = [0] * len(self._branches)
        for branch, number in self._numbers.items():
            for depth in range(len(branch) + 1):
                self.ends[self._numbers[branch[:depth]]] = number + 1
        self.keys = [tuple(keys) for keys in self._branches.values()]
        reads_schema = any(name.split(".")[0] == "schema" for names in columns for name in names)
        self.types = self._structs(msgspec.Raw if not reads_schema else Any)
        self.converters = lru_cache(maxsize=64)(self._converters)

    def _candidates(self, names: Sequence[str], roots: Sequence[Path]) -> Iterator[Path]:
        for root in roots:
            for name in names:
                if name in METADATA or (self._flat and name in self._branches[()]):
                    yield (name,)
                elif name.count(".") >= MAX_NESTING:
                    raise UsageError(
                        f"The field {name!r} cannot be read: a name must have under"
                        f" {MAX_NESTING} dots. Rename the field"
                    )
                elif not self._flat:
                    yield from (root + path for path in _readings(name))

    def _place(self, path: Path) -> tuple[int, int]:
        if path in _METADATA_PATHS:
            return len(self._branches), METADATA.index(path[0])
        return self._slot(path)

    def _slot(self, path: Path) -> tuple[int, int]:
        return self._numbers[path[:-1]], self._branches[path[:-1]][path[-1]]

    def _structs(self, schema_type: Any) -> list[Any]:
        """A type for each branch. Any JSON value fits any field, so only bad syntax fails."""
        if self._flat:
            return [tuple]
        types: dict[Path, Any] = {}
        for branch, keys in reversed(self._branches.items()):
            is_whole = any(branch[:depth] in self._whole for depth in range(len(branch) + 1))
            if is_whole or len(keys) > _MAX_STRUCT_KEYS or any(map(_ESCAPED.search, keys)):
                types[branch] = dict
                continue
            fields = []
            for key, index in keys.items():
                kind = types.get((*branch, key))
                kind = kind | list | str | int | float | bool | None if kind else Any
                if (*branch, key) == ("schema",):
                    kind = schema_type
                fields.append((f"f{index}", kind, msgspec.field(name=key, default=msgspec.UNSET)))
            types[branch] = msgspec.defstruct("Record", fields, gc=False)
        return [types[branch] for branch in self._branches]

    def _converters(self, schema: bytes | JsonSchema) -> list[Converter | None] | None:
        """What a wrapper's schema or the registry's does to each place's value, if anything."""
        at = wrapper_converters(schema).get if isinstance(schema, bytes) else schema.converter_at
        converters = list(map(at, self._paths))
        return converters if any(converters) else None


def _readings(name: str) -> list[Path]:
    """The paths that a dotted name may mean, the literal key first."""
    words = name.split(".")
    if len(words) <= 4:
        return [(name,)] + [
            (".".join(words[:cut]), *rest)
            for cut in range(1, len(words))
            for rest in _readings(".".join(words[cut:]))
        ]
    # Every way to group the words of a long name would be too many.
    return [(*words[:cut], ".".join(words[cut:])) for cut in range(len(words))]
