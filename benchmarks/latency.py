"""From a record's produce call to a consumer's receipt of its prediction, at 1,000 a second."""

import json
import subprocess
import tempfile
import time

import numpy as np
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

from benchmarks.topics import PEERS, daemon, json_records, running_broker
from tests.kafka_cluster import free_ports

RATE, WARM_UP, MEASURED = 1000, 5000, 15_000


def delays(broker, source, sink):
    records = json_records(WARM_UP + MEASURED)
    producer = Producer(broker.config(linger_ms=0))
    sent, received = [], {}
    with Consumer(broker.config(group_id="latency", fetch_wait_max_ms=10)) as consumer:
        consumer.assign([TopicPartition(sink, 0, OFFSET_BEGINNING)])
        start = time.perf_counter()
        while len(received) < len(records):
            elapsed = time.perf_counter() - start
            assert elapsed < len(records) / RATE + 30, "predictions stopped coming"
            while len(sent) < min(elapsed * RATE, len(records)):
                producer.produce(source, records[len(sent)])
                sent.append(time.perf_counter())
            for message in consumer.consume(1000, 0.001):
                received[json.loads(message.value())["offset"]] = time.perf_counter()
    return np.array([received[k] - sent[k] for k in range(WARM_UP, len(records))])


def races():
    with running_broker() as broker:
        for client in PEERS:
            source, sink = broker.topic(), broker.topic()
            with tempfile.TemporaryDirectory() as state:
                command = daemon(broker, source, client, state, *free_ports(1))
                command += ["--predictions", broker.url(sink)]
                quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
                with subprocess.Popen(command, **quiet) as process:
                    try:
                        median, p99 = 1000 * np.quantile(delays(broker, source, sink), [0.5, 0.99])
                    finally:
                        process.terminate()
            yield f"{client}, produce to prediction: median {median:.1f} ms, p99 {p99:.1f} ms"
