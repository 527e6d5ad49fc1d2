import shutil

import pytest

from tests.engine.running import assert_fits, rows, run

RECORDS = rows(30)


@pytest.fixture
def named(cluster, client, tmp_path):
    """Runs under one name on a topic that has records in two partitions."""
    topic = cluster.topic(2)
    cluster.produce(topic, RECORDS[:20], partition=0)
    cluster.produce(topic, RECORDS[20:], partition=1)
    usual = cluster.url(topic), "--until-end", "--client", client, "--name", topic
    return lambda *more: run(*usual, "--state", tmp_path / "state", *more)


def test_a_run_whose_state_is_gone_stops_until_it_is_told_to_start_over(named, tmp_path):
    assert_fits(named().final, RECORDS)
    shutil.rmtree(tmp_path / "state")
    for _ in range(2):
        assert named().fails(1, "holds no checkpoint", "group streamreg-topic", "--start-over")
    assert_fits(named("--start-over").final, RECORDS)
    assert "Resuming" in named("--start-over").err


def test_shares_may_have_one_name(named, tmp_path):
    assert_fits(named("--partitions", 0).final, RECORDS[:20])
    assert_fits(named("--partitions", 1, "--state", tmp_path / "other").final, RECORDS[20:])
