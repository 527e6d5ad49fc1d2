"""A run with a time column reads a backlog as it would have read it live."""

import numpy as np
import pytest

from tests.engine.running import run

START = 1_700_000_000


def test_keys_that_are_never_idle_do_not_expire_in_a_backlog(cluster, client, tmp_path):
    """60 keys on 6 partitions each have a row every 5 minutes, for 25 hours."""
    topics, values = [cluster.topic(3), cluster.topic(3)], np.random.default_rng(0).normal
    records = [
        {"t": START + 5 * i, "site": f"s{i % 60}", "a": a, "b": b, "y": 2 * a - b + noise}
        for i, (a, b, noise) in enumerate(values(size=(18_000, 3)).tolist())
    ]
    job = "--time", "t", "--key", "site", "--key-expiry", "1h", "--window", "2h", "--until-end"
    for half in records[:9000], records[9000:]:
        for lane in range(6):
            cluster.produce(topics[lane // 3], half[lane::6], partition=lane % 3)
        final = run(cluster.url(*topics), *job, "--client", client, "--state", tmp_path).final
        assert (final["keys"]["count"], final["keys"]["expired"]) == (60, 0)
    assert final["rows"] == len(records)
    window = [r for r in records if r["t"] > records[-1]["t"] - 7200]
    design = np.array([[1, r["a"], r["b"]] for r in window])
    expected = np.linalg.lstsq(design, np.array([r["y"] for r in window]))[0]
    assert [final["intercept"], *final["weights"].values()] == pytest.approx(expected)
