"""The daemon's peak memory after 2 million records and after 20 million."""

from benchmarks.topics import PARTITIONS, PEERS, consume, json_records, running_broker

SHORT = 2_000_000


def races():
    records = json_records(SHORT)
    with running_broker() as broker:
        topic, sent = broker.topic(PARTITIONS), 0
        for total in (SHORT, 10 * SHORT):
            while sent < total:
                broker.produce(topic, records, partition=None)
                sent += SHORT
            for client in PEERS:
                megabytes = consume(broker, topic, client, total).megabytes
                yield f"{client}, {total:,} records: {megabytes:.0f} MB at the peak"
