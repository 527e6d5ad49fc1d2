"""Decimal text to the nearest double, for the readers of files and of records."""

from typing import Any

import cython
from cython.cimports.libc.stdio import snprintf
from cython.cimports.libc.stdlib import strtod

_EACH_BYTE = 0x0101010101010101
_ALTERNATE_BYTES = 0x00FF00FF00FF00FF
_ALTERNATE_PAIRS = 0x0000FFFF0000FFFF
_LOW_HALF = 0xFFFFFFFF

_MAX_POWER = 120
_EXACT_POWERS = [float(10**power) for power in range(23)]
_TENS = [int(_EXACT_POWERS[power]) for power in range(8)]
_HALVINGS = [0.5**shift for shift in range(64)]


def _leading_bits(power: Any) -> tuple[int, float]:
    """10^power as 64 bits, rounded down, and 2^64 times the value of the last of them."""
    scaled = (1 << 512) * 10 ** max(power, 0) // 10 ** max(-power, 0)
    extra = scaled.bit_length() - 64
    return int(scaled) >> extra, 2.0 ** (extra - 512 + 64)


_POWER_BITS = [_leading_bits(power)[0] for power in range(-120, 121)]
_POWER_SCALES = [_leading_bits(power)[1] for power in range(-120, 121)]


def _high_product(a: int, b: int) -> int:
    """The upper 64 bits of a·b."""
    low = (a & _LOW_HALF) * (b & _LOW_HALF)
    cross = (a >> 32) * (b & _LOW_HALF) + (low >> 32)
    other = (a & _LOW_HALF) * (b >> 32) + (cross & _LOW_HALF)
    return (a >> 32) * (b >> 32) + (cross >> 32) + (other >> 32)


def _nearest(digits: int, power: int) -> float:
    """The double nearest to digits·10^power.

    The 64-bit product is under the true one by less than 2, which decides the rounding unless
    it lies next to a tie (Lemire 2021, "Number parsing at a gigabyte per second").
    """
    if digits == 0:
        return 0.0
    if -_MAX_POWER <= power <= _MAX_POWER:
        bits, shift = digits, 0
        while bits >> 52 == 0:
            bits, shift = bits << 12, shift + 12
        for stage in range(4):
            step = (8 >> stage) * (bits >> (64 - (8 >> stage)) == 0)
            bits, shift = bits << step, shift + step
        product = _high_product(bits, _POWER_BITS[power + _MAX_POWER])
        half = 512 << (product >> 63)
        rest = product & (2 * half - 1)
        if rest + 1 - half > 1:
            rounded = ((product - rest) >> 2) + (rest > half) * (half >> 1)
            return 4.0 * rounded * _POWER_SCALES[power + _MAX_POWER] * _HALVINGS[shift]
    # Without a decimal mark, the text reads the same in every locale.
    text = cython.declare(cython.char[40])
    snprintf(text, 40, b"%llue%d", cython.cast(cython.ulonglong, digits), power)
    value: float = strtod(text, cython.NULL)
    return value


def word_at(data: Any, at: int) -> int:
    """Eight bytes with the first lowest. Compilers make one load of this, but not of a loop."""
    return _four_at(data + at) | _four_at(data + at + 4) << 32


def _four_at(data: Any) -> int:
    first, second, third, fourth = data[0], data[1], data[2], data[3]
    word: int = first | second << 8 | third << 16 | fourth << 24
    return word


def _value_of(word: int) -> int:
    """Of eight digits, one in each byte, combined in pairs, fours and eights."""
    word = (word * 10 + (word >> 8)) & _ALTERNATE_BYTES
    word = (word * 100 + (word >> 16)) & _ALTERNATE_PAIRS
    return (word * 10000 + (word >> 32)) & _LOW_HALF


def _first_digits(data: Any, at: int, mark: int) -> int:
    digits = 0
    for _ in range(19):
        at += data[at] == mark
        digits = digits * 10 + (data[at] - ord("0"))
        at += 1
    return digits


def read_decimal(data: Any, at: int, end: int, mark: int, out: Any) -> int:
    """Read a number into `out[0]`. Returns where it ends, or else 0.

    Past 19 digits, it gives up on a whole number, and on one whose rounding the rest may decide.
    """
    negative: bool = data[at] == ord("-")
    at += negative or data[at] == ord("+")
    first = at
    digits = power = 0
    while ord("0") <= data[at] <= ord("9"):
        digits = digits * 10 + (data[at] - ord("0"))
        at += 1
    count = at - first
    if data[at] == mark:
        at += 1
        point = at
        while at + 8 <= end:
            word = word_at(data, at) ^ (ord("0") * _EACH_BYTE)
            others = (word | (word + 0x76 * _EACH_BYTE)) & (0x80 * _EACH_BYTE)
            if others:
                # A loop over the last digits would be mispredicted whenever their number changes.
                last = (((others - 1) & ~others) >> 7 & _EACH_BYTE) * _EACH_BYTE >> 56
                digits = digits * _TENS[last] + _value_of(word << (63 - 8 * last) << 1)
                at += last
                break
            digits = digits * 100_000_000 + _value_of(word)
            at += 8
        while ord("0") <= data[at] <= ord("9"):
            digits = digits * 10 + (data[at] - ord("0"))
            at += 1
        power = point - at
        count -= power
    if count == 0:
        return 0
    while count > 19 and (data[first] == ord("0") or data[first] == mark):
        count -= data[first] != mark
        first += 1
    if count > 19:
        if power == 0:
            return 0
        digits, power = _first_digits(data, first, mark), power + count - 19
    if data[at] == ord("e") or data[at] == ord("E"):
        downward = data[at + 1] == ord("-")
        at += 2 if downward or data[at + 1] == ord("+") else 1
        if not ord("0") <= data[at] <= ord("9"):
            return 0
        exponent = 0
        while ord("0") <= data[at] <= ord("9") and exponent < 1000:
            exponent = exponent * 10 + (data[at] - ord("0"))
            at += 1
        power += -exponent if downward else exponent
    if digits >> 53 or not -22 <= power <= 22:
        value = _nearest(digits, power)
        if count > 19 and value != _nearest(digits + 1, power):
            return 0
    elif power < 0:
        # Both are exact, so the one rounding is the right one (Clinger 1990).
        value = cython.cast(cython.longlong, digits) / _EXACT_POWERS[-power]
    else:
        value = cython.cast(cython.longlong, digits) * _EXACT_POWERS[power]
    # A branch on the sign would be mispredicted half the time.
    out[0] = value * (1 - 2 * negative)
    return at
