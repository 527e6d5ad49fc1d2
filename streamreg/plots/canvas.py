"""What all the plots share: their axes, colours, labels and limits."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, Formatter, MaxNLocator

from streamreg.errors import no_such_column
from streamreg.table import Floats

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"]
BLUE, ORANGE, GREEN = COLOURS[:3]
GREY = "#777777"

LONGEST_LABEL, LONGEST_CATEGORY = 32, 20
# A longer figure on an axis gets smaller type.
LONGEST_TICK = 6
Limits = tuple[float, float]


def figure(value: float | None, digits: int = 4, resolution: float = math.inf) -> str:
    """A number with at least `digits` digits, and with more if `resolution` would be lost.

    >>> figure(45831.7), figure(0.012345), figure(1e9 + 0.123, 6, 0.01), figure(2e-9), figure(None)
    ('45,832', '0.01235', '1,000,000,000.12', '2e-09', '')
    """
    if value is None or value != value:
        return ""
    if not 1e-5 <= abs(value) < 1e15:
        return f"{value + 0.0:.{digits}g}"
    leading = math.floor(math.log10(abs(value)))
    finest = -math.floor(math.log10(resolution)) if 0 < resolution < math.inf else 0
    text = f"{value:,.{max(0, min(max(digits - 1 - leading, finest), 14 - leading))}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


class _WholeFigures(Formatter):
    """Ticks with no offset and no common power of ten, which readers overlook."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return figure(x, 12)

    def format_ticks(self, values: list[float]) -> list[str]:
        step = float(np.ptp(values)) / 1000 if len(values) else 0.0
        return [figure(value * (abs(value) >= step), 4, step).replace("-", "−") for value in values]


def axes(ax: Axes | None, x_label: str, y_label: str) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(7, 4), layout="constrained")[1]
    ax.set(xlabel=x_label, ylabel=y_label, axisbelow=True)
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_formatter(_WholeFigures())
    # A fixed number of ticks, or a layout that resizes the axes could bring in wider ones.
    ax.yaxis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10]))
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color="#e8e8e8", linewidth=0.8)
    return ax


def printable(name: Any) -> str:
    """A user's name without characters that would hide, or turn the text round."""
    text = str(name)
    return text if text.isprintable() else repr(text)


def literal(name: Any, longest: int = LONGEST_LABEL) -> str:
    """A user's name as short text that matplotlib will not read as mathematics."""
    text = printable(name)
    if len(text) > longest:
        half = longest // 2
        text = f"{text[:half]}…{text[1 - half :]}"
    return text.replace("$", r"\$")


def literals(names: Sequence[Any], longest: int = LONGEST_LABEL) -> list[str]:
    """`literal` for names that stand side by side: each keeps the part that tells it apart.

    >>> literals(["northern depot 1, second floor", "northern depot 2, second floor", "a"], 16)
    ['nort…ot 1, seco…', 'nort…ot 2, seco…', 'a']
    """
    texts, labels = list(map(printable, names)), [literal(name, longest) for name in names]
    result = labels.copy()
    for k, (text, label) in enumerate(zip(texts, labels, strict=True)):
        alike = [other for other, own in zip(texts, labels, strict=True) if own == label]
        if shared := [_shared_start(text, other) for other in set(alike) - {text}]:
            head = longest // 4
            start = max(head, max(shared) - 3)
            stop = start + longest - head - 2
            result[k] = literal(f"{text[:head]}…{text[start:stop]}{'…' * (stop < len(text))}", 99)
    return [
        f"{label} ({result[:k].count(label) + 1})" if result.count(label) > 1 else label
        for k, label in enumerate(result)
    ]


def _shared_start(one: str, other: str) -> int:
    differing = (k for k, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))


def limit_curves(ax: Axes, low: float, high: float) -> None:
    """Set the vertical range, and say how far the curves go past it."""
    ax.set_ylim(low, high)
    if len(figure(high, 1, (high - low) / 5)) > LONGEST_TICK:
        ax.tick_params("y", labelsize="x-small")
    values = np.concatenate([np.asarray(line.get_ydata(), dtype=float) for line in ax.lines])
    values = values[np.isfinite(values)]
    past = values[(values < low) | (values > high)]
    if len(past):
        furthest = float(past[np.abs(past - (low + high) / 2).argmax()])
        note = f"off the scale: reaches {figure(furthest, 3, high - low)}"
        style = {"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 1}
        where: dict[str, Any] = {"transform": ax.transAxes, "ha": "right", "va": "bottom"}
        ax.text(1, 0.02, note, size="small", color=GREY, bbox=style, **where)


def limit_across(ax: Axes, low: float, high: float) -> None:
    """Set the horizontal range, with as many ticks as their figures leave room for."""
    ax.set_xlim(low, high)
    if isinstance(ax.xaxis.get_major_formatter(), _WholeFigures):
        letters = max(len(figure(end, 1, (high - low) / 5)) for end in (low, high))
        room = int(13 * ax.bbox.width / ax.figure.dpi) // (letters + 2)
        ax.tick_params("x", labelsize="x-small" if letters > LONGEST_TICK else "medium")
        ax.xaxis.set_major_locator(MaxNLocator(min(max(room, 2), 8), steps=[1, 2, 5, 10]))
        ticks = [tick for tick in ax.xaxis.get_majorticklocs() if low <= tick <= high]
        # The locator would rather crowd the ticks than have fewer than two.
        if letters > LONGEST_TICK and len(ticks) > max(room, 2):
            ax.set_xticks(ticks[::2])


def legend(ax: Axes, lines: Sequence[Line2D], beside: bool = False) -> None:
    """Above the plot or beside it, where it hides no data."""
    place: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1), "ncols": len(lines)}
    if beside:
        place = {"loc": "upper left", "bbox_to_anchor": (1.01, 1)}
    # Explicit labels, or a name that starts with an underscore would be left out.
    labels = [str(line.get_label()) for line in lines]
    size = "x-small" if max(map(len, labels)) > LONGEST_CATEGORY / 2 and beside else "small"
    ax.legend(lines, labels, frameon=False, fontsize=size, borderaxespad=0.1, **place)


def count_rows_along(ax: Axes, last: float) -> None:
    ax.set_xlim(0, 1.02 * max(last, 1))
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    ax.xaxis.set_major_formatter(EngFormatter(sep=""))


def usual_range(values: Floats, tail: float = 0.01) -> Limits:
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
    margin = max(0.05 * (high - low), 1e-13 * abs(high)) if high > low else 0.05 * abs(high) or 1.0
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
