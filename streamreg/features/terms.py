"""A list of terms, written as text, as one step."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from streamreg.errors import UsageError
from streamreg.features.calendar import Holiday, Hour, Month, Weekday
from streamreg.features.lag import Lag
from streamreg.features.power import Power
from streamreg.features.product import Product
from streamreg.features.spline import Spline
from streamreg.features.term import Term, TermStep, as_term
from streamreg.features.transforms import Log, Log1p, Sqrt
from streamreg.formula import Node, parse, split_terms

_TRANSFORMS = {"log": Log, "log1p": Log1p, "sqrt": Sqrt}
_CALENDAR = {"hour": Hour, "weekday": Weekday, "month": Month}


class Terms(TermStep, kind="Terms", version=1):
    """Gives the features that a list of terms names, as `--features` does.

    Parameters
    ----------
    terms
        Columns and terms, such as `"km, log(km), km*zone, spline(temp), hour(t), lag(y,24)"`,
        or a list of them. A name between backticks is always a column.
    target
        What lags call the target, if not `y`, or the names of several.
    timezone, holidays
        The zone of the calendar terms, and the country of `holiday`.
    keep_others
        Also pass on the columns that no term reads.

    Examples
    --------
    >>> Terms("sqrt(km), km*zone").transform_one({"km": 9.0, "zone": "A", "tip": 1.0})
    {'sqrt(km)': 3.0, 'km*zone=A': 9.0}
    """

    def __init__(
        self,
        terms: str | Iterable[str],
        *,
        target: str | Iterable[str] = (),
        timezone: str | None = None,
        holidays: str | None = None,
        keep_others: bool = False,
    ) -> None:
        texts = split_terms(terms) if isinstance(terms, str) else list(terms)
        if not (texts and all(isinstance(text, str) and text for text in texts)):
            raise ValueError(f"terms is {terms!r}; expected text such as 'km, log(km)', or a list")
        nodes = dict.fromkeys(map(parse, texts))
        self.terms = [node.text for node in nodes]
        self.target = [target] if isinstance(target, str) else list(target)
        self.timezone, self.holidays, self.keep_others = timezone, holidays, bool(keep_others)
        self._terms = [as_term(self._built(node)) for node in nodes]

    def _keeps(self, column: Any) -> bool:
        return self.keep_others and column not in self._columns

    def _built(self, node: Node) -> Term | str:
        function, arguments = node.function, node.arguments
        if not function:
            return node.name
        first, *others = map(self._built, node.parts)
        if function in _TRANSFORMS:
            return _TRANSFORMS[function](first)
        if function in _CALENDAR:
            return _CALENDAR[function](first, timezone=self.timezone)
        if function == "holiday":
            if not self.holidays:
                raise UsageError(f"{node.name} needs a country: --holidays US, or holidays='US'")
            return Holiday(first, country=self.holidays, timezone=self.timezone)
        if function == "lag":
            of_target = any(name in self.target for name, _ in node.columns())
            return Lag(first, arguments[0], target=of_target)
        if function == "spline":
            return Spline(first, list(map(float, arguments)) or None)
        return Power(first, int(arguments[0])) if function == "^" else Product(first, *others)
