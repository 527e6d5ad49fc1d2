"""Any source as a plain iterator of `(x, y)`, with a position that is exact after every row."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import repeat
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from streamreg.errors import StreamregError, UsageError
from streamreg.kernels.text.row_dicts import RowDicts
from streamreg.sources.batches import first_offsets
from streamreg.sources.missing import MissingValues, as_missing_values
from streamreg.sources.source import Batch, Fields, Position, Reject, Source
from streamreg.table import Labels

log = logging.getLogger("streamreg")

OnBad = Literal["raise", "skip"]
Names = str | Sequence[str]

_WAIT_SECONDS = 0.5
_ROWS_AT_ONCE = 4096
_CELLS_AT_ONCE = 1 << 16
# A block's one-hot columns are dense, so many categories make for short blocks.
_ONE_HOT_CELLS = 1 << 21
_FEWEST_ROWS = 256


class BadRecord(StreamregError, ValueError):
    """A record that gave no row. The iterator is past it, and can go on."""

    def __init__(self, reject: Reject) -> None:
        super().__init__(
            f"{reject.part}:{reject.offset}: {reject.detail}. "
            'Pass on_bad="skip" to count such records and go on'
        )
        self.reject = reject


def as_position(start: Position | Mapping[str, Any] | None) -> Position | None:
    """The `Position` that an iterator's `.position` stands for."""
    if start is None or isinstance(start, Position):
        return start
    if not isinstance(start, Mapping) or "offsets" not in start:
        raise UsageError(f"start is {start!r}; expected the .position of an earlier iterator")
    return Position(dict(start["offsets"]), dict(start.get("identity", {})))


def fields_for(
    target: Names,
    features: Names | None = None,
    categorical: Names = (),
    weight: str | None = None,
    time: Names | None = None,
    start: object = None,
    missing_values: MissingValues = (),
    key: str | None = None,
) -> Fields:
    """The fields that an iterator's arguments name, as they were settled before `start`."""
    if not target:
        raise UsageError("target is empty; expected the name of the column to predict")
    time = time if time is None or isinstance(time, str) else ",".join(time)
    chosen, text = None if features is None else as_names(features), as_names(categorical)
    before = start.get("fields") if isinstance(start, Mapping) else None
    codes = as_missing_values(missing_values)
    fields = Fields(
        as_names(target), chosen, text, weight, time, (key,) if key else (), missing_values=codes
    )
    if before and chosen in (None, tuple(before["features"])):
        chosen, text = tuple(before["features"]), as_names([*before["categorical"], *text])
        dates = {name: how for name, how in before.get("dates", {}).items() if name not in text}
        return replace(fields, features=chosen, categorical=text, settled=True, dates=dates)
    return fields


def as_names(names: Names) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(dict.fromkeys(names))


