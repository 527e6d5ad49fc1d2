"""A curve in one column, whose knots follow the column's range."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Iterable
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np

from streamreg.features.blocks import Mode, Sparse
from streamreg.features.inputs import number_of
from streamreg.features.passage import RowPassage
from streamreg.features.term import BlockInput, BlockValue, RowInput, RowValue, Term, as_term
from streamreg.formula import spelled
from streamreg.kernels.base.limits import MAX_VALUE
from streamreg.state import typed
from streamreg.table import NO_LABEL, Floats

# The first rows, which only place the knots.
SAMPLE = 20
# The pieces between the 10th and the 90th percentile of those rows.
PIECES = 6
# The knots on either side of their median, in such pieces. Far from it they grow ever wider.
DISTANCES = (*range(1, 7), 8, 10, 13, 16, 20, 25, 32, 40, 50, 65, 85, 110, 150, 200, 300, 500)
DISTANCES += (1000, 2000, 5000, 10_000, 30_000, 100_000, 300_000, 1_000_000)
# Until so many rows have been inside a piece, its feature is rounded to quarters. Two rows that
# are nearly equal would otherwise give it a wild slope.
YOUNG = 10
QUARTERS = 4
MAX_KNOTS = 1000


class Spline(Term, kind="Spline", version=1):
    """Replaces a column by a continuous curve of straight pieces, which is flat beyond the data.

    Each piece is a feature that rises by 1 from its first knot to its second, so its coefficient
    is the curve's rise there. It is 0 on the side of the middle knot. A piece that the column
    has never reached was therefore 0 in all earlier rows, and joins the fit as a new feature.

    Parameters
    ----------
    knots
        By default the first 20 rows place them, and are not learned. With knots of your own,
        every row is learned, and models can merge.

    Examples
    --------
    >>> Spline("temp", [0, 10, 20]).transform_one({"temp": 15.0})
    {'spline(temp)[0..10]': 1.0, 'spline(temp)[10..20]': 0.5}
    """

    _replaces, _is_number, _features = True, False, 2 * PIECES

    def __init__(self, column: Any, knots: Iterable[float] | None = None) -> None:
        self.column, self._parts = column, (as_term(column),)
        self.name = spelled("spline", [self._parts[0].name])
        self.knots = None if knots is None else [number_of(k, "a knot", None) for k in knots]
        self._remembers = self.knots is None
        self._sample: list[float] = []
        self._constant: float | None = None
        if self.knots is not None and not 1 < len(self.knots) == len(set(self.knots)):
            raise ValueError(f"knots is {self.knots}; expected two or more different numbers")
        if self.knots is not None:
            if len(self.knots) > MAX_KNOTS:
                raise ValueError(
                    f"{self.name} has {len(self.knots):,} knots; expected at most {MAX_KNOTS:,}"
                )
            self._features = len(self.knots) - 1
        self._place(sorted(self.knots or ()), 0, YOUNG)

    def _place(self, knots: list[float], middle: int, rows: int) -> None:
        self._knots, self._middle = knots, middle
        self._names = [f"{self.name}[{a:.15g}..{b:.15g}]" for a, b in pairwise(knots)]
        self._rows_inside = [rows] * len(self._names)

    def _take_sample(self, value: float) -> None:
        """A column that begins as a constant is sampled again from its other values."""
        self._sample.append(value)
        if len(self._sample) < SAMPLE:
            return
        sample, self._sample = self._sample, []
        low, middle, high = np.quantile(sample, [0.1, 0.5, 0.9]).tolist()
        if self._constant is not None:
            low, middle, high = min(low, self._constant), self._constant, max(high, self._constant)
        spread = high - low or max(sample) - min(sample)
        if not spread:
            self._constant = value
            return
        width = _round_below(max(spread / PIECES, 1e-12 * abs(middle), 1e-200))
        origin = round(middle / width)
        steps = [*(-step for step in reversed(DISTANCES)), 0, *DISTANCES]
        self._place([float(f"{(origin + s) * width:.15g}") for s in steps], len(DISTANCES), 0)

    def _made_for_row(self, given: RowInput) -> RowValue:
        value, knots = self._number_of_row(given), self._knots
        if not abs(value) <= MAX_VALUE:
            if self._passes_gaps and value != value:
                return {self._gap_name: 1.0}
            number_of(value, "feature", self._parts[0].name)
        if not knots:
            if value != self._constant:
                given.updates.append((self, value))
                if type(given.updates) is RowPassage:
                    given.updates.complete = False
            return {}
        piece, middle = min(max(bisect_right(knots, value) - 1, 0), len(knots) - 2), self._middle
        share = min(max((value - knots[piece]) / (knots[piece + 1] - knots[piece]), 0.0), 1.0)
        if self._rows_inside[piece] < YOUNG:
            share = round(share * QUARTERS) / QUARTERS
            if 0 < share < 1:
                given.updates.append((self, piece))
        if piece >= middle:
            features = dict.fromkeys(self._names[middle:piece], 1.0)
        else:
            features, share = dict.fromkeys(self._names[middle - 1 : piece : -1], -1.0), share - 1
        if share:
            features[self._names[piece]] = share
        return features

    def _learn_row(self, seen: Any, y: Any) -> None:
        if self._knots:
            self._rows_inside[seen] += 1
        else:
            self._take_sample(seen)

    def _made_for_block(self, given: BlockInput) -> BlockValue:
        values = self._numbers_of_block(given)
        if not (self._passes_gaps and (lacking := np.isnan(values)).any()):
            return self._pieces(values, given)
        passage, codes = given.block.passage, np.zeros(len(values), np.intp)
        own = passage and passage._replace(complete=passage.complete[~lacking])
        groups = [Sparse(codes, [self._gap_name], lacking.astype(float))]
        for piece in self._pieces(
            values[~lacking], given._replace(block=given.block._replace(passage=own))
        ):
            groups.append(Sparse(codes, piece.names, feature := np.zeros(len(values))))
            feature[~lacking] = piece.values
        if passage and own:
            passage.complete[~lacking] = own.complete
        return groups

    @property
    def _gap_name(self) -> str:
        return f"{self.name}[{NO_LABEL}]"

    def _pieces(self, values: Floats, given: BlockInput) -> list[Sparse]:
        learning = given.mode is Mode.LEARN
        self._check_range(values)
        start = 0 if self._knots else self._sample_block(values, given)
        if start == len(values):
            return []
        knots, middle, values = np.array(self._knots), self._middle, values[start:]
        pieces = np.clip(knots.searchsorted(values, "right") - 1, 0, len(knots) - 2)
        shares = np.clip((values - knots[pieces]) / np.diff(knots)[pieces], 0.0, 1.0)
        for piece in np.flatnonzero(np.bincount(pieces)).tolist():
            if self._rows_inside[piece] < YOUNG:
                self._round_while_young(piece, np.flatnonzero(pieces == piece), shares, learning)
        codes, groups = np.zeros(start + len(values), np.intp), []
        for piece in *range(middle, pieces.max() + 1), *range(middle - 1, pieces.min() - 1, -1):
            feature = np.zeros(len(codes))
            feature[start:] = np.where(pieces == piece, shares, pieces > piece) - (piece < middle)
            groups.append(Sparse(codes, [self._names[piece]], feature))
        return groups

    def _sample_block(self, values: Floats, given: BlockInput) -> int:
        """Returns how many rows come before the knots are placed."""
        passage, row = given.block.passage, 0
        while row < len(values) and not self._knots and given.mode is Mode.LEARN:
            if values[row] != self._constant:
                self._take_sample(float(values[row]))
                if passage:
                    passage.complete[row] = False
            row += 1
        return row if self._knots else len(values)

    def _round_while_young(self, piece: int, rows: Any, shares: Floats, learning: bool) -> None:
        rounded = np.round(shares[rows] * QUARTERS) / QUARTERS
        if learning:
            inside = np.flatnonzero((rounded > 0) & (rounded < 1))
            inside = inside[: YOUNG - self._rows_inside[piece]]
            self._rows_inside[piece] += len(inside)
            if self._rows_inside[piece] == YOUNG:
                rows, rounded = rows[: inside[-1] + 1], rounded[: inside[-1] + 1]
        shares[rows] = rounded

    def _order_matters(self) -> str:
        example = spelled("spline", [self._parts[0].name], [0, 10, 20])
        return f"{self.name} places its knots by the first rows, unlike {example}"

    def _own_state(self) -> dict[str, Any]:
        return {
            "sample": self._sample.copy(),
            "constant": self._constant,
            "knots": self._knots,
            "rows_inside": self._rows_inside.copy(),
        }

    def _set_own_state(self, state: dict[str, Any]) -> None:
        self._sample = list(typed(state["sample"], [Real]))
        self._constant = typed(state["constant"], Real | None)
        knots, rows = typed(state["knots"], [Real]), typed(state["rows_inside"], [Real])
        if len(rows) != max(len(knots) - 1, 0) or len(knots) == 1 or (np.diff(knots) <= 0).any():
            raise ValueError(f"the saved knots of {self.name} do not fit together")
        self._place(list(knots), len(knots) // 2, 0)
        self._rows_inside = list(rows)


def _round_below(width: float) -> float:
    """The largest of 1, 2 and 5 times a power of ten that is at most a little over `width`."""
    unit = 10.0 ** math.floor(math.log10(1.25 * width))
    return unit * max([step for step in (2, 5) if step * unit <= 1.25 * width], default=1)
