"""`POST /predict` on one open connection, beside a small starlette app round a river model."""

import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager, suppress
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
        frame, (port, other) = table(width, LEARNED), free_ports(2)
        rows = frame.drop("y").head(1000).to_dicts()
        probe = orjson.dumps(rows[0])
        with tempfile.TemporaryDirectory() as folder:
            frame.write_csv(file := Path(folder, "rows.csv"))
            peer = [sys.executable, "-m", "benchmarks.serving_peer", file, str(other)]
            with (
                server([*run("-"), "--http", str(port)], port, probe, file.read_bytes()) as ours,
                server(peer, other, probe) as theirs,
            ):
                for count, intervals in requests:
                    body = orjson.dumps(rows[:count]) if count > 1 else probe
                    path, times = "/predict" + "?level=none" * (not intervals), 20 + 500 // count
                    errors = post(ours, path, body)["prediction"] - frame["y"][:count].to_numpy()
                    assert np.abs(errors).max() < 5
                    jobs = [partial(post, side, path, body, times) for side in (ours, theirs)]
                    size = "one row" if count == 1 else f"{count:,} rows"
                    work = f"`POST /predict`, D={width:,}, {size}" + ", with intervals" * intervals
                    target = 1.5 if (width, count, intervals) == (10, 1, False) else None
                    yield Race(
                        work, "starlette and river", *time_each(count * times, *jobs), target
                    )
