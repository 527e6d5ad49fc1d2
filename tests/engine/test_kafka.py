"""The engine on a topic, with both clients."""

import base64
import json
import random
import signal
import time
from contextlib import ExitStack, closing

import pytest
from confluent_kafka import Producer
from msgspec import to_builtins

from streamreg.engine.checkpoint.folder import StateFolder, read_checkpoint
from tests.engine.running import (
    NEVER,
    assert_fits,
    cli,
    daemon,
    engine_in_thread,
    rows,
    run,
    settings_for,
    snapshot_with,
    wait_for,
)
from tests.kafka_cluster import wait_until

RECORDS = rows(60)


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


@pytest.fixture
def to_end(cluster, client, state):
    def finish(topic, *options):
        return run(
            cluster.url(topic), "--until-end", "--client", client, "--state", state, *options
        )

    return finish


@pytest.fixture
def running(cluster, client, state):
    def start(topic, **more):
        settings = settings_for(cluster.url(topic), client=client, state=state, **more)
        return engine_in_thread(settings)

    return start


def filled(cluster, records, partitions=1, **options):
    topic = cluster.topic(partitions)
    cluster.produce(topic, records, partition=None if partitions > 1 else 0, **options)
    return topic


def test_five_records_and_three_restarts_make_five_rows(cluster, to_end, state):
    topic = filled(cluster, RECORDS[:5])
    for _ in range(4):
        final = to_end(topic).final
        assert_fits(final, RECORDS[:5])
    assert (final["lag"], final["position"][f"{topic}/0"]) == (0, 5)
    assert cluster.committed(read_checkpoint(state)[1]["run"]["group"], topic) == 5


def test_bad_records_are_counted_once_and_later_ones_learned_across_a_restart(cluster, to_end):
    values = [*RECORDS[:20], b"\xff{oops", b"", None, *RECORDS[20:40], b"oops"]
    topic = filled(cluster, values, keys=[b"\xfe\x00"] * len(values))
    first = to_end(topic).final
    cluster.produce(topic, RECORDS[40:])
    final = to_end(topic).final
    assert_fits(final, RECORDS)
    for snapshot in first, final:
        assert snapshot["rejected"] + sum(snapshot["ignored"].values()) == 4


