"""The dashboard in headless Chromium: the faults that it shows, and how it behaves."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import UTC, datetime

import msgspec
import numpy as np
import pytest
from river import linear_model

from streamreg.engine.config.settings import Settings
from streamreg.engine.config.values import Address
from streamreg.errors import StreamregError
from streamreg.runner import serve
from tests.engine.running import batch_fit, cli, rows, run, write_csv
from tests.kafka_cluster import free_ports
from tests.web.browsing import (
    cells,
    clipped_labels,
    figure,
    opened,
    refreshed,
    status_becomes,
    tile,
)
from tests.web.serving import TOKEN, on_topics, served, shops, wait_for_port, wide_rows

MARKUP = '<img src=x onerror="document.title=1"></h3>&amp;'


def test_rejects_are_shown_as_text_behind_the_token_which_is_asked_for_again(browser, records):
    bad = [{"a": 1, "y": 2}, {"a": MARKUP, "b": 1, "y": 2}]
    with ExitStack() as first:
        site = first.enter_context(served([*bad, *records], http_token=TOKEN, name="fares"))
        with opened(browser, site.port, login=f"me:{TOKEN}@") as page:
            assert page.title() == "fares · streamreg"
            tiles = [tile(page, name) for name in ("Rows learned", "Lag", "Rejected")]
            assert tiles == ["200", "7", "2"]
            rmse = site.engine.snapshot.rolling.rmse
            assert figure(tile(page, "Rolling RMSE")) == pytest.approx(rmse, rel=1e-3)
            shown = map(figure, page.locator("#coefficients .value").all_inner_texts())
            assert list(shown) == pytest.approx(batch_fit(records), rel=1e-3)
            assert "textbook errors" in page.inner_text("#bands")
            drawn = {
                "#rmse .line, #r2 .line": 6,
                "#coefficients .band": 3,
                "#residuals .dot, #agreement .dot": 360,
                "#throughput .line, #lag .line, #rejects .line": 3,
                "img": 1,
                ".notice": 0,
            }
            assert {part: page.locator(part).count() for part in drawn} == drawn
            (missing,), (word,) = (
                cells(page, f"[data-id='{reason}']") for reason in ("missing b", "unreadable a")
            )
            assert (missing[1], missing[3]) == ("t/0 offset 0", '{"a": 1, "y": 2}')
            assert (word[1], msgspec.json.decode(word[3])) == ("t/0 offset 1", bad[1])
            assert "<img" in word[2]
            assert "onerror" not in site.get("/dashboard.json").text

            site.send(rows(7))
            site.end_input()
            first.close()
            assert "end of its input" in status_becomes(page, "Finished")
            assert (tile(page, "Rows learned"), page.locator(".stale").count()) == ("207", 0)
            with served(rows(30), port=site.port, http_token=TOKEN + "2"):
                status_becomes(page, "Login needed")
                for token, then in (TOKEN, ".notice:has-text('refuses')"), (TOKEN + "2", ".good"):
                    page.fill("#token", token)
                    page.press("#token", "Enter")
                    page.wait_for_selector(then)
                assert (tile(page, "Rows learned"), page.is_hidden("#login")) == ("30", True)


def test_the_page_says_when_and_why_a_run_is_not_learning_or_not_winning(browser):
    with served(model="lms", features=("a",)) as site, opened(browser, site.port) as page:
        assert page.inner_text("#coefficients") == "No rows yet"
        site.feed([{"y": 1}])
        assert "1 record was rejected" in status_becomes(page, "Not learning")
        site.feed(rows(100))
        status_becomes(page, "Live")
        assert (page.locator("h4").count(), page.locator(".band").count()) == (2, 0)

        journal = site.engine.journal
        journal.learned = msgspec.structs.replace(journal.learned, time=time.time() - 600)
        learned_at = time.strftime("%H:%M:%S", time.localtime(journal.learned.time))
        assert f"{learned_at}, 10 minutes ago. No record" in status_becomes(page, "Idle")

        walk = np.random.default_rng(0).normal(size=1000).cumsum()
        site.feed([row | {"y": y} for row, y in zip(rows(1000), walk, strict=True)])
        said, scores = status_becomes(page, "Live"), site.engine.snapshot.rolling
        assert "loses to repeating the last target" in said
        assert f"{scores.rmse:.4g}, against {scores.last_rmse:.4g}" in said

        site.feed([*rows(5), *[{"a": "word", "y": 1}] * 40])
        assert "40 records were rejected" in status_becomes(page, "Not learning")
        site.engine.feed.reader.source.healthy = False
        assert "source is lost" in status_becomes(page, "Unhealthy")
        page.route("**/dashboard.json*", lambda route: route.abort())
        assert "These figures are from" in status_becomes(page, "Disconnected")


def test_a_shop_that_goes_wrong_is_named_and_any_other_can_be_found(browser):
    records = shops(12, broken="shop 7") + [row | {"shop": MARKUP} for row in rows(40)]
    with served(records, key="shop") as site, opened(browser, site.port) as page:
        assert "errors of shop shop 7 are far above" in page.inner_text("#notices")
        assert cells(page, "#key-list")[0][0] == "shop 7"
        assert "pooled" in page.inner_text("#whose")
        page.select_option("#span", "86400")
        page.fill("#find_key", "<IMG ")
        page.wait_for_selector("#keys-note:has-text('1 of 1,')")
        page.click("#key-list button")
        page.reload()
        page.wait_for_selector("#key-fit table")
        assert (page.input_value("#span"), page.input_value("#find_key")) == ("86400", "<IMG ")
        assert page.inner_text("#key-name") == f"shop {MARKUP}"
        own = [figure(row[1]) for row in cells(page, "#key-fit")]
        assert own == pytest.approx(batch_fit(rows(40)), rel=1e-3)
        drawn = {"#key-residuals .dot": 40, "#rmse .line": 3, "img": 1}
        assert {part: page.locator(part).count() for part in drawn} == drawn


def test_drifts_are_listed_and_marked_and_tips_and_selections_outlast_a_refresh(browser):
    turned = [row | {"y": row["y"] - 8 * row["a"]} for row in rows(1200, seed=1)]
    with (
        served(rows(1500) + turned + rows(300, seed=2), model="adaptive") as site,
        opened(browser, site.port, has_touch=True) as page,
    ):
        now, metrics = site.engine.snapshot, site.get("/metrics").text
        assert f'coverage_ratio{{level="0.95",span="total"}} {now.coverage.total}' in metrics
        assert "streamreg_drift_events_total 2.0" in metrics
        assert f"{now.coverage.rolling:.1%}" in page.inner_text("#tiles")
        events = page.locator("#event-list li").all_inner_texts()
        assert (len(events), page.locator("#rmse .mark").count()) == (2, 2)
        assert f"At row {now.drift.row:,}" in events[0]
        assert "moved most: a " in events[0]
        found_at = time.localtime(site.engine.journal.events[-1].time)
        assert events[0].startswith(time.strftime("%H:%M:%S", found_at))

        page.tap("#residuals")
        touched = page.inner_text("#residuals .tip")
        refreshed(page)
        assert page.locator(".tip:visible").all_inner_texts() == [touched]
        assert touched.startswith("t/0 offset ")
        page.keyboard.press("End")
        assert page.inner_text("#residuals .tip").startswith("t/0 offset 2999\n")
        page.focus("#span")
        page.keyboard.press("Tab")
        assert "Running mean" in page.locator(".tip:visible").inner_text()

        page.dblclick("dt:text-is('Rows learned') + .value", position={"x": 30, "y": 12})
        selected = page.evaluate("String(getSelection())")
        page.hover("#r2")
        site.feed(rows(1))
        refreshed(page)
        assert (page.evaluate("String(getSelection())"), selected) == ("3,000", "3,000")
        assert page.is_visible("#r2 .tip")
        page.click("h1")
        page.wait_for_selector(".value:text-is('3,001')")


def test_long_names_large_numbers_and_many_categories_fit_a_narrow_dark_screen(browser):
    records, names = wide_rows(120, 20)
    target = MARKUP.replace('"', "")
    records = [
        r | {"zone": MARKUP * 5 + "AB"[i % 2], "hour": f"h{i % 24}", target: 123_456_789e3 + r["y"]}
        for i, r in enumerate(records)
    ]
    options = {"viewport": {"width": 360, "height": 700}, "color_scheme": "dark"}
    with (
        served(records, features=(*names, "zone", "hour"), target=("y", target), warmup=80) as site,
        opened(browser, site.port, address="#target=1&page=x", **options) as page,
    ):
        assert page.text_content("#predicting") == f"predicting {target}"
        assert clipped_labels(page) == []
        page.click("#next")
        page.wait_for_selector("#showing:text-is('11–20 of 47')")
        page.click("#next")
        page.wait_for_selector("#showing:text-is('21–47 of 47')")
        hours = page.locator(".categories span").all_inner_texts()
        assert hours == [f"h{hour}" for hour in range(24)]
        page.fill("#find", "ZONE ")
        page.wait_for_selector("#showing:text-is('1–2 of 2')")
        headings = page.locator("h4")
        assert headings.all_text_contents() == [f"zone={MARKUP * 5}{end}" for end in "AB"]
        assert headings.evaluate_all("all => all.every(h => h.scrollWidth <= h.clientWidth)")
        assert page.locator("#coefficients .value:text-is('baseline')").count() == 1
        assert page.locator("img").count() == 1
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(15, 19, 26)"


def test_rows_that_wait_for_labels_are_counted_and_a_failure_gives_its_cause(browser, cluster):
    features, labels, fail = cluster.topic(), cluster.topic(), []
    records = [row | {"id": i} for i, row in enumerate(rows(250))]
    cluster.produce(features, records)
    cluster.produce(labels, [*records[:50], {"id": -1, "y": 0}])

    def watch(snapshot):
        if fail:
            raise StreamregError(fail.pop())

    options = {"labels": cluster.url(labels), "id": "id", "on_snapshot": watch}
    with on_topics(cluster.url(features), **options) as (port, ran), opened(browser, port) as page:
        page.wait_for_selector("dt:text-is('Awaiting a label') + .value:text-is('200')")
        page.wait_for_selector("#join li:has-text('Labels that wait') b:text-is('1')")
        assert page.inner_text("#join li:has-text('met their label') b") == "50"
        fail.append("the disk is full")
        page.wait_for_selector("#status:text-is('Failed')")
        assert "the disk is full" in page.inner_text("#notices")
        assert isinstance(ran.exception(), StreamregError)


def test_the_page_shows_a_backlog_as_lag_and_a_lost_broker_as_an_event(browser, broker):
    class Slow(linear_model.LinearRegression):
        pause = 0.01

        def learn_one(self, x, y):
            time.sleep(self.pause)
            super().learn_one(x, y)

    broker.produce(topic := broker.topic(), rows(20_000))
    with on_topics(broker.url(topic), Slow()) as (port, _), opened(browser, port) as page:
        page.wait_for_selector("#lag path.line[d*='L']", state="attached")
        learned, lag = page.evaluate("""() => ["Rows learned", "Lag"].map(
            (name) => document.querySelector(`[data-id="${name}"] .value`).textContent)""")
        assert figure(lag) == 20_000 - figure(learned) > 0
        Slow.pause = 0
        page.wait_for_selector("dt:text-is('Lag') + .value:text-is('0')")
        with broker.down():
            assert "source is lost" in status_becomes(page, "Unhealthy")
            page.wait_for_selector("#event-list li:has-text('source is lost')")
        broker.produce(topic, rows(5))
        page.wait_for_selector("dt:text-is('Rows learned') + .value:text-is('20,005')")
        page.wait_for_selector("#event-list li:first-child:has-text('Healthy again')")
        assert page.locator("#lag .mark.bad").count() == page.locator("#lag .mark.good").count() > 0


def test_a_server_shows_its_checkpoints_with_their_events_and_follows_a_rollback(browser, tmp_path):
    state, records = tmp_path / "state", [*shops(3), "word,1,2,shop 0", "0,0,0,test", *shops(2)]
    file, options = tmp_path / "rows.csv", ("--key", "shop", "--state", state, "--name", "tills")
    assert run(write_csv(file, records[:181]), *options).code == 0
    between = datetime.now(UTC)
    assert run(write_csv(file, records), *options, "--where", "shop!=test").code == 0
    (port,), stop = free_ports(1), threading.Event()
    with ThreadPoolExecutor() as pool, ExitStack() as closing:
        pool.submit(serve, state, Settings(http=Address("127.0.0.1", port)), stop.is_set)
        closing.callback(stop.set)
        wait_for_port(port)
        with opened(browser, port, address="#key=shop+2") as page:
            assert "figures were saved at" in status_becomes(page, "Serving")
            assert (page.inner_text("#name"), tile(page, "Rows learned")) == ("tills", "300")
            assert cells(page, "#reasons")[0][1] == f"{file} line 182"
            assert page.inner_text("#left-out li").split("\n") == ["not selected", "1"]
            assert "60 rows" in page.inner_text("#key-fit")
            assert cli("rollback", state, "--to", between.isoformat()).code == 0
            page.wait_for_selector("dt:text-is('Rows learned') + .value:text-is('180')")
            assert page.locator("#event-list b").all_inner_texts() == ["Rollback", "Restart"]
            assert page.locator("#rmse .line.model[d*='L']").count() == 1
