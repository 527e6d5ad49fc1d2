"""Damage to bytes, and changes to a saved file that its checksum does not show."""

import hashlib
from contextlib import suppress
from pathlib import Path

import numpy as np
from msgspec.msgpack import Ext, decode, encode

from fuzz.choices import Choices
from streamreg.persist import MAGIC

HEADER = len(MAGIC) + 2
ARRAY = 0
NUMBERS = [0, 1, -1, 2, 7, 10**6, 2**31, 2**62, 2**63 - 1, -(2**63)]
NUMBERS += [0.5, 1e300, 1e-300, np.inf, np.nan]
OTHERS = [None, True, "", "x", b"x", [], [[]], {}, {"x": 1}]


def damaged(data: bytes, choose: Choices) -> bytes:
    """With a few bytes replaced, added or taken out."""
    at = choose.below(len(data) + 1)
    return data[:at] + choose.take(choose.below(3)) + data[at + choose.below(3) :]


class Extension(list):
    """An extension type, opened so that its content can be changed."""

    def __init__(self, code: int, data: bytes) -> None:
        super().__init__([decode(data, ext_hook=Extension)])
        self.code = code


def _closed(node):
    if isinstance(node, Extension):
        return Ext(node.code, encode(_closed(node[0])))
    if isinstance(node, dict):
        return {key: _closed(item) for key, item in node.items()}
    return [_closed(item) for item in node] if isinstance(node, list) else node


def _places(node):
    """Each container with each of its keys. Of a long list, only the first few."""
    for key in list(node) if isinstance(node, dict) else range(min(len(node), 8)):
        if not isinstance(node, Extension):
            yield node, key
        if isinstance(node[key], (dict, list)):
            yield from _places(node[key])


def _change_array(parts: list, choose: Choices) -> None:
    array = np.frombuffer(parts[2], parts[0]).reshape(parts[1]).copy()
    way = choose.below(5)
    if way == 0:
        array.flat[choose.below(array.size or 1)] = choose.pick(*NUMBERS)
    elif way == 1:
        array[..., choose.below(array.shape[-1] or 1)] = choose.pick(*NUMBERS)
    elif way == 2:
        array = np.resize(array, [max(0, size + choose.pick(0, 1, -1)) for size in array.shape])
    elif way == 3:
        array = np.zeros(choose.pick((), (0,), (1,), (1, 1), (0, 3), (0, 10**5), (10**8, 0)))
    else:
        array = array.astype(choose.pick("<f4", ">f8", "<i8", "|u1", "|b1"))
    parts[:] = array.dtype.str, list(array.shape), array.tobytes()


def _change(tree: dict, choose: Choices) -> None:
    places = list(_places(tree))
    parent, key = choose.pick(*places)
    node, way = parent[key], choose.below(8)
    if way == 0:
        del parent[key]
    elif way == 1:
        parent[key] = decode(encode(choose.pick(*OTHERS)))
    elif way == 2:
        other, other_key = choose.pick(*places)
        parent[key] = decode(encode(_closed(other[other_key])), ext_hook=Extension)
    elif isinstance(node, Extension) and node.code == ARRAY:
        # An earlier change may have left no array here.
        with suppress(Exception), np.errstate(all="ignore"):
            _change_array(node[0], choose)
    elif type(node) is bool:
        parent[key] = not node
    elif type(node) is list:
        parent[key] = choose.pick(
            node[: choose.below(len(node) or 1)], node + node[-1:], node[::-1], node[:1] * len(node)
        )
    elif type(node) in (int, float) and abs(node) < 2**62 and way == 3:
        parent[key] = node + choose.pick(1, -1)
    else:
        parent[key] = choose.pick(*NUMBERS)


def write_forged(path: Path, sound: bytes, choose: Choices) -> None:
    tree = decode(sound[HEADER + 32 :], ext_hook=Extension)
    for _ in range(choose.pick(1, 1, 2, 3)):
        if tree:
            _change(tree, choose)
    body = bytearray(encode(_closed(tree)))
    if choose.rarely():
        body[choose.below(len(body))] = choose.below(256)
    path.write_bytes(sound[:HEADER] + hashlib.sha256(body).digest() + body)
