import numpy as np
import pytest

import streamreg as sr

RNG = np.random.default_rng(1)
X, TEST = RNG.normal(size=(30, 3)), RNG.normal(size=(200, 3))


def curved(X):
    return X @ [1.0, -2.0, 0.5] + 0.5 * X[:, 0] ** 2


@pytest.mark.parametrize("l2", [0.0, 20.0])
def test_the_split_is_the_closed_form_of_a_linear_smoother(l2):
    centred = X - X.mean(axis=0)
    slopes = np.linalg.solve(centred.T @ centred + l2 * np.eye(3), centred.T)
    smoother = 1 / len(X) + (TEST - X.mean(axis=0)) @ slopes
    bias2 = np.mean((smoother @ curved(X) - curved(TEST)) ** 2)
    variance = 1.5**2 * np.mean((smoother**2).sum(axis=1))

    split = sr.bias_variance(sr.LinearRegression(l2=l2), curved, X, 1.5, test=TEST, repeats=1500)
    assert split.bias2 == pytest.approx(bias2, rel=0.05)
    assert split.variance == pytest.approx(variance, rel=0.06)
    assert split.noise == 1.5**2
    assert split.error == pytest.approx(bias2 + variance + 1.5**2, rel=0.02)


def test_random_inputs_and_other_noise_give_the_variance_of_an_inverse_wishart():
    split = sr.bias_variance(
        sr.LinearRegression(fit_intercept=False),
        lambda X: X.sum(axis=1),
        lambda rng: rng.normal(size=(20, 3)),
        lambda X, rng: rng.uniform(-3, 3, len(X)),
        test=TEST,
        repeats=1500,
    )
    assert split.noise == pytest.approx(3, rel=0.01)
    assert split.variance == pytest.approx(
        3 * (TEST**2).sum(axis=1).mean() / (20 - 3 - 1), rel=0.08
    )
    assert split.bias2 < 0.002


def test_the_model_is_left_alone_and_its_learning_is_not_used():
    model = sr.features.Polynomial(2) | sr.LinearRegression()
    fresh = sr.bias_variance(model, curved, X, 1.0, repeats=5)
    model.learn_many(X, np.ones(30))
    assert sr.bias_variance(model, curved, X, 1.0, repeats=5) == fresh
    assert model.n == 30


@pytest.mark.parametrize(
    ("truth", "noise", "repeats", "words"),
    [(curved, -1.0, 5, "noise is"), (curved, 1.0, 1, "at least 2"), (np.sum, 1.0, 5, "truth gave")],
)
def test_wrong_arguments_are_refused(truth, noise, repeats, words):
    with pytest.raises(ValueError, match=words):
        sr.bias_variance(sr.LinearRegression(), truth, X, noise, repeats=repeats)
