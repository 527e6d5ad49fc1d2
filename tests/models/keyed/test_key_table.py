"""`PerKey.to_frame`."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import streamreg as sr
from streamreg.features import OneHot
from tests.models.keyed.test_clusters import per_key
from tests.models.test_fixed_effects import MINUTES, panel


def test_each_key_has_the_fit_of_its_own_rows():
    X, y, w, t, key = panel()
    model = per_key(sr.LinearRegression(), pd.DataFrame(X, columns=list("abc")), y, w, t, key)
    frame, names = model.to_frame("pandas"), ["intercept", "a", "b", "c"]
    errors = [f"stderr_{name}" for name in names]
    assert list(frame) == ["key", *names, *errors, "rows", "rmse"]
    assert frame["key"].tolist() == list(model.models)
    frame = frame.set_index("key")
    for k in range(11):
        own = key == k
        oracle = sm.WLS(y[own], sm.add_constant(X[own]), weights=w[own]).fit()
        assert_allclose(frame.loc[k, names + errors], [*oracle.params, *oracle.bse], rtol=1e-9)
        assert frame.loc[k, "rows"] == own.sum()
    assert frame.loc[11, [*errors, "rmse"]].isna().all()
    assert [frame["rmse"][score.key] for score in model.worst()] == [s.rmse for s in model.worst()]


@pytest.mark.parametrize(
    "template",
    [
        sr.LinearRegression(),
        sr.LinearRegression(half_life=MINUTES),
        sr.LinearRegression(fit_intercept=False),
        sr.LinearRegression(fit_intercept=False, half_life=30),
        sr.LinearRegression(window=20, huber=True),
        sr.LinearRegression(l2=1.0),
        sr.LinearRegression(l1="auto"),
        sr.LinearRegression(solver="svd"),
        sr.LMS(),
        sr.AdaptiveRegression(),
    ],
    ids=repr,
)
@pytest.mark.parametrize("with_text", [False, True])
def test_a_row_is_what_the_keys_own_model_reports(template, with_text):
    X, y, w, t, key = panel(160, keys=5)
    rows = pd.DataFrame({"a": X[:, 0], "twice": 2 * X[:, 0], "b": X[:, 1]})
    if with_text:
        rows["day"] = (np.arange(len(y)) % 3 + key % 2).astype(str)
    model = OneHot() | sr.PerKey(template)
    model.learn_many(rows, y, w, t, key=key)
    width = 1 + len(model.feature_names)
    for k, *cells in model.to_frame().rows():
        own = model.estimator.models[k]
        assert_allclose(cells[:width], [own.intercept, *own.coef], rtol=1e-8, atol=1e-10)
        if not hasattr(own, "summary"):
            assert len(cells) == width + 2
        elif k < 4:
            stderr = own.summary(cov="classical").stderr
            found = np.array(cells[2 * width - len(stderr) : 2 * width], dtype=float)
            assert_allclose(found, stderr, rtol=1e-8)


def test_several_targets_give_a_row_each_and_expired_keys_none():
    X, y, w, t, key = panel()
    key[0] = 99
    model = per_key(sr.MultiTargetRegression(), X, {"p": y, "q": y * y}, w, t, key, expire_after=99)
    frame = model.to_frame("pandas").set_index(["key", "target"])
    assert len(frame) == 2 * len(model.models) and 99 not in model.models
    summary = model.summary(3, cov="classical")["q"]
    assert_allclose(frame.loc[3, "q"][:8], [*summary.coef, *summary.stderr], rtol=1e-9)


def test_a_feature_keeps_its_name_and_keys_of_mixed_types_become_text():
    model = sr.PerKey(sr.LinearRegression())
    assert model.to_frame().columns == ["key", "intercept", "stderr_intercept", "rows", "rmse"]
    for key in 1, "a", (2, "b"):
        model.learn_one({"rows": 1.0, "key": 2.0}, 3.0, key=key)
    frame = model.to_frame()
    assert frame["key_"].to_list() == ["1", "a", "(2, 'b')"]
    assert frame.select("rows", "rows_").rows() == [(0.0, 1)] * 3
    assert model.to_frame("pandas")["key_"].tolist() == [1, "a", (2, "b")]
