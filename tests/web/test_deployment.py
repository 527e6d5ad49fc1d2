"""The Kubernetes manifest and the alert rules against the program. Their tools check the rest."""

import re
from pathlib import Path

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from streamreg.cli import run as run_command
from streamreg.runner import prepared
from tests.engine.running import cli, rows
from tests.web.serving import TOKEN, served

DOCKER = Path(__file__).parents[2] / "docker"
# Prometheus adds these itself.
OF_TARGETS = {"job", "instance"}


@pytest.fixture(scope="module")
def container():
    deployment, *_ = yaml.safe_load_all((DOCKER / "kubernetes.yaml").read_text())
    return deployment["spec"]["template"]["spec"]["containers"][0]


def test_the_manifests_command_is_a_standby_that_listens_on_the_pods_port(container, monkeypatch):
    parsed = []
    monkeypatch.setattr(run_command, "run_sources", parsed.append)
    assert cli(*container["args"]).code == 0
    settings = prepared(*parsed)
    assert (settings.standby, str(settings.state)) == (True, "s3://models/fares")
    assert settings.http == ("0.0.0.0", container["ports"][0]["containerPort"])


def test_the_manifests_probes_pass_without_the_token_while_the_source_is_lost(container):
    paths = [probe["httpGet"]["path"] for name, probe in container.items() if "Probe" in name]
    with served(rows(5), http_token=TOKEN) as site:
        site.engine.feed.reader.source.healthy = False
        assert [site.get(path).status for path in paths] == [200] * 3


def test_each_alert_names_only_metrics_and_labels_that_are_exported(tmp_path):
    with served(rows(30), state=tmp_path / "state") as site:
        families = text_string_to_metric_families(site.get("/metrics").text)
        samples = [sample for family in families for sample in family.samples]
    (group,) = yaml.safe_load((DOCKER / "alerts.yaml").read_text())["groups"]
    tested = (DOCKER / "alerts.test.yaml").read_text()
    for rule in group["rules"]:
        labels = set(OF_TARGETS)
        for name, selector in re.findall(r"(streamreg_\w+)(\{.*?\})?", rule["expr"]):
            wanted = set(re.findall(r'(\w+)="(.*?)"', selector))
            found = [s.labels for s in samples if s.name == name and wanted <= s.labels.items()]
            assert found, (rule["alert"], name, selector)
            labels.update(*found)
        used = re.findall(r"(?:by|on|without|ignoring) \((.*?)\)|labels\.(\w+)", str(rule))
        assert set(re.findall(r"\w+", str(used))) <= labels, rule["alert"]
        assert f'alertname="{rule["alert"]}"' in tested
