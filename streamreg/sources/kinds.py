"""What a column holds, by its first values, and so how a feature is read, in any source."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from enum import Enum
from typing import NamedTuple

from streamreg.errors import UsageError, listed
from streamreg.sources.source import Fields
from streamreg.sources.times import spelling_of_dates

log = logging.getLogger("streamreg")


class Kind(Enum):
    EMPTY = "no values"
    NUMBERS = "numbers"
    DATES = "dates"
    TEXT = "text"
    UNITS = "numbers with a unit"
    FORMATTED = "formatted numbers"
    BASE64 = "base64"


# Numbers that cannot be read. As categories they would give a useless fit, in silence.
_UNREADABLE = {
    Kind.UNITS: "{owner} has a unit in the cells of {name}, as in {example!r}. Remove it",
    Kind.FORMATTED: "{name} holds numbers with a comma, a currency or a percent sign. Send them "
    "in the form 1234.5",
    Kind.BASE64: "{name} holds base64, as Kafka Connect writes a decimal, and no schema gives its "
    "scale. Give --registry if the topic has one, set schemas.enable=true on the converter or "
    "decimal.handling.mode=double on Debezium",
}


class Content(NamedTuple):
    """What most cells of a column hold."""

    kind: Kind
    example: str = ""
    """The commonest cell that is no number."""
    spelling: str | None = None
    """How dates are written, as `Fields.dates` keeps it. Times of day are plain seconds."""

    def refuse_unreadable_numbers(self, name: str, owner: str = "") -> None:
        if self.kind in _UNREADABLE:
            problem = _UNREADABLE[self.kind].format(owner=owner, name=name, example=self.example)
            raise UsageError(f"{problem}, or pass --categorical {name} if these are categories")


def content_of(
    numbers: int,
    words: Counter[str],
    time_format: str | None,
    kind_of_words: Callable[[Counter[str]], Kind],
) -> Content:
    """The majority decides. `kind_of_words` knows the numbers that its source cannot read."""
    if numbers >= words.total():
        return Content(Kind.NUMBERS if numbers else Kind.EMPTY)
    example = words.most_common(1)[0][0]
    if (spelling := spelling_of_dates(words, time_format)) is not None:
        return Content(Kind.DATES, example, spelling)
    return Content(kind_of_words(words), example)


def with_features(fields: Fields, contents: Mapping[str, Content], owner: str = "") -> Fields:
    """The fields with these features, which stay unsettled while a required one has no values."""
    kinds = dict.fromkeys(contents, Kind.TEXT)
    for name, content in contents.items():
        if name not in fields.categorical:
            content.refuse_unreadable_numbers(name, owner)
            kinds[name] = content.kind
    categorical = tuple(name for name, kind in kinds.items() if kind is Kind.TEXT)
    # Where text may be missing too, a feature with no values may yet be of either kind.
    settled = (
        fields.optional_features and not fields.optional_text
    ) or Kind.EMPTY not in kinds.values()
    fields = replace(fields, features=tuple(kinds), categorical=categorical, settled=settled)
    return with_dates(fields, contents)


def with_dates(fields: Fields, contents: Mapping[str, Content]) -> Fields:
    """Adds the numeric features that hold dates to those that are known to."""
    dates = {
        name: content.spelling
        for name, content in contents.items()
        if content.spelling is not None and name not in fields.categorical
    }
    return replace(fields, dates=dates | fields.dates)


def log_choice(features: Collection[str], left_out: Collection[str]) -> None:
    log.info("Features: %s", listed(features))
    if left_out:
        log.warning("Left out: %s. To use one, name it among the features", listed(left_out))
