"""Which columns to read for features and a target that are written as terms."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from streamreg.errors import UsageError
from streamreg.formula import (
    CALENDAR,
    TARGET,
    TRANSFORMS,
    IsColumn,
    Node,
    nearest_term,
    no_such_term,
    parse,
)
from streamreg.sources.source import METADATA, Fields


def with_terms(fields: Fields, features: tuple[str, ...]) -> Fields:
    """`fields` with the columns that its terms read, unless the source has columns of their names.

    `features` are those that were listed, which leaves out any that are only `categorical`.
    """
    has_target = len(fields.targets) == 1 and _may_be_term(fields.targets[0])
    fields = replace(
        fields,
        terms=features if any(map(_may_be_term, features)) else (),
        target_term=fields.targets[0] if has_target else None,
    )
    expected = resolved(fields, lambda name: False)
    return replace(expected, terms=fields.terms, target_term=fields.target_term)


def for_source(
    fields: Fields, owner: str, names: Collection[str], has: IsColumn | None = None
) -> Fields:
    """The fields for a source that has these `names`. A mistyped term raises.

    Without `has`, which finds a column in a header, a field may yet come in a later record.
    """
    if fields.settled or not (names and (fields.terms or fields.target_term)):
        return fields

    def is_column(name: str) -> bool:
        found = has(name) if has else name in names or fields.renamed.get(name) in names
        return found or name in METADATA

    result = resolved(fields, is_column)
    for text in *fields.terms, *filter(None, [fields.target_term]):
        node = parse(text, is_column)
        if text == fields.target_term and node.function and not result.target_term:
            raise UsageError(f"--target is {text}; expected a column, or its log, log1p or sqrt")
        for name, within in node.columns():
            if name in result.targets and text != fields.target_term and "lag" not in within:
                raise UsageError(
                    f"the feature {text} is made from the target, which a prediction cannot know. "
                    f"Take it off the features, or use an earlier value, as in lag({name},1)"
                )
            if is_column(name) or (text == fields.target_term and name != text):
                continue
            is_slip = _may_be_term(name) and nearest_term(name, list(names)) != name
            if name in (*(result.features or ()), text) and (is_slip or (has and node.function)):
                raise no_such_term(owner, text, name, names)
    return result


def resolved(fields: Fields, is_column: IsColumn) -> Fields:
    """`terms` and `target_term` are left only if they are no columns, and in their plain form."""
    if fields.target_term:
        target = _parsed(fields.target_term, is_column)
        is_term = target.function in TRANSFORMS and not target.parts[0].function
        name = target.parts[0].name if is_term else target.name
        fields = replace(fields, targets=(name,), target_term=target.text if is_term else None)
    if not fields.terms:
        return fields
    nodes = [_parsed(text, is_column) for text in fields.terms]
    read = {
        name: None
        for node in nodes
        for name, within in node.columns()
        if not ("lag" in within and _is_target(name, fields, is_column))
        and not (name == fields.time and within and within[-1] in CALENDAR)
    }
    codes = [name for name in fields.categorical if name not in read]
    terms = [node.text for node in (*nodes, *map(Node, codes))]
    is_plain = not any(node.function for node in nodes)
    return replace(fields, features=(*read, *codes), terms=() if is_plain else tuple(terms))


def _is_target(name: str, fields: Fields, is_column: IsColumn) -> bool:
    return name in fields.targets or (name == TARGET and not is_column(name))


def _parsed(text: str, is_column: IsColumn) -> Node:
    """What is no sound term may be a column, which only the source can tell."""
    try:
        return parse(text, is_column)
    except UsageError:
        return Node(text)


def _may_be_term(text: str) -> bool:
    return not set("()[]*^:`").isdisjoint(text)
