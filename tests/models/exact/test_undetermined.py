"""A row outside the span of the design has an infinite interval, and no other row has."""

import numpy as np
import pytest

import streamreg as sr


@pytest.mark.parametrize("options", [{}, {"l2": 1.0}, {"l1": 1.0}, {"half_life": 20}], ids=str)
def test_an_input_that_has_stuck_for_a_whole_window_determines_only_its_own_value(options):
    rng = np.random.default_rng(0)
    x = np.append(rng.normal(size=100), np.full(60, 5.0))
    model = sr.LinearRegression(window=50, **options)
    model.learn_many({"x": x}, 2 * x + rng.normal(size=160))
    assert model.predict_interval({"x": 0.0}) == (-np.inf, np.inf)
    low, high = model.predict_interval_many({"x": [5.0, 0.0, 5.001]})
    assert np.isinf(high).tolist() == [False, True, True]
    assert 7 < low[0] < 10 < high[0] < 13


@pytest.mark.parametrize("seed", range(40))
def test_only_rows_that_break_a_dependence_are_undetermined(seed):
    rng = np.random.default_rng(seed)
    options = [{}, {"window": 80}, {"half_life": 30}, {"fit_intercept": False}][seed % 4]
    free, rows = rng.integers(1, 5), rng.choice([12, 300, 3000])
    scales = 10.0 ** rng.integers(-3, 4, free)
    offsets = scales * 10.0 ** rng.integers(0, 6, free)
    mixing = np.hstack([np.eye(free), rng.normal(size=(free, 2)) / scales[:, None]])
    order = rng.permutation(free + 2)

    def design(count, reach):
        return ((offsets + reach * scales * rng.normal(size=(count, free))) @ mixing)[:, order]

    X, model = design(rows, 1), sr.LinearRegression(**options)
    model.learn_many(X, rng.normal(size=rows))
    inside = np.vstack([X, design(50, 1000)])
    assert np.isfinite(model.predict_interval_many(inside)).all()
    outside = design(50, 1)
    outside[:, order.argmax()] += 0.01
    assert np.isinf(model.predict_interval_many(outside)).all()
    assert np.isinf(model.predict_interval(outside[0])).all()


def test_a_feature_that_has_always_been_zero_determines_nothing():
    x = np.arange(20.0)
    model = sr.LinearRegression()
    model.learn_many({"x": x, "sale": 0 * x}, x + np.sin(x))
    assert np.isfinite(model.predict_interval({"x": 3.0, "sale": 0.0})).all()
    assert np.isinf(model.predict_interval({"x": 3.0, "sale": 1.0})).all()


def test_a_model_of_several_targets_has_no_intervals_before_it_knows_them():
    assert sr.MultiTargetRegression().predict_interval({"a": 1.0}) == ({}, {})
