import numpy as np
import pytest
from matplotlib.figure import Figure

import streamreg as sr
from streamreg import plots
from tests.models.series import hourly, rows_of

X, Y, T = hourly(110)


@pytest.fixture(scope="module")
def model():
    model = sr.Forecaster(10)
    model.learn_many(rows_of(X, slice(100)), Y[:100], t=T[:100])
    return model


@pytest.mark.parametrize("t", [None, T[100:]])
def test_the_forecast_follows_the_latest_steps(model, t):
    ahead = rows_of(X, slice(100, None))
    past, future = plots.forecast(model, ahead, t, ax=Figure().add_subplot()).lines
    np.testing.assert_allclose(past.get_ydata(), Y[50:100])
    np.testing.assert_allclose(future.get_ydata(), model.forecast(ahead))
    assert future.get_xdata()[0] - past.get_xdata()[-1] == np.timedelta64(1, "h")


def test_each_term_has_a_panel_with_its_effect(model):
    curve, bars = plots.effects(model, ["temp", "sky"], Figure().subplots(2))
    effects = model.effects()
    np.testing.assert_allclose(curve.lines[-1].get_data(), effects["temp"])
    assert [bar.get_width() for bar in bars.patches] == effects["sky"].effects
    with pytest.raises(ValueError, match="Did you mean 'temp'"):
        plots.effects(model, ["tmp"])
