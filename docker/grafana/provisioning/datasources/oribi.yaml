apiVersion: 1

datasources:
  - name: Prometheus
    uid: prometheus
    type: prometheus
    access: proxy
    url: http://prometheus:9090
    jsonData:
      timeInterval: 15s

  - name: Oribi
    uid: oribi
    type: grafana-postgresql-datasource
    access: proxy
    url: node1:5432
    user: grafana
    isDefault: true
    secureJsonData:
      password: $GRAFANA_ORIBI_PASSWORD
    jsonData:
      database: oribi
      # Encrypted but not verified, for the node's certificate is self-signed.
      sslmode: require
      postgresVersion: 1500
      timescaledb: false
