# Three nodes over one bucket, with Prometheus and Grafana. docs/install.md says how to start and use it.
name: oribi

x-bucket-keys: &bucket-keys
  AWS_ACCESS_KEY_ID: oribi
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?run docker/make-passwords.sh first}

x-bucket: &bucket
  <<: *bucket-keys
  AWS_ENDPOINT_URL: http://s3:8333
  AWS_REGION: us-east-1

x-oribi: &oribi
  image: oribi
  pull_policy: never
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-node: &node
  <<: *oribi
  environment:
    <<: *bucket
    ORIBI_LOCATION: &lake s3://oribi/lake
    ORIBI_WAREHOUSE: &warehouse s3://oribi/warehouse
    ORIBI_PASSWORD: ${ORIBI_PASSWORD:?run docker/make-passwords.sh first}
    ORIBI_CLUSTER_SECRET: ${ORIBI_CLUSTER_SECRET:?run docker/make-passwords.sh first}
    # The ports are published on loopback only, though to a node the browser seems remote.
    ORIBI_REQUIRE_TLS: none
    # The default is most of the machine, which here holds all three.
    ORIBI_MEMORY: ${NODE_MEMORY:-2GiB}
  depends_on:
    seed: { condition: service_completed_successfully }
  restart: unless-stopped
  # A node drains for up to 25 seconds.
  stop_grace_period: 35s

services:
  node1:
    <<: *node
    command: serve --cluster-listen node1:7433
    ports: ["127.0.0.1:5432:5432", "127.0.0.1:9187:9187"]
    volumes: ["node1:/var/lib/oribi"]
  node2:
    <<: *node
    command: serve --cluster-listen node2:7433
    ports: ["127.0.0.1:5433:5432", "127.0.0.1:9188:9187"]
    volumes: ["node2:/var/lib/oribi"]
  node3:
    <<: *node
    command: serve --cluster-listen node3:7433
    ports: ["127.0.0.1:5434:5432", "127.0.0.1:9189:9187"]
    volumes: ["node3:/var/lib/oribi"]

  # Runs to its end before the nodes start. It also builds their image.
  seed:
    <<: *oribi
    build: { context: .., dockerfile: docker/Dockerfile }
    entrypoint: [sh, /seed.sh]
    environment:
      <<: *bucket
      LAKE: *lake
      WAREHOUSE: *warehouse
      GRAFANA_ORIBI_PASSWORD: &grafana-oribi-password ${GRAFANA_ORIBI_PASSWORD:?run docker/make-passwords.sh first}
    volumes: ["./seed.sh:/seed.sh:ro"]
    healthcheck: { disable: true }
    depends_on:
      s3: { condition: service_healthy }

  s3:
    image: chrislusf/seaweedfs:4.18
    # Only the S3 gateway asks for a key, so the other parts stay on the container's loopback.
    command: >-
      server -s3 -ip=127.0.0.1 -s3.ip.bind=0.0.0.0 -s3.port.iceberg=0 -volume.max=32
      -master.peers=none -master.telemetry=false -master.volumePreallocate=false
    environment: *bucket-keys
    volumes: ["s3:/data"]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]
      interval: 2s
      retries: 60
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.3.1
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_ADMIN_PASSWORD:?run docker/make-passwords.sh first}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/operations.json
      GRAFANA_ORIBI_PASSWORD: *grafana-oribi-password
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    restart: unless-stopped

volumes:
  node1:
  node2:
  node3:
  s3:
  prometheus:
  grafana:
