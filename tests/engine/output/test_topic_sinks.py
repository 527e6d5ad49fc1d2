"""Output to topics that are compacted, or that take only small records."""

import base64
import json

import numpy as np
import pytest

from streamreg.engine.output.truncation import truncated
from tests.engine.running import cli, rows, run, write_csv, write_jsonl

LIMIT = 64 << 10
STRICT = {"cleanup.policy": "compact", "max.message.bytes": str(LIMIT)}


def records_in(cluster, topic):
    return [(m.key().decode(), json.loads(m.value())) for m in cluster.consume(topic)]


def test_every_sink_and_replay_can_write_to_a_small_compacted_topic(broker, client, tmp_path):
    source, predictions, dead, snapshots = (broker.topic(config=STRICT) for _ in range(4))
    records, garbage = rows(5000), bytes(range(256)) * 240
    path = write_csv(tmp_path / "in.csv", records)
    assert cli("replay", path, broker.url(source), "--client", client).code == 0
    assert len({key for key, _ in records_in(broker, source)}) == 5000
    broker.produce(source, [garbage, b"short", records[0]], keys=[b"a", b"b", b"c"])

    sinks = "--predictions", broker.url(predictions), "--dead-letters", broker.url(dead)
    sinks += "--snapshots", broker.url(snapshots), "--state", tmp_path / "state"
    for _ in range(2):
        final = run(broker.url(source), "--until-end", "--client", client, *sinks).final
    assert (final["rows"], final["rejected"]) == (5001, 2)
    own = [record.key() for record in broker.consume(source)]
    assert [record.key() for record in broker.consume(predictions)] == [*own[:5000], b"c"]
    keys = [json.loads(key) for key, _ in records_in(broker, dead)]
    assert keys == [{"topic": source, "partition": 0, "offset": at} for at in (5000, 5001)]
    (_, long), (_, short) = records_in(broker, dead)
    kept = base64.b64decode(long["raw_base64"])
    assert (long["truncated"], "truncated" in short) == (True, False)
    assert len(kept) > 45_000
    assert garbage.startswith(kept)
    published = records_in(broker, snapshots)
    assert len({key for key, _ in published}) == 1
    assert published[-1][1] == final


def test_replay_names_a_row_that_the_topic_cannot_take(broker, client, tmp_path):
    topic = broker.topic(config=STRICT)
    path = write_jsonl(tmp_path / "in.jsonl", [{"a": "x" * size} for size in (1, 2, LIMIT, 3)])
    result = cli("replay", path, broker.url(topic), "--client", client)
    assert result.fails(1, "row 3 ", "max.message.bytes")
    assert [record for _, record in records_in(broker, topic)] == [{"a": "x"}, {"a": "xx"}]


def test_a_snapshot_over_a_megabyte_is_cut_and_says_so(cluster, client, tmp_path):
    names, topic = [f"{i:04}" + "x" * 3000 for i in range(400)], cluster.topic()
    values = np.random.default_rng(0).integers(9, size=(5, len(names) + 1)).tolist()
    path = write_csv(
        tmp_path / "in.csv", [dict(zip(["y", *names], v, strict=True)) for v in values]
    )
    sink = "--snapshots", cluster.url(topic), "--client", client
    result = cli("run", path, "--target", "y", "--json", *sink)
    whole = result.final
    (cut,) = [snapshot for _, snapshot in records_in(cluster, topic) if snapshot["final"]]
    assert 300 < len(cut["weights"]) < len(whole["weights"]) == 400
    assert cut["weights"].items() <= whole["weights"].items()
    assert cut | {"weights": whole["weights"]} == whole | {"truncated": True}
    assert "too large" in result.err


@pytest.mark.parametrize("room", [600, 5000])
def test_several_targets_each_keep_some_of_their_weights(room):
    weights = {f"feature {i}": i / 7 for i in range(1000)}
    record = truncated(
        json.dumps({"rows": 5, "weights": dict.fromkeys("abc", weights)}).encode(), room
    )
    cut = json.loads(record)
    assert room / 2 < len(record) <= room
    assert (cut["rows"], list(cut["weights"])) == (5, ["a", "b", "c"])
    assert all(own and own.items() <= weights.items() for own in cut["weights"].values())
