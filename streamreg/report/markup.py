"""Text, tables and pictures as HTML that loads nothing and runs nothing. All text is escaped."""

from __future__ import annotations

import base64
import html
import shlex
from collections.abc import Collection, Iterable, Mapping, Sequence
from importlib.resources import files
from typing import Any

from streamreg.plots.canvas import printable
from streamreg.report.cures import Cure
from streamreg.report.drawing import WIDE, Picture, as_svg
from streamreg.report.findings import Finding

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
# The room that a table's names and its columns of words get in print, and that between columns.
_LETTERS_OF_WORDS, _LETTERS_BETWEEN = 16, 2
_ROWS_KEPT_TOGETHER = 15


def document(title: str, parts: Iterable[str]) -> str:
    style = files("streamreg.report").joinpath("style.css").read_text(encoding="utf-8")
    return (
        f'<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        f'<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{_escaped(title)}</title><style>{style}</style></head><body>\n"
        + "\n".join(parts)
        + "\n</body></html>\n"
    )


def heading(level: int, words: str) -> str:
    return f"<h{level}>{_escaped(words)}</h{level}>"


def text(words: str) -> str:
    return f"<p>{_escaped(words)}</p>"


def lead(words: str) -> str:
    """Text that stays on the printed page of what follows it."""
    return f'<p class="lead">{_escaped(words)}</p>'


def warning(words: str) -> str:
    return f'<p class="warning">{_escaped(words)}</p>'


def facts(values: Mapping[str, str]) -> str:
    items = (f"<dt>{_escaped(k)}</dt><dd>{_escaped(v)}</dd>" for k, v in values.items() if v)
    return f"<dl>{''.join(items)}</dl>"


def together(parts: Iterable[str]) -> str:
    """Parts that are printed on one page."""
    return f'<section class="short">{"".join(parts)}</section>'


def findings(found: Sequence[Finding]) -> str:
    items = []
    for k, finding in enumerate(found):
        is_repeat = any(finding.cure == earlier.cure for earlier in found[:k])
        items.append(
            _finding(finding, Cure("The cure is the one above.") if is_repeat else finding.cure)
        )
    return f'<ul class="findings">{"".join(items)}</ul>'


def _finding(finding: Finding, cure: Cure) -> str:
    lines = [f"<strong>{_escaped(finding.title)}</strong> {_escaped(finding.evidence)}"]
    lines.append(_escaped(cure.words))
    if cure.formula:
        lines[-1] += f' <code class="formula">{_escaped(cure.formula)}</code>'
    added = [word for option in cure.options.items() for word in option if word]
    changes = [
        f'{how} <code class="{how}">{_escaped(shlex.join(options))}</code>'
        for how, options in (("with", added), ("without", cure.without))
        if options
    ]
    if changes:
        lines.append(f"Run it again {' and '.join(changes)}")
    return f'<li data-kind="{finding.kind}">{"".join(f"<p>{line}</p>" for line in lines)}</li>'


def table(
    about: str,
    titles: Sequence[Any],
    cells: Sequence[Sequence[Any]],
    words: Collection[int] = (),
    names: Collection[int] = (),
) -> str:
    """The first column names the rows. The columns `words` hold prose, and the others figures.

    The titles of the columns `names` are users' names, which may break anywhere.
    """
    kinds = dict.fromkeys(words, ' class="words"')
    title_kinds = kinds | dict.fromkeys(names, ' class="name"')
    head = "".join(f"<th{title_kinds.get(k, '')}>{_escaped(t)}</th>" for k, t in enumerate(titles))
    body = "".join(
        f"<tr><th>{_escaped(name)}</th>"
        + "".join(f"<td{kinds.get(k, '')}>{_escaped(cell)}</td>" for k, cell in enumerate(rest, 1))
        + "</tr>"
        for name, *rest in cells
    )
    letters = sum(
        _LETTERS_OF_WORDS if k == 0 or k in words else max(7, *map(len, column)) + _LETTERS_BETWEEN
        for k, column in enumerate(zip(*cells, strict=True))
    )
    return (
        f'<div class="table{" short" * (len(cells) <= _ROWS_KEPT_TOGETHER)}" role="region" '
        f'tabindex="0" aria-label="{_escaped(about)}" style="--letters: {max(letters, 1)}">'
        f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>"
    )


def pairs(about: str, values: Mapping[str, str]) -> str:
    """A table of one column, which is laid out in as many as there is room for."""
    cells = [list(pair) for pair in values.items()]
    return f'<div class="pairs">{table(about, ["", "value"], cells)}</div>'


def grid(size: tuple[float, float], pictures: Iterable[Picture]) -> str:
    figures = "".join(
        f"<figure><figcaption>{_escaped(picture.caption)}</figcaption>"
        f'<img alt="{_escaped(picture.caption)}" src="data:image/svg+xml;base64,'
        f'{base64.b64encode(as_svg(picture, size)).decode()}"></figure>'
        for picture in pictures
    )
    return f'<div class="{"wide" if size == WIDE else "small"}">{figures}</div>'


def _escaped(words: Any) -> str:
    return html.escape(printable(words))
