groups:
  - name: oribi
    rules:
      - alert: OribiNodeDown
        expr: up{job="oribi"} == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer. Read its log."

      - alert: OribiClusterSplit
        expr: oribi_cluster_nodes < on (job) group_left count by (job) (oribi_cluster_nodes)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} misses nodes that are up. Check their cluster ports, secret and warehouse."

      # Against a minute ago, for the nodes are not scraped at the same moment.
      - alert: OribiCatalogBehind
        expr: oribi_catalog_version < on (job) group_left max by (job) (oribi_catalog_version offset 1m)
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has not seen the latest commits. Check that it reaches the warehouse."

      - alert: OribiQueriesFailing
        expr: >-
          sum by (job) (rate(oribi_queries_total{state="failed"}[5m])) > 0.05
          and
          sum by (job) (rate(oribi_queries_total{state="failed"}[5m])) / sum by (job) (rate(oribi_queries_total[5m])) > 0.2
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Over a fifth of the statements fail. The view oribi_queries has their errors.

      - alert: OribiQueriesQueued
        expr: oribi_queries_queued > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Queries keep waiting on {{ $labels.instance }}. Raise its pool's limits, or add nodes."

      - alert: OribiSpilling
        expr: rate(oribi_spilled_bytes_total[5m]) > 10e6
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} keeps spilling to disk. Give it more --memory."

      - alert: OribiStoreRetrying
        expr: rate(oribi_storage_retries_total[5m]) > 0.5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Requests from {{ $labels.instance }} to its store keep failing or being throttled."
