"""The decimals kernel, against `float`: on any text, and next to the ties between doubles."""

import math
import re
import struct
from decimal import Decimal

from fuzz.choices import Choices
from streamreg.kernels.text.delimited import Scanner
from streamreg.sources.times import TimeReader

SEEDS = [b"\0-12.50e+3", b"\0000.00000000000000000000123456789012345678", b"\1" + b"A" * 10]
DATES = TimeReader().plain_dates()
PLAIN = re.compile(rb"-?\d{1,9}(\.\d{1,10})?([eE][-+]?\d{1,3})?")


def near_a_tie(choose: Choices) -> bytes:
    [low] = struct.unpack(">d", choose.take(8).ljust(8, b"\0"))
    if not abs(low) < 1e308:
        return b"0"
    tie = (Decimal(low) + Decimal(math.nextafter(low, math.inf))) / 2
    digits, power = f"{tie:.{choose.pick(18, 17, 16, 15)}e}".split("e")
    return f"{Decimal(digits) + choose.pick(0, 1, -1) * Decimal('1e-18')}e{power}".encode()


def check(data: bytes) -> None:
    choose = Choices(data)
    text = near_a_tie(choose) if choose.below(2) else re.sub(rb"[^\d.eE+-]", b"", choose.rest())
    mark = b".,"[len(text) % 2 :][:1]
    line = text.replace(b".", mark) + b"\n"
    scanner = Scanner(line, len(line), ord(";"), True, DATES)
    values = scanner.scan(1, range(1, 2), [0], list(mark), -1, 1)[0]
    if values.size and not math.isnan(values[0, 0]):
        assert values[0, 0].hex() == float(text).hex(), line
    else:
        assert not PLAIN.fullmatch(text), line
