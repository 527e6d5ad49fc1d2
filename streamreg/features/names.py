"""The names that have entered and left a pipeline's steps, so that no two features merge."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import Any, Self

from streamreg.features.blocks import collision
from streamreg.kernels.base.columns import in_entry_order
from streamreg.kernels.base.dummy_names import split_dummy


class Names:
    """A step sees a clash within one row. This sees those between rows: `a*b`, then `a` and `b`.

    `encoded` are the text columns that came as `column=category` features. Inputs with such names
    are numbers, and `numeric` has what would be their columns.
    """

    def __init__(
        self,
        inputs: Iterable[Any],
        outputs: Iterable[Any],
        positional: bool,
        encoded: Iterable[str],
    ) -> None:
        self.inputs = dict.fromkeys(inputs)
        self.outputs = set(outputs)
        self.positional = positional
        self.derived = self.outputs - self.inputs.keys()
        self.ambiguous = set(filter(_looks_derived, self.inputs))
        self.encoded = frozenset(encoded)
        self.numeric = _columns_of(self.ambiguous)

    def check_form(self, named: bool, width: int) -> None:
        if not self.inputs:
            return
        if named and self.positional:
            raise ValueError(
                "this pipeline learned from bare arrays, so it has no names to match; pass an array"
            )
        if not (named or self.positional):
            raise ValueError(
                "this pipeline learned its features by name, so a bare array has no certain order; "
                "pass a dict or a frame"
            )
        if not named and width != len(self.inputs):
            raise ValueError(f"the row has {width} features; expected {len(self.inputs)}")

    def check_clashes(self, inputs: Collection[Any], outputs: Collection[Any]) -> None:
        if not self.derived.isdisjoint(inputs):
            raise collision(self.derived.intersection(inputs))
        if self.ambiguous and (clashes := self.ambiguous.intersection(outputs).difference(inputs)):
            raise collision(clashes)

    def add(
        self, inputs: Collection[Any], outputs: Iterable[Any], named: bool, encoded: Iterable[str]
    ) -> None:
        self.inputs.update(dict.fromkeys(inputs))
        self.ambiguous.update(filter(_looks_derived, inputs))
        self.encoded = self.encoded.union(encoded)
        self.numeric.update(_columns_of(inputs))
        new = [name for name in outputs if name not in self.outputs]
        self.outputs.update(new)
        self.derived.update(name for name in new if name not in self.inputs)
        self.positional = not named

    def check_merge(self, other: Self) -> None:
        if other.inputs:
            self.check_form(not other.positional, len(other.inputs))
            self.check_clashes(other.inputs, other.derived)

    def get_state(self) -> dict[str, Any]:
        inputs, outputs = list(self.inputs), in_entry_order(self.outputs)
        return {
            "inputs": inputs,
            "outputs": outputs,
            "positional": self.positional,
            "encoded": sorted(self.encoded),
        }


def _columns_of(names: Iterable[Any]) -> set[str]:
    return {parts[0] for name in names if (parts := split_dummy(name))}


def _looks_derived(name: Any) -> bool:
    return isinstance(name, str) and not set("=*^[").isdisjoint(name)
