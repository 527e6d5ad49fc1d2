"""What a run that chooses its records shows over HTTP."""

import pytest

from streamreg.sources.selection import Condition, Range
from tests.engine.running import batch_fit, rows
from tests.web.serving import served
from tests.web.test_metrics import scrape


def test_requests_need_no_id_and_meet_no_range_and_each_reason_has_its_counter():
    records = [record | {"id": i, "zone": "n", "speed": 1} for i, record in enumerate(rows(40))]
    ranges = tuple(map(Range.parse, ("a=-9:9", "speed=0:")))
    with served(records, id="id", range=ranges, where=(Condition.parse("zone=n"),)) as site:
        answer, found = site.predict({"a": 100, "b": 0}).json, scrape(site)
    assert answer["prediction"] == pytest.approx(batch_fit(records) @ [1, 100, 0])
    for reason in "missing feature", "out of range speed", "missing zone", "missing id":
        assert found["rejected_total", reason] == 0
    for reason in "skipped", "not selected", "repeated id":
        assert found["ignored_total", reason] == 0
