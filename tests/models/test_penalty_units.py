"""`l1="auto"` and the path on features whose units differ by many decades."""

import numpy as np
import pytest

import streamreg as sr


def houses(area_unit, garage_unit, rows=2000):
    rng = np.random.default_rng(0)
    sqft, garage = rng.normal(1800, 600, rows), rng.random(rows) < 0.5
    price = 210 * sqft + 30_000 * garage + 10_000 * rng.normal(size=rows)
    X = np.column_stack([sqft * area_unit, garage * garage_unit, rng.uniform(0, 80, rows)])
    model = sr.LinearRegression(l1="auto", feature_names=["sqft", "garage", "age"])
    model.learn_many(X, price)
    return model, np.linalg.lstsq(np.column_stack([np.ones(rows), sqft, garage]), price)[0][1:]


@pytest.mark.parametrize(
    "units", [(1, 1), (1e6, 1), (1e-4, 1e4), (1, 1e-9), (1e12, 1e-12)], ids=str
)
def test_auto_l1_and_the_path_reach_every_real_effect(units):
    model, expected = houses(*units)
    assert model.coef[:2] * units == pytest.approx(expected, rel=0.03)
    path = model.path()
    assert not path.coef[0].any()
    assert path.coef[-1, :2] * units == pytest.approx(expected, rel=0.01)


def test_the_plotted_path_shows_the_small_feature():
    pytest.importorskip("matplotlib")
    from matplotlib.figure import Figure

    from streamreg import plots

    model, expected = houses(1, 1)
    ax = plots.regularization_path(model, scaled=False, ax=Figure().subplots())
    (garage,) = (line for line in ax.lines if line.get_label() == "garage")
    assert garage.get_ydata().max() == pytest.approx(expected[1], rel=0.01)
