"""The laws that every estimator obeys, as properties."""

import copy
import pickle
from datetime import timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import streamreg as sr
from tests.oracles import batch_predictions, by_block, loop_predictions, make_rows

MINUTE = timedelta(minutes=1)
MODELS = [
    sr.LinearRegression(),
    sr.LinearRegression(fit_intercept=False),
    sr.LinearRegression(l2=3.0),
    sr.LinearRegression(l1=2.0, l2=0.5, standardize=True),
    sr.LinearRegression(l1=1.0),
    sr.LinearRegression(half_life=20),
    sr.LinearRegression(window=25),
    sr.LinearRegression(window=MINUTE, half_life=30),
    sr.LinearRegression(half_life=MINUTE, l2=1.0),
    sr.LinearRegression(huber=True),
    sr.LinearRegression(positive=True, l2=0.5),
    sr.AdaptiveRegression(),
    sr.LMS(),
    sr.LMS(l1=0.05, l2=0.01, huber=2.0),
    sr.LMS(learning_rate=0.001, normalize=False),
]
every_model = pytest.mark.parametrize("template", MODELS, ids=repr)


@st.composite
def streams(draw):
    """X, y, w and t, with a dependent column now and then, and a place to split them."""
    rows, features, seed = (draw(st.integers(*r)) for r in [(1, 120), (1, 5), (0, 1000)])
    X, y = make_rows(rows, features, seed)
    rng = np.random.default_rng(seed)
    if draw(st.booleans()):
        X = np.column_stack([X, X.sum(axis=1)])
    w = rng.choice([0.0, 0.5, 1.0, 3.0], rows) if draw(st.booleans()) else np.ones(rows)
    w[0] = 1.0
    t = 1.7e9 + np.arange(rows) + rng.uniform(0, 4, rows)
    return (X, y, w, t), draw(st.integers(0, rows))


def halves(stream):
    data, split = stream
    return [part[:split] for part in data], [part[split:] for part in data]


@every_model
@given(streams())
def test_block_equals_loop(template, stream):
    looped, scored, learned = (template.clone() for _ in range(3))
    expected = loop_predictions(looped, *stream[0])
    predicted = np.concatenate([scored.predict_learn_many(*half) for half in halves(stream)])
    for half in halves(stream):
        learned.learn_many(*half)
    np.testing.assert_allclose(predicted, expected, rtol=1e-7, atol=1e-7)
    X = stream[0][0]
    for model in (scored, learned):
        assert model.n == looped.n
        one_by_one = [looped.predict_one(x) for x in X]
        np.testing.assert_allclose(model.predict_many(X), one_by_one, rtol=1e-9, atol=1e-9)


@given(streams())
def test_the_fit_is_the_batch_fit(stream):
    X, y, w, _ = stream[0]
    predicted = by_block(sr.LinearRegression(), X, y, w).predict_many(X)
    np.testing.assert_allclose(predicted[w > 0], batch_predictions(X, y, w)[w > 0], atol=1e-8)


@pytest.mark.parametrize("template", [m for m in MODELS if not m._merge_obstacle()], ids=repr)
@given(streams())
def test_merge_equals_concatenation(template, stream):
    first, second = (by_block(template.clone(), *half) for half in halves(stream))
    untouched = pickle.dumps(second)
    whole = by_block(template.clone(), *stream[0])
    merged = copy.deepcopy(first).merge(second)
    assert pickle.dumps(second) == untouched
    for model in (merged, second.merge(first)):
        assert model.n == whole.n
        X = stream[0][0]
        np.testing.assert_allclose(model.predict_many(X), whole.predict_many(X), atol=1e-7)
        np.testing.assert_allclose(model.moments.C_xx, whole.moments.C_xx, atol=1e-10)


@every_model
@given(streams(), st.sampled_from([np.nan, np.inf, None, "1", 1e200]), st.integers(0, 3))
def test_a_refused_row_or_block_changes_nothing(template, stream, bad, spoiled):
    model = by_block(template.clone(), *halves(stream)[0])
    before = pickle.dumps(model)
    X, y, w, t = block = [part.astype(object) for part in stream[0]]
    block[spoiled].flat[-1] = bad
    for learn in (model.learn_many, model.predict_learn_many):
        with pytest.raises(ValueError, match=f"row {len(y) - 1}"):
            learn(X, y, w, t)
    with pytest.raises(ValueError, match="expected"):
        model.learn_one(X[-1], y[-1], w[-1], np.nan if t[-1] is None else t[-1])
    assert pickle.dumps(model) == before


@every_model
@given(stream=streams())
def test_saving_or_reading_in_mid_stream_changes_no_later_bit(template, stream, tmp_path_factory):
    first, second = halves(stream)
    untouched, read = by_block(template.clone(), *first), template.clone()
    for row in zip(*first, strict=True):
        read.learn_one(*row)
        assert np.isfinite(list(read.weights.values())).all()
    path = tmp_path_factory.getbasetemp() / "mid-stream"
    sr.save(read, path)
    copies = [sr.load(path), pickle.loads(pickle.dumps(read)), read]
    expected = loop_predictions(untouched, *second)
    for model in copies:
        np.testing.assert_array_equal(loop_predictions(model, *second), expected)
