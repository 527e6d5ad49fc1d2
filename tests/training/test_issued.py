"""With late labels, whatever is scored is what was issued when the row came."""

import pickle

import numpy as np
import pytest

import streamreg as sr
from streamreg.features import Polynomial
from streamreg.training.issued import Issuer
from tests.oracles import baseline_errors

DELAY = 24


def walk(rows, keys=0):
    """Rows whose level is a random walk; one for each key, if there are keys."""
    x, steps = np.random.default_rng(0).normal(size=(2, rows))
    y = 1000 + 2 * x + steps.reshape(-1, keys or 1).cumsum(axis=0).ravel()
    return [({"x": x[i]}, y[i], {"key": i % keys} if keys else {}) for i in range(rows)]


def watch(model, rows, levels=(0.95,)):
    """The last snapshot, and each row's prediction and intervals at the time that it came."""
    predict, predicted, bounds = model.predict_one, [], []

    def watched(x, **key):
        if len(predicted) < len(rows) and x == rows[len(predicted)][0]:
            predicted.append(predict(x, **key))
            bounds.append([model.predict_interval(x, level, **key) for level in levels])
        return predict(x, **key)

    model.predict_one = watched
    *_, last = sr.evaluate(model, rows, delay=DELAY)
    y = np.array([row[1] for row in rows])
    low, high = np.transpose(bounds) if levels else (y, y)
    return last, y - predicted, (low <= y) & (y <= high), np.isfinite(high)


@pytest.mark.parametrize(
    "model", [sr.AdaptiveRegression(), Polynomial(2) | sr.AdaptiveRegression()], ids=repr
)
def test_issued_intervals_hold_their_level_and_coverage_counts_them(model):
    last, _, hits, finite = watch(model.clone(), walk(3000), (0.95, 0.8))
    counted = hits[0][finite[0]]
    assert last.coverage.n == len(counted)
    assert last.coverage.total == pytest.approx(counted.mean())
    assert last.coverage.rolling == pytest.approx(counted[-1000:].mean())
    assert counted.mean() == pytest.approx(0.95, abs=0.015)
    assert hits[1][finite[1]].mean() == pytest.approx(0.8, abs=0.03)


def test_the_intervals_of_keys_hold_their_level():
    model = sr.PerKey(sr.AdaptiveRegression())
    _, _, (hits,), (finite,) = watch(model, walk(3000, keys=2))
    assert hits[finite].mean() == pytest.approx(0.95, abs=0.02)
    assert model.models[1].coverage.total == pytest.approx(
        hits[1::2][finite[1::2]].mean(), abs=0.005
    )


@pytest.mark.parametrize(
    "kind", [sr.AdaptiveRegression(), sr.LinearRegression(half_life=5)], ids=repr
)
def test_a_keys_error_is_that_of_the_predictions_that_it_issued(kind):
    last, errors, *_ = watch(sr.PerKey(kind, min_rows=10), walk(400, keys=2), ())
    for score in last.keys.worst:
        own = errors[score.key :: 2][10 + DELAY // 2 :]
        fading = 0.5 ** (np.arange(len(own))[::-1] / 50)
        assert score.rmse == pytest.approx(np.sqrt(np.average(own**2, weights=fading)))


@pytest.mark.parametrize("warmup", [0, 30])
def test_the_baselines_know_only_the_labels_that_had_come(warmup):
    rows = walk(500)
    *_, last = sr.evaluate(sr.LinearRegression(), rows, delay=DELAY, warmup=warmup, every=70)
    expected = baseline_errors([row[1] for row in rows], DELAY, warmup)
    assert (last.total.mean_rmse, last.total.last_rmse) == pytest.approx(expected)


def test_several_targets_each_have_their_baselines_and_keys_their_error():
    rows = [(x, {"b": 2 * y, "a": y}, key) for x, y, key in walk(400, keys=2)]
    *_, both = sr.evaluate(sr.PerKey(sr.MultiTargetRegression()), rows, delay=DELAY, warmup=0)
    *_, one = sr.evaluate(
        sr.PerKey(sr.LinearRegression()), walk(400, keys=2), delay=DELAY, warmup=0
    )
    assert both.keys.worst[0].rmse == pytest.approx(np.sqrt(2.5) * one.keys.worst[0].rmse)
    expected = baseline_errors([row[1]["a"] for row in rows], DELAY)[1]
    assert [each.last_rmse for each in both.total.per_target] == pytest.approx(
        [expected, 2 * expected]
    )


@pytest.mark.parametrize("keys", [0, 3])
def test_blocks_equal_rows_also_across_a_save(keys):
    rows, estimator = walk(900, keys), sr.AdaptiveRegression()
    looped, blocked = (
        Polynomial(2) | (sr.PerKey(estimator) if keys else estimator.clone()) for _ in "ab"
    )
    for start in range(0, len(rows), 30):
        part, issuer = rows[start : start + 30], Issuer(looped)
        notes = [issuer.note_one(x, looped.predict_one(x, **key), **key) for x, _, key in part]
        for (x, y, key), note in zip(part, notes, strict=True):
            issuer.learn_one(x, y, note, w=2.0, **key)
        X, y = {"x": [x["x"] for x, *_ in part]}, np.array([row[1] for row in part])
        key = {"key": [row[2]["key"] for row in part]} if keys else {}
        notes = Issuer(blocked).note_many(X, 1, **key)
        blocked = pickle.loads(pickle.dumps(blocked))
        Issuer(blocked).learn_many(X, y, np.full(30, 2.0), None, notes, **key)
    for key in [{"key": 1}, {"key": "new"}] if keys else [{}]:
        interval = looped.predict_interval({"x": 1}, **key)
        assert np.isfinite(interval).all()
        assert blocked.predict_interval({"x": 1}, **key) == pytest.approx(interval)


def test_when_labels_are_prompt_again_so_are_the_intervals():
    rows, late, prompt = walk(1500), sr.AdaptiveRegression(), sr.AdaptiveRegression()
    list(sr.evaluate(late, rows[:-1], delay=DELAY))
    list(sr.evaluate(prompt, rows[:-1]))
    assert np.ptp(late.predict_interval({"x": 0})) > 3 * np.ptp(prompt.predict_interval({"x": 0}))
    for model in late, prompt:
        model.learn_one(*rows[-1][:2])
    assert late.predict_interval({"x": 0}) == prompt.predict_interval({"x": 0})
