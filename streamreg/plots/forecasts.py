"""A forecaster's forecast, and the effect of each of its terms."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from matplotlib import dates
from matplotlib.axes import Axes

from streamreg import frames
from streamreg.errors import no_such_column
from streamreg.models import Forecaster
from streamreg.models.forecast.methods import as_times
from streamreg.models.protocol import Model
from streamreg.plots.canvas import (
    BLUE,
    GREY,
    LONGEST_CATEGORY,
    axes,
    legend,
    limit_across,
    literal,
    literals,
)

_HORIZONS_BACK = 5
_COLUMNS = 3


def forecast(
    model: Forecaster, X: Any = None, t: Any = None, level: float = 0.95, ax: Axes | None = None
) -> Axes:
    """The latest steps, and the forecast with its interval. `X` and `t` are as in `forecast`."""
    _check(model)
    mean, low, high = model.forecast(X, t, level)
    seconds = frames.read_times(t, len(mean), False)
    ahead = as_times(model._tracker.next_seconds(len(mean)) if seconds is None else seconds)
    shown = max(_HORIZONS_BACK * len(mean), 2 * model.seasons[0])
    times, actual = (column[-shown:] for column in model.history())
    ax = axes(ax, "time (UTC)", "target")
    ax.fill_between(ahead, low, high, color=BLUE, alpha=0.2, linewidth=0)
    lines = ax.plot(times, actual, color=GREY, label="actual")
    label = f"forecast, with its {100 * level:g}% interval"
    lines += ax.plot(ahead, mean, color=BLUE, marker="." if len(mean) < 3 else "", label=label)
    ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(ax.xaxis.get_major_locator()))  # type: ignore[no-untyped-call]
    legend(ax, lines)
    return ax


def effects(
    model: Forecaster, terms: Sequence[Any] | None = None, ax: Sequence[Axes] | None = None
) -> list[Axes]:
    """How far each term moves the baseline from its average, on one of `ax` for each."""
    _check(model)
    found = model.effects()
    for name in set(terms or ()) - found.keys():
        raise no_such_column("the list of terms", name, found)
    names = list(found if terms is None else terms)
    if ax is None:
        from matplotlib import pyplot

        rows, columns = max(math.ceil(len(names) / _COLUMNS), 1), min(len(names), _COLUMNS)
        figure = pyplot.figure(figsize=(3.6 * columns + 0.1, 2.6 * rows), layout="constrained")
        ax = [figure.add_subplot(rows, columns, k + 1) for k in range(len(names))]
    if len(ax) < len(names):
        raise ValueError(f"there are {len(ax)} axes; expected one for each of {len(names)} terms")
    for name, panel in zip(names, ax, strict=False):
        values, heights = found[name]
        if isinstance(values[0], str):
            axes(panel, "effect", literal(name)).axvline(0, color=GREY, linewidth=0.8)
            panel.barh(range(len(values)), heights, color=BLUE)
            panel.set_yticks(range(len(values)), literals(values, LONGEST_CATEGORY), size="x-small")
            panel.invert_yaxis()
            limit_across(panel, *panel.get_xlim())
        else:
            axes(panel, literal(name), "effect").axhline(0, color=GREY, linewidth=0.8)
            panel.plot(values, heights, color=BLUE, marker=".")
    return list(ax[: len(names)])


def _check(model: Model) -> None:
    if not isinstance(model, Forecaster):
        raise TypeError(
            f"the model is a {type(model).__name__}; expected a Forecaster, such as "
            "model.models[key] of a PerKey"
        )
    if not model.n:
        raise ValueError("the forecaster has learned nothing yet")
