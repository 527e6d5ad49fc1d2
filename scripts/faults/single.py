"""One daemon with a state folder, which is killed again and again while its broker restarts.

Records are sent in tranches, so that there is a backlog at every kill. A kill counts only if the
checkpoint that it left behind still had records to learn. Any other costs a further tranche.
"""

import json
import random
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager

from scripts.faults.stream import FEATURES, Stream
from streamreg.engine.checkpoint.folder import read_checkpoint
from tests.kafka_cluster import Broker

PATIENCE = 180.0
# Checkpoints come so often that many of the kills land inside one.
PERIOD = 0.01
SHARE_OF_KILLS_AT_START_UP = 0.1
MOST_IDLE_FOR_EACH_KILL = 10


class Trial:
    def __init__(self, client, options, broker, folder):
        self.client, self.options, self.broker, self.folder = client, options, broker, folder
        self.chance = random.Random(options.seed)
        self.stream = Stream(options.seed)
        self.topic = broker.topic(options.partitions)
        self.start_up_seconds = 0.0

    def command(self, *more):
        return [
            *(sys.executable, "-m", "streamreg", "run", self.broker.url(self.topic), "--json"),
            *("--target", "y", "--features", ",".join(FEATURES), "--client", self.client),
            *("--state", self.folder / "state", *more),
        ]

    @property
    def sent(self):
        return self.stream.sent

    def send(self, count):
        self.broker.produce(self.topic, self.stream.next(count), partition=None)

    def checkpointed(self):
        found = read_checkpoint(self.folder / "state")
        return found[1]["run"]["rows"] if found else 0

    @contextmanager
    def daemon(self):
        """A daemon's snapshots. It gets SIGKILL at the end of the block."""
        period = f"{PERIOD}s"
        with (self.folder / "daemon.log").open("w") as log:
            process = subprocess.Popen(
                self.command("--every", period, "--checkpoint-every", period),
                stdout=subprocess.PIPE,
                stderr=log,
            )
        snapshots = Snapshots(process)
        try:
            yield snapshots
            if process.poll() is not None:
                raise RuntimeError(f"the daemon exited by itself, with {process.returncode}")
        except RuntimeError as error:
            sys.exit(f"FAILED: {error}\n{(self.folder / 'daemon.log').read_text()[-2000:]}")
        finally:
            process.kill()
            process.wait()

    def one_life(self, tranche, restart_broker):
        """Start a daemon and kill it. Returns whether it left records unlearned."""
        resumed_at = self.checkpointed()
        started = time.monotonic()
        with self.daemon() as snapshots:
            if restart_broker:
                self.send(tranche // 2)
                snapshots.wait_for(resumed_at + 1)
                self.broker.stop()
                self.broker.start()
                # The same process must go on to learn records sent after the restart.
                resumed_at = self.sent
                tranche -= tranche // 2
            self.send(tranche)
            if not restart_broker and self.chance.random() < SHARE_OF_KILLS_AT_START_UP:
                time.sleep(self.chance.uniform(0, self.start_up_seconds))
            else:
                snapshots.wait_for(self.chance.randint(resumed_at + 1, self.sent))
                time.sleep(self.chance.uniform(0, 2 * PERIOD))
                self.start_up_seconds = snapshots.first_at - started
        return self.checkpointed() < self.sent

    def run(self):
        kills, restarts = self.options.kills, self.options.restarts
        restart_after = sorted(self.chance.randrange(kills) for _ in range(restarts))
        counted = idle = 0
        tranche = 2 + self.options.records // kills
        while counted < kills:
            if idle > MOST_IDLE_FOR_EACH_KILL * kills:
                sys.exit(f"FAILED: only {counted} kills came in mid-stream; ask for more records")
            restart = bool(restart_after) and restart_after[0] <= counted
            restart_after = restart_after[restart:]
            in_mid_stream = self.one_life(tranche, restart)
            if in_mid_stream and not (restart_after and restart_after[0] <= counted):
                counted += 1
            else:
                idle += 1
            note = ", broker restarted" if restart else ""
            print(
                f"kill {counted}: {self.checkpointed():,} of {self.sent:,} kept{note}", flush=True
            )
        self.send(tranche)
        last = subprocess.run(self.command("--until-end"), capture_output=True, text=True)
        if last.returncode:
            sys.exit(f"FAILED: the last run exited with {last.returncode}\n{last.stderr}")
        print(f"{counted} kills in mid-stream, {idle} more besides, {restarts} broker restarts")
        return json.loads(last.stdout.splitlines()[-1])


class Snapshots:
    """Follows a daemon's output in a thread, so that a full pipe never holds the daemon up."""

    def __init__(self, process):
        self.rows, self.first_at, self.ended = 0, None, False
        self.changed = threading.Condition()
        threading.Thread(target=self.follow, args=[process.stdout], daemon=True).start()

    def follow(self, output):
        with output:
            for line in output:
                with self.changed:
                    self.first_at = self.first_at or time.monotonic()
                    self.rows = json.loads(line)["rows"] if line.endswith(b"\n") else self.rows
                    self.changed.notify()
        with self.changed:
            self.ended = True
            self.changed.notify()

    def wait_for(self, rows):
        with self.changed:
            self.changed.wait_for(lambda: self.rows >= rows or self.ended, PATIENCE)
            if self.rows < rows:
                raise RuntimeError(f"the daemon stopped at {self.rows:,} rows, short of {rows:,}")


def run(options, folder):
    """Whether it passed, with each client in turn."""
    results = []
    with ExitStack() as closing:
        broker = Broker(folder)
        closing.callback(broker.stop)
        for client in options.clients:
            (folder / client).mkdir()
            trial = Trial(client, options, broker, folder / client)
            final = trial.run()
            passed, line = trial.stream.judge(final["rows"], final["intercept"], final["weights"])
            print(f"{client}: {line}; rejected {final['rejected']}")
            results.append(passed and trial.sent >= options.records)
    return all(results)
