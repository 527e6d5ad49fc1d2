"""A summary's level, covariance, table, contrasts and sequential tests."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

import streamreg as sr
from streamreg.features import OneHot
from tests.oracles import by_block, make_rows

X, Y = make_rows(80, 3, noise=6)
FRAME = pd.DataFrame(X, columns=list("abc"))
ORACLE = sm.OLS(Y, sm.add_constant(X)).fit()


@pytest.fixture(scope="module")
def model():
    return by_block(sr.LinearRegression(), FRAME, Y)


def test_the_covariance_and_any_level_are_those_of_statsmodels(model):
    summary = model.summary(level=0.8)
    np.testing.assert_allclose(summary.cov, ORACLE.cov_params(), rtol=1e-9)
    np.testing.assert_allclose(summary.ci, ORACLE.conf_int(0.2), rtol=1e-9)
    assert str(summary).split()[4:6] == ["10%", "90%"]


@pytest.mark.parametrize("backend", ["polars", "pandas"])
def test_the_frame_has_a_row_for_each_coefficient(model, backend):
    frame = model.summary().to_frame(backend)
    assert type(frame).__module__.startswith(backend)
    assert list(frame["name"]) == ["intercept", "a", "b", "c"]
    expected = [ORACLE.params, ORACLE.bse, ORACLE.pvalues, *ORACLE.conf_int().T]
    found = [frame[name] for name in ("coef", "stderr", "p", "low", "high")]
    np.testing.assert_allclose(found, expected, rtol=1e-9)


@pytest.mark.parametrize(
    "contrast", [{"a": 1, "c": -2}, [0, 1, 0, -2], pd.Series({"c": -2, "a": 1})], ids=type
)
def test_one_contrast_is_the_t_test_of_statsmodels(model, contrast):
    found, expected = model.summary().test(contrast, 0.5), ORACLE.t_test(([0, 1, 0, -2], 0.5))
    ours = [found.estimate, found.stderr, found.t, found.p, *found.ci]
    theirs = [expected.effect, expected.sd, expected.tvalue, expected.pvalue, expected.conf_int()]
    np.testing.assert_allclose(ours, np.concatenate(theirs, axis=None), rtol=1e-9)


@pytest.mark.parametrize("contrast", [["a", "b"], np.eye(4)[1:3], ["a", "b", {"a": 1, "b": 1}]])
def test_several_contrasts_are_the_f_test_of_statsmodels(model, contrast):
    found, expected = model.summary().test(contrast), ORACLE.f_test(np.eye(4)[1:3])
    assert (found.f, found.p) == pytest.approx((expected.fvalue, expected.pvalue), rel=1e-9, abs=0)
    assert found.df == (2, 76)


def test_a_baseline_counts_as_zero_in_a_contrast():
    model = OneHot() | sr.LinearRegression()
    model.learn_many({"zone": list("nsw") * 20}, Y[:60])
    summary = model.summary()
    found = summary.test({"zone=s": 1, "zone=n": -1})
    assert found.p == pytest.approx(summary.p[summary.names.index("zone=s")])


@pytest.mark.parametrize(
    ("contrast", "words"),
    [("d", "no column 'd'"), ([1, -1], "4 weights"), ({"a": 0}, "not all 0"), (3, "expected")],
)
def test_a_bad_contrast_is_explained(model, contrast, words):
    with pytest.raises(ValueError, match=words):
        model.summary().test(contrast)


def test_a_penalised_fit_has_nothing_to_test():
    with pytest.raises(ValueError, match="penalised"):
        by_block(sr.LinearRegression(l2=1), FRAME, Y).summary().test("a")


@pytest.mark.parametrize("options", [{"cov": "HC3"}, {"cov": "cluster"}, {"level": 95}])
def test_a_bad_option_is_explained(model, options):
    with pytest.raises(ValueError, match="expected"):
        model.summary(**options)


def test_a_sequential_p_value_is_the_reciprocal_of_a_likelihood_ratio(model):
    """Under the prior, t is Student's t with its scale stretched by √((g + n)/g)."""
    t, stretch = ORACLE.tvalues, np.sqrt((100 + 80) / 100)
    ratio = stats.t.pdf(t, 76, scale=stretch) / stats.t.pdf(t, 76)
    np.testing.assert_allclose(model.summary(sequential=True).p, np.minimum(1 / ratio, 1))


def test_a_sequential_interval_ends_where_its_test_rejects(model):
    summary = model.summary(level=0.9, sequential=True)
    assert summary.test("b", summary.ci[2, 0]).p == pytest.approx(0.1)


def looks(effect, rows, rng, sequential):
    model, (x, noise) = sr.LinearRegression(), rng.normal(size=(2, rows, 1))
    for part in np.split(np.arange(rows), 10):
        model.learn_many(x[part], (effect * x + noise)[part, 0])
        if model.summary("classical", sequential=sequential).p[1] < 0.05:
            return True
    return False


def test_repeated_looks_fool_a_fixed_test_and_not_a_sequential_one():
    rng = np.random.default_rng(0)
    assert sum(looks(0.0, 1000, rng, sequential=False) for _ in range(60)) > 6
    assert sum(looks(0.0, 1000, rng, sequential=True) for _ in range(60)) <= 3


def test_a_sequential_test_has_the_power_of_a_fixed_one_on_a_third_of_the_rows():
    rng, effect = np.random.default_rng(0), 2.8 / np.sqrt(400)
    assert sum(looks(effect, 1200, rng, sequential=True) for _ in range(40)) >= 32
