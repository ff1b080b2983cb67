# Three sentinels, three shards of two, and the console; the grow profile adds two nodes, the archive profile an
# archiver, and the monitoring profile Prometheus and Grafana. See docs/compose.md.
# An entrypoint holds the options that services share, and a command those that differ.

x-server: &server
  image: &image ${SLOTKV_IMAGE:-slotkv:local}
  restart: on-failure
  stop_grace_period: 1m
  environment: &secrets # empty is none
    SLOTKV_CLUSTER_SECRET: ${SLOTKV_CLUSTER_SECRET:-}
    SLOTKV_REQUIREPASS: ${SLOTKV_REQUIREPASS:-}
    SLOTKV_PASSWORD: ${SLOTKV_PASSWORD:-}
    SLOTKV_ONE_PASSWORD: "yes" # either of those is the password, and the secret unless that is set

x-sentinel: &sentinel
  <<: *server
  entrypoint: >-
    slotkv-node sentinel --bind 0.0.0.0 --port 26379 --http-port 9121 --dir /data --protected-mode no
    --join sentinel1:26379,sentinel2:26379,sentinel3:26379 --sentinels 3
  healthcheck:
    test: [CMD, clusterctl, ping, --addr, "127.0.0.1:26379"]
    interval: 5s

x-node: &node
  <<: *server
  entrypoint: >-
    slotkv-node --bind 0.0.0.0 --port 6379 --http-port 9121 --dir /data --protected-mode no
    --join sentinel1:26379,sentinel2:26379,sentinel3:26379
  healthcheck:
    test: [CMD, clusterctl, ping, --addr, "127.0.0.1:6379"]
    interval: 5s
  depends_on: [sentinel1, sentinel2, sentinel3] # so that nodes stop first

