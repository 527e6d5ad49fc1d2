"""A backlog comes in the order of its time column, whatever the records' own timestamps say."""

import json
from itertools import islice

import numpy as np
import pytest

import streamreg as sr
from streamreg.sources.kafka import in_order

START = 1_700_000_000


def backlog(count):
    """A row a minute, each with its number and one of four lanes, of which the first is busy."""
    lanes = np.random.default_rng(0).choice(4, count, p=[0.7, 0.1, 0.1, 0.1]).tolist()
    return [{"x": i, "y": 2 * i, "t": START + 60 * i, "lane": lanes[i]} for i in range(count)]


def send(cluster, records, topic=None):
    """One partition after another, so that the timestamps follow the partitions."""
    topic = topic or cluster.topic(4)
    for lane in range(4):
        cluster.produce(topic, [r for r in records if r["lane"] == lane], partition=lane)
    return cluster.url(topic)


def stream_of(url, client, **options):
    options = {"features": "x", "time": "t", "until_end": True} | options
    return sr.iter_kafka(url, target="y", client=client, **options)


def numbers(rows):
    return [int(x["x"]) for x, _, _ in rows]


@pytest.fixture(autouse=True)
def little_room(monkeypatch):
    monkeypatch.setattr(in_order, "HELD_RECORDS", 1)
    monkeypatch.setattr(in_order, "HELD_BY_ONE", 1000)


def test_a_backlog_comes_in_time_order_and_once_across_resumes(cluster, client):
    records = backlog(12_000)
    for record in records:
        record["t"] -= record["t"] % 600
    url, seen, position = send(cluster, records), [], None
    for count in (1, 5000, None):
        with stream_of(url, client, start=position) as stream:
            seen += numbers(islice(stream, count))
            position = json.loads(json.dumps(stream.position))
    assert seen == [r["x"] for r in sorted(records, key=lambda r: (r["t"], r["lane"]))]


def test_stray_times_and_bad_records_put_no_other_row_out_of_order(cluster, client):
    records = backlog(12_000)
    quiet = [record for record in records if record["lane"] == 1]
    leaps = {0: 1e7, 100: 3600, 200: -1e7, 300: 1e7, 301: 1e7, len(quiet) - 1: 1e7}
    leaps |= dict.fromkeys(range(500, 550), 1e7)
    for at, leap in leaps.items():
        quiet[at]["t"] += leap
    for record in records[5000:5400:3]:
        record["t"] = "soon"
    strays = {quiet[at]["x"] for at in leaps}
    with stream_of(send(cluster, records), client, on_bad="skip") as stream:
        seen = numbers(stream)
    sound = [record["x"] for record in records if record["t"] != "soon"]
    assert (sorted(seen), stream.skipped) == (sound, len(records) - len(sound))
    assert [i for i in seen if i not in strays] == [i for i in sound if i not in strays]


def test_a_backlog_that_builds_up_behind_a_waiting_loop_is_in_order_too(cluster, client):
    records, topic = backlog(12_000), cluster.topic(4)
    with stream_of(send(cluster, records[:1], topic), client, until_end=False) as stream:
        seen = numbers(islice(stream, 1))
        send(cluster, records[1:], topic)
        seen += numbers(islice(stream, len(records) - 1))
    assert seen == list(range(len(records)))
