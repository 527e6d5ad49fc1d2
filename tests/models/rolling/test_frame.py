from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import streamreg as sr

ROWS = 60
DAYS = [date(2024, 3, 1) + timedelta(days=day) for day in range(ROWS)]


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    x, y = rng.integers(0, 50, (2, ROWS)).astype(float)
    x[17] = y[31] = np.nan
    return pd.DataFrame({"x": x, "y": y, "key": np.arange(ROWS) % 3, "day": pd.to_datetime(DAYS)})


def fits(frame, **options):
    result = sr.rolling(frame, "y", ["x"], **{"by": "key", "window": 5} | options)
    return np.column_stack([np.asarray(result[name], float) for name in ("intercept", "x", "n")])


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.table, pd.DataFrame.convert_dtypes])
def test_each_library_gets_its_own_kind_of_frame_with_the_same_fits(frame, convert):
    given = convert(frame)
    assert type(sr.rolling(given, "y", "x")) is type(given)
    assert_array_equal(fits(given), fits(frame))
    assert_array_equal(fits(given, window="9d", time="day"), fits(frame, window="9d", time="day"))
    assert len(sr.rolling(given[:0], "y", "x", by="key", time="day")) == 0


def test_a_pandas_index_is_kept_and_its_levels_serve_as_columns(frame):
    indexed = frame.set_index(["day", "key"])
    assert sr.rolling(indexed, "y", "x").index.equals(indexed.index)
    expected = fits(frame, window="9d", time="day")
    assert_array_equal(fits(indexed, window="9d", time="day"), expected)
    assert_array_equal(fits(frame.set_index("day"), window="9d"), expected)
    assert_array_equal(fits(frame.set_axis([7] * ROWS)), fits(frame))


@pytest.mark.parametrize(
    "keys", [["p", "q", None], [-5, 10**15, None], [0.5, 1.5, np.nan], [True, False, None]]
)
@pytest.mark.parametrize("library", ["pandas", "category", "polars"])
def test_keys_may_be_of_any_type_and_a_row_without_one_has_no_fit(frame, keys, library):
    expected, keys = fits(frame), keys * (ROWS // 3)
    expected[2::3] = [np.nan, np.nan, 0]
    if library == "polars":
        frame = pl.from_pandas(frame).with_columns(key=pl.Series(keys))
    else:
        frame["key"] = pd.Series(keys, dtype="category" if library == "category" else None)
    assert_array_equal(fits(frame), expected)


@pytest.mark.parametrize("convert", [pl.from_pandas, pd.DataFrame])
def test_several_columns_make_one_key(frame, convert):
    frame["half"] = np.where(np.arange(ROWS) % 2, "odd", "even")
    expected = fits(frame.assign(key=np.arange(ROWS) % 6))
    assert_array_equal(fits(convert(frame), by=["key", "half"]), expected)


def test_times_may_be_dates_zoned_or_seconds_and_a_row_without_one_has_no_fit(frame):
    options = {"window": np.timedelta64(9, "D"), "time": "day"}
    expected, zoned = fits(frame, **options), frame.day.dt.tz_localize("UTC")
    for times in DAYS, zoned.dt.tz_convert("America/Chicago"), 86400 * np.arange(ROWS):
        assert_array_equal(fits(frame.assign(day=times), **options), expected)
        assert_array_equal(fits(pl.from_pandas(frame.assign(day=times)), **options), expected)
    frame.loc[20, "day"] = pd.NaT
    expected = np.insert(fits(frame.drop(20), **options), 20, [np.nan, np.nan, 0], axis=0)
    assert_array_equal(fits(frame, **options), expected)
    assert_array_equal(fits(pl.from_pandas(frame), **options), expected)


def test_columns_may_be_strided_objects_or_unnamed(frame):
    rows = np.ascontiguousarray(frame[["x", "y", "key"]].to_numpy()[::-1])
    backwards = pd.DataFrame(rows[::-1], copy=False)
    assert_array_equal(sr.rolling(backwards, 1, 0, by=2, window=5), fits(frame))
    assert_array_equal(fits(frame.astype({"x": object, "y": "float32"})), fits(frame))


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"features": ["xx"]}, "no column 'xx'. Did you mean 'x'"),
        ({}, {"features": ["x", "x"]}, "'x' twice"),
        ({}, {"features": ["y"]}, "both the target and a feature"),
        ({}, {"target": ["y"]}, "the name of one column"),
        ({"n": 1}, {"features": ["n"]}, "column 'n' of its own; rename"),
        ({"x": "high"}, {}, "'x' is 'high' in row 0; .* make dummies"),
        ({"x": np.inf}, {}, "'x' is inf in row 0"),
        ({"w": -1}, {"weight": "w"}, "weight w is -1"),
        ({"t": 1.7e12}, {"time": "t"}, "looks like milliseconds"),
        ({"t": "2024-01-01"}, {"time": "t"}, "convert the column"),
        ({}, {"window": "3d"}, "needs time="),
        ({}, {"window": 0}, "window is 0"),
        ({}, {"window": 10**9}, "use a shorter window"),
        ({}, {"window": 5, "min_rows": 6}, "never holds"),
        ({}, {"min_rows": 0}, "min_rows is 0"),
        ({}, {"stats": ["bse"]}, "'bse'; expected some of stderr"),
    ],
)
def test_a_slip_is_named(frame, change, options, message):
    frame = frame.assign(**change)
    for given in frame, pl.from_pandas(frame):
        with pytest.raises(ValueError, match=message):
            sr.rolling(given, **{"target": "y", "features": ["x"]} | options)


def test_what_is_not_an_eager_frame_is_refused(frame):
    with pytest.raises(ValueError, match="collect it first"):
        sr.rolling(pl.from_pandas(frame).lazy(), "y", "x")
    with pytest.raises(TypeError, match="expected a pandas or polars DataFrame"):
        sr.rolling(frame.to_numpy(), 1, 0)
