# For `promtool test rules`. Each test has a replica in trouble beside one that only seems to be,
# and lists every alert that fires.
rule_files: [alerts.yaml]
tests:
  - name: a replica is down, and another only restarts
    interval: 1m
    input_series:
      - {series: 'up{job="streamreg", instance="a"}', values: 0x10}
      - {series: 'up{job="streamreg", instance="b"}', values: 1 1 1 0 0 1x5}
    promql_expr_test:
      - expr: &firing count by (alertname, instance, name, part) (ALERTS{alertstate="firing", alertname!="StreamregDown"} or ALERTS{alertstate="firing", instance!=""})
        eval_time: 4m
        exp_samples:
          - {labels: '{alertname="StreamregDown", instance="a"}', value: 1}

  - name: no replica is found
    interval: 1m
    alert_rule_test:
      - alertname: StreamregDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: streamreg, severity: critical}
            exp_annotations:
              summary: A replica does not answer, or none is found. Check its log and Prometheus's token.

  - name: one model has no leader, one has two, one has a standby, and one is only served
    interval: 1m
    input_series:
      - {series: 'streamreg_info{instance="a", name="none", role="standby"}', values: 1x10}
      - {series: 'streamreg_info{instance="b", name="none", role="starting"}', values: 1x10}
      - {series: 'streamreg_info{instance="c", name="two", role="leader"}', values: 1x10}
      - {series: 'streamreg_info{instance="d", name="two", role="leader"}', values: 1x10}
      - {series: 'streamreg_info{instance="e", name="sound", role="leader"}', values: 1x10}
      - {series: 'streamreg_info{instance="f", name="sound", role="standby"}', values: 1x10}
      - {series: 'streamreg_info{instance="g", name="served", role="serving"}', values: 1x10}
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="StreamregNoLeader", name="none"}', value: 1}
          - {labels: '{alertname="StreamregTwoLeaders", name="two"}', value: 1}

  - name: a leader cannot write, and a standby of a quiet topic was unhealthy for a moment
    interval: 1m
    input_series:
      - {series: 'streamreg_info{instance="a", name="m", role="leader"}', values: 1x20}
      - {series: 'streamreg_healthy{instance="a"}', values: 0x20}
      - {series: 'streamreg_checkpoint_age_seconds{instance="a"}', values: 0+60x20}
      - {series: 'streamreg_info{instance="b", name="m", role="standby"}', values: 1x20}
      - {series: 'streamreg_healthy{instance="b"}', values: 1x7 0x3}
      - {series: 'streamreg_checkpoint_age_seconds{instance="b"}', values: 0+60x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="StreamregUnhealthy", instance="a"}', value: 1}
          - {labels: '{alertname="StreamregCheckpointOld", instance="a"}', value: 1}

  - name: one partition falls behind, one is stuck, one catches up, and one is quiet
    interval: 1m
    input_series:
      - {series: 'streamreg_partition_lag_records{part="t/0"}', values: 20000+1000x30}
      - {series: 'streamreg_position{part="t/0"}', values: 0+1000x30}
      - {series: 'streamreg_partition_lag_records{part="t/1"}', values: 5x30}
      - {series: 'streamreg_position{part="t/1"}', values: 7x30}
      - {series: 'streamreg_partition_lag_records{part="t/2"}', values: 900000-1000x30}
      - {series: 'streamreg_position{part="t/2"}', values: 0+2000x30}
      - {series: 'streamreg_partition_lag_records{part="t/3"}', values: 0x30}
      - {series: 'streamreg_position{part="t/3"}', values: 7x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 25m
        exp_samples:
          - {labels: '{alertname="StreamregFallingBehind", part="t/0"}', value: 1}
          - {labels: '{alertname="StreamregPartitionStuck", part="t/1"}', value: 1}

  - name: one run rejects every record, and another a few among unlabelled ones
    interval: 1m
    input_series:
      - {series: 'streamreg_rejected_total{instance="a", reason="missing km"}', values: 0+60x30}
      - {series: 'streamreg_rejected_total{instance="a", reason="empty"}', values: 0x30}
      - {series: 'streamreg_rows_total{instance="a"}', values: 0x30}
      - {series: 'streamreg_unlabelled_total{instance="a"}', values: 0x30}
      - {series: 'streamreg_rejected_total{instance="b", reason="empty"}', values: 0+60x30}
      - {series: 'streamreg_rows_total{instance="b"}', values: 0+60x30}
      - {series: 'streamreg_unlabelled_total{instance="b"}', values: 0+6000x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 25m
        exp_samples:
          - {labels: '{alertname="StreamregRejectingRecords", instance="a"}', value: 1}

  - name: one model is worse than the mean, and another only worse than the last value
    interval: 1m
    input_series:
      - {series: 'streamreg_info{instance="a", name="a", role="leader"}', values: 1x40}
      - {series: 'streamreg_rmse{instance="a", span="rolling"}', values: 9x40}
      - {series: 'streamreg_baseline_rmse{instance="a", span="rolling", baseline="mean"}', values: 5x40}
      - {series: 'streamreg_info{instance="b", name="b", role="leader"}', values: 1x40}
      - {series: 'streamreg_rmse{instance="b", span="rolling"}', values: 2x40}
      - {series: 'streamreg_baseline_rmse{instance="b", span="rolling", baseline="mean"}', values: 5x40}
      - {series: 'streamreg_baseline_rmse{instance="b", span="rolling", baseline="last"}', values: 1x40}
    promql_expr_test:
      - expr: *firing
        eval_time: 35m
        exp_samples:
          - {labels: '{alertname="StreamregWorseThanTheMean", instance="a"}', value: 1}
