"""Text, tables and pictures as HTML that loads nothing and runs nothing."""

from __future__ import annotations

import base64
import io
from collections.abc import Callable, Iterable, Mapping
from html import escape
from typing import Any
from warnings import catch_warnings, filterwarnings

import matplotlib
from matplotlib.figure import Figure

WIDE, SMALL = (5.6, 3.3), (3.7, 2.6)

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c1c1c; background: #fff;
  max-width: 72rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { margin-bottom: 0 } h2 { margin-top: 2.5rem; border-bottom: 1px solid #ccc }
h3 { margin: 2rem 0 0 } p { color: #555; margin: .4rem 0 .8rem }
.table { overflow-x: auto } .table p { white-space: pre-wrap }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .2rem .7rem; text-align: right; border-bottom: 1px solid #e8e8e8;
  white-space: nowrap }
tbody th { text-align: left; font-weight: 500; white-space: normal;
  min-width: 8rem; max-width: 26rem }
.wide, .small { display: grid; gap: 1rem; margin: 1rem 0 } img { width: 100% }
.wide { grid-template-columns: repeat(auto-fill, minmax(min(28rem, 100%), 1fr)) }
.small { grid-template-columns: repeat(auto-fill, minmax(min(19rem, 100%), 1fr)) }
"""
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"

Draw = Callable[..., object]


def document(title: str, parts: Iterable[str]) -> str:
    return (
        f'<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        f'<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(title)}</title><style>{_STYLE}</style></head><body>\n"
        + "\n".join(parts)
        + "\n</body></html>\n"
    )


def text(words: str) -> str:
    return f"<p>{escape(words)}</p>"


def table(titles: list[str], cells: list[list[Any]]) -> str:
    head = "".join(f"<th>{escape(title)}</th>" for title in titles)
    body = "".join(
        f"<tr><th>{escape(str(name))}</th>{''.join(f'<td>{cell}</td>' for cell in rest)}</tr>"
        for name, *rest in cells
    )
    table = f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
    return f'<div class="table">{table}</div>'


def grid(size: tuple[float, float], pictures: Mapping[str, Draw]) -> str:
    images = "".join(_image(about, draw, size) for about, draw in pictures.items())
    return f'<div class="{"wide" if size == WIDE else "small"}">{images}</div>'


def _image(about: str, draw: Draw, size: tuple[float, float]) -> str:
    svg = io.BytesIO()
    # Warnings would be of glyphs that matplotlib lacks, but the browser sets the text.
    with matplotlib.rc_context({"svg.fonttype": "none", "text.usetex": False}), catch_warnings():
        filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(size, layout="constrained")
        draw(ax=figure.subplots())
        figure.savefig(svg, format="svg", dpi=150, metadata={"Date": None, "Creator": None})
    encoded = base64.b64encode(svg.getvalue()).decode()
    return f'<img alt="{escape(about)}" src="data:image/svg+xml;base64,{encoded}">'
