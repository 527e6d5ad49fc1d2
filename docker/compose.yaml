# Apache Kafka, a producer of taxi rides, and streamreg learning their fares.
#
#   export STREAMREG_HTTP_TOKEN=$(openssl rand -hex 16)
#   docker compose -f docker/compose.yaml up --build
name: streamreg

x-streamreg: &streamreg
  build:
    context: ..
    dockerfile: docker/Dockerfile
  init: true
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  logging:
    driver: local
  depends_on:
    topic:
      condition: service_completed_successfully

services:
  kafka:
    image: &kafka apache/kafka:4.1.0
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://kafka:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    # A checkpoint is refused if its topic was made anew, so the topic must last as long.
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server=kafka:9092, --list]
      interval: 10s
      timeout: 20s
      start_period: 60s

  topic:
    image: *kafka
    command:
      - /opt/kafka/bin/kafka-topics.sh
      - --bootstrap-server=kafka:9092
      - --create
      - --if-not-exists
      - --topic=rides
      - --partitions=3
      # The producer never stops, so the topic keeps only its latest records.
      - --config=retention.bytes=268435456
      - --config=segment.bytes=67108864
    depends_on:
      kafka:
        condition: service_healthy

  producer:
    <<: *streamreg
    entrypoint: [python, /opt/producer.py, "kafka://kafka:9092/rides"]
    volumes:
      - ./producer.py:/opt/producer.py:ro
    healthcheck:
      disable: true

  streamreg:
    <<: *streamreg
    command:
      - run
      - kafka://kafka:9092/rides
      - --target=fare
      - --features=km,minutes,night,rain
      - --half-life=1000
      - --state=/state
    environment:
      STREAMREG_HTTP: 0.0.0.0:8765
      STREAMREG_HTTP_TOKEN: ${STREAMREG_HTTP_TOKEN:?set it to a random text, as from openssl rand -hex 16}
    ports:
      - 127.0.0.1:8765:8765
    volumes:
      - state:/state

volumes:
  kafka:
  state:
