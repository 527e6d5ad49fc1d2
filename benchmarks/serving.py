"""`POST /predict` on one open connection, beside a small starlette app round a river model."""

import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import orjson

from benchmarks.files import run
from benchmarks.processes import ROOT
from benchmarks.sources import table
from benchmarks.timing import Race, time_each
from tests.kafka_cluster import free_ports, wait_until

LEARNED = 3000
# For each width: the rows in a request, and whether it asks for intervals, which the peer lacks.
REQUESTS = {
    1: [(1000, False)],
    10: [(1, False), (1, True), (1000, False), (1000, True)],
    100: [(1000, False)],
    1000: [(1, False), (100, False)],
}
# The peer's HTTP parser and event loop: those of a plain install of uvicorn, and streamreg's own.
STACKS = [("h11", "asyncio"), ("httptools", "uvloop")]


def post(connection, path, body, times=1):
    for _ in range(times):
        connection.request("POST", path, body)
        answer = connection.getresponse().read()
    return orjson.loads(answer)


@contextmanager
def server(command, port, probe, sent=b""):
    """A connection, once the server has learned all. Its input stays open, so that it goes on."""

    def ready():
        with suppress(OSError), closing(HTTPConnection("127.0.0.1", port)) as trial:
            answer = post(trial, "/predict", probe)
            return "prediction" in answer and answer.get("rows_learned", LEARNED) == LEARNED

    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, stdin=subprocess.PIPE, cwd=ROOT, **quiet) as process:
        try:
            process.stdin.write(sent)
            process.stdin.flush()
            wait_until(ready, "a server to learn its rows")
            with closing(HTTPConnection("127.0.0.1", port)) as connection:
                yield connection
        finally:
            process.terminate()


def races(only_targets=False):
    for width, requests in ({10: [(1, False)]} if only_targets else REQUESTS).items():
        frame, (port, *others) = table(width, LEARNED), free_ports(1 + len(STACKS))
        rows = frame.drop("y").head(1000).to_dicts()
        probe = orjson.dumps(rows[0])
        with tempfile.TemporaryDirectory() as folder, ExitStack() as running:
            frame.write_csv(file := Path(folder, "rows.csv"))
            servers = [server([*run("-"), "--http", str(port)], port, probe, file.read_bytes())]
            for other, stack in zip(others, STACKS, strict=True):
                peer = [sys.executable, "-m", "benchmarks.serving_peer", file, str(other), *stack]
                servers.append(server(peer, other, probe))
            sides = list(map(running.enter_context, servers))
            for count, intervals in requests:
                body = orjson.dumps(rows[:count]) if count > 1 else probe
                path, times = "/predict" + "?level=none" * (not intervals), 20 + 500 // count
                errors = post(sides[0], path, body)["prediction"] - frame["y"][:count].to_numpy()
                assert np.abs(errors).max() < 5
                jobs = [partial(post, side, path, body, times) for side in sides]
                size = "one row" if count == 1 else f"{count:,} rows"
                work = f"`POST /predict`, D={width:,}, {size}" + ", with intervals" * intervals
                target = 1.5 if (width, count, intervals) == (10, 1, False) else None
                ours, *theirs = time_each(count * times, *jobs)
                for (http, loop), time in zip(STACKS, theirs, strict=True):
                    peer = f"starlette and river, on {http} and {loop}"
                    yield Race(work, peer, ours, time, target)
