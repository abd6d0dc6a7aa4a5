# For `promtool test rules`. Beside each node that must raise an alert is one that comes close and must not.
rule_files: [../../docker/prometheus/alerts.yml]

tests:
  - name: a node that stays down, and one that restarts
    interval: 1m
    input_series:
      - { series: 'up{job="oribi", instance="a"}', values: 1 0 0 0 }
      - { series: 'up{job="oribi", instance="b"}', values: 1 1 1 0 }
      - { series: 'up{job="other", instance="c"}', values: 0 0 0 0 }
    alert_rule_test:
      - eval_time: 3m
        alertname: OribiNodeDown
        exp_alerts:
          - exp_labels: { job: oribi, instance: a, severity: critical }
            exp_annotations: { summary: a does not answer. Read its log. }

  - name: a node that is cut off, and one that only trails the commits
    interval: 1m
    input_series:
      - { series: 'oribi_cluster_nodes{job="oribi", instance="a"}', values: 1x9 }
      - { series: 'oribi_cluster_nodes{job="oribi", instance="b"}', values: 3x9 }
      - { series: 'oribi_cluster_nodes{job="oribi", instance="c"}', values: 3x9 }
      - { series: 'oribi_catalog_version{job="oribi", instance="a"}', values: 10x9 }
      - { series: 'oribi_catalog_version{job="oribi", instance="b"}', values: 10+5x9 }
      - { series: 'oribi_catalog_version{job="oribi", instance="c"}', values: 9+5x9 }
    alert_rule_test:
      - eval_time: 9m
        alertname: OribiClusterSplit
        exp_alerts:
          - exp_labels: { job: oribi, instance: a, severity: critical }
            exp_annotations: { summary: "a misses nodes that are up. Check their cluster ports, secret and warehouse." }
      - eval_time: 9m
        alertname: OribiCatalogBehind
        exp_alerts:
          - exp_labels: { job: oribi, instance: a, severity: warning }
            exp_annotations: { summary: a has not seen the latest commits. Check that it reaches the warehouse. }

  - name: many failures, a small share of many, and a large share of few
    interval: 1m
    input_series:
      - { series: 'oribi_queries_total{job="oribi", state="failed"}', values: 0+30x20 }
      - { series: 'oribi_queries_total{job="oribi", state="finished"}', values: 0+60x20 }
      - { series: 'oribi_queries_total{job="busy", state="failed"}', values: 0+30x20 }
      - { series: 'oribi_queries_total{job="busy", state="finished"}', values: 0+600x20 }
      - { series: 'oribi_queries_total{job="quiet", state="failed"}', values: 0+1x20 }
      - { series: 'oribi_queries_total{job="quiet", state="finished"}', values: 0+1x20 }
    alert_rule_test:
      - eval_time: 20m
        alertname: OribiQueriesFailing
        exp_alerts:
          - exp_labels: { job: oribi, severity: warning }
            exp_annotations: { summary: Over a fifth of the statements fail. The view oribi_queries has their errors. }

  - name: lasting pressure, and a burst
    interval: 1m
    input_series:
      - { series: 'oribi_queries_queued{instance="a"}', values: 4x20 }
      - { series: 'oribi_queries_queued{instance="b"}', values: 0x14 9x5 }
      - { series: 'oribi_spilled_bytes_total{instance="a"}', values: 0+2e9x20 }
      - { series: 'oribi_spilled_bytes_total{instance="b"}', values: 0x17 5e10x2 }
      - { series: 'oribi_storage_retries_total{instance="a"}', values: 0+60x20 }
      - { series: 'oribi_storage_retries_total{instance="b"}', values: 0x17 900x2 }
    alert_rule_test:
      - eval_time: 20m
        alertname: OribiQueriesQueued
        exp_alerts:
          - exp_labels: { instance: a, severity: warning }
            exp_annotations: { summary: "Queries keep waiting on a. Raise its pool's limits, or add nodes." }
      - eval_time: 20m
        alertname: OribiSpilling
        exp_alerts:
          - exp_labels: { instance: a, severity: warning }
            exp_annotations: { summary: a keeps spilling to disk. Give it more --memory. }
      - eval_time: 20m
        alertname: OribiStoreRetrying
        exp_alerts:
          - exp_labels: { instance: a, severity: warning }
            exp_annotations: { summary: Requests from a to its store keep failing or being throttled. }
