"""Written times: the kernel against the general reader, and that against `datetime`."""

import math
from datetime import UTC, datetime, timedelta, timezone

from fuzz.choices import Choices
from streamreg.sources.times import TimeReader

PATTERNS = [
    "%Y-%m-%dT%H:%M:%S%z",
    "%Y/%m/%d %I:%M:%S %p %z",
    "%d.%m.%Y %H:%M:%S%z",
    "%a, %d %b %Y %H:%M:%S %z",
    "%B %d, %Y at %I:%M:%S %p UTC%z",
    "%Y%m%dT%H%M%S%z",
]
SAMPLE = datetime(2024, 1, 31, 13, 5, 9, tzinfo=UTC)
SEEDS = [
    b"\0\0\0" + text for text in (b"1.7e12", b"2024-02-29 1:05:09.25 PM", b"31/1/2024 10:00 UTC")
]
SEEDS += [
    bytes([0, way, 1]) + SAMPLE.strftime(pattern).encode()
    for k, pattern in enumerate(PATTERNS)
    for way in (0, len(PATTERNS) + k)
]


def check(data: bytes) -> None:
    choose = Choices(data)
    if choose.rarely():
        zone = timezone(timedelta(minutes=15 * (choose.below(105) - 48)))
        moment = datetime(1900, 1, 1, tzinfo=zone) + timedelta(
            seconds=choose.below(300 * 365 * 86_400)
        )
        text = moment.strftime(choose.pick(*PATTERNS))
        assert TimeReader(day_first=True).seconds(text) == moment.timestamp(), text
        return
    pattern = choose.pick(*[None] * len(PATTERNS), *PATTERNS)
    reader = TimeReader(pattern, choose.pick(None, True, False))
    text = choose.rest().decode(errors="replace")
    [quick] = reader.plain_seconds([text])
    # With a pattern, the general reader is `strptime`.
    assert math.isnan(quick) or abs(quick - reader.seconds(text)) < 4e-6, text
    try:
        seconds = reader.seconds(text)
        moment = datetime.fromisoformat(text)
    except ValueError:
        return
    # Python takes any character between the date and the time.
    if text[4] == text[7] == "-" and text[10:11] in "T ":
        expected = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        assert abs(seconds - expected) < 1e-4, text
