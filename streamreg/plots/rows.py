"""Plots of the sampled rows. A residual is the target less the prediction made before learning."""

from __future__ import annotations

from collections import Counter
from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from numpy.typing import NDArray

from streamreg.errors import no_such_column
from streamreg.features.calendar import Month, Weekday
from streamreg.metrics.sample import Sample, SampledRows
from streamreg.plots import canvas
from streamreg.plots.canvas import Limits
from streamreg.table import Floats

MOST_CATEGORIES = 24
LETTERS_ACROSS = 48
TREND_BINS, LEAST_IN_BIN = 20, 10


def residuals(
    sample: Sample, against: Any = None, *, target: Any = None, ax: Axes | None = None
) -> Axes:
    """Residuals against an input, or by default the prediction, with a line through their medians.

    A bend in the line calls for a further feature; a fan of points, for weights.
    """
    rows, y, predicted = _rows(sample, target)
    if against is not None and against not in rows.inputs:
        raise no_such_column("the sample", against, rows.inputs)
    x = predicted if against is None else rows.inputs[against]
    return draw_against(x, y - predicted, "predicted" if against is None else against, ax=ax)


def draw_against(
    x: NDArray[Any], misses: Floats, name: Any, label: str = "residual", ax: Axes | None = None
) -> Axes:
    if x.dtype == object:
        return _by_category(ax, x, misses, canvas.literal(name), label)
    ax = canvas.axes(ax, canvas.literal(name), label)
    _with_trend(ax, x, misses, canvas.usual_range(x))
    return ax


def residuals_over_time(sample: Sample, *, target: Any = None, ax: Axes | None = None) -> Axes:
    """Residuals against each row's `t`, or its number if it had none. Waves call for forgetting."""
    rows, y, predicted = _rows(sample, target)
    return draw_over_time(rows.row, rows.t, y - predicted, ax=ax)


def draw_over_time(
    row: NDArray[np.intp],
    t: Floats,
    misses: Floats,
    label: str = "residual",
    ax: Axes | None = None,
) -> Axes:
    timed = not np.isnan(t).any()
    ax = canvas.axes(ax, "time (UTC)" if timed else "row", label)
    x = row.astype(float)
    if timed:
        x = dates.date2num(np.datetime64(0, "s")) + t / 86_400  # type: ignore[no-untyped-call]
        ticks = dates.AutoDateLocator("UTC", minticks=3, maxticks=8)  # type: ignore[no-untyped-call]
        ax.xaxis.set_major_locator(ticks)
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(ticks, "UTC"))  # type: ignore[no-untyped-call]
    else:
        canvas.count_rows_along(ax, x[-1])
    margin = 0.02 * np.ptp(x) or 1.0
    _with_trend(ax, x, misses, (x.min() - margin, x.max() + margin))
    return ax


def predicted_vs_actual(sample: Sample, *, target: Any = None, ax: Axes | None = None) -> Axes:
    """Each target against its prediction. A good model's points lie along the diagonal."""
    _, y, predicted = _rows(sample, target)
    ax = canvas.axes(ax, "predicted", "actual")
    ends = (*canvas.usual_range(y), *canvas.usual_range(predicted))
    limits = min(ends), max(ends)
    ax.plot(limits, limits, color=canvas.GREY, linewidth=1)
    _scatter(ax, predicted, y, limits, limits)
    return ax


def _rows(sample: Sample, target: Any) -> tuple[SampledRows, Floats, Floats]:
    if not isinstance(sample, Sample):
        raise TypeError(f"this plot takes a streamreg.Sample, not a {type(sample).__name__}")
    rows = sample.scored()
    if not len(rows.row):
        raise ValueError(
            f"the sample holds no scored row: it has seen {sample.rows:,}, and leaves out the "
            f"warm-up. Fill it by evaluate(..., sample=) or update()"
        )
    k = canvas.target_place(sample.target_names, target, rows.y.shape[1])
    return rows, rows.y[:, k], rows.predicted[:, k]


