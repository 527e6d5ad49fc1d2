from datetime import UTC, datetime, timedelta, timezone
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamreg.sources.times import AmbiguousTime, TimeReader

MOMENT = datetime(2024, 3, 15, 13, 5, tzinfo=UTC)


@pytest.mark.parametrize(
    "value",
    [
        "2024-03-15T13:05:00Z",
        "2024-03-15 13:05:00 UTC",
        "2024-03-15 08:05-0500",
        "2024-03-15 15:05:00.000+02",
        "20240315T130500",
        "15/03/2024 13:05",
        "3/15/2024 1:05 pm",
        "15-Mar-24 13:05",
        "Fri, 15 Mar 2024 13:05:00 GMT",
        "March 15th, 2024 at 1:05 P.M.",
        "1710507900",
        1710507900,
        1710507900e3,
        1710507900 * 10**6,
        1710507900 * 10**9,
        datetime(2024, 3, 15, 13, 5),
        MOMENT.astimezone(timezone(timedelta(hours=9))),
    ],
)
def test_spellings_of_one_moment_agree(value):
    assert TimeReader().seconds(value) == MOMENT.timestamp()


@given(
    st.datetimes(datetime(1900, 1, 1), datetime(2199, 12, 31)),
    st.sampled_from(["%Y-%m-%d %H:%M:%S", "%d.%m.%Y %I:%M:%S %p", "%b %d %Y %H:%M:%S"]),
)
def test_a_written_time_is_read_back(moment, pattern):
    expected = moment.replace(microsecond=0, tzinfo=UTC).timestamp()
    assert TimeReader(day_first=True).seconds(moment.strftime(pattern)) == expected


@pytest.mark.parametrize(
    "value",
    ["", "soon", "2024-02-30", "2024-03-15 25:00", "2024-03-15 13:05 EST", "13/13/2024", 10**400],
)
def test_what_is_no_time_raises_a_plain_value_error(value):
    with pytest.raises(ValueError) as raised:
        TimeReader().seconds(value)
    assert not isinstance(raised.value, AmbiguousTime)


def test_the_order_of_day_and_month_is_learned_and_then_kept():
    times = TimeReader()
    with pytest.raises(AmbiguousTime, match="--day-first"):
        times.seconds("02/01/1970")
    times.observe(["02/01/1970", "13/01/1970"])
    assert times.seconds("02/01/1970") == 86_400
    with pytest.raises(ValueError, match="month"):
        times.seconds("01/13/1970")


def test_the_order_is_not_carried_over_to_dates_with_other_separators():
    times = TimeReader()
    times.observe(["13-01-1970"])
    assert times.seconds("02-01-1970") == 86_400
    assert np.isnan(times.plain_seconds(["02/01/1970"])).all()
    with pytest.raises(AmbiguousTime, match="not written like"):
        times.seconds("02/01/1970")
    with pytest.raises(AmbiguousTime, match="not written like"):
        TimeReader().observe(["02/01/1970", "13-01-1970"])
    assert TimeReader(day_first=True).seconds("02/01/1970") == 86_400


def test_bare_years_are_not_taken_for_seconds():
    with pytest.raises(AmbiguousTime, match="--time-format %Y"):
        TimeReader().check_numbers(np.arange(1990.0, 2024))
    assert TimeReader("%Y").seconds("1971") == 365 * 86_400


def test_a_short_year_is_read_only_where_it_cannot_come_first():
    with pytest.raises(AmbiguousTime, match="which part is the year"):
        TimeReader().seconds("24/01/05")
    assert TimeReader().seconds("1/13/70") == 12 * 86_400
    assert TimeReader(day_first=True).seconds("02/01/70") == 86_400
    assert TimeReader("%y/%m/%d").seconds("70/01/02") == 86_400


def test_a_named_unit_overrules_the_size():
    assert TimeReader("ms").seconds(1500) == 1.5
    assert TimeReader("seconds").seconds("1.7e12") == 1.7e12
    assert TimeReader("excel").seconds(25570.5) == 1.5 * 86_400


DATES = ["%Y-%m-%d", "%d/%m/%Y", "%d.%m.%y", "%d-%b-%y", "%B %d, %Y", "%a, %d %b %Y"]
CLOCKS = ["", " %H:%M", "T%H:%M:%S.%f%z", " %I:%M:%S %p", " %I:%M%p %z", " %H:%M:%S GMT"]
ZONES = st.integers(-1439, 1439).map(lambda minutes: timezone(timedelta(minutes=minutes)))


@given(st.datetimes(datetime(1900, 1, 1), datetime(2199, 12, 31), timezones=ZONES))
def test_times_read_in_bulk_are_those_of_strptime(moment):
    for pattern in [*map("".join, product(DATES, CLOCKS)), "%Y%m%d%H%M%S"]:
        text = moment.strftime(pattern)
        parsed = datetime.strptime(text, pattern)
        expected = parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()
        readers = [TimeReader(pattern), TimeReader(day_first=True)]
        for reader in readers[: 1 if text.isdigit() else 2]:
            assert reader.plain_seconds([text]) == pytest.approx([expected], abs=1e-6, rel=0)


@pytest.mark.parametrize(
    ("pattern", "seen"),
    [(None, []), (None, ["13/01/2024"]), (None, ["01/13/2024"])]
    + [(pattern, []) for pattern in ("%d/%m/%y %I:%M", "%Y-%m-%d %H:%M%z", "%d %b %Y", "%y%m%d")],
)
def test_bulk_reading_takes_no_time_that_the_slow_reader_refuses_or_reads_otherwise(pattern, seen):
    parts = ["1", "02", "12", "29", "31", "00", "1900", "2024", "Feb", "MAY", "june", "Sept"]
    dates = [sign.join(some) for some in product(parts, repeat=3) for sign in ("/", "-", " ", "")]
    clocks = product(
        ["2024-02-29", "01/02/24"],
        [" 0:00", " 12:30", "T13:05", " 24:00", " 1:5", " 10:60", " 10"],
        ["", ":59", ":60", ":07.25", ":07.", ".5"],
        ["", " PM", "am", " p"],
        ["", "Z", " UTC", "+01", " -0130", "+01:", "+24:00", "+1"],
    )
    texts, reader = [*dates, *map("".join, clocks)], TimeReader(pattern)
    reader.observe(seen)
    for text, seconds in zip(texts, reader.plain_seconds(texts).tolist(), strict=True):
        assert np.isnan(seconds) or seconds == reader.seconds(text), text
