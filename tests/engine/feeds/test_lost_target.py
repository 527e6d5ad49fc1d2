"""A topic whose records stop having a field for the target."""

from tests.engine.running import assert_fits, read_jsonl, rows, run

RECORDS = rows(1500)


def renamed(records):
    return [{"a": r["a"], "b": r["b"], "price": r["y"]} for r in records]


def to_end(cluster, topic, state, *more):
    return run(cluster.url(topic), "--until-end", "--state", state, *more)


def test_a_renamed_target_stops_the_run_and_no_record_is_skipped(cluster, tmp_path):
    topic = cluster.topic(2)
    cluster.produce(topic, [*RECORDS[:100], *renamed(RECORDS[100:700]), b"oops"])
    cluster.produce(topic, RECORDS[1300:], partition=1)
    for _ in range(2):
        final = to_end(cluster, topic, tmp_path).final
        assert (final["rows"], final["unlabelled"], final["rejected"]) == (300, 600, 1)
    cluster.produce(topic, renamed(RECORDS[700:1300]))
    for _ in range(2):
        assert to_end(cluster, topic, tmp_path).fails(
            1, "no field 'y'", "/0 offset 100", "--rename"
        )
    final = to_end(cluster, topic, tmp_path, "--rename", "y=price").final
    assert_fits(final, RECORDS)
    assert (final["unlabelled"], final["rejected"]) == (0, 1)


def test_with_dead_letters_all_of_them_go_there(cluster, tmp_path):
    topic, dead = cluster.topic(), ("--dead-letters", tmp_path / "dead.jsonl")
    cluster.produce(topic, [*RECORDS[:100], *renamed(RECORDS[100:700])])
    assert to_end(cluster, topic, tmp_path / "state", *dead).final["unlabelled"] == 600
    cluster.produce(topic, renamed(RECORDS[700:]))
    final = to_end(cluster, topic, tmp_path / "state", *dead).final
    assert (final["unlabelled"], final["rejected_by_reason"]) == (0, {"missing y": 1400})
    assert sorted(line["offset"] for line in read_jsonl(dead[1])) == list(range(100, 1500))


def test_records_to_predict_may_leave_the_field_out_and_are_published_once(cluster, tmp_path):
    topic, out = cluster.topic(), ("--predictions", tmp_path / "out.jsonl")
    asked = [{"a": 1, "b": 2}] * 300
    for start in range(0, 500, 100):
        cluster.produce(topic, [*RECORDS[start : start + 100], *asked])
        final = to_end(cluster, topic, tmp_path / "state", *out).final
    assert_fits(final, RECORDS[:500])
    assert final["unlabelled"] == 1500
    assert [line["offset"] for line in read_jsonl(out[1])] == list(range(2000))


def test_any_number_of_null_targets_is_predicted(cluster, tmp_path):
    topic = cluster.topic()
    cluster.produce(topic, [*RECORDS[:100], *({**r, "y": None} for r in RECORDS)])
    assert to_end(cluster, topic, tmp_path).final["unlabelled"] == 1500


def test_labels_whose_target_is_renamed_stop_the_run_and_none_is_skipped(cluster, tmp_path):
    inputs, labels = cluster.topic(), cluster.topic()
    cluster.produce(inputs, [{"id": i, "a": r["a"], "b": r["b"]} for i, r in enumerate(RECORDS)])
    cluster.produce(labels, [{"id": i, "yz"[i >= 100]: r["y"]} for i, r in enumerate(RECORDS)])
    late = "--labels", cluster.url(labels), "--id", "id"
    assert to_end(cluster, inputs, tmp_path, *late).fails(1, "no field 'y'", "--rename")
    assert_fits(to_end(cluster, inputs, tmp_path, *late, "--rename", "y=z").final, RECORDS)


def test_no_record_of_a_recreated_topic_is_taken_for_one_that_was_counted(broker, tmp_path):
    topic, asked = broker.topic(), [{"a": 1, "b": 2}] * 50
    broker.produce(topic, [*RECORDS[:100], *asked])
    assert to_end(broker, topic, tmp_path).final["unlabelled"] == 50
    broker.delete_topic(topic)
    broker.produce(broker.topic(name=topic), [b"oops", *asked[:5], *RECORDS[100:110]])
    final = to_end(broker, topic, tmp_path, "--accept-gap").final
    assert (final["rows"], final["unlabelled"], final["rejected"]) == (110, 55, 1)
