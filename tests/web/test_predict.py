import json
import socket
import sys
import tracemalloc

import numpy as np
import pytest

from streamreg.engine.scheduler import Pace
from streamreg.sources.formats import FormatOptions, RecordDecoder
from streamreg.web import predict, predict_route
from streamreg.web.predict import MAX_ROWS
from streamreg.web.predict_route import MAX_BODY_BYTES
from tests.engine.own_models import with_age
from tests.engine.running import batch_fit, rows
from tests.kafka_cluster import wait_until
from tests.web.serving import served

ROW = {"a": 1.0, "b": 2.0}


def test_predictions_and_intervals_equal_those_of_statsmodels(site, records):
    from statsmodels.regression.linear_model import OLS

    asked = rows(30, seed=1)
    design = [[[1, r["a"], r["b"]] for r in part] for part in (records, asked)]
    expected = OLS([r["y"] for r in records], design[0]).fit().get_prediction(design[1])
    for query, level in ("", 0.95), ("?level=0.5", 0.5):
        answer = site.predict(asked, query).json
        assert (answer["level"], answer["rows_learned"]) == (level, 200)
        np.testing.assert_allclose(answer["prediction"], expected.predicted_mean, rtol=1e-9)
        interval = expected.conf_int(obs=True, alpha=1 - level)
        np.testing.assert_allclose([answer["low"], answer["high"]], interval.T, rtol=1e-9)


def test_one_row_gets_numbers_and_is_read_as_a_record_is(site, records):
    answer = site.predict(b'\xef\xbb\xbf {"b": "2", "a": true, "other": [NaN]}\n').json
    assert answer["prediction"] == pytest.approx(batch_fit(records) @ [1, 1, 2])
    assert answer["low"] < answer["prediction"] < answer["high"]
    assert site.predict(ROW, "?level=none").json.keys() == {"prediction", "rows_learned"}
    assert site.predict([]).json["prediction"] == []


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ({"a": 1}, "missing b"),
        ({"a": 1, "b": None}, "missing b"),
        ({"a": 1, "b": ""}, "missing b"),
        ({"a": 1, "b": float("nan")}, "missing b"),
        ({"a": "one", "b": 1}, "unreadable a"),
        ({"a": [1], "b": 1}, "unreadable a"),
        ({"a": 1e200, "b": 1}, "out of range a"),
    ],
)
def test_a_bad_row_is_named_with_its_field_and_never_read_as_zero(site, row, reason):
    answer = site.predict([ROW, ROW, row, ROW])
    assert answer.status == 422
    assert answer.json["error"].startswith("row 2: ")
    assert [(r["row"], r["reason"]) for r in answer.json["rejected"]] == [(2, reason)]


@pytest.mark.parametrize(
    ("body", "query", "status", "words"),
    [
        (b"", "", 400, "holds no JSON"),
        (b"a=1&b=2", "", 400, "expected a JSON object"),
        (b'{"a": 1, "b": 2}\n{"a": 1, "b": 2}', "", 400, "array of objects"),
        (b'[{"a": 1, "b": 2}, [1, 2]]', "", 400, "$[1]"),
        (b'{"a": "\xff", "b": 2}', "", 422, "row 0"),
        (b'[{"op": "d", "before": {"a": 1, "b": 2}}]', "", 422, "row 0 is a delete"),
        (ROW, "?level=95", 400, "such as 0.95"),
        (ROW, "?level=nan", 400, "such as 0.95"),
        (ROW, "?interval=0.9", 400, "expected level"),
    ],
)
def test_a_wrong_request_is_told_what_was_expected(site, body, query, status, words):
    answer = site.predict(body, query)
    assert answer.status == status
    assert words in answer.json["error"]


