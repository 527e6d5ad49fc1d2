"""/dashboard.json: the facts that the page draws."""

import time

import numpy as np
import pytest
from river import linear_model, tree
from statsmodels.regression.linear_model import OLS

from streamreg.engine.journal.timeline import Timeline
from streamreg.web.dashboard.history import RecentPoints
from tests.engine.running import batch_fit, rows
from tests.kafka_cluster import wait_until
from tests.web.serving import served, shops, wide_rows


def document(site, query=""):
    return site.get(f"/dashboard.json{query}").json


def coefficients(site, query=""):
    groups = document(site, query)["coefficients"]["groups"]
    return {one["name"]: one for group in groups for one in group["shown"]}


def ols(records, *columns):
    design = [[1, r["a"], r["b"]] for r in records]
    fit = OLS([r["y"] for r in records], np.array(design)[:, columns or slice(None)]).fit()
    return np.column_stack([fit.params, fit.conf_int()])


@pytest.mark.parametrize("columns", [(0, 1, 2), (1, 2)])
def test_the_bands_are_those_of_statsmodels(records, columns):
    with served(records, no_intercept=0 not in columns) as site:
        shown = coefficients(site).values()
        assert document(site)["coefficients"]["errors"]["kind"] == "classical"
    expected = ols(records, *columns)
    np.testing.assert_allclose([one["now"] for one in shown], expected, rtol=1e-9)
    paths = np.array([one["history"] for one in shown], dtype=float)
    np.testing.assert_allclose(paths[:, :, -1], expected, rtol=1e-9)


def test_the_latest_rows_are_the_scored_ones_with_their_own_predictions_and_places(records):
    with served([r for record in records for r in (record, {"a": 1, "b": 1})]) as site:
        first = document(site)["recent"]
        for record in (later := rows(600, seed=1))[:100]:
            site.send([record])
        site.feed(later[100:150])
        assert document(site)["recent"]["actual"] == [r["y"] for r in records[20:] + later[:150]]
        site.feed(later[150:])
        assert document(site)["recent"]["actual"] == [r["y"] for r in later[-500:]]
    assert first["places"] == [f"t/0 offset {offset}" for offset in range(40, 400, 2)]
    last = [1, records[-1]["a"], records[-1]["b"]]
    assert first["predicted"][-1] == pytest.approx(batch_fit(records[:-1]) @ last)


def test_a_wide_model_gets_bands_only_once_it_is_watched():
    records, names = wide_rows(300, 70)
    with served(records, features=names) as site:
        assert coefficients(site)["x0"]["now"][1] is None
        wait_until(lambda: coefficients(site)["x0"]["now"][1] is not None, "the bands")


def test_a_query_past_the_end_gets_the_last_page_and_a_wrong_one_an_error(site):
    assert document(site, "?page=99&target=99&span=999999&key=x")["coefficients"]["page"] == 0
    assert site.get("/dashboard.json?page=x").status == 400


def test_each_columns_categories_and_each_splines_pieces_stay_together_and_in_order():
    random = np.random.default_rng(0)
    records = [
        row
        | {"hour": f"h{random.integers(24)}", "zone": f"z{random.integers(6)}", "c": 2 * row["b"]}
        for row in rows(1500)
    ]
    with served(records, features=("hour", "zone", "b", "c", "spline(a)")) as site:
        pages = [document(site, f"?page={page}")["coefficients"] for page in range(4)]
        names = list(site.engine.snapshot.weights)
    groups = [group for page in {p["page"]: p for p in pages}.values() for group in page["groups"]]
    shown = {one["name"]: one for group in groups for one in group["shown"]}
    assert sorted(shown) == sorted(["(intercept)", *names])
    columns = [group["column"] for group in groups if group["column"]]
    assert sorted(columns) == ["hour", "spline(a)", "zone"]
    assert [name for name in shown if "hour" in name] == [f"hour=h{hour}" for hour in range(24)]
    knots = [float(name[10:].partition("..")[0]) for name in shown if "spline(a)[" in name]
    assert len(knots) > 2
    assert knots == sorted(knots)
    assert sorted(name[:4] for name, one in shown.items() if one["baseline"]) == ["hour", "zone"]
    assert shown["c"]["aliased"]