services:
  sentinel1:
    <<: *sentinel
    build: {context: ., dockerfile: deploy/Dockerfile} # the image of every service
    command: --announce-host sentinel1
    ports: ["127.0.0.1:2${SLOTKV_PORT_PREFIX:-70}00:26379"]
    volumes: ["sentinel1:/data"]
  sentinel2:
    <<: *sentinel
    depends_on: [sentinel1]
    command: --announce-host sentinel2
    ports: ["127.0.0.1:2${SLOTKV_PORT_PREFIX:-70}01:26379"]
    volumes: ["sentinel2:/data"]
  sentinel3:
    <<: *sentinel
    depends_on: [sentinel1]
    command: --announce-host sentinel3
    ports: ["127.0.0.1:2${SLOTKV_PORT_PREFIX:-70}02:26379"]
    volumes: ["sentinel3:/data"]

  node1:
    <<: *node
    command: --announce-host node1 --outside-port ${SLOTKV_PORT_PREFIX:-70}00 --outside-announce 127.0.0.1:${SLOTKV_PORT_PREFIX:-70}00
    ports: ["127.0.0.1:${SLOTKV_PORT_PREFIX:-70}00:${SLOTKV_PORT_PREFIX:-70}00"]
    volumes: ["node1:/data"]
  node2:
    <<: *node
    command: --announce-host node2 --outside-port ${SLOTKV_PORT_PREFIX:-70}01 --outside-announce 127.0.0.1:${SLOTKV_PORT_PREFIX:-70}01
    ports: ["127.0.0.1:${SLOTKV_PORT_PREFIX:-70}01:${SLOTKV_PORT_PREFIX:-70}01"]
    volumes: ["node2:/data"]
  node3:
    <<: *node
    command: --announce-host node3 --outside-port ${SLOTKV_PORT_PREFIX:-70}02 --outside-announce 127.0.0.1:${SLOTKV_PORT_PREFIX:-70}02
    ports: ["127.0.0.1:${SLOTKV_PORT_PREFIX:-70}02:${SLOTKV_PORT_PREFIX:-70}02"]
    volumes: ["node3:/data"]
  node4:
    <<: *node
    command: --announce-host node4 --outside-port ${SLOTKV_PORT_PREFIX:-70}03 --outside-announce 127.0.0.1:${SLOTKV_PORT_PREFIX:-70}03
    ports: ["127.0.0.1:${SLOTKV_PORT_PREFIX:-70}03:${SLOTKV_PORT_PREFIX:-70}03"]
    volumes: ["node4:/data"]
  node5:
    <<: *node
    command: --announce-host node5 --outside-port ${SLOTKV_PORT_PREFIX:-70}04 --outside-announce 127.0.0.1:${SLOTKV_PORT_PREFIX:-70}04
    ports: ["127.0.0.1:${SLOTKV_PORT_PREFIX:-70}04:${SLOTKV_PORT_PREFIX:-70}04"]
    volumes: ["node5:/data"]
  node6:
    <<: *node
    command: --announce-host node6 --outside-port ${SLOTKV_PORT_PREFIX:-70}05 --outside-announce 127.0.0.1:${SLOTKV_PORT_PREFIX:-70}05
    ports: ["127.0.0.1:${SLOTKV_PORT_PREFIX:-70}05:${SLOTKV_PORT_PREFIX:-70}05"]
    volumes: ["node6:/data"]
  node7:
    <<: *node
    profiles: [grow]
    command: --announce-host node7 --outside-port ${SLOTKV_PORT_PREFIX:-70}06 --outside-announce 127.0.0.1:${SLOTKV_PORT_PREFIX:-70}06
    ports: ["127.0.0.1:${SLOTKV_PORT_PREFIX:-70}06:${SLOTKV_PORT_PREFIX:-70}06"]
    volumes: ["node7:/data"]
  node8:
    <<: *node
    profiles: [grow]
    command: --announce-host node8 --outside-port ${SLOTKV_PORT_PREFIX:-70}07 --outside-announce 127.0.0.1:${SLOTKV_PORT_PREFIX:-70}07
    ports: ["127.0.0.1:${SLOTKV_PORT_PREFIX:-70}07:${SLOTKV_PORT_PREFIX:-70}07"]
    volumes: ["node8:/data"]

  # Forms the cluster and exits. Run it with other words for any other command.
  clusterctl:
    image: *image
    environment: *secrets
    entrypoint: clusterctl --addr sentinel1:26379,sentinel2:26379,sentinel3:26379
    command: create --if-needed --shards 3 --replicas 1
    depends_on: [sentinel1]

  # Docker chooses its port on the host, since one that is taken would fail `up`. deploy/console-url prints the address.
  console:
    image: *image
    restart: on-failure
    environment:
      <<: *secrets
      SLOTKV_CONSOLE_TOKEN: ${SLOTKV_CONSOLE_TOKEN:-} # empty is a random one at each start
    entrypoint: clusterctl --addr sentinel1:26379,sentinel2:26379,sentinel3:26379
    command: console --listen 0.0.0.0:7080 --allow-host console
    ports: ["127.0.0.1::7080"]
    logging: {driver: json-file} # The log has the random token, and so must stay on this machine.
    depends_on: [sentinel1]

  # Keeps an archive. Run it with other words to verify or restore that.
  archiver:
    <<: *server
    profiles: [archive]
    environment:
      <<: *secrets
      TMPDIR: /data
      AWS_ACCESS_KEY_ID: ${AWS_ACCESS_KEY_ID:-}
      AWS_SECRET_ACCESS_KEY: ${AWS_SECRET_ACCESS_KEY:-}
      AWS_SESSION_TOKEN: ${AWS_SESSION_TOKEN:-}
      AWS_REGION: ${AWS_REGION:-}
      AWS_ENDPOINT_URL: ${AWS_ENDPOINT_URL:-}
    entrypoint: clusterctl --addr sentinel1:26379,sentinel2:26379,sentinel3:26379
    command: [archive, "${SLOTKV_ARCHIVE:-/data/archive}", --keep, "${SLOTKV_ARCHIVE_KEEP:-168h}", --http, "0.0.0.0:9121"]
    volumes: ["archiver:/data"]

  prometheus:
    profiles: [monitoring]
    image: prom/prometheus:v3.5.0
    environment: {PASSWORD: "${SLOTKV_PASSWORD:-}", REQUIREPASS: "${SLOTKV_REQUIREPASS:-}"}
    entrypoint: [sh, -c] # Prometheus takes a password from a file, and not from the environment
    command:
      - >-
        printf %s "$${PASSWORD:-$$REQUIREPASS}" > /tmp/slotkv-password &&
        exec prometheus --config.file=/etc/prometheus/prometheus.yml --storage.tsdb.path=/prometheus
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./deploy/monitoring:/etc/prometheus:ro", "prometheus:/prometheus"]
  grafana:
    profiles: [monitoring]
    image: grafana/grafana:12.1.0
    environment: {GF_AUTH_ANONYMOUS_ENABLED: "true", GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/slotkv.json}
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./deploy/monitoring/grafana-datasource.yml:/etc/grafana/provisioning/datasources/slotkv.yml:ro
      - ./deploy/monitoring/grafana-provider.yml:/etc/grafana/provisioning/dashboards/slotkv.yml:ro
      - ./deploy/monitoring/dashboard.json:/etc/grafana/dashboards/slotkv.json:ro
    depends_on: [prometheus]

volumes:
  archiver:
  prometheus:
  sentinel1:
  sentinel2:
  sentinel3:
  node1:
  node2:
  node3:
  node4:
  node5:
  node6:
  node7:
  node8:
