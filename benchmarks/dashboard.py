"""What an open dashboard costs a run with 100,000 keys, and how soon its requests are answered.

Two runs learn the same JSON records by turns, a second each. One has no server. The other has a
page that searches the keys and shows one of them. The machine must be idle.
"""

import threading
import time
import urllib.request
from contextlib import ExitStack, closing
from datetime import timedelta

import numpy as np
import orjson

from benchmarks.timing import Race, feature_names, make_rows
from streamreg.engine.config.settings import Settings
from streamreg.engine.config.values import Address
from streamreg.runner import open_engine
from streamreg.web.server import Site, listen
from tests.web.serving import FedSource

KEYS, BATCH, FEATURES, TURNS = 100_000, 10_000, 10, 20
NAMES = feature_names(FEATURES)
PAGE = "dashboard.json?find_key=sensor-12&key=sensor-99999"


def batches():
    X, y = make_rows(2 * KEYS, FEATURES)
    keys = np.random.default_rng(0).permutation(len(y)) % KEYS
    records = [
        orjson.dumps(dict(zip(NAMES, x, strict=True), y=target, sensor=f"sensor-{key}"))
        for x, target, key in zip(X.round(4).tolist(), y.tolist(), keys.tolist(), strict=True)
    ]
    return [records[start : start + BATCH] for start in range(0, len(records), BATCH)]


class Run:
    """Its clock moves only in its own turns."""

    def __init__(self, options, records, stack):
        self.seconds, self._records = 0.0, records
        settings = Settings(
            sources=("fed",),
            target=("y",),
            features=tuple(NAMES),
            every=timedelta(seconds=1),
            **options,
        )
        self.engine = open_engine(
            settings, stack, lambda _, fields, *__: FedSource(fields), lambda: self.seconds
        )

    def turn(self, beside=bool):
        """The nanoseconds for a row."""
        waiting, counts = self.engine.feed.reader.source.waiting, self.engine.trainer.counts
        began, rows, other = time.perf_counter(), counts.rows, threading.Thread(target=beside)
        self.seconds += 1
        other.start()
        while time.perf_counter() < began + 1 or other.is_alive():
            if waiting.empty():
                for batch in self._records:
                    waiting.put(batch)
            self.engine.step()
        return 1e9 * (time.perf_counter() - began) / (counts.rows - rows)


def race(option, records):
    with ExitStack() as stack:
        bare, watched = (Run({option: "sensor"}, records, stack) for _ in range(2))
        listener = stack.enter_context(listen(Address("127.0.0.1", 0), None))
        site = stack.enter_context(closing(Site(listener, None)))
        site.show(watched.engine)
        root, waits = f"http://127.0.0.1:{listener.getsockname()[1]}/", []

        def ask(path=PAGE):
            began = time.perf_counter()
            with urllib.request.urlopen(root + path) as answer:
                body = answer.read()
            waits.append(time.perf_counter() - began)
            return body

        bare.turn()
        watched.turn(ask)
        fill_history(site.monitor)
        theirs, ours = np.array([(bare.turn(), watched.turn(ask)) for _ in range(TURNS)]).T
        usual, body = np.median(waits), ask(PAGE.replace("-12", "-3"))
        assert orjson.loads(body)["keys"]["counts"]["count"] == KEYS
    work = f"`run --{option}` on 100,000 keys, with a dashboard open"
    yield Race(work, "no server", ours.mean(), theirs.mean(), 0.95)
    yield (
        f"With --{option} a refresh is {len(body) / 1e3:.0f} KB and takes {1e3 * usual:.0f} ms, "
        f"and a new search of the keys takes {1e3 * waits[-1]:.0f} ms"
    )


def fill_history(monitor):
    """As after five minutes."""
    for age in range(300, 0, -1):
        monitor.add_point(monitor.view, time.time() - age)


def races():
    records = batches()
    for option in "key", "absorb":
        yield from race(option, records)
