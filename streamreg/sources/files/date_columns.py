"""The dates in a file's first rows, whether or not a setting names their columns."""

from __future__ import annotations

from collections import Counter
from contextlib import closing, suppress
from typing import Any

import msgspec
import numpy as np

from streamreg.errors import StreamregError
from streamreg.sources.files.options import FileOptions
from streamreg.sources.files.records import read_records
from streamreg.sources.times import TimeReader, spelling_of_dates
from streamreg.table import Floats

_ROWS = 1000


def first_dates(path: str, options: FileOptions) -> dict[str, Floats]:
    """Epoch seconds, by column. Whatever is wrong with the file is left for its reader to say."""
    texts: dict[str, list[str]] = {}
    blocks = read_records(path, options, quiet=True)
    with suppress(StreamregError, OSError), closing(blocks):
        for record in next(blocks, [])[:_ROWS]:
            for name, cell in _cells(record).items():
                if isinstance(cell, str):
                    texts.setdefault(name, []).append(cell)
    dates = {name: _seconds(cells, options) for name, cells in texts.items()}
    return {name: seconds for name, seconds in dates.items() if len(seconds)}


def _cells(record: bytes) -> dict[str, Any]:
    try:
        return msgspec.json.decode(record, type=dict)
    except (ValueError, RecursionError):
        return {}


def _seconds(texts: list[str], options: FileOptions) -> Floats:
    seconds = []
    with suppress(ValueError, StreamregError):
        if (spelling := spelling_of_dates(Counter(texts), options.time_format)) is not None:
            reader = TimeReader.of_spelling(spelling, options.day_first)
            reader.observe(texts)
            for text in texts:
                with suppress(ValueError):
                    seconds.append(reader.seconds(text))
    return np.array(seconds)
