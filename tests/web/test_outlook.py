"""A forecaster behind HTTP: `/predict`, and the dashboard's picture of what lies ahead."""

import pytest

from tests.engine.running import cli
from tests.kafka_cluster import wait_until
from tests.models.series import HOUR, hourly
from tests.web.browsing import cells, opened
from tests.web.serving import served

X, Y, T = hourly(84)
RECORDS = [
    {"a": X["temp"][k], "b": X["sky"][k], "t": T[k], "shop": "north", "y": Y[k] if k < 80 else None}
    for k in range(84)
]


@pytest.fixture(scope="module", params=[None, "shop"])
def forecasting(request):
    with served(RECORDS, model="forecast", time="t", horizon=4, key=request.param) as site:
        wait_until(lambda: len(outlook(site).get("ahead", ())) == 4, "the forecast")
        yield site


def outlook(site):
    return site.get("/dashboard.json").json["forecast"] or {}


def test_the_dashboard_and_predict_give_the_same_forecast(forecasting):
    shown, answer = outlook(forecasting), forecasting.predict(RECORDS[80:]).json
    assert (shown["past"][-1], shown["actual"][-1]) == (T[79], pytest.approx(Y[79]))
    assert shown["ahead"] == T[80:].tolist()
    for ours, theirs in ("mean", "prediction"), ("low", "low"), ("high", "high"):
        assert shown[ours] == pytest.approx(answer[theirs])
    assert forecasting.predict(RECORDS[80] | {"t": 4e9 + HOUR}).json["prediction"] >= 0


def test_the_page_draws_the_band_ahead_of_the_present(browser, forecasting):
    with opened(browser, forecasting.port) as page:
        page.wait_for_selector("#forecast .band", state="attached")
        # In one step, because each refresh replaces the chart's elements.
        past, band = page.evaluate(
            "all => all.map(one => document.querySelector(one).getBoundingClientRect().toJSON())",
            ["#forecast .line.last", "#forecast .band"],
        )
        assert band["x"] == pytest.approx(past["x"] + past["width"], abs=10)
        assert band["height"] > 0
        assert page.locator("#horizons .line").count() == 2
        if forecasting.engine.settings.key:
            assert "Choose a key" in page.inner_text("#coefficients")
            page.click("#key-list button")
            page.wait_for_selector("#key-fit table")
            assert "a" in [row[0] for row in cells(page, "#key-fit")]


def test_the_forecast_is_that_of_the_chosen_series():
    south = [r | {"shop": "south", "y": r["y"] and r["y"] + 1000} for r in RECORDS]
    with served(RECORDS + south, model="forecast", time="t", horizon=4, key="shop") as site:
        shown = site.get("/dashboard.json?key=south").json["forecast"]
        assert shown["mean"] == pytest.approx(site.predict(south[80:]).json["prediction"])
        assert (shown["key"], outlook(site)["key"]) == ("south", "north")


def test_the_demo_beats_the_seasonal_naive_forecast():
    result = cli("demo", "--model", "forecast", "--rows", "400", "--http", "off", "--json")
    assert len(result.final["horizons"]) == 24
    assert result.final["horizons"][0]["rmse"] < result.final["horizons"][0]["naive_rmse"] / 2
