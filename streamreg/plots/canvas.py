"""What all the plots share: their axes, colours, labels and limits."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator

from streamreg.errors import no_such_column
from streamreg.table import Floats

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"]
BLUE, ORANGE, GREEN = COLOURS[:3]
GREY = "#777777"

LONGEST_LABEL = 32


def axes(ax: Axes | None, x_label: str, y_label: str) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(7, 4), layout="constrained")[1]
    ax.set(xlabel=x_label, ylabel=y_label, axisbelow=True)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color="#e8e8e8", linewidth=0.8)
    return ax


def literal(name: Any) -> str:
    """A user's name as short text that matplotlib will not read as mathematics."""
    text = str(name)
    text = text if text.isprintable() else repr(text)
    if len(text) > LONGEST_LABEL:
        half = LONGEST_LABEL // 2
        text = f"{text[:half]}…{text[1 - half :]}"
    return text.replace("$", r"\$")


def legend(ax: Axes, lines: Sequence[Line2D], beside: bool = False) -> None:
    """Above the plot or beside it, where it hides no data."""
    place: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1), "ncols": len(lines)}
    if beside:
        place = {"loc": "upper left", "bbox_to_anchor": (1.01, 1)}
    # Explicit labels, or a name that starts with an underscore would be left out.
    labels = [str(line.get_label()) for line in lines]
    ax.legend(lines, labels, frameon=False, fontsize="small", borderaxespad=0.1, **place)


def count_rows_along(ax: Axes, last: float) -> None:
    ax.set_xlim(0, 1.02 * max(last, 1))
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    ax.xaxis.set_major_formatter(EngFormatter(sep=""))


def usual_range(values: Floats, tail: float = 0.01) -> tuple[float, float]:
    """Limits that hold all the values, but for wild ones that would flatten the rest."""
    values = values[np.isfinite(values)]
    if not len(values):
        return -1.0, 1.0
    low = float(np.quantile(values, tail, method="higher"))
    high = float(np.quantile(values, 1 - tail, method="lower"))
    reach = high - low
    if reach > 0:
        values = values[(values >= low - reach) & (values <= high + reach)]
    low, high = float(values.min()), float(values.max())
    margin = max(0.05 * (high - low), 1e-9 * abs(high)) if high > low else 0.05 * abs(high) or 1.0
    return low - margin, high + margin


def target_place(names: Sequence[Any], target: Any, count: int) -> int:
    """The column of `target`, which may be left out where there is only one."""
    if target is None and count <= 1:
        return 0
    known = list(names) or list(range(count))
    if target is None:
        raise ValueError(f"there are several targets; pass target= one of {known}")
    if target not in known:
        raise no_such_column("the list of targets", target, known)
    return known.index(target)
