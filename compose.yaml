# `make up REPO=...` writes the variables into .env and starts this. See docs/compose.md.
name: uni-gate

x-confined: &confined
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  logging: {driver: local}

x-build: &build
  context: .
  dockerfile: images/Dockerfile
  args: [BASE, CONTROL_PLANE_BASE]

services:
  control-plane:
    <<: *confined
    build: {<<: *build, target: control-plane}
    init: true
    user: ${UNI_OWNER:?Run make up REPO=... first}
    group_add: ["${UNI_SOCKET_GROUP:?}"]
    working_dir: ${UNI_REPO:?}
    environment:
      UNI_GATE_STATE: ${UNI_HOME:?}/state
      UNI_GATE_SERVER__ALLOWED_HOSTS: ${UNI_GATE_SERVER__ALLOWED_HOSTS:-["control-plane"]}
      UNI_GATE_SANDBOX__BASE_IMAGE:
    volumes:
      # At the host's own paths, because the engine resolves the folders that launchers are given.
      - {type: bind, source: "${UNI_REPO}", target: "${UNI_REPO}"}
      - {type: bind, source: "${UNI_HOME}", target: "${UNI_HOME}"}
      - {type: bind, source: "${UNI_SOCKET:?}", target: /var/run/docker.sock}
      - public:/srv/public
    tmpfs: [/tmp]
    networks: [gate]
    ports: ["127.0.0.1:${UNI_PORT:-8095}:8095"]
    stop_grace_period: 2m

  public:
    <<: *confined
    build: {<<: *build, target: public}
    command: [--public-host, "${UNI_PUBLIC_HOST:-localhost}"]
    volumes: ["public:/srv/public:ro"]
    networks: [public]
    ports: ["127.0.0.1:${UNI_PUBLIC_PORT:-8096}:8096"]
    mem_limit: 512m
    pids_limit: 128
    cpus: 1
    depends_on:
      control-plane: {condition: service_healthy}

  prometheus:
    <<: *confined
    profiles: [prometheus]
    image: ${UNI_PROMETHEUS_IMAGE:-prom/prometheus:v3.5.0}
    volumes:
      - ./deploy/prometheus/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./deploy/prometheus/alerts.yml:/etc/prometheus/alerts.yml:ro
      - {type: bind, source: "${UNI_HOME}/metrics-token", target: /etc/prometheus/secrets/metrics-token, read_only: true}
      - prometheus:/prometheus
    networks: [gate]
    ports: ["127.0.0.1:${UNI_PROMETHEUS_PORT:-9090}:9090"]

  tunnel:
    <<: *confined
    profiles: [tunnel]
    image: ${UNI_TUNNEL_IMAGE:-cloudflare/cloudflared:2025.8.1}
    command: [tunnel, --no-autoupdate, run]
    environment: [TUNNEL_TOKEN]
    # On the public server's loopback, the only peer whose CF-Connecting-IP it believes.
    network_mode: service:public

networks:
  gate:
  public:

volumes:
  public:
  prometheus:
