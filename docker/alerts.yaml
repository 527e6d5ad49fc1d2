# Prometheus alert rules for streamreg. Scrape each replica by itself, in a job called streamreg.
groups:
  - name: streamreg
    rules:
      - alert: StreamregDown
        expr: up{job="streamreg"} == 0 or absent(up{job="streamreg"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A replica does not answer, or none is found. Check its log and Prometheus's token.

      - alert: StreamregNoLeader
        expr: |
          count by (name) (streamreg_info{role=~"standby|starting"})
            unless count by (name) (streamreg_info{role="leader"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica of {{ $labels.name }} is learning. Check Kafka and the state's store.

      - alert: StreamregTwoLeaders
        expr: count by (name) (streamreg_info{role="leader"}) > 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Several runs are called {{ $labels.name }}. Give them one --state, or each a --name.

      - alert: StreamregUnhealthy
        expr: streamreg_healthy == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is unhealthy. Its /healthz and its log say why."

      - alert: StreamregCheckpointOld
        # A standby's checkpoint also grows old when the topic is merely quiet.
        expr: |
          streamreg_checkpoint_age_seconds > 300
            and on (job, instance) streamreg_info{role="leader"}
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} writes no checkpoints. Check its state's store and its sinks."

      - alert: StreamregFallingBehind
        expr: |
          streamreg_partition_lag_records > 10000
            and deriv(streamreg_partition_lag_records[10m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The lag of {{ $labels.part }} keeps growing. Records will be lost if retention passes it.

      - alert: StreamregPartitionStuck
        expr: streamreg_partition_lag_records > 0 and changes(streamreg_position[10m]) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Records wait in {{ $labels.part }}, and none is read. Check the partition's leader.

      - alert: StreamregRejectingRecords
        expr: |
          sum without (reason) (rate(streamreg_rejected_total[10m]))
            > 0.05 * (rate(streamreg_rows_total[10m]) + rate(streamreg_unlabelled_total[10m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} rejects over one record for each 20 that it takes. Its dashboard shows why."

      - alert: StreamregWorseThanTheMean
        expr: |
          streamreg_rmse{span="rolling"}
            > ignoring (baseline) streamreg_baseline_rmse{span="rolling", baseline="mean"}
            and on (job, instance) streamreg_info{role="leader"}
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The model predicts {{ $labels.target }} worse than its mean does. Look for bad input, and roll back.