def test_any_key_can_be_found_with_its_own_fit_and_rows():
    records = shops(30, broken="shop 7")
    with served(records, key="shop") as site:
        worst = document(site)["keys"]["listing"]
        found = document(site, "?find_key=+SHOP+2+")["keys"]["listing"]
        exact = document(site, "?find_key=shop+1")["keys"]["listing"]
        key, unknown = (document(site, f"?key={name}")["key"] for name in ("shop+12", "none"))
        pooled = site.engine.snapshot.weights
    assert (worst["found"], worst["shown"][0]["key"]) == (30, "shop 7")
    assert [one["rmse"] for one in worst["shown"]] == sorted(o["rmse"] for o in worst["shown"])[
        ::-1
    ]
    assert (found["found"], exact["shown"][0]["key"]) == (11, "shop 1")
    own = [record for record in records if record["shop"] == "shop 12"]
    np.testing.assert_allclose([one["now"] for one in key["fit"]["shown"]], ols(own), rtol=1e-9)
    assert [one["pooled"] for one in key["fit"]["shown"][1:]] == list(pooled.values())
    assert key["score"]["rows"] == len(own)
    assert key["recent"]["actual"] == [record["y"] for record in own[1:]]
    assert (unknown["score"], unknown["fit"], unknown["recent"]["actual"]) == (
        {"rows": 0},
        None,
        [],
    )


@pytest.mark.parametrize(
    "options",
    [{"model": "lms"}, {"model": "adaptive"}, {"features": ("a", "b", "a^2")}, {"l2": 1.0}],
)
def test_the_worst_key_and_its_fit_are_shown_for_every_kind_of_model(options):
    with served(shops(5, broken="shop 3"), key="shop", **options) as site:
        data = document(site, "?key=shop+3")
        own = getattr(model := site.engine.trainer.model, "estimator", model).models["shop 3"]
    assert (data["keys"]["listing"]["shown"][0]["key"], data["key"]["score"]["rank"]) == (
        "shop 3",
        1,
    )
    values = [one["now"][0] for one in data["key"]["fit"]["shown"]]
    assert values == [own.intercept, *own.weights.values()]


def test_with_fixed_effects_a_key_has_its_effect_and_the_errors_of_its_latest_rows():
    records = shops(5, broken="shop 3")
    with served(records, absorb="shop") as site:
        data = document(site, "?key=shop+3")
    design = [[*(r["shop"] == f"shop {k}" for k in range(5)), r["a"], r["b"]] for r in records]
    fit = OLS([r["y"] for r in records], np.array(design, dtype=float)).fit()
    (effect,) = data["key"]["fit"]["shown"]
    np.testing.assert_allclose(effect["now"], [fit.params[3], *fit.conf_int()[3]], rtol=1e-9)
    errors = np.subtract(data["key"]["recent"]["actual"], data["key"]["recent"]["predicted"])
    worst = data["keys"]["listing"]["shown"][0]
    assert worst == {
        "key": "shop 3",
        "rows": 60,
        "rmse": pytest.approx(np.sqrt(np.mean(errors**2))),
    }


@pytest.mark.parametrize(
    ("model", "names"),
    [(linear_model.LinearRegression, ["(intercept)", "a", "b"]), (tree.HoeffdingTreeRegressor, [])],
)
def test_one_of_rivers_models_shows_the_coefficients_that_it_has(records, model, names):
    with served(records, own_model=model()) as site:
        assert sorted(coefficients(site)) == names
        assert document(site)["rolling"]["n"] == 180


def test_the_page_is_answered_while_the_loop_holds_the_model():
    with served(shops(3), key="shop") as site, site.engine.trainer.lock:
        data = document(site)
    assert (data["rows"], data["keys"]["listing"]) == (180, None)


def timeline_of(rows_by_second):
    timeline = Timeline()
    for second, count in rows_by_second:
        timeline.add(second, np.array([count, 0, 0.0]), np.ones((1, 4)), [], np.empty((1, 0, 3)))
    return timeline


def test_a_young_run_fills_every_range_and_its_throughput_is_the_same_in_each():
    timeline = timeline_of((1e9 + second, 100 * min(second, 40)) for second in range(60))
    for span in 300, 3600, 86_400:
        history = RecentPoints(timeline, 0, span)
        assert history.series()["row_rate"][1:] == [100] * 40 + [0] * 19
        assert history.rate == 0


def test_the_history_survives_a_restart_with_a_gap_between_the_runs(tmp_path, records):
    with served(records, state=tmp_path) as site:
        before = document(site)["history"]
    stopped = time.time()
    with served(state=tmp_path) as site:
        site.feed(rows(10, seed=1))
        data, path = document(site), coefficients(site)["a"]["history"][0]
    times, rmse = data["history"]["time"], data["history"]["rmse"]
    assert times[0] == before["time"][0]
    gap = max(place for place, value in enumerate(rmse) if value is None)
    assert (times[gap - 1] < stopped < times[gap + 1], rmse[gap - 1]) == (True, before["rmse"][-1])
    assert path[gap - 1 : gap + 1] == [pytest.approx(batch_fit(records)[1]), None]
    assert [event["kind"] for event in data["events"]] == ["restart"]
