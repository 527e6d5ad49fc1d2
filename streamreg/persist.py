"""Saved models and checkpoints: atomic, versioned, checksummed, and opened without pickle.

A file is MAGIC, the format as two bytes, the SHA-256 of the body, and the body: a MessagePack map.
An object in it is its kind, options, state and version. Format 1 has no versions: all are 1.
"""

from __future__ import annotations

import hashlib
import math
import os
import re
import threading
from collections.abc import Callable, Collection
from datetime import date, datetime, timedelta
from itertools import takewhile
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import numpy as np
from msgspec.msgpack import Ext

from streamreg.errors import StreamregError
from streamreg.kernels.base.lock import Lock
from streamreg.state import Incompatible, Stateful, class_of, rebuild

MAGIC = b"\x89streamreg\r\n"
FORMAT = 2

_ARRAY, _OBJECT, _TUPLE, _FROZENSET, _TIMEDELTA, _DATETIME, _DATE, _BIG_INTEGER = range(8)
_MAP, _NUMPY_TIME, _PANDAS_TIME = range(8, 11)
_PLAIN = {str, float, bool, bytes, type(None)}
_SCALARS = {int, *_PLAIN}

# As a view, since a copy of a million keys' states would raise the peak of memory by a third.
_array_parts = msgspec.msgpack.Decoder(tuple[str, list[int], memoryview]).decode


class DamagedFile(StreamregError, ValueError):
    """The file is not one that streamreg wrote, or not all of one."""


class IncompatibleFile(StreamregError, ValueError):
    """The file is intact, but was written by a later release, or with a class that is not here."""


def save(model: Stateful, path: str | os.PathLike[str], position: Any = None) -> None:
    """Write `model`, and a stream's `position` with it. A crash leaves the old file or the new.

    The file is opened again before it takes the place of the old one.
    """
    if not isinstance(model, Stateful):
        raise TypeError(
            f"save takes streamreg's own models and pipelines, not a {type(model).__name__}; "
            f"use pickle for a river pipeline"
        )
    if "://" in os.fspath(path):
        raise ValueError("save writes a file on this machine, not a URL; upload it afterwards")
    write_document(path, {"model": model, "position": position})


def write_document(
    path: str | os.PathLike[str],
    document: dict[str, Any],
    before_replacing: Callable[[], object] = bool,
    verify: bool = True,
) -> None:
    """Replace `path` durably. Nothing already there is touched until the new file is whole.

    With `verify`, nor is it touched unless the new file can be opened.
    """
    path = Path(path)
    header, body = encode_document(document)
    temporary = path.with_name(f".{path.name}.{os.getpid()}.{threading.get_ident()}.tmp")
    try:
        with temporary.open("wb") as file:
            file.write(header)
            file.write(body)
            file.flush()
            os.fsync(file.fileno())
        del body
        if verify:
            _verify(temporary, path)
        before_replacing()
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


def encode_document(document: dict[str, Any]) -> tuple[bytes, bytes]:
    """The header of a file, and its body."""
    body = msgspec.msgpack.encode(_packed(document))
    return MAGIC + FORMAT.to_bytes(2, "big") + hashlib.sha256(body).digest(), body


def _verify(temporary: Path, path: Path) -> None:
    try:
        read_document(temporary)
    except (DamagedFile, IncompatibleFile) as error:
        cause = error.__cause__ or error
        raise ValueError(f"the model was not saved, and {path} is as it was: {cause}") from error


def read_document(
    path: str | os.PathLike[str], only: Collection[str] | None = None
) -> dict[str, Any]:
    """What `write_document` wrote, or those of its keys that are in `only`."""
    with Path(path).open("rb") as file:
        return decode_document(file, path, only)


def decode_document(
    file: BinaryIO, path: object, only: Collection[str] | None = None
) -> dict[str, Any]:
    """`path` is what errors call the file."""
    magic, version, checksum = file.read(len(MAGIC)), file.read(2), file.read(32)
    if magic != MAGIC:
        raise DamagedFile(f"{path} is not a saved streamreg model, or its start is damaged")
    body = file.read()
    if hashlib.sha256(body).digest() != checksum:
        raise DamagedFile(f"{path} is damaged or cut short: its checksum does not match")
    if not 1 <= (number := int.from_bytes(version, "big")) <= FORMAT:
        raise incompatible(path, f"it has format {number}, and the latest one here is {FORMAT}")
    try:
        parts = msgspec.msgpack.decode(body, type=dict[str, msgspec.Raw])
        plain = {
            key: _decode(parts[key], len(body)) for key in parts if only is None or key in only
        }
        # Objects copy their arrays, so with the body still here a large model would stand thrice.
        del body, parts
        return {key: _built(value) for key, value in plain.items()}
    except Incompatible as error:
        raise incompatible(path, error) from error
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError) as e:
        raise DamagedFile(f"{path} cannot be opened: {e}") from e


