import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import PolynomialFeatures

import streamreg as sr
from streamreg.features import OneHot, Polynomial


@pytest.mark.parametrize("interaction_only", [False, True])
@pytest.mark.parametrize("degree", [1, 2, 4])
def test_the_terms_are_those_of_scikit_learn(degree, interaction_only):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(5, 3)), columns=list("abc"))
    oracle = PolynomialFeatures(degree, interaction_only=interaction_only, include_bias=False)
    expected = oracle.fit_transform(X)
    step = Polynomial(degree, interaction_only=interaction_only)
    block, row = step.transform_many(X), step.transform_one(X.iloc[0])
    shuffled = step.transform_many(X[["c", "a", "b"]])
    assert list(shuffled) == ["c", "a", "b", *block.columns[3:]]
    assert list(block) == list(row) == [n.replace(" ", "*") for n in oracle.get_feature_names_out()]
    np.testing.assert_allclose(block, expected)
    np.testing.assert_allclose(list(row.values()), expected[0])
    assert step._terms(3) == expected.shape[1]


def test_categories_interact_but_have_no_powers():
    steps = OneHot() | Polynomial(2)
    assert steps.transform_one({"x": 3.0, "c": "a", "d": "b"}) == {
        **{"x": 3, "x^2": 9, "c=a": 1, "d=b": 1},
        **{"x*c=a": 3, "x*d=b": 3, "c=a*d=b": 1},
    }
    assert list(steps.transform_many({"c": ["a", "b"]})) == ["c=a", "c=b"]


def test_codes_for_a_later_one_hot_are_not_expanded():
    steps = Polynomial(2) | OneHot(["hr"])
    assert steps.transform_one({"x": 2, "hr": 7}) == {"x": 2, "x^2": 4, "hr=7": 1}
    assert list(steps.transform_many({"x": [2], "hr": [7]})) == ["x", "x^2", "hr=7"]


def test_small_number_types_do_not_overflow():
    assert Polynomial(2).transform_one({"x": np.int8(100)})["x^2"] == 10_000
    assert Polynomial(2).transform_many(np.array([[100]], np.int8)).tolist() == [[100, 10_000]]


@pytest.mark.parametrize(("columns", "degree"), [(200, 2), (100, 10), (100_000, 50)])
def test_an_absurd_width_is_refused(columns, degree):
    model = Polynomial(degree) | sr.LMS()
    with pytest.raises(ValueError, match="the limit is 20,000"):
        model.learn_many(np.ones((2, columns)), [1, 2])


@pytest.mark.parametrize("degree", [0, -1, 2.5, True, "2", 10**9])
def test_a_wrong_degree_is_refused(degree):
    with pytest.raises(ValueError, match="degree is"):
        Polynomial(degree)
