"""Robust errors are the same however the rows came, and through saves and merges."""

import pickle
from datetime import timedelta

import numpy as np
import pytest
from scipy.signal import lfilter

import streamreg as sr
from streamreg.features import OneHot
from tests.oracles import FEEDS, by_block, by_row

SPAN = timedelta(seconds=1500)
OPTIONS = [
    {},
    {"fit_intercept": False},
    {"half_life": 1500},
    {"half_life": SPAN},
    {"window": 3000},
    {"window": 2 * SPAN, "half_life": 900},
    {"huber": True},
    {"huber": True, "half_life": SPAN},
]


def stream(rows, features=3, seed=0):
    rng = np.random.default_rng(seed)
    slow = lfilter([1], [1, -0.9], rng.normal(size=(rows, features + 1)), axis=0)
    X = slow[:, 1:] + 5
    w = rng.choice([0.0, 0.5, 1.0, 3.0], rows)
    t = 1.7e9 + np.cumsum(np.linspace(0.2, 3, rows)) + rng.uniform(0, 3, rows)
    return X, X.sum(axis=1) + slow[:, 0], w, t


def assert_same_errors(model, other, rtol=1e-7):
    ours, theirs = model.summary(), other.summary()
    assert ours.cov_type == theirs.cov_type == "robust"
    order = [theirs.names.index(name) for name in ours.names]
    np.testing.assert_allclose(ours.stderr, theirs.stderr[order], rtol=rtol)
    np.testing.assert_allclose(ours.p, theirs.p[order], rtol=1000 * rtol)


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("weighted", [False, True])
def test_blocks_give_the_errors_of_the_loop(options, weighted):
    X, y, w, t = stream(9000)
    data = X, y, w if weighted else np.ones(len(y)), t
    looped = by_row(sr.LinearRegression(**options), *data)
    for feed in FEEDS[1:]:
        model = sr.LinearRegression(**options)
        for rows in slice(700), slice(700, 5000), slice(5000, None):
            feed(model, *(part[rows] for part in data))
        assert_same_errors(model, looped)


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_a_save_in_mid_stream_changes_no_bit_of_the_errors(options, tmp_path):
    data = stream(4000)
    model = by_block(sr.LinearRegression(**options), *(part[:1777] for part in data))
    sr.save(model, tmp_path / "model")
    copies = [model, sr.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))]
    first, *rest = (by_block(copy, *(part[1777:] for part in data)) for copy in copies)
    for other in rest:
        assert_same_errors(first, other, rtol=0)


@pytest.mark.parametrize("options", [{}, {"half_life": 600}, {"huber": True}], ids=str)
def test_features_and_categories_that_come_late_count_as_having_been_zero(options):
    X, y, _, _ = stream(3000, 2)
    X[:1000, 1] = 0
    # The model grows past a width at which it keeps fewer segments.
    zones = [f"z{row % (3 + row // 100)}" for row in range(len(y))]
    looped, blocked = (OneHot() | sr.LinearRegression(**options) for _ in range(2))
    for (a, b), zone, target in zip(X, zones, y, strict=True):
        looped.learn_one({"a": a, "zone": zone} | ({"b": b} if b else {}), target)
    blocked.learn_many({"a": X[:, 0], "b": X[:, 1], "zone": zones}, y)
    assert_same_errors(looped, blocked, rtol=1e-5)


def test_each_of_several_targets_has_the_errors_of_its_own_model():
    X, y, _, _ = stream(2000)
    Y = np.column_stack([y, stream(2000, seed=1)[1]])
    for k, summary in by_block(sr.MultiTargetRegression(), X, Y).summary().items():
        alone = by_block(sr.LinearRegression(), X, Y[:, k]).summary()
        assert summary.cov_type == "robust"
        np.testing.assert_allclose(summary.cov, alone.cov, rtol=1e-7)


