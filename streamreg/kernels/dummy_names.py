"""The one spelling of a category's feature, `column=category`, and how it is read back."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

# The = of a comparison, as in `age>=18`, is part of a column's name.
_DUMMY = re.compile(r"(.*?[^<>!])=(.*)", re.DOTALL)


def dummy_name(column: Any, label: str) -> str:
    return f"{column}={label}"


def split_dummy(name: Any) -> tuple[str, str] | None:
    """The column and the category that a feature's name stands for, if any."""
    found = _DUMMY.match(name) if isinstance(name, str) and "=" in name else None
    return None if found is None else (found[1], found[2])


def find_dummies(names: Sequence[Any]) -> tuple[dict[str, list[int]], list[list[int]]]:
    """The places of each column's categories, and of each product with its two factors.

    A product is named `feature*column=category`, and is listed after any that is its factor.
    """
    dummies = {name: parts[0] for name in names if (parts := split_dummy(name))}
    places = {str(name): place for place, name in enumerate(names)} if dummies else {}
    groups: dict[str, list[int]] = {}
    products = []
    for name, column in dummies.items():
        cut = name.rfind("*")
        while cut >= 0 and not (name[cut + 1 :] in dummies and name[:cut] in places):
            cut = name.rfind("*", 0, cut)
        if cut < 0:
            groups.setdefault(column, []).append(places[name])
        else:
            products.append([places[name], places[name[:cut]], places[name[cut + 1 :]]])
    return groups, sorted(products, key=lambda product: len(names[product[0]]))