class RowIterator(RowDicts):
    """Yields `(x, y)`: a dict of features, and a float or, for several targets, a dict.

    With a weight, time or key it yields `(x, y, {"w": w, "t": t, "key": key})`, as river's do.
    A text feature arrives as `{"column=value": 1.0}`. Rows without a target are counted in
    `unlabelled`, and bad records in `skipped`; both may run a little ahead of the loop.
    The source is closed at its end, by `close`, and on leaving a `with` block.
    """

    def __init__(self, source: Source, on_bad: OnBad = "raise") -> None:
        super().__init__()
        self._source = source
        self._on_bad = on_bad
        self.skipped = 0
        self.unlabelled = 0
        self._closed = False
        self._batch: Batch | None = None
        # The next row of the batch, and the next of its rejects.
        self._row = self._reject = 0
        # The rows of the batch that were loaded last.
        self._ready_rows: NDArray[np.intp] = np.empty(0, dtype=np.intp)
        if on_bad not in ("raise", "skip"):
            self.close()
            raise UsageError(f"on_bad is {on_bad!r}; expected 'raise' or 'skip'")
        # The position after the present batch.
        self._after = source.position()

    def _refill(self) -> bool:
        from streamreg.features.dummies import categories

        fitting = 1 + _CELLS_AT_ONCE // len(self._source.fields.features or "x")
        taken = self._take(min(_ROWS_AT_ONCE, fitting))
        if taken is None:
            return False
        (batch, rows), targets = taken, self._source.fields.targets
        groups = [categories(name, column.take(rows)) for name, column in batch.x.text.items()]
        ones = [Labels(group.codes, group.names).tolist() for group in groups]
        ys = batch.y[rows, 0].tolist()
        if len(targets) > 1:
            ys = _dicts(dict(zip(targets, batch.y[rows].T, strict=True)))
        given = {"w": batch.w, "t": batch.t}
        columns: dict[str, Any] = {name: c[rows] for name, c in given.items() if c is not None}
        for keys in batch.tags.values():
            columns["key"] = keys.take(rows)
        more = _dicts(columns)
        self._load(batch.x.names, batch.x.values[rows], ones, ys, more)
        self._ready_rows = rows
        return True

    def batches(self, max_rows: int) -> Iterator[tuple[Any, ...]]:
        """The remaining rows as `(x, y, w, t)`, in blocks of up to `max_rows`. Text is one-hot.

        With a key, each has the keys as a fifth part.
        """
        from streamreg.features.dummies import encoded_table

        if max_rows < 1:
            raise UsageError(f"max_rows is {max_rows}; expected at least 1")
        self._put_back()
        while taken := self._take(max_rows):
            batch, numbers = taken
            rows = slice(numbers[0], numbers[-1] + 1)
            chosen = rows if rows.stop - rows.start == len(numbers) else numbers
            yield (
                encoded_table(batch.x.take(chosen), batch.x.text),
                batch.y[chosen, 0] if batch.y.shape[1] == 1 else batch.y[chosen],
                None if batch.w is None else batch.w[chosen],
                None if batch.t is None else batch.t[chosen],
                *(keys.take(chosen) for keys in batch.tags.values()),
            )

    @property
    def position(self) -> dict[str, Any]:
        """JSON values that, passed as `start=`, resume after the last row that was yielded."""
        position = self._after
        if self._batch is not None:
            left = first_offsets(self._batch, self._next_row(), self._reject)
            position = self._source.position(position.offsets | left)
        saved = {"offsets": dict(position.offsets), "identity": position.identity}
        fields = self._source.fields
        if fields.settled and fields.features is not None:
            saved["fields"] = {
                "features": list(fields.features),
                "categorical": list(fields.categorical),
                "dates": dict(fields.dates),
            }
        return saved

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self._put_back()
            self._source.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __del__(self) -> None:
        self.close()

    def _put_back(self) -> None:
        row = self._next_row()
        self.unlabelled -= self._row - row - self._left
        self._row, self._left = row, 0

    def _next_row(self) -> int:
        return int(self._ready_rows[-self._left]) if self._left else self._row

    def _take(self, max_rows: int) -> tuple[Batch, NDArray[np.intp]] | None:
        """Some labelled rows, up to any reject that must raise; None at the end."""
        while not self._closed:
            batch = self._batch
            if batch is None:
                self._read()
                continue
            categories = sum(len(column.labels) for column in batch.x.text.values())
            fitting = max(_FEWEST_ROWS, _ONE_HOT_CELLS // max(categories, 1))
            end = min(len(batch.x), self._row + min(max_rows, fitting))
            while self._reject < len(batch.rejects):
                reject = batch.rejects[self._reject]
                if reject.rows_before > self._row and self._on_bad == "raise":
                    end = min(end, reject.rows_before)
                    break
                if reject.rows_before > end:
                    break
                self._pass(reject)
            if self._row == len(batch.x):
                self._batch = None
                continue
            start, self._row = self._row, end
            rows = start + np.flatnonzero(~np.isnan(batch.y[start : self._row]).any(axis=1))
            self.unlabelled += self._row - start - len(rows)
            if len(rows):
                return batch, rows
        return None

    def _read(self) -> None:
        try:
            self._batch = self._source.read(_WAIT_SECONDS)
        except EOFError:
            self._after = self._source.position()
            self.close()
        except StreamregError:
            if self._source.traits.live:
                # The position may now say why the source stopped, so that it stops there again.
                self._after = self._source.position()
            # No later call could get past it, and a loop that goes on after errors must end.
            self.close()
            raise
        if self._batch is not None:
            self._after = self._source.position()
            self._row = self._reject = 0

    def _pass(self, reject: Reject) -> None:
        self._reject += 1
        if self._on_bad == "raise":
            raise BadRecord(reject)
        if not self.skipped:
            log.warning(
                "Skipping bad records, first %s:%d: %s", reject.part, reject.offset, reject.detail
            )
        self.skipped += 1


def _dicts(columns: dict[str, Any]) -> list[dict[str, Any]]:
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return list(map(dict, map(zip, repeat(tuple(columns)), rows)))