def incompatible(owner: object, reason: object) -> IncompatibleFile:
    return IncompatibleFile(
        f"{owner} is intact, but incompatible with this streamreg: {reason}. Upgrade to the "
        "release that wrote it, and import any class of your own that it uses."
    )


def _packed(value: Any) -> Any:
    """`value`, with an extension type wherever MessagePack would lose the Python type."""
    if type(value) in _PLAIN:
        return value
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, (np.datetime64, np.timedelta64)):
        return _extension(_NUMPY_TIME, [value.dtype.str, int(value.astype(np.int64))])
    if isinstance(value, np.generic):
        return _packed(value.item())
    if isinstance(value, int):
        return int(value) if abs(value) < 1 << 63 else _extension(_BIG_INTEGER, hex(value))
    if isinstance(value, list):
        return [_packed(item) for item in value]
    if isinstance(value, dict):
        if _PLAIN.issuperset(map(type, value)):
            return {key: _packed(item) for key, item in value.items()}
        return _extension(_MAP, [list(value), list(value.values())])
    if isinstance(value, np.ndarray) and value.dtype.kind in "fiub":
        return _extension(_ARRAY, [value.dtype.str, list(value.shape), value.tobytes()])
    if isinstance(value, Stateful) and (value := value._saved_form())._kind:
        return Lock(value).run(_packed_object, value)
    if isinstance(value, (tuple, frozenset)):
        return _extension(_TUPLE if isinstance(value, tuple) else _FROZENSET, list(value))
    if isinstance(value, timedelta):
        return _extension(_TIMEDELTA, [value.days, value.seconds, value.microseconds])
    if isinstance(value, date):
        if getattr(value, "nanosecond", 0):
            return _extension(_PANDAS_TIME, value.isoformat())
        return _extension(_DATETIME if isinstance(value, datetime) else _DATE, value.isoformat())
    raise TypeError(f"a {type(value).__name__} cannot be saved; use text, numbers or tuples")


def _packed_object(value: Stateful) -> Ext:
    parts = [value._kind, value._get_options(), value._get_state(), value._version]
    return _extension(_OBJECT, parts)


def _extension(code: int, value: Any) -> Ext:
    return Ext(code, msgspec.msgpack.encode(_packed(value)))


def _decode(data: Any, file_bytes: int) -> Any:
    def unpack(code: int, part: memoryview) -> Any:
        if code not in _UNPACK:
            raise Incompatible(f"it holds a value of the unknown type {code}")
        parts = _array_parts(part) if code == _ARRAY else _decode(part, file_bytes)
        value = _UNPACK[code](parts)
        # An array with no columns takes no room here, yet its reader may spend some on each row.
        if code == _ARRAY and math.prod(takewhile(bool, value.shape)) > file_bytes:
            raise ValueError(f"an empty array has the shape {value.shape}")
        return value

    return msgspec.msgpack.decode(data, ext_hook=unpack)


class _Unbuilt(list[Any]):
    """An object's kind, options, state and version."""


def _built(value: Any) -> Any:
    if type(value) is _Unbuilt:
        return rebuild(class_of(value[0]), *map(_built, value[1:]))
    if type(value) is dict:
        return {key: _built(item) for key, item in value.items()}
    if type(value) in (list, tuple) and not _SCALARS.issuperset(map(type, value)):
        return type(value)(map(_built, value))
    return value


def _array(dtype: str, shape: list[int], data: memoryview) -> Any:
    if not re.fullmatch(r"[<>|][fiub]\d+", dtype):
        raise ValueError(f"an array has the type {dtype!r}")
    return np.frombuffer(data, dtype).reshape(shape).copy()


def _numpy_time(dtype: str, ticks: int) -> Any:
    if not re.fullmatch(r"[<>][mM]8(\[\w+\])?", dtype):
        raise ValueError(f"a time has the type {dtype!r}")
    return np.int64(ticks).astype(dtype)


def _pandas_time(text: str) -> Any:
    try:
        import pandas
    except ImportError:
        raise Incompatible("it holds a time in nanoseconds, which needs pandas") from None
    return pandas.Timestamp(text)


_UNPACK: dict[int, Any] = {
    _ARRAY: lambda parts: _array(*parts),
    _OBJECT: _Unbuilt,
    _TUPLE: tuple,
    _FROZENSET: frozenset,
    _TIMEDELTA: lambda parts: timedelta(*parts),
    _DATETIME: datetime.fromisoformat,
    _DATE: date.fromisoformat,
    _BIG_INTEGER: lambda text: int(text, 16),
    _MAP: lambda parts: dict(zip(*parts, strict=True)),
    _NUMPY_TIME: lambda parts: _numpy_time(*parts),
    _PANDAS_TIME: _pandas_time,
}
