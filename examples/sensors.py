"""Calibrates 200 drifting sensors against lab results that come late, twice or never.

With scripts/local-kafka running:

python examples/sensors.py kafka://127.0.0.1:9092
"""

import argparse
import json
import secrets
import subprocess
import sys
from collections import defaultdict

import numpy as np

from streamreg.sources.kafka import KafkaWriter

parser = argparse.ArgumentParser(description="Send made-up sensor readings, and learn from them.")
parser.add_argument("broker", help="kafka://host:port, where it makes two new topics")
parser.add_argument("--sensors", type=int, default=200)
parser.add_argument("--rounds", type=int, default=400, help="readings from each sensor")
options = parser.parse_args()

prefix = f"{options.broker.rstrip('/')}/sensors-{secrets.token_hex(3)}"
readings_url, results_url = f"{prefix}-readings", f"{prefix}-lab"
rng = np.random.default_rng(0)
names = [f"sensor-{number}" for number in range(options.sensors)]
gain, offset = rng.uniform(0.5, 2, len(names)), rng.normal(0, 5, len(names))
noise = np.where(np.arange(len(names)) == 7, 10.0, 1.0)  # sensor-7 is faulty
lab = defaultdict(list)  # results, by the round in which they are ready

with KafkaWriter(readings_url) as readings, KafkaWriter(results_url) as results:
    for turn in range(options.rounds):
        # Every sensor ages in its own way, and halfway a third of them get new firmware.
        offset += rng.normal(0, 0.1, len(names))
        if turn == options.rounds // 2:
            gain[::3] *= 1.5
        raw, humidity = rng.uniform(5, 50, len(names)), rng.uniform(20, 90, len(names))
        true = offset + gain * raw - 0.1 * humidity + rng.normal(0, noise)
        sent = []
        for i, name in enumerate(names):
            sample = f"{name}/{turn}"
            reading = {"sample": sample, "raw": raw[i], "humidity": humidity[i]}
            sent.append(json.dumps(reading).encode())
            result = json.dumps({"sample": sample, "pm25": true[i]}).encode()
            # The lab loses 5% of the samples and reports 1% twice, up to ten rounds later.
            chance = rng.random()
            for _ in range(0 if chance < 0.05 else 2 if chance > 0.99 else 1):
                lab[turn + rng.integers(1, 11)].append(result)
        readings.send(sent, keys=[name.encode() for name in names])
        readings.flush()
        results.send(lab.pop(turn, []))
        results.flush()


def learn(*model):
    """The final snapshot. Add --state DIR and leave out --until-end to make this a daemon."""
    command = [
        *(sys.executable, "-m", "streamreg", "run", readings_url),
        *("--features", "raw,humidity", "--target", "pm25"),
        *("--labels", results_url, "--id", "sample"),
        *("--metric-window", "10000", "--until-end", "--json", *model),
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout.splitlines()[-1])


for title, model in [
    ("one model for all", []),
    ("one for each sensor", ["--key", "kafka.key"]),
    ("adaptive, for each sensor", ["--key", "kafka.key", "--model", "adaptive"]),
]:
    final = learn(*model)
    print(f"{title:26} recent RMSE {final['rolling']['rmse']:5.2f}")

print("labels:", ", ".join(f"{n:,} {fate}" for fate, n in final["labels"].items() if n))
print("worst sensors:", ", ".join(f"{k['key']} ({k['rmse']:.1f})" for k in final["keys"]["worst"]))
