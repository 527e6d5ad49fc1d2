"""Hands over the rows of blocks as dicts, each made when it is asked for."""

from typing import Any, Self

from streamreg.kernels.base.dummy_names import HOT


class RowDicts:
    """An iterator of `(x, y)`, or of `(x, y, more)`. A subclass's `_refill` calls `_load`."""

    def __init__(self) -> None:
        self._left = 0
        """How many of the loaded rows are yet to come."""

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> tuple[Any, ...]:
        if not (self._left > 0 or self._refill()):
            raise StopIteration
        i = len(self._targets) - self._left
        self._left -= 1
        # Copying a dict that has the keys is several times faster than growing one from empty.
        x = self._pattern.copy()
        for j in range(len(self._names)):
            x[self._names[j]] = self._values[i, j]
        for ones in self._ones:
            x[ones[i]] = HOT
        return (x, self._targets[i], self._more[i]) if self._more else (x, self._targets[i])

    def _refill(self) -> bool:
        """False at the end."""
        raise NotImplementedError

    def _load(
        self,
        names: tuple[Any, ...],
        values: Any,
        ones: list[list[str]],
        targets: list[Any],
        more: list[Any],
    ) -> None:
        """Each list in `ones` has a key for each row, whose value is 1. `more` may be empty."""
        sizes = {len(values), len(targets), len(more or targets), *map(len, ones)}
        if len(sizes) > 1 or len(names) != values.shape[1]:
            raise ValueError("expected as many of each part as there are rows, and a name a column")
        self._names, self._pattern, self._values = names, dict.fromkeys(names, 0.0), values
        self._ones, self._targets, self._more, self._left = ones, targets, more, len(targets)
