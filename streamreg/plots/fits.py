"""Plots of how scores and coefficients change: along the stream, or with a penalty."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes

from streamreg.errors import no_such_column
from streamreg.metrics.decomposition import BiasVariance
from streamreg.metrics.sample import Point, Sample
from streamreg.models.protocol import Model, is_exact, pooled_of
from streamreg.plots import canvas
from streamreg.table import Floats

INTERCEPT = "(intercept)"
# A score over fewer rows is mostly noise.
FEWEST_SCORED = 20
MOST_UNNAMED = 200
LONGEST_IN_LEGEND = 22
_TITLES = {"rmse": "RMSE", "mae": "MAE", "r2": "R²"}


def rolling_metrics(
    sample: Sample,
    metric: Literal["rmse", "mae", "r2"] = "rmse",
    *,
    target: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """A rolling test-then-train score. The RMSE comes beside that of two naive predictions.

    With several targets and no `target`, it is their mean.
    """
    if metric not in _TITLES:
        raise ValueError(f"metric is {metric!r}; expected {', '.join(_TITLES)}")
    points = _points(sample)
    scores = [point.rolling for point in points]
    if target is not None:
        k = canvas.target_place(sample.target_names, target, len(scores[-1].per_target) or 1)
        scores = [each.per_target[k] if each.per_target else each for each in scores]
    ax = canvas.axes(ax, "rows", f"rolling {_TITLES[metric]}")
    series = {"model": ([getattr(each, metric) for each in scores], canvas.BLUE, "-")}
    if metric == "rmse":
        series["running mean"] = [each.mean_rmse for each in scores], canvas.GREY, "--"
        series["last target"] = [each.last_rmse for each in scores], canvas.GREEN, ":"
    rows, lines, ends = _rows(points), [], list[float]()
    for label, (figures, colour, style) in series.items():
        values = np.array(figures, dtype=float)
        lines += ax.plot(rows, values, style, color=colour, label=label, marker=_marker(rows))
        ends += _settled_range(rows, values)
    canvas.limit_curves(ax, *((min(ends[0], 0), 1.02) if metric == "r2" else (0, max(ends))))
    canvas.count_rows_along(ax, rows[-1])
    if len(lines) > 1:
        canvas.legend(ax, lines)
    return ax


def coefficients(
    sample: Sample,
    names: str | Sequence[Any] | None = None,
    *,
    target: Any = None,
    colours: Mapping[Any, str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Each coefficient along the stream, in the units of the data.

    `names` may include `"(intercept)"`. By default it is the seven largest at the end.
    `colours` gives features the colours that they have in other pictures, and others are grey.
    """
    points = [point for point in _points(sample) if point.coef.size]
    if not points:
        raise ValueError("the sample holds no coefficients; pass model= to its update()")
    k = canvas.target_place(sample.target_names, target, len(points[-1].coef))
    known = [INTERCEPT, *sample.feature_names]
    paths = np.zeros((len(known), len(points)))
    for at, point in enumerate(points):
        paths[: point.coef.shape[1], at] = point.coef[k]
    if names is None:
        largest = np.argsort(-np.abs(paths[1:, -1]), kind="stable")[: len(canvas.COLOURS)]
        names = [known[1 + place] for place in largest] or [INTERCEPT]
    names = [names] if isinstance(names, str) else names
    for name in names:
        if name not in known:
            raise no_such_column("the sample's fit", name, known)

    ax = canvas.axes(ax, "rows", "coefficient")
    rows, lines, ends = _rows(points), [], list[float]()
    colours = dict(zip(names, cycle(canvas.COLOURS))) if colours is None else colours
    for name, label in zip(names, canvas.literals(names), strict=True):
        path, colour = paths[known.index(name)], colours.get(name, canvas.GREY)
        lines += ax.plot(rows, path, color=colour, label=label, marker=_marker(rows))
        ends += _settled_range(rows, path)
    canvas.limit_curves(ax, min(ends), max(ends))
    canvas.count_rows_along(ax, rows[-1])
    if len(lines) > 1:
        canvas.legend(ax, lines, beside=True)
    else:
        ax.set_title(canvas.literal(names[0]), size="medium")
    return ax


