import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from statsmodels.api import add_constant
from statsmodels.regression.rolling import RollingOLS

import streamreg as sr
from tests.engine.running import cli, daemon

STATS = ["stderr", "r2", "prediction", "residual"]
COLUMNS = ("--target", "y", "--features", "a,b")


def make_frame(rows=200):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(1, 9, (rows, 4)).round(3), columns=["a", "b", "y", "w"])
    frame = frame.mask(rng.random(frame.shape) < 0.03)
    steps = rng.choice([0, 1, 2, 300], rows, p=[0.2, 0.5, 0.29, 0.01])
    keys = {"shop": rng.choice(["north", "south"], rows), "till": rng.integers(2, size=rows)}
    return frame.assign(**keys, t=pd.Timestamp("2020-01-01") + pd.to_timedelta(steps.cumsum(), "h"))


def write(frame, path):
    if path.suffix == ".jsonl":
        frame.to_json(path, orient="records", lines=True, date_format="iso")
    else:
        getattr(frame, f"to_{path.suffix[1:]}")(path, index=False)
    return path


def table(*arguments):
    result = cli("rolling", *arguments)
    assert result.code == 0, result.err
    return pl.read_csv(result.out.encode(), infer_schema_length=None).to_pandas()


def test_it_equals_statsmodels_across_missing_values(tmp_path):
    frame = make_frame()
    result = cli("rolling", write(frame, tmp_path / "in.csv"), *COLUMNS, "--window", 20, "--json")
    ours = pd.read_json(io.StringIO(result.out), lines=True, precise_float=True)
    theirs = RollingOLS(frame.y, add_constant(frame[["a", "b"]]), 20, missing="drop").fit()
    assert_allclose(ours[["intercept", "a", "b"]], theirs.params, rtol=0, atol=1e-9)
    assert (list(ours.line), result.err) == (list(range(2, 202)), "")


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize(
    "options",
    [
        {"window": 12, "by": "shop,till", "weight": "w"},
        {"window": "2d", "by": "shop", "time": "t", "min_rows": 5},
        {"half_life": "30h", "time": "t"},
    ],
)
def test_files_in_pieces_give_exactly_what_the_whole_frame_does(tmp_path, suffix, options):
    frame = make_frame()
    files = [write(frame[at : at + 70], tmp_path / f"{at}.{suffix}") for at in (0, 70, 140)]
    flags = [part for name, value in options.items() for part in (f"--{name}", value)]
    flags = [str(flag).replace("_", "-") for flag in flags]
    ours = table(*files, *COLUMNS, *flags, "--stats", ",".join(STATS))
    by = options["by"].split(",") if "by" in options else []
    expected = sr.rolling(frame, "y", ["a", "b"], **options | {"by": by}, stats=STATS)
    expected = frame[by].join(expected)
    pd.testing.assert_frame_equal(ours.iloc[:, 2:], expected, check_exact=True)


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_codes_for_no_value_and_a_long_empty_start_age_the_window(tmp_path, suffix):
    frame = make_frame(3000)
    frame.loc[:2800, "a"] = np.nan
    path = write(frame.fillna({"b": -999, "w": -999}), tmp_path / f"in.{suffix}")
    ours = table(path, *COLUMNS, "--window", 9, "--weight", "w", "--missing-values", -999)
    expected = sr.rolling(frame, "y", ["a", "b"], window=9, weight="w")
    pd.testing.assert_frame_equal(ours.iloc[:, 2:], expected, check_exact=True)


def test_a_rejected_record_keeps_its_line_and_is_in_no_window(tmp_path):
    frame = make_frame(60).astype({"a": object})
    frame.loc[30, "a"], frame.loc[40, "shop"] = "oops", None
    arguments = write(frame, tmp_path / "in.csv"), *COLUMNS, "--key", "shop", "--window", 8
    ours = table(*arguments)
    expected = sr.rolling(frame.drop([30, 40]), "y", ["a", "b"], "shop", 8).reindex(frame.index)
    assert_allclose(ours.iloc[:, 3:], expected.fillna({"n": 0}))
    assert "line 32: a is 'oops'" in cli("rolling", *arguments).err


def test_the_features_default_to_the_numeric_columns_even_one_named_line(tmp_path):
    frame = make_frame(30)[["a", "y", "b", "till"]].rename(columns={"b": "line"})
    ours = table(write(frame, tmp_path / "in.csv"), "--target", "y", "--by", "till")
    assert list(ours) == ["source_file", "source_line", "till", "intercept", "a", "line", "n"]


def test_rows_that_go_back_in_time_stop_it(tmp_path):
    path = write(make_frame().drop_duplicates("t")[::-1], tmp_path / "in.csv")
    assert "line 3: t is earlier" in cli("rolling", path, *COLUMNS, "--time", "t").err
    assert "the newest row is first" in cli("rolling", path, *COLUMNS).err
    assert cli("rolling", path, *COLUMNS, "--keep-order").code == 0


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--features", "shop"], "give it as --by"),
        (["--features", "aa"], "aa"),
        (["--features", "a", "--by", "shops"], "shops"),
        (["--features", "till", "--by", "till"], "'till' is a key"),
        (["--window", "2d"], "needs --time"),
        (["--stats", "bse"], "expected some of stderr"),
        (["--window", 5, "--min-rows", 9], "never holds"),
        (["--target", "a"], "one --target"),
        (["kafka://localhost:1/rows"], "rolling reads files"),
    ],
)
def test_a_slip_is_named(tmp_path, suffix, arguments, message):
    path = write(make_frame(20), tmp_path / f"in.{suffix}")
    result = cli("rolling", path, "--target", "y", *arguments)
    assert result.code and message in result.err and "unexpected" not in result.err


def test_it_answers_a_pipe_without_waiting_for_its_end():
    with daemon("rolling", *COLUMNS, "--window", 20) as process:
        process.stdin.write(make_frame(300).to_csv(index=False))
        process.stdin.flush()
        lines = [process.stdout.readline() for _ in range(301)]
        assert lines[-1].split(",")[1] == "301" and process.poll() is None
