"""The one spelling of a category's feature, `column=category`, and how it is read back."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from typing import Any

# The = of a comparison, as in `age>=18`, is part of a column's name.
_DUMMY = re.compile(r"(.*?[^<>!])=(.*)", re.DOTALL)

# The value of a category in an iterator's row. To a model it is a plain 1.0, and steps tell it
# from a number by its identity.
HOT = float.fromhex("0x1p0")


def dummy_name(column: Any, label: str) -> str:
    return f"{column}={label}"


def split_dummy(name: Any) -> tuple[str, str] | None:
    """The column and the category that a feature's name stands for, if any."""
    found = _DUMMY.match(name) if isinstance(name, str) and "=" in name else None
    return None if found is None else (found[1], found[2])


def has_hot(x: dict[Any, Any]) -> bool:
    hot = HOT
    for value in x.values():  # noqa: SIM110 - any() would cost a generator on every row.
        if value is hot:
            return True
    return False


def decoded_row(
    x: dict[Any, Any], encoded: frozenset[str], numeric: Collection[str]
) -> tuple[dict[Any, Any], frozenset[str]]:
    """`x` with text for each `HOT` category, and for those of the columns known as `encoded`.

    Also returns all those columns. The features of the `numeric` columns stay as they are.
    """
    if not (encoded or has_hot(x)):
        return x, encoded
    found: dict[str, dict[str, str]] = {}
    for name, value in x.items():
        parts = split_dummy(name) if value is HOT or encoded else None
        if parts and (value is HOT or parts[0] in encoded) and parts[0] not in numeric:
            found.setdefault(parts[0], {})[name] = parts[1]
    for column, labels in found.items():
        hot = [name for name in labels if x[name] != 0]
        if len(hot) == 1 and x[hot[0]] == 1 and column not in x:
            label, x = labels[hot[0]], x.copy()
            for name in labels:
                del x[name]
            x[column] = label
            encoded = encoded if column in encoded else encoded | {column}
    return x, encoded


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
