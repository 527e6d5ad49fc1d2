"""The loop that turns encoded records into rows of numbers and label codes.

A record is decoded, read and freed before the next, so its floats never leave the cache.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
from cython.cimports.streamreg.kernels.text.byte_slices import item
from cython.cimports.streamreg.kernels.text.record_cells import emptied, to_label, to_number
from numpy.typing import NDArray

from streamreg.kernels.base import limits
from streamreg.kernels.text.byte_slices import as_slices
from streamreg.kernels.text.plain_json import PlainJson

if TYPE_CHECKING:
    from streamreg.kernels.text.protocols import Layout, Parser

# These are C variables in the compiled module: a global lookup would show in the time of a row.
MAX_RECORD_BYTES = limits.MAX_RECORD_BYTES
MAX_NESTING = limits.MAX_NESTING
MAX_LABEL_LENGTH = limits.MAX_LABEL_LENGTH
# Confluent's frames: a zero byte and a schema's id, or a one and its GUID.
ID_FRAME_BYTES = 5
GUID_FRAME_BYTES = 17
# After records that were not plain, up to so many go straight to the general reader.
LONGEST_REST = 256

# An envelope is a sum of these two; a plain record's is 0.
WRAPPED = 1
CHANGE = 2

# What a change event does to its row. A snapshot's reads count as inserts.
INSERT = 1
UPDATE = 2

# The columns that show a record's envelope come first in every layout.
SCHEMA = 0
PAYLOAD = 1
OPERATION = 2
AFTER = 3
BEFORE = 4
CONNECTOR = 5
FLAT_OPERATION = 6
FLAT_DELETED = 7
FIRST_COLUMN = 8

ABSENT = msgspec.UNSET
_decode = msgspec.json.Decoder().decode
_astuple = msgspec.structs.astuple
_Raw = msgspec.Raw
_Struct = msgspec.Struct

_OPENING = re.compile(rb'(?:\x00.{4}|\x01.{16})?(\{\s*"schema"\s*:\s*)(?=\{)', re.DOTALL)
_OPERATIONS = {
    "c": "insert",
    "r": "snapshot read",
    "u": "update",
    "d": "delete",
    "t": "truncate",
    "m": "message",
}


class Ignored(Exception):
    """A sound record that is not a row. Its argument is the reason."""


class RejectedRecord(Exception):
    """A record that cannot be decoded. Its arguments are the reason and the detail."""


class RejectedCell(Exception):
    """A field that cannot be used. Its arguments are the fault, the column and the cell."""


def nests_too_deeply(value: bytes) -> bool:
    """Whether JSON text opens more than MAX_NESTING objects and arrays at once."""
    size = len(value)
    if size <= MAX_NESTING:
        return False
    text = value
    # Counting brackets is vectorised, and few records have enough to need the exact scan.
    depth = 0
    for i in range(size):
        depth += (text[i] | 32) == ord("{")
    if depth <= MAX_NESTING:
        return False
    depth = 0
    quoted = escaped = False
    for i in range(size):
        if escaped:
            escaped = False
        elif text[i] == ord('"'):
            quoted = not quoted
        elif quoted:
            escaped = text[i] == ord("\\")
        else:
            depth += ((text[i] | 32) == ord("{")) - ((text[i] | 32) == ord("}"))
            if depth > MAX_NESTING:
                return True
    return False


def frame_size(value: bytes) -> int:
    """The length of the frame that starts a value, or 0."""
    if len(value) == 0 or value[0] > 1:
        return 0
    size = GUID_FRAME_BYTES if value[0] else ID_FRAME_BYTES
    return size if len(value) >= size else 0


class RecordReader:
    """Reads the columns of a `Layout` from records, one open record at a time."""

    def __init__(self, layout: Layout, parser: Parser, updates: bool) -> None:
        self.layout = layout
        self.parser = parser
        self.decode: Callable[[bytes], Any] = msgspec.json.Decoder(layout.types[0]).decode
        self.expects_json = parser.expects_json
        self.topic: str | None = None
        self.json_frames = parser.json_frames
        self.last_json_schema: Any = None
        self.frame_converters: list[Any] | None = None
        self.ignored = set(_OPERATIONS) - ({"c", "r", "u"} if updates else {"c", "r"})
        self.types = layout.types
        self.keys = layout.keys
        self.parents = np.array(layout.parents, dtype=np.intp)
        self.ends = np.array(layout.ends, dtype=np.intp)
        self.starts = np.array(layout.starts, dtype=np.intp)
        self.places = np.array(layout.places, dtype=np.intp)
        self.branches = len(layout.types)
        # The values of each object in the open record, and lastly its key and timestamp.
        self.nodes: list[Any] = [None] * (self.branches + 1)
        self.envelope = 0
        self.place = 0
        self.schema: Any = None
        self.schema_prefix = b""
        self.schema_converters: list[Any] | None = None
        self.converters: list[Any] | None = None
        self.plain: Any = None
        self.is_plain = False
        self.misses = self.resting = 0
        # Which records of the last `read` were the first to have some key that is not read.
        self.with_new_keys: list[int] = []
        # What stands for a missing category, if that rejects no record.
        self.no_label: str | None = None
        # How many of the last columns are only passed on, whatever they hold or lack.
        self.passed = 0
        # How many of the first lists of `times` are filled even for a record with a bad cell.
        self.compared = 0
        # INSERT or UPDATE: for the open record, or else 0, and for the change events of `read`.
        self.change = 0
        self.changes: dict[int, int] = {}

    def enter(self, topic: str) -> None:
        """The next records come from this topic."""
        self.topic = topic
        self.parser.enter(topic)
        self.json_frames = self.parser.json_frames

    def open(self, value: bytes | None) -> int:
        """Open a record, and return its envelope. Raises Ignored or RejectedRecord."""
        self.is_plain = False
        if value is None:
            raise Ignored("tombstone")
        if len(value) > MAX_RECORD_BYTES:
            raise RejectedRecord(
                "too large", f"{len(value):,} bytes; the limit is {MAX_RECORD_BYTES:,}"
            )
        record = None
        same_schema = False
        size = frame_size(value)
        if self.expects_json and len(value) > 0:
            text = value
            if size and text[:size] in self.json_frames:
                text = text[size:]
            # A wrapper's schema is most of its bytes and seldom changes, so it is not read again.
            if self.schema_prefix and text.startswith(self.schema_prefix):
                text = b'{"schema":{}' + text[len(self.schema_prefix) :]
                same_schema = True
            if text and text[0] > 1 and not nests_too_deeply(text):
                try:
                    record = self.decode(text)
                except ValueError:
                    same_schema = False
        if record is None:
            same_schema = False
            record = self.parser.parse(value, self.decode)
        self._spread(record)

        self.envelope = 0
        self.converters = self._converters_of(self.json_frames.get(value[:size])) if size else None
        schema = self._find(SCHEMA)
        if schema is not ABSENT:
            self._unwrap(schema, value, same_schema)
        operation = self._find(OPERATION)
        self.change = INSERT
        if isinstance(operation, str) and operation in _OPERATIONS and self._is_change():
            self.envelope += CHANGE
        else:
            # Debezium's ExtractNewRecordState leaves a plain row with these two marks.
            deleted = self._find(FLAT_DELETED)
            is_delete = deleted is not ABSENT and deleted in (True, "true")
            operation = "d" if is_delete else self._find(FLAT_OPERATION)
            if deleted is ABSENT and operation is ABSENT:
                self.change = 0
        if isinstance(operation, str):
            if operation in self.ignored:
                raise Ignored(_OPERATIONS[operation])
            if operation == "u":
                self.change = UPDATE
        if self.envelope & CHANGE and isinstance(self._find(AFTER), str):
            self._spread(self.parser.document(value, self.layout.row_paths[self.envelope]))
        return self.envelope

    def cell(self, column: int) -> Any:
        """The open record's value in a column, counted from FIRST_COLUMN, or ABSENT."""
        return self._cell(column)

    def _cell(self, column: int) -> Any:
        if self.is_plain:
            slot = self.plain.found[column]
            if slot != self.plain.absent:
                return _decode(self.plain.text_of(slot))
        cell = self._find(FIRST_COLUMN + column)
        if self.converters is not None and cell is not ABSENT and cell is not None:
            convert = self.converters[self.place]
            if convert is not None:
                return convert(cell)
        return cell

    def read(
        self,
        values: Sequence[bytes | None],
        topics: list[str] | None,
        metadata: list[tuple[Any, Any]] | None,
        x: NDArray[np.float64],
        rest: NDArray[np.float64],
        codes: NDArray[np.int32],
        optional: tuple[int, int],
        categories: int,
        times: list[list[Any]],
    ) -> tuple[dict[int, Exception], list[list[str]]]:
        """Fills row i of `x`, `rest`, `codes` and `times`, the layout's columns, from record i.

        The numbers in the range of columns `optional` may have no value. `codes` begins with the
        categories, and each list of `times` gets a column's cells as they are. Returns the fault of
        each record that gave no row, and the labels of each column of `codes`.
        """
        optional_from, optional_to = optional
        width, numbers = x.shape[1], x.shape[1] + rest.shape[1]
        columns = numbers + codes.shape[1] + len(times)
        faults: dict[int, Exception] = {}
        self.with_new_keys, self.changes = [], {}
        labels: list[dict[str, int]] = [{} for _ in range(codes.shape[1])]
        spellings: list[dict[Any, int]] = [{} for _ in range(codes.shape[1])]
        if self.plain is None and self.expects_json:
            marks = [SCHEMA, OPERATION, FLAT_OPERATION, FLAT_DELETED]
            self.plain = PlainJson(self.layout, marks, range(FIRST_COLUMN, FIRST_COLUMN + columns))
        self.topic = None  # Another reader may have used the parser since.
        slices = as_slices(values)
        buffers, places = slices.buffers, slices.places
        for i in range(places.shape[0]):
            if topics is not None and topics[i] is not self.topic:
                self.enter(topics[i])
            if metadata is not None:
                self.nodes[self.branches] = metadata[i]
            try:
                if not self._open_plain(buffers[places[i, 0]], places[i, 1], places[i, 2]):
                    self.open(item(buffers, places[i, 0], places[i, 1], places[i, 2]))
                if self.is_plain and self.plain.has_new_key:
                    self.plain.has_new_key = False
                    self.with_new_keys.append(i)
                if self.change and not self.is_plain:
                    self.changes[i] = self.change
                for j in range(self.compared):
                    times[j][i] = emptied(self._cell(numbers + codes.shape[1] + j))
                for j in range(width):
                    x[i, j] = self._number(j, j >= optional_from)
                for j in range(width, numbers):
                    rest[i, j - width] = self._number(j, j < optional_to)
                for j in range(codes.shape[1]):
                    codes[i, j] = self._code(numbers + j, j < categories, labels[j], spellings[j])
                for j in range(self.compared, len(times)):
                    cell = self._cell(numbers + codes.shape[1] + j)
                    if j < len(times) - self.passed:
                        times[j][i] = emptied(cell)
                    else:
                        times[j][i] = None if cell is ABSENT else cell
            except (Ignored, RejectedRecord, RejectedCell) as fault:
                fault.__context__ = None
                faults[i] = fault.with_traceback(None)
                if isinstance(fault, RejectedCell):
                    # A field that is gone matters more than a bad value before it.
                    for j in range(columns - self.passed):
                        if not optional_from <= j < optional_to and self._cell(j) is ABSENT:
                            faults[i] = RejectedCell("missing", j, ABSENT)
                            break
        return faults, [list(column) for column in labels]

    def _open_plain(self, buffer: bytes, start: int, size: int) -> bool:
        """Open a plain record without decoding it. A stream that has none tries ever less."""
        if self.resting:
            self.resting -= 1
        elif self.plain is not None and 0 < size <= MAX_RECORD_BYTES:
            data, frame = buffer, 0
            if data[start] <= 1:
                head = buffer[start : start + min(size, GUID_FRAME_BYTES)]
                frame = frame_size(head)
                json_schema = self.json_frames.get(head[:frame], ABSENT)
                if json_schema is ABSENT or self._converters_of(json_schema) is not None:
                    frame = 0  # With its frame, the record does not fit.
            if self.plain.fits(data + start + frame, size - frame):  # type: ignore[operator]
                if not self.is_plain:
                    # Only the key and the timestamp are left for `_find`.
                    self.nodes[: self.branches] = [None] * self.branches
                    self.is_plain, self.envelope, self.converters, self.misses = True, 0, None, 0
                return True
            self.resting = min(self.misses, LONGEST_REST)
            self.misses += 1
        return False

    def _converters_of(self, json_schema: Any) -> list[Any] | None:
        if json_schema is not self.last_json_schema:
            self.frame_converters = json_schema and self.layout.converters(json_schema)
            self.last_json_schema = json_schema
        return self.frame_converters

    def _number(self, column: int, optional: bool) -> float:
        if self.is_plain:
            number: float = self.plain.numbers[self.plain.found[column]]
            if number == number:
                return number
        cell = self._cell(column)
        if type(cell) is float:
            number = cell
        else:
            try:
                number = to_number(cell)
            except ValueError:
                raise RejectedCell("unreadable", column, emptied(cell)) from None
        if number != number and not optional:
            raise RejectedCell("missing", column, cell)
        return limits.NO_FIELD if cell is ABSENT else number

    def _code(
        self, column: int, category: bool, labels: dict[str, int], spellings: dict[Any, int]
    ) -> int:
        if self.is_plain and self.plain.found[column] != self.plain.absent:
            spelling = self.plain.text_of(self.plain.found[column])
        else:
            cell = self._cell(column)
            repeats = category and (type(cell) is str or type(cell) is int or type(cell) is float)
            spelling = cell if repeats else None
        code = spellings.get(spelling)
        if code is None:
            cell = self._cell(column)
            try:
                label = to_label(cell, category)
            except ValueError:
                raise RejectedCell("unreadable", column, emptied(cell)) from None
            if label is None and category:
                label = self.no_label
            if label is None:
                raise RejectedCell("missing", column, cell)
            if len(label) > MAX_LABEL_LENGTH:
                raise RejectedCell("too long", column, label)
            code = labels.setdefault(label, len(labels))
            if spelling is not None:
                spellings[spelling] = code
        return code

    def _spread(self, record: Any) -> None:
        nodes = self.nodes
        nodes[0] = record if type(record) is tuple else self._values(record, 0)
        branch = 1
        while branch < self.branches:
            parent = nodes[self.parents[branch, 0]]
            child = parent[self.parents[branch, 1]]
            values = None if child is ABSENT else self._values(child, branch)
            if values is not None:
                nodes[branch] = values
                branch += 1
                continue
            if nodes[branch] is not None:
                for below in range(branch, self.ends[branch]):
                    nodes[below] = None
            branch = self.ends[branch]

    def _values(self, node: Any, branch: int) -> Sequence[Any] | None:
        if type(node) is dict:
            return tuple([node.get(key, ABSENT) for key in self.keys[branch]])
        return _astuple(node) if type(node) is self.types[branch] else None

    def _find(self, column: int) -> Any:
        first = self.starts[self.envelope, column]
        for place in range(first, self.starts[self.envelope, column + 1]):
            node = self.nodes[self.places[place, 0]]
            if node is not None:
                cell = node[self.places[place, 1]]
                if cell is not ABSENT:
                    self.place = place
                    return cell
        return ABSENT

    def _unwrap(self, schema: Any, value: bytes, same_schema: bool) -> None:
        payload = self._find(PAYLOAD)
        if payload is ABSENT:
            return
        if type(schema) is _Raw:
            schema = bytes(schema)
            if not (same_schema and schema == b"{}"):
                if schema != b"null" and not schema.startswith(b"{"):
                    return
                self._use_schema(schema)
                opening = _OPENING.match(value)
                starts_record = opening is not None and value.startswith(schema, opening.end())
                self.schema_prefix = opening[1] + schema if opening and starts_record else b""
        elif schema is None or isinstance(schema, dict):
            self._use_schema(msgspec.json.encode(schema))
        else:
            return
        if payload is None:
            raise Ignored("tombstone")
        self.envelope = WRAPPED
        self.converters = self.schema_converters

    def _use_schema(self, schema: bytes) -> None:
        if schema != self.schema:
            self.schema_converters = self.layout.converters(schema)
            self.schema = schema

    def _is_change(self) -> bool:
        return (
            isinstance(self._find(AFTER), (_Struct, dict))
            or isinstance(self._find(BEFORE), (_Struct, dict))
            or self._find(CONNECTOR) is not ABSENT
        )
