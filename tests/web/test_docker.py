"""The image's health check, run as the image runs it."""

import runpy
from pathlib import Path

import pytest

from tests.web.serving import TOKEN, served

SCRIPT = Path(__file__).parents[2] / "docker" / "healthcheck.py"


def check():
    with pytest.raises(SystemExit) as exit:
        runpy.run_path(str(SCRIPT))
    return exit.value.code


@pytest.mark.parametrize(("host", "token"), [("", None), ("0.0.0.0:", TOKEN)])
def test_the_health_check_follows_the_run(host, token, monkeypatch, capsys):
    with served(http_token=token) as site:
        monkeypatch.setenv("STREAMREG_HTTP", f"{host}{site.port}")
        monkeypatch.setenv("STREAMREG_HTTP_TOKEN", token or "")
        assert check() == 0
        site.engine.feed.reader.source.healthy = False
        assert check() == 1
        assert "source is lost" in capsys.readouterr().out