@pytest.mark.parametrize(
    ("make", "status", "words"),
    [
        (lambda: b" " * (MAX_BODY_BYTES + 1), 413, "4,194,304 bytes"),
        (lambda: (b" " * 2**20 for _ in range(64)), 413, "4,194,304 bytes"),
        (lambda: b"[" + b"{}," * MAX_ROWS + b"{}]", 413, "at most 50,000"),
        (lambda: b"[" + b"0," * 2_000_000 + b"0]", 400, "$[0]"),
        (lambda: b"[" + b"NaN," * 150_000 + b"0]", 400, "array of objects"),
        (lambda: b'{"a":' * 500_000, 400, "200 deep"),
        (lambda: b'{"a":"' + b"x" * 2**20 + b'"}', 422, "1,048,576"),
    ],
    ids=["declared size", "chunked size", "rows", "items", "NaNs", "nesting", "row size"],
)
def test_input_past_a_limit_is_refused_in_little_memory(site, make, status, words):
    body = make()
    tracemalloc.start()
    try:
        answer = site.predict(body)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert answer.status == status
    assert words in answer.json["error"]
    assert peak < 5 * MAX_BODY_BYTES


def test_a_chunked_body_within_the_limit_is_answered(site):
    assert site.predict(iter([b'{"a": 1,', b'"b": 2}'])).json == site.predict(ROW).json


def test_a_wider_model_takes_fewer_rows(site, monkeypatch):
    monkeypatch.setattr(predict, "MAX_CELLS", 30)
    assert site.predict([ROW] * 10).status == 200
    assert "at most 10 " in site.predict([ROW] * 11).json["error"]


def test_bodies_that_wait_share_a_budget_and_give_it_back(site, monkeypatch):
    monkeypatch.setattr(predict_route, "MAX_WAITING_BYTES", 1000)
    with socket.create_connection(("127.0.0.1", site.port)) as stalled:
        head = b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: 5000\r\n\r\n"
        stalled.sendall(head + b" " * 990)
        wait_until(lambda: site.predict(ROW).status == 503, "the budget to be spent")
    wait_until(lambda: site.predict(ROW).status == 200, "the budget to return")


def test_there_is_no_prediction_before_a_row_and_no_finite_interval_after_one():
    with served() as site:
        assert site.predict(ROW).status == 503
        site.feed([ROW | {"y": 5}])
        answer = site.predict(ROW).json
    assert (answer["prediction"], answer["low"], answer["high"]) == (5, None, None)


def test_lms_predicts_without_intervals():
    with served(rows(2000), model="lms") as site:
        answer, refused = site.predict(ROW).json, site.predict(ROW, "?level=0.9")
    assert answer == {"prediction": pytest.approx(-3, abs=0.5), "rows_learned": 2000}
    assert (refused.status, "no intervals" in refused.json["error"]) == (400, True)


def test_several_targets_text_and_nested_fields_are_predicted_and_nothing_is_learned():
    records = [
        {"at": {"x": x}, "zone": zone, "y": x + 10 * (zone == "north"), "z": -x}
        for x in range(10)
        for zone in ("south", "north")
    ]
    with served(records, target=("y", "z"), features=("at.x", "zone")) as site:
        before = site.engine.trainer.model.feature_names
        asked = [{"at": {"x": 20}, "zone": "north", "y": 0, "z": 0}, {"at.x": 1, "zone": "new"}]
        answer, one = site.predict(asked).json, site.predict(asked[0]).json
        assert site.predict({"at.x": 1}).json["rejected"][0]["reason"] == "missing zone"
        assert (site.engine.trainer.model.feature_names, site.engine.trainer.model.n) == (
            before,
            20,
        )
    assert one["prediction"] == pytest.approx({"y": 30, "z": -20})
    assert answer["prediction"]["z"] == pytest.approx([-20, -1])


def test_a_request_sees_one_whole_state_of_a_model_that_is_learning():
    records = rows(6000)
    body = json.dumps([{"a": 0, "b": 0}, {"a": 1, "b": 0}, {"a": 0, "b": 1}]).encode()
    answers = []
    with served(records[:100]) as site:
        for start in range(100, 6000, 100):
            site.send(records[start : start + 100])
            answers.append(site.predict(body).json)
    assert len({answer["rows_learned"] for answer in answers}) > 5
    for answer in answers:
        intercept, a, b = batch_fit(records[: answer["rows_learned"]])
        np.testing.assert_allclose(answer["prediction"], intercept + np.array([0, a, b]), rtol=1e-9)


