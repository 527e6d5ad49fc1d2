"""Huber's scale ignores the tails of the noise, but its intervals must not."""

import numpy as np
import pytest
from scipy import stats

import streamreg as sr
from tests.oracles import by_block

HEAVY = stats.t(3)


def outside(model, level, noise=HEAVY):
    """The true probability that a new target at x = 0, whose mean is 0, misses its interval."""
    low, high = model.predict_interval([0.0, 0.0], level)
    return noise.cdf(low) + noise.sf(high)


def fitted(rows, seed, noise=HEAVY, **options):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 2))
    y = X @ [1, -2] + noise.rvs(rows, random_state=rng)
    return by_block(sr.LinearRegression(**options), X, y)


@pytest.mark.parametrize("options", [{}, {"half_life": 200}, {"window": 500}], ids=str)
@pytest.mark.parametrize("rows", [45, 300, 3000])
def test_under_heavy_tails_the_99_percent_interval_is_no_worse_than_the_plain_one(rows, options):
    robust, plain = (
        np.mean([outside(fitted(rows, seed, huber=huber, **options), 0.99) for seed in range(20)])
        for huber in (True, None)
    )
    assert 0.005 < robust < plain


@pytest.mark.parametrize(
    "noise", [HEAVY, stats.norm(), stats.cauchy()], ids=["t", "normal", "Cauchy"]
)
@pytest.mark.parametrize("level", [0.8, 0.95, 0.99])
def test_intervals_hold_their_level(noise, level):
    misses = [outside(fitted(5000, seed, noise, huber=True), level, noise) for seed in range(4)]
    assert np.mean(misses) == pytest.approx(1 - level, rel=0.2)


def test_an_interval_follows_the_noise_when_it_quietens():
    model = fitted(3000, 0, huber=True, half_life=100)
    rng = np.random.default_rng(1)
    X, quiet = rng.normal(size=(3000, 2)), stats.t(3, scale=0.01)
    model.learn_many(X, X @ [1, -2] + quiet.rvs(3000, random_state=rng))
    assert 0.004 < outside(model, 0.99, quiet) < 0.02
