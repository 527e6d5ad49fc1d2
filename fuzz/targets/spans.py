"""Spans of rows or time, against exact fractions, and spelled back."""

import re
from datetime import timedelta
from fractions import Fraction

from streamreg.engine.config import values

SEEDS = [b"500", b"1e3", b"1w2d3h4m5.5s6ms"]
SECONDS = {"ms": Fraction(1, 1000), "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


def check(data: bytes) -> None:
    text = data.decode(errors="surrogateescape")
    try:
        span = values.span(text)
    except ValueError as error:
        assert "such as" in str(error)
        return
    if isinstance(span, timedelta):
        words = re.split("([a-z]+)", text)
        exact = sum(
            Fraction(n) * SECONDS[u] for n, u in zip(words[:-1:2], words[1::2], strict=True)
        )
        assert abs(Fraction(span // timedelta.resolution) - exact * 10**6) <= 2, text
    else:
        assert span == float(text) >= 1
    assert values.span(values.spelled(span)) == span, text
