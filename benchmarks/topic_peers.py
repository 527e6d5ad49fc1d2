"""What people write by hand to read a topic. Each is timed as a whole process."""

import sys

client, address, topic = sys.argv[1:4]
partitions, left = range(int(sys.argv[4])), int(sys.argv[5])

if client == "kafka-python":
    from kafka import KafkaConsumer, TopicPartition

    consumer = KafkaConsumer(bootstrap_servers=address, auto_offset_reset="earliest")
    consumer.assign([TopicPartition(topic, partition) for partition in partitions])
    while left > 0:
        left -= sum(map(len, consumer.poll(timeout_ms=1000, max_records=10_000).values()))
else:
    import orjson
    from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition
    from river import linear_model, metrics, utils

    # By default librdkafka pauses for a second whenever its queue is full.
    consumer = Consumer(
        {"bootstrap.servers": address, "group.id": "peer", "fetch.queue.backoff.ms": 10}
    )
    consumer.assign([TopicPartition(topic, p, OFFSET_BEGINNING) for p in partitions])
    model = linear_model.LinearRegression()
    rmse, r2 = (utils.Rolling(metric, window_size=1000) for metric in (metrics.RMSE, metrics.R2))
    while left > 0:
        for message in consumer.consume(min(left, 10_000), 1):
            x = orjson.loads(message.value())
            y = x.pop("y")
            predicted = model.predict_one(x)
            rmse.update(y, predicted)
            r2.update(y, predicted)
            model.learn_one(x, y)
            left -= 1
consumer.close()
