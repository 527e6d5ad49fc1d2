import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import streamreg as sr

NAMES = ["a", "b", "c", "d"]


def rows(count=120, share=0.08, seed=0):
    """Correlated features, a target, weights and times, with gaps in all but the times."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(count, 4)) @ rng.normal(size=(4, 4)) + 3
    y, w = X @ [1, -2, 0.5, 3] + 4 + rng.normal(size=count), rng.uniform(0.5, 2, count)
    for column in (X, y, w):
        column[rng.random(column.shape) < share] = np.nan
    return X, y, w, 1.7e9 + 60.0 * np.arange(count)


def complete(X, y, w):
    return ~np.isnan(np.column_stack([X, y, w])).any(axis=1)


def as_dict(x):
    return {
        name: None if value != value else value
        for name, value in zip(NAMES, x.tolist(), strict=True)
    }


def learned(**options):
    X, y, w, t = rows()
    model = sr.LinearRegression(**options)
    model.learn_many(pd.DataFrame(X, columns=NAMES), y, w, t)
    keep = complete(X, y, w)
    return model, X[keep], y[keep], w[keep], t[keep]


def test_a_gap_raises_by_default():
    with pytest.raises(ValueError, match="nan"):
        learned()
    with pytest.raises(ValueError, match="'raise', 'skip' or 'impute'"):
        sr.LinearRegression(missing="drop")


@pytest.mark.parametrize("missing", ["skip", "impute"])
def test_the_fit_is_that_of_the_complete_rows_and_the_others_are_counted(missing):
    model, X, y, w, _ = learned(missing=missing)
    assert_allclose([model.intercept, *model.coef], sm.WLS(y, sm.add_constant(X), w).fit().params)
    assert (model.n, model.skipped) == (len(y), 120 - len(y))


@pytest.mark.parametrize("gap", [None, np.nan, np.float32("nan"), pd.NA])
def test_every_spelling_of_a_gap_is_skipped_in_rows_and_lists(gap):
    model = sr.LinearRegression(missing="skip")
    model.learn_many([[1, 2], [gap, 1], [2, 2], [3, 1]], [1, 2, gap, 4], [1, 1, 1, gap])
    model.learn_one([gap, 1], 1)
    model.learn_one((1, 1), gap)
    model.learn_one([1, 1], 1, w=gap)
    assert (model.n, model.skipped) == (1, 6)
    assert np.isnan(model.predict_one([gap, 1]))
    assert np.isnan(model.predict_interval([gap, 1])).all()


@pytest.mark.parametrize("bad", [np.inf, "text"])
def test_a_bad_value_beside_a_gap_still_raises_and_counts_nothing(bad):
    model = sr.LinearRegression(missing="skip")
    with pytest.raises(ValueError, match="'b'"):
        model.learn_one({"a": None, "b": bad}, 1)
    with pytest.raises(ValueError, match="'b'"):
        model.learn_many({"a": [None], "b": [bad]}, [1])
    assert model.skipped == 0


def test_a_skipped_row_brings_no_feature():
    model = sr.LinearRegression(missing="skip")
    model.learn_one({"a": 1.0, "b": None}, 1)
    model.learn_many(pl.DataFrame({"c": [1.0, None]}), [None, 2.0])
    assert (model.feature_names, model.skipped) == ([], 3)


@pytest.mark.parametrize("has", [[0, 1, 2], [1, 3], [2], []])
@pytest.mark.parametrize("window", [None, 40])
def test_an_imputed_row_gets_the_prediction_and_interval_of_the_sub_model(has, window):
    model, X, y, w, _ = learned(missing="impute", window=window)
    last, x = slice(-(window or 0), None), np.full(4, np.nan)
    x[has] = X[0, has] + 1
    design = np.column_stack([np.ones(len(y)), X[:, has]])
    expected = sm.WLS(y[last], design[last], w[last]).fit().get_prediction([1, *x[has]], weights=2)
    bounds = expected.conf_int(obs=True, alpha=0.1)[0]
    left_out = {NAMES[j]: x[j] for j in has}
    for row in (as_dict(x), left_out):
        assert_allclose(model.predict_one(row), expected.predicted_mean[0])
        assert_allclose(model.predict_interval(row, 0.9, w=2), bounds)
    frame = pd.DataFrame([x, X[0] + 1], columns=NAMES)
    low, high = model.predict_interval_many(frame, 0.9, w=2)
    assert_allclose([low[0], high[0]], bounds)
    assert high[0] - low[0] > high[1] - low[1]
    assert_allclose(model.predict_many(frame[list(left_out)])[0], expected.predicted_mean[0])


OPTIONS = [
    {},
    {"fit_intercept": False},
    {"half_life": 30},
    {"half_life": "20m"},
    {"window": "40m"},
    {"l2": 5.0},
    {"l1": 20.0, "l2": 1.0, "standardize": True},
    {"l2": "auto"},
    {"positive": True},
]


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_the_sub_model_has_the_options_of_the_model(options):
    model, X, y, w, t = learned(missing="impute", **options)
    alone = sr.LinearRegression(**options)
    alone.learn_many({"a": X[:, 0], "d": X[:, 3]}, y, w, t)
    x = {"a": 2.0, "d": 5.0}
    assert_allclose(model.predict_interval(x), alone.predict_interval(x))


def test_a_kept_sub_model_follows_what_the_model_learns():
    model, X, y, w, _ = learned(missing="impute")
    model.predict_interval({"a": 1.0})
    model.learn_one(as_dict(X[0]), 500.0)
    slope, level = np.polyfit([*X[:, 0], X[0, 0]], [*y, 500], 1, w=np.sqrt([*w, 1]))
    assert_allclose(np.mean(model.predict_interval({"a": 1.0})), level + slope)


def keyed(**options):
    return lambda **own: sr.PerKey(sr.LinearRegression(**own), min_rows=8, **options)


@pytest.mark.parametrize("missing", ["skip", "impute"])
@pytest.mark.parametrize(
    ("make", "options"),
    [
        *((sr.LinearRegression, options) for options in [*OPTIONS[:6], {"huber": True}]),
        (keyed(), {}),
        (keyed(), {"window": 20}),
        (keyed(max_keys=2, expire_after=4), {"half_life": 30}),
    ],
)
def test_a_block_equals_the_loop(make, options, missing):
    X, y, w, t = rows()
    loop, block, quiet = (make(missing=missing, **options) for _ in range(3))
    keys = np.random.default_rng(1).integers(3, size=len(y))
    keys[np.flatnonzero(~complete(X, y, w))[3]] = 9
    has_keys, expected = make is not sr.LinearRegression, []
    for i in range(len(y)):
        key = {"key": int(keys[i])} if has_keys else {}
        expected.append(loop.predict_one(as_dict(X[i]), **key))
        loop.learn_one(as_dict(X[i]), y[i], w[i], t[i], **key)
    frame, key = pl.DataFrame(X, NAMES, nan_to_null=True), {"key": keys} if has_keys else {}
    found = block.predict_learn_many(frame, y, w, t, **key)
    quiet.learn_many(frame, y, w, t, **key)
    assert_allclose(found[12:], expected[12:], rtol=1e-7)
    assert np.isnan(expected[12:]).any() == (missing == "skip")
    for model in (block, quiet):
        assert (model.n, model.skipped) == (loop.n, loop.skipped)
        assert_allclose(model.predict_many(frame, **key), loop.predict_many(frame, **key))
        assert not has_keys or set(model.models) == set(loop.models)


def test_each_key_imputes_from_its_own_rows():
    X, y, _, _ = rows(300)
    keys, model = np.arange(300) % 2, sr.PerKey(sr.LinearRegression(missing="impute"))
    model.learn_many(X, y + 50 * keys * X[:, 0], key=keys)
    for key in (0, 1):
        own = complete(X, y, y) & (keys == key)
        fit = sm.OLS((y + 50 * key * X[:, 0])[own], sm.add_constant(X[own, :2])).fit()
        expected, x = fit.get_prediction([1, 2, 3]), [2, 3, np.nan, np.nan]
        assert_allclose(model.predict_one(x, key=key), expected.predicted_mean[0])
        bounds = model.predict_interval_many([x], key=[key])
        assert_allclose(np.ravel(bounds), expected.conf_int(obs=True)[0])


def test_several_targets_skip_a_row_that_lacks_any():
    X, y, w, _ = rows()
    model, keep = sr.MultiTargetRegression(missing="impute"), complete(X, y, w)
    model.learn_one(X[0], {"y": None, "w": 1.0})
    model.learn_many(X, {"y": y, "w": w})
    expected = sm.OLS(w[keep], sm.add_constant(X[keep, 0])).fit().get_prediction([1, 2])
    low, high = model.predict_interval([2, None, None, None])
    assert_allclose([low["w"], high["w"]], expected.conf_int(obs=True)[0])
    assert model.skipped == 121 - keep.sum()


def test_a_line_imputes_the_mean():
    line = sr.SimpleRegression(missing="impute")
    line.learn_many([0, 1, None, 2], [1, 3, 100, 5])
    assert (line.slope, line.predict_one(None), line.predict_one(np.nan)) == (2, 3, 3)


def test_the_count_and_the_option_are_saved_and_merged(tmp_path):
    model = learned(missing="impute")[0]
    sr.save(model, tmp_path / "model")
    for copy in (sr.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert copy.predict_one({"a": 1.0}) == model.predict_one({"a": 1.0})
        assert copy.merge(model).skipped == 2 * model.skipped


def test_a_model_can_start_to_impute_after_it_has_learned():
    model = sr.PerKey(sr.LinearRegression())
    model.learn_many([[0, 1], [1, 0], [2, 5]], [1, 3, 5], key="k")
    model.reconfigure(missing="impute")
    assert_allclose(model.predict_many([[4, np.nan]], key="k"), [9])


@pytest.mark.parametrize("half_life", [None, 1e15])
def test_fixed_effects_impute_as_the_fit_with_dummies_does(half_life):
    X, y, w, _ = rows()
    keys, keep = np.arange(120) % 3, complete(X, y, w)
    loop, block = (sr.FixedEffects(missing="impute", half_life=half_life) for _ in range(2))
    expected = []
    for i, key in enumerate(keys.tolist()):
        expected.append(loop.predict_one(X[i], key=key))
        loop.learn_one(X[i], y[i] + key, w[i], key=key)
    assert_allclose(block.predict_learn_many(X, y + keys, w, key=keys)[20:], expected[20:])
    design = np.column_stack([np.eye(3)[keys], X[:, 1]])
    fit = sm.WLS((y + keys)[keep], design[keep], w[keep]).fit()
    bounds = fit.get_prediction([0, 0, 1, 5], weights=1).conf_int(obs=True)[0]
    assert_allclose(block.predict_interval([None, 5, None, None], key=2), bounds)
    assert block.skipped == loop.skipped == 120 - keep.sum()


@pytest.mark.parametrize("delay", [None, 3])
@pytest.mark.parametrize("missing", ["skip", "impute"])
def test_evaluate_counts_the_rows_with_gaps_and_scores_the_others(missing, delay):
    X, y, w, _ = rows()
    stream = [(as_dict(X[i]), y[i], {"w": w[i], "key": 0}) for i in range(120)]
    keep, model = complete(X, y, w), sr.PerKey(sr.LinearRegression(missing=missing))
    *_, final = sr.evaluate(model, stream, every=1, delay=delay)
    assert (final.rows, final.rejected) == (keep.sum(), 120 - keep.sum())
    assert 0.5 < final.total.rmse < 2
