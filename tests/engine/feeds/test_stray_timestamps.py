"""A record whose Kafka timestamp is far ahead does not time out the rows that wait for labels."""

from datetime import timedelta

import pytest
from msgspec.structs import asdict

from tests.engine.feeds.test_late_labels import features, hours_ago, labels
from tests.engine.running import assert_fits, engine_in_thread, rows, settings_for, wait_for
from tests.kafka_cluster import wait_until


@pytest.mark.parametrize("more_rows", [0, 10])
def test_a_stray_that_ends_a_fetch_costs_no_other_row(cluster, more_rows):
    records = [record | {"id": i} for i, record in enumerate(rows(41 + more_rows))]
    x, y, then = cluster.topic(1), cluster.topic(1), hours_ago(48)
    timeout = timedelta(hours=1)
    settings = settings_for(
        cluster.url(x), labels=(cluster.url(y),), id="id", label_timeout=timeout
    )

    def send(topic, part, timestamp):
        cluster.produce(topic, part, timestamps=[timestamp] * len(part))

    send(x, features(records[:40]), then)
    send(x, features(records[40:41]), hours_ago(0))
    with engine_in_thread(settings) as engine:
        wait_until(
            lambda: engine.snapshot.labels.pending + engine.snapshot.labels.expired == 41, "rows"
        )
        send(x, features(records[41:]), then + 1000)
        send(y, labels(records), then + 2000)
        wait_for(engine, rows=len(records))
    assert_fits(asdict(engine.snapshot), records)
