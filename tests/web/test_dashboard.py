from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from msgspec.structs import replace

from streamreg.web import monitor
from tests.engine.running import batch_fit, rows
from tests.kafka_cluster import wait_until
from tests.web.serving import served, wide_rows


def coefficients(site, query=""):
    return site.get(f"/dashboard.json{query}").json["coefficients"]


@pytest.mark.parametrize("no_intercept", [False, True])
def test_the_bands_are_those_of_statsmodels(records, no_intercept):
    from statsmodels.regression.linear_model import OLS

    with served(records, no_intercept=no_intercept) as site:
        shown = coefficients(site)["shown"][no_intercept:]
    design = np.array([[1, r["a"], r["b"]] for r in records])[:, int(no_intercept) :]
    fit = OLS([r["y"] for r in records], design).fit()
    expected = np.column_stack([fit.params, fit.conf_int()])
    np.testing.assert_allclose([one["now"] for one in shown], expected, rtol=1e-9)
    np.testing.assert_allclose([one["history"][-1] for one in shown], expected, rtol=1e-9)


def test_the_latest_rows_are_the_scored_ones_with_their_own_predictions(records):
    with served([r for record in records for r in (record, {"a": 1, "b": 1})]) as site:
        data = site.get("/dashboard.json").json
        site.feed(later := rows(600, seed=1))
        assert site.get("/dashboard.json").json["actual"] == [r["y"] for r in later[-500:]]
    assert data["actual"] == [record["y"] for record in records[20:]]
    last = [1, records[-1]["a"], records[-1]["b"]]
    assert data["predicted"][-1] == pytest.approx(batch_fit(records[:-1]) @ last)


def test_a_wide_model_gets_bands_only_once_it_is_watched():
    records, names = wide_rows(300, 70)
    with served(records, features=names) as site:
        assert coefficients(site)["shown"][1]["now"][1] is None
        wait_until(lambda: coefficients(site)["shown"][1]["now"][1] is not None, "the bands")


def test_a_query_past_the_end_gets_the_last_page_and_a_wrong_one_an_error(site):
    assert coefficients(site, "?page=99&target=99&span=999999")["page"] == 0
    assert site.get("/dashboard.json?page=x").status == 400


def test_histories_are_bounded_and_cover_their_spans():
    with served() as site:
        pass
    now = site.engine.describe()
    for second in [*range(0, 100_000, 100), *range(100_000, 104_000)]:
        moment = datetime.now(UTC) + timedelta(seconds=second)
        site.engine.describe = lambda moment=moment: replace(now, time=moment)
        view = site.monitor._look()
    for span, points in view.histories.items():
        assert len(points) == monitor.POINTS
        assert 0.99 * span <= points[-1].time - points[0].time <= 1.1 * span
        assert points[-1].time == moment.timestamp()
