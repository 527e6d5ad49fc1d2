"""A gzipped file gives the rows that were written, or a refusal if zlib cannot unpack it all."""

import gzip
import json
import zlib
from itertools import pairwise
from pathlib import Path

from fuzz.choices import Choices, random_seeds
from fuzz.damage import damaged
from streamreg.errors import StreamregError
from streamreg.sources.files import iter_file

PATH = Path("fuzzed.gz")
SEEDS = random_seeds(20, 30)


def unpacked(data: bytes) -> bytes | None:
    """Each member in turn. Zeros may follow one, as on a tape."""
    text = b""
    while data:
        member = zlib.decompressobj(wbits=31)
        # Python's gzip does not mind the reserved flags, which zlib refuses.
        flags = bytes(byte & 31 for byte in data[3:4])
        try:
            text += member.decompress(data[:3] + flags + data[4:])
        except zlib.error:
            return None
        if not member.eof:
            return None
        data = member.unused_data.lstrip(b"\0")
    return text


def check(data: bytes) -> None:
    choose = Choices(data)
    numbers = choose.generator().integers(-999, 999, (choose.pick(3, 40, 1500), 2)).tolist()
    rows = [({"a": a}, y) for a, y in numbers]
    if choose.below(2):
        text = "a,y\n" + "".join(f"{a},{y}\n" for a, y in numbers)
    else:
        text = "".join(json.dumps({"a": a, "y": y}) + "\n" for a, y in numbers)
    cuts = sorted(choose.below(len(text)) for _ in range(choose.below(3)))
    members = [text[start:stop].encode() for start, stop in pairwise([0, *cuts, None])]
    sound = b"".join(gzip.compress(member, choose.pick(0, 1, 9), mtime=0) for member in members)
    way = choose.pick("sound", "padded", "cut", "damaged", "damaged")
    packed = sound + bytes(9) if way == "padded" else sound
    packed = sound[: 2 + choose.below(len(sound) - 2)] if way == "cut" else packed
    packed = sound[:2] + damaged(sound[2:], choose) if way == "damaged" else packed
    PATH.write_bytes(packed)
    found, whole = [], unpacked(packed)
    try:
        found.extend(iter_file(PATH, target="y", features=["a"], on_bad="skip"))
    except StreamregError:
        assert whole != text.encode()
        # A damaged byte shows only in the checksum at the end, but a cut must alter no row.
        assert way != "cut" or found == rows[: len(found)]
    else:
        assert whole is not None
        # A cut between two members leaves a sound file of fewer rows.
        assert found == rows or whole != text.encode()
