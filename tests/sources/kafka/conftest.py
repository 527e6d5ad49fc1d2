import pytest

from streamreg.sources.kafka import KafkaSource
from tests.sources.kafka.reading import FIELDS


@pytest.fixture
def open_source(client):
    """Opens sources of `rows` with each client in turn, and closes them after the test."""
    opened = []

    def open_one(url, fields=FIELDS, **options):
        opened.append(KafkaSource(url, fields, client=client, **options))
        return opened[-1]

    yield open_one
    for source in opened:
        source.close()


@pytest.fixture
def config_file(tmp_path):
    def write(*lines):
        path = tmp_path / "client.properties"
        path.write_text("\n".join(lines), encoding="utf-8")
        return path

    return write