def test_a_sub_model_has_the_errors_of_its_own_fit():
    X, y, _, _ = stream(2000)
    found = by_block(sr.LinearRegression(), X, y).moments.regress(given=[2, 0])
    alone = by_block(sr.LinearRegression(), X[:, [2, 0]], y).summary()
    assert found.cov_type == "robust"
    np.testing.assert_allclose(found.cov, alone.cov, rtol=1e-7)


@pytest.mark.parametrize("options", [{}, {"half_life": timedelta(seconds=2500)}], ids=str)
@pytest.mark.parametrize("interleaved", [False, True])
def test_merged_parts_have_on_average_the_errors_of_one_stream(options, interleaved):
    t, places, ratios = 1.7e9 + np.arange(6000.0), np.arange(6000), []
    for seed in range(8):
        X, y, _, _ = stream(6000, seed=seed)
        merged = sr.LinearRegression(**options)
        for rows in places.reshape(-1, 4).T if interleaved else places.reshape(4, -1):
            merged.merge(by_block(merged.clone(), X[rows], y[rows], None, t[rows]))
        whole = by_block(merged.clone(), X, y, None, t)
        ratios.append(merged.summary().stderr / whole.summary().stderr)
    assert np.mean(ratios) == pytest.approx(1, abs=0.06)


def test_many_small_merges_keep_the_segments_and_match_features_by_name():
    X, y, _, _ = stream(4096)
    merged = sr.LinearRegression()
    for k, rows in enumerate(np.arange(4096).reshape(-1, 64)):
        columns = {"abc"[j]: X[rows, j] for j in np.roll(range(3), k)}
        merged.merge(by_block(merged.clone(), columns, y[rows]))
    assert_same_errors(merged, by_block(merged.clone(), dict(zip("abc", X.T, strict=True)), y))


def test_keys_keep_no_segments_and_the_pooled_model_does():
    X, y, _, _ = stream(2000)
    model = sr.PerKey(sr.LinearRegression())
    model.learn_many(X, y, key=np.arange(2000) // 1000)
    assert_same_errors(model, by_block(sr.LinearRegression(), X, y))
    own = model.summary(key=0, cov="robust")
    assert own.cov_type == "classical"
    assert "without segments" in str(own)


def test_a_model_saved_without_segments_says_so_until_it_has_learned_some():
    X, y, _, _ = stream(8000)
    state = by_block(sr.LinearRegression(), X[:5000], y[:5000])._get_state()
    del state["learner"]["segments"]
    model = sr.LinearRegression()
    model._set_state(state)
    assert model.summary().cov_type == "classical"
    assert "saved without segments" in str(model.summary())
    whole = by_block(sr.LinearRegression(), X, y).summary()
    resumed = by_block(model, X[5000:], y[5000:]).summary()
    assert resumed.cov_type == "robust"
    np.testing.assert_allclose(resumed.stderr, whole.stderr, rtol=0.4)


def test_the_segments_of_a_thousand_features_leave_a_file_under_100_mb(tmp_path):
    X = np.random.default_rng(0).normal(size=(23, 1000))
    model = by_row(sr.LinearRegression(), X, X[:, 0])
    segments = model._learner.segments
    assert segments.count == segments.capacity - 1
    sr.save(model, tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < 100e6


def test_rows_dealt_out_in_turn_merge_by_time_although_their_hours_differ():
    X, y, _, _ = stream(8192, 1)
    # A missing row now and then shifts the hours that each part gets.
    hours = (np.arange(8192) + np.arange(8192) // 900) % 4
    X = np.column_stack([X, np.eye(4)[hours, 1:]])
    merged = sr.LinearRegression()
    for first in range(4):
        merged.merge(by_block(merged.clone(), X[first::4], y[first::4]))
    whole = by_block(merged.clone(), X, y).summary()
    assert merged.summary().stderr[1] == pytest.approx(whole.stderr[1], rel=1e-6)
