"""kafka-python and confluent-kafka behind one interface."""
