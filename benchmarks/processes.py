"""Whole processes: their time from start to exit, and their peak memory (Linux only)."""

import json
import re
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parent.parent
STREAMREG = [sys.executable, "-m", "streamreg"]


@dataclass
class Finished:
    seconds: float
    megabytes: float
    output: str

    @property
    def snapshot(self):
        return json.loads(self.output.splitlines()[-1])


def measure(command, stdin=None, each_second=None):
    peak, ended = 0.0, threading.Event()

    def watch():
        nonlocal peak
        ticks = 0
        while not ended.wait(0.1):
            ticks += 1
            # A child's ru_maxrss starts from its parent's, so ask for the new program's own peak.
            with suppress(OSError, TypeError):
                status = Path(f"/proc/{process.pid}/status").read_text()
                peak = int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 / 1e6
            if each_second and ticks % 10 == 0:
                each_second()

    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdin=stdin, stdout=output, stderr=log, cwd=ROOT)
        threading.Thread(target=watch, daemon=True).start()
        process.wait()
        seconds = time.perf_counter() - start
        ended.set()
        output.seek(0)
        log.seek(0)
        if process.returncode:
            raise RuntimeError(f"{command} failed:\n{log.read()[-2000:]}")
        return Finished(seconds, peak, output.read())


def quickest(command, repeats):
    return min((measure(command) for _ in range(repeats)), key=lambda run: run.seconds)
