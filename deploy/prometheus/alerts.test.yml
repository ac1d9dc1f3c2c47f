# Run with `promtool test rules alerts.test.yml`. Each series has a value for each minute.
rule_files:
  - alerts.yml

tests:
  - name: ready work that waits alerts for both kinds, and through a change of leader
    interval: 1m
    input_series:
      - series: erelong_inbox_queue_oldest_ready_age_seconds{job="e", instance="1", queue="mail"}
        values: 0+60x7 stale
      - series: erelong_inbox_queue_oldest_ready_age_seconds{job="e", instance="2", queue="mail"}
        values: _x8 480+60x4
      - series: erelong_outbox_queue_oldest_ready_age_seconds{job="e", instance="1", queue="events"}
        values: 600x12
      - series: erelong_inbox_queue_oldest_ready_age_seconds{job="e", instance="1", queue="brisk"}
        values: 299x12
    alert_rule_test:
      - { eval_time: 4m, alertname: ErelongReadyWorkWaits, exp_alerts: [] }
      - eval_time: 11m
        alertname: ErelongReadyWorkWaits
        exp_alerts:
          - exp_labels: { job: e, queue: mail, severity: warning }
            exp_annotations: { summary: Ready messages in mail have waited 11m 0s }
          - exp_labels: { job: e, queue: events, severity: warning }
            exp_annotations: { summary: Ready messages in events have waited 10m 0s }

  - name: dead letters alert until they are dealt with, and future messages never do
    interval: 1m
    input_series:
      - series: erelong_inbox_queue_depth{job="e", queue="mail", erelong_inbox_status="dead"}
        values: 0 2 2 2 0
      - series: erelong_outbox_queue_depth{job="e", queue="events", erelong_outbox_status="dead"}
        values: 0 1 1 1 0
      - series: erelong_inbox_queue_depth{job="e", queue="later", erelong_inbox_status="pending"}
        values: 1000000x4
    alert_rule_test:
      - eval_time: 3m
        alertname: ErelongDeadLetters
        exp_alerts:
          - exp_labels: { job: e, queue: mail, severity: warning }
            exp_annotations: { summary: "Dead messages in mail: 2" }
          - exp_labels: { job: e, queue: events, severity: warning }
            exp_annotations: { summary: "Dead messages in events: 1" }
      - { eval_time: 4m, alertname: ErelongDeadLetters, exp_alerts: [] }

  - name: only sagas that stay blocked alert
    interval: 1m
    input_series:
      - series: erelong_saga_blocked{job="e", reason="creator_forbidden"}
        values: 3x6
      - series: erelong_saga_blocked{job="e", reason="queue_full"}
        values: 9 9 9 0 9 9 9
    alert_rule_test:
      - eval_time: 6m
        alertname: ErelongSagasBlocked
        exp_alerts:
          - exp_labels: { job: e, reason: creator_forbidden, severity: warning }
            exp_annotations: { summary: "Sagas that cannot time out because of creator_forbidden: 3" }

  - name: blocked schedules name their reason
    interval: 1m
    input_series:
      - { series: 'erelong_schedule_blocked{job="e", reason="queue_full"}', values: 2x10 }
    alert_rule_test:
      - eval_time: 6m
        alertname: ErelongSchedulesBlocked
        exp_alerts:
          - exp_labels: { job: e, reason: queue_full, severity: warning }
            exp_annotations: { summary: "Schedules that cannot send because of queue_full: 2" }

  - name: low disk names its node
    interval: 1m
    input_series:
      - { series: 'erelong_store_disk_capacity_bytes{job="e", instance="1"}', values: 1000x3 }
      - { series: 'erelong_store_disk_capacity_bytes{job="e", instance="2"}', values: 1000x3 }
      - { series: 'erelong_store_disk_headroom_bytes{job="e", instance="1"}', values: 100x3 }
      - { series: 'erelong_store_disk_headroom_bytes{job="e", instance="2"}', values: 50x3 }
    alert_rule_test:
      - eval_time: 3m
        alertname: ErelongDiskLow
        exp_alerts:
          - exp_labels: { job: e, instance: "2", severity: critical }
            exp_annotations: { summary: 2 refuses sends once another 5% of its disk is used }

  - name: one node that is cut off is no lost quorum, but no leader anywhere is
    interval: 1m
    input_series:
      - { series: 'erelong_cluster_has_leader{job="e", instance="1"}', values: 0x8 }
      - { series: 'erelong_cluster_has_leader{job="e", instance="2"}', values: 1x6 0 0 }
      - { series: 'erelong_store_ready{job="e", instance="1"}', values: 0x8 }
      - { series: 'erelong_store_ready{job="e", instance="2"}', values: 1x6 0 0 }
      - { series: 'erelong_cluster_reachable{job="e", instance="1", node="3"}', values: 0x8 }
      - { series: 'erelong_cluster_reachable{job="e", instance="2", node="3"}', values: 1x8 }
      - { series: 'erelong_cluster_reachable{job="e", instance="2", node="1"}', values: 0x8 }
    alert_rule_test:
      - { eval_time: 6m, alertname: ErelongQuorumLost, exp_alerts: [] }
      - eval_time: 6m
        alertname: ErelongStoreNotReady
        exp_alerts:
          - exp_labels: { job: e, instance: "1", severity: critical }
            exp_annotations: { summary: 1 cannot read the store }
      - eval_time: 6m
        alertname: ErelongNodeUnreachable
        exp_alerts:
          - exp_labels: { job: e, node: "1", severity: warning }
            exp_annotations: { summary: No other node can reach node 1 }
      - eval_time: 8m
        alertname: ErelongQuorumLost
        exp_alerts:
          - exp_labels: { job: e, severity: critical }
            exp_annotations: { summary: "The cluster has no leader, and serves no request" }

  - name: a clock that is behind alerts too
    interval: 1m
    input_series:
      - { series: 'erelong_cluster_clock_skew_seconds{job="e", instance="1", node="2"}', values: -2x6 }
      - { series: 'erelong_cluster_clock_skew_seconds{job="other", instance="1", node="2"}', values: 0.4x6 }
    alert_rule_test:
      - eval_time: 6m
        alertname: ErelongClocksDisagree
        exp_alerts:
          - exp_labels: { job: e, severity: warning }
            exp_annotations: { summary: The nodes' clocks are up to 2s apart }
