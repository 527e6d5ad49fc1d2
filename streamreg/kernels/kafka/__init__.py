"""Reading and writing Kafka's record batches."""
