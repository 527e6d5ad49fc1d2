"""Which features of a pipeline came from which of its columns or terms, and the steps for fewer."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from streamreg.features.lags import Lags
from streamreg.features.one_hot import OneHot
from streamreg.features.terms import Terms
from streamreg.formula import Node, parse


def of_columns(
    features: Iterable[Any], dropped: Collection[str], kept: Collection[str]
) -> set[Any]:
    """The features of a `dropped` column: itself, its categories, lags, powers and products."""
    dropped, kept = ([parse(text).name for text in texts] for texts in (dropped, kept))
    return {
        name
        for name in features
        if name not in kept
        and not any(name.startswith(f"{column}=") for column in kept)
        and any(_has_factor(name, column, r"=|\[t-|\^") for column in dropped)
    }


def of_terms(features: Iterable[Any], dropped: Collection[str], kept: Collection[str]) -> set[Any]:
    """The features of the `dropped` terms. Each is of the longest product whose factors it has."""
    factors = {text: list(_factors(parse(text))) for text in (*kept, *dropped)}

    def term_of(name: str) -> str | None:
        fitting = (t for t in factors if all(_has_factor(name, f, r"=|\[") for f in factors[t]))
        return max(fitting, key=lambda t: (len(factors[t]), len(t)), default=None)

    return {name for name in features if term_of(name) in dropped}


def _factors(node: Node) -> Iterator[str]:
    if node.function == "*":
        for part in node.parts:
            yield from _factors(part)
    else:
        yield node.name


def _has_factor(feature: str, name: str, suffixes: str) -> bool:
    return bool(re.search(rf"(^|\*){re.escape(name)}({suffixes}|\*|$)", feature))


def narrowed_lags(lags: Lags, columns: Collection[str]) -> Lags:
    result, state = lags.clone(), lags._get_state()
    state["features"] = [[item for item in row if item[0] in columns] for row in state["features"]]
    result._set_state(state)
    return result


def copy_categories(source: OneHot, result: OneHot, columns: Collection[str]) -> None:
    state = source._get_state()
    kept = {
        name: [i for i in state[name] if i[0] in columns] for name in ("categories", "overflow")
    }
    result._set_state(kept | {"numeric": []})


def copy_memories(source: Terms, result: Terms) -> None:
    """The knots of the splines and the values of the lags that both have."""
    known = {term.name: term for term in source._memories}
    for term in result._memories:
        if term.name in known:
            term._set_own_state(known[term.name]._own_state())
