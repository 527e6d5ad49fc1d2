import base64

import pytest

from streamreg.web.access import is_loopback
from tests.web.serving import TOKEN, served

PATHS = ["/", "/dashboard.js", "/dashboard.json", "/metrics", "/snapshot", "/predict", "/nothing"]


@pytest.fixture(scope="module")
def guarded(records):
    with served(records, http_token=TOKEN) as site:
        yield site


def basic(login):
    return "Basic " + base64.b64encode(login.encode()).decode()


@pytest.mark.parametrize(
    "authorization",
    ["", TOKEN, "Bearer", f"Bearer {TOKEN[:-1]}", f"Bearer {TOKEN}x", "Bearer é", "Basic é",
     "Basic a", basic(TOKEN), basic(f"{TOKEN}:")],
)  # fmt: skip
def test_without_the_token_only_the_health_check_answers(guarded, authorization):
    headers = {"Authorization": authorization} if authorization else {}
    for path in PATHS:
        answer = guarded.get(path, headers)
        assert (answer.status, answer.headers["www-authenticate"][:5]) == (401, "Basic")
        assert TOKEN[:-1] not in answer.text
    assert guarded.predict({"a": 1, "b": 2}, headers=headers).status == 401
    assert guarded.get("/healthz", headers).json == {"healthy": True}


@pytest.mark.parametrize(
    "authorization", [f"Bearer {TOKEN}", f"bearer {TOKEN}", basic(f"x:{TOKEN}")]
)
def test_the_token_opens_everything_under_any_name(guarded, authorization):
    headers = {"Authorization": authorization, "Host": "streamreg.example"}
    for path in PATHS[:5]:
        answer = guarded.get(path, headers)
        assert (answer.status, TOKEN in answer.text) == (200, False)
    assert guarded.predict({"a": 1, "b": 2}, headers=headers).status == 200


def test_only_the_token_learns_why_a_run_is_unhealthy(guarded, monkeypatch):
    monkeypatch.setattr(guarded.engine.feed.reader.source, "healthy", False)
    answer = guarded.get("/healthz")
    assert (answer.status, answer.json) == (503, {"healthy": False})
    assert "lost" in guarded.get("/healthz", {"Authorization": f"Bearer {TOKEN}"}).json["problem"]


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example:8000"},
        {"Host": "localhost.example"},
        {"Host": "127.0.0.1.example"},
        {"Host": "[::1"},
        {"Origin": "https://page.example"},
        {"Origin": "null"},
    ],
)
def test_a_foreign_page_cannot_use_a_loopback_server(site, headers):
    assert {site.get(path, headers).status for path in [*PATHS, "/healthz"]} == {403}


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:1", "127.0.0.1:9000", "[::1]:9000"])
def test_loopback_may_be_named_in_any_way_and_through_a_tunnel(site, host):
    assert site.get("/snapshot", {"Host": host, "Origin": f"http://{host}"}).status == 200


def test_only_loopback_addresses_count_as_loopback():
    assert not any(map(is_loopback, ["0.0.0.0", "::", "", "0", "192.0.2.1", "db.example"]))
