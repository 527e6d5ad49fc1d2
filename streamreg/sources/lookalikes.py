"""Points out categories that are probably slips: `Oslo` beside `oslo`, or `NA`."""

from __future__ import annotations

import logging
import unicodedata
from collections.abc import Hashable, Sequence
from itertools import filterfalse, islice

from streamreg.kernels.text.record_cells import is_missing
from streamreg.sources.source import Batch

log = logging.getLogger("streamreg")

# A column with more categories than this is no longer watched, which bounds time and memory.
MAX_WATCHED = 2000


class Lookalikes:
    """Warns once for each column, however many batches or files lie between the two spellings."""

    def __init__(self) -> None:
        self._spellings: dict[Hashable, dict[str, str]] = {}
        """For each column, its categories by their plain forms."""
        self._unwatched: set[Hashable] = set()

    def check(self, batch: Batch, owner: str) -> None:
        for name, column in batch.x.text.items():
            if name not in self._unwatched:
                spellings = self._spellings.setdefault(name, {})
                if doubt := _first_doubt(column.labels, spellings):
                    log.warning("%s: in %s, %s", owner, name, doubt)
                if doubt or len(spellings) >= MAX_WATCHED:
                    self._unwatched.add(name)


def _first_doubt(labels: Sequence[str], spellings: dict[str, str]) -> str | None:
    new = filterfalse(set(spellings.values()).__contains__, labels)
    for label in islice(new, MAX_WATCHED - len(spellings)):
        if is_missing(label):
            return f"{label!r} is a category; only an empty value is missing"
        plain = unicodedata.normalize("NFKC", label).casefold().rstrip(".")
        if (twin := spellings.setdefault(plain, label)) != label:
            return f"{twin!r} and {label!r} are two categories"
    return None
