"""A column of 0 and 1 for each category."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable
from itertools import compress
from typing import Any, Self

import numpy as np

from streamreg.errors import no_such_column
from streamreg.features.blocks import Mode, Sparse, StepBlock, collision, first_rows
from streamreg.features.codes import codes_as_text, label_of
from streamreg.features.inputs import Row, check_count, listed
from streamreg.features.step import Step, Updates
from streamreg.kernels.base.columns import in_entry_order
from streamreg.kernels.base.dummy_names import dummy_name
from streamreg.kernels.base.limits import MAX_LABEL_LENGTH
from streamreg.kernels.base.step_rows import add_known_categories, all_in, has_text
from streamreg.table import NO_LABEL, Labels, Table

OTHER = "<other>"


class OneHot(Step, kind="OneHot", version=1):
    """Replaces a column by `column=category`, which is 1 in that category's rows.

    Parameters
    ----------
    columns
        The columns to encode, which every row must have. They may hold numeric codes: 3, 3.0 and
        "3" are one category. By default, every column of text.
    max_categories
        For each column. Rows of any later category go to `column=<other>`, and `overflow` counts
        them.

    Examples
    --------
    >>> OneHot().transform_one({"wind": "NW", "temp": 4.0})
    {'temp': 4.0, 'wind=NW': 1.0}
    """

    def __init__(
        self, columns: Iterable[Hashable] | None = None, *, max_categories: int = 1000
    ) -> None:
        self.columns = listed(columns)
        self.max_categories = check_count("max_categories", max_categories, 1, 10**9)
        self._declared = None if self.columns is None else in_entry_order(self.columns)
        self.overflow: dict[Any, int] = {}
        self._names: dict[Any, dict[str, str]] = {}
        self._numeric: set[Any] = set()

    @property
    def categories(self) -> dict[Any, list[str]]:
        """Each encoded column's categories, in order of first appearance."""
        return {column: list(names) for column, names in self._names.items()}

    def _encoded(self, present: Collection[Any], text: list[Any]) -> list[Any]:
        """The columns to encode, given those that are present and those of them that are text."""
        if self._declared is not None:
            for column in self._declared:
                if column not in present:
                    raise no_such_column("OneHot's input", column, present)
            return self._declared
        if not self._numeric.isdisjoint(text):
            raise _changed_kind(self._numeric.intersection(text), "text", "numbers")
        if len(text) < len(self._names) or any(column not in self._names for column in text):
            numbers = [name for name in present if name in self._names and name not in text]
            if numbers:
                raise _changed_kind(numbers, "no text", "text")
        return in_entry_order(text) if len(text) > 1 else text

    def _new_name(self, column: Any, label: str, taken: int) -> str:
        """The name for a label that is not yet a category of a column that has `taken`."""
        if len(label) > MAX_LABEL_LENGTH:
            raise ValueError(
                f"feature {column!r} holds a text of {len(label):,} characters; "
                f"a category has at most {MAX_LABEL_LENGTH:,}"
            )
        if label == NO_LABEL:
            return dummy_name(column, label)
        name = dummy_name(column, label if taken < self.max_categories else OTHER)
        if taken < self.max_categories and label == OTHER:
            raise collision([name])
        # Only an = in a column's name can make its names those of another column.
        if name.count("=") > 1:
            for other, names in self._names.items():
                if other != column and names.get(name.removeprefix(f"{other}=")) == name:
                    raise collision([name])
        return name

    def _row(self, x: Row, sparse: Row, updates: Updates, t: Any) -> Row:
        # Most rows bring nothing new. `_names` has its columns in the order of their output.
        if not sparse:
            dense = add_known_categories(x, self._names, bool(self.columns), sparse)
            known = sparse and dense is not None
            if known and (self.columns or not dense or self._all_known_numbers(dense)):
                return dense  # type: ignore[return-value]
            sparse.clear()
        dense = x.copy()
        updates.append((self, x))
        text = [] if self.columns else [k for k, value in x.items() if isinstance(value, str)]
        for column in self._encoded(x, text):
            value = dense.pop(column)
            label = value if type(value) is str else label_of(value, column)
            names = self._names.get(column, {})
            name = names.get(label) or self._new_name(column, label, len(names))
            if name in sparse:
                raise collision([name])
            sparse[name] = 1.0
        return dense

    def _all_known_numbers(self, x: Row) -> bool:
        return all_in(x, self._numeric) and not has_text(x)

    def _column(self, column: Any) -> dict[str, str]:
        """A column's names by label, made if it is new."""
        if column not in self._names:
            order = in_entry_order([*self._names, column])
            self._names = {each: self._names.get(each, {}) for each in order}
        return self._names[column]

    def _learn_row(self, x: Row, y: Any) -> None:
        columns = self._declared
        if columns is None:
            columns = in_entry_order(k for k, value in x.items() if isinstance(value, str))
            # A gap does not show of which kind its column is.
            self._numeric.update(name for name, value in x.items() if value == value)
            self._numeric.difference_update(columns)
        for column in columns:
            value = x[column]
            label = value if type(value) is str else label_of(value, column)
            names = self._column(column)
            if label in names or label == NO_LABEL:
                continue
            if len(names) < self.max_categories:
                names[label] = dummy_name(column, label)
            else:
                self.overflow[column] = self.overflow.get(column, 0) + 1

    def _block(self, block: StepBlock, y: Any, mode: Mode) -> StepBlock:
        table = block.table
        if not len(table):
            return StepBlock(Table((), np.empty((0, 0))))
        columns = self._encoded({*table.names, *table.text}, list(table.text))
        table = codes_as_text(table, columns, self._passes_gaps)
        learn = mode is Mode.LEARN
        groups = [self._group(column, table.text[column], learn) for column in columns]
        if learn and self.columns is None and not self._numeric.issuperset(table.names):
            self._numeric = self._numeric.union(
                compress(table.names, np.asarray(~np.isnan(table.values).all(axis=0)))
            )
        text = {name: labels for name, labels in table.text.items() if name not in columns}
        return StepBlock(Table(table.names, table.values, text), (*block.sparse, *groups))

    def _group(self, column: Any, text: Labels, learn: bool) -> Sparse:
        known = self._column(column) if learn else self._names.get(column, {})
        codes = text.codes.astype(np.intp, copy=False)
        used = first_rows(codes, len(text.labels))[0]
        other = dummy_name(column, OTHER)
        places: dict[str, int] = {}
        targets = []
        for code in used.tolist():
            label = text.labels[code]
            name = known.get(label) or self._new_name(column, label, len(known))
            if learn and name != other and label != NO_LABEL:
                known[label] = name
            targets.append(places.setdefault(name, len(places)))
        recoded = np.zeros(len(text.labels), np.intp)
        recoded[used] = targets
        codes = recoded[codes]
        if learn and other in places:
            rows = int(np.count_nonzero(codes == places[other]))
            self.overflow[column] = self.overflow.get(column, 0) + rows
        return Sparse(codes, list(places))

    @property
    def _category_columns(self) -> Collection[Any]:
        return {*self._names, *(self.columns or ())}

    def _needs(self, column: Any) -> bool:
        return column in self._names

    def _mark(self) -> Any:
        counts = {column: len(names) for column, names in self._names.items()}
        return counts, dict(self.overflow), self._numeric

    def _rewind(self, mark: Any) -> None:
        counts, self.overflow, self._numeric = mark
        self._names = {column: self._names[column] for column in counts}
        for column, names in self._names.items():
            while len(names) > counts[column]:
                names.popitem()

    def _merge_obstacle(self, other: Self | None = None) -> str | None:
        theirs = self if other is None else other
        for column in {**self._names, **theirs._names}:
            labels = {*self._names.get(column, ()), *theirs._names.get(column, ())}
            # Within the cap, one that has overflowed already holds the other's categories.
            if len(labels) > self.max_categories:
                return (
                    f"{column!r} has over {self.max_categories:,} categories, so which of them "
                    f"are {OTHER} depends on the order of the rows; raise max_categories"
                )
            if column in self._numeric or column in theirs._numeric:
                return f"{column!r} holds text in one model and numbers in the other"
        return None

    def _merge(self, other: Self) -> None:
        for column, names in other._names.items():
            self._column(column).update(names)
        for column, rows in list(other.overflow.items()):
            self.overflow[column] = self.overflow.get(column, 0) + rows
        self._numeric |= other._numeric

    def _get_state(self) -> dict[str, Any]:
        return {
            "categories": list(self.categories.items()),
            "overflow": list(self.overflow.items()),
            "numeric": in_entry_order(self._numeric),
        }

    def _set_state(self, state: dict[str, Any]) -> None:
        self._names = {
            column: {label: dummy_name(column, label) for label in labels}
            for column, labels in state["categories"]
        }
        self.overflow = {column: int(rows) for column, rows in state["overflow"]}
        self._numeric = set(state["numeric"])


def _changed_kind(columns: Iterable[Any], now: str, before: str) -> ValueError:
    return ValueError(
        f"feature {min(columns, key=str)!r} holds {now} here, but held {before} before; mend the "
        f"value, or name the column in OneHot(columns=...) if all its values are categories"
    )
