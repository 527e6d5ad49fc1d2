"""The coefficients in pages, with those of one column or one spline together."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from streamreg.kernels.base.dummy_names import split_dummy
from streamreg.models.protocol import Model, is_forecaster, is_keyed, pooled_of
from streamreg.web.dashboard.history import RecentPoints
from streamreg.web.dashboard.query import PageQuery, matching
from streamreg.web.monitor import View

CHARTS = 10
"""On a page. A group of more coefficients than this is a table, which counts as half a page."""
TABLE_ROWS = 100

_PIECE = re.compile(r"(.*?)\[[^\]]*\.\.[^\]]*\]")
_NUMBER = re.compile(r"((?:(?<!\w)-)?\d+(?:\.\d+)?)")


class Group(NamedTuple):
    """The places of some coefficients among the names. A lone feature has no `column`."""

    column: str | None
    places: list[int]
    charted: bool


def page_of_coefficients(
    view: View, model: Model | None, history: RecentPoints, query: PageQuery
) -> dict[str, Any]:
    pages = _pages(tuple(view.names), _first_shown(view, model), query.find)
    number = min(query.page, len(pages) - 1)
    sizes = [sum(len(group.places) for group in page) for page in pages]
    errors = view.errors[query.target] if view.errors else None
    baselines = set(map(str, view.snapshot.baseline_categories))
    paths = history.paths([view.names[i] for g in pages[number] if g.charted for i in g.places])

    def shown(place: int) -> dict[str, Any]:
        name = view.names[place]
        return {
            "name": name,
            "now": view.fit[query.target, place].tolist(),
            "history": paths.get(name),
            "baseline": name in baselines,
            "aliased": bool(errors and name in errors.aliased),
        }

    return {
        "found": sum(sizes),
        "page": number,
        "first": sum(sizes[:number]),
        "errors": errors and {"kind": errors.kind, "reason": errors.reason},
        "groups": [
            {"column": column, "charted": charted, "shown": list(map(shown, places))}
            for column, places, charted in pages[number]
        ],
    }


def _first_shown(view: View, model: Model | None) -> int:
    """A fleet shares no coefficient, and some other models have no intercept."""
    if not view.snapshot.rows or (is_keyed(model) and is_forecaster(model)):
        return len(view.names)
    lacks = view.snapshot.intercept is None or not getattr(pooled_of(model), "fit_intercept", True)
    return int(lacks)


@lru_cache(maxsize=4)
def _pages(names: tuple[str, ...], first: int, search: str) -> list[list[Group]]:
    pages: list[list[Group]] = [[]]
    room = CHARTS
    for column, places in grouped(names, (i for i in matching(names, search) if i >= first)):
        charted = len(places) <= CHARTS
        for start in range(0, len(places), TABLE_ROWS):
            size = len(places) if charted else CHARTS // 2
            if size > room:
                pages.append([])
                room = CHARTS
            pages[-1].append(Group(column, places[start : start + TABLE_ROWS], charted))
            room -= size
    return pages


def grouped(names: Sequence[str], places: Iterable[int]) -> list[tuple[str | None, list[int]]]:
    """The lone features in their own order, and then each column's, sorted by category."""
    groups: list[tuple[str | None, list[int]]] = []
    columns: dict[str, list[int]] = {}
    for place in places:
        if parts := split_dummy(names[place]):
            columns.setdefault(_PIECE.sub(r"\1", parts[0]), []).append(place)
        elif _PIECE.match(names[place]):
            columns.setdefault(_PIECE.sub(r"\1", names[place]), []).append(place)
        else:
            groups.append((None, [place]))
    for column, members in columns.items():
        groups.append((column, sorted(members, key=lambda place: _natural(names[place]))))
    return groups


def _natural(name: str) -> list[Any]:
    """So that `hour=2` comes before `hour=10`."""
    return [float(part) if i % 2 else part for i, part in enumerate(_NUMBER.split(name))]
