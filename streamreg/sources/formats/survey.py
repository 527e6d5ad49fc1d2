"""What the first records say about their fields: their names, and whether they hold numbers."""

from __future__ import annotations

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, time
from itertools import islice
from math import isnan
from typing import Any

import msgspec

from streamreg.errors import UsageError
from streamreg.kernels.record_cells import to_number
from streamreg.kernels.records import Ignored, RecordReader, Refused
from streamreg.sources.formats.base64_decimals import Base64Evidence
from streamreg.sources.formats.layout import Layout
from streamreg.sources.formats.options import FormatOptions
from streamreg.sources.formats.parser import Parser
from streamreg.sources.source import KEY, METADATA, Fields
from streamreg.sources.time_parts import time_columns
from streamreg.sources.times import spelling_of_dates

log = logging.getLogger("streamreg")

Sample = Sequence[tuple[str, bytes | None]]
"""Each record's topic and value."""

SAMPLE_RECORDS = 200
MAX_WAIT_RECORDS = 20
MAX_FIELDS = 5000
MAX_PATH_KEYS = 16
MAX_NAME_LENGTH = 200
_DECORATED_NUMBER = re.compile(r"[-+]?(?:[$€£¥₹] ?[\d.,]+|[\d.,]+ ?[%$€£¥₹]|[\d.]+,[\d.,]+)")


@dataclass(slots=True)
class _Tally:
    numbers: int = 0
    dates: int = 0
    texts: int = 0
    base64: Base64Evidence = field(default_factory=Base64Evidence)
    decorated: int = 0
    structures: int = 0
    spelled: Counter[str] = field(default_factory=Counter)
    """The texts and the dates."""

    def add(self, cell: Any) -> None:
        try:
            self.numbers += not isnan(to_number(cell))
            self.dates += isinstance(cell, (date, time))
            if isinstance(cell, date):
                self.spelled[cell.isoformat()] += 1
        except ValueError:
            if isinstance(cell, (dict, list, msgspec.Struct)):
                self.structures += 1
            else:
                self.texts += 1
                self.spelled[str(cell)[:MAX_NAME_LENGTH]] += 1
                self.base64.add(cell)
                if isinstance(cell, str) and len(cell) < 50:
                    self.decorated += bool(_DECORATED_NUMBER.fullmatch(cell.strip()))

    def needs_more(self, rows: int) -> bool:
        """A run of bare numbers ends the sample early, and a lack of values prolongs it."""
        mixed = self.numbers < rows or self.dates > 0
        return self.numbers + self.texts < 2 or (mixed and rows < SAMPLE_RECORDS)

    @property
    def is_text(self) -> bool:
        return self.texts > self.numbers

    @property
    def in_doubt(self) -> bool:
        """One word may be a stray in a column of numbers, and a few may be base64."""
        return self.numbers == 0 and (self.texts == 1 or self.base64.is_possible)


class Survey:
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
            except Refused:  # A fault in a field that the reader steps over.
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
        if fields.features is not None:
            unknown = [name for name in fields.features if name not in fields.categorical]
            unknown = [name for name in unknown if name not in METADATA]
            tallies, rows = self._tally(fields, [*unknown, *fields.targets], values)
            judged = _with_kinds(fields, fields.features, tallies, self._options.time_format)
            if not all(tallies[name].numbers or tallies[name].texts for name in unknown):
                return replace(judged, settled=False), False, []
            return judged, _few(rows) and any(tallies[name].in_doubt for name in unknown), []

        shares = self.names(values)
        if not shares:
            return fields, False, []
        if not choose:
            raise UsageError(f"Name the features with --features. Fields seen: {_listed(shares)}")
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
            or (tally.numbers > tally.dates and not tally.is_text and free[name] >= 0.5)
        ]
        chosen = dict.fromkeys([*numeric, *fields.categorical])
        left_out = [name for name in tallies if name not in chosen]
        in_doubt = _few(rows) and any(
            tallies[name].numbers + tallies[name].structures == 0 and tallies[name].texts < 2
            for name in left_out
        )
        if not chosen and not in_doubt:
            raise UsageError(
                f"The records have no numeric field to use as a feature. Name the features."
                f" Fields seen: {_listed(shares)}"
            )
        if not chosen:
            return fields, True, left_out
        return _with_kinds(fields, tuple(chosen), tallies, None), in_doubt, left_out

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
            except (Ignored, Refused):
                continue


def spellings(fields: Fields, name: str) -> tuple[str, ...]:
    return (name, fields.renamed[name]) if name in fields.renamed else (name,)


def log_choice(features: Sequence[str], left_out: Sequence[str]) -> None:
    log.info("Features: %s", _listed(features))
    if left_out:
        log.warning("Left out: %s. To use one, name it among the features", _listed(left_out))


def _with_kinds(
    fields: Fields, features: tuple[str, ...], tallies: dict[str, _Tally], time_format: str | None
) -> Fields:
    dates = {}
    for name, tally in tallies.items():
        mostly_dates = tally.is_text or 2 * tally.dates > tally.numbers
        is_open = mostly_dates and name in features and name not in fields.categorical
        if is_open and (spelling := spelling_of_dates(tally.spelled, time_format)) is not None:
            dates[name] = spelling
    tallies = {name: tally for name, tally in tallies.items() if name not in dates}
    text = {name for name, tally in tallies.items() if tally.is_text and name in features}
    for name in [*features, *fields.targets]:
        tally = tallies.get(name)
        if tally is None or not tally.is_text or name in fields.categorical:
            continue
        if tally.decorated == tally.texts > 1:
            raise UsageError(
                f"{name} holds numbers with a comma, a currency or a percent sign. Send them in"
                f" the form 1234.5, or pass --categorical {name} if these are categories"
            )
        if tally.base64.is_convincing:
            raise UsageError(
                f"{name} holds base64, as Kafka Connect writes a decimal, and no schema gives its"
                " scale. Give --registry if the topic has one, set schemas.enable=true on the"
                " converter or decimal.handling.mode=double"
                f" on Debezium, or pass --categorical {name} if these are categories"
            )
    text.update(fields.categorical, [KEY])
    categorical = tuple(name for name in features if name in text)
    return replace(fields, features=features, categorical=categorical, settled=True, dates=dates)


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


def _few(rows: int) -> bool:
    return rows < MAX_WAIT_RECORDS


def _listed(names: Sequence[str] | dict[str, float]) -> str:
    more = f" and {len(names) - 50} more" if len(names) > 50 else ""
    return ", ".join(islice(names, 50)) + more