def regularization_path(
    model: Model,
    penalty: Literal["l1", "l2"] = "l1",
    values: Sequence[float] | None = None,
    *,
    scaled: bool = True,
    target: Any = None,
    colours: Mapping[Any, str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """An exact model's coefficients as a penalty grows, read from its state.

    If `scaled`, each is multiplied by its feature's standard deviation, so that they compare. The
    features in `colours` are named, by default the seven largest, and a dashed line marks the
    model's own penalty. With a model for each key, it is the pooled model's path.
    """
    if not is_exact(model):
        raise TypeError(f"only an exact model has a regularisation path, and this is {model!r}")
    model = pooled_of(model)
    if not model.feature_names:
        raise ValueError("the model has no features yet, so it has no path; let it learn first")
    path, fit = model.path(penalty, values), model.summary(cov="classical")
    if isinstance(path, Mapping):
        name = list(path)[canvas.target_place(list(path), target, len(path))]
        path, fit = path[name], fit[name]
    coef = path.coef * spreads(model) if scaled else path.coef
    ax = canvas.axes(ax, penalty, "coefficient × feature's sd" if scaled else "coefficient")
    places = {name: k for k, name in enumerate(path.names)}
    # By the fit and not by the path, so that the two penalties give a feature the same colour.
    sizes = np.abs([fit.weights[name] for name in path.names]) * (spreads(model) if scaled else 1)
    ranked = [path.names[k] for k in np.argsort(-sizes, kind="stable")]
    colours = dict(zip(ranked, canvas.COLOURS, strict=False)) if colours is None else colours
    unnamed = [places[name] for name in ranked if name not in colours][:MOST_UNNAMED]
    ax.plot(path.values, coef[:, unnamed], color="#c4c4c4", linewidth=0.8)
    lines = []
    for name, label in zip(colours, canvas.literals(list(colours), LONGEST_IN_LEGEND), strict=True):
        lines += ax.plot(path.values, coef[:, places[name]], color=colours[name], label=label)
    if own := getattr(fit, penalty):
        lines.append(ax.axvline(own, color=canvas.GREY, linestyle="--", label=f"this {penalty}"))
    _scale_along(ax, path.values)
    canvas.legend(ax, lines, beside=True)
    return ax


def bias_variance(
    splits: Mapping[float, BiasVariance], label: str, *, log: bool = False, ax: Axes | None = None
) -> Axes:
    """The results of `streamreg.bias_variance` by the value of the setting called `label`."""
    ax = canvas.axes(ax, canvas.literal(label), "mean squared error")
    values, results = np.array(list(splits), dtype=float), list(splits.values())
    totals = [split.bias2 + split.variance + split.noise for split in results]
    curves = {
        "bias²": ([split.bias2 for split in results], ".-", canvas.BLUE),
        "variance": ([split.variance for split in results], ".-", canvas.ORANGE),
        "noise": ([split.noise for split in results], "--", canvas.GREY),
        "their sum": (totals, ".-", "black"),
    }
    lines = []
    for name, (errors, style, colour) in curves.items():
        lines += ax.plot(values, errors, style, color=colour, label=name)
    if log:
        _scale_along(ax, values)
    canvas.limit_curves(ax, 0, min(1.08 * max(totals), 6 * min(totals)) or 1.0)
    canvas.legend(ax, lines)
    return ax


def spreads(model: Model) -> Floats:
    """The standard deviation of each of an exact model's features."""
    model = pooled_of(model)
    return np.asarray(model._call_lock.run(model._learner.location)[1])


def _scale_along(ax: Axes, values: Floats) -> None:
    if values.min() > 0:
        ax.set_xscale("log")
    elif values.max() > 0:
        ax.set_xscale("symlog", linthresh=values[values > 0].min())
    ax.minorticks_off()
    if values.max() > 0:
        ax.locator_params("x", numticks=5)
        ax.xaxis.set_major_formatter(_power_of_ten)


def _power_of_ten(value: float, _: float) -> str:
    """Matplotlib's own labels load its parser of mathematics, which takes longer than the plot."""
    if value <= 0 or 0.01 <= value <= 1000:
        return f"{value:g}"
    return "10" + f"{np.log10(value):.0f}".translate(str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"))


def _points(sample: Sample) -> list[Point]:
    if not isinstance(sample, Sample):
        raise TypeError(f"this plot takes a streamreg.Sample, not a {type(sample).__name__}")
    points = [point for point in sample.history if point.rolling.n]
    if not points:
        raise ValueError(
            f"the sample has no history past the warm-up: it has seen {sample.rows:,} rows. "
            f"Fill it by evaluate(..., sample=) or update()"
        )
    fewest = min(FEWEST_SCORED, points[-1].rolling.n)
    return [point for point in points if point.rolling.n >= fewest]


def _rows(points: list[Point]) -> Floats:
    return np.array([point.rows for point in points], dtype=float)


def _marker(rows: Floats) -> str:
    return "." if len(rows) < 10 else ""


def _settled_range(rows: Floats, values: Floats) -> tuple[float, float]:
    """The range of a curve, but for the swings of its first few rows."""
    return canvas.usual_range(values[rows >= 0.03 * rows[-1]], tail=0)
