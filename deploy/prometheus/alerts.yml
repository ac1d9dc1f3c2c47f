# Alerts for Erelong. docs/monitoring.md says what to do about each.
#
# They take each Prometheus job to be one store. Gauges of the store's contents come from whichever process leads, so
# the rules drop `instance`, and an alert outlasts a change of leader.
groups:
  - name: erelong
    rules:
      - alert: ErelongReadyWorkWaits
        expr: |
          max by (job, queue) (
            erelong_inbox_queue_oldest_ready_age_seconds or erelong_outbox_queue_oldest_ready_age_seconds
          ) > 300
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Ready messages in {{ $labels.queue }} have waited {{ $value | humanizeDuration }}"

      - alert: ErelongDeadLetters
        expr: |
          max by (job, queue) (
            erelong_inbox_queue_depth{erelong_inbox_status="dead"}
              or erelong_outbox_queue_depth{erelong_outbox_status="dead"}
          ) > 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "Dead messages in {{ $labels.queue }}: {{ $value }}"

      - alert: ErelongSagasBlocked
        expr: max by (job, reason) (erelong_saga_blocked) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Sagas that cannot time out because of {{ $labels.reason }}: {{ $value }}"

      - alert: ErelongSchedulesBlocked
        expr: max by (job, reason) (erelong_schedule_blocked) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Schedules that cannot send because of {{ $labels.reason }}: {{ $value }}"

      - alert: ErelongDiskLow
        expr: erelong_store_disk_headroom_bytes / erelong_store_disk_capacity_bytes < 0.1
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} refuses sends once another {{ $value | humanizePercentage }} of its disk is used"

      - alert: ErelongQuorumLost
        expr: max by (job) (erelong_cluster_has_leader) == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "The cluster has no leader, and serves no request"

      - alert: ErelongNodeUnreachable
        expr: max by (job, node) (erelong_cluster_reachable) == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "No other node can reach node {{ $labels.node }}"

      - alert: ErelongClocksDisagree
        expr: max by (job) (abs(erelong_cluster_clock_skew_seconds)) > 0.5
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The nodes' clocks are up to {{ $value | humanizeDuration }} apart"

      - alert: ErelongStoreNotReady
        expr: erelong_store_ready == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} cannot read the store"
