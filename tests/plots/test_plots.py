import io
import runpy
import subprocess
import sys
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from matplotlib import dates
from matplotlib.figure import Figure
from sklearn.linear_model import Ridge

import streamreg as sr
from streamreg import plots

ODD = r"_$\frac{$ <b>"
RNG = np.random.default_rng(0)
A, B = RNG.uniform(-2, 2, (2, 600))
Y = 3 * A + A**2 - B + RNG.normal(0, 0.1, 600)


@pytest.fixture(scope="module")
def run():
    model, sample = sr.features.OneHot() | sr.LinearRegression(l2=2.0), sr.Sample()
    rows = (
        ({"a": A[i], ODD: B[i], "c": f"${i % 3}$"}, Y[i], {"t": 1.7e9 + 3600 * i})
        for i in range(600)
    )
    list(sr.evaluate(model, rows, window=100, sample=sample))
    return model, sample


@pytest.fixture
def ax():
    return Figure().subplots()


def line(ax, label):
    return next(each for each in ax.lines if each.get_label() == label).get_xydata().T


def test_residuals_show_the_curve_that_the_model_lacks(run, ax):
    rows = run[1].scored()
    plots.residuals(run[1], "a", ax=ax)
    x, misses = ax.collections[0].get_offsets().T
    np.testing.assert_allclose(x, A[rows.row])
    np.testing.assert_allclose(misses, Y[rows.row] - rows.predicted[:, 0])
    middles, medians = line(ax, "median")
    np.testing.assert_allclose(medians, middles**2 - 4 / 3, atol=0.3)


def test_time_is_shown_as_dates(run, ax):
    plots.residuals_over_time(run[1], ax=ax)
    assert dates.num2date(ax.collections[0].get_offsets()[-1, 0]).timestamp() == pytest.approx(
        1.7e9 + 3600 * 599, abs=1
    )


def test_a_wild_prediction_is_counted_at_the_edge(ax):
    sample = sr.Sample(warmup=0)
    sample.update_many(A, Y, np.where(np.arange(600) == 5, 1e12, Y + 1))
    plots.predicted_vs_actual(sample, ax=ax)
    predicted, actual = ax.collections[0].get_offsets().T
    np.testing.assert_allclose(predicted - actual, 1)
    assert ax.get_xlim()[1] < 20
    assert "1 off the scale" in ax.get_title("right")


def test_the_rolling_error_ends_at_that_of_the_last_window(run, ax):
    plots.rolling_metrics(run[1], ax=ax)
    errors = Y[-100:] - run[1].scored().predicted[-100:, 0]
    assert line(ax, "model")[:, -1] == pytest.approx([600, np.sqrt(np.mean(errors**2))])
    assert line(ax, "last target")[1, -1] == pytest.approx(np.sqrt(np.mean(np.diff(Y)[-100:] ** 2)))


def test_a_coefficients_path_ends_at_its_weight(run, ax):
    plots.coefficients(run[1], ax=ax)
    assert line(ax, "a")[:, -1] == pytest.approx([600, run[0].weights["a"]])


@pytest.mark.parametrize("keys", [{}, {"key": A > 0}], ids=["one model", "pooled"])
def test_the_ridge_path_is_that_of_scikit_learn(ax, keys):
    model = sr.PerKey(sr.LinearRegression()) if keys else sr.LinearRegression()
    X = np.column_stack([A, B])
    model.learn_many(X, Y, **keys)
    plots.regularization_path(model, "l2", [0, 1e2, 1e4], ax=ax)
    expected = [Ridge(alpha=l2).fit(X, Y).coef_[0] * A.std() for l2 in (0, 1e2, 1e4)]
    np.testing.assert_allclose(line(ax, "0")[1], expected)


def test_names_are_drawn_as_text(run):
    figure, svg = Figure(), io.StringIO()
    first, second, third, fourth = figure.subplots(4)
    plots.residuals(run[1], ODD, ax=first)
    plots.residuals(run[1], "c", ax=second)
    plots.coefficients(run[1], ax=third)
    plots.regularization_path(run[0], ax=fourth)
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(svg, format="svg")
    assert svg.getvalue().count(r">_$\frac{$ &lt;b&gt;</text>") == 3
    assert ">$2$</text>" in svg.getvalue()


def test_what_cannot_be_drawn_is_explained(run):
    with pytest.raises(ValueError, match="no column 'aa'"):
        plots.residuals(run[1], "aa")
    with pytest.raises(ValueError, match="no scored row"):
        plots.predicted_vs_actual(sr.Sample())
    with pytest.raises(ValueError, match="no history"):
        plots.rolling_metrics(sr.Sample())
    with pytest.raises(TypeError, match=r"takes a streamreg\.Sample"):
        plots.residuals(run[0])
    with pytest.raises(TypeError, match="only an exact model"):
        plots.regularization_path(sr.LMS())


def test_matplotlib_is_needed_only_for_plots():
    code = (
        "import sys; sys.modules['matplotlib'] = None; import streamreg as s; print('in'); s.plots"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.stdout == "in\n"
    assert "pip install 'streamreg[plot]'" in result.stderr


def test_the_example_finds_the_trade_off(tmp_path, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.setattr(sys, "argv", ["", str(tmp_path / "picture.png")])
    found = runpy.run_path(Path(__file__).parents[2] / "examples" / "bias_variance.py")
    for splits in found["by_degree"], found["by_l2"]:
        first, *between, last = (split.error for split in splits.values())
        assert min(between) < 0.9 * min(first, last)
    assert (tmp_path / "picture.png").read_bytes().startswith(b"\x89PNG")


def test_a_curve_that_leaves_the_picture_says_how_far_it_goes(ax):
    sample = sr.Sample(window=20, warmup=0)
    for rows in np.array_split(np.arange(6000), 300):
        y = Y[rows % 600]
        sample.update_many(A[rows % 600], y, y + np.where(rows < 40, 45_000, 1))
    plots.rolling_metrics(sample, "mae", ax=ax)
    assert ax.get_ylim()[1] < 2
    assert [text.get_text() for text in ax.texts] == ["off the scale: reaches 45,000"]


def test_a_feature_has_the_same_colour_under_both_penalties():
    model, (lasso, ridge) = sr.LinearRegression(), Figure().subplots(2)
    model.learn_many({"a": A, "much of a": 100 * (A + B / 4)}, Y + 2 * B)
    for penalty, ax in ("l1", lasso), ("l2", ridge):
        plots.regularization_path(model, penalty, ax=ax)
    assert [(each.get_label(), each.get_color()) for each in lasso.lines] == [
        (each.get_label(), each.get_color()) for each in ridge.lines
    ]
