"""What a page asks for."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple, Self

from streamreg.engine.journal.timeline import SPANS
from streamreg.web.answers import HttpError

_LONGEST_WAIT = 20


class PageQuery(NamedTuple):
    target: int
    span: int
    """The seconds of history."""
    find: str
    page: int
    """The search among the coefficients, and the page of what it finds."""
    find_key: str
    key: str | None
    wait: int
    """The seconds before the answer, unless the run ends sooner."""

    @classmethod
    def of(cls, given: Mapping[str, str]) -> Self:
        return cls(
            target=_whole(given, "target"),
            span=min(_whole(given, "span") or int(SPANS[0]), int(SPANS[-1])),
            find=given.get("find", ""),
            page=_whole(given, "page"),
            find_key=given.get("find_key", ""),
            key=given.get("key"),
            wait=min(_whole(given, "wait"), _LONGEST_WAIT),
        )


def matching(names: Iterable[str], search: str) -> list[int]:
    """The places of the names that hold the text, whatever its case and the spaces around it."""
    wanted = search.strip().casefold()
    return [place for place, name in enumerate(names) if wanted in name.casefold()]


def _whole(given: Mapping[str, str], name: str) -> int:
    try:
        return max(0, int(given.get(name, 0)))
    except ValueError:
        raise HttpError(400, f"{name} is {given[name]!r}; expected a whole number") from None
