"""What happens beside a library that is too old, or that has changed its private parts."""

import re
import subprocess
import sys
import tomllib
from pathlib import Path

import confluent_kafka
import pytest

from streamreg.errors import UsageError
from streamreg.sources.kafka import KafkaSource
from streamreg.sources.kafka.clients.choice import OLDEST_CONFLUENT
from tests.sources.kafka.reading import FIELDS, read_to_end, rows

PROJECT = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())["project"]


def test_every_dependency_has_a_lower_bound():
    extras = PROJECT["optional-dependencies"]
    needs = [need for group in (PROJECT["dependencies"], *extras.values()) for need in group]
    assert [need for need in needs if not re.search(r">=\d", need)] == []
    assert extras["fast"] == ["confluent-kafka>={}.{}".format(*OLDEST_CONFLUENT)]


def test_an_old_confluent_kafka_is_passed_over_or_refused(cluster, monkeypatch):
    topic = cluster.topic()
    cluster.produce(topic, rows(0, 3))
    monkeypatch.setattr(confluent_kafka, "__version__", "2.9.0")
    source = KafkaSource(cluster.url(topic), FIELDS, until_end=True)
    assert (source.client, read_to_end(source)) == ("kafka-python", [0, 1, 2])
    source.close()
    with pytest.raises(UsageError, match=r"2\.9\.0 is older than .* pip install --upgrade"):
        KafkaSource(cluster.url(topic), FIELDS, client="confluent")


@pytest.mark.parametrize(
    ("module", "hook"),
    [
        ("river.base", "Estimator._supervised"),
        ("uvicorn.protocols.http.httptools_impl", "HttpToolsProtocol.on_response_complete"),
    ],
)
def test_a_missing_hook_stops_a_run_at_its_start(module, hook):
    script = (
        f"import sys, {module} as module; del module.{hook}; from streamreg.cli import main; "
        "sys.exit(main(['demo', '--rows', '10', '--http', '0', '--json']))"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (1, "")
    assert f"lacks {hook.partition('.')[2]}" in result.stderr
