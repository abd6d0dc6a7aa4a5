global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  # The alerts and the operations dashboard take one job, named oribi, for one cluster.
  - job_name: oribi
    static_configs:
      - targets: ["node1:9187", "node2:9187", "node3:9187"]
