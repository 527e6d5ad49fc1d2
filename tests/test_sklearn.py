import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import streamreg as sr
from streamreg.features import OneHot, Polynomial
from streamreg.sklearn import StreamRegressor

RNG = np.random.default_rng(0)
X = RNG.normal(size=(90, 4))
Y = X @ [1, 0.2, 0, 0] + X[:, 0] ** 2 + RNG.normal(size=90)
W = RNG.uniform(0.5, 2, 90)

# These learn step by step, so that a weight of 2 is not the row twice, as in SGDRegressor.
BY_STEPS = {f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("model", "failing"),
    [
        (sr.LinearRegression(), set()),
        (sr.MultiTargetRegression(), set()),
        (Polynomial(2) | sr.LinearRegression(l2=0.1), set()),
        (sr.LMS(), BY_STEPS),
    ],
    ids=["exact", "several targets", "pipeline", "lms"],
)
def test_it_passes_the_estimator_checks(model, failing):
    results = check_estimator(StreamRegressor(model), on_fail=None, on_skip=None)
    assert len(results) > 50
    assert {result["check_name"] for result in results if result["status"] == "failed"} == failing


def test_a_search_over_l2_in_a_pipeline_scores_as_ridge_does():
    values, model = [0.1, 10.0, 1000.0], sr.LinearRegression()
    ours = make_pipeline(StandardScaler(), StreamRegressor(model))
    ours = GridSearchCV(ours, {"streamregressor__model__l2": values}).fit(X, Y)
    ridge = make_pipeline(StandardScaler(), linear_model.Ridge())
    ridge = GridSearchCV(ridge, {"ridge__alpha": values}).fit(X, Y)
    assert_allclose(ours.cv_results_["mean_test_score"], ridge.cv_results_["mean_test_score"])
    assert_allclose(ours.best_estimator_[-1].coef_, ridge.best_estimator_[-1].coef_)
    assert (model.l2, model.n) == (0, 0)


def test_a_search_reaches_the_options_of_steps():
    grid = {"model__polynomial__degree": [1, 2], "model__l2": [1.0]}
    search = GridSearchCV(StreamRegressor(Polynomial(3) | sr.LinearRegression()), grid).fit(X, Y)
    squares = make_pipeline(PolynomialFeatures(2), linear_model.Ridge()).fit(X, Y)
    assert_allclose(search.predict(X), squares.predict(X))


def test_nested_parameters_survive_a_clone_and_a_wrong_one_is_named():
    regressor = clone(StreamRegressor().set_params(model__half_life=50, model__l2=2.0))
    assert (regressor.model.half_life, regressor.get_params()["model__l2"]) == (50, 2.0)
    assert regressor.set_params(model__l1=1.0, model=sr.LMS()).model.l1 == 1.0
    with pytest.raises(ValueError, match="Invalid parameter 'model__alpha'"):
        regressor.set_params(model__alpha=1)
    with pytest.raises(TypeError, match="expected one such as sr"):
        StreamRegressor(linear_model.Ridge()).fit(X, Y)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_partial_fits_add_up_to_the_batch_fit_and_fit_starts_again(form, monkeypatch):
    monkeypatch.setattr("streamreg.sklearn.DENSE_VALUES", 50)
    regressor = StreamRegressor().fit(X, -Y).fit(form(X[:40]), Y[:40], W[:40])
    regressor.partial_fit(form(X[40:]), Y[40:], W[40:])
    batch = linear_model.LinearRegression().fit(X, Y, W)
    assert_allclose([regressor.intercept_, *regressor.coef_], [batch.intercept_, *batch.coef_])
    assert_allclose(regressor.predict(form(X)), batch.predict(X))


def test_a_frame_keeps_its_names_and_its_text_reaches_the_steps():
    frame = pd.DataFrame({"z": X[:, 0], "a": X[:, 1]})
    assert StreamRegressor().fit(frame, Y).model_.feature_names == ["z", "a"]
    frame["side"] = np.where(X[:, 2] > 0, "left", "right")
    regressor = StreamRegressor(OneHot() | sr.LinearRegression()).fit(frame, Y)
    dummies = pd.get_dummies(frame, drop_first=True)
    expected = linear_model.LinearRegression().fit(dummies, Y).predict(dummies)
    assert_allclose(regressor.predict(frame), expected)


def test_keys_reach_a_model_for_each_key():
    keys = np.arange(90) % 2
    regressor = StreamRegressor(sr.PerKey(sr.LinearRegression()))
    regressor.set_params(model__l2=5.0, model__perkey__min_rows=20).fit(X, Y, key=keys)
    ridge = linear_model.Ridge(5.0).fit(X[::2], Y[::2])
    assert_allclose(regressor.predict(X, key=keys)[::2], ridge.predict(X[::2]))


def test_the_package_works_without_scikit_learn_and_names_the_extra():
    code = (
        "import sys; sys.modules['sklearn'] = None; import streamreg as s; print('in'); s.sklearn"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout == "in\n" and "pip install 'streamreg[sklearn]'" in done.stderr
