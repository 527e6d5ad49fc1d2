"""What every term shares: how it finds its inputs, and how terms make up a step."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from streamreg import frames
from streamreg.features.blocks import Mode, Sparse, StepBlock, collision
from streamreg.features.dummies import categories
from streamreg.features.inputs import Row, number_of, select
from streamreg.features.step import Step, Updates, new_matrix
from streamreg.formula import no_such_term
from streamreg.kernels.base.dummy_names import dummy_name, split_dummy
from streamreg.kernels.base.step_rows import RowInput as RowInput
from streamreg.kernels.base.step_rows import add_terms
from streamreg.table import Floats, Table

# A term is one number, or else features of which a row has only some, such as categories.
RowValue = float | dict[str, float]
BlockValue = Floats | list[Sparse]


class BlockInput(NamedTuple):
    block: StepBlock
    y: Any
    mode: Mode


class TermStep(Step):
    """A step that adds the features of `_terms`, and passes on the columns that it `_keeps`."""

    _terms: Sequence[Term]
    keep_others = True

    def _keeps(self, column: Any) -> bool:
        raise NotImplementedError

    @cached_property
    def _all_terms(self) -> list[Term]:
        """With those inside them."""
        return [inner for term in self._terms for inner in term._walk()]

    @cached_property
    def _columns(self) -> frozenset[Any]:
        return frozenset(term.name for term in self._all_terms if isinstance(term, Column))

    @property
    def _reads_time(self) -> bool:
        return any(term._needs_time for term in self._all_terms)

    @property
    def _code_name(self) -> None:
        return None

    @property
    def _supervised(self) -> bool:
        return any(term._remembers for term in self._all_terms)

    @property
    def _time_columns(self) -> Collection[Any]:
        return {column for term in self._all_terms for column in term._dated}

    def _row(self, x: Row, sparse: Row, updates: Updates, t: Any) -> Row:
        given = RowInput(x, sparse.copy(), updates, t)
        row = self._kept(x) if self.keep_others else {}
        for name in given.sparse:
            if not self._keeps(_column_of(name)):
                del sparse[name]
        if clashing := add_terms(self._terms, given, row, sparse):
            raise collision(clashing)
        return row

    def _kept(self, x: Row) -> Row:
        return {name: value for name, value in x.items() if self._keeps(name)}

    def _block(self, block: StepBlock, y: Any, mode: Mode) -> StepBlock:
        table, given = block.table, BlockInput(block, y, mode)
        if not len(table):
            return StepBlock(Table((), np.empty((0, 0))))
        sparse = [group for group in block.sparse if self._keeps(_column_of(*group.names[:1]))]
        dense: dict[Any, Floats] = {}
        for term in self._terms:
            value = term._of_block(given)
            if isinstance(value, list):
                sparse += value
            else:
                dense[term.name] = value
        kept = select(table, [n for n in table.names if self._keeps(n) and n not in dense])
        text = {name: labels for name, labels in table.text.items() if self._keeps(name)}
        result = new_matrix(Table(kept.names, kept.values, text), dense)
        for place, values in enumerate(dense.values(), len(kept.names)):
            result.values[:, place] = values
        return StepBlock(result, tuple(sparse))

    def _width(self, columns: int) -> int:
        return columns + sum(term._features for term in self._all_terms)

    def _needs(self, column: Any) -> bool:
        return column in self._columns

    def _check_target(self, y: Any) -> None:
        for term in self._memories:
            term._check_own_target(y)

    @cached_property
    def _memories(self) -> list[Term]:
        return [term for term in self._all_terms if term._remembers]

    def _mark(self) -> Any:
        return [term._own_mark() for term in self._memories]

    def _rewind(self, mark: Any) -> None:
        for term, own in zip(self._memories, mark, strict=True):
            term._own_rewind(own)

    def _merge_obstacle(self, other: Self | None = None) -> str | None:
        return next((term._order_matters() for term in self._memories), None)

    def _get_state(self) -> dict[str, Any]:
        return {"memories": [term._own_state() for term in self._memories]}

    def _set_state(self, state: dict[str, Any]) -> None:
        for term, own in zip(self._memories, state["memories"], strict=True):
            term._set_own_state(own)

    def clone(self, new_params: Any = None, include_attributes: bool = False) -> Self:
        options = {} if include_attributes else self._get_options()
        inner = {name: part.clone() for name, part in options.items() if isinstance(part, Term)}
        return super().clone(inner | (new_params or {}), include_attributes)


class Term(TermStep):
    """One term. Its `_parts` are columns or other terms, and a column of its `name` wins."""

    name: Any
    _parts: tuple[Term, ...] = ()
    _replaces = False
    """Whether, as a step of its own, it drops the columns that it reads."""
    _is_number = True
    _features = 1
    _needs_time = False
    _dated: tuple[Any, ...] = ()
    _remembers = False
    """If so, it has the methods that are named `own`, which leave out its parts."""

    @property
    def _terms(self) -> Sequence[Term]:  # type: ignore[override]
        return (self,)

    def _keeps(self, column: Any) -> bool:
        return not (self._replaces and column in self._columns)

    def _walk(self) -> Iterator[Term]:
        yield self
        for part in self._parts:
            yield from part._walk()

    def _of_row(self, given: RowInput) -> RowValue:
        if self.name not in given.x:
            try:
                return self._made_for_row(given)
            except MissingColumn as error:
                raise error.within(self.name) from None
        value = given.x[self.name]
        if type(value) is float:
            return value
        if isinstance(value, str):
            return {dummy_name(self.name, value): 1.0}
        return number_of(value, "feature", self.name)

    def _of_block(self, given: BlockInput) -> BlockValue:
        table = given.block.table
        if self.name in table.names:
            return table.values[:, table.names.index(self.name)]
        if self.name in table.text:
            return [categories(self.name, table.text[self.name])]
        try:
            return self._made_for_block(given)
        except MissingColumn as error:
            raise error.within(self.name) from None

    def _made_for_row(self, given: RowInput) -> RowValue:
        raise NotImplementedError

    def _made_for_block(self, given: BlockInput) -> BlockValue:
        raise NotImplementedError

    def _number_of_row(self, given: RowInput) -> float:
        """The value of its one part."""
        value = self._parts[0]._of_row(given)
        if isinstance(value, dict):
            raise self._no_number()
        return value

    def _numbers_of_block(self, given: BlockInput) -> Floats:
        values = self._parts[0]._of_block(given)
        if isinstance(values, list):
            raise self._no_number()
        return values

    def _no_number(self) -> ValueError:
        return ValueError(f"{self.name} takes numbers, and {self._parts[0].name} is not one number")

    def _check_range(self, values: Floats) -> None:
        frames.check_range(values[:, None], "feature", [self._parts[0].name])

    def _check_own_target(self, y: Any) -> None:
        pass

    def _order_matters(self) -> str:
        raise NotImplementedError

    def _own_mark(self) -> Any:
        return self._own_state()

    def _own_rewind(self, mark: Any) -> None:
        self._set_own_state(mark)

    def _own_state(self) -> dict[str, Any]:
        raise NotImplementedError

    def _set_own_state(self, state: dict[str, Any]) -> None:
        raise NotImplementedError


class Column(Term):
    """A column as it is: numbers, text, or the categories that a `OneHot` has made of it."""

    _is_number = False

    def __init__(self, name: Any) -> None:
        if not isinstance(name, Hashable):
            raise TypeError(f"a column is {name!r}; expected one name, or a term")
        self.name = name

    def _made_for_row(self, given: RowInput) -> RowValue:
        prefix = dummy_name(self.name, "")
        found = {name: value for name, value in given.sparse.items() if name.startswith(prefix)}
        if not found:
            raise MissingColumn(self.name, self.name, [*given.x, *map(_column_of, given.sparse)])
        return found

    def _made_for_block(self, given: BlockInput) -> BlockValue:
        prefix, (table, sparse, *_) = dummy_name(self.name, ""), given.block
        found = [group for group in sparse if group.names and group.names[0].startswith(prefix)]
        if not found:
            coded = [_column_of(*group.names[:1]) for group in sparse]
            raise MissingColumn(self.name, self.name, [*table.names, *table.text, *coded])
        return found


class MissingColumn(ValueError):
    """Its arguments are the term, the column that it lacks, and the columns that there are."""

    def within(self, term: Any) -> MissingColumn:
        return MissingColumn(term, *self.args[1:])

    def __str__(self) -> str:
        term, column, columns = self.args
        return str(no_such_term("X", str(term), column, columns))


def as_term(column: Any) -> Term:
    return column if isinstance(column, Term) else Column(column)


def _column_of(name: str = "") -> str:
    return (split_dummy(name) or (name,))[0]
