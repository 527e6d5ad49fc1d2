"""What a learning rule must provide. It sees checked numbers only, and no names."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython

if not cython.compiled:
    from streamreg.kernels.base.row import Row

if TYPE_CHECKING:
    from streamreg.table import Floats


class Learner:
    """A linear model of `targets` outputs on `features` inputs, which has learned `rows` rows."""

    def __init__(self) -> None:
        self.features = 0
        self.targets = 1
        self.rows = 0
        self.needs_time = False

    def predict(self, row: Row) -> None:
        """Fill `row.predictions`. No later result may depend on whether this was called."""
        raise NotImplementedError

    def learn(self, row: Row) -> None:
        """Learn the row and count it, or raise with nothing changed."""
        raise NotImplementedError

    def predict_learn(self, row: Row) -> None:
        self.predict(row)
        self.learn(row)

    def resize(self, features: int, targets: int) -> None:
        """Add features that were 0 until now, or take back those that a refused row brought.

        The targets may change only before the first row.
        """
        raise NotImplementedError

    def check_width(self, names: list[Any]) -> None:
        """Raise if the rule cannot take these new features as well."""

    def may_refuse(self, rows: int) -> bool:
        """Whether `learn` may raise on one of the next `rows` rows, sound as they are."""
        return False

    def coefficients(self) -> tuple[Floats, Floats]:
        """The weights, as (targets, features), and the intercepts."""
        raise NotImplementedError

    def location(self) -> Floats | None:
        """The features' means and standard deviations, as two rows, if the rule keeps them."""
        return None

    def get_state(self) -> dict[str, Any]:
        raise NotImplementedError

    def set_state(self, state: dict[str, Any]) -> None:
        raise NotImplementedError
