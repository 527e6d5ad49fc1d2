"""Predictions and rejects as lines of JSON or CSV."""

from __future__ import annotations

import base64
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamreg.kernels.text.byte_slices import ByteSlices, lines_of
from streamreg.kernels.text.lines import joined
from streamreg.sources.source import FILES, Batch, Record, Reject, Traits
from streamreg.table import Floats, Labels

Columns = dict[str, Labels | NDArray[Any]]

_PREVIEW_BYTES = 200
_encode_lines = msgspec.json.Encoder(enc_hook=str).encode_lines
# In lines of JSON: an escape, a delimiter, an object, an array, or text that begins like a formula.
_NEEDS_CARE = re.compile(rb'[\\,;{[]|"[-=+@]')


def per_target(name: str, targets: Sequence[str], values: Floats) -> Columns:
    """`values` as the column `name`, or as `name_<target>` for each of several targets."""
    if values.shape[1] == 1:
        return {name: values[:, 0]}
    return {f"{name}_{target}": values[:, i] for i, target in enumerate(targets)}


def origins(parts: Labels, offsets: NDArray[np.int64], traits: Traits) -> Columns:
    """The columns that say which record each row came from."""
    if not traits.partitioned:
        return {"file": parts, "line": offsets}
    named = [label.rpartition("/") for label in parts.labels]
    partitions = np.array([int(number) for _, _, number in named], dtype=np.int64)
    topics = Labels(parts.codes, [topic for topic, _, _ in named])
    return {"topic": topics, "partition": partitions[parts.codes], "offset": offsets}


def record_origins(batch: Batch) -> Columns:
    """The file and the line of each of a batch's records, rejected or not."""
    gaps = [reject.rows_before for reject in batch.rejects]
    labels = list(dict.fromkeys([*batch.parts.labels, *(r.part for r in batch.rejects)]))
    codes = np.insert(batch.parts.codes, gaps, [labels.index(r.part) for r in batch.rejects])
    offsets = np.insert(batch.offsets, gaps, [reject.offset for reject in batch.rejects])
    return origins(Labels(codes, labels), offsets, FILES)


def with_gaps(batch: Batch, columns: Columns) -> Columns:
    """A rejected record keeps its line, empty, so that the output lines up with the input."""
    gaps = [reject.rows_before for reject in batch.rejects]

    def widened(column: Labels | NDArray[Any]) -> Labels | NDArray[Any]:
        if isinstance(column, Labels):
            return Labels(np.insert(column.codes, gaps, len(column.labels)), [*column.labels, ""])
        return np.insert(column, gaps, np.nan if column.dtype.kind == "f" else 0)

    return {name: widened(column) for name, column in columns.items()} if gaps else columns


def lines(columns: Columns, as_csv: bool) -> bytes:
    """One line for each row, with null or an empty cell for NaN, and no Python call for any."""
    keys = [b"" if as_csv else msgspec.json.encode(_printable(name)) + b":" for name in columns]
    glue = [b"," + key for key in keys] + [b"\n" if as_csv else b"}\n"]
    glue[0] = b"" if as_csv else b"{" + keys[0]
    first = next(iter(columns.values()))
    rows = len(first.codes if isinstance(first, Labels) else first)
    return joined(glue, [_cells(column, as_csv) for column in columns.values()], rows)


def print_lines(columns: Columns, as_json: bool, first: bool) -> None:
    """The `first` lines of CSV come after their header."""
    header = csv_header(columns) if first and not as_json else b""
    sys.stdout.buffer.write(header + lines(columns, as_csv=not as_json))
    sys.stdout.buffer.flush()


def csv_header(columns: Iterable[str]) -> bytes:
    return b",".join(map(_csv_text, columns)) + b"\n"


def dead_letter(reject: Reject, traits: Traits) -> bytes:
    letter = _origin(reject, traits)
    letter["reason"] = _printable(reject.reason)
    letter["detail"] = _printable(reject.detail)
    letter["preview"] = reject.raw[:_PREVIEW_BYTES].decode(errors="replace")
    letter["raw_base64"] = base64.b64encode(reject.raw).decode()
    if isinstance(reject.raw, Record):
        letter |= reject.raw.metadata
    return msgspec.json.encode(letter) + b"\n"


def row_keys(parts: Labels, offsets: NDArray[np.int64], traits: Traits) -> ByteSlices:
    """Each row's origin, as the key of a record about it."""
    return lines_of(lines(origins(parts, offsets, traits), as_csv=False))


def reject_keys(rejects: Sequence[Reject], traits: Traits) -> list[bytes]:
    return [msgspec.json.encode(_origin(reject, traits)) for reject in rejects]


def _origin(reject: Reject, traits: Traits) -> dict[str, object]:
    if not traits.partitioned:
        return {"file": _printable(reject.part), "line": reject.offset}
    topic, _, partition = reject.part.rpartition("/")
    return {"topic": topic, "partition": int(partition), "offset": reject.offset}


def _printable(text: str) -> str:
    # A file's name need not be valid Unicode.
    return text.encode(errors="replace").decode()


def _cells(column: Labels | NDArray[Any], as_csv: bool) -> bytes | tuple[list[bytes], Any]:
    if isinstance(column, Labels):
        if len(column.labels) > len(column.codes):
            column = Labels(np.arange(len(column.codes)), column.tolist())
        return _encoded(column.labels, as_csv), column.codes
    if column.dtype == object:
        return _encoded(column.tolist(), as_csv), np.arange(len(column))
    listed = msgspec.json.encode(column.tolist())[1:-1]
    return listed.replace(b"null", b"") if as_csv and b"n" in listed else listed


def _encoded(values: Sequence[Any], as_csv: bool) -> list[bytes]:
    """Each value as a cell. Only values that CSV has to quote cost a Python call each."""
    try:
        text = _encode_lines(values)
    except UnicodeEncodeError:
        text = _encode_lines([_printable(v) if isinstance(v, str) else v for v in values])
    if not as_csv:
        return text.split(b"\n")[:-1]
    if _NEEDS_CARE.search(text):
        return list(map(_csv_cell, text.split(b"\n")[:-1]))
    return text.replace(b"null\n", b"\n").replace(b'"', b"").split(b"\n")[:-1]


def _csv_cell(as_json: bytes) -> bytes:
    if as_json.startswith(b'"'):
        return _csv_text(msgspec.json.decode(as_json))
    if as_json.startswith((b"{", b"[")):
        return _csv_text(as_json.decode())
    return b"" if as_json == b"null" else as_json


def _csv_text(text: str) -> bytes:
    # A spreadsheet would run such a cell as a formula.
    if text.startswith(("=", "+", "-", "@", "\t", "\r")):
        text = "'" + text
    if any(mark in text for mark in ',;"\t\r\n'):
        text = '"' + text.replace('"', '""') + '"'
    return _printable(text).encode()
