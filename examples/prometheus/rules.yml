# Alerting rules for Prometheus. They expect a scrape job named safegate, on the admin listener's /metrics.
# docs/operations.md says what to do about each.
groups:
  - name: safegate
    rules:
      - alert: SafegateDown
        expr: up{job="safegate"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer its scrapes"

      - alert: SafegateNotReady
        expr: safegate_ready == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} is full or stuck in its shutdown; /readyz says which"

      - alert: SafegateHasNoLeader
        expr: max without (instance) (safegate_leader) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "No node of the cluster leads, so messages that wait are not sent"

      # The gateway's own alerts, whose thresholds are in its configuration: Failed Queues, the Error Queue,
      # backlogs, stopped outputs and storage. All nodes of a cluster show the leader's, but each judges its storage.
      - alert: SafegateWarning
        expr: >
          safegate_alert{level="warning"} == 1
          unless (safegate_alert{name!="storage"} and on (job, instance) safegate_leader == 0)
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.name }}{{ with $labels.component }} at {{ . }}{{ end }} on {{ $labels.instance }}"

      - alert: SafegateAlarm
        expr: >
          safegate_alert{level="alarm"} == 1
          unless (safegate_alert{name!="storage"} and on (job, instance) safegate_leader == 0)
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.name }}{{ with $labels.component }} at {{ . }}{{ end }} on {{ $labels.instance }}"

      - alert: SafegateStorageWillFill
        expr: >
          predict_linear(safegate_storage_used_bytes[30m], 4 * 3600) - safegate_storage_history_bytes
          > safegate_storage_limit_bytes
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "At this rate the storage of {{ $labels.instance }} is full within 4 hours"

      - alert: SafegateRefusesMessages
        expr: rate(safegate_refused_total{reason=~"storage_full|unavailable"}[5m]) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} answers senders with 503: {{ $labels.reason }}"

      - alert: SafegateAttemptsFail
        expr: >
          sum without (result) (rate(safegate_attempts_total{result=~".*_error"}[5m]))
          / sum without (result) (rate(safegate_attempts_total[5m])) > 0.5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Most attempts of {{ $labels.instance }} fail; `safegate destinations` says where"

      - alert: SafegateCommitsFail
        expr: increase(safegate_failed_commits_total[5m]) > 0
        labels: { severity: critical }
        annotations:
          summary: "The disk of {{ $labels.instance }} has refused writes for want of space"

      - alert: SafegateDiskIsSlow
        expr: histogram_quantile(0.9, rate(safegate_commit_duration_seconds_bucket[5m])) > 0.25
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "A tenth of the commits of {{ $labels.instance }} take over 250 ms, and senders wait for them"

      - alert: SafegateIsOverloaded
        expr: histogram_quantile(0.99, rate(safegate_loop_lag_seconds_bucket[5m])) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The loops of {{ $labels.instance }} lag by over 100 ms; give it more cores"
