"""Starts the Spark application of `streamreg run --spark`."""

from __future__ import annotations

import logging
import os
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from streamreg.errors import StreamregError, UsageError
from streamreg.spark.failures import explained

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_ON_THIS_MACHINE = re.compile(r"local.*|spark://(localhost|127\.0\.0\.1):\d+")
_LOOPBACK = "127.0.0.1"


@contextmanager
def session_on(master: str, conf: dict[str, str], kafka: bool) -> Iterator[SparkSession]:
    """A new session, unless this process has one.

    `conf` overrides our settings, and `kafka` fetches the connector.
    """
    if not all(map(find_spec, ("pyspark", "pyarrow", "pandas"))):
        raise UsageError("--spark needs pyspark; run pip install 'streamreg[spark]'")
    from pyspark.sql import SparkSession

    if running := SparkSession.getActiveSession():
        yield running
        return
    spark = _started(master, conf, kafka)
    try:
        yield spark
    finally:
        with suppress(StreamregError), explained():  # its JVM may be what failed
            spark.stop()


def _started(master: str, conf: dict[str, str], kafka: bool) -> SparkSession:
    import pyspark
    from pyspark.errors import PySparkRuntimeError
    from pyspark.sql import SparkSession

    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
    # py4j logs a traceback to the root logger for each error that it also raises.
    logging.getLogger().addHandler(logging.NullHandler())
    settings = {
        "spark.app.name": "streamreg",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        # Failures come back as exceptions; its log would add a page of traceback to each.
        "spark.log.level": "OFF",
        "spark.sql.pyspark.jvmStacktrace.enabled": "true",  # its end names the first cause
    }
    if _ON_THIS_MACHINE.fullmatch(master):
        os.environ.setdefault("SPARK_LOCAL_IP", _LOOPBACK)
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        settings |= {"spark.driver.host": _LOOPBACK, "spark.driver.bindAddress": _LOOPBACK}
    if kafka:
        connector = f"org.apache.spark:spark-sql-kafka-0-10_2.13:{pyspark.__version__}"
        settings["spark.jars.packages"] = connector
        settings["spark.jars.ivySettings"] = str(Path(__file__).with_name("ivy.xml"))
    builder = SparkSession.builder.master(master).config(map=settings | conf)
    with explained(), _stdout_on_stderr():
        try:
            return builder.getOrCreate()
        except PySparkRuntimeError as error:
            raise StreamregError(
                "Spark did not start; its own message is above. It needs Java 17 or later, a "
                "valid --spark MASTER and, for a topic, its connector from Maven Central"
            ) from error


@contextmanager
def _stdout_on_stderr() -> Iterator[None]:
    """The JVM inherits our streams, and what it prints must stay out of --json."""
    sys.stdout.flush()
    stdout = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        os.dup2(stdout, 1)
        os.close(stdout)
