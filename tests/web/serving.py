"""A run that is served on a free port, and fed by the test."""

import http.client
import json
import queue
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from unittest import mock

import numpy as np

import streamreg as sr
from streamreg.engine.config.own_model import with_own_model
from streamreg.engine.config.values import Address
from streamreg.engine.loop import Engine
from streamreg.runner import open_engine
from streamreg.sources.formats import RecordDecoder
from streamreg.sources.source import TOPICS, Position
from streamreg.table import Labels
from streamreg.web import monitor, server
from streamreg.web.server import listen
from tests.engine.running import OFTEN, rows, settings_for
from tests.kafka_cluster import free_ports, wait_until

TOKEN = "correct-horse-battery"


class FedSource:
    traits = TOPICS
    healthy = True

    def __init__(self, fields):
        self.waiting = queue.Queue()
        self._decoder = RecordDecoder(fields)
        self._taken = 0

    @property
    def fields(self):
        return self._decoder.fields

    def read(self, timeout):
        try:
            values = self.waiting.get(timeout=min(timeout, 0.01))
        except queue.Empty:
            return None
        if values is None:
            raise EOFError
        offsets = np.arange(len(values)) + self._taken
        self._taken += len(values)
        keys = [b"odd" if offset % 2 else b"even" for offset in offsets]
        parts = Labels(np.zeros(len(values), int), ["t/0"])
        return self._decoder.decode(values, parts, offsets, keys)

    def position(self, offsets=None):
        return Position(offsets or {"t/0": self._taken})

    def lag(self):
        return 7

    def ends(self):
        return {"t/0": self._taken + 7}

    def progress(self):
        return None

    def acknowledge(self, position):
        pass

    def close(self):
        pass


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    text: str

    @property
    def json(self):
        return json.loads(self.text)


@dataclass
class Site:
    port: int
    engine: Engine = None
    monitor: "monitor.Monitor" = None
    sent: int = 0

    def send(self, records):
        self.sent += len(records)
        self.engine.feed.reader.source.waiting.put(
            [json.dumps(record).encode() for record in records]
        )

    def end_input(self):
        self.engine.feed.reader.source.waiting.put(None)
        wait_until(lambda: self.engine.snapshot.final, "the end")

    def feed(self, records):
        """Returns once requests can see what became of `records`."""
        self.send(records)

        def seen():
            both = self.monitor.view.snapshot, self.engine.snapshot
            return all(_records_in(snapshot) == self.sent for snapshot in both)

        wait_until(seen, "the records to be taken")

    def get(self, path, headers=None):
        return self.ask("GET", path, None, headers)

    def predict(self, rows, query="", headers=None):
        body = json.dumps(rows).encode() if isinstance(rows, dict | list) else rows
        return self.ask("POST", f"/predict{query}", body, headers)

    def ask(self, method, path, body, headers):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=20)
        try:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read().decode())
        finally:
            connection.close()


def _records_in(now):
    return now.rows + now.rejected + now.unlabelled + sum(now.ignored.values())


@contextmanager
def served(records=(), port=0, **options):
    settings = with_own_model(settings_for("fed", **options))
    with ExitStack() as closing:
        listener = closing.enter_context(listen(Address("127.0.0.1", port), settings.http_token))
        engine = open_engine(settings, closing, lambda _, fields, *__: FedSource(fields))
        answering = server.Site(listener, settings.http_token)
        closing.callback(answering.close)
        with mock.patch.object(monitor, "PERIOD", OFTEN):
            answering.show(engine)
        closing.enter_context(mock.patch.object(monitor, "_TIME_SHARE", 0.5))
        thread = threading.Thread(target=engine.run)
        thread.start()
        closing.callback(thread.join)
        closing.callback(engine.stop)
        site = Site(listener.getsockname()[1], engine, answering.monitor)
        site.sent = _records_in(engine.snapshot)
        if records:
            site.feed(records)
        yield site


def wide_rows(count, width):
    """Rows of x0, x1, ... whose target is their sum, with noise; and the names."""
    names = tuple(f"x{j}" for j in range(width))
    values = np.random.default_rng(0).normal(size=(count, width + 1)).round(3)
    records = [dict(zip(names, row, strict=False), y=sum(row)) for row in values.tolist()]
    return records, names


def shops(count, broken=None):
    """Sixty rows for each of so many shops, in turns. The `broken` one's last are far off."""
    records = [row | {"shop": f"shop {i % count}"} for i, row in enumerate(rows(60 * count))]
    for record in records[-20 * count :]:
        record["y"] += 40 * record["a"] * (record["shop"] == broken)
    return records


def wait_for_port(port):
    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    wait_until(listens, "the server")


@contextmanager
def on_topics(url, model=None, **options):
    """`streamreg.run` with a server, in a thread: its port, and its future."""
    (port,), stop = free_ports(1), threading.Event()
    options |= {"target": "y", "features": "a,b", "every": OFTEN, "http": port, "stop": stop}
    with ThreadPoolExecutor() as pool:
        run = pool.submit(sr.run, model, url, **options)
        try:
            wait_for_port(port)
            yield port, run
        finally:
            stop.set()
