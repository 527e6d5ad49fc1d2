import re
import time
from pathlib import Path

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

import streamreg
from streamreg.engine.checkpoint.folder import StateFolder
from streamreg.engine.checkpoint.protocol import StoreFailure
from streamreg.sources import reasons
from streamreg.web import monitor, prometheus
from tests.engine.running import (
    assert_fits,
    batch_fit,
    engine_by_steps,
    rows,
    run,
    settings_for,
    write_jsonl,
)
from tests.kafka_cluster import wait_until
from tests.web.serving import served, wide_rows

COUNTERS = ("rows_total", "unlabelled_total", "rejected_total", "ignored_total")


def scrape(site):
    """Each sample's value, by its short name and its labels' values in the labels' order."""
    families = text_string_to_metric_families(site.get("/metrics").text)
    samples = [sample for family in families for sample in family.samples]
    found = {(s.name.removeprefix("streamreg_"), *s.labels.values()): s.value for s in samples}
    assert len(found) == len(samples)
    return found


def test_the_snapshot_and_the_metrics_give_the_batch_fit_and_its_scores(site, records):
    assert_fits(site.get("/snapshot").json, records)
    found = scrape(site)
    fit = [found["intercept", "y"], found["weight", "a", "y"], found["weight", "b", "y"]]
    np.testing.assert_allclose(fit, batch_fit(records), rtol=1e-9)
    scored = list(enumerate(records))[20:]
    errors = [r["y"] - batch_fit(records[:i]) @ [1, r["a"], r["b"]] for i, r in scored]
    steps = [r["y"] - records[i - 1]["y"] for i, r in scored]
    assert found["rmse", "total", "y"] == pytest.approx(np.sqrt(np.mean(np.square(errors))))
    last = found["baseline_rmse", "last", "rolling", "y"]
    assert last == pytest.approx(np.sqrt(np.mean(np.square(steps))))
    counts = [found[name,] for name in ("rows_total", "lag_records", "healthy")]
    assert (counts, found["position", "t/0"]) == ([200, 7, 1], 200)
    assert found["partition_lag_records", "t/0"] == 7


def test_a_run_with_no_rows_shows_counts_and_no_scores():
    with served(target=("y", "z")) as site:
        found = scrape(site)
    assert found["rows_total",] == found["rejected_total", "<other>"] == 0
    assert not {key[0] for key in found} & {"rmse", "r2", "intercept", "weight"}


def test_counters_start_from_0_after_a_restart_and_exist_before_their_first_event(tmp_path):
    records = [*rows(50), {"a": None, "b": 1, "y": 1}]
    run(write_jsonl(tmp_path / "in.jsonl", records), "--state", tmp_path / "state")
    with served(state=tmp_path / "state") as site:
        site.sent = len(records)
        before = scrape(site)
        site.feed([*rows(7), {"a": "word", "b": 1, "y": 1}, {"a": None, "b": 1, "y": 1}])
        after = scrape(site)
    assert {value for key, value in before.items() if key[0] in COUNTERS} == {0}
    assert (before["lifetime_rows",], after["lifetime_rows",], after["rows_total",]) == (50, 57, 7)
    for reason in "missing a", "unreadable a":
        assert (before["rejected_total", reason], after["rejected_total", reason]) == (0, 1)


def test_every_reason_in_the_source_has_a_counter():
    text = "".join(path.read_text() for path in Path(streamreg.__file__).parent.rglob("*.py"))
    found = re.findall(
        r'\b(?:RejectedRecord|Ignored|RejectReason|RejectedCell)\(\s*f?"([a-z ]+?)(?:"| \{name)',
        text,
    )
    assert len(set(found)) > 10
    assert set(found) <= {*reasons.OF_RECORDS, *reasons.OF_COLUMNS, *reasons.IGNORED}


def test_categories_stay_text_in_labels():
    zone = 'a"} 1\nstreamreg_fake 1\n\\ é'
    with served([r | {"b": zone} for r in rows(30)], categorical=("b",)) as site:
        found = scrape(site)
    assert ("weight", f"b={zone}", "y") in found
    assert ("fake",) not in found


def test_the_series_are_bounded_and_the_counts_still_add_up():
    records, names = wide_rows(150, 150)
    bad = [record | {name: None} for record, name in zip(records, names, strict=True)]
    with served(records, features=names, model="lms") as site:
        site.feed(bad)
        found = scrape(site)
    rejected = [value for key, value in found.items() if key[0] == "rejected_total"]
    assert sum(rejected) == 150
    assert len(rejected) < 6 * prometheus.MAX_COLUMNS
    assert sum(key[0] == "weight" for key in found) == prometheus.MAX_COEFFICIENTS


def test_health_fails_while_the_source_is_lost(site, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(site.engine.feed.reader.source, "healthy", False)
        answer = site.get("/healthz")
        assert (answer.status, scrape(site)["healthy",]) == (503, 0)
        assert "source is lost" in answer.json["problem"]
    assert site.get("/healthz").status == 200


def test_health_fails_while_the_loop_stands_still(site, monkeypatch):
    monkeypatch.setattr(monitor, "STALL_SECONDS", 0.1)
    with site.engine.trainer.lock:
        wait_until(lambda: "stood still" in site.get("/healthz").text, "the stall to show")
    wait_until(lambda: site.get("/healthz").status == 200, "the loop to go on")


def test_the_checkpoints_age_grows_only_while_it_is_out_of_date(tmp_path, monkeypatch):
    def refuse(*_):
        raise StoreFailure("the disk is full.")

    def age():
        return scrape(site)["checkpoint_age_seconds",]

    with served(rows(30), state=tmp_path / "state", name="fares") as site:
        assert scrape(site)["info", "fares", "leader"] == 1
        with monkeypatch.context() as patch:
            patch.setattr(StateFolder, "write", refuse)
            site.feed(rows(5))
            wait_until(lambda: age() > 0.3, "the age to grow", seconds=10)
        wait_until(lambda: age() < 0.1, "a checkpoint", seconds=10)
        time.sleep(0.2)
        wait_until(lambda: age() < 0.1, "a quiet turn", seconds=10)
    with served() as site:
        assert ("checkpoint_age_seconds",) not in scrape(site)


@pytest.mark.parametrize("order", [{}, {"time": "kafka.timestamp"}], ids=["as fetched", "by time"])
def test_each_partitions_lag_is_what_has_not_been_learned(cluster, client, order):
    topic, sent = cluster.topic(2), [3000, 500]
    for partition, count in enumerate(sent):
        cluster.produce(topic, rows(count), partition=partition)
    with engine_by_steps(settings_for(cluster.url(topic), client=client, **order)) as engine:
        seen = [engine.describe()]
        while seen[-1].rows < sum(sent):
            engine.step()
            seen.append(engine.describe())
    assert [seen[0].lags[f"{topic}/{partition}"] for partition in (0, 1)] == sent
    assert {now.rows + sum(now.lags.values()) for now in seen} == {sum(sent)}
