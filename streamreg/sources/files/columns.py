"""Decides which of a table's columns are read, and whether as numbers or as text."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from streamreg.errors import UsageError, no_such_column
from streamreg.kernels.text.record_cells import is_missing
from streamreg.sources.files.cells import Cells
from streamreg.sources.files.header import loosely
from streamreg.sources.files.numbers import all_plain, is_number, unit_of
from streamreg.sources.kinds import Content, Kind, content_of, log_choice, with_features
from streamreg.sources.source import Fields
from streamreg.sources.time_parts import time_columns

_TEXTS_JUDGED = 100
_PANDAS_INDEX = re.compile(r"__index_level_\d+__|Unnamed: \d+(?:\.\d+)?")


Kinds = dict[int, Content]


def named_columns(fields: Fields, times: Sequence[str]) -> list[str]:
    """`times` are the columns of the time."""
    features = fields.features or fields.categorical
    others = *_other_roles(fields, times), *fields.passed, *fields.selection.columns
    return list(dict.fromkeys([*features, *others]))


def _other_roles(fields: Fields, times: Sequence[str]) -> list[str]:
    return [*fields.targets, *filter(None, [fields.weight]), *times, *fields.tags]


def kind_of(sample: Cells, slot: int, time_format: str | None) -> Content:
    if slot in sample.texts and all_plain(sample.texts[slot].cells.labels):
        return Content(Kind.NUMBERS)
    numbers = int((~np.isnan(np.delete(sample.values[:, slot], list(sample.faults)))).sum())
    counts = sample.texts[slot].counts() if slot in sample.texts else Counter()
    present = [(text, count) for text, count in counts.items() if not is_missing(text)]
    step = 1 + len(present) // _TEXTS_JUDGED
    words: Counter[str] = Counter()
    for place, (text, count) in enumerate(present):
        # Of the cells that occur once, a few stand for all.
        if count > 1 or place % step == 0:
            share = count if count > 1 else step
            if is_number(text):
                numbers += share
            else:
                words[text] = share
    return content_of(numbers, words, time_format, _kind_of_words)


def _kind_of_words(words: Counter[str]) -> Kind:
    units = {unit_of(text) for text in words}
    return Kind.UNITS if len(units) == 1 and None not in units else Kind.TEXT


class Columns:
    """One file's column names. A name that is not there as given may differ in case or spacing."""

    def __init__(self, owner: str, names: Sequence[str], fields: Fields, optional_targets: bool):
        self.owner = owner
        self.names = names
        self._renamed = fields.renamed
        self._exact: dict[str, list[int]] = {}
        self._loose: dict[str, list[int]] = {}
        self._unnamed: dict[str, list[int]] = {}
        for place, name in enumerate(names):
            if name:
                self._exact.setdefault(name, []).append(place)
                self._loose.setdefault(loosely(name), []).append(place)
            else:
                for alias in f"column {place + 1}", _unnamed(place):
                    self._unnamed[alias] = [place]
        if names and names[0].startswith("#"):
            # numpy's savetxt writes its header as a comment.
            self._loose.setdefault(loosely(names[0][1:]), [0])
        self.times: tuple[str, ...] = ()
        """The columns of the time. A name with a comma lists several, unless a column has it."""
        if fields.time:
            is_one = self.find(fields.time) is not None
            self.times = (fields.time,) if is_one else time_columns(fields.time)
        for name in [*fields.targets, *named_columns(fields, self.times)]:
            if self.find(name) is None and not (optional_targets and name in fields.targets):
                error = no_such_column(owner, name, filter(None, names))
                if all(map(is_number, " ".join(names).split())):
                    raise UsageError(f"{error}. If it has no header, name them with --columns")
                raise error

    def find(self, name: str) -> int | None:
        spellings = [name, *([self._renamed[name]] if name in self._renamed else [])]
        matches = [self._exact.get(spelling) for spelling in spellings]
        matches += [self._loose.get(loosely(spelling)) for spelling in spellings]
        matches += [self._unnamed.get(loosely(spelling)) for spelling in spellings]
        places = next(filter(None, matches), None)
        if places and len(places) > 1:
            raise UsageError(
                f"{self.owner} has {name!r} as column {places[0] + 1} and again as column "
                f"{places[1] + 1}. Rename one of them"
            )
        return places[0] if places else None

    def to_judge(self, fields: Fields) -> list[int]:
        """The columns whose cells `settle` needs to see."""
        if fields.features is None:
            return list(range(len(self.names)))
        places = map(self.find, named_columns(fields, self.times))
        return sorted({place for place in places if place is not None})

    def undecided(self, fields: Fields) -> set[int]:
        """The columns that may yet turn out to be features of either kind."""
        decided = map(self.find, [*_other_roles(fields, self.times), *fields.categorical])
        return set() if fields.settled else set(self.to_judge(fields)).difference(decided)

    def check_targets(self, fields: Fields, kinds: Kinds) -> None:
        for name, (kind, example, _) in self.contents(fields.targets, kinds).items():
            if kind not in (Kind.NUMBERS, Kind.EMPTY):
                raise UsageError(
                    f"{self.owner} has {kind.value} in the target {name}, such as "
                    f"{example[:40]!r}; expected plain numbers"
                )

    def settle(self, fields: Fields, kinds: Kinds) -> Fields:
        """The fields, by the `kinds` of the first rows. They stay open while a feature is empty."""
        features = fields.features if fields.features is not None else self._choose(fields, kinds)
        return with_features(fields, self.contents(features, kinds), self.owner)

    def contents(self, names: Sequence[str], kinds: Kinds) -> dict[str, Content]:
        return {name: kinds[self.find(name) or 0] for name in names}

    def _choose(self, fields: Fields, kinds: Kinds) -> tuple[str, ...]:
        taken = {self.find(name) for name in _other_roles(fields, self.times)}
        categorical = {self.find(name): name for name in fields.categorical}
        old_names = {self.find(old): old for old in fields.renamed}
        chosen, left_out = [], []
        for place, name in enumerate(self.names):
            kind, example, _ = kinds[place]
            if place in categorical:
                chosen.append(categorical[place])
            elif place in taken or (not name and kind is Kind.EMPTY):
                continue
            elif not name:
                left_out.append(_unnamed(place))
            elif _PANDAS_INDEX.fullmatch(name):
                left_out.append(f"{name} (pandas' name for a column that had none)")
            elif kind is Kind.NUMBERS:
                chosen.append(old_names.get(place, name))
            elif kind is Kind.EMPTY:
                left_out.append(f"{name} (no values in the first rows)")
            else:
                first = "; remove the unit first" if kind is Kind.UNITS else ""
                left_out.append(f"{name} ({kind.value}, such as {example[:40]!r}{first})")
        if not chosen:
            raise UsageError(
                f"{self.owner} has no numeric column to use as a feature. "
                f"Name some with --features. Left out: {', '.join(left_out) or 'none'}"
            )
        log_choice(chosen, left_out)
        return tuple(chosen)


def _unnamed(place: int) -> str:
    return f"column {place + 1} (no name)"
