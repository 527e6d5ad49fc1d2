"""Spark's Java client on a secured broker, set up by the same --kafka-config."""

import json
import re
import subprocess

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

pytestmark = pytest.mark.broker

RECORDS = rows(30)


@pytest.fixture
def run_with(spark, secured, tmp_path):  # noqa: F811
    def config_file(*lines):
        (tmp_path / "client.properties").write_text("\n".join(lines))
        return tmp_path / "client.properties"

    def run_with(listener, *lines):
        url, config = secured.new_url(listener), settings_for(secured, config_file, listener, lines)
        with KafkaWriter(url, config_file=config) as writer:
            writer.send([json.dumps(record).encode() for record in RECORDS])
        result = run(url, "--kafka-config", config, "--spark", MASTER, "--until-end")
        assert PASSWORD not in result.out + result.err
        return result

    return run_with


@pytest.mark.parametrize("name", ["PLAIN, librdkafka", "SCRAM-512, Java"])
def test_executors_log_in(run_with, name):
    assert_fits(run_with(*WORKING[name]).final, RECORDS)


def test_a_key_that_java_cannot_open_works_once_converted(run_with, secured, tmp_path):  # noqa: F811
    result = run_with(*WORKING["TLS, librdkafka"])
    assert result.fails(1, "encrypted key")
    names = {"KEY": secured.folder / "user.key", "NEW_KEY": tmp_path / "new.key"}
    command = [names.get(word, word) for word in re.search("`(.*)`", result.err)[1].split()]
    passwords = ["-passin", f"pass:{PASSWORD}", "-passout", f"pass:{PASSWORD}"]
    subprocess.run([*command, *passwords], check=True)
    converted = f"ssl.key.location={names['NEW_KEY']}"
    assert_fits(run_with(*WORKING["TLS, librdkafka"], converted).final, RECORDS)
