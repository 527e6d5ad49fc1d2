"""Counts the rows whose category or key a model has not learned, as after a change of spelling."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass

import numpy as np

from streamreg.models.protocol import Model, absorbs, categories_of, estimator_of, is_keyed
from streamreg.sources.source import Batch
from streamreg.table import NO_LABEL, Labels


@dataclass
class NewValues:
    rows: int
    example: str


class Unseen:
    """`categories` and `keys` have an entry for each column that has had such a row."""

    def __init__(self, model: Model, with_keys: bool = True) -> None:
        self.categories: dict[str, NewValues] = {}
        self.keys: dict[str, NewValues] = {}
        self._categories = {name: set(labels) for name, labels in categories_of(model).items()}
        self._keys: set[str] | None = None
        if with_keys and (absorbs(model) or is_keyed(model)):
            estimator = estimator_of(model)
            self._keys = set(estimator.effects if absorbs(model) else estimator.models)

    def count(self, batch: Batch) -> None:
        if not len(batch.x):
            return
        # A user's step may make a column of text that the records do not have.
        for name in filter(batch.x.text.__contains__, self._categories):
            _count(self.categories, name, batch.x.text[name], self._categories[name])
        if self._keys is not None:
            _count(self.keys, *next(iter(batch.tags.items())), self._keys)


def _count(found: dict[str, NewValues], name: str, column: Labels, known: Container[str]) -> None:
    is_new = np.array([label not in known and label != NO_LABEL for label in column.labels])
    if len(new := column.codes[is_new[column.codes]]):
        found.setdefault(name, NewValues(0, column.labels[new[0]])).rows += len(new)