def _scatter(ax: Axes, x: Floats, y: Floats, x_limits: Limits, y_limits: Limits) -> None:
    """Points past the limits are drawn at the edge, as crosses, and counted."""
    shown_x, shown_y = np.clip(x, *x_limits), np.clip(y, *y_limits)
    inside = (shown_x == x) & (shown_y == y)
    opacity = float(np.clip(10 / np.sqrt(len(x)), 0.1, 0.8))
    ax.scatter(x[inside], y[inside], 12, canvas.BLUE, alpha=opacity, linewidths=0, rasterized=True)
    if outside := int((~inside).sum()):
        edge = shown_x[~inside], shown_y[~inside]
        ax.scatter(*edge, 16, canvas.GREY, marker="x", linewidths=1, clip_on=False)
        ax.set_title(f"{outside:,} off the scale (×)", loc="right", size="small", color=canvas.GREY)
    canvas.limit_across(ax, *x_limits)
    ax.set_ylim(y_limits)


def _around_zero(ax: Axes, x: Floats, misses: Floats, x_limits: Limits) -> None:
    ax.axhline(0, color=canvas.GREY, linewidth=1)
    _scatter(ax, x, misses, x_limits, _with_zero(misses))


def _with_zero(misses: Floats) -> Limits:
    low, high = canvas.usual_range(misses)
    return min(low, -0.05 * high), max(high, -0.05 * low)


def _with_trend(ax: Axes, x: Floats, misses: Floats, x_limits: Limits) -> None:
    _around_zero(ax, x, misses, x_limits)
    # Equal values share a bin, so that a code gets the median of its own rows.
    edges = np.unique(x)
    if len(edges) > MOST_CATEGORIES:
        bins = max(1, min(TREND_BINS, len(x) // (2 * LEAST_IN_BIN)))
        edges = np.unique(np.quantile(x, np.linspace(0, 1, bins + 1)[1:], method="lower"))
    places = edges.searchsorted(x)
    groups = [places == k for k in np.flatnonzero(np.bincount(places) >= LEAST_IN_BIN)]
    if len(groups) > 1:
        middles = [[np.median(values[group]) for group in groups] for values in (x, misses)]
        ax.plot(*middles, color=canvas.ORANGE, linewidth=1.8, label="median")


def _common(labels: NDArray[Any]) -> list[str]:
    common = [label for label, _ in Counter(labels).most_common(MOST_CATEGORIES)]
    numbered = all(label.isdecimal() for label in common)
    for names in Weekday._labels, Month._labels:
        if set(common) <= set(names):
            return sorted(common, key=names.index)
    return sorted(common, key=lambda label: (len(label) if numbered else 0, label))


def listed_categories(x: NDArray[Any]) -> int:
    """How many names run down the side of the picture of `x`. Short ones fit under it."""
    common = _common(x) if x.dtype == object else [""]
    letters = len(common) * max(map(len, common))
    return len(common) if letters > LETTERS_ACROSS or len(set(x)) > len(common) > 1 else 0


def _by_category(ax: Axes | None, labels: NDArray[Any], misses: Floats, *titles: str) -> Axes:
    common = _common(labels)
    slots = {label: k for k, label in enumerate(common)}
    places = np.array([slots.get(label, len(common)) for label in labels])
    names = canvas.literals(common, canvas.LONGEST_CATEGORY) + ["(the rest)"] * (
        len(common) in places
    )
    spread = places + np.random.default_rng(0).uniform(-0.3, 0.3, len(places))
    ticks, ends = np.arange(len(names)), (-0.6, len(names) - 0.4)
    bars = [np.median(misses[places == k]) for k in ticks], ticks - 0.4, ticks + 0.4
    style: dict[str, Any] = {"color": canvas.ORANGE, "linewidth": 1.8, "label": "median"}
    if listed_categories(labels):
        ax = canvas.axes(ax, titles[1], titles[0])
        ax.axvline(0, color=canvas.GREY, linewidth=1)
        _scatter(ax, misses, spread, _with_zero(misses), ends)
        ax.vlines(*bars, **style)
        ax.set_yticks(ticks, names, size="x-small")
        ax.invert_yaxis()
        ax.grid(visible=False, axis="y")
    else:
        ax = canvas.axes(ax, *titles)
        _around_zero(ax, spread, misses, ends)
        ax.hlines(*bars, **style)
        ax.set_xticks(ticks, names, size=6 if len(names) > 12 else "x-small")
        ax.grid(visible=False, axis="x")
    return ax
