"""What the first records say about their fields: their names, and whether they hold numbers."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date, time
from itertools import islice
from math import isnan
from typing import Any

import msgspec

from streamreg.errors import UsageError, listed
from streamreg.kernels.text.record_cells import to_number
from streamreg.kernels.text.records import Ignored, RecordReader, RejectedRecord
from streamreg.sources.formats.base64_decimals import are_decimals, may_be_decimals
from streamreg.sources.formats.layout import Layout
from streamreg.sources.formats.options import FormatOptions
from streamreg.sources.formats.parser import Parser
from streamreg.sources.kinds import Content, Kind, content_of, with_features
from streamreg.sources.source import METADATA, TIMESTAMP, Fields
from streamreg.sources.terms import for_source
from streamreg.sources.time_parts import time_columns

Sample = Sequence[tuple[str, bytes | None]]
"""Each record's topic and value."""

SAMPLE_RECORDS = 200
MAX_WAIT_RECORDS = 20
MAX_FIELDS = 5000
MAX_PATH_KEYS = 16
MAX_NAME_LENGTH = 200
_FORMATTED_NUMBER = re.compile(r"[-+]?(?:[$€£¥₹] ?[\d.,]+|[\d.,]+ ?[%$€£¥₹]|[\d.]+,[\d.,]+)")


@dataclass(slots=True)
class _Tally:
    numbers: int = 0
    dates: int = 0
    times: int = 0
    """Of the numbers, those that are typed as dates and as times of day."""
    structures: int = 0
    words: Counter[str] = field(default_factory=Counter)

    def add(self, cell: Any) -> None:
        try:
            self.numbers += not isnan(to_number(cell))
            self.dates += isinstance(cell, date)
            self.times += isinstance(cell, time)
        except ValueError:
            if isinstance(cell, (dict, list, msgspec.Struct)):
                self.structures += 1
            else:
                self.words[str(cell)[:MAX_NAME_LENGTH]] += 1

    def needs_more(self, rows: int) -> bool:
        """A run of bare numbers ends the sample early, and a lack of values prolongs it."""
        mixed = self.numbers < rows or self.dates > 0
        return self.numbers + self.words.total() < 2 or (mixed and rows < SAMPLE_RECORDS)

    def content(self, time_format: str | None) -> Content:
        content = content_of(self.numbers, self.words, time_format, _kind_of_words)
        is_typed = content.kind is Kind.NUMBERS and 2 * self.dates > self.numbers
        return Content(Kind.DATES, spelling="") if is_typed else content

    @property
    def has_shown_little(self) -> bool:
        return self.numbers + self.structures == 0 and self.words.total() < 2

    @property
    def in_doubt(self) -> bool:
        """One word may be a stray in a column of numbers, and a few may be base64."""
        return self.numbers == 0 and (self.words.total() == 1 or may_be_decimals(self.words))


def _kind_of_words(words: Counter[str]) -> Kind:
    if words.total() > 1 and all(_FORMATTED_NUMBER.fullmatch(word.strip()) for word in words):
        return Kind.FORMATTED
    return Kind.BASE64 if are_decimals(words) else Kind.TEXT


