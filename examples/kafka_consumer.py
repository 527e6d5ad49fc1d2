"""Learns from a Kafka topic in a plain loop, and resumes exactly where it stopped.

With scripts/local-kafka running, and the rides.csv of examples/rides.py:

streamreg replay rides.csv kafka://127.0.0.1:9092/rides
python examples/kafka_consumer.py kafka://127.0.0.1:9092/rides fare --until-end
"""

import argparse
from pathlib import Path

import streamreg as sr

parser = argparse.ArgumentParser(description="Learn from a Kafka topic of JSON records.")
parser.add_argument("url", help="kafka://host:port/topic")
parser.add_argument("target", help="the field to predict from the other numeric fields")
parser.add_argument("--model", type=Path, default=Path("kafka_consumer.model"))
parser.add_argument("--until-end", action="store_true", help="stop at the topic's present end")
options = parser.parse_args()

if options.model.exists():
    model = sr.load(options.model)
    start = model.position
else:
    model, start = sr.LinearRegression(), "earliest"
rmse = sr.metrics.RMSE(window=1000)

# The model and its position share one file. After a crash or Ctrl-C both go back to the last
# save, so no record is lost or learned twice.
with sr.iter_kafka(
    options.url, target=options.target, start=start, until_end=options.until_end, on_bad="skip"
) as stream:
    for x, y in stream:
        rmse.update(y, model.predict_one(x))
        model.learn_one(x, y)
        if model.n % 10_000 == 0:
            sr.save(model, options.model, position=stream.position)
            print(f"{model.n} rows, rolling RMSE {rmse.get():.4g}")
    sr.save(model, options.model, position=stream.position)

print(f"{model.n} rows learned: {model.weights}")
