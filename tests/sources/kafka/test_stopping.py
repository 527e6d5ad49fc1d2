"""Ending a confluent-kafka client while its cluster is frozen and a question is still open."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest

from streamreg.sources.kafka.clients.choice import choose_client
from streamreg.sources.kafka.clients.protocol import LATEST, Connection, Unavailable
from streamreg.sources.kafka.properties import Properties
from tests.kafka_cluster import freeze

pytestmark = pytest.mark.kafka

SERVES = """
from confluent_kafka import Producer

owner = Producer({"test.mock.num.brokers": 1, "log_level": 0})
(node,) = owner.list_topics("rows", 60).brokers.values()
print(f"{node.host}:{node.port}", flush=True)
input()
"""
EXITS_WHILE_ASKING = """
import ctypes, sys, threading, time
from streamreg.sources.kafka.clients.choice import choose_client
from streamreg.sources.kafka.clients.protocol import LATEST, Connection
from streamreg.sources.kafka.properties import Properties

address, ending = sys.argv[1:]
inspector = choose_client("confluent", Connection(address, Properties(), 1)).inspector(None)
print(list(inspector.offsets(["rows/0"], LATEST)), flush=True)
input()
threading.Thread(target=inspector.offsets, args=(["rows/0"], LATEST), daemon=True).start()
time.sleep(0.1)
if ending == "closed":
    inspector.close()
# The process outlives its interpreter until the question has timed out.
libc = ctypes.CDLL(None)
libc.__cxa_atexit(libc.usleep, ctypes.c_void_p(1_500_000), None)
"""


@contextmanager
def python(script, *arguments):
    command = [sys.executable, "-c", script, *arguments]
    with subprocess.Popen(command, text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        try:
            yield run
        finally:
            run.kill()


@pytest.mark.parametrize("ending", ["closed", "left open"])
def test_an_answer_that_comes_as_python_exits_does_not_crash_it(ending):
    with (
        python(SERVES) as cluster,
        python(EXITS_WHILE_ASKING, cluster.stdout.readline().strip(), ending) as run,
    ):
        assert run.stdout.readline() == "['rows/0']\n"
        freeze(cluster.pid)
        run.communicate("\n", timeout=30)
        assert run.returncode == 0


def test_closing_ends_the_open_questions_however_long_the_timeout():
    with python(SERVES) as cluster, ThreadPoolExecutor() as pool:
        connection = Connection(cluster.stdout.readline().strip(), Properties(), 20)
        with closing(choose_client("confluent", connection).inspector(None)) as inspector:
            assert inspector.offsets(["rows/0"], LATEST)
            freeze(cluster.pid)
            questions = [
                pool.submit(inspector.offsets, ["rows/0"], LATEST),
                pool.submit(inspector.topics, ["rows"]),
            ]
            time.sleep(0.1)
        assert [type(question.exception(5)) for question in questions] == [Unavailable] * 2
