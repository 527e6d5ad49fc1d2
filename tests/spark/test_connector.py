"""Spark's Java client on a secured broker, set up by the same --kafka-config."""

import json

import pytest

from streamreg.sources.kafka import KafkaWriter
from tests.engine.running import assert_fits, rows, run
from tests.sources.kafka.test_secured import (
    PASSWORD,
    WORKING,
    secured,  # noqa: F401
    settings_for,
)
from tests.spark.cluster import MASTER


@pytest.mark.broker
@pytest.mark.parametrize("name", ["TLS, Java", "PLAIN, librdkafka", "SCRAM-512, Java"])
def test_executors_log_in(spark, secured, tmp_path, name):  # noqa: F811
    def config_file(*lines):
        (tmp_path / "client.properties").write_text("\n".join(lines))
        return tmp_path / "client.properties"

    listener, *lines = WORKING[name]
    url, config = secured.new_url(listener), settings_for(secured, config_file, listener, lines)
    records = rows(30)
    with KafkaWriter(url, config_file=config) as writer:
        writer.send([json.dumps(record).encode() for record in records])
    result = run(url, "--kafka-config", config, "--spark", MASTER, "--until-end")
    assert_fits(result.final, records)
    assert PASSWORD not in result.out + result.err
