"""The report in headless Chromium: on a desk, on a phone and on A4."""

import os
import re
import shutil
import subprocess
from contextlib import contextmanager
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy.signal import lfilter

from tests.report.pages import learn, report, write

MARKUP = "<img src=x onerror=alert(1)>$\\y$&amp;温度"
DEPOT = "the northern depot, number {} on the ring road by the river"
ROWS = 1500
WIDTH_OF_A4, MARGIN = 595.3, 39


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """One report with what is hard to lay out: prices, long names, markup, keys and findings."""
    folder, rng = tmp_path_factory.mktemp("report"), np.random.default_rng(0)
    size, odd, noise = rng.normal(size=(3, ROWS))
    depot, shop = rng.integers(0, 14, ROWS), rng.integers(0, 3, ROWS)
    columns = {"size": 1e9 + 100 * size, MARKUP: odd, "depot": list(map(DEPOT.format, depot))}
    columns["shop"] = [f"<b>{k}</b>$" for k in shop]
    noise = lfilter([1], [1, -0.5], noise)
    columns["y"] = 4.5e9 + 4e4 * (3 * size + 2 * odd + odd**2 + depot + noise)
    options = "--features", f"size,`{MARKUP}`,depot", "--key", "shop"
    model = learn(folder, columns, *options, rows=slice(1000))
    new = write(folder / "new.csv", columns, slice(1000, None))
    new.write_text(new.read_text() + "<script>alert(1)</script>,1,x,x,1\n")
    return folder / "page.html", report(folder, model, new, drawn=True)


@contextmanager
def opened(browser, made, width=1200):
    """A page that, in the end, has had no error and no dialog, and has loaded nothing."""
    events = []
    with browser.new_context(viewport={"width": width, "height": 800}) as context:
        page = context.new_page()
        for event in "pageerror", "console", "dialog":
            page.on(event, lambda what: events.append(what))
        page.on("request", lambda request: events.append(request.url))
        page.goto(made[0].as_uri())
        yield page
    assert events == [made[0].as_uri()]


def labels(svg):
    return ["".join(each.itertext()) for each in ElementTree.fromstring(svg).findall(".//{*}text")]


def test_users_text_stays_text_in_the_page_and_in_the_pictures(browser, made):
    with opened(browser, made) as page:
        assert not page.locator("script, b, a, img:not([src^='data:'])").count()
        assert page.inner_text(".findings strong") == f"The errors bend against {MARKUP}."
        assert {MARKUP, "<b>0</b>$"} <= set(page.locator("th").all_inner_texts())
        assert "<script>alert(1)</script>" in page.inner_text("[aria-label='Rejected records']")
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    pictures = made[1].pictures
    assert "<b>0</b>$" in labels(pictures["Residuals against shop"])
    assert "<img src=x onerr…(1)>$\\y$&amp;温度" in labels(pictures[f"Residuals against {MARKUP}"])


def test_large_figures_are_written_out(made):
    assert not re.search(r"\de\+\d", made[1].text)
    assert "4,500,000,000" in labels(made[1].pictures["Predicted against actual"])
    for name, svg in made[1].pictures.items():
        assert not any(re.search(r"\de\+?\d", label) for label in labels(svg)), name


_MEASURE = """svg => {
    document.body.innerHTML = svg.slice(svg.indexOf("<svg"));
    const box = element => element.getBoundingClientRect();
    const whole = box(document.querySelector("svg"));
    const texts = [...document.querySelectorAll("text")].map(text => [text.textContent, box(text)]);
    const inside = b => b.left >= whole.left - 1 && b.right <= whole.right + 1
        && b.top >= whole.top - 1 && b.bottom <= whole.bottom + 1;
    const meet = (a, b) => Math.min(a.right, b.right) > Math.max(a.left, b.left) + 1
        && Math.min(a.bottom, b.bottom) > Math.max(a.top, b.top) + 3;
    return {
        cut: texts.filter(([, b]) => !inside(b)).map(([text]) => text),
        overlaid: texts.filter(([, a], k) => texts.slice(k + 1).some(([, b]) => meet(a, b)))
            .map(([text]) => text),
        plot: box(document.querySelector("#axes_1 > g")).width / whole.width,
    };
}"""


def test_labels_are_whole_and_apart_and_leave_room_for_the_plot(browser, made):
    with browser.new_context() as context:
        page = context.new_page()
        for name, svg in made[1].pictures.items():
            found = page.evaluate(_MEASURE, svg)
            assert (found["cut"], found["overlaid"]) == ([], []), name
            assert found["plot"] > 0.5, name


def test_long_categories_that_look_alike_are_told_apart(made):
    shown = " ".join(labels(made[1].pictures["Residuals against depot"]))
    assert all(re.search(rf"r {k} on|…{k} on|\b{k} on", shown) for k in range(14)), shown


def test_a_feature_has_one_colour_in_every_picture(made):
    def colours(svg):
        return re.findall(r"stroke: (#(?!e8e8e8|c4c4c4|000000|777777)\w{6})", svg)

    pictures = made[1].pictures
    legends = [
        pictures[f"{kind} path"].partition('id="legend_1"')[2] for kind in ("Lasso", "Ridge")
    ]
    own = [colours(svg) for name, svg in pictures.items() if name.startswith("Coefficient of")]
    assert colours(legends[0]) == colours(legends[1]) == [found[0] for found in own if found]
    assert len(set(colours(legends[0]))) == 6


def test_a_phone_scrolls_only_in_wide_tables_and_says_so(browser, made):
    hints = """() => [...document.querySelectorAll(".table")].map(table => [
        table.scrollWidth > table.clientWidth, getComputedStyle(table, "::before").display != "none"
    ])"""
    with opened(browser, made, width=375) as page:
        assert page.evaluate("document.documentElement.scrollWidth") == 375
        page.wait_for_function(f"({hints})().some(([, hinted]) => hinted)")
        assert set(map(tuple, page.evaluate(hints))) == {(True, True), (False, False)}


def test_a4_has_whole_tables_and_each_heading_on_the_page_of_what_it_names(browser, made, tmp_path):
    if not shutil.which("pdftotext"):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("pdftotext is not on PATH")
    with opened(browser, made) as page:
        page.pdf(path=tmp_path / "page.pdf", prefer_css_page_size=True)
        titles = page.locator("h2, h3, figcaption, .lead").all_inner_texts()
    command = ["pdftotext", "-bbox-layout", tmp_path / "page.pdf", "-"]
    sheets = ElementTree.fromstring(subprocess.check_output(command)).findall(".//{*}page")
    words = [word for sheet in sheets for word in sheet.findall(".//{*}word")]
    assert float(sheets[0].get("width")) == pytest.approx(WIDTH_OF_A4, abs=1)
    assert max(float(word.get("xMax")) for word in words) < WIDTH_OF_A4 - MARGIN
    cells = (
        cell for table in made[1].tables.values() for row in table.values() for cell in row.values()
    )
    figures = {cell for cell in cells if re.fullmatch(r"[-\d.,e]+", cell)}
    assert len(figures) > 150 and figures <= {word.text for word in words}
    for sheet in sheets[:-1]:
        last = max(sheet.findall(".//{*}line"), key=lambda line: float(line.get("yMax")))
        ending = " ".join(word.text for word in last)
        # An axis has the name that its picture's caption ends with.
        assert not any(t == ending or (t.endswith(ending) and ending[-1] == ".") for t in titles)
