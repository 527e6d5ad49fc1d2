"""The hour, the weekday, the month and the public holidays of a row's time."""

from __future__ import annotations

import math
from typing import Any, ClassVar

import numpy as np

from streamreg import calendars, frames
from streamreg.calendars import DAY, check_country, check_timezone, checked_option
from streamreg.features.blocks import Sparse
from streamreg.features.term import BlockInput, BlockValue, Column, RowInput, RowValue, Term
from streamreg.formula import spelled
from streamreg.frames import seconds_of
from streamreg.kernels.base.dummy_names import dummy_name
from streamreg.table import Floats

_THURSDAY = 3  # 1970-01-01


class CalendarTerm(Term):
    """Reads the time in `column`, or the row's `t` if the row has no such column."""

    _function: ClassVar[str]
    _replaces = _needs_time = True

    def __init__(self, column: Any = "t", *, timezone: str | None = None) -> None:
        self.column, self._parts, self._dated = column, (Column(column),), (column,)
        self.timezone = checked_option("timezone", timezone, check_timezone) if timezone else None
        self.name = spelled(self._function, [column])

    def _local_of_row(self, given: RowInput) -> float:
        time = given.x.get(self.column, given.t)
        if time is None:
            raise self._no_time()
        return calendars.local_second(seconds_of(time), self.timezone)

    def _local_of_block(self, given: BlockInput) -> Floats:
        table, t = given.block.table, given.block.t
        if self.column in table.text:
            example = table.text[self.column].tolist()[0][:40]
            raise ValueError(f"{self.name} takes times, and {self.column} holds {example!r}")
        if self.column in table.names:
            t = frames.read_times(self._numbers_of_block(given), len(table), True)
        if t is None:
            raise self._no_time()
        return calendars.local_seconds(t, self.timezone)

    def _no_time(self) -> ValueError:
        return ValueError(f"{self.name} needs a time; give t=, or a column {self.column!r}")


class CalendarCategory(CalendarTerm):
    _labels: ClassVar[tuple[str, ...]]
    _is_number = False

    def __init__(self, column: Any = "t", *, timezone: str | None = None) -> None:
        super().__init__(column, timezone=timezone)
        self._names = [dummy_name(self.name, label) for label in self._labels]

    def _code(self, local: Any) -> Any:
        """The place among `_labels`, for one local time or for an array of them."""
        raise NotImplementedError

    def _made_for_row(self, given: RowInput) -> RowValue:
        return {self._names[self._code(math.floor(self._local_of_row(given)))]: 1.0}

    def _made_for_block(self, given: BlockInput) -> BlockValue:
        local = np.floor(self._local_of_block(given)).astype(np.int64)
        return [Sparse(self._code(local), self._names)]


class Hour(CalendarCategory, kind="Hour", version=1):
    """The hour of the day, from 0 to 23, as categories.

    Parameters
    ----------
    column
        A column of datetimes or epoch seconds, which it replaces. A row without it gives its `t`.
    timezone
        The zone whose clock is read, such as "Europe/Paris". By default it is UTC.

    Examples
    --------
    >>> Hour(timezone="Asia/Tokyo").transform_one({}, t=0)
    {'hour(t)=9': 1.0}
    """

    _function, _labels = "hour", tuple(map(str, range(24)))

    def _code(self, local: Any) -> Any:
        return local // 3600 % 24


class Weekday(CalendarCategory, kind="Weekday", version=1):
    """The day of the week, from Mon to Sun, as categories. Its options are those of `Hour`."""

    _function, _labels = "weekday", ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")

    def _code(self, local: Any) -> Any:
        return (local // DAY + _THURSDAY) % 7


class Month(CalendarCategory, kind="Month", version=1):
    """The month, from Jan to Dec, as categories. Its options are those of `Hour`."""

    _function = "month"
    _labels = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")

    def _code(self, local: Any) -> Any:
        if type(local) is int:
            return calendars.date_of(local // DAY).month - 1
        return local.astype("datetime64[s]").astype("datetime64[M]").astype(np.intp) % 12


class Holiday(CalendarTerm, kind="Holiday", version=1):
    """1 on the public holidays of `country`, such as "US" or "US-CA", and 0 on other days.

    Its other options are those of `Hour`.
    """

    _function = "holiday"

    def __init__(self, column: Any = "t", *, country: str, timezone: str | None = None) -> None:
        super().__init__(column, timezone=timezone)
        self.country = checked_option("country", country, check_country)

    def _made_for_row(self, given: RowInput) -> float:
        return float(calendars.is_holiday(int(self._local_of_row(given) // DAY), self.country))

    def _made_for_block(self, given: BlockInput) -> Floats:
        return calendars.are_holidays(self._local_of_block(given), self.country).astype(float)
