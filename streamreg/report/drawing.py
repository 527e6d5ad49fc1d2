"""Draws one picture as SVG, whose text the browser sets."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple
from unicodedata import east_asian_width
from warnings import catch_warnings, filterwarnings

import matplotlib
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

WIDE, SMALL = (5.6, 3.3), (3.7, 2.6)

_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "streamreg",
    "text.usetex": False,
    "font.size": 10,
    "axes.titley": 1.0,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
}
# In points.
_TOP, _BOTTOM, _EDGE = 18, 38, 6
_AXIS_TITLE, _TICK, _LEGEND_KEY = 17, 8, 34
_LETTER, _NARROW_LETTER, _WIDE_LETTER = 0.66, 0.4, 1.05


class Picture(NamedTuple):
    caption: str
    draw: Callable[..., object]
    """It takes the axes as `ax`."""
    least_height: float = 0.0


def as_svg(picture: Picture, size: tuple[float, float]) -> bytes:
    svg = io.BytesIO()
    # Warnings would be of glyphs that matplotlib lacks, but the browser sets the text.
    with matplotlib.rc_context(_STYLE), catch_warnings():
        filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure((size[0], max(size[1], picture.least_height)))
        picture.draw(ax=(ax := figure.subplots()))
        _lay_out(ax, *(72 * figure.get_size_inches()))
        figure.savefig(svg, format="svg", dpi=150, metadata={"Date": None, "Creator": None})
    return svg.getvalue()


def _lay_out(ax: Axes, width: float, height: float) -> None:
    """Leave room for the labels by counting their letters.

    Matplotlib's layouts measure each label, which takes as long as the drawing, and they measure
    it in a font that the browser may not have.
    """
    left, right = _AXIS_TITLE + _tick_width(ax.yaxis) + _TICK, _EDGE + _tick_width(ax.xaxis) / 2
    legend = ax.get_legend()
    if legend and legend.get_bbox_to_anchor().x0 >= ax.bbox.x1:
        texts = legend.get_texts()
        right = _LEGEND_KEY + _width((t.get_text() for t in texts), texts[0].get_fontsize())
    across, up = width - left - right, height - _BOTTOM - _TOP
    ax.set_position((left / width, _BOTTOM / height, across / width, up / height))
    ax.xaxis.set_label_coords(0.5, (_AXIS_TITLE - 2 - _BOTTOM) / up)
    ax.yaxis.set_label_coords((_AXIS_TITLE - 3 - left) / across, 0.5)


def _tick_width(axis: Axis) -> float:
    labels = axis.get_major_formatter().format_ticks(list(axis.get_majorticklocs()))
    return _width(labels, axis.get_major_ticks(1)[0].label1.get_fontsize())


def _width(labels: Iterable[str], size: Any) -> float:
    def of(letter: str) -> float:
        if east_asian_width(letter) in "WF" or letter in "…MWmw@%":
            return _WIDE_LETTER
        return _NARROW_LETTER if letter in " ,.:;()fijlrt" else _LETTER + 0.1 * letter.isupper()

    return float(size * max((sum(map(of, label)) for label in labels), default=0))
