import pytest

from tests.engine.output.test_predictions import textbook_interval
from tests.engine.running import assert_fits, read_jsonl, rows, run
from tests.sources.formats.confluent import message, serialized
from tests.sources.formats.registry_topics import produce_in_two_contexts
from tests.spark.cluster import MASTER


def test_topics_in_two_contexts_with_guids_in_headers_give_the_batch_fit(spark, broker, registry):
    records = rows(600)
    url = produce_in_two_contexts(broker, registry, records)
    final = run(url, "--registry", registry.url, "--spark", MASTER, "--until-end").final
    assert final["rows"] == 600
    assert_fits(final, records)


def test_protobuf_records_are_published_with_their_keys_fields_and_intervals(
    spark, broker, registry, tmp_path
):
    topic, records, output = broker.topic(), rows(120), tmp_path / "out.jsonl"
    messages = [
        message("later.Row", a=r["a"], minutes=r["b"], y=r["y"], driver="d") for r in records
    ]
    values = [value for value, _ in serialized(registry, messages, topic)]
    broker.produce(topic, values, keys=[b"cab"] * len(values))
    options = "--registry", registry.url, "--rename", "b=minutes", "--until-end", "--interval", 0.9
    options += "--predictions", output, "--passthrough", "driver", "--spark-batch", 60
    assert_fits(run(broker.url(topic), *options, "--spark", MASTER).final, records)
    lines = read_jsonl(output)
    assert {(line["record_key"], line["driver"]) for line in lines} == {("cab", "d")}
    # The first micro-batch is predicted row by row, and the second by the model before it.
    for row, learned in (40, 40), (100, 60):
        expected = textbook_interval(records[:learned], records[row], 0.9)
        assert lines[row]["rows"] == learned
        assert [lines[row]["low"], lines[row]["high"]] == pytest.approx(expected)
