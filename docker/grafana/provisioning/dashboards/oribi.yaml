apiVersion: 1

providers:
  - name: Oribi
    folder: Oribi
    type: file
    options:
      path: /etc/grafana/dashboards
