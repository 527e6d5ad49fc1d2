"""Points out categories that are probably slips: `Oslo` beside `oslo`, or `NA`."""

from __future__ import annotations

import logging
import unicodedata
from collections.abc import Hashable, Sequence

from streamreg.kernels.text.record_cells import is_missing
from streamreg.sources.source import Batch

log = logging.getLogger("streamreg")

# A column with more categories than this is no longer watched, which bounds time and memory.
MAX_WATCHED = 2000


class Lookalikes:
    """Warns once for each column, however many batches or files lie between the two spellings."""

    def __init__(self) -> None:
        self._watched: dict[Hashable, _Spellings | None] = {}

    def check(self, batch: Batch, owner: str) -> None:
        for name, column in batch.x.text.items():
            if name not in self._watched:
                self._watched[name] = _Spellings()
            if (spellings := self._watched[name]) is None:
                continue
            if doubt := spellings.first_doubt(column.labels):
                log.warning("%s: in %s, %s", owner, name, doubt)
            if doubt or len(spellings.met) >= MAX_WATCHED:
                self._watched[name] = None


class _Spellings:
    def __init__(self) -> None:
        self.met: set[str] = set()
        self._by_plain_form: dict[str, str] = {}

    def first_doubt(self, labels: Sequence[str]) -> str | None:
        if self.met.issuperset(labels):
            return None
        for label in labels:
            if len(self.met) >= MAX_WATCHED:
                break
            if label in self.met:
                continue
            if is_missing(label):
                return f"{label!r} is a category; only an empty value is missing"
            plain = unicodedata.normalize("NFKC", label).casefold().rstrip(".")
            if (twin := self._by_plain_form.setdefault(plain, label)) != label:
                return f"{twin!r} and {label!r} are two categories"
            self.met.add(label)
        return None
