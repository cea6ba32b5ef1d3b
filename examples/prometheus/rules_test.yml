# promtool test rules rules_test.yml
rule_files: [rules.yml]
tests:
  - name: the gateway's own alerts
    interval: 1m
    input_series:
      - series: safegate_alert{instance="a", name="backlog", component="upload", level="warning"}
        values: 1x5
      - series: safegate_alert{instance="a", name="storage", level="alarm"}
        values: 1x5
    alert_rule_test:
      - eval_time: 1m
        alertname: SafegateWarning
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, name: backlog, component: upload, level: warning }
            exp_annotations: { summary: backlog at upload on a }
      - eval_time: 1m
        alertname: SafegateAlarm
        exp_alerts:
          - exp_labels: { severity: critical, instance: a, name: storage, level: alarm }
            exp_annotations: { summary: storage on a }

  - name: storage that grows, beside storage that is only large
    interval: 1m
    input_series:
      - { series: 'safegate_storage_used_bytes{instance="a"}', values: 0+5x60 }
      - { series: 'safegate_storage_history_bytes{instance="a"}', values: 0x60 }
      - { series: 'safegate_storage_limit_bytes{instance="a"}', values: 1000x60 }
      - { series: 'safegate_storage_used_bytes{instance="b"}', values: 900x60 }
      - { series: 'safegate_storage_history_bytes{instance="b"}', values: 0x60 }
      - { series: 'safegate_storage_limit_bytes{instance="b"}', values: 1000x60 }
    alert_rule_test:
      - eval_time: 40m
        alertname: SafegateStorageWillFill
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations: { summary: At this rate the storage of a is full within 4 hours }

  - name: most attempts fail at one gateway, and few at another
    interval: 1m
    input_series:
      - { series: 'safegate_attempts_total{instance="a", result="sent"}', values: 0+1x30 }
      - { series: 'safegate_attempts_total{instance="a", result="connection_error"}', values: 0+9x30 }
      - { series: 'safegate_attempts_total{instance="b", result="sent"}', values: 0+9x30 }
      - { series: 'safegate_attempts_total{instance="b", result="message_error"}', values: 0+1x30 }
    alert_rule_test:
      - eval_time: 20m
        alertname: SafegateAttemptsFail
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations: { summary: "Most attempts of a fail; `safegate destinations` says where" }

  - name: a cluster whose nodes show the same alert, and which then loses its leader
    interval: 1m
    input_series:
      - { series: 'safegate_leader{instance="a"}', values: 1 1 0x10 }
      - { series: 'safegate_leader{instance="b"}', values: 0x12 }
      - { series: 'safegate_alert{instance="a", name="error_queue", level="alarm"}', values: 1x12 }
      - { series: 'safegate_alert{instance="b", name="error_queue", level="alarm"}', values: 1x12 }
      - { series: 'safegate_alert{instance="b", name="storage", level="alarm"}', values: 1x12 }
    alert_rule_test:
      - eval_time: 1m
        alertname: SafegateAlarm
        exp_alerts:
          - exp_labels: { severity: critical, instance: a, name: error_queue, level: alarm }
            exp_annotations: { summary: error_queue on a }
          - exp_labels: { severity: critical, instance: b, name: storage, level: alarm }
            exp_annotations: { summary: storage on b }
      - eval_time: 5m
        alertname: SafegateHasNoLeader
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: "No node of the cluster leads, so messages that wait are not sent" }
