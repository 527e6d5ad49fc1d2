"""The dashboard in headless Chromium."""

import os
import shutil
from contextlib import ExitStack, contextmanager

import pytest

from tests.engine.running import batch_fit, rows
from tests.web.serving import TOKEN, served, wide_rows

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
MARKUP = '<img src=x onerror="document.title=1"></h3>&amp;'


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
    if path is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


@contextmanager
def opened(browser, port, login="", **options):
    """A page that, in the end, has thrown no error and asked no other server."""
    errors, urls = [], []
    with browser.new_context(**options) as context:
        page = context.new_page()
        page.set_default_timeout(15_000)
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda line: "net::" in line.text or errors.append(line.text))
        page.on("request", lambda request: urls.append(request.url))
        page.goto(f"http://{login}127.0.0.1:{port}/")
        page.wait_for_selector(".tiles .value")
        yield page
    assert not errors
    assert {url.split("/")[2].rpartition("@")[2] for url in urls} == {f"127.0.0.1:{port}"}


def tile(page, name):
    return page.inner_text(f"dt:text-is('{name}') + .value")


def status_becomes(page, text):
    # Spares the wait for the next second.
    page.dispatch_event("#span", "change")
    page.wait_for_selector(f"#status:text-is('{text}')")


def test_the_first_load_draws_every_panel_behind_a_token(browser, records):
    with (
        served([*records, {"a": 1, "y": 2}], http_token=TOKEN) as site,
        opened(browser, site.port, login=f"me:{TOKEN}@") as page,
    ):
        tiles = [tile(page, name) for name in ("Rows learned", "Lag", "Rejected")]
        assert tiles == ["200", "7", "1"]
        rmse = site.engine.snapshot.rolling.rmse
        assert float(tile(page, "Rolling RMSE")) == pytest.approx(rmse, rel=1e-3)
        shown = page.locator("#coefficients .value").all_inner_texts()
        values = [float(text.replace("−", "-")) for text in shown]
        assert values == pytest.approx(batch_fit(records), rel=1e-3)
        drawn = {
            "#rmse .line": 3,
            "#r2 .line": 3,
            "#coefficients .band": 3,
            "#residuals .dot": 180,
            "#agreement .dot": 180,
            "#throughput .line, #lag .line, #rejects .line": 3,
            "#fates li:has-text('missing b')": 1,
        }
        assert {part: page.locator(part).count() for part in drawn} == drawn
        assert "NaN" not in page.content()
        page.hover("#rmse")
        assert "Running mean" in page.inner_text("#rmse .tip")


def test_the_page_follows_a_run_from_no_rows_to_a_lost_server_and_a_new_one(browser):
    with ExitStack() as first:
        site = first.enter_context(served(model="lms", features=("a",)))
        with opened(browser, site.port) as page:
            assert page.inner_text("#coefficients") == "No rows yet"
            site.feed(rows(100))
            page.wait_for_selector("#status:text-is('Live')")
            assert (page.locator("h3").count(), page.locator(".band").count()) == (2, 0)
            site.engine.feed.reader.source.healthy = False
            status_becomes(page, "Unhealthy")
            assert "source is lost" in page.inner_text("#alert")
            first.close()
            status_becomes(page, "Disconnected")
            assert tile(page, "Rows learned") == "100"
            with served(rows(30), port=site.port):
                status_becomes(page, "Live")
                assert (tile(page, "Rows learned"), page.is_hidden("#alert")) == ("30", True)


def test_names_stay_text_and_many_coefficients_fit_a_narrow_dark_screen(browser):
    records, names = wide_rows(30, 500)
    target = MARKUP.replace('"', "")
    records = [r | {"zone": MARKUP * 5, target: 1e9} for r in records]
    options = {"viewport": {"width": 360, "height": 700}, "color_scheme": "dark"}
    with (
        served(records, features=(*names, "zone"), target=("y", target), warmup=0) as site,
        opened(browser, site.port, **options) as page,
    ):
        page.click("#next")
        page.wait_for_selector("#showing:text-is('11–20 of 502')")
        page.select_option("#target", "1")
        page.fill("#find", "ZONE")
        page.wait_for_selector("#showing:text-is('1–1 of 1')")
        assert page.text_content("h3") == f"zone={MARKUP * 5}"
        assert page.text_content("#predicting") == f"predicting {target}"
        assert (page.locator("img").count(), "NaN" in page.content()) == (1, False)
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(15, 19, 26)"


def test_an_adaptive_models_coverage_and_drift_are_on_the_page_and_in_metrics(browser):
    turned = [row | {"y": row["y"] - 8 * row["a"]} for row in rows(300, seed=1)]
    with served(rows(1500) + turned, model="adaptive") as site, opened(browser, site.port) as page:
        now, metrics = site.engine.snapshot, site.get("/metrics").text
        assert f"{now.coverage.rolling:.1%}" in page.inner_text("#tiles")
        assert f"at row {now.drift.row:,}" in page.inner_text("#drift")
        assert page.locator("#moves span").all_inner_texts()[1] == "a"
    assert f'coverage_ratio{{level="0.95",span="total"}} {now.coverage.total}' in metrics
    assert f"streamreg_drift_events_total {now.drift.number}.0" in metrics