def test_every_codec_and_connects_decimals_are_learned(cluster, to_end):
    topic = cluster.topic()
    for i, codec in enumerate(["gzip", "snappy", "lz4", "zstd"]):
        cluster.produce(topic, RECORDS[15 * i : 15 * i + 15], compression_type=codec)
    decimal = {"name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "4"}}
    fields = [{"field": "a", "type": "bytes", **decimal}]
    fields += [{"field": name, "type": "double"} for name in "by"]
    schema = {"type": "struct", "fields": fields}
    cluster.produce(topic, [{"schema": schema, "payload": {"a": "D3J5", "b": 1.0, "y": 2.0}}])
    assert_fits(to_end(topic).final, [*RECORDS, {"a": 101.2345, "b": 1.0, "y": 2.0}])


def test_a_renamed_field_stops_the_run_and_no_record_is_skipped(cluster, to_end):
    # Partition 1 never changes, so its rows come between the other's unreadable records.
    records = rows(2600)
    renamed = [{"a": r["a"], "beta": r["b"], "y": r["y"]} for r in records[100:1300]]
    topic = cluster.topic(2)
    cluster.produce(topic, [*records[:100], *renamed[:600]])
    assert to_end(topic).final["rejected"] == 600
    cluster.produce(topic, records[1300:], partition=1)
    assert to_end(topic).final["rejected"] == 600
    cluster.produce(topic, renamed[600:])
    assert to_end(topic).fails(1, f"{topic}/0 offset 100", "--rename")
    final = to_end(topic, "--rename", "b=beta").final
    assert_fits(final, records)
    assert final["rejected"] == 0


def test_a_long_unreadable_run_that_is_kept_only_makes_the_daemon_unhealthy(cluster, running):
    topic, dead = filled(cluster, [*RECORDS[:30], *[b"\xffoops"] * 1000]), cluster.topic()
    with running(topic, dead_letters=(cluster.url(dead),)) as engine:
        wait_for(engine, rejected=1000)
        assert "1,000 records in a row" in engine.problem()
        cluster.produce(topic, RECORDS[30:])
        wait_for(engine, rows=60)
        assert engine.problem() is None
    letters = sorted((json.loads(m.value()) for m in cluster.consume(dead)), key=by_offset)
    assert [letter["offset"] for letter in letters] == list(range(30, 1030))
    assert base64.b64decode(letters[0]["raw_base64"]) == b"\xffoops"
    assert letters[0]["reason"] == "undecodable"


def by_offset(line):
    return line["offset"]


def test_predictions_and_snapshots_reach_their_topics_before_any_checkpoint(cluster, running):
    topic, out, snapshots = cluster.topic(2), cluster.topic(), cluster.topic()
    sinks = {"predictions": (cluster.url(out),), "snapshots": (cluster.url(snapshots),)}
    with running(topic, checkpoint_every=NEVER, **sinks):
        cluster.produce(topic, [*RECORDS, {"a": 0, "b": 0}], partition=1)
        wait_until(lambda: len(cluster.consume(out)) == 61, "the predictions")
    last = max((json.loads(m.value()) for m in cluster.consume(out)), key=by_offset)
    assert last == {
        **{"topic": topic, "partition": 1, "offset": 60},
        **{"prediction": pytest.approx(1, abs=0.5), "actual": None},
        **{"model": "y", "rows": 60, "record_key": None},
    }
    published = [json.loads(message.value()) for message in cluster.consume(snapshots)]
    assert_fits(max(published, key=lambda snapshot: snapshot["seq"]), RECORDS)


def test_latest_is_saved_before_any_record_comes(cluster, running, to_end, state):
    topic = filled(cluster, RECORDS[:20])
    with running(topic, start="latest", checkpoint_every=NEVER):
        wait_until(lambda: read_checkpoint(state), "the first checkpoint")
    cluster.produce(topic, RECORDS[20:])
    assert_fits(to_end(topic, "--start", "latest").final, RECORDS[20:])


def test_wrong_columns_are_named_and_cost_no_record(cluster, to_end, state):
    topic = filled(cluster, rows(1200))
    command = ("run", cluster.url(topic), "--state", state)
    assert cli(*command, "--target", "y").fails(2, "--features", "a, b")
    assert cli(*command, "--target", "yy", "--features", "a").fails(2, "Did you mean 'y'?")
    assert cli(*command, "--target", "y", "--features", "aa").fails(2, "Did you mean 'a'?")
    assert_fits(to_end(topic).final, rows(1200))


def test_a_run_without_state_says_that_nothing_is_kept(cluster):
    result = run(cluster.url(filled(cluster, RECORDS)), "--until-end")
    assert_fits(result.final, RECORDS)
    assert "nothing will be kept" in result.err.splitlines()[0]


def test_a_sink_may_not_feed_the_source(cluster):
    url = cluster.url("loop")
    assert run(url, "--predictions", url).fails(2, "also a source")


def test_no_secret_reaches_a_log_checkpoint_or_snapshot(cluster, to_end, tmp_path, state):
    config = tmp_path / "client.properties"
    config.write_text("security.protocol=PLAINTEXT\nssl.key.password=hunter2\nunknown=hunter2\n")
    secrets = (
        "--registry",
        f"http://me:hunter2@{cluster.address}",
        "--registry-auth",
        "me:hunter2",
    )
    topic, saved = filled(cluster, RECORDS), tmp_path / "model"
    good = to_end(topic, "--kafka-config", config, "--save", saved, *secrets)
    assert_fits(good.final, RECORDS)
    bad = run(f"kafka://me:hunter2@{cluster.address}/{topic}")
    assert bad.code == 2
    written = [path.read_bytes().decode("latin-1") for path in (*state.iterdir(), saved)]
    assert not any("hunter2" in text for text in (good.out, good.err, bad.err, *written))


def test_kill_9_at_random_moments_counts_each_record_once(broker, client, to_end, state):
    records, chance, topic = rows(24_000), random.Random(0), broker.topic(3)
    command = ("run", broker.url(topic), "--target", "y", "--features", "a,b", "--json")
    often = ("--client", client, "--state", state, "--every", "2ms", "--checkpoint-every", "2ms")
    for sent in range(0, len(records), 6000):
        with daemon(*command, *often) as process:
            broker.produce(topic, records[sent : sent + 6000], partition=None)
            snapshot_with(process, rows=sent + 1)
            time.sleep(chance.uniform(0, 0.01))
    assert_fits(to_end(topic).final, records)


def test_aborted_records_are_not_learned_and_the_lag_reaches_0(broker, to_end):
    topic = broker.topic()
    producer = Producer(broker.config(transactional_id=topic))
    producer.init_transactions()
    for records, end in (RECORDS, "commit"), (rows(9, seed=1), "abort"):
        producer.begin_transaction()
        for record in records:
            producer.produce(topic, json.dumps(record))
        producer.flush()
        producer.commit_transaction() if end == "commit" else producer.abort_transaction()
    final = to_end(topic).final
    assert_fits(final, RECORDS)
    assert final["lag"] == 0


def test_a_compacted_topic_is_read_to_its_end(broker, to_end):
    compact = {"cleanup.policy": "compact", "segment.ms": "1", "min.cleanable.dirty.ratio": "0"}
    topic = broker.topic(config=compact)
    keys = [str(i % 30) for i in range(60)]
    broker.produce(topic, RECORDS, keys=keys)
    time.sleep(0.05)
    broker.produce(topic, [None], keys=["none"])
    wait_until(lambda: len(broker.consume(topic)) == 31, "compaction")
    final = to_end(topic).final
    assert_fits(final, RECORDS[30:])
    assert final["lag"] == 0


def test_retention_past_the_checkpoint_stops_the_run_until_the_gap_is_accepted(
    broker, to_end, state
):
    topic = filled(broker, RECORDS[:20])
    to_end(topic)
    broker.produce(topic, RECORDS[20:])
    broker.delete_records(topic, before=30)
    assert to_end(topic).fails(1, "retention", "--accept-gap")
    assert_fits(to_end(topic, "--accept-gap").final, RECORDS[:20] + RECORDS[30:])
    (gap,) = read_checkpoint(state)[1]["position"]["identity"]["gaps"]
    assert (gap["from"], gap["to"]) == (20, 30)


def test_a_topic_created_again_stops_the_run_whether_shorter_or_longer(broker, to_end):
    topic = filled(broker, RECORDS[:20])
    to_end(topic)
    broker.delete_topic(topic)
    broker.topic(name=topic)
    for records in RECORDS[:5], RECORDS:
        broker.produce(topic, records)
        assert to_end(topic).fails(1, topic, "--accept-gap")


def test_an_added_partition_is_read_from_its_start(broker, running):
    topic = broker.topic()
    with running(topic, start="latest") as engine:
        broker.add_partitions(topic, 2)
        broker.produce(topic, RECORDS, partition=1)
        wait_for(engine, rows=60)


def test_a_run_waits_out_a_minutes_outage_and_a_signal_still_ends_one(broker, tmp_path, caplog):
    """One outage serves both clients, because a restart is slow."""
    topic, out = filled(broker, RECORDS[:30]), broker.topic()
    with ExitStack() as stack:
        engines, daemons = [], []
        for client in "kafka-python", "confluent":
            more = {"client": client, "state": tmp_path / client, "snapshots": (broker.url(out),)}
            settings = settings_for(broker.url(topic), **more)
            engines.append(stack.enter_context(engine_in_thread(settings)))
            command = ("run", broker.url(topic), "--target", "y", "--features", "a,b", "--json")
            options = ("--client", client, "--state", tmp_path / f"{client}-2", "--every", "200ms")
            options += ("--snapshots", broker.url(out))
            daemons.append(stack.enter_context(daemon(*command, *options)))
        for engine, process in zip(engines, daemons, strict=True):
            wait_for(engine, rows=30)
            snapshot_with(process, rows=30)
        with broker.down():
            back_at = time.monotonic() + 60
            wait_until(lambda: all(engine.problem() for engine in engines), "bad health")
            for process in daemons:
                process.send_signal(signal.SIGTERM)
                assert process.wait(5) == 0
            time.sleep(max(0, back_at - time.monotonic()))
            assert all(engine.problem() and not engine.snapshot.final for engine in engines)
        broker.produce(topic, RECORDS[30:])
        for engine in engines:
            wait_for(engine, rows=60)
            wait_until(lambda engine=engine: not engine.problem(), "good health")
            assert_fits(to_builtins(engine.snapshot), RECORDS)
    assert caplog.text.count("still waiting after") >= 2


def test_a_log_that_was_too_short_is_refused_after_it_has_grown_too(cluster, to_end, state):
    """The checkpoint has no epochs, so only a note of the first refusal can tell."""
    topic = cluster.topic()
    cluster.produce(topic, RECORDS[:20])
    assert to_end(topic).final["rows"] == 20
    document = read_checkpoint(state)[1]
    document["position"]["offsets"][f"{topic}/0"] = 30
    document["position"]["identity"].pop("epochs", None)
    with closing(StateFolder(state)) as store:
        assert store.take_lease()
        store.write(document)
    assert to_end(topic).fails(1, "truncated", "--accept-gap")
    cluster.produce(topic, RECORDS[20:])
    assert to_end(topic).fails(1, "truncated", "--accept-gap")
    assert_fits(to_end(topic, "--accept-gap").final, RECORDS)
    assert_fits(to_end(topic).final, RECORDS)
