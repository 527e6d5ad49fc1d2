"""Saved models and checkpoints: atomic, versioned, checksummed, and never pickle.

A file is MAGIC, the format as two bytes, the SHA-256 of the body, and the body: a MessagePack map.
"""

from __future__ import annotations

import hashlib
import math
import os
import re
from collections.abc import Collection
from datetime import date, datetime, timedelta
from itertools import takewhile
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec.msgpack import Ext

from streamreg.errors import StreamregError
from streamreg.state import Stateful, class_of, kind_of, rebuild

MAGIC = b"\x89streamreg\r\n"
FORMAT = 1

_ARRAY, _OBJECT, _TUPLE, _FROZENSET, _TIMEDELTA, _DATETIME, _DATE, _BIG_INTEGER = range(8)
_PLAIN = {str, float, bool, bytes, type(None)}


class DamagedFile(StreamregError, ValueError):
    """The file is not one that streamreg wrote, or not all of one."""


def save(model: Stateful, path: str | os.PathLike[str], position: Any = None) -> None:
    """Write `model`, and a stream's `position` with it. A crash leaves the old file or the new."""
    if not isinstance(model, Stateful):
        raise TypeError(
            f"save takes streamreg's own models and pipelines, not a {type(model).__name__}; "
            f"use pickle for a river pipeline"
        )
    write_document(path, {"model": model, "position": position})


def load(path: str | os.PathLike[str]) -> Any:
    """The model in a saved file or a checkpoint. Its `position` is the one saved with it."""
    document = read_document(path, only=("model", "position"))
    if not isinstance(document.get("model"), Stateful):
        raise DamagedFile(f"{path} holds no model")
    document["model"].position = document.get("position")
    return document["model"]


def write_document(
    path: str | os.PathLike[str], document: dict[str, Any], keep_previous_as: Path | None = None
) -> None:
    """Replace `path` durably. Nothing already there is touched until the new file is whole."""
    path = Path(path)
    body = msgspec.msgpack.encode(_packed(document))
    header = MAGIC + FORMAT.to_bytes(2, "big") + hashlib.sha256(body).digest()
    temporary = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with temporary.open("wb") as file:
            file.write(header)
            file.write(body)
            file.flush()
            os.fsync(file.fileno())
        if keep_previous_as is not None and path.exists():
            path.replace(keep_previous_as)
        temporary.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        temporary.unlink(missing_ok=True)
    if os.name == "posix":
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def read_document(
    path: str | os.PathLike[str], only: Collection[str] | None = None
) -> dict[str, Any]:
    """What `write_document` wrote, or those of its keys that are in `only`."""
    with Path(path).open("rb") as file:
        magic, version, checksum = file.read(len(MAGIC)), file.read(2), file.read(32)
        if magic != MAGIC:
            raise DamagedFile(f"{path} is not a saved streamreg model, or its start is damaged")
        body = file.read()
    if hashlib.sha256(body).digest() != checksum:
        raise DamagedFile(f"{path} is damaged or cut short: its checksum does not match")
    if int.from_bytes(version, "big") != FORMAT:
        raise DamagedFile(
            f"{path} has format {int.from_bytes(version, 'big')}, and this streamreg reads "
            f"format {FORMAT}; upgrade streamreg"
        )
    try:
        parts = msgspec.msgpack.decode(body, type=dict[str, msgspec.Raw])
        wanted = [key for key in parts if only is None or key in only]
        return {key: _decode(parts[key], len(body)) for key in wanted}
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError) as e:
        raise DamagedFile(f"{path} cannot be opened: {e}") from e


def _packed(value: Any) -> Any:
    """`value`, with an extension type wherever MessagePack would lose the Python type."""
    if type(value) in _PLAIN:
        return value
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, np.generic):
        return _packed(value.item())
    if isinstance(value, int):
        return int(value) if abs(value) < 1 << 63 else _extension(_BIG_INTEGER, hex(value))
    if isinstance(value, list):
        return [_packed(item) for item in value]
    if isinstance(value, dict):
        return {key: _packed(item) for key, item in value.items()}
    if isinstance(value, np.ndarray) and value.dtype.kind in "fiub":
        return _extension(_ARRAY, [value.dtype.str, list(value.shape), value.tobytes()])
    if isinstance(value, Stateful):
        return _extension(_OBJECT, [kind_of(type(value)), value._get_options(), value._get_state()])
    if isinstance(value, (tuple, frozenset)):
        return _extension(_TUPLE if isinstance(value, tuple) else _FROZENSET, list(value))
    if isinstance(value, timedelta):
        return _extension(_TIMEDELTA, [value.days, value.seconds, value.microseconds])
    if isinstance(value, date):
        return _extension(_DATETIME if isinstance(value, datetime) else _DATE, value.isoformat())
    raise TypeError(f"a {type(value).__name__} cannot be saved; use text, numbers or tuples")


def _extension(code: int, value: Any) -> Ext:
    return Ext(code, msgspec.msgpack.encode(_packed(value)))


def _decode(data: Any, file_bytes: int) -> Any:
    def unpack(code: int, part: memoryview) -> Any:
        value = _UNPACK[code](_decode(part, file_bytes))
        # An array with no columns takes no room here, yet its reader may spend some on each row.
        if code == _ARRAY and math.prod(takewhile(bool, value.shape)) > file_bytes:
            raise ValueError(f"an empty array has the shape {value.shape}")
        return value

    return msgspec.msgpack.decode(data, ext_hook=unpack)


def _array(dtype: str, shape: list[int], data: bytes) -> Any:
    if not re.fullmatch(r"[<>|][fiub]\d+", dtype):
        raise ValueError(f"an array has the type {dtype!r}")
    return np.frombuffer(data, dtype).reshape(shape).copy()


_UNPACK: dict[int, Any] = {
    _ARRAY: lambda parts: _array(*parts),
    _OBJECT: lambda parts: rebuild(class_of(parts[0]), parts[1], parts[2]),
    _TUPLE: tuple,
    _FROZENSET: frozenset,
    _TIMEDELTA: lambda parts: timedelta(*parts),
    _DATETIME: datetime.fromisoformat,
    _DATE: date.fromisoformat,
    _BIG_INTEGER: lambda text: int(text, 16),
}
