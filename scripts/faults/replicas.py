"""A leader and a standby on three brokers and an S3 server, and the faults of whichever leads."""

import http.client
import json
import os
import random
import signal
import statistics
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

from confluent_kafka import Producer

import streamreg as sr
from scripts.faults.stream import FEATURES, Stream
from streamreg.engine.checkpoint.lease import LAPSE_SECONDS
from tests.kafka_cluster import PATIENCE, ThreeBrokers, adjacent_free_ports, wait_until
from tests.object_store import NAME, LocalS3, variables_for

TAKEOVER_SECONDS = 15.0
SUSPECT_SECONDS = 12.0
"""After a takeover this slow, the logs are shown."""
TICK = 0.1
PROBE_TIMEOUT = 2.0
# Checkpoints come so often that some of the faults land inside one.
CHECKPOINT_EVERY = "300ms"
ROW = json.dumps(dict.fromkeys(FEATURES, 1.0))


class Replica:
    """One process. It writes its predictions to a pipe as well, which shows when it leads."""

    def __init__(self, command, port, home, log):
        self.port, self.frozen, self._log = port, False, log
        self.published_at, self.highest = 0.0, -1
        variables = os.environ | {"HOME": str(home), "TMPDIR": str(home)}
        with log.open("a") as errors:
            self.process = subprocess.Popen(
                [*command, "--http", str(port), "--predictions", "/dev/stdout"],
                stdout=subprocess.PIPE,
                stderr=errors,
                cwd=home,
                env=variables,
            )
        threading.Thread(target=self._follow, daemon=True).start()

    def _follow(self):
        with self.process.stdout as lines:
            for line in lines:
                with suppress(ValueError):  # a kill may cut the last one short
                    self.highest = max(self.highest, int(json.loads(line)["number"]))
                    self.published_at = time.monotonic()

    def ask(self, path, body=None):
        """The answer, or None unless it is a success."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PROBE_TIMEOUT)
        with closing(connection), suppress(OSError, http.client.HTTPException):
            connection.request("POST" if body else "GET", path, body)
            answer = connection.getresponse()
            return answer.read() if answer.status == 200 else None
        return None

    def predicts(self):
        return self.ask("/predict", ROW) is not None

    def times_yielded(self):
        return self._log.read_text().count("Standing by again")

    def freeze(self, frozen):
        self.frozen = frozen
        self.process.send_signal(signal.SIGSTOP if frozen else signal.SIGCONT)

    def kill(self):
        self.process.kill()
        self.process.wait()


class Pair:
    """Two replicas with one command, a topic that is fed all the time, and a client of /predict."""

    def __init__(self, client, options, brokers, folder, closing):
        self.client, self._brokers, self._rate = client, brokers, options.rate
        self._chance, self._stream = random.Random(options.seed), Stream(options.seed)
        nodes = [[1 + (i + j) % 3 for j in range(3)] for i in range(options.partitions)]
        self._topic, self._output = brokers.topic_on(*nodes), brokers.topic_on(*nodes[:3])
        self._state = f"s3://{NAME}/{client}"
        self._home, self._logs = folder / client, [folder / f"{client}-{i}.log" for i in (0, 1)]
        self._home.mkdir()
        self._command = [
            *(sys.executable, "-m", "streamreg", "run", brokers.url(self._topic)),
            *("--target", "y", "--features", ",".join(FEATURES), "--client", client),
            *("--name", client, "--state", self._state, "--standby"),
            *("--checkpoint-every", CHECKPOINT_EVERY, "--passthrough", "number"),
            *("--predictions", brokers.url(self._output)),
        ]
        self.takeovers, self._stale = [], 0
        self._probes, self._unanswered, self._slowest = 0, 0, 0.0
        self._done, self._threads = threading.Event(), ThreadPoolExecutor(2)
        self._replicas = []
        closing.callback(self._close)
        self._work = [self._threads.submit(self._feed)]
        port = adjacent_free_ports(2)
        self._replicas += [self._started(i, port + i) for i in (0, 1)]
        self._wait(lambda: all(r.predicts() for r in self._replicas), "both replicas")
        self._work.append(self._threads.submit(self._probe))

    def kill(self):
        leader, standby = self._settled()
        began = time.monotonic()
        leader.kill()
        slot = self._replicas.index(leader)
        if self._chance.random() < 0.5:
            # A supervisor's quick restart then races the standby for the lease.
            self._replicas[slot] = self._started(slot, leader.port)
            self._await_takeover(began, standby, self._replicas[slot])
        else:
            self._replicas[slot] = standby
            self._await_takeover(began, standby)
            self._replicas[slot] = self._started(slot, leader.port)

    def freeze(self):
        leader, standby = self._settled()
        began = time.monotonic()
        leader.freeze(True)
        time.sleep(TICK)
        unread_from = self._stream.sent
        self._await_takeover(began, standby)
        time.sleep(self._chance.uniform(0, 2))
        yielded = leader.times_yielded()
        leader.freeze(False)
        self._wait(lambda: leader.times_yielded() > yielded, "the old leader to stand by")
        self._stale += leader.highest >= unread_from

    def freeze_until_the_lease_lapses(self):
        """The leader wakes just as the standby reaches for the lease, and either may win."""
        leader, _ = self._settled()
        leader.freeze(True)
        time.sleep(LAPSE_SECONDS + self._chance.uniform(-0.3, 0.7))
        leader.freeze(False)
        time.sleep(1)

    def finish(self):
        """Whether all is as it must be, and the lines that say so."""
        self._settled()
        self._done.set()
        for work in self._work:
            work.result()
        sent = self._stream.sent
        self._wait(lambda: any(r.highest == sent - 1 for r in self._replicas), "the last record")
        with suppress(AssertionError):
            wait_until(lambda: time.sleep(0.5) or sr.load(self._state).n >= sent, "it", seconds=30)
        for replica in self._replicas:
            replica.process.terminate()
        codes = [replica.process.wait(PATIENCE) for replica in self._replicas]
        model = sr.load(self._state)
        exact, fit = self._stream.judge(model.n, model.intercept, model.weights)
        numbers = [json.loads(m.value())["number"] for m in self._brokers.consume(self._output)]
        missing, files = sent - len(set(numbers)), len(list(self._home.iterdir()))
        slowest, median = max(self.takeovers), statistics.median(self.takeovers)
        lines = [
            fit,
            f"{len(self.takeovers)} takeovers: median {median:.1f} s, slowest {slowest:.1f} s",
            f"/predict: {self._unanswered} of {self._probes:,} probes got no answer from either "
            f"replica; the slowest took {self._slowest:.2f} s",
            f"predictions: {missing} missing, {len(numbers) - len(set(numbers)):,} repeated; "
            f"{self._stale} leaders published after they had lost the lease",
            f"exit codes at SIGTERM: {codes}; local files: {files}",
        ]
        faults = self._unanswered, self._stale, missing, files, *codes
        return exact and slowest < TAKEOVER_SECONDS and not any(faults), lines

    def _started(self, slot, port):
        return Replica(self._command, port, self._home, self._logs[slot])

    def _settled(self):
        """The leader and the standby, once both answer and records flow, and a moment later."""
        self._wait(lambda: all(r.predicts() for r in self._replicas), "both replicas")
        time.sleep(self._chance.uniform(0, 1))
        now = time.monotonic()
        self._wait(lambda: any(r.published_at > now for r in self._replicas), "a leader")
        return sorted(self._replicas, key=lambda replica: -replica.published_at)

    def _await_takeover(self, began, *others):
        self._wait(lambda: any(other.published_at > began for other in others), "a takeover")
        self.takeovers.append(seconds := time.monotonic() - began)
        if seconds > SUSPECT_SECONDS:
            load = f"at a load of {os.getloadavg()[0]:.0f}"
            print(f"{self.client}: a takeover took {seconds:.1f} s {load}\n{self._last_logs()}")

    def _last_logs(self):
        return "\n...\n".join("\n".join(log.read_text().splitlines()[-12:]) for log in self._logs)

    def _wait(self, condition, what):
        def holds():
            for replica in self._replicas:
                assert replica.process.poll() is None, "a replica exited by itself"
            return condition() or time.sleep(TICK)

        try:
            wait_until(holds, what)
        except AssertionError as error:
            raise RuntimeError(f"{self.client}: {error}\n{self._last_logs()}") from None

    def _feed(self):
        producer, failures = Producer(self._brokers.config(enable_idempotence=True)), []
        while not self._done.wait(TICK):
            for record in self._stream.next(max(1, round(self._rate * TICK))):
                producer.produce(self._topic, record, on_delivery=lambda e, _: failures.append(e))
            producer.poll(0)
        assert producer.flush(PATIENCE) == 0 and not any(failures)

    def _probe(self):
        while not self._done.wait(TICK):
            began = time.monotonic()
            # As a load balancer would, once it has noticed the one that is frozen.
            order = sorted(self._replicas, key=lambda replica: (replica.frozen, random.random()))
            self._unanswered += not any(replica.predicts() for replica in order)
            self._probes += 1
            self._slowest = max(self._slowest, time.monotonic() - began)

    def _close(self):
        self._done.set()
        self._threads.shutdown()
        for replica in self._replicas:
            replica.kill()


def run(options, folder):
    """Whether it passed. Each client has its own pair, and they meet each fault together."""
    faults = [Pair.kill] * options.kills + [Pair.freeze] * options.freezes
    faults += [Pair.freeze_until_the_lease_lapses] * (options.freezes // 2)
    random.Random(options.seed).shuffle(faults)
    with ExitStack() as closing, ThreadPoolExecutor() as pool:
        store = LocalS3(folder)
        closing.callback(store.kill)
        os.environ.update(variables_for(store.port))
        brokers = ThreeBrokers(folder)
        closing.callback(brokers.stop)
        pairs = [Pair(client, options, brokers, folder, closing) for client in options.clients]
        for number, fault in enumerate(faults, 1):
            list(pool.map(fault, pairs))
            print(f"{number} of {len(faults)}: {fault.__name__.replace('_', ' ')}", flush=True)
            if number == (len(faults) + 1) // 2 and options.outage:
                list(pool.map(Pair._settled, pairs))
                store.kill()
                time.sleep(options.outage)
                store.start()
                print(f"the store was killed, and down for {options.outage:g} s", flush=True)
        results = list(pool.map(Pair.finish, pairs))
    for pair, (_, lines) in zip(pairs, results, strict=True):
        print("\n  ".join([pair.client, *lines]))
    return all(passed for passed, _ in results)