class SchemaInference:
    """Looks at records without consuming them."""

    def __init__(self, parser: Parser, options: FormatOptions) -> None:
        self._parser = parser
        self._options = options

    def names(self, values: Sample) -> dict[str, float]:
        """The share of the first rows that has each field."""
        counts: Counter[str] = Counter()
        rows = 0
        for value, envelope in islice(self._rows(self._reader([]), values), SAMPLE_RECORDS):
            row_path = Layout.row_paths[envelope]
            try:
                row = self._parser.document(value, row_path)
            except RejectedRecord:  # A fault in a field that the reader steps over.
                continue
            for key in row_path:
                row = row.get(key) if isinstance(row, dict) else None
            rows += 1
            names = self._options.columns or islice(_leaves(row, "", 1), MAX_FIELDS)
            counts.update(name for name in names if name in counts or len(counts) < MAX_FIELDS)
        return {name: count / rows for name, count in counts.items()}

    def settle(
        self, fields: Fields, values: Sample, choose: bool
    ) -> tuple[Fields, bool, list[str]]:
        """The fields that `values` suggest, whether more records may change them, and what is left.

        The fields stay unsettled if `values` hold no row to judge by.
        """
        if fields.terms or fields.target_term:
            fields = for_source(fields, "the stream", self.names(values))
        if fields.features is not None:
            unknown = [name for name in fields.features if name not in fields.categorical]
            unknown = [name for name in unknown if name not in METADATA]
            tallies, rows = self._tally(fields, [*unknown, *fields.targets], values)
            judged = self._with_features(fields, fields.features, tallies)
            in_doubt = judged.settled and any(tallies[name].in_doubt for name in unknown)
            return judged, in_doubt and rows < MAX_WAIT_RECORDS, []

        shares = self.names(values)
        if not shares:
            return fields, False, []
        if not choose:
            raise UsageError(f"Name the features with --features. Fields seen: {listed(shares)}")
        return self._choose(fields, shares, values)

    def _choose(
        self, fields: Fields, shares: dict[str, float], values: Sample
    ) -> tuple[Fields, bool, list[str]]:
        if len(shares) >= MAX_FIELDS:
            raise UsageError(f"The records have {MAX_FIELDS} fields or more. Name the features")
        old_names = {new: old for old, new in fields.renamed.items()}
        taken = {*fields.targets, fields.weight, fields.time, *fields.tags, *METADATA, "__deleted"}
        taken.update(time_columns(fields.time) if fields.time else ())
        free: defaultdict[str, float] = defaultdict(float)
        for name, share in shares.items():
            free[old_names.get(name, name)] += share
        tallies, rows = self._tally(fields, [name for name in free if name not in taken], values)
        numeric = [
            name
            for name, tally in tallies.items()
            if name in fields.categorical
            or (tally.content(None).kind is Kind.NUMBERS and not tally.times and free[name] >= 0.5)
        ]
        chosen = dict.fromkeys([*numeric, *fields.categorical])
        left_out = [name for name in tallies if name not in chosen]
        in_doubt = rows < MAX_WAIT_RECORDS and any(
            tallies[name].has_shown_little for name in left_out
        )
        if not chosen and not in_doubt:
            raise UsageError(
                f"The records have no numeric field to use as a feature. Name the features."
                f" Fields seen: {listed(shares)}"
            )
        if not chosen:
            return fields, True, left_out
        return self._with_features(fields, tuple(chosen), tallies), in_doubt, left_out

    def _with_features(
        self, fields: Fields, features: Sequence[str], tallies: dict[str, _Tally]
    ) -> Fields:
        contents = {TIMESTAMP: Content(Kind.NUMBERS)}
        contents |= {n: tally.content(self._options.time_format) for n, tally in tallies.items()}
        for name in contents.keys() & fields.targets:
            contents[name].refuse_unreadable_numbers(name)
        # The record's key and the categorical features have no tally.
        return with_features(fields, {n: contents.get(n, Content(Kind.TEXT)) for n in features})

    def _tally(
        self, fields: Fields, names: Sequence[str], values: Sample
    ) -> tuple[dict[str, _Tally], int]:
        reader = self._reader([spellings(fields, name) for name in names])
        tallies = [_Tally() for _ in names]
        open_columns = list(range(len(names)))
        rows = 0
        for _ in self._rows(reader, values):
            for column in open_columns:
                tallies[column].add(reader.cell(column))
            rows += 1
            if rows % MAX_WAIT_RECORDS == 0:
                open_columns = [c for c in open_columns if tallies[c].needs_more(rows)]
                if not open_columns:
                    break
        return dict(zip(names, tallies, strict=True)), rows

    def _reader(self, columns: Sequence[Sequence[str]]) -> RecordReader:
        layout = Layout(columns, self._options.columns)
        return RecordReader(layout, self._parser, self._options.updates)

    @staticmethod
    def _rows(reader: RecordReader, values: Sample) -> Iterator[tuple[bytes, int]]:
        for topic, value in values:
            reader.enter(topic)
            try:
                if value:
                    yield value, reader.open(value)
            except (Ignored, RejectedRecord):
                continue


def spellings(fields: Fields, name: str) -> tuple[str, ...]:
    return (name, fields.renamed[name]) if name in fields.renamed else (name,)


def _leaves(node: Any, prefix: str, depth: int) -> Iterator[str]:
    if not isinstance(node, dict):
        return
    for key, child in node.items():
        if len(prefix) + len(key) >= MAX_NAME_LENGTH:
            # No record has the shortened name, so it is listed among those left out.
            yield (prefix + key[:40])[:40] + "…"
            continue
        is_object = isinstance(child, dict) and child and child.keys() != {"scale", "value"}
        if is_object and depth < MAX_PATH_KEYS:
            yield from _leaves(child, f"{prefix}{key}.", depth + 1)
        else:
            yield prefix + key
