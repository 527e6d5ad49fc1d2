"""Sends the demo's taxi rides to a topic until it is stopped: producer.py kafka://host:port/topic"""

import sys

import msgspec
import numpy as np

from streamreg.sources.demo import FIELDS, DemoSource
from streamreg.sources.kafka import KafkaWriter

names = (*FIELDS.features, *FIELDS.targets)
rides = DemoSource(rows=None)
with KafkaWriter(sys.argv[1]) as writer:
    while True:
        if batch := rides.read(timeout=1):
            rows = np.hstack([batch.x.values, batch.y]).round(2).tolist()
            writer.send([msgspec.json.encode(dict(zip(names, row, strict=True))) for row in rows])
