import numpy as np
import pytest
from scipy import stats

import streamreg as sr
from streamreg.kernels.exact.intervals import Intervals
from streamreg.models.exact.inference import t_quantile
from tests.oracles import make_rows


@pytest.mark.parametrize("level", [0.01, 0.5, 0.95, 0.999999])
def test_the_quantile_is_students_at_any_degrees_of_freedom(level):
    intervals, freedoms = Intervals(t_quantile), np.geomspace(0.5, 1e12, 300)
    found = [intervals.quantile(level, df) for df in freedoms]
    # The distribution function is more accurate than its inverse in older versions of scipy.
    np.testing.assert_allclose(2 * stats.t.sf(found, freedoms), 1 - level, rtol=1e-8)


@pytest.mark.parametrize("options", [{}, {"half_life": 50}, {"window": 80}], ids=str)
@pytest.mark.parametrize("rows", [3, 9, 2000])
def test_a_rows_interval_is_that_of_its_block(rows, options):
    X, y = make_rows(rows + 6, 5)
    X[:-1, 3] = 2 * X[:-1, 1] + 1
    model = sr.LinearRegression(**options)
    model.learn_many(X[:rows], y[:rows])
    found = [model.predict_interval(x, 0.9, 2) for x in X[rows:]]
    # The last row breaks the dependence, so the block that has it is not taken row by row.
    expected = np.transpose(model.predict_interval_many(X[rows:], 0.9, 2))
    short = np.transpose(model.predict_interval_many(X[rows:-1], 0.9, 2))
    np.testing.assert_allclose(short, expected[:-1], rtol=1e-9)
    np.testing.assert_allclose(found, expected, rtol=1e-9)
    assert found[-1] == (-np.inf, np.inf)
