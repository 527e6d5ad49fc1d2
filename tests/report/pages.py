"""Makes reports, and reads them as a user would."""

import base64
import shlex
from html.parser import HTMLParser
from unittest.mock import patch

import polars as pl

from streamreg.report.drawing import as_svg
from tests.engine.running import cli


class Page(HTMLParser):
    """`tables` has each table's rows by their first cell, and each row's cells by their titles."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.texts, self.pictures, self.tables, self.findings = set(), [], {}, {}, []
        self._cells = self._into = None
        self.feed(path.read_text(encoding="utf-8"))
        self.text = " ".join(self.texts)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        attributes = dict(attributes)
        assert "href" not in attributes
        if "src" in attributes:
            kind, data = attributes["src"].split(",")
            assert kind == "data:image/svg+xml;base64"
            self.pictures[attributes["alt"]] = base64.b64decode(data).decode()
        elif "aria-label" in attributes:
            self._about, self._rows = attributes["aria-label"], []
        elif tag == "tr":
            self._rows.append([])
        elif tag in ("th", "td"):
            self._cells = self._rows[-1]
            self._cells.append("")
        elif tag == "li":
            self.findings.append({"kind": attributes["data-kind"]})
        elif tag in ("code", "strong"):
            self._into = attributes.get("class", "title")

    def handle_endtag(self, tag):
        self._cells = self._into = None
        if tag == "table":
            titles, *rows = self._rows
            cells = {row[0]: dict(zip(titles[1:], row[1:], strict=True)) for row in rows}
            self.tables[self._about] = cells

    def handle_data(self, data):
        if self.lasttag != "style":
            self.texts.append(data)
        if self._cells is not None:
            self._cells[-1] += data
        if self._into:
            self.findings[-1][self._into] = data

    def fact(self, name):
        return self.texts[self.texts.index(name) + 1]

    @property
    def kinds(self):
        return [finding["kind"] for finding in self.findings]


def number(cell):
    return float(cell.replace(",", "").removesuffix("%"))


def report(folder, *arguments, drawn=()):
    """Pictures take most of a report's time, so only those in `drawn` are, or all if it is True."""

    def draw(picture, size):
        return as_svg(picture, size) if drawn is True or picture.caption in drawn else b""

    with patch("streamreg.report.markup.as_svg", draw):
        result = cli("report", *arguments, "-o", folder / "page.html")
    assert result.code == 0, result.err
    return Page(folder / "page.html")


def write(path, columns, rows=slice(None)):
    pl.DataFrame(columns)[rows].write_csv(path)
    return path


def learn(folder, columns, *options, rows=slice(None)):
    """Writes `learned.csv`, and returns the model that a run on it saves."""
    source, model = write(folder / "learned.csv", columns, rows), folder / "model"
    result = cli("run", source, "--save", model, *with_target(options))
    assert result.code == 0, result.err
    return model


def with_target(options):
    return options if "--target" in options else ("--target", "y", *options)


def by_option(words):
    """Options as a dict from each flag to its values."""
    options = {}
    for word in shlex.split(words) if isinstance(words, str) else words:
        if word.startswith("--"):
            values = options[word] = []
        else:
            values.append(word)
    return options
