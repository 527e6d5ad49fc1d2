"""The text of a term, such as `lag(temp,1d)` or `km*zone`, as a tree. Nothing is evaluated."""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any, NamedTuple

from streamreg.errors import UsageError, no_such_column
from streamreg.spans import as_span

TRANSFORMS = ("log", "log1p", "sqrt")
CALENDAR = ("hour", "weekday", "month", "holiday")
FUNCTIONS = (*TRANSFORMS, "spline", *CALENDAR, "lag")
TARGET = "y"
"""In a lag it stands for the target, unless a column has that name."""
MAX_POWER = 50
MAX_LAG = 10_000

_MAX_OPERATORS = 30
_CALL = re.compile(r"(\w+) *\((.*)\)", re.DOTALL)
# What other languages call these functions.
_SYNONYMS = {"ln": "log", "shift": "lag", "s": "spline", "bs": "spline", "ns": "spline"}
_SYNONYMS |= {"dayofweek": "weekday", "dow": "weekday", "day": "weekday"}

IsColumn = Callable[[str], bool]


class Node(NamedTuple):
    """A column, which has no `function`, or else a function, `*` or `^` of its `parts`."""

    name: str
    function: str = ""
    parts: tuple[Node, ...] = ()
    arguments: tuple[str, ...] = ()

    def columns(self, within: tuple[str, ...] = ()) -> Iterator[tuple[str, tuple[str, ...]]]:
        """Each column that it reads, with the functions round it from the outside in."""
        if not self.function:
            yield self.name, within
        for part in self.parts:
            yield from part.columns((*within, self.function))

    def walk(self) -> Iterator[Node]:
        yield self
        for part in self.parts:
            yield from part.walk()

    @property
    def text(self) -> str:
        """What parses to this node again, whichever columns there are."""
        if self.function:
            return spelled(self.function, [part.text for part in self.parts], self.arguments)
        plain = re.fullmatch(r"[^*^(),`\s]([^*^(),`]*[^*^(),`\s])?", self.name)
        return self.name if plain else f"`{self.name}`"


def spelled(function: str, parts: Iterable[object], arguments: Iterable[object] = ()) -> str:
    items = map(str, (*parts, *arguments))
    return function.join(items) if function in "*^" else f"{function}({','.join(items)})"


def split_terms(text: str, separator: str = ",") -> list[str]:
    """The items between the separators that are outside parentheses and backticks."""
    return [item.strip() for item in rejoined(text.split(separator), separator)]


def rejoined(items: list[str], separator: str = ",") -> list[str]:
    """`items`, with those joined again that were parted inside parentheses or backticks."""
    result, start = [], 0
    while start < len(items):
        stop = _end_of_term(items, start)
        result.append(separator.join(items[start:stop]))
        start = stop
    return result


def _end_of_term(items: list[str], start: int) -> int:
    """An item whose parentheses or backticks never close stands alone."""
    depth, quoted = 0, False
    for place in range(start, len(items)):
        pieces = items[place].split("`")
        bare = "".join(pieces[quoted::2])
        depth += bare.count("(") - bare.count(")")
        quoted ^= len(pieces) % 2 == 0
        if depth <= 0 and not quoted:
            return place + 1
        if depth > _MAX_OPERATORS:
            break
    return start + 1


def parse(text: str, is_column: IsColumn = lambda name: False) -> Node:
    """A column of the exact name wins, and whatever is no term is taken for a column.

    >>> [part.name for part in parse("log( km ) * zone").parts]
    ['log(km)', 'zone']
    """
    if is_column(text):
        return Node(text)
    text = text.strip()
    if re.fullmatch("`[^`]+`", text):
        return Node(text[1:-1])
    if is_column(text) or sum(map(text.count, "*^(")) > _MAX_OPERATORS:
        return Node(text)
    *left, right = split_terms(text, "*")
    if left:
        if not all([*left, right]):
            return Node(text)
        return _node("*", [parse("*".join(left), is_column), parse(right, is_column)])
    *left, right = split_terms(text, "^")
    if left and all(left):
        if not (right.isdecimal() and 2 <= int(right) <= MAX_POWER):
            raise _wrong(text, f"a whole power from 2 to {MAX_POWER}, as in {left[0]}^2")
        return _applied("^", parse("^".join(left), is_column), str(int(right)))
    call = _CALL.fullmatch(text)
    if call and call[1] in FUNCTIONS:
        return _call(text, call[1], call[2], is_column)
    return Node(text)