@pytest.mark.parametrize("earlier", [0, 5])
def test_a_request_waits_while_the_model_is_being_changed(site, earlier):
    for _ in range(earlier):
        site.predict(ROW)
    with socket.create_connection(("127.0.0.1", site.port), timeout=0.1) as client:
        with site.engine.trainer.lock:
            client.sendall(b'POST /predict HTTP/1.0\r\nContent-Length: 13\r\n\r\n{"a":1,"b":2}')
            with pytest.raises(TimeoutError):
                client.recv(100)
            for path in "/metrics", "/snapshot", "/healthz", "/dashboard.json":
                assert site.get(path).status == 200
        client.settimeout(10)
        assert client.recv(100).startswith(b"HTTP/1.1 200")


def test_the_kafka_key_as_a_feature_is_given_in_the_query():
    records = [row | {"y": row["a"] + 10 * (i % 2)} for i, row in enumerate(rows(40))]
    with served(records, features=("a", "kafka.key")) as site:
        assert site.predict({"a": 2}, "?key=odd").json["prediction"] == pytest.approx(12)
        assert site.predict({"a": 2}, "?key=even").json["prediction"] == pytest.approx(2)
        assert "give it as ?key=" in site.predict({"a": 2}).json["error"]


def test_the_loop_takes_shorter_steps_once_requests_come():
    with served(rows(50)) as site:
        site.predict({"a": 1, "b": 1})
        assert site.engine.requests.expected
        assert sys.getswitchinterval() <= 0.001
    pace = Pace()
    pace.note(20_000, 0.02)
    assert (pace.rows(10), pace.rows(10, brief=True)) == (80_000, 4_000)


def test_a_time_is_read_in_the_format_of_the_run():
    records = [{"a": i % 3, "b": i % 5, "t": 19_700 + i, "y": 10.0 * i} for i in range(60)]
    options = {"own_model": with_age(), "time": "t", "time_format": "days"}
    with served(**options) as site:
        source = site.engine.feed.reader.source
        source._decoder = RecordDecoder(source.fields, FormatOptions(time_format="days"))
        site.feed(records)
        assert site.predict(ROW | {"t": 19_760}).json["prediction"] == pytest.approx(600)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"model": "lms"},
        {"model": "adaptive"},
        {"missing": "impute"},
        {"poly": 2},
        {"lags": 2},
        {"target": ("log(y)",), "features": ("sqrt(a)", "a*b", "lag(b,1)")},
        {"missing_values": ("-1",)},
        {"rename": (("a", "c"),)},
        {"features": ("a", "b", "zone"), "missing": "impute"},
        {"features": ("a*zone", "b"), "model": "adaptive"},
        {"key": "zone"},
        {"key": "kafka.key", "features": ("a", "zone", "lag(y,1)")},
        {"absorb": "zone"},
    ],
)
def test_one_row_is_answered_as_a_list_of_one_is(options):
    records = [{name: abs(value) for name, value in row.items()} for row in rows(80)]
    asked = [ROW, {"b": 3, "a": 7}, *(ROW | {"a": a} for a in (-1, 1e90, 1e200))]
    asked += [ROW | {"zone": zone} for zone in ("n", "new", None)] + [{"a": 1, "zone": "s"}]
    with served(**options) as site:
        site.send([record | {"zone": "nse"[i % 3]} for i, record in enumerate(records)])
        wait_until(
            lambda: site.engine.snapshot.rows == 80 - options.get("lags", 0),
            "the rows to be learned",
        )
        for row in asked:
            for query in "", "?level=none", "?key=odd&level=0.5":
                one, listed = site.predict(row, query), site.predict([row], query)
                expected = listed.json
                for name in expected.keys() & {"prediction", "low", "high"}:
                    expected[name] = pytest.approx(expected[name][0], rel=1e-9)
                assert (one.status, one.json) == (listed.status, expected)


def test_a_row_of_plain_numbers_is_not_made_into_a_block(site, records, monkeypatch):
    monkeypatch.delattr(RecordDecoder, "decode")
    assert site.predict(ROW).json["prediction"] == pytest.approx(batch_fit(records) @ [1, 1, 2])
    failed = site.predict([ROW])
    assert (failed.status, "its log has the cause" in failed.json["error"]) == (500, True)
