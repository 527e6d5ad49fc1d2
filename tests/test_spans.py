from datetime import timedelta

import numpy as np
import pytest

import streamreg as sr
from tests.oracles import batch_fit

T = 1.7e9 + 60.0 * np.arange(200)
X, Y = np.random.default_rng(0).normal(size=(2, 200))
an_hour = pytest.mark.parametrize("span", ["1h", "30m1800s", np.timedelta64(60, "m")], ids=str)


@an_hour
def test_models_and_metrics_take_text_and_numpys_durations(span):
    for model in sr.LinearRegression(window=span), sr.SimpleRegression(window=span):
        model.learn_many(X, Y, t=T)
        np.testing.assert_allclose(model.coef, batch_fit(X[-60:, None], Y[-60:])[1])
    mae = sr.metrics.MAE(window=span)
    mae.update_many(Y, X, t=T)
    assert mae.get() == pytest.approx(np.abs(Y - X)[-60:].mean())
    keyed = sr.PerKey(sr.LinearRegression(half_life=span), expire_after=span)
    spans = keyed.expire_after, keyed.model.half_life, sr.Sample(window=span).window
    assert set(spans) == {timedelta(hours=1)}


@an_hour
def test_evaluate_takes_them_too(span):
    rows = [({"x": x}, y, {"t": t}) for x, y, t in zip(X, Y, T, strict=True)]
    (*_, given), (*_, plain) = (
        sr.evaluate(sr.LinearRegression(), rows, window=each, delay=each, label_timeout=each)
        for each in (span, timedelta(hours=1))
    )
    assert (given.rolling, given.rolling.n) == (plain.rolling, 60)


@pytest.mark.parametrize("span", ["soon", "", "1.5", np.timedelta64(1, "M"), np.timedelta64("NaT")])
def test_a_span_of_no_certain_length_is_refused(span):
    with pytest.raises(ValueError, match="half_life is"):
        sr.LinearRegression(half_life=span)
