"""Checks that stand between a run's source and its model. Their state is in the checkpoint."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from streamreg.sources.missing import check_columns
from streamreg.sources.source import Batch, Fields
from streamreg.training.guards.order import OrderGuard
from streamreg.training.guards.values import ValueGuard
from streamreg.training.rejects import BadRows

__all__ = ["Guards", "OrderGuard", "ValueGuard"]

_MOST_WILD_IN_A_ROW = 1000


@dataclass
class Guards:
    values: ValueGuard
    order: OrderGuard | None = None

    def screen(self, batch: Batch, fields: Fields) -> Batch:
        """`batch` with its wild rows turned into rejects."""
        self.check_order(batch, fields)
        return batch.rejecting(self.wild_rows(batch, fields))

    def check_order(self, batch: Batch, fields: Fields) -> None:
        if self.order:
            self.order.check(batch, fields)

    def wild_rows(self, batch: Batch, fields: Fields) -> BadRows:
        if fields.missing_values and len(batch.x):
            check_columns(fields)
        return self.values.judge(batch, fields)

    @contextmanager
    def out_of_turn(self) -> Iterator[None]:
        """For records that were once far apart, and so show no order and no change of level."""
        values, order, in_a_row = self.values, self.order, self.values.rejected_in_a_row
        self.order, values.follows_levels = None, False
        try:
            yield
        finally:
            self.order, values.follows_levels, values.rejected_in_a_row = order, True, in_a_row

    def finish(self, fields: Fields) -> None:
        """Judge the input as a whole, now that it has ended."""
        self.values.review(fields, final=True)
        if self.order:
            self.order.finish()

    @property
    def problem(self) -> str | None:
        if self.values.rejected_in_a_row < _MOST_WILD_IN_A_ROW:
            return None
        return f"the last {self.values.rejected_in_a_row:,} rows were all rejected as wild"
