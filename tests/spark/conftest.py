"""Spark with two executor processes on loopback. With STREAMREG_TEST_SPARK=1 nothing may skip."""

import os
from importlib.util import find_spec

import pytest

from streamreg.spark.session import session_on
from tests.kafka_cluster import USE_BROKER
from tests.spark.cluster import CONF, MASTER

REQUIRED = os.environ.get("STREAMREG_TEST_SPARK") == "1"


@pytest.fixture(scope="session")
def needs_spark():
    if REQUIRED:
        assert find_spec("pyspark"), "STREAMREG_TEST_SPARK=1 needs the extra: uv run --extra spark"
        assert USE_BROKER, "STREAMREG_TEST_SPARK=1 needs STREAMREG_TEST_BROKER=1"
    elif not find_spec("pyspark"):
        pytest.skip("pyspark is not installed; use uv run --extra spark pytest")


@pytest.fixture(scope="package")
def spark(needs_spark):
    with session_on(MASTER, CONF, kafka=USE_BROKER) as session:
        yield session
