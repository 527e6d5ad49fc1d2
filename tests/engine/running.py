"""Ways to run streamreg in a test: in this process, in a thread, and as a daemon."""

import io
import json
import re
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from datetime import timedelta

import numpy as np

from streamreg.cli import main
from streamreg.engine.config.settings import Settings
from streamreg.engine.config.sources import open_source
from streamreg.runner import open_engine
from tests.kafka_cluster import wait_until

OFTEN = timedelta(milliseconds=20)
NEVER = timedelta(days=1)


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def snapshots(self):
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def final(self):
        assert self.code == 0, self.err
        assert self.snapshots[-1]["final"]
        return self.snapshots[-1]

    def fails(self, code, *words):
        """Whether it exited with `code` and one line of error that holds all of `words`."""
        errors = re.findall(r"^\S+Z (streamreg: error: .*)", self.err, re.MULTILINE)
        assert (self.code, len(errors)) == (code, 1), self.err
        assert "unexpected" not in errors[0].split(":")[2].split()[:1], self.err
        return all(word in errors[0] for word in words)


def cli(*arguments):
    out, err = io.TextIOWrapper(io.BytesIO(), encoding="utf-8"), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        code = main([str(argument) for argument in arguments])
    out.flush()
    return Result(code, out.buffer.getvalue().decode(), err.getvalue())


def run(source, *arguments):
    """`streamreg run` on the columns of `rows`, with JSON snapshots."""
    return cli("run", source, "--target", "y", "--features", "a,b", "--json", *arguments)


def rows(count, seed=0):
    values = np.random.default_rng(seed).normal(size=(count, 3)).tolist()
    return [{"a": a, "b": b, "y": 1 + 2 * a - 3 * b + noise} for a, b, noise in values]


def write_csv(path, records):
    """A str among the records is written as it is."""
    names = list(next(record for record in records if isinstance(record, dict)))
    lines = [r if isinstance(r, str) else ",".join(map(str, r.values())) for r in records]
    path.write_text("\n".join([",".join(names), *lines, ""]))
    return path


def write_jsonl(path, records):
    path.write_text("".join(f"{r if isinstance(r, str) else json.dumps(r)}\n" for r in records))
    return path


def read_jsonl(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def batch_fit(records, features="ab", target="y"):
    design = np.array([[1.0, *(record[name] for name in features)] for record in records])
    return np.linalg.lstsq(design, np.array([record[target] for record in records]))[0]


def assert_fits(snapshot, records, features="ab"):
    assert snapshot["rows"] == len(records)
    learned = [snapshot["intercept"], *(snapshot["weights"][name] for name in features)]
    np.testing.assert_allclose(learned, batch_fit(records, features), rtol=1e-9)


def settings_for(source, **more):
    usual = {"target": ("y",), "features": ("a", "b"), "every": OFTEN, "checkpoint_every": OFTEN}
    return Settings(sources=(str(source),), **usual | more)


@contextmanager
def engine_in_thread(settings, open_source=open_source):
    """A running engine, stopped at the end of the block. What it raised is raised then."""
    failures = []

    def work():
        try:
            engine.run()
        except BaseException as error:
            failures.append(error)

    with ExitStack() as closing:
        engine = open_engine(settings, closing, open_source)
        thread = threading.Thread(target=work)
        thread.start()
        try:
            yield engine
        finally:
            engine.stop()
            thread.join()
            if failures:
                raise failures[0]


class Clock:
    """An engine's time, which moves only when a test moves it."""

    now = 0.0

    def __call__(self):
        return self.now


@contextmanager
def engine_by_steps(settings, open_source=open_source):
    """An engine on a `Clock`, which does nothing until a test calls its `step`."""
    with ExitStack() as closing:
        yield open_engine(settings, closing, open_source, Clock())


def step_until(engine, condition, what, tick=0.0):
    """`tick` seconds pass with each step. Real time only bounds the wait for a broker."""
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, f"waited for {what}"
        engine.clock.now += tick
        engine.step()


def wait_for(engine, **counts):
    def reached():
        return all(getattr(engine.snapshot, name) == count for name, count in counts.items())

    wait_until(lambda: reached() or engine.snapshot.final, str(counts), seconds=30)
    assert reached(), engine.snapshot


@contextmanager
def daemon(*arguments, **popen):
    command = [sys.executable, "-m", "streamreg", *map(str, arguments)]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes | popen) as process:
        try:
            yield process
        finally:
            process.kill()


def snapshot_with(process, rows):
    """The first snapshot of a daemon that has at least so many rows."""
    for line in process.stdout:
        if (snapshot := json.loads(line))["rows"] >= rows:
            return snapshot
    raise AssertionError(process.stderr.read())