def _call(text: str, function: str, inside: str, is_column: IsColumn) -> Node:
    first, *arguments = [inside] if is_column(inside) else split_terms(inside)
    if not first:
        raise _wrong(text, f"a column between the parentheses, as in {function}(x)")
    if function in CALENDAR:
        # A time may be in several columns, as in hour(Date,Hour).
        time = parse(",".join([first, *arguments]), is_column)
        if time.function:
            raise _wrong(text, f"a column of times, as in {function}(time)")
        return _node(function, [time])
    part = parse(first, is_column)
    if function == "lag":
        if len(arguments) != 1 or not _is_lag(arguments[0]):
            examples = f"lag({first},24) or lag({first},1d)"
            raise _wrong(text, f"1 to {MAX_LAG:,} rows or a duration, as in {examples}")
        return _node(function, [part], arguments)
    if function == "spline":
        if arguments and not _are_knots(arguments):
            raise _wrong(text, f"spline({first}), or rising knots as in spline({first},0,10,20)")
        return _node(function, [part], arguments)
    if arguments:
        raise _wrong(text, f"{function}({first})")
    return _applied(function, part)


def _applied(function: str, part: Node, *arguments: str) -> Node:
    """A function of a lag is the lag of that function, which checks each value as it comes."""
    if part.function == "lag":
        return _node("lag", [_applied(function, part.parts[0], *arguments)], part.arguments)
    return _node(function, [part], arguments)


def _node(function: str, parts: list[Node], arguments: Iterable[str] = ()) -> Node:
    arguments = tuple(arguments)
    name = spelled(function, [part.name for part in parts], arguments)
    return Node(name, function, tuple(parts), arguments)


def _is_lag(text: str) -> bool:
    try:
        span = as_span(text)
    except ValueError:
        return False
    return not isinstance(span, int) or 1 <= span <= MAX_LAG


def _are_knots(texts: list[str]) -> bool:
    try:
        knots = list(map(float, texts))
    except ValueError:
        return False
    return len(knots) > 1 and knots == sorted(set(knots))


def _wrong(text: str, expected: str) -> UsageError:
    return UsageError(f"the term {text!r} is wrong; expected {expected}")


def no_such_term(owner: str, text: str, name: str, columns: Collection[object]) -> UsageError:
    """The error for the term `text`, whose part `name` is not among the `columns` of `owner`."""
    known = [str(column) for column in columns]
    nearest = nearest_term(text, known)
    if nearest in (text, *known):
        return no_such_column(owner, name, known)
    hint = f"Did you mean {nearest!r}? Terms are made of {', '.join(FUNCTIONS)}, * and ^."
    return UsageError(f"{owner} has no column {name!r}. {hint} Columns: {', '.join(known[:50])}")


def nearest_term(text: str, columns: list[str]) -> str:
    """`text` with the slips in its functions, its signs and its columns mended, if it can be."""
    text = text.strip()
    if text in columns or sum(map(text.count, "*^(")) > _MAX_OPERATORS:
        return text
    mended = text.replace("**", "^").replace("[", "(").replace("]", ")").replace(":", "*")
    mended += ")" * (mended.count("(") - mended.count(")"))
    for sign in "*^":
        if len(parts := split_terms(mended, sign)) > 1:
            return sign.join(p if p.isdecimal() else nearest_term(p, columns) for p in parts)
    call = _CALL.fullmatch(mended)
    if call and (function := _nearest_function(call[1])):
        first, *arguments = split_terms(call[2])
        inner = nearest_term(first, columns)
        if call[1] in FUNCTIONS or inner in (*columns, TARGET) or "(" in inner:
            return spelled(function, [inner], arguments)
    nearest = difflib.get_close_matches(text, columns, n=1, cutoff=0.5)
    return nearest[0] if nearest else text


def _nearest_function(name: str) -> str | None:
    name = name.lower()
    # Of two that are as near, such as log and lag, the earlier one is the likelier.
    scores = {each: difflib.SequenceMatcher(None, name, each).ratio() for each in FUNCTIONS}
    best = max(scores, key=scores.__getitem__)
    return _SYNONYMS.get(name) or (best if scores[best] >= 0.55 else None)


def reading_order(features: Iterable[Any]) -> list[Any]:
    """Each column's categories together and sorted, where a model has them as they appeared.

    >>> reading_order(["km", "hour=13", "zone=north", "hour=5", "zone=east"])
    ['km', 'hour=5', 'hour=13', 'zone=east', 'zone=north']
    """
    columns: dict[str, list[Any]] = {}
    for feature in features:
        columns.setdefault(str(feature).partition("=")[0], []).append(feature)

    def with_padded_numbers(feature: Any) -> str:
        return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(feature))

    return [name for names in columns.values() for name in sorted(names, key=with_padded_numbers)]
